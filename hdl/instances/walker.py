"""Goes through the data space in the order of a packet."""

from collections.abc import Callable, Mapping
from typing import Any

from amaranth import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.logic import registered, select
from spso.hdl.primitives.size import Size
from spso.spec.graph import Graph, Rows
from spso.spec.integers import index_width
from spso.spec.packets import Segment, packet_words, segments


class Walker(wiring.Component):
    """From `start`, offers one `address` after another, and moves on with each `step`.

    It takes a clock before each segment. `lengths` must stand two clocks before they are needed.
    """

    start: Signal
    stop: Signal
    step: Signal
    busy: Signal
    valid: Signal
    address: Signal
    segment: Signal
    last: Signal

    def __init__(self, graph: Graph, lengths: Mapping[str, Value]) -> None:
        self._graph, self._lengths, self._segments = graph, lengths, segments(graph)
        super().__init__(
            {
                "start": In(1),
                "stop": In(1),
                "step": In(1),
                "busy": Out(1),
                "valid": Out(1),
                "address": Out(range(graph.layout.size)),
                "segment": Out(range(len(self._segments))),
                "last": Out(1),
            }
        )

    @staticmethod
    def clocks(graph: Graph, rows: Mapping[str, int]) -> int:
        """From `start` to the last address, with `step` always high."""
        return packet_words(graph, rows) + len(segments(graph))

    @staticmethod
    def size(graph: Graph) -> Size:
        bits = index_width(graph.layout.size)
        return Size(luts=20 + 6 * bits + len(segments(graph)), ffs=8 + 4 * bits)

    def elaborate(self, platform: Any) -> Module:
        m, graph = Module(), self._graph

        def current(value: Callable[[Segment], Any]) -> Value:
            return select(self.segment, [value(each) for each in self._segments])

        def last_row(segment: Segment) -> Value:
            if not isinstance(rows := segment.rows, Rows):
                return Const(rows - 1)
            last = self._lengths[rows.name] + (rows.offset - 1)
            return registered(m, last[: index_width(graph.capacity(rows))])

        most_rows = max(graph.capacity(each.rows) for each in self._segments)
        rows_left = Signal(range(most_rows), reset_less=True)
        columns_left = Signal(range(max(each.columns for each in self._segments)), reset_less=True)
        next_row = Signal.like(self.address, reset_less=True)
        row_ends, last_column = columns_left == 0, current(lambda each: each.columns - 1)
        rows = current(last_row)
        ends = row_ends & (rows_left == 0)
        m.d.comb += self.last.eq(ends & (self.segment == len(self._segments) - 1))

        with m.If(~self.valid):
            m.d.sync += [
                self.valid.eq(self.busy),
                self.address.eq(current(lambda each: each.address)),
                next_row.eq(current(lambda each: each.address + 1)),
                rows_left.eq(rows),
                columns_left.eq(last_column),
            ]
        with m.Elif(self.step & row_ends):
            m.d.sync += [self.address.eq(next_row), next_row.eq(next_row + 1)]
            m.d.sync += [rows_left.eq(rows_left - 1), columns_left.eq(last_column)]
            m.d.sync += [self.valid.eq(~ends), self.busy.eq(~self.last)]
            m.d.sync += self.segment.eq(self.segment + (ends & ~self.last))
        with m.Elif(self.step):
            m.d.sync += self.address.eq(self.address + current(lambda each: each.stride))
            m.d.sync += columns_left.eq(columns_left - 1)
        with m.If(self.start | self.stop):
            m.d.sync += [self.busy.eq(self.start), self.valid.eq(0), self.segment.eq(0)]
        return m
