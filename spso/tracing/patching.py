"""Puts the stand-ins where a function finds its names, for as long as it is traced.

`numpy` and `math` themselves are never changed.
"""

import builtins
import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from types import FrameType, FunctionType
from typing import Any

from spso.tracing import standins
from spso.tracing.blame import Namespace, is_traced_through
from spso.tracing.control import runtime
from spso.tracing.tape import active

_lock = threading.RLock()


@contextlib.contextmanager
def watching(namespaces: dict[int, Namespace]) -> Iterator[None]:
    """Collects the globals of the code that runs inside, in this thread."""

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        namespaces[id(frame.f_globals)] = frame.f_globals

    debugger = sys.gettrace()
    with exclusive():
        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(debugger)


def exclusive() -> threading.RLock:
    """Held while names are patched, so that another thread's trace does not take them for real."""
    return _lock


@contextlib.contextmanager
def standing_in(functions: Iterable[FunctionType], visited: Iterable[Namespace]) -> Iterator[None]:
    """Patches `visited`, and the closures and defaults of `functions`."""
    namespaces = [namespace for namespace in visited if is_traced_through(namespace)]
    with contextlib.ExitStack() as undo:

        def replace(owner: Any, attribute: str, value: Any) -> None:
            undo.callback(setattr, owner, attribute, getattr(owner, attribute))
            setattr(owner, attribute, value)

        for function in functions:
            for cell in _filled_cells(function):
                if (value := runtime.stand_in(cell.cell_contents)) is not cell.cell_contents:
                    replace(cell, "cell_contents", value)
            if function.__defaults__:
                defaults = tuple(map(runtime.stand_in, function.__defaults__))
                replace(function, "__defaults__", defaults)
        reached = set(functions)
        for namespace in namespaces:
            for name, real in list(namespace.items()):
                is_reached = type(real) is FunctionType and real in reached
                if (value := (runtime if is_reached else standins).stand_in(real)) is not real:
                    undo.callback(namespace.__setitem__, name, real)
                    namespace[name] = value
            for name in standins.BUILTINS.keys() - namespace.keys():
                undo.callback(namespace.pop, name, None)
                namespace[name] = standins.BUILTINS[name]
        replace(builtins, "__import__", partial(_import, builtins.__import__, namespaces))
        yield


def _import(real: Any, namespaces: list[Namespace], *args: Any, **options: Any) -> Any:
    """Serves `import math` inside a function."""
    module = real(*args, **options)
    inside = active.get() and len(args) > 1 and any(args[1] is space for space in namespaces)
    return standins.stand_in(module) if inside else module


def _filled_cells(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            cell.cell_contents  # noqa: B018 - an empty cell raises
            yield cell
