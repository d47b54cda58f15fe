"""NumPy functions written in terms of those in functions.py. A new one goes here."""

import math
from typing import Any

import numpy as np

from spso.tracing import cells as cell_math
from spso.tracing.array import (
    Traced,
    array,
    call,
    cells_of,
    current_tape,
    refuse,
    unsupported,
    wrapped,
)
from spso.tracing.functions import axes_of, traces
from spso.tracing.tape import Step


@traces(np.linspace)
def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    fractions = np.linspace(0, 1, num, endpoint)
    return start + np.multiply.outer(fractions, array(stop) - start)


@traces(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = call(np.where, condition, choice, default)
    return default


@traces(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for function, limit in zip([np.maximum, np.minimum] * 2, (a_min, a_max, min, max), strict=True):
        a = a if limit is None else function(array(a), limit)
    return a


@traces(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    a, scale = array(a), 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale


@traces(np.nan_to_num)
def _nan_to_num(x: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x, largest = array(x), float(np.finfo(np.float32).max)
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return np.where(np.isfinite(x), x, np.where(np.isnan(x), nan, np.where(x > 0, high, low)))


@traces(np.isclose)
def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    a, b = array(a), array(b)
    return ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)) | (a == b)


traces(np.any)(lambda a, axis=None, **k: np.max(array(a) != 0, axis, **k))
traces(np.all)(lambda a, axis=None, **k: np.min(array(a) != 0, axis, **k))
traces(np.count_nonzero)(lambda a, axis=None, **k: np.sum(array(a) != 0, axis, **k))
traces(np.ptp)(lambda a, axis=None: np.max(array(a), axis) - np.min(array(a), axis))
traces(np.nansum)(lambda a, axis=None: np.sum(np.where(np.isnan(array(a)), 0, a), axis))
traces(np.sinc)(lambda x: np.where(array(x) == 0, 1, np.sin(np.pi * array(x)) / np.pi / x))
traces("expit")(lambda a: 1 / (1 + np.exp(-a)))
traces(np.divmod)(lambda a, b: (array(a) // b, array(a) % b))


def _count(a: Any, axis: Any) -> Any:
    """How many elements lie along the axes. It follows the rows of the data, unlike `len`."""
    tape, shape = current_tape(), cells_of(a).shape
    steps = [Step("count", detail=shape[index]) for index in axes_of(len(shape), axis)]
    return math.prod(Traced(cell_math.of_step(tape, tape.add(step))) for step in steps)


@traces(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(array(a), axis, keepdims=keepdims) / _count(a, axis)


@traces(np.var)
def _var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = (array(a) - _mean(a, axis, keepdims=True)) ** 2
    return np.sum(squares, axis, keepdims=keepdims) / (_count(a, axis) - ddof)


traces(np.std)(lambda *args, **options: np.sqrt(_var(*args, **options)))


@traces(np.average)
def _average(a: Any, axis: int | None = None, weights: Any = None) -> Any:
    if weights is None:
        return _mean(a, axis)
    a, weights = array(a), array(weights)
    if weights.ndim < a.ndim:
        a, axis = np.moveaxis(a, axis or 0, -1), -1
    return np.sum(a * weights, axis) / np.sum(weights, axis)


@traces(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    cells = np.moveaxis(cells_of(a), axis, 0)

    def edge(given: Any) -> Any:
        if given is None:
            return cells[:0]
        end = cells_of(given)
        return np.moveaxis(end, axis, 0) if end.ndim else np.full_like(cells[:1], end)

    a = Traced(np.concatenate([edge(prepend), cells, edge(append)]))
    for _ in range(n):
        a = a[1:] - a[:-1]
    return np.moveaxis(a, 0, axis)


@traces(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.moveaxis(array(y), axis, -1)
    if x is not None:
        dx = _diff(np.moveaxis(array(x), axis if cells_of(x).ndim > 1 else 0, -1))
    return np.sum(dx * (y[..., 1:] + y[..., :-1]), -1) / 2


@traces(np.interp)
def _interp(x: Any, xp: Any, fp: Any) -> Any:
    """The sum over the segments, of which all but one give zero."""
    x, xp, fp = array(x), array(xp), array(fp)
    at, start, end = x[..., None], xp[:-1], xp[1:]
    line = fp[:-1] + np.diff(fp) / np.diff(xp) * (at - start)
    inside = np.sum(np.where((at < start) | (at >= end), 0, line), -1)
    return np.where(x < xp[0], fp[0], np.where(x >= xp[-1], fp[-1], inside))


@traces(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x, (result, *rest) = array(x), array(p)
    for coefficient in rest:
        result = result * x + coefficient
    return result if rest else x * 0 + result


@traces(np.apply_along_axis)
def _apply_along_axis(function: Any, axis: int, a: Any, *args: Any, **options: Any) -> Any:
    def on_cells(lane: Any) -> Any:
        return cells_of(function(Traced(lane), *args, **options))

    return wrapped(np.apply_along_axis(on_cells, axis, cells_of(a)))


def _products(a: Any, b: Any) -> Any:
    """The sum of products along the last axis, which must have one length."""
    if a.cells.shape[-1] != b.cells.shape[-1]:
        raise ValueError(f"cannot multiply lengths {a.cells.shape[-1]} and {b.cells.shape[-1]}")
    return np.sum(a * b, -1)


@traces(np.matmul)
def _matmul(a: Any, b: Any) -> Any:
    a, b = array(a), array(b)
    if b.ndim == 1:
        return _products(a, b)
    columns = np.swapaxes(b, -1, -2)
    return (
        _products(a, columns)
        if a.ndim == 1
        else _products(a[..., None, :], columns[..., None, :, :])
    )


@traces(np.inner)
def _inner(a: Any, b: Any) -> Any:
    a, b = array(a), array(b)
    if not a.ndim or not b.ndim:
        return a * b
    return _products(a[(..., *[None] * (b.ndim - 1), slice(None))], b)


traces(np.dot)(lambda a, b: _inner(a, np.swapaxes(array(b), -1, -2) if cells_of(b).ndim > 1 else b))
traces(np.vdot)(lambda a, b: _products(array(a).ravel(), array(b).ravel()))
traces(np.vecdot)(lambda a, b: _products(array(a), array(b)))
traces(np.outer)(lambda a, b: np.multiply.outer(array(a).ravel(), array(b).ravel()))
traces(np.trace)(lambda a: np.sum(np.diagonal(array(a)), -1))


@traces(np.einsum)
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    inputs, arrow, kept = subscripts.replace(" ", "").partition("->")
    terms, letters = inputs.split(","), sorted(set(inputs) - {","})
    if "." in inputs or any(len(set(term)) < len(term) for term in terms):
        refuse(unsupported("np.einsum with an ellipsis or a diagonal"), operands)
    kept = kept if arrow else [letter for letter in letters if inputs.count(letter) == 1]
    order = [*kept, *(letter for letter in letters if letter not in kept)]
    product = 1.0
    for term, operand in zip(terms, operands, strict=True):
        factor = array(operand).transpose([term.index(c) for c in order if c in term])
        product = product * factor[tuple(slice(None) if c in term else None for c in order)]
    return np.sum(product, tuple(range(len(kept), len(order))))


@traces(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    kernel, signal = sorted((array(a), array(v)), key=lambda operand: operand.cells.size)
    overlap = kernel.cells.size - 1
    padding = {"full": overlap, "same": (overlap - overlap // 2, overlap // 2), "valid": 0}[mode]
    signal = np.pad(signal, padding)
    return sum(tap * signal[overlap - lag : -lag or None] for lag, tap in enumerate(kernel))


@traces(np.cross)
def _cross(a: Any, b: Any) -> Any:
    (a0, a1, a2), (b0, b1, b2) = (np.moveaxis(array(v), -1, 0) for v in (a, b))
    return call(np.stack, [a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], -1)


@traces(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = array(x)
    if ord not in (None, "fro") and len(axes_of(x.ndim, axis)) > 1:
        refuse(unsupported(f"np.linalg.norm of a matrix with ord={ord!r}"), x)
    if ord in (None, "fro", 2):
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axis, keepdims=keepdims)
    return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)
