"""From traced steps to a graph of the hardware's operations. All changes of bits happen here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

from spso.spec.graph import (
    Apply,
    Count,
    Data,
    Field,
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
)
from spso.spec.operations import Kind, Op
from spso.tracing.composites import ELEMENTWISE
from spso.tracing.tape import Program, Step
from spso.tracing.values import Value

_ROUNDINGS = {"floor", "ceil", "rint", "trunc", "floor_divide", "remainder", "fmod"}
_ROUNDINGS |= {"equal", "not_equal"}


def lowered(program: Program, fields: Mapping[str, Field], columns: Mapping[str, int]) -> Graph:
    """`columns` is each field's width as traced; one without rows is laid out row after row."""
    builder = GraphBuilder()
    rounded = _before_rounding(program.steps)
    values: list[Value] = []
    for place, step in enumerate(program.steps):
        arguments = [values[operand] for operand in step.operands]
        source = program.steps[step.operands[0]] if step.operands else step
        if step.name == "constant":
            value = Value.constant(builder, step.values)
        elif step.name == "count" and not isinstance(step.detail, Rows):
            value = Value.constant(builder, step.detail)
        elif step.name == "divide" and place in rounded:
            value = arguments[0] / arguments[1]
        elif step.name in ELEMENTWISE:
            value = ELEMENTWISE[step.name](*arguments)
        elif step.name == "item" and source.name == "data" and not fields[source.detail[0]].rows:
            name, column = source.detail
            row = cast(int, step.detail)
            value = Value(builder, builder.add(Data(name, row * columns[name] + column)))
        else:
            vectors = [argument.of_kind(Kind.FLOAT).place for argument in arguments]
            value = Value(builder, builder.add(_structure(step, *vectors)))
        values.append(value)
    outputs = {name: values[at].of_kind(Kind.FLOAT).place for name, at in program.outputs.items()}
    return _pruned(builder.nodes, outputs, fields)


def _structure(step: Step, vector: int = -1) -> Node:
    match step.name:
        case "input":
            return Input("x", step.length)
        case "data":
            return Data(*step.detail, extent=step.length)
        case "count":
            return Count(step.detail)
        case "slice":
            return Slice(vector, step.detail, step.length)
        case "item":
            return Item(vector, step.detail)
        case "reduce":
            return Reduce(Op(step.detail), vector)
        case _:
            return Scan(Op(step.detail), vector, step.length)


def _before_rounding(steps: Sequence[Step]) -> set[int]:
    """The steps in which one ulp can become a whole unit, as in `floor(x / 3)` at 3."""
    found: set[int] = set()
    for place, step in reversed(list(enumerate(steps))):
        if step.name in _ROUNDINGS or place in found:
            found.update(step.operands)
    return found


def _pruned(
    nodes: Sequence[Node], outputs: Mapping[str, int], fields: Mapping[str, Field]
) -> Graph:
    live = set(outputs.values())
    for place in reversed(range(len(nodes))):
        if place in live or isinstance(nodes[place], Input):
            live.update((place, *operands(nodes[place])))
    places = {old: new for new, old in enumerate(sorted(live))}
    kept: list[Node] = []
    for node in map(nodes.__getitem__, places):
        if isinstance(node, Apply):
            node = replace(node, operands=tuple(places[operand] for operand in node.operands))
        elif isinstance(node, Slice | Item | Reduce | Scan):
            node = replace(node, vector=places[node.vector])
        kept.append(node)
    named = {name: places[place] for name, place in outputs.items()}
    return Graph(tuple(kept), named, tuple(fields.values()))
