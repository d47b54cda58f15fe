"""Turns a graph into a flow in which each vector is a stream, lanes innermost.

An element of a vector then follows the one before it by a row of lanes. So a slice or an item is
the same stream at another time, and a carried value is a stream that comes back a row later.
"""

from math import inf

from spso.hdl.dataflow.flow import (
    FIRST_FOLDED_CYCLE,
    Arrival,
    Buffer,
    Flow,
    Output,
    Request,
    Steady,
    Step,
    Use,
)
from spso.hdl.dataflow.lookup import FloatTable
from spso.hdl.evaluators.interface import Feed
from spso.hdl.evaluators.order import streamed
from spso.hdl.evaluators.pipeline import sources
from spso.hdl.evaluators.pipeline.epochs import Epochs
from spso.hdl.evaluators.pipeline.timeline import BatchShape, first_cycle
from spso.hdl.primitives.ram import read_latency
from spso.spec.binary32 import to_word
from spso.spec.graph import (
    Apply,
    Carry,
    Constant,
    Count,
    Data,
    Extent,
    Graph,
    Input,
    Item,
    Lookup,
    Node,
    Reduce,
    Rows,
    Scan,
    Slice,
    kind,
)
from spso.spec.operations import Op

# What leaves the first element of a reduction as it is, be it a zero of either sign.
_IDENTITIES = {Op.ADD: -0.0, Op.MULTIPLY: 1.0, Op.MINIMUM: inf, Op.MAXIMUM: -inf}
_MOST_CHOICES = 1024  # Fitting an operator to a longer table costs more time than it saves room.
_LONGEST_LINE = 512  # A scalar whose delay line would hold more words is stored instead.


def feeds_back(graph: Graph, node: Node) -> bool:
    """Whether a node's operator needs its own result of a row earlier."""
    if isinstance(node, Reduce):
        return graph.nodes[node.vector].extent not in (1, 2)
    return isinstance(node, Scan) and node.extent != 1


def _is_inlet(node: Node) -> bool:
    return isinstance(node, Input) and node.extent is None


class Streams:
    """The `flow` of a graph, its `sources`, and the step that is its `result`."""

    def __init__(self, graph: Graph, feed: Feed) -> None:
        self._graph, self._feed, self._epochs = graph, feed, Epochs(graph)
        self.shape = BatchShape(graph, feed, self._longest_loops(), tuple(self._epochs.loops))
        self.flow = Flow(feed.depth, feed.pace, feed.dsps_saved, feed.saves_brams)
        self.sources: list[sources.Source] = []
        self._made: dict[tuple[int, int], Use] = {}  # by node and epoch
        self._stored: dict[tuple[int, int, Extent, int], Use] = {}
        # The row on which each node begins, if every run-time length is 1.
        self._first_rows: dict[int, int] = {}
        for index, epoch in self._epochs.work:
            self._first_rows[index] = self._first_row(graph.nodes[index])
            if not _is_inlet(graph.nodes[index]):
                self._made[index, epoch] = self._make(index, epoch)
        for index, epoch in self._epochs.work:
            if isinstance(node := graph.nodes[index], Carry):
                following = self._stream(node.following, epoch)
                self.flow.feed_back(self._made[index, epoch], following, self.shape.row)
        last, outputs = self._epochs.last, graph.outputs.values()
        row = max(feed.variables - 1, *(self._first_rows[index] for index in outputs))
        scores = tuple(self._stream(index, last, row=row) for index in outputs)
        last_coordinate = feed.lead + (feed.variables - 1) * self.shape.row
        earliest = max(first_cycle(last), last_coordinate)
        self.result = self.flow.add(Output(operands=scores, earliest=earliest)).step

    def _longest_loops(self) -> tuple[Extent, ...]:
        extents = [self._graph.nodes[index].extent for index, _ in self._epochs.work]
        fixed = max([self._feed.variables, *(each for each in extents if isinstance(each, int))])
        offsets = dict.fromkeys(self._epochs.loops, 0)
        for extent in extents:
            if isinstance(extent, Rows):
                offsets[extent.name] = max(offsets.get(extent.name, 0), extent.offset)
        return fixed, *(Rows(*each) for each in offsets.items())

    def _first_row(self, node: Node) -> int:
        row = max((self._first_rows.get(each, 0) for each in streamed(node)), default=0)
        match node:
            case Slice(_, start) | Item(_, start) if start >= 0:
                return row + start
            case Reduce(_, vector) | Item(vector):
                return row + self._shortest(vector) - 1
            case _:
                return row

    def _shortest(self, vector: int) -> int:
        """A vector's length if every run-time length is 1."""
        extent = self._graph.nodes[vector].extent
        assert extent is not None
        return 1 + extent.offset if isinstance(extent, Rows) else extent

    def _make(self, index: int, epoch: int) -> Use:
        row = self._first_rows[index]
        match node := self._graph.nodes[index]:
            case Apply(op, operands, extent):
                return self.flow.apply(op, *(self._stream(i, epoch, extent, row) for i in operands))
            case Lookup(table, place):
                return self.flow.apply(
                    FloatTable.of(self._graph, table), self._stream(place, epoch)
                )
            case Carry(initial):
                return self._carry(self._stream(initial, epoch, row=row), epoch)
            case Slice(vector, start):
                return self._element(vector, self._stream(vector, epoch), start)
            case Item(vector, place) if place < 0:
                return self._from_end(vector, self._stream(vector, epoch - 1), place)
            case Item(vector, place):
                return self._element(vector, self._stream(vector, epoch), place)
            case Scan(op, vector):
                values = self._stream(vector, epoch)
                return self._scan(op, values, epoch) if feeds_back(self._graph, node) else values
            case Reduce():
                return self._reduce(node, epoch - bool(self._epochs.ended_loop(node)))
            case Input() | Data() | Constant() | Count():
                return self._leaf(index, node, epoch)

    def _leaf(self, index: int, node: Input | Data | Constant | Count, epoch: int) -> Use:
        match node:
            case Input():
                arrival = max(self._feed.lead, FIRST_FOLDED_CYCLE * (self._feed.pace > 1))
                return self._source(Arrival(earliest=arrival), sources.Point)
            case Count(rows):
                settled = 1 + sources.length_converter(self.shape, rows).latency
                return self._source(Steady(earliest=settled), sources.Length, rows)
            case Constant(words, None):
                return self.flow.constant(*words)
            case Data(name, column, None):
                return self._source(
                    Steady(), sources.Word, self._graph.layout.columns[name, column]
                )
            case _:
                table, depth = FloatTable.of(self._graph, index), self._feed.depth
                earliest = first_cycle(epoch) + max(table.latency(depth), read_latency(depth))
                words = node.words if isinstance(node, Constant) else ()
                choices = frozenset(words) if 0 < len(words) <= _MOST_CHOICES else None
                request = Request(earliest=earliest, choices=choices)
                return self._source(request, sources.Column, epoch, node.extent, table)

    def _source(self, step: Step, source: type[sources.Source], *details: object) -> Use:
        use = self.flow.add(step)
        self.sources.append(source(self.shape, use.step, *details))
        return use

    def _stream(self, index: int, epoch: int, along: Extent | None = None, row: int = 0) -> Use:
        """A node's value in an epoch, for a user that begins on `row`.

        A scalar's is repeated for every row `along` a vector.
        """
        node, home = self._graph.nodes[index], self._epochs.homes.get(index, epoch)
        reads = node.extent or along or 1
        waiting = 0 if node.extent else max(row - self._first_rows[index], 0) * self._feed.lanes
        direct = home == epoch and reads == (node.extent or 1) and waiting <= _LONGEST_LINE
        if (direct and not _is_inlet(node)) or index in self._epochs.steady:
            return self._made[index, home]
        key, width = (index, epoch, reads, waiting // (_LONGEST_LINE + 1)), kind(node).value
        if key in self._stored:
            return self._stored[key]
        if isinstance(node, Input) and _is_inlet(node):
            earliest = first_cycle(epoch) + read_latency(self._feed.depth)
            request = Request(earliest=earliest, width=width)
            self._stored[key] = self._source(request, sources.Inlet, node.name, epoch, reads)
        else:
            details = home, epoch, node.extent or 1, reads
            self._stored[key] = self._store(self._made[index, home], width, *details)
        return self._stored[key]

    def _store(
        self, value: Use, width: int, written: int, read: int, rows: Extent, reads: Extent
    ) -> Use:
        # The reader's sweep cannot begin before its own epoch does.
        gap = max(1, first_cycle(read) - first_cycle(written)) + read_latency(self._feed.depth)
        buffer = Buffer(operands=(value,), width=width, earliest=first_cycle(written), gap=gap)
        return self._source(buffer, sources.Store, written, read, rows, reads)

    def _element(self, vector: int, values: Use, row: int) -> Use:
        return values if vector in self._epochs.steady else values.later(row * self.shape.row)

    def _from_end(self, vector: int, values: Use, index: int) -> Use:
        """An element counted from the end. That of a run-time length is in the next epoch."""
        return values.later((self._shortest(vector) + index) * self.shape.row)

    def _carry(self, initial: Use, epoch: int) -> Use:
        first = self._source(Request(earliest=first_cycle(epoch), width=1), sources.FirstRow, epoch)
        return self.flow.carry(first, initial)

    def _scan(self, op: Op, values: Use, epoch: int) -> Use:
        before = self._carry(self.flow.constant(to_word(_IDENTITIES[op])), epoch)
        totals = self.flow.apply(op, before, values)
        self.flow.feed_back(before, totals, self.shape.row)
        return totals

    def _reduce(self, node: Reduce, epoch: int) -> Use:
        values = self._stream(node.vector, epoch)
        if feeds_back(self._graph, node):
            return self._from_end(node.vector, self._scan(node.op, values, epoch), -1)
        if self._graph.nodes[node.vector].extent == 1:
            return values
        return self.flow.apply(node.op, values, self._element(node.vector, values, 1))
