"""Stand-ins for what NumPy's protocols cannot intercept: `math`, `np.array`, `min`, `float`...

While a function is traced, such names are replaced in the modules that it runs through. `numpy` and
`math` themselves are never changed, and in any other thread a stand-in acts as the real thing.
"""

import builtins
import contextlib
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from spso.tracing.array import Traced, array, call, concrete, unsupported, varies
from spso.tracing.blame import Namespace, is_traced_through
from spso.tracing.tape import active

_SAME_IN_NUMPY = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh degrees exp exp2 expm1 fabs
    floor fmod isfinite isinf isnan log10 log1p log2 pow radians sin sinh sqrt tan tanh trunc
"""
_MATH: dict[str, Callable[..., Any]] = {
    **{name: partial(call, getattr(np, name)) for name in _SAME_IN_NUMPY.split()},
    "log": lambda x, base=math.e: np.log(x) / np.log(base),
    "hypot": lambda *v: np.hypot(*v) if len(v) == 2 else np.linalg.norm(array(v)),
    "dist": lambda p, q: np.linalg.norm(array(p) - array(q)),
    "fsum": lambda terms: np.sum(array(terms)),
    "prod": math.prod,
}
_TAKE_ITERATORS = {math.fsum, math.prod, np.fromiter}
_patching = threading.RLock()


@contextlib.contextmanager
def watching(namespaces: dict[int, Namespace]) -> Iterator[None]:
    """Collects the globals of the code that runs inside, in this thread."""

    def on_call(frame: FrameType, event: str, argument: Any) -> None:
        namespaces[id(frame.f_globals)] = frame.f_globals

    debugger = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(debugger)


@contextlib.contextmanager
def standing_in(functions: Iterable[Any], visited: Iterable[Namespace]) -> Iterator[None]:
    """Puts the stand-ins in `visited`, and in the closures and defaults that `functions` reach."""
    namespaces = [namespace for namespace in visited if is_traced_through(namespace)]
    with _patching, contextlib.ExitStack() as undo:

        def replace(owner: Any, attribute: str, value: Any) -> None:
            undo.callback(setattr, owner, attribute, getattr(owner, attribute))
            setattr(owner, attribute, value)

        for function in _reachable(functions):
            for cell in _filled_cells(function):
                if (value := _stand_in(cell.cell_contents)) is not cell.cell_contents:
                    replace(cell, "cell_contents", value)
            if function.__defaults__:
                replace(function, "__defaults__", tuple(map(_stand_in, function.__defaults__)))
        for namespace in namespaces:
            for name, real in list(namespace.items()):
                if (value := _stand_in(real)) is not real:
                    undo.callback(namespace.__setitem__, name, real)
                    namespace[name] = value
            for name in _BUILTINS.keys() - namespace.keys():
                undo.callback(namespace.pop, name, None)
                namespace[name] = _BUILTINS[name]
        replace(builtins, "__import__", partial(_import, builtins.__import__, namespaces))
        yield


def _import(real: Any, namespaces: list[Namespace], *args: Any, **options: Any) -> Any:
    """Serves `import math` inside a function."""
    module = real(*args, **options)
    inside = active.get() and len(args) > 1 and any(args[1] is space for space in namespaces)
    return _stand_in(module) if inside else module


def _filled_cells(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            cell.cell_contents  # noqa: B018 - an empty cell raises
            yield cell


def _reachable(roots: Iterable[Any]) -> set[FunctionType]:
    found: set[FunctionType] = set()
    pending = list(roots)
    while pending:
        value = pending.pop()
        if type(value) is MethodType:
            pending.append(value.__func__)
        elif type(value) is partial:
            pending += [value.func, *value.args, *value.keywords.values()]
        elif type(value) is FunctionType and value not in found:
            found.add(value)
            pending += [cell.cell_contents for cell in _filled_cells(value)]
            pending += map(value.__globals__.get, value.__code__.co_names)
    return {function for function in found if is_traced_through(function.__globals__)}


def _stand_in(real: Any) -> Any:
    """The stand-in for a module or function of `numpy` or `math`; anything else as it is."""
    kind = type(real)
    if kind is ModuleType:
        return _module(real) if real.__name__ in ("math", "numpy", "numpy.linalg") else real
    if real is np.float64 or real is np.float32:
        return _float_type(real)
    if kind is np.ufunc or kind in (FunctionType, type(len), type(np.sum)):
        home = "numpy" if kind is np.ufunc else real.__module__
        if home == "math":
            return _Function(real, _call_math)
        if home in ("numpy", "numpy.linalg"):
            return _Function(real, call)
    return real


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(sys.modules[self.__name__], name))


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
    if varies(args) and real.__name__ in _MATH:
        return _MATH[real.__name__](*args, **options)
    return real(*concrete(args, unsupported(f"math.{real.__name__}")), **options)


def _extreme(real: Any, first: Any, *others: Any, **options: Any) -> Any:
    """The built-in `min` or `max`."""
    values = [first, *others] if others else first if isinstance(first, Traced) else list(first)
    if "key" in options or not varies(values):
        return real(values, **options)
    if not others:
        return (np.min if real is min else np.max)(array(values))
    best, *rest = values
    for value in rest:  # as in Python, a NaN after the first is passed over
        best = call(np.where, value < best if real is min else value > best, value, best)
    return best


def _quantifier(real: Any, items: Any) -> Any:
    """The built-in `any` or `all`."""
    items = items if isinstance(items, Traced) else list(items)
    return (np.any if real is any else np.all)(array(items)) if varies(items) else real(items)


def _isinstance(real: Any, value: Any, kinds: Any) -> bool:
    if type(value) is Traced and not real(value, kinds):
        value = np.empty(0) if value.ndim else np.float64(0)
    return real(value, kinds)


@cache
def _float_type(real: type) -> type:
    """A float type that lets traced values through, and still serves as a `dtype`."""

    class Alike(type):
        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real)

        def __eq__(cls, other: object) -> bool:
            return other is cls or other == real

        def __hash__(cls) -> int:
            return hash(real)

        def __getattr__(cls, name: str) -> Any:
            return getattr(real, name)

        def __call__(cls, *args: Any) -> Any:
            if not (active.get() and varies(args)):
                return real(*args)
            value = array(args[0]).astype(float)
            return value.item() if real is float else value

    return Alike(real.__name__, (), {"dtype": np.dtype(real)})


_BUILTINS = {
    "min": _Function(min, _extreme),
    "max": _Function(max, _extreme),
    "any": _Function(any, _quantifier),
    "all": _Function(all, _quantifier),
    "isinstance": _Function(isinstance, _isinstance),
    "float": _float_type(float),
}
