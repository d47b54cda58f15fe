"""Our RAMs promise synthesis that a read which collides with a write does not matter.

A real chip then gives garbage, where a simulator gives the old word. Here it gives the inverse.
"""

import pytest
from amaranth import Cat, Module, Signal
from amaranth.lib.memory import Memory

import spso
from spso.sim.simulation import simulate_stream
from spso.spec.methods import BUILT_IN
from tests.support import cores

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable"),
]


def invert_reads(monkeypatch, when=lambda read, write: read.addr == write.addr):
    """In every RAM that makes the promise. Returns a list that gets their read ports."""
    plain, inverted = Memory.elaborate, []

    def elaborate(memory, platform):
        if not memory.attrs.get("no_rw_check") or not memory.write_ports:
            return plain(memory, platform)
        m = Module()
        m.submodules.memory = twin = Memory(
            shape=memory.shape, depth=memory.depth, init=memory.init
        )
        twin.elaborate = lambda platform: plain(twin, platform)
        for write in memory.write_ports:
            port = twin.write_port()
            m.d.comb += [port.en.eq(write.en), port.addr.eq(write.addr), port.data.eq(write.data)]
        for read in memory.read_ports:
            port, collided = twin.read_port(), Signal(reset_less=True)
            collides = Cat(write.en & when(read, write) for write in memory.write_ports).any()
            with m.If(read.en):
                m.d.sync += collided.eq(collides)
            m.d.comb += [port.en.eq(read.en), port.addr.eq(read.addr)]
            m.d.comb += read.data.eq(port.data ^ collided.replicate(len(port.data)))
            inverted.append(read)
        return m

    monkeypatch.setattr(Memory, "elaborate", elaborate)
    return inverted


def fit(**options):
    return cores.line_fit().replace(**{"particles": 6, "swarms": 3, "parts": 2} | options)


def queueing(clock):
    problem = spso.Problem(cores.misfit, [(-4, 4)] * 2, data=cores.line_fits(1)[0], capacity=8)
    return spso.Design(problem, particles=4, instances=2, iterations=4, target=1, clock=clock)


DESIGNS = {name: lambda name=name: fit(method=name) for name in BUILT_IN} | {
    "compact": lambda: fit(evaluator="compact"),
    "one part": lambda: fit(parts=1, swarms=1, particles=20),
    "shallow and folded": lambda: spso.load("paper", board="icebreaker"),
    "outside": cores.outside,
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name == "hybrid" else pytest.mark.slow) for name in DESIGNS],
)
def test_no_result_depends_on_a_read_that_collides(name, monkeypatch):
    inverted, design = invert_reads(monkeypatch), DESIGNS[name]()
    assert design.check("sim", runs=12).runs == 12
    assert inverted
    if design.search.graph is None:
        return
    with design.connect("sim") as board:  # the host reads while the core writes
        board.start(iterations=200)
        seen = [board.best() for _ in range(20)]
    golden = []
    design.run(iterations=200, callback=golden.append)
    for best in (each for each in seen if each.nit):
        due = golden[best.nit - 1]
        assert (best.x.tobytes(), best.fun) == (due.x.tobytes(), due.fun)


@pytest.mark.slow
@pytest.mark.parametrize("clock", [12, 100])
def test_nor_does_one_that_went_through_the_ring_the_buffer_and_the_slots(clock, monkeypatch):
    inverted, fits = invert_reads(monkeypatch), cores.line_fits(150)
    design = queueing(clock)
    due = [cores.outcome(result) for result in design.run_many(fits)]
    with design.connect("sim") as board:
        exchange = board._transport.exchange  # A repeated request rewrites words of the ring.
        board._transport.exchange = lambda *given, **more: exchange(*given) and exchange(*given)
        assert [cores.outcome(result) for result in board.run_many(fits)] == due
        board.start(data=fits[1])
        board.load(fits[2])
        assert [cores.outcome(result) for result in (board.wait(), board.run())] == due[1:3]
    assert inverted


@pytest.mark.slow
def test_nor_does_one_on_the_stream_ports(monkeypatch):
    inverted, design = invert_reads(monkeypatch), queueing(clock=12)
    instances = [design.settings(data=data) for data in cores.line_fits(40)]
    report = simulate_stream(design.machine, design.settings(), instances, "verilator", (0, 0.8))
    assert inverted and not report.mismatches and len(report.results) == len(instances)


@pytest.mark.slow
def test_results_do_depend_on_reads_that_do_not_collide(monkeypatch):
    invert_reads(monkeypatch, when=lambda read, write: read.addr != write.addr)
    with pytest.raises(spso.Error):
        fit().check("sim", runs=1)
