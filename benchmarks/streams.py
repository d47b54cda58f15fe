"""Streams of instances: locating sound sources, 80 iterations for each.

    python -m benchmarks.streams [ports] [route] [wire] [noise] [host]

`ports` counts the clocks of a core with stream ports under Verilator, and `route` also places and
routes it on a ULX3S-85F. `wire` counts the link's bytes, `noise` damages them, and `host` times the
Python.
"""

import ctypes
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import count, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

import spso
from spso.boards.build import run_flow
from spso.boards.flow import Flow
from spso.boards.framing import Request
from spso.boards.host import Host
from spso.boards.transport import Access, Write
from spso.golden.batch import solve_in_step
from spso.hdl.core import Core
from spso.hdl.export.verilog import to_verilog
from spso.hdl.link.link import Link
from spso.hdl.top import Top
from spso.many import run_many
from spso.options import ManyOptions
from spso.sim.bench import bits_of
from spso.sim.port import SimulatedBoard
from spso.sim.verilator import library
from spso.spec.link import PHASE_BITS
from spso.spec.packets import CONSUMED_AT, FINISHED_AT, packet, unpacked
from spso.spec.registers import RegisterMap
from tests.support import jobs
from tests.support.cores import line_fits, misfit, outcome
from tests.support.link import connect, damaging

ITERATIONS, BAUD, FAULTS = 80, 3_000_000, 10_000
INSTANCES = 5  # A sixth fits, but leaves the router little room.


@cache
def chip() -> spso.Design:
    return spso.Design(spso.Problem(**jobs.source()), instances=INSTANCES, iterations=ITERATIONS)


def sources(number: int) -> list[dict[str, Any]]:
    return [jobs.source(seed)["data"] for seed in range(number)]


class Surrounded(wiring.Component):
    """A core with stream ports as a board's top level. Registers stand for the logic around it."""

    def __init__(self, design: spso.Design) -> None:
        self._core, self._depth = Core(design.machine, design.settings()), design.machine.depth
        super().__init__({"rx": In(1), "tx": Out(1), "done": Out(1), "bit_step": In(PHASE_BITS)})

    def elaborate(self, platform: Any) -> Module:
        m, ports = Module(), vars(self)
        m.submodules.core = core = self._core
        m.submodules.link = link = Link(core.registers.address_width, self._depth)
        wiring.connect(m, link.bus, core.bus)
        inputs = Cat(core.packets.valid, core.packets.payload, core.results.ready)
        outputs = Cat(core.packets.ready, core.results.valid, core.results.payload)
        sent, received = Signal(len(inputs)), Signal(len(outputs))
        m.d.sync += [sent.eq(Cat(ports["rx"], sent)), received.eq(received << 1 ^ outputs)]
        m.d.comb += [
            Value.cast(inputs).eq(sent),
            link.rx.eq(ports["rx"]),
            link.bit_step.eq(ports["bit_step"]),
            ports["tx"].eq(link.tx),
            ports["done"].eq(received[-1]),
        ]
        return m


def route() -> None:
    design, clocks = chip(), clocks_per_solve()
    click.echo(f"estimated: {design.info().luts:,} LUTs; simulated: {clocks:,.0f} clocks a solve")
    with TemporaryDirectory() as folder:
        built = run_flow(Flow(Surrounded(design), design.choice.board), None, Path(folder))
    click.echo(
        f"routed: {built.luts:,} LUTs, {built.ffs:,} flip-flops, {built.clock_mhz:.1f} MHz: "
        f"{built.clock_mhz * 1e6 / clocks:,.0f} solves a second on the stream ports"
    )


def ports() -> None:
    clocks = clocks_per_solve()
    share = ITERATIONS / clocks / chip().choice.throughput
    click.echo(
        f"{INSTANCES} instances at once: {clocks:,.0f} clocks a solve, {share:.1%} of the design's "
        "evaluation rate, all with the golden bits"
    )


@cache
def clocks_per_solve(number: int = 6 * INSTANCES) -> float:
    """They include the first instance's way in, and the last one's way out."""
    design = chip()
    graph, core = design.search.graph, design.core()
    assert graph
    instances = [design.settings(data=data) for data in sources(number)]
    words = np.array([packet(graph, each.data) for each in instances], np.uint64)
    words[:, -1] |= 1 << 32
    results = np.zeros((number, core.registers.queue.result_words), np.uint64)
    model = library(
        to_verilog(core, "core"), "core", Path(__file__).with_suffix(".cpp").read_text()
    )
    model.stream.restype = ctypes.c_int64
    clocks = model.stream(words.ctypes, words.size, results.ctypes, results.size)

    for place, due in solve_in_step(design.search, instances):
        found, _ = unpacked(design.search, (results[place] % 2**32).tolist())
        assert bits_of(found) == bits_of(due), place
    return clocks / number


class Meter:
    """A transport that frames each request and counts bytes, for a core that outruns the wire."""

    def __init__(self, registers: RegisterMap) -> None:
        self._registers, self._written = registers, dict[int, int]()
        self.bytes = self.trips = 0

    def exchange(self, accesses: Sequence[Access], claim: bool = False) -> list[int]:
        request, registers = Request(accesses, claim), self._registers
        self.bytes += len(request.data) + request.reply_size
        self.trips += 1
        consumed = self._written.get(registers["queued"].address, 0)  # all but this request's
        self._written |= {a.address: a.words[0] for a in accesses if isinstance(a, Write)}
        finished = self._written.get(registers["awaited"].address, 0)
        first = registers.identity if claim else consumed << CONSUMED_AT | finished << FINISHED_AT
        return [first] + [0] * (request.reply_size // 4 - 2)

    def close(self) -> None:
        pass


def wire(number: int = 2000) -> None:
    design = chip()
    meter = Meter(RegisterMap(design.machine, hosted=True))
    stream = partial(Host(meter, design.machine).stream, warm=False)
    options, began = ManyOptions(each_data=sources(number), check=False), time.process_time()
    assert len(list(run_many(design, options, stream))) == number
    spent = time.process_time() - began
    click.echo(
        f"{meter.bytes / number:.1f} bytes a solve: {number * BAUD / 10 / meter.bytes:,.0f} solves "
        f"a second at 3 Mbaud, and {number / meter.trips:.0f} instances a round trip; "
        f"Python keeps up with {number / spent:,.0f} without the check"
    )


class Impatient(SimulatedBoard):
    def clock(self) -> float:
        """A damaged request then costs the host 15 ms of waiting, and not 300."""
        return 20 * super().clock()


def noise() -> None:
    """A small core fits lines, since it is quick to simulate."""
    data = line_fits(101, most_rows=3)  # No size in the queue is a multiple of 101.
    problem = spso.Problem(misfit, [(-4, 4)] * 2, data=data[0], capacity=4)
    design = spso.Design(problem, method="pso", particles=2, instances=2, iterations=2, clock=12)
    due = [outcome(result) for result in design.run_many(data, check=False)]
    assert len(set(map(str, due))) == len(due)
    board = Impatient(Top(design.machine, design.settings()))
    with board, connect(design, board) as core:
        line = damaging(core._transport, np.random.default_rng(0), chance=0.7, most=30)
        endless = (data[place % len(data)] for place in count())
        sent = list[None]()
        each = (sent.append(None) or d for d in takewhile(lambda _: line.faults < FAULTS, endless))
        found = [outcome(result) for result in core.run_many(each, check=False)]
    wrong = sum(result != due[place % len(due)] for place, result in enumerate(found))
    click.echo(
        f"{line.faults:,} faults in {line.hits:,} exchanges, {len(sent):,} instances: "
        f"{len(found):,} results, {wrong} wrong"
    )


def host(number: int = 1000) -> None:
    design, data = chip(), sources(number)
    list(design.run_many(data))  # This loads the compiled model.

    def rate(results: Callable[[], Iterator[spso.Result]]) -> str:
        began = time.process_time()
        evaluations = [result.nfev for result in results()]
        spent = time.process_time() - began
        millions = sum(evaluations) / spent / 1e6
        return f"{len(evaluations) / spent:,.0f} solves/s ({millions:.2f} M evaluations/s)"

    for check in False, True:
        many = rate(lambda check=check: design.run_many(data, check=check))
        single = rate(
            lambda check=check: (design.run(data=d, check=check) for d in islice(data, 30))
        )
        click.echo(f"golden model, check={check}: run_many {many}; run {single}")


MEASURES = {"ports": ports, "route": route, "wire": wire, "noise": noise, "host": host}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
def main(names: tuple[str, ...]) -> None:
    for name in names or MEASURES:
        MEASURES[name]()


if __name__ == "__main__":
    main()
