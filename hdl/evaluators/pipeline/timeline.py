"""Counters that follow a batch through the pipeline, so that no value needs a valid flag.

Cycles are counted from a batch's admission as if every run-time length were 1. Each further row of
the loop that ends an epoch puts all later epochs a row later.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from amaranth import Const, Module, Mux, Signal, Value

from spso.hdl.dataflow.phases import Phases
from spso.hdl.evaluators.interface import Feed, Timing
from spso.hdl.primitives.delay import cost, delay_size, delayed
from spso.hdl.primitives.logic import following, registered
from spso.hdl.primitives.size import Size
from spso.spec.graph import Extent, Graph, Rows, length
from spso.spec.integers import ceiling, index_width


def first_cycle(epoch: int) -> int:
    """The earliest on which a sweep can begin."""
    return 2 * epoch + 2


class Sweep(NamedTuple):
    """A pass over the lanes of `rows` rows, from a cycle of an epoch on."""

    epoch: int
    cycle: int
    rows: Extent = 1


class Position(NamedTuple):
    """Where a sweep is. After its last row, `lane` and `row` mean nothing."""

    begins: Value  # This pulses on the clock before the first lane.
    active: Value
    due: Value  # This pulses on the first clock of each lane.
    lane: Value
    row: Value


@dataclass(frozen=True)
class BatchShape:
    """The lanes of a batch and the rows of its loops, which decide its timing."""

    graph: Graph
    feed: Feed
    extents: tuple[Extent, ...]  # the longest fixed loop, then the longest of each run-time length
    loops: tuple[str, ...]  # the length that ends each epoch

    @property
    def row(self) -> int:
        """The cycles from an element of a vector to the next."""
        return self.feed.lanes * self.feed.pace

    @property
    def fewest_rows(self) -> int:
        """From one batch to the next, whatever the run-time lengths."""
        return length(self.extents[0], {})

    def interval(self, rows: Mapping[str, int], copies: int = 1) -> int:
        """The cycles from one batch to the next, if so many pipelines take them in turn."""
        return self.row * ceiling(max(length(extent, rows) for extent in self.extents), copies)

    def timing(self, cycle: int, rows: Mapping[str, int]) -> Timing:
        """For results on this cycle of the last epoch."""
        latency = cycle + self.row * sum(rows[name] - 1 for name in self.loops)
        return Timing(self.interval(rows), latency)

    def bits(self, extent: Extent) -> int:
        return index_width(self.graph.capacity(extent))

    def with_timers(self, sweeps: Iterable[Sweep]) -> list[Sweep]:
        """These sweeps and those that find the ends of the epochs, each once."""
        return list(dict.fromkeys([*map(self.timer, range(len(self.loops))), *sweeps]))

    def timer(self, epoch: int) -> Sweep:
        return Sweep(epoch, first_cycle(epoch), Rows(self.loops[epoch]))


class Admission:
    """Spaces batches out by their longest loop. `lengths` are the run-time registers."""

    def __init__(self, m: Module, shape: BatchShape, lengths: Mapping[str, Value]) -> None:
        self._m, self._shape, self._lengths = m, shape, lengths
        self._last_rows: dict[Rows, Value] = {}

    def last_row(self, extent: Extent) -> Value:
        if isinstance(extent, int):
            return Const(extent - 1)
        if extent not in self._last_rows:
            last = self._lengths[extent.name] + (extent.offset - 1)
            self._last_rows[extent] = registered(self._m, last[: self._shape.bits(extent)])
        return self._last_rows[extent]

    def ready(self, admit: Value, copies: int = 1) -> Signal:
        """Low from the clock after `admit` until the shape's interval is over."""
        m, shape = self._m, self._shape
        last, *others = map(self.last_row, shape.extents)
        for other in others:
            last = registered(m, Mux(other > last, other, last))
        ready, tick = Signal(init=1), Signal(range(shape.row))
        row = Signal(range((1 << len(last)) + copies - 1), init=copies - 1)
        with m.If(admit | ~ready):
            row_ends, done = tick == shape.row - 1, row == last if copies == 1 else row >= last
            m.d.sync += [tick.eq(following(tick, shape.row)), ready.eq(row_ends & done)]
            with m.If(row_ends):
                m.d.sync += row.eq(Mux(done, copies - 1, row + copies))
        return ready

    @staticmethod
    def size(shape: BatchShape) -> Size:
        counters = [index_width(shape.row) + max(map(shape.bits, shape.extents))]
        counters += [3 * shape.bits(extent) for extent in shape.extents[1:]]
        return sum(map(_counter_size, counters), Size())


class BatchTimeline:
    """The `positions` of sweeps, in `m`."""

    def __init__(
        self,
        m: Module,
        shape: BatchShape,
        sweeps: Iterable[Sweep],
        admit: Value,
        phases: Phases,
        admission: Admission,
    ) -> None:
        self._m, self._shape, self._phases = m, shape, phases
        self._last_row = admission.last_row
        self.positions: dict[Sweep, Position] = {}
        sweeps = shape.with_timers(sweeps)
        opening = admit
        for epoch in range(len(shape.loops) + 1):
            pulses = {first_cycle(epoch): delayed(m, opening, 1, reset=True)}
            for near, far in _gaps(sweeps, epoch):
                pulses[far] = self._postponed(pulses[near], far - near)
            for sweep in sweeps:
                if sweep.epoch == epoch:
                    self.positions[sweep] = self._follow(sweep, pulses[sweep.cycle])
            if epoch < len(shape.loops):
                timer = shape.timer(epoch)
                at = self.positions[timer]
                opening = at.due & (at.lane == 0) & (at.row == self._last_row(timer.rows))

    def _follow(self, sweep: Sweep, begins: Value) -> Position:
        m, lanes = self._m, self._shape.feed.lanes
        active = Signal()
        lane = Signal(range(lanes), reset_less=True)
        row = Signal(self._shape.bits(sweep.rows), reset_less=True)
        moves, last_row = self._phases.on([sweep.cycle - 1]), self._last_row(sweep.rows)
        with m.If(begins):
            m.d.sync += [active.eq(1), lane.eq(0), row.eq(0)]
        with m.Elif(moves):
            m.d.sync += lane.eq(following(lane, lanes))
            with m.If(lane == lanes - 1):
                m.d.sync += [row.eq(row + 1), active.eq(active & (row != last_row))]
        return Position(begins, active, active & self._phases.on([sweep.cycle]), lane, row)

    def _postponed(self, pulse: Value, cycles: int) -> Value:
        m = self._m
        timers, _ = _postponement(self._shape, cycles)
        if not timers:
            return delayed(m, pulse, cycles, reset=True, depth=self._shape.feed.depth)
        for span in ((cycles + timer) // timers for timer in range(timers)):
            running, age = Signal(), Signal(range(span - 1), reset_less=True)
            ends = age == span - 2
            m.d.sync += [age.eq(Mux(pulse, 0, age + 1)), running.eq(pulse | (running & ~ends))]
            pulse = delayed(m, running & ends, 1, reset=True)
        return pulse


def timeline_size(shape: BatchShape, sweeps: Iterable[Sweep]) -> Size:
    sweeps = shape.with_timers(sweeps)
    lane_bits = index_width(shape.feed.lanes)
    counters = [lane_bits + shape.bits(sweep.rows) for sweep in sweeps]
    gaps = [far - near for e in range(len(shape.loops) + 1) for near, far in _gaps(sweeps, e)]
    waits = [_postponement(shape, gap)[1] for gap in gaps]
    return sum([*map(_counter_size, counters), *waits], Admission.size(shape))


def _gaps(sweeps: Iterable[Sweep], epoch: int) -> Iterator[tuple[int, int]]:
    return pairwise(sorted({first_cycle(epoch), *(s.cycle for s in sweeps if s.epoch == epoch)}))


def _postponement(shape: BatchShape, cycles: int) -> tuple[int, Size]:
    """How many timers, each with room for one pulse, make this delay; 0 if a line is smaller."""
    timers = ceil(cycles / (shape.fewest_rows * shape.row))
    line = delay_size(1, cycles, reset=True, depth=shape.feed.depth)
    counters = _counter_size(ceil(cycles / timers).bit_length()) * timers
    return (timers, counters) if cost(counters) < cost(line) else (0, line)


def _counter_size(bits: int) -> Size:
    return Size(luts=1.5 * bits + 3, ffs=bits + 2)
