"""Writes a scalar graph with Python's operators."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from spso.spec.binary32 import to_word
from spso.spec.graph import Apply, Constant, Graph, GraphBuilder, Input
from spso.spec.operations import Kind, Op


class Formula:
    def __init__(self) -> None:
        self._builder = GraphBuilder()

    def number(self, name: str, choices: Iterable[int] | None = None) -> Term:
        known = None if choices is None else frozenset(choices)
        return Term(self, self._builder.add(Input(name, choices=known)))

    def truth(self, name: str) -> Term:
        return Term(self, self._builder.add(Input(name, kind=Kind.TRUTH)))

    def apply(self, op: Op, *operands: Term | float) -> Term:
        places = tuple(
            each.place if isinstance(each, Term) else self._builder.add(Constant((to_word(each),)))
            for each in operands
        )
        return Term(self, self._builder.add(Apply(op, places)))

    def graph(self, outputs: Mapping[str, Term]) -> Graph:
        return Graph(tuple(self._builder.nodes), {name: t.place for name, t in outputs.items()})


@dataclass(frozen=True)
class Term:
    formula: Formula
    place: int

    def __add__(self, other: Term | float) -> Term:
        return self.formula.apply(Op.ADD, self, other)

    def __sub__(self, other: Term | float) -> Term:
        return self.formula.apply(Op.SUBTRACT, self, other)

    def __mul__(self, other: Term | float) -> Term:
        return self.formula.apply(Op.MULTIPLY, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> Term:
        return self.formula.apply(Op.SUBTRACT, other, self)

    def __neg__(self) -> Term:
        return self.formula.apply(Op.NEGATIVE, self)

    def __abs__(self) -> Term:
        return self.formula.apply(Op.ABSOLUTE, self)

    def __bool__(self) -> bool:
        raise TypeError("a term has no value until the hardware runs: use truth.choose(yes, no)")

    def __truediv__(self, other: Term | float) -> Term:
        return self.formula.apply(Op.DIVIDE, self, other)

    def __lt__(self, other: Term | float) -> Term:
        return self.formula.apply(Op.LESS, self, other)

    def __le__(self, other: Term | float) -> Term:
        return self.formula.apply(Op.LESS_EQUAL, self, other)

    def __gt__(self, other: Term | float) -> Term:
        return self.formula.apply(Op.LESS, other, self)

    def __ge__(self, other: Term | float) -> Term:
        return self.formula.apply(Op.LESS_EQUAL, other, self)

    def __and__(self, other: Term) -> Term:
        return self.formula.apply(Op.LOGICAL_AND, self, other)

    def __or__(self, other: Term) -> Term:
        return self.formula.apply(Op.LOGICAL_OR, self, other)

    def __invert__(self) -> Term:
        return self.formula.apply(Op.LOGICAL_NOT, self)

    def is_finite(self) -> Term:
        return self.formula.apply(Op.ISFINITE, self)

    def floor(self) -> Term:
        return self.formula.apply(Op.FLOOR, self)

    def rint(self) -> Term:
        return self.formula.apply(Op.RINT, self)

    def short_multiply(self, fraction: Term) -> Term:
        return self.formula.apply(Op.SHORT_MULTIPLY, self, fraction)

    def choose(self, yes: Term | float, no: Term | float) -> Term:
        return self.formula.apply(Op.WHERE, self, yes, no)
