import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import spso
from spso import simulating
from spso.boards import build as tools
from tests.support.commands import FIT, facts, invoke, routed_at_once

TINY = "sphere", "--dim", 1, "--method", "pso", "--particles", 2, "--iterations", 3
COMMAND = sys.executable, "-m", "spso.cli"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    home = tmp_path / "mes données"
    home.mkdir()
    (home / "fit.py").write_text(FIT + "print('chatter')")
    (home / "new.csv").write_text("t;y\n0;3,0\n1;2,0\n2;1,0\n")
    monkeypatch.chdir(home)
    return home


def test_help_imports_nothing_heavy():
    script = "import sys, spso.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "amaranth", "rich", "scipy", "matplotlib"} & set(modules)


def test_flags_mirror_the_keywords():
    options = {"method": "sp1:a=0.25", "particles": 5, "swarms": 2, "seed": 7, "iterations": 9}
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    found = facts("run", "rastrigin", "--dim", 3, "--target", "-1", *words)
    due = spso.load("rastrigin", dim=3, **options).run()
    assert (found["x"], found["fun"], found["nfev"]) == (due.x.tolist(), due.fun, 180)
    assert (found["success"], found["target"]) == (True, -1)
    assert facts("run", "paper", "--target", "none")["nit"] == 200


def test_coefficients_have_lines_of_their_own():
    lines = invoke("run", "paper").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[2].split() == ["coefficients", "phi1=2,1,0.5,0.25,0.125,0.0625,0.03125,0.015625"]
    assert spso.Method.parse(facts("run", "paper")["method"]) == spso.load("paper").method


def test_data_is_fitted_and_a_print_stays_out_of_the_json():
    found = facts("run", "fit.py", "--data", "new.csv", "--iterations", 150)
    np.testing.assert_allclose(found["x"], [-1, 3], atol=1e-3)


def test_columns_go_by_number(folder):
    (folder / "scope.csv").write_text("Points,3\n3,0\n2,1\n1,2\n")
    flags = "--data", "scope.csv", "--columns", "t=2,y=1", "--skip", 1, "--iterations", 5
    due = facts("run", "fit.py", "--data", "new.csv", "--iterations", 5)
    assert facts("run", "fit.py", *flags) == due


def test_no_usable_result_is_a_failed_check_in_valid_json(folder):
    source = "import numpy, spso\nproblem = spso.Problem(lambda x: numpy.log(x[0]), [(-2, -1)])"
    (folder / "nan.py").write_text(source)
    found = facts("run", "nan.py", "--iterations", 2, status=1)
    assert (found["fun"], found["success"], found["nit"]) == (None, False, 2)


def test_a_simulation_has_the_golden_trace_and_says_what_it_checked(folder):
    found = facts("sim", *TINY, "--trace", "a.npz", "--waves", "ondes é.vcd")
    due = facts("run", *TINY, "--trace", "b.npz", "--plot", "new/run.svg")
    assert (found["x"], found["mismatches"]) == (due["x"], 0)
    assert found["cycles_checked"] >= found["cycles"] == facts("info", *TINY)["cycles"]
    assert facts("diff", "a.npz", "b.npz")["equal"]
    assert all((folder / name).stat().st_size for name in ("ondes é.gtkw", "new/run.svg"))


def test_a_mismatch_is_a_failed_check_with_all_its_keys(monkeypatch):
    def differ(*arguments):
        raise spso.MismatchError(["cycle 7, swarm unit", "cycle 7, detection unit"], 7)

    monkeypatch.setattr(simulating, "simulate", differ)
    found = facts("sim", *TINY, status=1)
    assert (found["mismatches"], found["cycles_checked"], found["success"]) == (2, 7, False)
    assert found.keys() >= {"x", "fun", "nit", "nfev", "cycles"}
    assert "cycle 7, swarm unit" in invoke("sim", *TINY, status=1).stderr


def test_diff_gives_the_settings_that_differ_as_context():
    invoke("run", "fit.py", "--iterations", 2, "--trace", "a.npz")
    invoke("run", "fit.py", "--iterations", 2, "--trace", "b.npz", "--seed", 4, "--data", "new.csv")
    found = facts("diff", "a.npz", "b.npz", status=1)
    assert not found["equal"] and found["difference"].startswith("iteration 1, swarm 0")
    rows = "4 rows and 3 rows"
    assert found["settings"] == {"seed": "0 and 4", "data.t": rows, "data.y": rows}


def test_info_says_what_was_chosen():
    assert (
        "1 part (of 3: more do not fit)" in invoke("info", "paper", "--board", "icebreaker").stdout
    )
    wide = "sphere", "--method", "pso", "--particles", 256, "--board", "ulx3s-25f"
    one, auto = (facts("info", *wide, "--parts", parts) for parts in (1, "auto"))
    assert auto["parts"] > 1 and auto["cycles_per_iteration"] < one["cycles_per_iteration"]
    assert auto["luts"] > one["luts"] > 0
    fastest = one["alternatives"]["fastest"]
    assert fastest["changes"] == {"parts": "auto"} and fastest["info"].items() <= auto.items()


def test_export_powers_up_with_the_given_data(monkeypatch):
    def export(design, out, bus, name, streams):
        assert design.settings().data["y"].ravel().tolist() == [3, 2, 1] and design.seed == 5
        return [out / f"{name}.v", bus]

    monkeypatch.setattr(spso.Design, "export", export)
    options = "--out", "rtl", "--bus", "none", "--name", "fit", "--data", "new.csv", "--seed", 5
    assert facts("export", "fit.py", *options)["files"] == ["rtl/fit.v", "none"]


def test_a_build_folder_runs_without_its_file(folder, monkeypatch):
    monkeypatch.setattr(tools, "build", routed_at_once)
    due = facts("run", "fit.py", "--particles", 6, "--iterations", 20, "--data", "new.csv")
    built = facts("build", "fit.py", "--particles", 6, "--iterations", 20)
    (folder / "fit.py").unlink()
    assert (built["bitstream"], built["fmax_mhz"], built["luts"]) == ("build/spso.bit", 97.5, 9000)
    assert built["evaluations_per_second"] == pytest.approx(
        6 * 96e6 / built["cycles_per_iteration"]
    )
    assert facts("run", "build", "--data", "new.csv")["x"] == due["x"]


def test_a_design_that_does_not_fit_is_a_failed_check(folder):
    found = facts("build", "paper", "--board", "icebreaker", "--parts", 3, status=1)
    assert found["bitstream"] is None and "larger board" in found["error"]
    assert not (folder / "build").exists()


def test_list_has_problems_methods_and_boards():
    found = {kind: [row["name"] for row in rows] for kind, rows in facts("list").items()}
    text = invoke("list").stdout
    for kind, name in ("problems", "paper"), ("methods", "salp"), ("boards", "icebreaker"):
        assert name in found[kind] and name in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run paper --parts many", "--parts"),
        ("run paper --particles 0", "particles must be"),
        ("run paper --seed -1", "seed must be"),
        ("run paper --target nan", "target must be"),
        ("run paper --method sp1:q=1", "no coefficient 'q'"),
        ("info paper --board zynq", "unknown board"),
        ("run paper --plot run.doc", "suffixes"),
        ("run paper --trace fit.py/t.npz", "is a file, not a folder"),
        ("run paper --trace .", "it is a folder"),
        ("run fit.py --trace fit.py", "both name"),
        ("run fit.py --data new.csv --trace new.csv", "both name"),
        ("run fit.py --data absent.csv", "cannot read absent.csv"),
        ("run fit.py --data new.csv --columns t", "write it like"),
        ("run fit.py --decimal comma", "give that too"),
        ("run paper --data new.csv", "has no data"),
        ("run paper --on ./no-port", "no-port"),
        ("run paper --board icebreaker --on ./no-port --trace t.npz", "trace was left out"),
        ("sim paper --waves w.txt", "writes waves as"),
        ("export paper --out fit.py", "is a file, not a folder"),
        ("export paper --out rtl --name 3d", "cannot name a core"),
        ("build paper --out fit.py", "is a file, not a folder"),
        ("diff fit.py new.csv", "not a trace"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(folder, words, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in invoke(*words.split(), status=2).stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_an_unwritable_folder_is_found_before_the_run(folder):
    (folder / "locked").mkdir(mode=0o500)
    result = invoke("run", "paper", "--plot", "locked/run.png", status=2)
    assert "Permission denied" in result.stderr and not result.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_the_best_so_far(number):
    with subprocess.Popen(
        [*COMMAND, "run", "sphere", "--iterations", "1000000000"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # if we run in background
    ) as process:
        try:
            assert process.stderr.readline() == "Optimizing...\n"
            process.send_signal(number)
            out, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors) == (130, "Interrupted.\n")
    assert "stopped early" in out and "optimum x" in out
