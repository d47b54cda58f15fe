"""Loops and look-ups on arrays of any precision.

A vector has the axes (element, point), and a scalar has the last of them or none.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from spso.golden.replay.gauge import Gauge
from spso.golden.replay.symbols import Array, Recorder, UnrecordableError, recorder_of, take
from spso.golden.replay.tape import Tape, padded_copies

_STEP_SECONDS = 1e-6  # about what NumPy takes for a step of a loop


def look_up(table: Array, index: Array) -> Array:
    """`table[int(index)]`, or NaN where that is outside the table."""
    inside = (index >= 0) & (index < len(table))
    rows = np.where(inside, index, 0).astype(np.intp)
    return np.where(inside, take(table[:, 0], rows), np.nan)


def delayed(initial: Array, following: Array) -> Array:
    """A carried value that does not depend on itself."""
    shape = np.broadcast_shapes(np.shape(initial), following.shape)
    first = np.broadcast_to(initial, (1, shape[1]))
    return np.concatenate([first, np.broadcast_to(following, shape)[:-1]])


class Recurrence:
    """Works out, trip by trip, vectors that depend on their own earlier elements.

    `reads` has the operands of each member, and `functions` the function of each that is not
    carried, in an order that works. A carried member reads its initial value and its following one.
    Called with the values of `inputs`, it returns the vector of each member.
    """

    def __init__(
        self,
        reads: Mapping[int, Sequence[int]],
        functions: Mapping[int, Callable[..., Array]],
        trips: int,
    ) -> None:
        self._reads, self._functions, self._trips = reads, functions, trips
        self.inputs = tuple({o for operands in reads.values() for o in operands} - reads.keys())

    def __call__(self, *inputs: Array) -> dict[int, Array]:
        points = max(np.shape(value)[-1] if np.ndim(value) else 1 for value in inputs)
        given = dict(zip(self.inputs, inputs, strict=True))
        if recorder := recorder_of(*inputs):
            return self._recorded(recorder, given, points)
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

    def replayed(self, *inputs: Array) -> dict[int, Array]:
        """The same, from a tape of its own if it is long and its functions can be recorded."""
        gauge = Gauge()
        gauge.add(self._trips * len(self._reads) * _STEP_SECONDS)
        if gauge.is_due:
            arrays = padded_copies(dict(zip(self.inputs, inputs, strict=True)))
            with suppress(UnrecordableError):
                Tape(lambda symbols: self(*symbols.values()), arrays).bound(arrays)()
                return {place: arrays[place] for place in self._reads}
        return self(*inputs)

    def _recorded(self, recorder: Recorder, given: dict[int, Any], points: int) -> dict[int, Any]:
        """One trip, which the tape repeats."""
        dtype = np.result_type(np.float32, *(value.dtype for value in given.values()))
        carried = sorted(self._reads.keys() - self._functions.keys())
        series = {place: recorder.empty((self._trips + 1, points), dtype) for place in carried}
        for place in carried:
            recorder.copy(series[place][0], given[self._reads[place][0]])
        with recorder.loop(self._trips) as row:
            now = {p: row(v) if np.ndim(v) == 2 else v for p, v in (given | series).items()}
            for place, function in self._functions.items():
                operands = [now[operand] for operand in self._reads[place]]
                if function is look_up:
                    operands[0] = given[self._reads[place][0]]
                now[place] = function(*operands)
                series[place] = recorder.empty((self._trips, points), now[place].dtype)
                recorder.copy(row(series[place]), now[place])
            for place in carried:
                recorder.copy(row(series[place][1:]), now[self._reads[place][1]])
        return {place: vector[: self._trips] for place, vector in series.items()}
