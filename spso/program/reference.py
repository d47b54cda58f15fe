"""A program in float64. As in the golden model, points are the last axis of every value."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property, partial
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from spso.golden.batch import stacked
from spso.golden.recurrence import Recurrence, delayed, look_up
from spso.program import library
from spso.program.composites import TESTS
from spso.program.steps import STRUCTURAL, Doubles, Program, Step
from spso.spec.graph import length
from spso.support.errors import Error

Data = Mapping[str, Doubles]  # each table as rows and columns
Values = dict[int, Any]  # by step
Owners = NDArray[np.intp]  # the instance of each point
# Called with a step's place and its value, it returns the value to go on with.
Disturbance = Callable[[int, Doubles], Doubles]

_BLOCK_WORDS, _CACHED_WORDS = 1 << 20, 1 << 14  # of the longest vector
_FEWEST_POINTS = 16

_constants = WeakKeyDictionary[Program, Values]()  # what is the same for all data


class Reference:
    """A program on one run's data. What does not depend on `x` is `known` at once."""

    @np.errstate(all="ignore")
    def __init__(self, program: Program, data: Data) -> None:
        self.program, self._data = program, data
        self._rows = {name: len(matrix) for name, matrix in data.items()}
        self._stacks: Values = {}  # known values that have a last axis for instances
        self.known: Values = _constants.get(program, {}).copy()
        for members in program.order:
            if members[0] not in program.varying and members[0] not in self.known:
                self._work_out(members)
        if program not in _constants:
            _constants[program] = {p: self.known[p] for p in self.known.keys() - program.of_run}

    @property
    def form(self) -> Hashable:
        """Instances that share it can be `joined`: their lengths, and what is read at random."""
        tables = self.program.looked_up & self.known.keys()
        return *self._rows.values(), *[self.known[place].tobytes() for place in tables]

    @staticmethod
    def joined(instances: Sequence[Reference]) -> Reference:
        """One for them all, which must be told the instance of each point."""
        first, joined = instances[0], copy.copy(instances[0])
        read = first.known.keys() & {*first.program.last_readers, *first.program.outputs.values()}
        together = stacked([{place: each.known[place] for place in read} for each in instances])
        joined._stacks = {
            place: stack.reshape(*np.shape(first.known[place])[:-1], -1)
            for place, stack in together.items()
            if stack is not first.known[place]
        }
        return joined

    @property
    def work(self) -> int:
        """The elements that one point takes."""
        return sum(self._length(place) for place in self.program.varying) + 1

    def __call__(self, points: Doubles, owners: Owners | None = None) -> dict[str, Doubles]:
        """Each output at `(n, D)` points."""
        if len(points) <= (block := self._block):
            return self.outputs(points, owners=owners)
        blocks = (slice(start, start + block) for start in range(0, len(points), block))
        found = [self(points[each], None if owners is None else owners[each]) for each in blocks]
        return {name: np.concatenate([each[name] for each in found]) for name in found[0]}

    @cached_property
    def _block(self) -> int:
        """A loop takes a call for each step, so it gets all the points that memory allows."""
        program = self.program
        longest = max(map(self._length, program.varying), default=1)
        loops = any(program.steps[place].name == "carry" for place in program.varying)
        return max((_BLOCK_WORDS if loops else _CACHED_WORDS) // longest, _FEWEST_POINTS)

    @np.errstate(all="ignore")
    def outputs(
        self, points: Doubles, disturb: Disturbance | None = None, owners: Owners | None = None
    ) -> dict[str, Doubles]:
        """The same in one go. `disturb` sees every value that a chip would hold."""
        program, values, x = self.program, self.known.copy(), points.T.copy()
        steps, last_readers = program.steps, program.last_readers
        for place, stack in self._stacks.items():
            values[place] = stack.take(owners, axis=-1)
        if disturb:
            for place in last_readers.keys() & self.known.keys():
                values[place] = disturb(place, values[place])
        for members in program.order:
            if (place := members[0]) in self.known:
                continue
            if steps[place].name == "input":
                values[place] = disturb(place, x) if disturb else x
                continue
            values.update(evaluated(steps, members, values, self._data, disturb))
            for operand in {operand for each in members for operand in steps[each].operands}:
                if last_readers.get(operand) == place:
                    del values[operand]
        return {name: np.full(len(points), values[p]) for name, p in program.outputs.items()}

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


def by_point(outputs: Mapping[str, Doubles]) -> list[dict[str, float]]:
    columns = [values.tolist() for values in outputs.values()]
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]


def evaluated(
    steps: Any, members: list[int], values: Values, data: Data, disturb: Disturbance | None = None
) -> Iterable[tuple[int, Any]]:
    """The values of one step, or of the steps of a recurrence, from those of their operands."""
    first = steps[members[0]]
    if len(members) == 1 and members[0] not in first.operands:
        function = _disturbed(_function(first, data), members[0], disturb)
        return [(members[0], function(*[values[o] for o in first.operands]))]
    computed = (place for place in members if steps[place].name != "carry")
    recurrence = Recurrence(
        {place: steps[place].operands for place in members},
        {place: _disturbed(_function(steps[place], data), place, disturb) for place in computed},
        trips=_elements(first, data),
    )
    run = recurrence if disturb else recurrence.replayed
    return run(*(values[place] for place in recurrence.inputs)).items()


def _disturbed(
    function: Callable[..., Any], place: int, disturb: Disturbance | None
) -> Callable[..., Any]:
    if disturb is None or function is look_up:
        return function
    return lambda *operands: disturb(place, function(*operands))


@cache
def elementwise(name: str) -> Callable[..., Any]:
    if name in ("erf", "erfc"):
        import scipy.special  # slow to import, and seldom needed

        return getattr(scipy.special, name)
    function = getattr(np, name)
    if name in TESTS:
        return lambda *operands: function(*operands) + 0.0
    return function


def _function(step: Step, data: Data) -> Callable[..., Any]:
    if step.name not in STRUCTURAL:
        return elementwise(step.name)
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
        case _:
            assert step.name == "result"
            return lambda lanes: lanes[detail][:, None] if step.length else lanes[detail]


def _reduced(function: np.ufunc, vector: Doubles) -> Doubles:
    """From left to right, as a C driver does it. NumPy would add a single column pairwise."""
    return function.accumulate(vector)[-1] if vector.shape[1] == 1 else function.reduce(vector)


def _elements(step: Step, data: Data) -> int:
    extent = step.length or 1
    return extent if isinstance(extent, int) else len(data[extent.name]) + extent.offset
