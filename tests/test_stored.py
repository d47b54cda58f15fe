"""The files in tests/stored/ were written by earlier releases, and must keep opening.

The number in each name is its format. The bitstreams are stand-ins.
"""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import spso
from spso import ports
from spso.boards import build as tools
from spso.hdl.top import Top
from spso.manifest import format1
from spso.sim.port import SimulatedBoard
from spso.spec import methods, operations, registers
from spso.spec.registers import RegisterMap
from tests.support.commands import invoke, routed_at_once

STORED = Path(__file__).with_name("stored")
MANIFEST = json.loads((STORED / "build-1/spso.json").read_text())
IDENTITY = MANIFEST["bitstream"]["identity"]


def misfit(x, t, y, limit):
    """The objective of build-1."""
    steps = np.cumsum(x[0] * t)[1:] - y[:-1]
    return -np.mean(np.minimum(steps**2, limit)) - x[1]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "build-1", tmp_path / "build")


@pytest.fixture
def first_revisions(monkeypatch):
    """As if no result and no register had changed since format 1."""
    monkeypatch.setattr(methods.Method, "revision", 1)
    monkeypatch.setattr(operations, "REVISION", 1)
    monkeypatch.setattr(registers, "REVISION", 1)


def plug_in(monkeypatch, identity):
    """A board that only says who it is."""

    class Board:
        def __init__(self, *port):
            pass

        def exchange(self, accesses, claim=False):
            return [identity]

        def close(self):
            pass

    monkeypatch.setattr(ports, "SerialTransport", Board)


def test_a_trace_opens():
    trace = spso.Trace.load(STORED / "trace-1.npz")
    assert trace.f[0, 0] == pytest.approx([7.4934, 4.9999, 5.1460], abs=1e-4)
    assert (trace.v.shape, trace.settings["method"]) == ((2, 1, 3, 2), "sp1")


def test_a_study_opens():
    study = spso.Study.load(STORED / "study-1")
    assert study.methods == ["pso", "sp1"]
    assert study.values("problem 1", "pso") == pytest.approx([0.00700823, 0.00772543])
    assert study.settings["problem 1", "sp1"]["particles"] == 4
    assert [row["nfev"] for row in study.summary().records()] == [12, 24]


def test_a_build_folder_opens_whole(folder):
    design = spso.load(folder)
    problem, settings = design.problem, design.settings()
    assert design.method == spso.Method("sp2", c=spso.Uniform(0.01, 0.5), phi1=[2, 1], a=0.25)
    assert (design.particles, design.swarms, design.machine.parts, design.clock) == (3, 2, 2, 12)
    assert (settings.seed, settings.iterations, settings.target) == (3, 6, np.inf)
    assert (settings.upper.tolist(), settings.starts.tolist()) == ([2, 1], [[0.5, 0.5]])
    assert (design.info().luts, design.info().fmax_mhz) == (9000, 97.5)
    assert problem.data["y"].tolist() == [1, 4, 9, 16]
    assert np.isnan(problem.data["unread"][0])

    data = {"t": np.arange(7.0), "y": np.linspace(1, 9, 7), "limit": 2.0}
    result = design.run(data=data, iterations=50)
    assert result.success and result.x[1] >= 0.25
    assert result.fun == pytest.approx(misfit(result.x.astype(float), **data), rel=1e-5)


def test_so_does_one_with_an_outside_objective_and_ones_own_board():
    design = spso.load(STORED / "build-1-outside")
    assert (design.machine.evaluator, design.method.name) == ("external", "salp")
    assert (design.board.name, design.board.capacity.luts) == ("ULX3S_85F_Platform", 83_640)


def test_the_migration_leaves_its_input_alone():
    given = copy.deepcopy(MANIFEST)
    assert format1.migrated(given)["version"] == 2
    assert given == MANIFEST


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"particles": 3', '"particles": 4'),
        ('"parts": 2', '"parts": 1'),
        ('"op": "minimum"', '"op": "maximum"'),
        ('"high": 0.5', '"high": 0.6'),
        ('"maximize": true', '"maximize": false'),
        ('"traceable": true', '"traceable": false'),
        ('"capacity": 256', '"capacity": 512'),
    ],
)
def test_an_edit_of_format_1_is_noticed(folder, old, new):
    text = (folder / "spso.json").read_text()
    (folder / "spso.json").write_text(text.replace(old, new, 1))
    with pytest.raises(spso.Error, match="was edited"):
        spso.load(folder)


def test_so_is_a_machine_that_cannot_be(folder):
    saved = MANIFEST | {"machine": MANIFEST["machine"] | {"evaluator": "external"}}
    (folder / "spso.json").write_text(json.dumps(saved))
    with pytest.raises(spso.Error, match="external evaluator does not suit"):
        spso.load(folder)


def places(value):
    """Each container within a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 3)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("junk", [None, "junk", -1, 0, 1e30, [], {}], ids=repr)
def test_no_edit_of_format_1_ends_in_a_traceback(folder, junk):
    saved, refused = copy.deepcopy(MANIFEST), []
    for container, key in places(saved):
        kept, container[key] = container[key], junk
        (folder / "spso.json").write_text(json.dumps(saved))
        container[key] = kept
        try:
            design = spso.load(folder)
            design.run(iterations=1, data={"t": np.ones(5), "y": np.ones(5)})
            assert design.clock > 0 and design.machine.built_parts == 2
        except spso.Error:
            refused.append(key)
    assert {"particles", "fold", "sha256"} <= set(refused)


def test_format_1_once_had_no_least_group_size(folder):
    saved = copy.deepcopy(MANIFEST)
    del saved["machine"]["least_spread"]
    (folder / "spso.json").write_text(json.dumps(saved))
    assert spso.load(folder).machine == spso.load(STORED / "build-1").machine


def test_an_old_bitstream_is_known_by_the_identity_that_it_reports(first_revisions, monkeypatch):
    design = spso.load(STORED / "build-1", seed=1)
    plug_in(monkeypatch, IDENTITY)
    design.connect("port").close()
    plug_in(monkeypatch, IDENTITY + 1)
    with pytest.raises(spso.Error, match=f"this design's is {IDENTITY:08x}"):
        design.connect("port")


@pytest.mark.slow
def test_and_it_is_driven(first_revisions, monkeypatch):
    design = spso.load(STORED / "build-1")
    with monkeypatch.context() as patch:
        patch.setattr(RegisterMap, "identity", IDENTITY)
        hardware = SimulatedBoard(Top(design.machine, design.settings()))
    with hardware, design.connect(hardware.path) as board:
        board._transport._clock = hardware.clock
        assert board.run(seed=8).x.tobytes() == design.run(seed=8).x.tobytes()


@pytest.mark.parametrize("stored_format", [1, 2])
@pytest.mark.parametrize(
    "revision",
    [(methods.Method, "revision"), (operations, "REVISION"), (registers, "REVISION")],
    ids=["method", "operations", "registers"],
)
def test_an_outdated_bitstream_is_refused_until_it_is_rebuilt(
    folder, first_revisions, monkeypatch, revision, stored_format
):
    monkeypatch.setattr(tools, "build", routed_at_once)
    if stored_format == 2:
        spso.load(folder, seed=4).build(folder)
    old = spso.load(folder)
    old_identity = old.bitstream_identity()
    monkeypatch.setattr(*revision, 99)

    plug_in(monkeypatch, old_identity)
    with pytest.raises(spso.Error, match=f"`spso build {folder}` rebuilds it from the folder"):
        spso.load(folder).connect("port")
    assert spso.load(folder).run().nit == 6

    invoke("build", folder)
    new = spso.load(folder)
    assert (new.machine, new.seed, new.clock) == (old.machine, old.seed, old.clock)
    with pytest.raises(spso.Error, match="load this design's bitstream"):
        new.connect("port")
    plug_in(monkeypatch, RegisterMap(new.machine, hosted=True).identity)
    new.connect("port").close()
