"""The operators that a program needs."""

from collections import defaultdict

from spso.hdl.arithmetic.catalog import operator
from spso.hdl.arithmetic.operator import Operator
from spso.hdl.dataflow.lookup import Table, TableReader
from spso.hdl.evaluators.compact.code import SHARED, Code, Place, Step
from spso.spec.machine import Depth
from spso.spec.operations import Op


def unit_of(op: Op | Table) -> Op | Table:
    """The adder subtracts too, given an operand with its sign flipped."""
    return Op.ADD if op == Op.SUBTRACT else op


def ports_of(op: Op | Table) -> tuple[int, ...]:
    """The read port of each operand. The third is one bit wide."""
    return (2, 0, 1) if op == Op.WHERE else (0, 1)[: len(op.operands)]


def units(code: Code, depth: Depth) -> dict[Op | Table, Operator | TableReader]:
    """One operator of each kind, no more general than its steps need, and one for each table."""
    work: defaultdict[Op | Table, list[Step]] = defaultdict(list)
    for step in code.steps():
        work[unit_of(step.op)].append(step)

    def choices(places: set[Place]) -> frozenset[int] | None:
        if all(p.store == SHARED and p.offset in code.constants and not p.indexed for p in places):
            return frozenset(code.constants[place.offset] for place in places)
        return None

    def cheapest(op: Op, steps: list[Step]) -> Operator:
        if len(op.operands) != 2 or op == Op.ADD:
            return operator(op, depth)
        known = tuple(choices({step.operands[side] for step in steps}) for side in (0, 1))
        return operator(op, depth, known, all(len(set(step.operands)) == 1 for step in steps))

    readers = {table: TableReader(table, depth) for table in work if isinstance(table, Table)}
    return {**{op: cheapest(op, work[op]) for op in Op if op in work}, **readers}
