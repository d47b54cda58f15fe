"""From a staged program to a graph of the hardware's operations."""

import math
from collections.abc import Sequence
from dataclasses import replace

from spso.program import staging
from spso.program.composites import ELEMENTWISE, exact_power, isfinite, maximum
from spso.program.rewrites import before_thresholds
from spso.program.steps import Program, Step
from spso.program.tables import Table
from spso.program.values import Value, look_up, where
from spso.spec.graph import (
    Carry,
    Count,
    Data,
    Extent,
    Graph,
    GraphBuilder,
    Input,
    Item,
    Node,
    Reduce,
    Rows,
    Scan,
    Slice,
    operands,
    with_operands,
)
from spso.spec.operations import Kind, Op

# The most terms that are simply added from left to right. Up to the first figure, that is as good
# as NumPy's pairwise sum. A loop's `+=` is not pairwise in NumPy either, so it may be longer.
_PLAIN_TERMS = {"sum": 32, "add": 4096}
# Four more adders are much for a small fit, so it does without them unless it has more room.
_PLAIN_ROOM = 256


def lowered(program: Program, tables: Sequence[Table]) -> Graph:
    return _Lowering(program, tables).graph()


class _Lowering:
    def __init__(self, program: Program, tables: Sequence[Table]) -> None:
        self._program, self._builder = program, GraphBuilder()
        self._fields = staging.fields(program, tables)
        self._empty = Graph((), {}, tuple(self._fields.values()))
        self._columns = {table.name: table.matrix(table.values).shape[1] for table in tables}
        self._rows = {table.name: table.rows for table in tables}
        self._derived = {place: name for name, place in program.derived.items()}
        self._exactly_rounded = before_thresholds(program)
        self._values: dict[int, Value] = {}

    def graph(self) -> Graph:
        steps, places = self._program.steps, staging.chip_steps(self._program)
        for place in places:
            self._values[place] = self._value(place, steps[place])
        for place in places:
            if steps[place].name == "carry" and place not in self._derived:
                self._close(self._values[place], self._float(steps[place].operands[1]))
        outputs = {name: self._float(at).place for name, at in self._program.outputs.items()}
        return _pruned(replace(self._empty, nodes=tuple(self._builder.nodes), outputs=outputs))

    def _value(self, place: int, step: Step) -> Value:
        if place in self._derived:
            return self._add(Data(self._derived[place], 0, step.length))
        if step.name in ELEMENTWISE:
            arguments = [self._values[operand] for operand in step.operands]
            if step.name == "divide" and place in self._exactly_rounded and _inexact(arguments[1]):
                return arguments[0] / arguments[1]
            if step.name == "power" and place in self._exactly_rounded:
                return exact_power(*arguments)
            return ELEMENTWISE[step.name](*arguments)
        if not step.operands:
            return self._leaf(step)
        first, source = self._float(step.operands[0]), self._program.steps[step.operands[0]]
        match step.name:
            case "item" if source.name == "data" and not self._fields[source.detail[0]].rows:
                name, column = source.detail  # such a field is laid out row after row
                return self._add(Data(name, step.detail * self._columns[name] + column))
            case "item":
                return self._add(Item(first.place, step.detail))
            case "slice":
                return self._add(Slice(first.place, step.detail, step.length))
            case "reduce":
                return self._reduce(step.detail, first, source.length)
            case "scan":
                return self._add(Scan(Op(step.detail), first.place, step.length))
            case "lookup":
                return look_up(first, self._float(step.operands[1]))
            case "carry":
                return self._open(first, step.length)
            case _:
                assert step.name == "repeat"
                repeated = self._open(first, step.length)
                self._close(repeated, maximum(repeated, first))
                return repeated

    def _leaf(self, step: Step) -> Value:
        if step.name == "constant":
            return Value.constant(self._builder, step.values)
        if rows := staging.plain_count(step):
            return self._add(Count(rows))
        if step.name == "data":
            return self._add(Data(*step.detail, extent=step.length))
        return self._add(Input("x", step.length))

    def _reduce(self, function: str, terms: Value, extent: Extent) -> Value:
        most, room = _PLAIN_TERMS.get(function, math.inf), self._empty.capacity(extent)
        given = self._rows[extent.name] if isinstance(extent, Rows) else room
        if given <= most and room <= max(most, _PLAIN_ROOM):
            return self._add(Reduce(Op.ADD if function == "sum" else Op(function), terms.place))
        # What each addition rounds away is found as in Kahan's sum, but is summed on its own.
        # So the path from one term to the next is still one adder.
        totals = self._add(Scan(Op.ADD, terms.place, extent))
        zero = Value.constant(self._builder, 0)
        lost = terms - (totals - self._add(Carry(zero.place, totals.place, extent)))
        total = self._add(Item(totals.place, extent - 1 if isinstance(extent, int) else -1))
        correction = self._add(Reduce(Op.ADD, lost.place))
        return total + where(isfinite(correction), correction, 0)

    def _open(self, initial: Value, extent: Extent) -> Value:
        """A carry that follows itself until it is closed. That keeps it apart from all others."""
        return self._add(Carry(initial.place, len(self._builder.nodes), extent))

    def _close(self, carry: Value, following: Value) -> None:
        initial, _ = operands(carry.node)
        self._builder.nodes[carry.place] = with_operands(carry.node, (initial, following.place))

    def _float(self, place: int) -> Value:
        return self._values[place].of_kind(Kind.FLOAT)

    def _add(self, node: Node) -> Value:
        return Value(self._builder, self._builder.add(node))


def _inexact(divisor: Value) -> bool:
    """Whether a product with the reciprocal could differ from the quotient."""
    return divisor.exact is None or any(abs(math.frexp(v)[0]) != 0.5 for v in divisor.exact)


def _pruned(graph: Graph) -> Graph:
    places = {old: new for new, old in enumerate(sorted(p for each in graph.order for p in each))}
    nodes = (graph.nodes[old] for old in places)
    kept = tuple(with_operands(node, [places[each] for each in operands(node)]) for node in nodes)
    return Graph(kept, {name: places[old] for name, old in graph.outputs.items()}, graph.fields)
