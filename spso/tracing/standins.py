"""Stand-ins for what NumPy's protocols cannot intercept: `math`, `np.array`, `min`, `float`...

In any thread but the one that traces, a stand-in acts as the real thing.
"""

import cmath
import math
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from spso.tracing.array import (
    Traced,
    array,
    call,
    cells_of,
    concrete,
    length,
    unsupported,
    varies,
)
from spso.tracing.control.exceptions import is_caught, may_raise
from spso.tracing.control.state import is_number
from spso.tracing.control.truths import selected, truth
from spso.tracing.forms.basic import as_python, elementwise
from spso.tracing.forms.complexes import joined
from spso.tracing.tape import active, current_tape

_SAME_IN_NUMPY = """
    acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh degrees exp exp2 expm1 fabs
    fmod isfinite isinf isnan ldexp log10 log1p log2 pow radians sin sinh sqrt tan tanh
"""
_MATH: dict[str, Callable[..., Any]] = {
    **{name: partial(call, getattr(np, name)) for name in _SAME_IN_NUMPY.split()},
    **{name: partial(elementwise, name) for name in ("erf", "erfc")},
    **{
        n: lambda x, n=n: Traced(cells_of(getattr(np, n)(x)), "i")
        for n in ("ceil", "floor", "trunc")
    },
    "log": lambda x, base=math.e: np.log(x) / np.log(base),
    "hypot": lambda *v: np.hypot(*v) if len(v) == 2 else np.linalg.norm(array(v)),
    "dist": lambda p, q: np.linalg.norm(array(p) - array(q)),
    "fsum": lambda terms: np.sum(array(terms)),
    "prod": lambda terms, start=1: start * np.prod(array(terms), 0),
    "phase": np.angle,
}
_POLES = {"log", "log2", "log10", "log1p", "atanh"}  # where math's infinity is a ValueError too
_TAKE_ITERATORS = {math.fsum, math.prod, np.fromiter}
_FUNCTION_TYPES = FunctionType, type(len), type(np.sum)


def stand_in(real: Any) -> Any:
    """The stand-in for a module or function of NumPy, SciPy or `math`; anything else as it is."""
    kind = type(real)
    if kind is ModuleType:
        is_ours = real.__name__ in ("math", "cmath", "numpy", "numpy.linalg")
        return _module(real) if is_ours or real.__name__.partition(".")[0] == "scipy" else real
    if real is np.float64 or real is np.float32:
        return _number_type(real)
    if kind is np.ufunc or kind in _FUNCTION_TYPES:
        home = "numpy" if kind is np.ufunc else str(real.__module__)
        if home in ("math", "cmath"):
            return _Function(real, _call_math)
        if home in ("numpy", "numpy.linalg") or home.startswith("scipy."):
            return _Function(real, call)
    return real


def called(function: Any) -> Any:
    """The stand-in for a built-in function that rewritten code calls; anything else as it is."""
    name = getattr(function, "__name__", None)
    is_builtin = isinstance(name, str) and getattr(sys.modules["builtins"], name, None) is function
    return (BUILTINS | _WHEN_CALLED).get(name or "", function) if is_builtin else function


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return stand_in(getattr(sys.modules[self.__name__], name))


@cache
def _module(real: ModuleType) -> ModuleType:
    return _Module(real.__name__)


class _Function:
    def __init__(self, real: Any, traced: Callable[..., Any]) -> None:
        self._real, self._traced = real, traced

    def __call__(self, *args: Any, **options: Any) -> Any:
        if active.get() is None:
            return self._real(*args, **options)
        if self._real in _TAKE_ITERATORS and args and isinstance(args[0], Iterator):
            args = list(args[0]), *args[1:]
        return self._traced(self._real, *args, **options)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._real, name)
        return _Function(member, call) if name in ("reduce", "accumulate", "outer") else member


def _call_math(real: Any, *args: Any, **options: Any) -> Any:
    name = real.__name__
    if not (varies(args) and name in _MATH):
        return real(*concrete(args, unsupported(f"{real.__module__}.{name}")), **options)
    if real is getattr(cmath, name, None):
        return as_python(_MATH[name](*(array(value).astype(complex) for value in args)))
    result = as_python(_MATH[name](*args, **options))
    if is_caught(ValueError):
        failed = ~np.isfinite(result) if name in _POLES else np.isnan(result)
        may_raise(ValueError("math domain error"), failed & ~np.any(np.isnan(array(args))))
    if is_caught(OverflowError) and name not in _POLES:
        may_raise(OverflowError("math range error"), np.isinf(result))
    return result


def _extreme(real: Any, first: Any, *others: Any, **options: Any) -> Any:
    """The built-in `min` or `max`."""
    values = [first, *others] if others else first if isinstance(first, Traced) else list(first)
    if "key" in options or not varies(values) or not _are_scalars(values):
        return real(values, **options)
    if not others:
        return (np.min if real is min else np.max)(array(values))
    best, *rest = values
    for value in rest:  # as in Python, a NaN after the first is passed over
        best = selected(value < best if real is min else value > best, value, best)
    return best


def _are_scalars(values: Any) -> bool:
    if isinstance(values, Traced):
        return values.ndim == 1
    return all(is_number(value) and not getattr(value, "ndim", 0) for value in values)


def _sum(real: Any, items: Any, /, start: Any = 0) -> Any:
    items = items if isinstance(items, Traced) else list(items)
    if not (varies(items) and _are_scalars(items)):
        return real(items, start)
    total = np.sum(array(items))
    return total if type(start) is int and not start else start + total


def _sorted(real: Any, items: Any, /, key: Any = None, reverse: bool = False) -> Any:
    items = list(items)
    if key or not (varies(items) and _are_scalars(items)):
        return real(items, key=key, reverse=reverse)
    return list(np.sort(array(items)))[:: -1 if reverse else 1]


def _quantifier(real: Any, items: Any) -> Any:
    """The built-in `any` or `all`."""
    kept = []
    for item in items:
        if not varies(item) and bool(item) == (real is any):
            return real is any
        kept += [item] * varies(item)
    return as_python((np.any if real is any else np.all)(array(kept))) if kept else real is all


def _len(real: Any, value: Any) -> Any:
    if isinstance(value, Traced) and value.ndim:
        return length(value, 0)
    if loop := current_tape().loop:
        loop.check_length(value)
    return real(value)


def _isinstance(real: Any, value: Any, kinds: Any) -> bool:
    if type(value) is Traced and not real(value, kinds):
        like = np.zeros(value.ndim * (0,), value.dtype)
        value = like.item() if value.python else like[()]
    return real(value, kinds)


def _complex(real: Any, *parts: Any) -> Any:
    if not varies(parts):
        return real(*parts)
    return as_python(joined(*parts) if parts[1:] else array(parts[0]).astype(complex))


@cache
def _number_type(real: type) -> type:
    """A type of number that lets traced values through, and still serves as a `dtype`."""

    class Alike(type):
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real)

        def __eq__(cls, other: object) -> bool:
            return other is cls or other == real

        def __hash__(cls) -> int:
            return hash(real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

        def __call__(cls, *args: Any, **options: Any) -> Any:
            if not (active.get() and varies(args)):
                return real(*args, **options)
            value = array(array(args[0]).astype(real))
            return value.item() if real in (float, int) else value

    return Alike(real.__name__, (), {"dtype": np.dtype(real)})


BUILTINS = {
    "min": _Function(min, _extreme),
    "max": _Function(max, _extreme),
    "sum": _Function(sum, _sum),
    "sorted": _Function(sorted, _sorted),
    "any": _Function(any, _quantifier),
    "all": _Function(all, _quantifier),
    "len": _Function(len, _len),
    "isinstance": _Function(isinstance, _isinstance),
    "float": _number_type(float),
}
# These are types that code also compares and subclasses, so their names are left as they are.
_WHEN_CALLED = {
    "list": _Function(list, lambda real, items=(): real(iter(items))),  # which hides the length
    "tuple": _Function(tuple, lambda real, items=(): real(iter(items))),
    "int": _number_type(int),
    "bool": _Function(bool, lambda real, value=False: as_python(truth(value))),
    "complex": _Function(complex, _complex),
}
