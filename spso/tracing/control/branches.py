"""Runs both sides of a branch from the same state, and selects between what they leave."""

from collections.abc import Callable
from functools import partial
from types import CellType
from typing import Any, NamedTuple

import numpy as np

from spso.tracing.array import Traced, refuse, sources_of, traced_in, varies
from spso.tracing.blame import here, mistake
from spso.tracing.control.exceptions import Catcher, is_deliberate, may_raise
from spso.tracing.control.state import MISSING, Changes, Slot, State, Unlike, combined
from spso.tracing.control.truths import Truth, both, negated, selected, truth
from spso.tracing.tape import active, current_tape

Block = Callable[[], Any]

SIDE_EFFECT = (
    "a branch on x may only compute, since the chip takes both of its sides, but this one {}; "
    "move that out of the objective"
)
_UNLIKE = (
    "the two sides of this branch on x give {} of different types or shapes; give numbers or "
    "arrays of one shape on both"
)


class _Outcome(NamedTuple):
    value: Any
    changes: Changes


def branch(test: Any, then: Block | None, otherwise: Block | None) -> Any:
    """`then() if test else otherwise()`"""
    condition = truth(test)
    if not varies(condition):
        block = then if condition else otherwise
        return block() if block else None
    state = State([then, otherwise])
    sides = (condition, then), (negated(condition), otherwise)
    yes, no = (_outcome(state, *side) for side in sides)
    return _joined(state, condition, yes, no)


def attempt(statement: Callable[[Catcher], None], types: tuple[Any, ...]) -> None:
    """Runs a `try` statement, and then its handlers for what the body raises at some points."""
    if (tape := active.get()) is None:
        return statement(Catcher(types, None))
    state = State([statement])
    statement(catcher := Catcher(types, state))
    caught = [each for each in tape.raised if each.catcher is catcher]
    tape.raised[:] = [each for each in tape.raised if each.catcher is not catcher]
    for each in reversed(caught):  # so that the first to be raised wins
        others = _Outcome(None, state.changes())
        state.restore()
        state.apply(each.changes)
        handle = partial(statement, Catcher(types, None, each.exception))
        _joined(state, each.condition, _outcome(state, each.condition, handle), others)
    return None


def _outcome(state: State, condition: Truth, block: Block | None) -> _Outcome | BaseException:
    """Runs a block as if the condition held, and undoes it."""
    tape = current_tape()
    outer, tape.path = tape.path, both(tape.path, condition)
    try:
        return _Outcome(block() if block else None, state.changes())
    except Exception as exception:
        if not is_deliberate(exception) or tape.failure:
            raise
        may_raise(exception, True)
        return exception
    finally:
        tape.path = outer
        state.restore()


def _joined(
    state: State, condition: Truth, yes: _Outcome | BaseException, no: _Outcome | BaseException
) -> Any:
    if isinstance(yes, BaseException) or isinstance(no, BaseException):
        if isinstance(only := no if isinstance(yes, BaseException) else yes, BaseException):
            raise only
        state.apply(only.changes)
        return only.value
    slots = yes.changes | no.changes
    for slot in sorted(slots, key=lambda slot: not isinstance(slots[slot], np.ndarray)):
        values = (each.changes.get(slot, state.original(slot)) for each in (yes, no))
        state.apply({slot: _selected_value(state, slot, condition, *values)})
    try:
        return combined(partial(selected, condition), yes.value, no.value)
    except Unlike:
        refuse(_UNLIKE.format("values"), condition)


def _selected_value(state: State, slot: Slot, condition: Truth, a: Any, b: Any) -> Any:
    tape, holder = current_tape(), state.holders[slot.holder]
    if a is MISSING or b is MISSING:  # Python would fail where it is missing
        if tape.loop:
            tape.loop.sometimes_set.add(slot)
        return b if a is MISSING else a
    try:
        if isinstance(holder, np.ndarray) and holder.dtype.char not in "dD":
            raise Unlike
        value = combined(partial(selected, condition), a, b)
    except Unlike:
        if not isinstance(holder, CellType) or not sources_of(condition).point:
            what = "adds to or takes from a list, or stores what is no float"
            refuse(SIDE_EFFECT.format(what), condition)
        name = state.names[slot.holder]
        what = "results" if name.startswith("_spso") else f"`{name}` values"
        tape.lost[name] = mistake(_UNLIKE.format(what))  # it matters only if it is read
        return MISSING
    if slot.holder in tape.outer_state:
        kept: list[Traced] = list(traced_in(value))
        tape.effects += [(kept, here())] if varies(kept) else []
    return value
