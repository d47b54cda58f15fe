"""Loops and look-ups on arrays of any precision.

A vector has the axes (element, point), and a scalar has the last of them or none.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.golden.opcodes import NAMES

Array = NDArray[Any]


def look_up(table: Array, index: Array) -> Array:
    """`table[int(index)]`, or NaN where that is outside the table."""
    inside = (index >= 0) & (index < len(table))
    rows = np.where(inside, index, 0).astype(np.intp)
    return np.where(inside, table[:, 0].take(rows), np.nan)


def delayed(initial: Array, following: Array) -> Array:
    """A carried value that does not depend on itself."""
    shape = np.broadcast_shapes(np.shape(initial), following.shape)
    result = np.empty(shape, np.result_type(initial, following))
    result[0], result[1:] = initial, following[:-1]
    return result


class Recurrence:
    """Works out, trip by trip, vectors that depend on their own earlier elements.

    `reads` has the operands of each member, and `functions` the function of each that is not
    carried, in an order that works. A carried member reads its initial value and its following one.
    Called with the values of `inputs`, it returns the vector of each member. Given NumPy's `names`
    for the functions, it runs in machine code, once loading Numba is worth its while.
    """

    steps_before_compiling = 500_000  # what is left of them, in this process

    def __init__(
        self,
        reads: Mapping[int, Sequence[int]],
        functions: Mapping[int, Callable[..., Array]],
        trips: int,
        names: Mapping[int, str] | None = None,
    ) -> None:
        self._reads, self._functions, self._trips = reads, functions, trips
        named = {p: names[p] if p in functions else "carry" for p in reads} if names else {}
        self._names = named if set(named.values()) <= set(NAMES) else {}
        self.inputs = tuple({o for operands in reads.values() for o in operands} - reads.keys())

    def __call__(self, *inputs: Array) -> dict[int, Array]:
        points = max(np.shape(value)[-1] if np.ndim(value) else 1 for value in inputs)
        given = dict(zip(self.inputs, inputs, strict=True))
        Recurrence.steps_before_compiling -= self._trips * len(self._names)
        if self._names and Recurrence.steps_before_compiling < 0:
            from spso.golden import compiled

            return compiled.run(self._reads, self._names, given, (self._trips, points))
        # The elements of every value so far. Those of a carried one are always a trip ahead.
        series: dict[int, Any] = {place: [] for place in self._reads}
        for place, value in given.items():
            series[place] = list(value) if np.ndim(value) == 2 else [value] * self._trips
        tasks = []
        for place, function in self._functions.items():
            operands = [series[operand] for operand in self._reads[place]]
            if function is look_up:
                operands[0] = [given[self._reads[place][0]]] * self._trips
            tasks.append(map(series[place].append, map(function, *operands, strict=False)))
        for place in self._reads.keys() - self._functions.keys():
            initial, _ = self._reads[place]
            series[place].append(np.broadcast_to(given[initial], points))
        for place in self._reads.keys() - self._functions.keys():
            _, following = self._reads[place]
            tasks.append(map(series[place].append, series[following]))
        # Each task takes one element in turn, and reads lists that the others are still extending.
        deque(islice(zip(*tasks, strict=False), self._trips), maxlen=0)
        return {place: np.array(series[place][: self._trips]) for place in self._reads}
