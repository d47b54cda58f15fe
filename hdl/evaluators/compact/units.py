"""The operators that a program needs."""

from collections import defaultdict

from spso.hdl.arithmetic.catalog import operator
from spso.hdl.arithmetic.operator import Operator
from spso.hdl.dataflow.lookup import FloatTable, TableReader
from spso.hdl.evaluators.compact.code import SHARED, Code, Place, Statement
from spso.spec.machine import Depth
from spso.spec.operations import Op


def unit_of(op: Op | FloatTable) -> Op | FloatTable:
    """The adder subtracts too, given an operand with its sign flipped."""
    return Op.ADD if op == Op.SUBTRACT else op


def ports_of(op: Op | FloatTable) -> tuple[int, ...]:
    """The read port of each operand. The third is one bit wide."""
    return (2, 0, 1) if op == Op.WHERE else (0, 1)[: len(op.operands)]


def units(code: Code, depth: Depth) -> dict[Op | FloatTable, Operator | TableReader]:
    """One operator of each kind, no more general than it need be, and one for each table."""
    work: defaultdict[Op | FloatTable, list[Statement]] = defaultdict(list)
    for statement in code.statements():
        work[unit_of(statement.op)].append(statement)

    def choices(places: set[Place]) -> frozenset[int] | None:
        if all(p.store == SHARED and p.offset in code.constants and not p.indexed for p in places):
            return frozenset(code.constants[place.offset] for place in places)
        return None

    def cheapest(op: Op, statements: list[Statement]) -> Operator:
        if len(op.operands) != 2 or op == Op.ADD:
            return operator(op, depth)
        known = tuple(
            choices({statement.operands[side] for statement in statements}) for side in (0, 1)
        )
        return operator(
            op, depth, known, all(len(set(statement.operands)) == 1 for statement in statements)
        )

    readers = {table: TableReader(table, depth) for table in work if isinstance(table, FloatTable)}
    return {**{op: cheapest(op, work[op]) for op in Op if op in work}, **readers}
