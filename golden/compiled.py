"""A loop of exactly rounded operations in machine code, since NumPy takes a call for each step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spso.golden.opcodes import NAMES

_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _NEGATIVE, _ABSOLUTE, _MINIMUM, _MAXIMUM = range(8)
_LESS, _LESS_EQUAL, _EQUAL, _AND, _OR, _NOT, _WHERE = range(8, 15)


def run(
    reads: Mapping[int, Sequence[int]],
    names: Mapping[int, str],
    given: Mapping[int, NDArray[Any]],
    shape: tuple[int, int],
) -> dict[int, NDArray[Any]]:
    """Each member's trips and points. All values are rows of one array, and a truth is 0 or 1."""
    trips, points = shape
    heights = {place: len(value) if np.ndim(value) == 2 else 1 for place, value in given.items()}
    heights |= dict.fromkeys(reads, trips + 1)
    first = dict(zip(heights, np.cumsum([0, *heights.values()]).tolist(), strict=False))
    rows = np.empty((sum(heights.values()), points), np.result_type(np.float32, *given.values()))
    for place, value in given.items():
        rows[first[place] : first[place] + heights[place]] = value

    # An instruction is its operation, its result's first row, and each operand's row and stride.
    code = np.zeros((len(reads), 8), np.int64)
    carried_last = sorted(reads, key=lambda place: names[place] == "carry")
    for instruction, place in zip(code, carried_last, strict=True):
        operands, result = reads[place], first[place]
        if names[place] == "carry":
            rows[result], operands, result = given[operands[0]], operands[1:], result + 1
        addresses = [part for each in operands for part in (first[each], heights[each] > 1)]
        instruction[: 2 + len(addresses)] = NAMES.index(names[place]), result, *addresses
    _execute(code, rows, trips)
    return {place: rows[first[place] : first[place] + trips] for place in reads}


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
        return np.float32(a != 0 and b != 0)
    if op == _OR:
        return np.float32(a != 0 or b != 0)
    if op == _NOT:
        return np.float32(a == 0)
    if op == _WHERE:
        return b if a else c
    return a
