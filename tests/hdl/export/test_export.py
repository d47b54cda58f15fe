import re
from pathlib import Path

import numpy as np
import pytest

import spso
from spso.boards.families import ICE40
from spso.sim.tools import environment
from spso.sim.verilator import library
from spso.spec.registers import RegisterMap
from spso.support.processes import ToolError, run
from tests.support import cores
from tests.support.cases import example

HERE = Path(__file__).parent
SOC = HERE.parents[2] / "examples" / "predictive_control"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
CORES = {"fit": "axi-lite", "probe": "wishbone", "plain": "none"}


def two_parts():
    return cores.line_fit().replace(swarms=2, parts=2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("déjà vu")
    for name, bus in CORES.items():
        design = two_parts() if name == "fit" else cores.outside()
        assert len(design.export(folder, bus=bus, name=name)) == 6
    return folder


def icarus(folder, *arguments):
    env = environment("icarus")
    run(["iverilog", "-o", "bench", *arguments], cwd=folder, env=env)
    return run(["vvp", "bench"], cwd=folder, env=env)


def lint(folder, name):
    command = ["verilator", "--lint-only", "-Wall", f"{name}.vlt", f"{name}.v"]
    return run(command, cwd=folder, env=environment("verilator"))


@pytest.mark.parametrize("name", CORES)
def test_bench_passes_in_plain_icarus(folder, name):
    assert "PASS" in icarus(folder, f"{name}_tb.v", f"{name}.v")


def test_different_cores_run_in_one_systemverilog_design(folder, tmp_path):
    for name in CORES:  # the first to pass must not end the others
        bench = (folder / f"{name}_tb.v").read_text()
        (tmp_path / f"{name}_tb.v").write_text(bench.replace("$finish;", "all.passed++;"))
    (tmp_path / "all.v").write_text(
        "module all; integer passed = 0; fit_tb a(); probe_tb b(); plain_tb c();"
        "initial begin wait (passed == 3); $finish; end endmodule"
    )
    sources = [*(folder / f"{name}.v" for name in CORES), *sorted(tmp_path.glob("*.v"))]
    assert icarus(tmp_path, "-g2012", *sources).count("PASS") == 3


@pytest.mark.parametrize(
    ("sound", "fault", "complaint"),
    [
        ("lower[0] = 32'd3229614080", "lower[0] = 32'd3229614081", "FAIL: best"),
        (".interrupt(irq)", ".interrupt()", "FAIL: no result"),
    ],
)
def test_bench_fails_on_a_corrupted_core(folder, tmp_path, sound, fault, complaint):
    text = (folder / "probe.v").read_text()
    assert sound in text
    (tmp_path / "probe.v").write_text(text.replace(sound, fault))
    with pytest.raises(ToolError, match=complaint):
        icarus(tmp_path, folder / "probe_tb.v", "probe.v")


@pytest.mark.parametrize("name", CORES)
def test_verilator_lints_it_with_only_its_waivers(folder, name):
    assert "%Warning" not in lint(folder, name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "bus", "options"),
    [
        ("solar_cell", "wishbone", {"particles": 8}),
        ("arm", "axi-lite", {"method": "sp4", "particles": 5, "parts": 3}),
        ("spring", "none", {"method": "salp", "particles": 4, "swarms": 3, "evaluator": "compact"}),
        ("spring", "axi-lite", {"method": "sp2", "particles": 1, "board": "icebreaker"}),
    ],
)
def test_real_designs_pass_their_bench_and_lint(tmp_path, problem, bus, options):
    spso.Design(example(problem)["problem"], **options).export(tmp_path, bus=bus)
    assert "PASS" in icarus(tmp_path, "spso_tb.v", "spso.v")
    assert "%Warning" not in lint(tmp_path, "spso")


def test_verilog_is_self_contained(folder):
    for name in CORES:
        text = (folder / f"{name}.v").read_text()
        modules = re.findall(r"^module \\?([^\s(]+)", text, re.MULTILINE)
        assert {module.partition(".")[0] for module in modules} == {name}
        assert set(re.findall(r"@\((\w+ \w+)\)", text)) == {"posedge clk"}
        assert not re.search(r"\.py\b|/\w+/\w+/", text)


def test_address_constants_compile(folder, tmp_path):
    source = tmp_path / "user.v"
    source.write_text('module user;\n`include "plain.vh"\ninitial $display(PLAIN_UPPER); endmodule')
    assert int(icarus(folder, source)) == RegisterMap(cores.outside().machine)["upper"].address


def test_c_driver_solves_against_the_verilated_core(folder, tmp_path):
    soc = library((folder / "fit.v").read_text(), "fit", (SOC / "soc.cpp").read_text())
    program = tmp_path / "driver"
    includes = ["-I", folder, "-I", SOC]
    run(["cc", "-std=c99", *STRICT, *includes, HERE / "driver.c", soc._name, "-o", program])

    data = {"t": [0, 1, 2, 3], "y": [1, 2.5, 4.5, 7], "offset": 0.5}
    changes = {"data": data, "bounds": [(0, 3), (-2, 2)], "target": 0.5}
    changes["x0"] = [[1, 1], [2, -1], [0.5, 0], [3, 2], [0, 0.25], [1, -2]]
    with two_parts().connect("golden") as core:
        results = (
            core.run(seed=3, iterations=20),
            core.run(seed=7, iterations=200, **changes),
            core.run(seed=7, iterations=3, warm=True, shift=1, **changes),
        )
    due = [[*r.x, r.fun, r.nit, r.nfev, "target" in r.message] for r in results]
    found = [line.split() for line in run([program]).splitlines()]
    np.testing.assert_array_equal(np.float32(found), np.float32(due))
    assert 1 < results[1].nit < 200


def test_two_headers_compile_together_as_c_and_as_cpp(folder):
    (folder / "both.c").write_text('#include "fit.h"\n#include "probe.h"\n')
    run(["cc", "-std=c99", *STRICT, "-c", "both.c"], cwd=folder)
    run(["cc", "-x", "c++", *STRICT, "-c", "both.c"], cwd=folder)


def test_odd_data_names_stay_identifiers(tmp_path):
    names = ["θ", "a */ b", "T", "t"]
    ones = dict.fromkeys(names, 1.0)
    problem = spso.Problem(
        lambda x, **data: x[0] * sum(data.values()), [(0, 1)], data=ones, precompute=False
    )
    spso.Design(problem, method="pso", particles=2, clock=25).export(tmp_path, name="odd")
    run(["cc", "-std=c99", *STRICT, "-x", "c", "-c", "odd.h"], cwd=tmp_path)
    assert len(set(re.findall(r"odd_set_data_\w+", (tmp_path / "odd.h").read_text()))) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "my-core"}, "cannot name"),
        ({"name": "../up"}, "cannot name"),
        ({"name": "a\n"}, "cannot name"),
        ({"name": "module"}, "keyword"),
        ({"bus": "apb"}, "choose from axi-lite"),
    ],
)
def test_bad_options_are_refused_and_leave_no_file(tmp_path, options, message):
    with pytest.raises(spso.Error, match=message):
        cores.outside().export(tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_rams_have_only_the_attributes_that_vendors_document(folder):
    verilog = (folder / "fit.v").read_text()
    found = set(re.findall(r'\(\* (ram_?style) += "(.*)" \*\)', verilog))
    vivado = {("ram_style", style) for style in ("block", "distributed", "registers")}
    assert ("ramstyle", "no_rw_check") in found
    assert found <= vivado | {("ramstyle", "no_rw_check"), ("ramstyle", "logic")}
    assert verilog.count("(* no_rw_check") == verilog.count("(* ramstyle")


def test_the_export_has_the_ice40_commands_that_a_build_uses(folder):
    commands = "\n".join(ICE40.synthesis.replace("-top top", "-top TOP").split("; "))
    assert commands in (folder / "fit.md").read_text()
    assert "On an iCE40" in (folder / "fit.v").read_text()[:400]
