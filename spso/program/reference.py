"""A program in float64. As in the golden model, points are the last axis of every value."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from spso.golden.recurrence import Recurrence, delayed, look_up
from spso.program import library
from spso.program.composites import TESTS
from spso.program.steps import Doubles, Program, Step
from spso.spec.graph import length
from spso.support.errors import Error

Data = Mapping[str, Doubles]  # each table as rows and columns
Values = dict[int, Any]  # by step
# Called with a step's place and its value, it returns the value to go on with.
Disturbance = Callable[[int, Doubles], Doubles]

_BLOCK_WORDS = 1 << 20  # of the longest vector


class Reference:
    """A program on one run's data. What does not depend on `x` is `known` at once."""

    @np.errstate(all="ignore")
    def __init__(self, program: Program, data: Data) -> None:
        self.program, self._data = program, data
        self._rows = {name: len(matrix) for name, matrix in data.items()}
        self.known: Values = {}
        self._varying = [each for each in program.order if each[0] in program.varying]
        for members in program.order:
            if members[0] not in program.varying:
                self._work_out(members)
        self._last_readers = {
            operand: members[0]
            for members in self._varying
            for place in members
            for operand in program.steps[place].operands
            if operand not in program.outputs.values()
        }

    @property
    def work(self) -> int:
        """The elements that one point takes."""
        return sum(self._length(place) for place in self.program.varying) + 1

    def __call__(self, points: Doubles) -> dict[str, Doubles]:
        """Each output at `(n, D)` points."""
        longest = max(map(self._length, self.program.varying), default=1)
        blocks = np.array_split(points, min(len(points) * longest // _BLOCK_WORDS + 1, len(points)))
        found = [self.outputs(block) for block in blocks]
        return {name: np.concatenate([each[name] for each in found]) for name in found[0]}

    @np.errstate(all="ignore")
    def outputs(self, points: Doubles, disturb: Disturbance | None = None) -> dict[str, Doubles]:
        """The same in one go. `disturb` sees every value that a chip would hold."""
        steps, values = self.program.steps, self.known.copy()
        if disturb:
            for place in self._last_readers.keys() & self.known.keys():
                values[place] = disturb(place, values[place])
        for members in self._varying:
            place = members[0]
            if steps[place].name == "input":
                values[place] = disturb(place, points.T) if disturb else points.T
                continue
            values.update(evaluated(steps, members, values, self._data, disturb))
            for operand in {operand for each in members for operand in steps[each].operands}:
                if self._last_readers.get(operand) == place:
                    del values[operand]
        outputs = self.program.outputs.items()
        return {name: np.broadcast_to(values[place], len(points)) for name, place in outputs}

    def _length(self, place: int) -> int:
        return length(self.program.steps[place].length or 1, self._rows)

    def _work_out(self, members: list[int]) -> None:
        step = self.program.steps[members[0]]
        try:
            self.known.update(evaluated(self.program.steps, members, self.known, self._data))
        except Exception as error:  # a library may raise anything
            raise Error(f"{step.line}: this fails on the run's data: {error}") from error
        due = self._length(members[0])
        if step.name == "result" and (found := np.size(self.known[members[0]])) != due:
            raise Error(
                f"{step.line}: on the run's data this gives {found:,} values, but the objective "
                f"was traced for {due:,}; keep every row, and choose with np.where(mask, values, 0)"
            )


def evaluated(
    steps: Any, members: list[int], values: Values, data: Data, disturb: Disturbance | None = None
) -> Iterable[tuple[int, Any]]:
    """The values of one step, or of the steps of a recurrence, from those of their operands."""

    def function(place: int) -> Callable[..., Any]:
        plain, change = _function(steps[place], data), disturb
        if change is None or plain is look_up:
            return plain
        return lambda *operands: change(place, plain(*operands))

    first = steps[members[0]]
    if len(members) == 1 and members[0] not in first.operands:
        return [(members[0], function(members[0])(*(values[o] for o in first.operands)))]
    recurrence = Recurrence(
        {place: steps[place].operands for place in members},
        {place: function(place) for place in members if steps[place].name != "carry"},
        trips=_elements(first, data),
    )
    run = recurrence if disturb else recurrence.replayed
    return run(*(values[place] for place in recurrence.inputs)).items()


def elementwise(name: str) -> Callable[..., Any]:
    if name in ("erf", "erfc"):
        import scipy.special  # slow to import, and seldom needed

        return getattr(scipy.special, name)
    function = getattr(np, name)
    if name in TESTS:
        return lambda *operands: function(*operands) + 0.0
    return function


def _function(step: Step, data: Data) -> Callable[..., Any]:
    detail, elements = step.detail, _elements(step, data)
    shape = (elements, 1) if step.length else ()
    match step.name:
        case "data":
            return lambda: data[detail[0]][:, detail[1]].reshape(shape)
        case "constant":
            return lambda: step.values.reshape(shape)
        case "count":
            return lambda: np.float64(detail[0] + sum(n * len(data[name]) for name, n in detail[1]))
        case "arange":
            return lambda: np.arange(float(elements)).reshape(shape)
        case "slice":
            return itemgetter(slice(detail, detail + elements))
        case "item":
            return itemgetter(detail)
        case "take":
            return itemgetter(list(detail))
        case "repeat":
            return lambda scalar: np.broadcast_to(scalar, (elements, np.size(scalar)))
        case "join":
            return lambda *pieces: np.vstack(pieces)
        case "reduce":
            return partial(_reduced, getattr(np, "add" if detail == "sum" else detail))
        case "scan":
            return getattr(np, detail).accumulate
        case "carry":
            return delayed
        case "lookup":
            return look_up
        case "call":
            return partial(library.result_lanes, detail)
        case "result":
            return lambda lanes: lanes[detail][:, None] if step.length else lanes[detail]
        case name:
            return elementwise(name)


def _reduced(function: np.ufunc, vector: Doubles) -> Doubles:
    """From left to right, as a C driver does it. NumPy would add a single column pairwise."""
    return function.accumulate(vector)[-1] if vector.shape[1] == 1 else function.reduce(vector)


def _elements(step: Step, data: Data) -> int:
    extent = step.length or 1
    return extent if isinstance(extent, int) else len(data[extent.name]) + extent.offset
