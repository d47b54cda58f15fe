"""The NumPy functions that are traced directly: elementwise, reducing and rearranging ones."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from spso.program.composites import ELEMENTWISE, TESTS
from spso.tracing import vectors
from spso.tracing.array import (
    FUNCTIONS,
    INTEGER,
    REARRANGEMENTS,
    Form,
    Special,
    Traced,
    array,
    call,
    cells_of,
    concrete,
    kind_of,
    refuse,
    sources_of,
    unsupported,
    varies,
    widest,
    wrapped,
)
from spso.tracing.control.exceptions import is_caught, may_raise
from spso.tracing.forms import complexes
from spso.tracing.tape import current_tape

_ON_TRUTHS = {"add": "logical_or", "multiply": "logical_and"}
_KEEP_TRUTHS = {"minimum", "maximum", "fmin", "fmax", "absolute", "where"}
_KEEP_INTEGERS = _KEEP_TRUTHS | {"add", "subtract", "multiply", "floor_divide", "remainder", "fmod"}
_KEEP_INTEGERS |= {"negative", "positive", "square", "power", "sign"}
_BITWISE = {
    np.bitwise_and: "logical_and",
    np.bitwise_or: "logical_or",
    np.bitwise_xor: "logical_xor",
    np.invert: "logical_not",
}
_MOVE_ELEMENTS = """
    array_split atleast_1d atleast_2d broadcast_to copy delete diag diagonal expand_dims flip fliplr
    flipud hsplit moveaxis ravel repeat reshape roll split squeeze swapaxes take tile transpose
    tril triu vsplit
"""


def traces(*functions: Any) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        FUNCTIONS.update(dict.fromkeys(functions, form))
        return form

    return register


def axes_of(ndim: int, axis: Any) -> tuple[int, ...]:
    return normalize_axis_tuple(range(ndim) if axis is None else axis, ndim)


def elementwise(name: str, *operands: Any, dtype: Any = None) -> Any:
    kind = widest(*map(kind_of, operands[name == "where" :]))
    if kind == "c":
        if name not in complexes.ELEMENTWISE:
            refuse(unsupported(f"np.{name} of complex numbers"), operands)
        return complexes.ELEMENTWISE[name](*map(array, operands))
    kind = kind if dtype is None else widest(kind, kind_of(np.empty(0, dtype)))
    name = _ON_TRUTHS.get(name, name) if kind == "b" else name
    tape = current_tape()
    cells = vectors.elementwise(tape, name, [cells_of(value) for value in operands])
    if name in TESTS or (kind == "b" and name in _KEEP_TRUTHS):
        return wrapped(cells, "b")
    result = wrapped(cells, "i" if kind != "f" and name in _KEEP_INTEGERS else "f")
    if tape.catchers and "raise" in np.geterr().values() and is_caught(FloatingPointError):
        may_raise(FloatingPointError(), _trapped(result))
    return result


def _trapped(result: Any) -> Any:
    """Whether `np.errstate` makes an exception of some element."""
    raises = {name for name, action in np.geterr().items() if action == "raise"}
    with np.errstate(all="ignore"):
        invalid = "invalid" in raises and np.any(np.isnan(result))
        return np.logical_or(
            invalid, bool(raises & {"divide", "over"}) and np.any(np.isinf(result))
        )


def _python_operator(ufunc: np.ufunc, *operands: Any) -> Any:
    """Unlike NumPy's, Python's truths are integers, and its division by zero raises."""
    if ufunc is np.invert:
        return -1 - operands[0]
    if ufunc not in _BITWISE:
        operands = tuple(Traced(cells_of(each), widest(kind_of(each), "i")) for each in operands)
    if ufunc in (np.divide, np.floor_divide, np.remainder) and is_caught(ZeroDivisionError):
        may_raise(ZeroDivisionError(), operands[1] == 0)
    result = call(ufunc, *operands)
    return tuple(map(as_python, result)) if isinstance(result, tuple) else as_python(result)


def as_python(value: Any) -> Any:
    return wrapped(cells_of(value), kind_of(value), python=True)


def _bitwise(name: str, *operands: Any) -> Any:
    if kind_of(operands) != "b":
        refuse("&, |, ^ and ~ need comparisons in brackets, as in (a > 0) & (b < 1)", operands)
    return elementwise(name, *operands)


def _reduce(
    name: str,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
) -> Any:
    a = array(a)
    axes = axes_of(a.ndim, axis)
    if a.kind != "c":
        cells = vectors.reduce(current_tape(), name, a.cells, axes)
    elif name == "add":
        sums = (call(np.sum, part, axes, keepdims=True) for part in (a.real, a.imag))
        cells = cells_of(complexes.joined(*sums))
    else:
        cells = a.cells
        for each in axes:
            cells = cells_of(_scan(name, Traced(cells), each)).take([-1], each)
    result = wrapped(cells if keepdims else cells.squeeze(axes), _combined_kind(name, a))
    return result if initial is None else call(getattr(np, name), initial, result)


def _scan(name: str, a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    a, axis = array(a).ravel() if axis is None else array(a), axis or 0
    if a.kind != "c":
        return wrapped(vectors.scan(current_tape(), name, a.cells, axis), _combined_kind(name, a))
    if name == "add":
        return complexes.joined(call(np.cumsum, a.real, axis), call(np.cumsum, a.imag, axis))
    partials = accumulate(np.moveaxis(a, axis, 0), partial(call, getattr(np, name)))
    return np.moveaxis(array(list(partials)), 0, axis)


def _combined_kind(name: str, a: Traced) -> str:
    return a.kind if name in _KEEP_TRUTHS else widest(a.kind, "i")


def _outer(function: Any, a: Any, b: Any) -> Any:
    return call(function, array(a)[(..., *[None] * cells_of(b).ndim)], b)


def _move(function: Any, a: Any, *args: Any, **options: Any) -> Any:
    options = {key: concrete(value, INTEGER) for key, value in options.items()}
    moved = function(cells_of(a), *concrete(args, INTEGER), **options)
    if isinstance(moved, list):
        return [wrapped(part, kind_of(a)) for part in moved]
    return wrapped(moved, kind_of(a))


def _join(function: Any, arrays: Any, *args: Any, dtype: Any = None, **options: Any) -> Any:
    return wrapped(function([cells_of(a) for a in arrays], *args, **options), kind_of(arrays))


def _blank(function: Any, *args: Any, **options: Any) -> Any:
    """An array of constants whose shape is traced."""
    options = {key: concrete(value, INTEGER) for key, value in options.items()}
    return call(function, *concrete(args, INTEGER), **options)


def _register_families() -> None:
    for name in ELEMENTWISE:
        function = getattr(np, name, f"scipy.special.{name}")
        FUNCTIONS[function] = partial(elementwise, name)
        if getattr(function, "nin", 0) == 2:
            FUNCTIONS[getattr(np, name).outer] = partial(_outer, function)
    for function, name in _BITWISE.items():
        FUNCTIONS[function] = partial(_bitwise, name)
    for function, reductions, scans in (
        (np.add, [np.sum], [np.cumsum]),
        (np.multiply, [np.prod], [np.cumprod]),
        (np.minimum, [np.min, np.amin], []),
        (np.maximum, [np.max, np.amax], []),
    ):
        name = function.__name__
        traces(*reductions)(partial(_reduce, name))
        traces(*scans)(partial(_scan, name))
        FUNCTIONS[function.reduce] = lambda a, axis=0, name=name, **k: _reduce(name, a, axis, **k)
        FUNCTIONS[function.accumulate] = lambda a, axis=0, name=name: _scan(name, a, axis)
    for name in _MOVE_ELEMENTS.split():
        REARRANGEMENTS[getattr(np, name)] = partial(_move, getattr(np, name))
    for function in np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack, np.dstack:
        FUNCTIONS[function] = partial(_join, function)
    for function in np.zeros, np.ones, np.eye, np.identity:
        FUNCTIONS[function] = partial(_blank, function)


_register_families()


def _astype(a: Any, dtype: Any, copy: bool | None = True) -> Any:
    a = array(a)
    kind = a.kind if dtype is None or np.dtype(dtype) == object else np.dtype(dtype).kind
    if kind in "iu" and not varies(a):
        return concrete(a).astype(dtype or int)
    if kind == "b" and a.kind != "b":
        return a != 0
    if kind not in "bfiuc":
        refuse(unsupported(f"the type {np.dtype(dtype)}"), a)
    # Data that came as integers may have fractions on another run.
    if kind in "iu" and dtype is not None and (a.kind in "fc" or sources_of(a).values):
        return wrapped(cells_of(call(np.trunc, a.real)), "i")
    cells = a.cells.astype(complex, copy=False) if kind == "c" else a.cells.real
    return wrapped(cells.copy() if copy else cells, kind.replace("u", "i"))


def _array(a: Any, dtype: Any = None, *, copy: bool | None = True, ndmin: int = 0, **_: Any) -> Any:
    a = array(a)
    return _astype(Traced(a.cells[(None,) * (ndmin - a.ndim) + (...,)], a.kind), dtype, copy)


def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Any:
    return _array(a, dtype, copy=copy)


Special.python_operator = _python_operator
REARRANGEMENTS[np.astype] = _astype
REARRANGEMENTS |= dict.fromkeys([np.asarray, np.asanyarray, np.ascontiguousarray], _asarray)
REARRANGEMENTS[np.shape] = lambda a: array(a).shape
REARRANGEMENTS[np.size] = lambda a, axis=None: array(a).size if axis is None else np.shape(a)[axis]
FUNCTIONS[np.array] = _array
FUNCTIONS[np.empty] = partial(_blank, np.zeros)
FUNCTIONS[np.fromiter] = lambda items, dtype, count=-1: _array(list(items), dtype)
FUNCTIONS[np.ndim] = lambda a: cells_of(a).ndim
FUNCTIONS[np.isscalar] = lambda a: isinstance(a, Traced) and not a.ndim
FUNCTIONS[np.iterable] = lambda a: cells_of(a).ndim > 0
FUNCTIONS[np.iscomplexobj] = lambda a: kind_of(a) == "c"
FUNCTIONS[np.isrealobj] = lambda a: kind_of(a) != "c"
FUNCTIONS[np.result_type] = lambda *given: np.result_type(
    *(each.dtype if isinstance(each, Traced) else each for each in given)
)
FUNCTIONS[np.real] = lambda a: array(a).real
FUNCTIONS[np.imag] = lambda a: array(a).imag if kind_of(a) == "c" else np.zeros_like(array(a))
FUNCTIONS[np.append] = lambda a, b, axis=None: _join(np.concatenate, [a, b], axis=axis)
FUNCTIONS[np.insert] = lambda a, at, b, axis=None: wrapped(
    np.insert(cells_of(a), concrete(at, INTEGER), cells_of(b), axis), kind_of(a)
)


@traces(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = None, where: Any = True) -> None:
    array(dst)[...] = src if where is True else call(np.where, where, src, dst)


@traces(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    np.fill_diagonal(cells_of(a), cells_of(val))


@traces(np.pad)
def _pad(a: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    moves = mode in ("constant", "edge", "reflect", "symmetric", "wrap")
    if not moves or "reflect_type" in options:
        refuse(unsupported(f"np.pad with mode={mode!r}"), a)
    return _move(np.pad, a, pad_width, mode, **options)


@traces(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    cells = np.full(concrete(shape, INTEGER), cells_of(fill_value))
    return _astype(Traced(cells, kind_of(fill_value)), dtype)


@traces(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    like = array(a)
    filled = _full(like.cells.shape if shape is None else shape, fill_value, dtype or float)
    if dtype is None and like.kind in "bc":
        return array(_full(np.shape(cells_of(filled)), fill_value, like.dtype))
    return array(filled) if cells_of(filled).ndim else filled


traces(np.zeros_like, np.empty_like)(lambda a, *args, **k: _full_like(a, 0, *args, **k))
traces(np.ones_like)(lambda a, *args, **k: _full_like(a, 1, *args, **k))


@traces(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    if len(choices) != 2:
        refuse("a number of indices cannot depend on x; write np.where(condition, a, b)", condition)
    return elementwise("where", condition, *choices)
