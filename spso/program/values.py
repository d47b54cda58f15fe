"""Graph nodes with Python's operators, and the rewrites that make single operations cheaper."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spso.spec.binary32 import to_words
from spso.spec.graph import Apply, Constant, GraphBuilder, Lookup, Node, kind
from spso.spec.operations import Kind, Op

type Operand = Value | float


@dataclass(frozen=True, eq=False)
class Value:
    """A node of a graph under construction. Truths and floats convert as they are needed."""

    builder: GraphBuilder
    place: int
    exact: NDArray[np.float64] | None = None  # a constant before it is rounded

    @classmethod
    def constant(cls, builder: GraphBuilder, values: ArrayLike) -> Value:
        exact = np.array(values, np.float64, ndmin=1)
        node = Constant(tuple(to_words(exact).tolist()), len(exact) if len(exact) > 1 else None)
        return cls(builder, builder.add(node), exact)

    @property
    def node(self) -> Node:
        return self.builder.nodes[self.place]

    @property
    def number(self) -> float | None:
        """The value of a scalar constant."""
        return None if self.exact is None or len(self.exact) > 1 else float(self.exact[0])

    def of_kind(self, wanted: Kind) -> Value:
        node = self.node
        if kind(node) is wanted:
            return self
        return ~equal(self, 0) if wanted is Kind.TRUTH else where(self, 1, 0)

    def __add__(self, other: Operand) -> Value:
        return apply(Op.ADD, self, other)

    def __radd__(self, other: float) -> Value:
        return apply(Op.ADD, other, self)

    def __sub__(self, other: Operand) -> Value:
        return apply(Op.SUBTRACT, self, other)

    def __rsub__(self, other: float) -> Value:
        return apply(Op.SUBTRACT, other, self)

    def __mul__(self, other: Operand) -> Value:
        return apply(Op.MULTIPLY, self, other)

    def __rmul__(self, other: float) -> Value:
        return apply(Op.MULTIPLY, other, self)

    def __truediv__(self, other: Operand) -> Value:
        return apply(Op.DIVIDE, self, other)

    def __rtruediv__(self, other: float) -> Value:
        return apply(Op.DIVIDE, other, self)

    def __neg__(self) -> Value:
        return apply(Op.NEGATIVE, self)

    def __abs__(self) -> Value:
        return apply(Op.ABSOLUTE, self)

    def __lt__(self, other: Operand) -> Value:
        return apply(Op.LESS, self, other)

    def __le__(self, other: Operand) -> Value:
        return apply(Op.LESS_EQUAL, self, other)

    def __gt__(self, other: Operand) -> Value:
        return apply(Op.LESS, other, self)

    def __ge__(self, other: Operand) -> Value:
        return apply(Op.LESS_EQUAL, other, self)

    def __and__(self, other: Value) -> Value:
        return apply(Op.LOGICAL_AND, self, other)

    def __or__(self, other: Value) -> Value:
        return apply(Op.LOGICAL_OR, self, other)

    def __invert__(self) -> Value:
        return apply(Op.LOGICAL_NOT, self)


def apply(op: Op, *operands: Operand) -> Value:
    """`op` of operands of which at least one is a `Value`."""
    builder = next(operand.builder for operand in operands if isinstance(operand, Value))
    values = [v if isinstance(v, Value) else Value.constant(builder, v) for v in operands]
    constants = [value.exact for value in values if value.exact is not None]
    if len(constants) == len(values):
        with np.errstate(all="ignore"):
            return Value.constant(builder, getattr(np, op.value)(*constants))
    if (simpler := _simplified(op, values)) is not None:
        return simpler.of_kind(op.result)
    values = [value.of_kind(wanted) for value, wanted in zip(values, op.operands, strict=True)]
    values = [
        _as_truth(v) if k is Kind.TRUTH else v for v, k in zip(values, op.operands, strict=True)
    ]
    extent = next((value.node.extent for value in values if value.node.extent), None)
    places = [value.place for value in values]
    if op in (Op.ADD, Op.MULTIPLY):  # so that a * b and b * a are one node
        places.sort()
    return Value(builder, builder.add(Apply(op, tuple(places), extent)))


def _as_truth(value: Value) -> Value:
    """A graph has no truth constants, so a table of them is compared."""
    if value.exact is None:
        return value
    zero = Value.constant(value.builder, 0)
    node = Apply(Op.LESS, (zero.place, value.place), value.node.extent)
    return Value(value.builder, value.builder.add(node))


def _simplified(op: Op, values: list[Value]) -> Value | None:
    """An operand, or its negative, that has the result's value, apart from the sign of a zero."""
    first, last = values[0], values[-1]
    match op, first.number, last.number:
        case (Op.ADD, 0, _) | (Op.MULTIPLY, 1, _):
            return last
        case (Op.ADD | Op.SUBTRACT, _, 0) | (Op.MULTIPLY | Op.DIVIDE, _, 1):
            return first
        case Op.MULTIPLY, -1, _:
            return -last
        case Op.MULTIPLY | Op.DIVIDE, _, -1:
            return -first
        case Op.WHERE, float(condition), _:
            chosen = values[1 if condition else 2]
            return chosen if len({value.node.extent for value in values[1:]}) == 1 else None
        case Op.NEGATIVE, _, _ if isinstance(first.node, Apply) and first.node.op is op:
            return Value(first.builder, first.node.operands[0])
        case _:
            return None


def where(condition: Value, then: Operand, otherwise: Operand) -> Value:
    return apply(Op.WHERE, condition, then, otherwise)


def equal(a: Operand, b: Operand) -> Value:
    return apply(Op.EQUAL, a, b)


def look_up(table: Value, index: Value) -> Value:
    """`table[int(index)]`, and NaN outside the table."""
    node = Lookup(table.place, index.place, index.node.extent)
    return Value(table.builder, table.builder.add(node))


def scaled_down(dividend: Value, divisor: Value) -> Value:
    """A quotient within 1.5 ulps: by a constant it is a product, which is far smaller."""
    if divisor.exact is None or not all(abs(math.frexp(v)[1]) < 126 for v in divisor.exact):
        return dividend / divisor
    return dividend * (1 / divisor)
