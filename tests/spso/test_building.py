import dataclasses
import json

import numpy as np
import pytest
from amaranth_boards.ulx3s import ULX3S_85F_Platform

import spso
from spso import manifest, planning
from spso.boards import build as tools
from spso.golden.trace import first_difference
from spso.spec.registers import RegisterMap
from tests.support.battery import STRUCTURES
from tests.support.cases import example
from tests.support.commands import facts, invoke, routed_at_once


@pytest.fixture(autouse=True)
def quick_tools(monkeypatch):
    monkeypatch.setattr(tools, "build", routed_at_once)


@pytest.fixture(scope="module")
def small():
    return spso.load("sphere", dim=2, method="pso", particles=4)


def _odd():
    def fun(x, table, limit, unread):
        return np.sum(np.minimum(x[0] * table[0] + table[1], limit)) - x[1]

    data = {"table": np.linspace(0, 1, 40).reshape(2, 20), "limit": np.inf, "unread": [np.nan, 1]}
    problem = spso.Problem(fun, [(0.1, 0.7)] * 2, data=data, maximize=True, x0=[0.2, 0.3])
    method = spso.Method("sp2", c=spso.Uniform(0.01, 0.5), phi1=[2, 1], a=np.float32(0.25))
    return spso.Design(problem, method=method, particles=4, seed=np.int64(3), target=np.inf)


DESIGNS = {
    "paper": lambda: spso.load("paper", board="icebreaker"),
    "constrained": lambda: spso.Design(example("spring")["problem"], particles=6, clock=50),
    "swarms": lambda: spso.load("step", dim=3, method="salp:k=1", particles=4, swarms=2, parts=2),
    "odd": _odd,
    "turns": lambda: spso.load(
        "sphere", dim=9, particles=32, swarms=2, parts="auto", board="ulx3s-25f"
    ),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_folder_gives_back_the_design_without_planning(name, tmp_path, monkeypatch):
    design = DESIGNS[name]()
    built = design.build(tmp_path / "mon dossier é")
    json.loads((tmp_path / "mon dossier é/spso.json").read_text(), parse_constant=pytest.fail)
    monkeypatch.delattr(planning, "choose")
    loaded = spso.load(tmp_path / "mon dossier é")

    assert loaded.machine == design.machine
    assert (loaded.info(), loaded.clock) == (built, built.clock_mhz)
    ours, theirs = (RegisterMap(each.machine, hosted=True) for each in (design, loaded))
    assert ours.identity == theirs.identity
    assert ours.words(design.settings()) == theirs.words(loaded.settings())
    traces = (each.run(iterations=4, trace=True).trace for each in (design, loaded))
    assert first_difference(*traces) is None
    assert loaded.replace(seed=9, iterations=5).machine == design.machine


def test_a_folder_prepares_data_and_checks_results_without_the_function(tmp_path):
    def fun(x, t, offset):
        return offset + np.sum((x[0] * (t - t[0]) - np.arange(len(t))) ** 2)

    problem = spso.Problem(fun, [(0, 5)], data={"t": np.arange(9.0), "offset": 0.0})
    spso.Design(problem, particles=8, iterations=60).build(tmp_path)
    loaded = spso.load(tmp_path)
    stamped = loaded.run(data={"t": 1.7e9 + np.arange(12) / 2})
    assert stamped.success and stamped.x == pytest.approx(2, 1e-4)
    failed = loaded.run(data={"offset": 1e12})
    assert not failed.success and "test_building.py" in failed.message


def test_every_kind_of_graph_returns(small, tmp_path):
    built = small.build(tmp_path)
    for problem in [
        *(entry.problem for entry in STRUCTURES.values()),
        spso.Problem(None, [(0, 1)]),
    ]:
        design = spso.Design(problem, particles=2)
        evaluator = "compact" if problem.graph else "external"
        machine = dataclasses.replace(small.machine, search=design.search, evaluator=evaluator)
        manifest.write(design.keywords(), machine, built)
        assert spso.load(tmp_path).machine == machine


def test_fewer_rows_keep_their_axis(tmp_path):
    _odd().build(tmp_path / "a")
    spso.load(tmp_path / "a", data={"table": np.ones((2, 3))}).build(tmp_path / "b")
    assert spso.load(tmp_path / "b").settings().data["table"].shape == (3, 2)


def test_a_folder_takes_a_tol_only_if_it_was_built_with_one(small, tmp_path):
    small.build(tmp_path)
    for command in ["run", "--on", "verilator"], ["sim"]:
        refused = invoke(*command, tmp_path, "--tol", 0.1, status=2)
        assert "built without the logic for tol; build it with --tol" in refused.output
    assert facts("run", tmp_path, "--tol", 0.1)["message"] == "converged within tol"

    without = spso.load(tmp_path).bitstream_identity()
    invoke("build", tmp_path, "--tol", 0, "--out", tmp_path)
    rebuilt = spso.load(tmp_path)
    assert rebuilt.machine.has_tol and rebuilt.settings().tol is None
    assert rebuilt.bitstream_identity() != without
    assert rebuilt.replace(tol=0.1).bitstream_identity() == rebuilt.bitstream_identity()


def test_a_change_of_hardware_is_planned_afresh(small, tmp_path):
    small.build(tmp_path)
    changed = spso.load(tmp_path, parts=2, seed=5)
    assert (changed.machine.parts, changed.clock, changed.seed) == (2, None, 5)
    assert not isinstance(changed.info(), spso.Build)


def test_a_folder_is_flashed_as_it_is_unless_its_design_is_changed(small, tmp_path, monkeypatch):
    first = small.build(tmp_path).bitstream.read_text()
    flashed = []
    monkeypatch.setattr(tools, "check_loader", lambda board: None)
    monkeypatch.setattr(tools, "flash", lambda path, board: flashed.append(path.read_text()))
    with monkeypatch.context() as patch:
        patch.delattr(tools, "build")
        spso.load(tmp_path).build(tmp_path, flash=True)
    spso.load(tmp_path, seed=1).build(tmp_path, flash=True)
    assert flashed[0] == first != flashed[1]
    assert spso.load(tmp_path).seed == 1


def test_a_missing_loader_is_found_before_the_build(small, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(spso.Error, match="openFPGALoader"):
        small.build(tmp_path, flash=True)
    assert not list(tmp_path.iterdir())


def test_ones_own_board_is_described_but_its_code_is_not_kept(small, tmp_path):
    small.replace(board=ULX3S_85F_Platform).build(tmp_path)
    board = spso.load(tmp_path).board
    assert (board.name, board.capacity.luts) == ("ULX3S_85F_Platform", 83_640)
    with pytest.raises(spso.Error, match="build from your Python file"):
        board.new_platform()


@pytest.mark.parametrize("name", ["spso.json", "routing.log", "spso.bin"])
def test_a_file_of_the_users_is_never_overwritten(small, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(spso.Error, match="which spso did not write"):
        small.build(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_a_failed_build_leaves_no_bitstream_and_can_be_repeated(small, tmp_path):
    (tmp_path / "notes.txt").touch()
    small.build(tmp_path)
    with pytest.raises(spso.CheckError, match="larger board"):
        small.replace(particles=8, parts=8, board="icebreaker").build(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "spso.json"}
    with pytest.raises(spso.Error, match="failed or has not finished"):
        spso.load(tmp_path)
    assert small.build(tmp_path) == spso.load(tmp_path).info()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("spso.bit", "Machine", "Other", "not the bitstream that was built"),
        ("spso.json", '"version": 2', '"version": 3', "upgrade spso"),
        ("spso.json", '"particles": 4', '"particles": 5', "was edited"),
        ("spso.json", '"fold": ', '"fold": 1', "was edited"),
        ("spso.json", '"luts": 9000', '"luts": 900', "was edited"),
        ("spso.json", '"input"', '"exec"', "was edited"),
        ("spso.json", '"machine"', '"engine"', "damaged"),
        ("spso.json", '"version": 2', '"version": 1', "damaged"),
        ("spso.json", '"version": 2', '"version": "2"', "damaged"),
        ("spso.json", "}", "", "damaged"),
    ],
)
def test_a_damaged_folder_is_refused(small, tmp_path, file, old, new, message):
    small.build(tmp_path)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new, 1))
    with pytest.raises(spso.Error, match=message):
        spso.load(tmp_path)
