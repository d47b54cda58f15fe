"""The record of what a function did, and all else that one trace has to remember."""

import math
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from spso.program import reference
from spso.program.steps import Doubles, Step, constant
from spso.spec import limits
from spso.spec.ordering import components
from spso.support.errors import Error
from spso.tracing.blame import here, mistake

_LOGARITHMS = {math.log(2): "log2", math.log(10): "log10"}


class Style(IntEnum):
    """How much of the function's control flow is rewritten. A trace that fails tries the next."""

    LOOPS = 0
    BRANCHES = 1  # loops are unrolled
    PLAIN = 2


class Sources(NamedTuple):
    """What a step depends on. Tables are named by sets of bits, one for each."""

    point: bool = False  # on `x`, or on a loop that may turn out to depend on it
    values: int = 0  # the tables whose values it reads
    rows: int = 0  # the tables whose numbers of rows it reads
    pending: bool = False  # on elements that an open loop writes on its other trips

    def __or__(self, other: Sources) -> Sources:
        a, b = self, other
        return Sources(a[0] or b[0], a[1] | b[1], a[2] | b[2], a[3] or b[3])

    @property
    def is_known(self) -> bool:
        """Whether the value is the same on every run with these numbers of rows."""
        return not (self.point or self.values)


class DataNeeded(Exception):
    """Python itself needs the values of these tables. `why` is the refusal, as if they were `x`."""

    def __init__(self, tables: int, why: str, where: str | None = None) -> None:
        self.tables, self.why, self.where = tables, why, where or here()


class LengthRead(Exception):
    """Python saw a length that follows the rows of the data."""

    def __init__(self) -> None:
        self.where = here()


class Unroll(Exception):
    """The open loop cannot stay a loop."""


class Raised(NamedTuple):
    """An exception that the real function raises where `condition`, a traced truth, holds."""

    exception: BaseException
    condition: Any
    witness: Any  # a traced value that is NaN there, if there is one
    catcher: Any  # the `control.exceptions.Catcher` that gets it, if any
    changes: Any  # what that finds changed since its `try` began


@dataclass(frozen=True)
class Setting:
    """What a trace is made under."""

    data: reference.Data  # each table as rows and columns
    capacities: Sequence[int]  # the most rows that each table may come to have
    arguments: int  # the tables that may become constants: those of `args`
    precompute: bool
    style: Style
    lengths: Sequence[object] | None = None  # that Python read in an earlier trace, and must again


class Tape:
    """Collects steps, each distinct one once."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.steps: list[Step] = []
        self.sources: list[Sources] = []
        self.follows: list[int] = []  # for each step, the tables whose rows its length may follow
        self.lengths_read: list[object] = []
        self.pinned: dict[int, str] = {}  # tables whose numbers of rows Python needed, and where
        self.failure: Exception | None = None  # kept, since user code or NumPy may swallow it

        self.rewrote = False  # whether another style could give another trace
        self.loop: Any = None  # the open `control.loops.OpenLoop`
        self.unrolled: set[object] = set()  # the loops that could not be kept
        self.path: Any = True  # the truth under which the code now runs
        self.catchers: list[Any] = []  # the enclosing `control.exceptions.Catcher`s
        self.raised: list[Raised] = []
        self.lost: dict[str, Error] = {}  # why a variable has no value after a branch
        self.outer_state: set[int] = set()  # the ids of what outlives the call
        self.effects: list[tuple[Any, str]] = []  # what branches left there, and their lines

        self._places: dict[tuple[Step, int], int] = {}
        self._values: reference.Values = {}

    def fail(self, failure: Exception) -> NoReturn:
        self.failure = self.failure or failure
        raise failure

    def read_length(self, length: object) -> None:
        read, expected = len(self.lengths_read), self.setting.lengths
        if expected is not None and list(expected[read : read + 1]) != [length]:
            self.fail(LengthRead())
        self.lengths_read.append(length)

    def add(self, step: Step, sources: Sources = Sources(), follows: int = 0) -> int:  # noqa: B008
        """`sources` and `follows` are the step's own, beside those of its operands."""
        place = self._places.setdefault((step, sources.rows), len(self.steps))
        if place == len(self.steps):
            if place > limits.TRACED_STEPS:
                advice = "shorten the loop, or work on whole arrays"
                self.fail(mistake(f"more than {limits.TRACED_STEPS:,} steps to trace; {advice}"))
            for operand in step.operands:
                sources |= self.sources[operand]
            for operand in step.operands[step.name == "lookup" :]:
                follows |= self.follows[operand]
            self.steps.append(step._replace(line=here()))
            self.sources.append(sources)
            self.follows.append(follows if step.length or step.name == "call" else 0)
        return place

    def constant(self, values: ArrayLike) -> int:
        """A table, or a scalar if all its values are the same."""
        step = constant(values)
        first = step.detail[:8]
        return self.add(
            step if step.detail != first * (step.length or 1) else constant(step.values[0])
        )

    def count(self, number: int, tables: int) -> int:
        """A number that may follow the rows of these tables."""
        return self.add(Step("count", detail=(number, ())), Sources(rows=tables))

    def apply(self, name: str, operands: Sequence[int]) -> int:
        """An elementwise function of scalars and of vectors of one length."""
        if (simpler := self._simplified(name, operands)) is not None:
            return simpler
        lengths = (self.steps[operand].length for operand in operands[name == "lookup" :])
        return self.add(Step(name, tuple(operands), next(filter(None, lengths), None)))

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

    def stretched(self, place: int, length: int) -> int:
        """A vector as it is, or a scalar repeated."""
        return place if self.steps[place].length else self.add(Step("repeat", (place,), length))

    def number(self, place: int) -> float | None:
        """The value of a scalar constant."""
        step = self.steps[place]
        return float(step.values[0]) if step.name == "constant" and not step.length else None

    def value(self, place: int) -> Doubles:
        """The elements, on this trace's data, of a step that does not depend on `x`."""
        reads: Any = _Unread(self.steps, self._values)
        for members in components(reads, [place]):
            if members[0] not in self._values:
                data = self.setting.data
                self._values.update(reference.evaluated(self.steps, members, self._values, data))
        return np.ravel(self._values[place])

    def capacity(self, tables: int) -> int:
        """The most rows of any of these tables."""
        return max(n for bit, n in enumerate(self.setting.capacities) if tables >> bit & 1)

    def all_sources(self, places: Iterable[int]) -> Sources:
        found = Sources()
        for place in places:
            found |= self.sources[place]
        return found

    def _simplified(self, name: str, operands: Sequence[int]) -> int | None:
        first, last = self.steps[operands[0]], self.number(operands[-1])
        match name, first.name:
            case "where", "constant" if not first.length:
                return operands[1 if first.values[0] else 2]
            case "where", _ if operands[1] == operands[2]:
                return operands[1]
            case "logical_not", "logical_not" if self.steps[first.operands[0]].name in _TRUTHS:
                return first.operands[0]
            case "add" | "subtract", "count" if last is not None and last.is_integer():
                number = first.detail[0] + int(last if name == "add" else -last)
                return self.count(number, self.sources[operands[0]].rows)
            case "divide", "log" if last in _LOGARITHMS:  # so that it is exact at whole powers
                return self.apply(_LOGARITHMS[last], first.operands)
            case "power", "hypot" if last == 2:
                return self.apply("add", [self.apply("square", [o]) for o in first.operands])
            case _:
                return None


_TRUTHS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_TRUTHS |= {"logical_and", "logical_or"}


class _Unread:
    """The operands of each step, but none for a step whose value is known."""

    def __init__(self, steps: Sequence[Step], known: reference.Values) -> None:
        self._steps, self._known = steps, known

    def __getitem__(self, place: int) -> tuple[int, ...]:
        return () if place in self._known else self._steps[place].operands


active: ContextVar[Tape | None] = ContextVar("tape", default=None)


def current_tape() -> Tape:
    tape = active.get()
    if tape is None:
        raise Error("a traced value was used outside its trace; keep no results between calls")
    return tape
