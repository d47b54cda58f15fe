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
from spso.spec.integers import index_width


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

    begins: Value  # on the clock before
    active: Value
    due: Value  # the first clock of each lane while active
    lane: Value
    row: Value


@dataclass(frozen=True)
class Rhythm:
    """What the timing of batches depends on."""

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

    def timing(self, cycle: int, rows: Mapping[str, int]) -> Timing:
        """For scores on this cycle of the last epoch."""
        interval = self.row * max(length(extent, rows) for extent in self.extents)
        return Timing(interval, cycle + self.row * sum(rows[name] - 1 for name in self.loops))

    def bits(self, extent: Extent) -> int:
        return index_width(self.graph.capacity(extent))

    def with_timers(self, sweeps: Iterable[Sweep]) -> list[Sweep]:
        """These sweeps and those that find the ends of the epochs, each once."""
        return list(dict.fromkeys([*map(self.timer, range(len(self.loops))), *sweeps]))

    def timer(self, epoch: int) -> Sweep:
        return Sweep(epoch, first_cycle(epoch), Rows(self.loops[epoch]))


class BatchTimeline:
    """The `positions` of sweeps, and `ready`, in `m`. `lengths` are the run-time registers."""

    def __init__(
        self,
        m: Module,
        rhythm: Rhythm,
        sweeps: Iterable[Sweep],
        admit: Value,
        phases: Phases,
        lengths: Mapping[str, Value],
    ) -> None:
        self._m, self._rhythm, self._phases, self._lengths = m, rhythm, phases, lengths
        self._last_rows: dict[Rows, Value] = {}
        self.ready = self._admission(admit)
        self.positions: dict[Sweep, Position] = {}
        sweeps = rhythm.with_timers(sweeps)
        opening = admit
        for epoch in range(len(rhythm.loops) + 1):
            pulses = {first_cycle(epoch): delayed(m, opening, 1, reset=True)}
            for near, far in _gaps(sweeps, epoch):
                pulses[far] = self._postponed(pulses[near], far - near)
            for sweep in sweeps:
                if sweep.epoch == epoch:
                    self.positions[sweep] = self._follow(sweep, pulses[sweep.cycle])
            if epoch < len(rhythm.loops):
                timer = rhythm.timer(epoch)
                at = self.positions[timer]
                opening = at.due & (at.lane == 0) & (at.row == self._last_row(timer.rows))

    def _last_row(self, extent: Extent) -> Value:
        if isinstance(extent, int):
            return Const(extent - 1)
        if extent not in self._last_rows:
            last = self._lengths[extent.name] + (extent.offset - 1)
            self._last_rows[extent] = registered(self._m, last[: self._rhythm.bits(extent)])
        return self._last_rows[extent]

    def _admission(self, admit: Value) -> Signal:
        m, rhythm = self._m, self._rhythm
        last, *others = map(self._last_row, rhythm.extents)
        for other in others:
            last = registered(m, Mux(other > last, other, last))
        ready, tick, row = Signal(init=1), Signal(range(rhythm.row)), Signal(len(last))
        with m.If(admit | ~ready):
            row_ends = tick == rhythm.row - 1
            m.d.sync += [tick.eq(following(tick, rhythm.row)), ready.eq(row_ends & (row == last))]
            with m.If(row_ends):
                m.d.sync += row.eq(Mux(row == last, 0, row + 1))
        return ready

    def _follow(self, sweep: Sweep, begins: Value) -> Position:
        m, lanes = self._m, self._rhythm.feed.lanes
        active = Signal()
        lane = Signal(range(lanes), reset_less=True)
        row = Signal(self._rhythm.bits(sweep.rows), reset_less=True)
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
        timers, _ = _postponement(self._rhythm, cycles)
        if not timers:
            return delayed(m, pulse, cycles, reset=True, depth=self._rhythm.feed.depth)
        for span in ((cycles + timer) // timers for timer in range(timers)):
            running, age = Signal(), Signal(range(span - 1), reset_less=True)
            ends = age == span - 2
            m.d.sync += [age.eq(Mux(pulse, 0, age + 1)), running.eq(pulse | (running & ~ends))]
            pulse = delayed(m, running & ends, 1, reset=True)
        return pulse


def timeline_size(rhythm: Rhythm, sweeps: Iterable[Sweep]) -> Size:
    sweeps = rhythm.with_timers(sweeps)
    lane_bits = index_width(rhythm.feed.lanes)
    counters = [index_width(rhythm.row) + max(map(rhythm.bits, rhythm.extents))]
    counters += [lane_bits + rhythm.bits(sweep.rows) for sweep in sweeps]
    counters += [3 * rhythm.bits(extent) for extent in rhythm.extents[1:]]
    gaps = [far - near for e in range(len(rhythm.loops) + 1) for near, far in _gaps(sweeps, e)]
    waits = [_postponement(rhythm, gap)[1] for gap in gaps]
    return sum([*map(_counter_size, counters), *waits], Size())


def _gaps(sweeps: Iterable[Sweep], epoch: int) -> Iterator[tuple[int, int]]:
    return pairwise(sorted({first_cycle(epoch), *(s.cycle for s in sweeps if s.epoch == epoch)}))


def _postponement(rhythm: Rhythm, cycles: int) -> tuple[int, Size]:
    """How many timers, each with room for one pulse, make this delay; 0 if a line is smaller."""
    timers = ceil(cycles / (rhythm.fewest_rows * rhythm.row))
    line = delay_size(1, cycles, reset=True, depth=rhythm.feed.depth)
    counters = _counter_size(ceil(cycles / timers).bit_length()) * timers
    return (timers, counters) if cost(counters) < cost(line) else (0, line)


def _counter_size(bits: int) -> Size:
    return Size(luts=1.5 * bits + 3, ffs=bits + 2)
