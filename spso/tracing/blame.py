"""Errors that point at the user's own line."""

import sys
import traceback
from collections.abc import Iterable
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import FrameType
from typing import Any

from spso.support.errors import Error

_STANDARD_LIBRARY = Path(traceback.__file__).parent

Namespace = dict[str, Any]


def package(namespace: Namespace) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def is_traced_through(namespace: Namespace) -> bool:
    """Whether a module's globals belong to an objective, not to the tracer or a library.

    A library is Python's own, or a package with compiled code, which needs real arrays.
    """
    return _is_traced_through(str(namespace.get("__name__")), namespace.get("__file__"))


@cache
def _is_traced_through(name: str, file: str | None) -> bool:
    root = name.partition(".")[0]
    if root in sys.stdlib_module_names:  # unless a user's file has such a name
        return file is not None and not Path(file).is_relative_to(_STANDARD_LIBRARY)
    if root == "spso":
        return name.startswith("spso.problems.")
    members = [module for key, module in list(sys.modules.items()) if key.startswith(f"{root}.")]
    files = [str(vars(module).get("__file__")) for module in members if module]
    return not any(file.endswith(tuple(EXTENSION_SUFFIXES)) for file in files)


def here() -> str:
    """The file and line that the user's code has reached."""
    return _innermost(traceback.walk_stack(sys._getframe()))[0]


def defined(function: object) -> str:
    """Where a function begins."""
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else here()


def mistake(message: str, where: str | None = None) -> Error:
    where = here() if where is None else where
    return Error(f"{where}: {message}" if where else message)


def calling_library() -> str | None:
    """The function of a library, other than NumPy, that the user's code is now in."""
    return _innermost(traceback.walk_stack(sys._getframe()))[1]


def untraceable(library: str) -> str:
    return f"this call of {library} cannot be traced; write it in NumPy, or use spso.Optimizer"


def blamed(exception: Exception, advice: str = "", *, tracing: bool = False) -> Error:
    """An exception from inside the user's function, as one line."""
    where, library = _innermost(reversed(list(traceback.walk_tb(exception.__traceback__))))
    if tracing:
        advice = (
            f" ({untraceable(library) if library else 'while tracing; see docs/objectives.md'})"
        )
    text = " ".join(str(exception).split())
    return mistake(f"{type(exception).__name__}: {text}{advice}", where or None)


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> tuple[str, str | None]:
    """The user's innermost line, and the function of a library that it has called."""
    library = None
    for frame, line in frames:
        root = package(frame.f_globals)
        if is_traced_through(frame.f_globals):
            return f"{frame.f_code.co_filename}:{line}", library
        if root not in ("spso", "numpy") and root not in sys.stdlib_module_names:
            library = f"{root}'s {frame.f_code.co_name}"
    return "", library
