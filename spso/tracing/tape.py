"""The record of what a function did: steps on scalars and vectors, each after its operands."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spso.spec import limits
from spso.tracing.blame import here, mistake

POINT = 1  # the bit of `Tape.sources` for `x`; the others stand for run-time data
_SMALLEST, _LARGEST = 2.0**-140, float(np.finfo(np.float32).max)


class Step(NamedTuple):
    """A NumPy function by name, or one of the following, in which truths are 0 and 1.

    input; data (detail: name and column); constant (detail: float64 bytes); count (detail: the
    length of a vector); slice and item (detail: first index); reduce and scan (detail: function).
    """

    name: str
    operands: tuple[int, ...] = ()
    length: Any = None  # None for a scalar; rows.py puts `Rows` in place of some numbers
    detail: Any = None

    @property
    def values(self) -> NDArray[np.float64]:
        """The elements of a constant."""
        return np.frombuffer(self.detail)


class Program(NamedTuple):
    """The steps that some outputs need, and no others."""

    steps: list[Step]
    outputs: dict[str, int]


class DataNeeded(Exception):
    """Python needs the values of run-time data, which therefore have to be constants."""

    def __init__(self, sources: int) -> None:
        self.sources = sources
        self.where = here()


class LengthRead(Exception):
    """Python saw a length that follows the rows of the data."""

    def __init__(self) -> None:
        self.where = here()


class Tape:
    """Collects steps, each distinct one once.

    `expected` holds the lengths that Python read in an earlier trace, and must read again.
    """

    def __init__(self, expected: Sequence[object] | None = None) -> None:
        self.steps: list[Step] = []
        self.sources: list[int] = []  # for each step, a bit for each input that it depends on
        self.lengths_read: list[object] = []
        self.failure: Exception | None = None  # kept, since user code or NumPy may swallow it
        self._expected = expected
        self._places: dict[Step, int] = {}

    def fail(self, failure: Exception) -> NoReturn:
        self.failure = self.failure or failure
        raise failure

    def read_length(self, length: object) -> None:
        turn = len(self.lengths_read)
        if self._expected is not None and list(self._expected[turn : turn + 1]) != [length]:
            self.fail(LengthRead())
        self.lengths_read.append(length)

    def add(self, step: Step, sources: int = 0) -> int:
        place = self._places.setdefault(step, len(self.steps))
        if place == len(self.steps):
            if place > limits.TRACED_STEPS:
                advice = "shorten the loop, or work on whole arrays"
                self.fail(mistake(f"more than {limits.TRACED_STEPS:,} steps to trace; {advice}"))
            for operand in step.operands:
                sources |= self.sources[operand]
            self.steps.append(step)
            self.sources.append(sources)
        return place

    def constant(self, values: ArrayLike) -> int:
        """A table, or a scalar if all its values are the same."""
        words = np.asarray(values, np.float64).tobytes()
        count = len(words) // 8
        if words == words[:8] * count:
            return self.add(Step("constant", detail=words[:8]))
        return self.add(Step("constant", length=count, detail=words))

    def apply(self, name: str, operands: Sequence[int]) -> int:
        """An elementwise function of scalars and of vectors of one length."""
        length = None
        for position, operand in enumerate(operands):
            step = self.steps[operand]
            length = length or step.length
            if step.name != "constant":
                continue
            if name in ("multiply", "divide"):
                self._check_factor(step.values)
            elif name == "where" and position == 0 and step.length is None:
                return operands[1 if step.values[0] else 2]
        return self.add(Step(name, tuple(operands), length))

    def item(self, vector: int, index: int) -> int:
        step = self.steps[vector]
        if step.length is None:
            return vector
        if step.name == "constant":
            return self.constant(step.values[index])
        if step.name == "slice":
            vector, index = step.operands[0], step.detail + index
        return self.add(Step("item", (vector,), None, index))

    def slice(self, vector: int, start: int, length: int) -> int:
        step = self.steps[vector]
        if length == step.length:
            return vector
        if step.name == "constant":
            return self.constant(step.values[start : start + length])
        if step.name == "slice":
            vector, start = step.operands[0], step.detail + start
        return self.add(Step("slice", (vector,), length, start))

    def _check_factor(self, values: NDArray[np.float64]) -> None:
        """A factor that became 0 or infinite in float32 would change the function unseen."""
        size = max(map(abs, values.tolist()))
        if 0 < size < _SMALLEST or _LARGEST < size < np.inf:
            advice = "combine it with the other constants first, or change the units"
            self.fail(mistake(f"the factor {size:.3g} is outside float32's range; {advice}"))


active: ContextVar[Tape | None] = ContextVar("tape", default=None)
