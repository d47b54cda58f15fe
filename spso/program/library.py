"""Calls of NumPy and SciPy on run-time data alone, which the host makes before each run.

An array goes in and out as *lanes*: the vectors along its longest axis, real parts first.
"""

import importlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from spso.program.steps import Doubles

# A build folder names these functions, and loading one must not be able to do anything but compute.
_MODULES = ("numpy", "numpy.linalg", "numpy.fft", "numpy.polynomial.polynomial")
_MODULES += tuple(f"scipy.{n}" for n in "fft integrate linalg ndimage signal special stats".split())  # noqa: SIM905
_NOT_COMPUTING = "load", "save", "from", "gen", "set", "get", "show", "info", "test", "print"
_NOT_COMPUTING += "register", "empty", "seterr"
INDEXING = "numpy.ndarray.__getitem__"


class Layout(NamedTuple):
    """How lanes make an array. Its shape has -1 on the axis along which they lie, if they do."""

    shape: Sequence[int]
    kind: str  # NumPy's: b, i, f or c

    @classmethod
    def of(cls, shape: Sequence[int], kind: str) -> Layout:
        axis = int(np.argmax(shape)) if max(shape, default=0) > 1 else None
        return cls([-1 if i == axis else n for i, n in enumerate(shape)], kind.replace("u", "i"))

    def lanes(self, array: Any) -> list[Doubles]:
        parts = np.stack([array.real, array.imag] if self.kind == "c" else [array]).astype(float)
        if -1 not in self.shape:
            return list(parts.reshape(-1, 1))
        axis = self.shape.index(-1)
        return list(np.moveaxis(parts, axis + 1, -1).reshape(-1, array.shape[axis]))

    def array(self, lanes: Iterator[Doubles]) -> np.ndarray:
        """Takes as many lanes as it needs. Their bits are kept, so they may be cells."""
        others = [1 + (self.kind == "c"), *(n for n in self.shape if n != -1)]
        parts = np.array([np.ravel(next(lanes)) for _ in range(np.prod(others))])
        if -1 in self.shape:
            parts = np.moveaxis(parts.reshape(*others, -1), -1, self.shape.index(-1) + 1)
        else:
            parts = parts.reshape(others)
        if self.kind == "c":
            return np.ascontiguousarray(np.moveaxis(parts, 0, -1)).view(complex)[..., 0]
        return parts[0, ...]


def name_of(function: Any) -> str | None:
    """The name under which a function may be stored, if it may."""
    if function is np.ndarray.__getitem__:
        return INDEXING
    package = (getattr(function, "__module__", None) or "scipy.special").split(".")
    modules = [
        module for module in _MODULES if module.split(".") == package[: module.count(".") + 1]
    ]
    names = (f"{module}.{getattr(function, '__name__', '')}" for module in modules)
    return next((name for name in names if _function(name) is function), None)


def _function(name: str) -> Callable[..., Any] | None:
    module, _, member = name.rpartition(".")
    if name == INDEXING:
        return np.ndarray.__getitem__
    if module not in _MODULES or member.startswith(("_", *_NOT_COMPUTING)):
        return None
    found = getattr(importlib.import_module(module), member, None)
    return found if callable(found) and not isinstance(found, type) else None


def call(description: str, *lanes: Doubles) -> Any:
    """Calls `[name, args, options]`. An argument is as JSON has it, or an object of one key."""
    name, args, options = json.loads(description)[:3]
    function, unread = _function(name), iter(lanes)
    if function is None:
        raise ValueError(f"{name} is no function that spso calls")

    def restored(value: Any) -> Any:
        match value:
            case {"array": [shape, kind]}:
                array = Layout(shape, kind).array(unread)
                is_whole = kind == "i" and np.array_equal(array, np.rint(array))
                return (array != 0 if kind == "b" else array.astype(int) if is_whole else array)[()]
            case {"tuple": items}:
                return tuple(map(restored, items))
            case {"slice": items}:
                return slice(*map(restored, items))
            case list():
                return list(map(restored, value))
            case _:
                return value

    return function(*restored(args), **{key: restored(value) for key, value in options.items()})


def result_lanes(description: str, *lanes: Doubles) -> list[Doubles]:
    """The lanes of all that the call returns. The description's last entry has their layouts."""
    result = call(description, *lanes)
    arrays = [np.asarray(each) for each in (result if isinstance(result, tuple) else [result])]
    found: list[Doubles] = []
    for array, (shape, kind) in zip(arrays, json.loads(description)[3], strict=True):
        fits = all(n in (-1, given) for n, given in zip(shape, array.shape, strict=True))
        if not fits or (array.dtype.kind == "c" and kind != "c"):
            raise ValueError(f"it gives {array.dtype} values of shape {array.shape}, unlike before")
        found += Layout(shape, kind).lanes(array)
    return found
