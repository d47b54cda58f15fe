"""Exceptions that the real function raises at some points only.

One that a `try` catches is a branch to its handler. Any other makes the point invalid.
"""

from typing import Any

import numpy as np

from spso.program.steps import Step
from spso.spec.ordering import components
from spso.tracing import cells as cell_math
from spso.tracing.array import call, cells_of, varies
from spso.tracing.control.state import State
from spso.tracing.control.truths import Truth, both, either
from spso.tracing.tape import Raised, Tape, Unroll, active, current_tape

_MARK = "spso_deliberate"
# These give NaN if any operand is NaN.
_STRICT = {"add", "subtract", "multiply", "divide", "negative", "absolute", "square", "sqrt", "exp"}
_STRICT |= {"log", "sin", "cos", "tanh", "minimum", "maximum", "reduce"}


class Catcher:
    """Surrounds the body of a `try`. If it has an exception to `throw`, that replaces the body."""

    def __init__(self, types: tuple[Any, ...], state: State | None, throw: Any = None) -> None:
        self.types, self.state, self._throw = types, state, throw
        self._tape = active.get()
        self.loop = self._tape and self._tape.loop

    def __enter__(self) -> None:
        if self._throw is not None:
            raise deliberate(self._throw)
        if self._tape:
            self._tape.catchers.append(self)

    def __exit__(self, *exception: object) -> None:
        if self._tape:
            self._tape.catchers.pop()


def deliberate(exception: Any) -> Any:
    """Marks what a `raise` statement raises, to tell it from a failure of the trace."""
    instance = exception() if isinstance(exception, type) else exception
    setattr(instance, _MARK, True)
    return instance


def is_deliberate(exception: BaseException) -> bool:
    return hasattr(exception, _MARK)


def is_caught(kind: type) -> bool:
    return _catcher(kind) is not None


def _catcher(kind: type) -> Catcher | None:
    catchers = reversed(current_tape().catchers)
    return next((each for each in catchers if issubclass(kind, each.types)), None)


def may_raise(exception: BaseException, condition: Truth, witness: Any = None) -> None:
    """Notes that it is raised where `condition` holds. If there is a `witness`, it is NaN there."""
    tape, catcher = current_tape(), _catcher(type(exception))
    condition = both(tape.path, condition)
    if not varies(condition):
        if condition:
            raise deliberate(exception)
        return
    if catcher and catcher.loop is not tape.loop:
        tape.fail(Unroll())
    changes = catcher and catcher.state and catcher.state.changes()
    tape.raised.append(Raised(exception, condition, witness, catcher, changes))


def invalidated(tape: Tape, value: Any) -> Any:
    """The objective's value, but NaN where the real function raises."""
    if not tape.raised:
        return value
    strict = _strict_steps(tape.steps, cell_math.step_of(tape, cells_of(value)))
    conditions = [
        each.condition
        for each in tape.raised
        if each.witness is None or not strict.issuperset(cell_math.steps_in(each.witness.cells))
    ]
    return call(np.where, either(*conditions), np.nan, value) if conditions else value


def _strict_steps(steps: list[Step], output: int) -> set[int]:
    """The steps in which any NaN is sure to make the output NaN."""
    reads = [step.operands if step.name in _STRICT else () for step in steps]
    return {place for (place,) in components(reads, [output])}
