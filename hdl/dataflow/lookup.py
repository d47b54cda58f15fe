"""Tables of floats, and the operator that reads one at a computed index."""

from dataclasses import dataclass
from math import ceil
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.arithmetic.fields import BIAS, Float
from spso.hdl.primitives.banks import banked_size, pipelined_latency
from spso.hdl.primitives.delay import LUT_RAM_WORDS, delayed
from spso.hdl.primitives.ram import ram_size, read_latency
from spso.hdl.primitives.size import Size
from spso.spec.graph import Constant, Graph
from spso.spec.integers import index_width
from spso.spec.machine import Depth
from spso.spec.operations import CANONICAL_NAN, Kind

_LOGIC_ROM_WORDS = 64  # Yosys puts a longer table of constants in block RAM.
_UNBANKED_WORDS = 8192


@dataclass(frozen=True)
class FloatTable:
    """The memory behind a vector `Constant` or `Data`. As an operation, it is a look-up in it."""

    node: int
    capacity: int
    constant: bool

    operands = (Kind.FLOAT,)
    result = Kind.FLOAT

    @staticmethod
    def of(graph: Graph, index: int) -> FloatTable:
        node = graph.nodes[index]
        return FloatTable(index, graph.capacity(node.extent or 1), isinstance(node, Constant))

    def __str__(self) -> str:
        return f"lookup{self.node}_"

    @property
    def banked(self) -> bool:
        return self.capacity > _UNBANKED_WORDS

    @property
    def words(self) -> int:
        return self.capacity if self.banked else 1 << index_width(self.capacity)

    def latency(self, depth: Depth) -> int:
        """The clocks from a row's number to its word. LUT RAM needs no second register."""
        if self.banked:
            return pipelined_latency(self.words, depth)
        return read_latency(depth) if ram_size(32, self.words).brams else 1

    def size(self, depth: Depth, varying_bits: int = 32) -> Size:
        if self.banked:
            return banked_size(32, self.words, depth, self.latency(depth))
        if self.constant and self.words <= _LOGIC_ROM_WORDS:
            return Size(luts=1.5 * ceil(self.words / LUT_RAM_WORDS) - 0.5, ffs=1) * varying_bits
        size = ram_size(32, self.words)
        return Size(size.luts, 32, 0, size.brams)


class TableReader(wiring.Component):
    """An operator that gives `table[int(index)]`, or NaN unless `0 <= index < length`.

    The memory is outside it: `word` must follow `row` by the table's latency. Its `size` includes
    that memory.
    """

    index: Signal
    result: Signal
    length: Signal
    row: Signal
    word: Signal

    def __init__(self, table: FloatTable, depth: Depth) -> None:
        self._MustUse__silence = True  # Planning builds operators only to ask about them.
        self.table, self._depth = table, depth
        bits = index_width(table.capacity)
        super().__init__(
            {
                "index": In(32),
                "result": Out(32),
                "length": In(range(table.capacity + 1)),
                "row": Out(bits),
                "word": In(32),
            }
        )
        self.operands = [self.index]
        self.latency = table.latency(depth) + 2
        self.size = table.size(depth) + Size(luts=30 + 5 * bits, ffs=36 + bits)

    def elaborate(self, platform: Any) -> Module:
        m, index, bits = Module(), Float(self.index), len(self.row)
        # From 2 up, the exponent's top bit is set and its low bits count the further doublings.
        doublings = index.field[: index_width(bits)]
        whole = (Cat(index.fraction[23 - bits :], 1) << doublings)[max(bits - 1, 0) :]
        row = Mux(index.field[7], whole, index.field == BIAS)[:bits]
        addressable = (index.field < BIAS + bits) & (~index.sign | index.zero)
        m.d.comb += self.row.eq(delayed(m, row, 1))
        inside = delayed(m, addressable, 1) & (self.row < self.length)
        inside = delayed(m, inside, self.table.latency(self._depth), depth=self._depth)
        m.d.comb += self.result.eq(delayed(m, Mux(inside, self.word, CANONICAL_NAN), 1))
        return m
