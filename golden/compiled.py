"""A loop of exactly rounded operations in machine code, since NumPy takes a call for each step."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import njit

from spso.golden.recurrence import Array
from spso.spec.graph import Apply, Carry, Node, kind, operands
from spso.spec.operations import Kind, Op

_OPS = Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.NEGATIVE, Op.ABSOLUTE, Op.MINIMUM, Op.MAXIMUM
_OPS += Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.LOGICAL_AND, Op.LOGICAL_OR, Op.LOGICAL_NOT, Op.WHERE
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _NEGATIVE, _ABSOLUTE, _MINIMUM, _MAXIMUM = range(8)
_LESS, _LESS_EQUAL, _EQUAL, _AND, _OR, _NOT, _WHERE, _COPY = range(8, 16)


def can_run(nodes: Mapping[int, Node]) -> bool:
    return all(
        isinstance(n, Carry) or (isinstance(n, Apply) and n.op in _OPS) for n in nodes.values()
    )


def run(nodes: Mapping[int, Node], given: Mapping[int, Array], trips: int) -> dict[int, Array]:
    """As `Recurrence`. Every value gets rows of one array, in which a truth is 0 or 1."""
    points = max(np.shape(value)[-1] if np.ndim(value) else 1 for value in given.values())
    heights = {place: len(value) if np.ndim(value) == 2 else 1 for place, value in given.items()}
    heights |= dict.fromkeys(nodes, trips + 1)
    first = dict(zip(heights, np.cumsum([0, *heights.values()]).tolist(), strict=False))
    rows = np.empty((sum(heights.values()), points), np.float32)
    for place, value in given.items():
        rows[first[place] : first[place] + heights[place]] = value

    # An instruction is its operation, its result's first row, and each operand's row and stride.
    code = np.zeros((len(nodes), 8), np.int64)
    carried_last = sorted(nodes.items(), key=lambda item: isinstance(item[1], Carry))
    for instruction, (place, node) in zip(code, carried_last, strict=True):
        reads = operands(node)
        if isinstance(node, Apply):
            instruction[:2] = _OPS.index(node.op), first[place]
        else:
            rows[first[place]], reads = given[reads[0]], reads[1:]
            instruction[:2] = _COPY, first[place] + 1
        addresses = [part for read in reads for part in (first[read], heights[read] > 1)]
        instruction[2 : 2 + len(addresses)] = addresses
    _execute(code, rows, trips)
    found = {place: rows[first[place] : first[place] + trips] for place in nodes}
    return {p: each != 0 if kind(nodes[p]) is Kind.TRUTH else each for p, each in found.items()}


@njit(cache=True, error_model="numpy")
def _execute(code: Any, rows: Any, trips: int) -> None:
    for trip in range(trips):
        for line in range(len(code)):
            op, result = code[line, 0], code[line, 1] + trip
            a = code[line, 2] + code[line, 3] * trip
            b = code[line, 4] + code[line, 5] * trip
            c = code[line, 6] + code[line, 7] * trip
            for point in range(rows.shape[1]):
                rows[result, point] = _result(op, rows[a, point], rows[b, point], rows[c, point])


@njit(inline="always")
def _result(op: int, a: Any, b: Any, c: Any) -> Any:
    if op == _ADD:
        return a + b
    if op == _SUBTRACT:
        return a - b
    if op == _MULTIPLY:
        return a * b
    if op == _DIVIDE:
        return a / b
    if op == _NEGATIVE:
        return -a
    if op == _ABSOLUTE:
        return abs(a)
    if op == _MINIMUM:
        return b if b < a or b != b else a
    if op == _MAXIMUM:
        return b if b > a or b != b else a
    if op == _LESS:
        return np.float32(a < b)
    if op == _LESS_EQUAL:
        return np.float32(a <= b)
    if op == _EQUAL:
        return np.float32(a == b)
    if op == _AND:
        return a * b
    if op == _OR:
        return max(a, b)
    if op == _NOT:
        return np.float32(a == 0)
    if op == _WHERE:
        return b if a else c
    return a
