"""`spso check`, and the check that ends a build."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

import spso
from spso import checking
from spso.boards import flow, retune
from spso.boards.bitstream.netlist import Lut
from spso.boards.families import ECP5
from spso.boards.host import Host
from spso.boards.transport import Read
from spso.golden.search import Model
from spso.ports import open_port
from spso.sim import bitstream
from spso.sim.direct import DirectTransport
from spso.spec.limits import LARGEST_BOUND
from spso.spec.link import ATTENTION
from spso.spec.registers import IDENTITY_ADDRESS
from spso.variations import FEW_ROWS, varied, with_few_rows
from tests.support import cores
from tests.support.commands import facts


@pytest.mark.parametrize("design", [cores.line_fit, cores.outside])
def test_a_sound_core_passes(design):
    done = design().check("verilator", runs=20)
    assert done.runs == 20 and done.evaluations > done.iterations > 20


def test_the_check_of_a_build_sends_little_of_a_large_table(monkeypatch):
    table = {"table": np.arange(600.0)}
    problem = spso.Problem(lambda x, table: table[int(x[0])], [(0, 599)], data=table)
    design, sent, exchange = spso.Design(problem, particles=4), [], DirectTransport.exchange

    def counting(transport, accesses, claim=False):
        sent.extend(word for each in accesses for word in getattr(each, "words", ()))
        return exchange(transport, accesses, claim)

    monkeypatch.setattr(DirectTransport, "exchange", counting)
    with ExitStack() as stack:
        transport = open_port(design, "verilator", stack)
        checker = checking.Checker(design.choice, transport, checking.AFTER_A_BUILD)
        checker.assume_built_in_settings()
        assert checker.check_runs(seed=0).runs == 1
    assert 8 < len(sent) < 60


def test_one_wrong_bit_of_a_result_is_found(monkeypatch):
    solve, runs = Host.solve, []

    def solve_wrongly(host, settings):
        runs.append(best := solve(host, settings))
        return best._replace(x=np.nextafter(best.x, np.inf)) if len(runs) == 3 else best

    monkeypatch.setattr(Host, "solve", solve_wrongly)
    with pytest.raises(spso.CheckError, match="run 3 of 200 failed: the core's x has 0x"):
        cores.line_fit().check("verilator")


def test_a_wrong_velocity_is_found_in_a_trace(monkeypatch):
    frame = Model.frame
    monkeypatch.setattr(
        Model, "frame", lambda m: frame(m)._replace(v=frame(m).v + np.float32(1e30))
    )
    with pytest.raises(spso.CheckError, match=r"differ at iteration 1, .*: v is"):
        cores.line_fit().check("verilator")


def test_a_wrong_point_for_an_outside_objective_is_found(monkeypatch):
    answer = Host._answer
    monkeypatch.setattr(Host, "_answer", lambda h, words: answer(h, [*words[:-1], words[-1] ^ 1]))
    with pytest.raises(spso.CheckError, match="asked for a point that the golden model does not"):
        cores.outside().check("verilator")


def test_a_core_that_never_ends_is_given_up(monkeypatch):
    exchange = DirectTransport.exchange

    def never_done(transport, accesses, claim=False):
        first, *rest = exchange(transport, accesses, claim)
        return [first & ~int(ATTENTION) if rest else first, *rest]

    monkeypatch.setattr(DirectTransport, "exchange", never_done)
    with pytest.raises(spso.CheckError, match="did not end in its time"):
        cores.line_fit().check("verilator")


@pytest.mark.parametrize(
    ("port", "options", "complaint"),
    [
        ("golden", {}, "what a check compares with"),
        (3, {}, "port must be"),
        ("sim", {"runs": 0}, "runs must be a whole number"),
        ("sim", {"seed": -1}, "seed must be"),
        ("bitstream", {}, "only a build folder has a bitstream"),
    ],
)
def test_mistakes(port, options, complaint):
    with pytest.raises(spso.Error, match=complaint):
        cores.line_fit().check(port, **options)


def test_variations_are_valid_and_reach_the_ends_of_float32():
    def slopes(x, y):
        return np.sum((y[40:] - y[:-40] - x[0]) ** 2)

    data = {"y": np.arange(100.0)}
    design = spso.Design(spso.Problem(slopes, [(-1, 1)], data=data, precompute=False))
    rng, graph = np.random.default_rng(0), design.search.graph
    tried = [varied(design.settings(), design.machine, rng) for _ in range(200)]
    for each in tried:
        bounds = np.transpose([each.lower, each.upper])
        same = design.settings(bounds=bounds, data={"y": each.data["y"][:, 0]})
        assert (same.lower, same.upper) == (each.lower, each.upper)
        assert ((each.lower <= each.starts) & (each.starts <= each.upper)).all()
    sizes = np.abs([each.upper for each in tried])
    assert sizes.min() < 1e-38 and 1e30 < sizes.max() <= LARGEST_BOUND
    assert len({len(each.data["y"]) for each in tried}) > 10
    assert len(with_few_rows(design.settings(), graph).data["y"]) == 41 > FEW_ROWS


def on_a_line_in_whole_numbers(**options):
    line = {"type": "eq", "fun": lambda x: x[0] - 2 * x[1]}
    problem = spso.Problem(np.sum, [(-7.5, 9)] * 2, integrality=[True, False], constraints=line)
    return spso.Design(problem, particles=4, **options)


def test_variations_keep_whole_bounds_whole():
    design, rng = on_a_line_in_whole_numbers(), np.random.default_rng(0)
    tried = [varied(design.settings(), design.machine, rng) for _ in range(200)]
    lower, upper = np.array([[each.lower, each.upper] for each in tried]).transpose(1, 2, 0)
    assert (lower <= upper).all() and (lower[1] % 1).any()
    assert not (lower[0] % 1).any() and not (upper[0] % 1).any()
    assert (upper[0] - lower[0] == 1).any() and (upper[0] - lower[0] > 2**24).any()
    assert (lower == upper).all(axis=0).any(), "a user's two fixed pairs would be ambiguous"


@pytest.mark.slow
def test_a_sound_core_passes_with_whole_numbers_an_equality_and_tol(monkeypatch):
    solve, bests = Host.solve, []
    monkeypatch.setattr(Host, "solve", lambda *given: bests.append(solve(*given)) or bests[-1])
    assert on_a_line_in_whole_numbers(tol=0, warm=True).check("verilator").runs == 200
    assert {best.violation > 0 for best in bests} == {True, False}
    assert any(best.converged for best in bests) and any(best.reached for best in bests)


@pytest.fixture(scope="module")
def paper():
    """As `.ci/run` builds it, so that there the tools' work is in the cache."""
    return spso.load("paper", board="ulx3s-25f", parts=1)


@pytest.fixture(scope="module")
def folder(paper, tmp_path_factory):
    return paper.build(tmp_path_factory.mktemp("build")).bitstream.parent


@pytest.mark.slow
def test_a_run_and_a_check_on_the_bitstream(paper, folder):
    found = facts("run", folder, "--on", "bitstream", "--seed", 5)
    assert found["x"] == paper.run(seed=5).x.tolist()
    with spso.load(folder).connect("bitstream") as board:  # a long reply is no time-out
        assert len(board._transport.exchange([Read(IDENTITY_ADDRESS)] * 100)) == 100
    found = facts("check", folder, "--on", "bitstream", "--runs", 4)
    assert (found["sound"], found["runs"]) == (True, 4)


@pytest.mark.slow
def test_a_bitstream_with_wrong_luts_is_withheld(paper, folder, tmp_path, monkeypatch):
    netlist = bitstream.load(folder / "spso.bit", paper.choice.board)
    cells = [
        cell._replace(table=cell.table ^ 1) if isinstance(cell, Lut) and n % 500 == 0 else cell
        for n, cell in enumerate(netlist.cells)
    ]
    monkeypatch.setattr(bitstream, "load", lambda *_: replace(netlist, cells=cells))
    monkeypatch.setattr(checking, "cached", lambda name, key, fill: fill(tmp_path))
    with pytest.raises(spso.CheckError, match="failed in simulation, and is withheld"):
        paper.build(tmp_path)
    assert not (tmp_path / "spso.bit").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (lambda clock, step: (clock, step // 2), "no sound reply"),
        (lambda c, step: (c._replace(dividers=c.dividers | {"CLKOS_DIV": 99}), step), "PLL makes"),
    ],
    ids=["baud rate", "PLL"],
)
def test_a_wrongly_patched_bitstream_is_withheld(paper, tmp_path, monkeypatch, fault, complaint):
    def retune_wrongly(folder, router, clock, step):
        retune.ecp5(folder, router, *fault(clock, step))

    def pack_afresh(self, clock):
        self.family, self.routed = replace(ECP5, retune=retune_wrongly), self.routed
        with monkeypatch.context() as patch:
            patch.setattr(flow, "cached", lambda name, key, fill: fill(tmp_path) or tmp_path)
            return pack(self, clock)

    pack = flow.Flow.pack
    monkeypatch.setattr(flow.Flow, "pack", pack_afresh)
    with pytest.raises(spso.CheckError, match=f"is withheld: .*{complaint}"):
        paper.build(tmp_path / "out")
    assert not (tmp_path / "out/spso.bit").exists()


def test_only_an_ecp5s_bitstream_is_simulated(tmp_path):
    icebreaker = spso.load("paper", board="icebreaker").choice.board
    with pytest.raises(spso.Error, match="only an ECP5's bitstream can be simulated"):
        bitstream.load(tmp_path / "spso.bin", icebreaker)
