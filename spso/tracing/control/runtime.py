"""What rewritten code calls. Outside a trace, each function does what plain Python would."""

import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any, cast

import numpy as np

from spso.tracing import standins
from spso.tracing.array import (
    Traced,
    array,
    concrete,
    is_in_trip,
    lifted,
    refuse,
    sources_of,
    varies,
)
from spso.tracing.blame import is_traced_through
from spso.tracing.control import source
from spso.tracing.control.branches import SIDE_EFFECT, attempt, branch
from spso.tracing.control.exceptions import deliberate
from spso.tracing.control.iterables import BUILDERS
from spso.tracing.control.loops import loop
from spso.tracing.control.state import is_record
from spso.tracing.control.truths import either, negated, truth
from spso.tracing.tape import Style, active

__all__ = ["attempt", "branch", "deliberate", "either", "lifted", "loop"]  # and those below

_CONTAINERS = list, dict, deque, tuple, set, str


def stand_in(value: Any) -> Any:
    """What a traced function gets in place of a module or a function."""
    if _is_users(value):
        tape = active.get()
        if tape is None or tape.setting.style is Style.PLAIN:
            return value
        new = source.converted(value, sys.modules[__name__])
        tape.rewrote |= new is not value
        return new
    return standins.stand_in(value)


def call(function: Any, /, *args: Any, **options: Any) -> Any:
    tape = active.get()
    if tape is None:
        return function(*args, **options)
    if type(function) is partial:
        return call(function.func, *function.args, *args, **function.keywords | options)
    if type(function) is MethodType and _is_users(function.__func__):
        return call(function.__func__, function.__self__, *args, **options)
    if is_record(function):
        return call(type(function).__call__, function, *args, **options)
    if _is_plain_class(function):
        instance = object.__new__(cast(type, function))
        call(function.__init__, instance, *args, **options)
        return instance
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ndarray | np.generic) and varies(args):  # as in `A.dot(x)`
        return getattr(array(owner), function.__name__)(*args, **options)
    if (new := standins.called(stand_in(function))) is not function or _takes_traced(function):
        return lifted(new(*args, **options))
    args = tuple(map(_real, args))
    result = function(*args, **{key: _real(value) for key, value in options.items()})
    if result is None and varies(tape.path):
        refuse(SIDE_EFFECT.format(f"calls {getattr(function, '__name__', function)}"))
    return lifted(result)


def _is_plain_class(value: Any) -> bool:
    """Whether it is the user's, and makes an instance by nothing but its `__init__`."""
    if type(value) is not type or value.__new__ is not object.__new__:
        return False
    return _is_users(value.__init__)


def _is_users(function: Any) -> bool:
    return type(function) is FunctionType and is_traced_through(function.__globals__)


def _takes_traced(function: Any) -> bool:
    """Whether it is the user's, ours or Python's own, unlike a library that needs real arrays."""
    if type(function) is FunctionType:
        return _is_users(function)
    is_method = isinstance(getattr(function, "__self__", None), (Traced, *_CONTAINERS))
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return is_method or (package in ("spso", "builtins") and function is not print)


def _real(value: Any) -> Any:
    return concrete(value) if isinstance(value, Traced) and not varies(value) else value


def iterable(function: Any, /, *args: Any, **options: Any) -> Any:
    """A call of `range`, `zip`, `enumerate` or `reversed` in the header of a `for`."""
    if active.get() and function in BUILDERS:
        return BUILDERS[function](*args, **options)
    return call(function, *args, **options)


def collected(items: Any, one: Callable[[Any], list[Any]]) -> list[Any]:
    """A list comprehension. `one` gives the list for a single item."""
    found: list[Any] = []

    def body(item: Any) -> None:
        found.extend(one(item))

    loop(items, body, reaches=[found, one])
    return found


def and_(a: Any, b: Callable[[], Any]) -> Any:
    return branch(a, b, lambda: a)


def or_(a: Any, b: Callable[[], Any]) -> Any:
    return branch(a, lambda: a, b)


def not_(value: Any) -> Any:
    return standins.as_python(negated(truth(value)))


def indexable(value: Any) -> Any:
    """`value`, or something like it that takes traced indices too."""
    is_table = type(value) in (list, tuple, np.ndarray)
    return _Table(value) if is_table and active.get() else value


class _Table:
    def __init__(self, items: Any) -> None:
        self._items = items

    def __getitem__(self, index: Any) -> Any:
        if not _is_computed(index):
            return self._items[concrete(index)]
        if (open_loop := _loop_of(index)) and type(self._items) is list:
            return open_loop.list_item(self._items, index)
        return array(self._items)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        items = self._items
        if not _is_computed(index):
            items[concrete(index)] = value
        elif type(items) is not list:
            refuse("only a float array or a list can be written at a computed index", index)
        elif (open_loop := _loop_of(index)) and (shadow := open_loop.shadow(items)) is not None:
            shadow[index] = value
        else:
            changed = array(items).astype(float)
            changed[index] = value
            items[:] = list(changed)

    def __delitem__(self, index: Any) -> None:
        del self._items[index]


def _is_computed(index: Any) -> bool:
    return varies(index) and (is_in_trip(index) or not sources_of(index).is_known)


def _loop_of(index: Any) -> Any:
    """The open loop, if the index is a known function of its trip."""
    tape = active.get()
    return tape.loop if tape and is_in_trip(index) and sources_of(index).is_known else None
