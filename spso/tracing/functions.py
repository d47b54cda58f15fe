"""The NumPy functions that are traced directly: elementwise, reducing and rearranging ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from spso.tracing import cells as cell_math
from spso.tracing.array import (
    FUNCTIONS,
    REARRANGEMENTS,
    Traced,
    array,
    call,
    cells_of,
    concrete,
    current_tape,
    is_truth,
    refuse,
    unsupported,
    varies,
    wrapped,
)
from spso.tracing.composites import ELEMENTWISE, TESTS

_ON_TRUTHS = {"add": "logical_or", "multiply": "logical_and"}
_KEEP_TRUTHS = {"minimum", "maximum", "absolute"}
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


def traces(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(traced_form: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(functions, traced_form))
        return traced_form

    return register


def _elementwise(name: str, *operands: Any, dtype: Any = None) -> Any:
    truths = all(map(is_truth, operands[name == "where" :]))
    name = _ON_TRUTHS.get(name, name) if truths else name
    cells = cell_math.elementwise(current_tape(), name, [cells_of(value) for value in operands])
    return wrapped(cells, name in TESTS or (truths and name in {*_KEEP_TRUTHS, "where"}))


def _bitwise(name: str, *operands: Any) -> Any:
    if not all(map(is_truth, operands)):
        refuse("&, |, ^ and ~ need comparisons in brackets, as in (a > 0) & (b < 1)", operands)
    return _elementwise(name, *operands)


def _reduce(
    name: str,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
) -> Any:
    cells = cells_of(a)
    axes = axes_of(cells.ndim, axis)
    cells = cell_math.reduce(current_tape(), name, cells, axes)
    result = wrapped(
        cells if keepdims else cells.squeeze(axes), name in _KEEP_TRUTHS and is_truth(a)
    )
    return result if initial is None else _elementwise(name, initial, result)


def _scan(name: str, a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    cells = cells_of(a).ravel() if axis is None else cells_of(a)
    return wrapped(cell_math.scan(current_tape(), name, cells, axis or 0))


def axes_of(ndim: int, axis: Any) -> tuple[int, ...]:
    return normalize_axis_tuple(range(ndim) if axis is None else axis, ndim)


def _outer(function: Any, a: Any, b: Any) -> Any:
    return call(function, array(a)[(..., *[None] * cells_of(b).ndim)], b)


def _move(function: Any, a: Any, *args: Any, **options: Any) -> Any:
    options = {key: concrete(value) for key, value in options.items()}
    moved = function(cells_of(a), *concrete(args), **options)
    if isinstance(moved, list):
        return [wrapped(part, is_truth(a)) for part in moved]
    return wrapped(moved, is_truth(a))


def _join(function: Any, arrays: Any, *args: Any, dtype: Any = None, **options: Any) -> Any:
    return wrapped(function([cells_of(a) for a in arrays], *args, **options), is_truth(arrays))


def _register_families() -> None:
    for name in ELEMENTWISE:
        function = getattr(np, name)
        FUNCTIONS[function] = partial(_elementwise, name)
        if getattr(function, "nin", 0) == 2:
            FUNCTIONS[function.outer] = partial(_outer, function)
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


_register_families()


def _astype(a: Any, dtype: Any, copy: bool | None = True) -> Any:
    kind = np.dtype(dtype).kind if dtype is not None else "O"
    if kind in "iu" and not varies(a):
        return concrete(a).astype(dtype)
    if kind == "b":
        return a != 0
    if kind in "iu" and not is_truth(a):
        return call(np.trunc, a)
    if kind not in "fiuO":
        refuse(unsupported(f"the type {np.dtype(dtype)}"), a)
    return wrapped(a.cells.copy() if copy else a.cells, a.truth and kind == "O")


def _array(a: Any, dtype: Any = None, *, copy: bool | None = True, ndmin: int = 0, **_: Any) -> Any:
    a = array(a)
    return _astype(Traced(a.cells[(None,) * (ndmin - a.ndim) + (...,)], a.truth), dtype, copy)


def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Any:
    return _array(a, dtype, copy=copy)


REARRANGEMENTS[np.astype] = _astype
REARRANGEMENTS |= dict.fromkeys([np.asarray, np.asanyarray, np.ascontiguousarray], _asarray)
REARRANGEMENTS[np.shape] = lambda a: array(a).shape
REARRANGEMENTS[np.size] = lambda a, axis=None: array(a).size if axis is None else np.shape(a)[axis]
FUNCTIONS[np.array] = _array
FUNCTIONS[np.fromiter] = lambda items, dtype, count=-1: _array(list(items), dtype)
FUNCTIONS[np.ndim] = lambda a: cells_of(a).ndim
FUNCTIONS[np.isscalar] = lambda a: isinstance(a, Traced) and not a.ndim
FUNCTIONS[np.iterable] = lambda a: cells_of(a).ndim > 0
FUNCTIONS[np.result_type] = lambda *_: np.dtype(float)
FUNCTIONS[np.real] = array
FUNCTIONS[np.append] = lambda a, b, axis=None: _join(np.concatenate, [a, b], axis=axis)
FUNCTIONS[np.insert] = lambda a, at, b, axis=None: wrapped(
    np.insert(cells_of(a), concrete(at), cells_of(b), axis)
)


@traces(np.pad)
def _pad(a: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    if (
        mode not in ("constant", "edge", "reflect", "symmetric", "wrap")
        or "reflect_type" in options
    ):
        refuse(unsupported(f"np.pad with mode={mode!r}"), a)
    return _move(np.pad, a, pad_width, mode, **options)


@traces(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return wrapped(np.full(concrete(shape), cells_of(fill_value)), is_truth(fill_value))


@traces(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    cells = np.full(cells_of(a).shape if shape is None else shape, cells_of(fill_value))
    return wrapped(cells, is_truth(a) if dtype is None else np.dtype(dtype) == np.bool_)


traces(np.zeros_like, np.empty_like)(lambda a, *args, **k: _full_like(a, 0, *args, **k))
traces(np.ones_like)(lambda a, *args, **k: _full_like(a, 1, *args, **k))


@traces(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    if len(choices) != 2:
        refuse("indices cannot depend on x; write np.where(condition, a, b)", condition)
    return _elementwise("where", condition, *choices)
