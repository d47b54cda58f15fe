"""Where the values that no operator makes come from: registers, tables and buffers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from amaranth import Cat, Module, Signal, Value

from spso.hdl.arithmetic.convert import Fixed, integer_to_float
from spso.hdl.arithmetic.operator import Operator
from spso.hdl.dataflow.circuit import Circuit
from spso.hdl.dataflow.lookup import FloatTable
from spso.hdl.dataflow.timetable import Timetable
from spso.hdl.evaluators.data import DataSpace
from spso.hdl.evaluators.pipeline.timeline import BatchShape, Position, Sweep
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.ram import Ram, ram_size, read_latency
from spso.hdl.primitives.size import Size
from spso.spec.graph import Extent, Rows
from spso.spec.integers import index_width


class Wiring(NamedTuple):
    """What a source can connect to."""

    m: Module
    x: Value | None
    read: Callable[[Inlet, Position], Value] | None
    data: DataSpace
    circuit: Circuit
    positions: Mapping[Sweep, Position]


@dataclass(frozen=True)
class Source(ABC):
    """Gives the value of a step on the cycle that the timetable names."""

    shape: BatchShape
    step: int

    def sweeps(self, times: Timetable) -> list[Sweep]:
        return []

    def size(self, times: Timetable) -> Size:
        return Size()

    @abstractmethod
    def build(self, times: Timetable, to: Wiring) -> Value: ...

    def _latency(self, words: int, width: int = 32) -> int:
        """Of a memory. LUT RAM needs no second register."""
        return read_latency(self.shape.feed.depth) if ram_size(width, words).brams else 1


class Point(Source):
    def size(self, times: Timetable) -> Size:
        return Size(ffs=32 * (times.ready(self.step) - self.shape.feed.lead))

    def build(self, times: Timetable, to: Wiring) -> Value:
        assert to.x is not None
        return delayed(to.m, to.x, times.ready(self.step) - self.shape.feed.lead)


@dataclass(frozen=True)
class Word(Source):
    """A scalar of the run-time data."""

    address: int

    def size(self, times: Timetable) -> Size:
        return Size(luts=3, ffs=32)

    def build(self, times: Timetable, to: Wiring) -> Value:
        return to.data.register(self.address)


@dataclass(frozen=True)
class Length(Source):
    """A run-time length, as a float."""

    rows: Rows

    def size(self, times: Timetable) -> Size:
        return length_converter(self.shape, self.rows).size

    def build(self, times: Timetable, to: Wiring) -> Value:
        to.m.submodules[f"length{self.step}"] = converter = length_converter(self.shape, self.rows)
        count = registered(to.m, to.data.lengths[self.rows.name] + self.rows.offset)
        to.m.d.comb += converter.operands[0].eq(count)
        return converter.result


@dataclass(frozen=True)
class FirstRow(Source):
    """Whether a vector is at its first element."""

    epoch: int

    def sweeps(self, times: Timetable) -> list[Sweep]:
        return [Sweep(self.epoch, times.ready(self.step))]

    def build(self, times: Timetable, to: Wiring) -> Value:
        return to.positions[self.sweeps(times)[0]].active


@dataclass(frozen=True)
class Column(Source):
    """A vector that is the same for every lane: constants, or a column of the data."""

    epoch: int
    extent: Extent
    table: FloatTable

    def sweeps(self, times: Timetable) -> list[Sweep]:
        latency = self.table.latency(self.shape.feed.depth)
        return [Sweep(self.epoch, times.ready(self.step) - latency, self.extent)]

    def size(self, times: Timetable) -> Size:
        return self.table.size(self.shape.feed.depth, times.flow.varying_bits(self.step))

    def build(self, times: Timetable, to: Wiring) -> Value:
        return to.data.read(self.table, to.positions[self.sweeps(times)[0]].row)


@dataclass(frozen=True)
class Store(Source):
    """Keeps `rows` rows of each batch in flight, in a bank of its own.

    They are read in the same or a later epoch: once, or a single row for each of `reads` rows.
    """

    written: int  # This and the next are epochs.
    read: int
    rows: int
    reads: Extent

    def sweeps(self, times: Timetable) -> list[Sweep]:
        latency = self._latency(self._words(times), times.flow.steps[self.step].width)
        return [
            Sweep(self.written, times.start(self.step), self.rows),
            Sweep(self.read, times.ready(self.step) - latency, self.rows),
        ]

    def size(self, times: Timetable) -> Size:
        counters = Size(luts=2, ffs=2) * self._bank_bits(times)
        return _memory_size(times.flow.steps[self.step].width, self._words(times)) + counters

    def build(self, times: Timetable, to: Wiring) -> Value:
        m, width, words = to.m, times.flow.steps[self.step].width, self._words(times)
        writer, reader = (to.positions[sweep] for sweep in self.sweeps(times))

        def address(at: Position) -> Value:
            bank = Signal(self._bank_bits(times))
            m.d.sync += bank.eq(bank + at.begins)
            return Cat(at.lane, at.row, bank)

        ram = Ram(m, f"store{self.step}", width, words, self.shape.feed.depth)
        ram.write(writer.due, address(writer), *to.circuit.operands(self.step))
        return ram.read(address(reader), self._latency(words, width))

    def _words(self, times: Timetable) -> int:
        lane_bits = index_width(self.shape.feed.lanes)
        return 1 << lane_bits + self.shape.bits(self.rows) + self._bank_bits(times)

    def _bank_bits(self, times: Timetable) -> int:
        lifetime = times.ready(self.step) - times.start(self.step)
        loops = self.read - self.written
        return index_width(_banks(self.shape, lifetime, loops, self.rows, self.reads))


@dataclass(frozen=True)
class Inlet(Source):
    """A scalar for each lane, read from a RAM outside for each of `reads` rows."""

    name: str
    epoch: int
    reads: Extent

    def sweeps(self, times: Timetable) -> list[Sweep]:
        return [Sweep(self.epoch, times.ready(self.step) - read_latency(self.shape.feed.depth))]

    def build(self, times: Timetable, to: Wiring) -> Value:
        assert to.read is not None
        return to.read(self, to.positions[self.sweeps(times)[0]])

    def banks(self, times: Timetable, lead: int, spacing: int) -> int:
        """If a word is written up to `lead` cycles early, and batches are `spacing` apart."""
        return _banks(self.shape, lead + times.ready(self.step), self.epoch, 1, self.reads, spacing)


def _banks(
    shape: BatchShape, lifetime: int, loops: int, rows: int, reads: Extent, spacing: int = 0
) -> int:
    """Enough that a word's last read comes before its next write, for any run-time lengths.

    From its write until its first use, a word waits `lifetime` cycles and `loops` run-time loops,
    none of which is longer than the time between batches.
    """
    period = max(shape.fewest_rows * shape.row, spacing)
    lifetime += shape.feed.pace - 2
    if isinstance(reads, Rows):
        loops += 1
    else:
        lifetime += (reads - rows) * shape.row
    return max(loops, (lifetime + loops * (period - shape.row)) // period + 1)


def length_converter(shape: BatchShape, rows: Rows) -> Operator:
    width = shape.graph.capacity(rows).bit_length()
    return integer_to_float(Fixed(width, signed=False), shape.feed.depth)


def _memory_size(width: int, words: int) -> Size:
    size = ram_size(width, words)
    return Size(size.luts, width, 0, size.brams)
