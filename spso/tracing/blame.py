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

_TRACER = __name__.rpartition(".")[0]
_STANDARD_LIBRARY = Path(traceback.__file__).parent

Namespace = dict[str, Any]


def package(namespace: Namespace) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


@cache
def _is_compiled(name: str) -> bool:
    members = [module for key, module in list(sys.modules.items()) if key.startswith(f"{name}.")]
    files = [str(vars(module).get("__file__")) for module in members if module]
    return any(file.endswith(tuple(EXTENSION_SUFFIXES)) for file in files)


def is_traced_through(namespace: Namespace) -> bool:
    """Whether a module's globals belong to an objective, not to the tracer or a library.

    A library is Python's own, or a package with compiled code, which needs real arrays.
    """
    if package(namespace) in sys.stdlib_module_names:  # unless a user's file has such a name
        file = namespace.get("__file__")
        return file is not None and not Path(file).is_relative_to(_STANDARD_LIBRARY)
    ours = str(namespace.get("__name__")).startswith(_TRACER)
    return not ours and not _is_compiled(package(namespace))


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> str:
    for frame, line in frames:
        if package(frame.f_globals) != "spso" and is_traced_through(frame.f_globals):
            return f"{frame.f_code.co_filename}:{line}"
    return ""


def here() -> str:
    """The file and line that the user's code has reached."""
    return _innermost(traceback.walk_stack(sys._getframe()))


def defined(function: object) -> str:
    """Where a function begins."""
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else here()


def mistake(message: str, where: str | None = None) -> Error:
    where = here() if where is None else where
    return Error(f"{where}: {message}" if where else message)


def failed_library(exception: Exception) -> str | None:
    """The library, other than NumPy, that the user's code was in when it raised this."""
    library = None
    for frame, _ in traceback.walk_tb(exception.__traceback__):
        name = package(frame.f_globals)
        if name != "spso" and is_traced_through(frame.f_globals):
            library = None
        elif name not in ("spso", "numpy", *sys.stdlib_module_names):
            library = library or name
    return library


def blamed(exception: Exception, advice: str = "") -> Error:
    """An exception from inside the user's function, as one line."""
    where = _innermost(reversed(list(traceback.walk_tb(exception.__traceback__))))
    text = " ".join(str(exception).split())
    return mistake(f"{type(exception).__name__}: {text}{advice}", where or None)
