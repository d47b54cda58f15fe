"""NumPy functions written in terms of those in basic.py. A new one goes here."""

import math
import operator
from functools import reduce
from typing import Any

import numpy as np

from spso.tracing.array import Traced, array, call, cells_of, kind_of, length, wrapped
from spso.tracing.forms.basic import axes_of, traces


@traces(np.linspace)
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    fractions = call(np.arange, num) / call(np.maximum, num - endpoint, 1)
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
def _nan_to_num(
    x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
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
traces(np.angle)(
    lambda z, deg=False: (
        np.arctan2(np.imag(array(z)), array(z).real) * (180 / math.pi if deg else 1)
    )
)
traces(np.ldexp)(lambda a, n: a * np.exp2(array(n)))
traces(np.divmod)(lambda a, b: (array(a) // b, array(a) % b))


def _count(a: Any, axis: Any) -> Any:
    """How many elements lie along the axes."""
    a = array(a)
    return reduce(operator.mul, [length(a, each) for each in axes_of(a.ndim, axis)] or [1])


@traces(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(array(a), axis, keepdims=keepdims) / _count(a, axis)


def squared(a: Any) -> Any:
    """The squares of the magnitudes."""
    return abs(a) ** 2 if kind_of(a) == "c" else a * a


@traces(np.var)
def _var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = squared(array(a) - _mean(a, axis, keepdims=True))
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

    kind = kind_of([each for each in (prepend, a, append) if each is not None])
    a = Traced(np.concatenate([edge(prepend), cells, edge(append)]), kind)
    for _ in range(n):
        a = array(a[1:] != a[:-1] if kind == "b" else a[1:] - a[:-1])
    return np.moveaxis(a, 0, axis)


@traces(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = np.moveaxis(array(y), axis, -1)
    if x is not None:
        dx = _diff(np.moveaxis(array(x), axis if cells_of(x).ndim > 1 else 0, -1))
    return np.sum(dx * (y[..., 1:] + y[..., :-1]), -1) / 2


@traces(np.gradient)
def _gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    axes = axes_of(cells_of(f).ndim, axis)
    spacings = spacings if len(spacings) == len(axes) else (spacings or (1.0,)) * len(axes)
    found = [_slopes(f, *each) for each in zip(spacings, axes, strict=True)]
    return tuple(found) if len(found) > 1 else found[0]


def _slopes(f: Any, spacing: Any, axis: int) -> Any:
    """Of second order inside, and of first order at the two ends."""
    f = np.moveaxis(array(f), axis, -1)
    if cells_of(spacing).ndim:
        gaps = _diff(spacing)
        slopes, before, after = _diff(f) / gaps, gaps[:-1], gaps[1:]
        inner = (after * slopes[..., :-1] + before * slopes[..., 1:]) / (before + after)
        ends = slopes[..., 0], slopes[..., -1]
    else:
        inner = (f[..., 2:] - f[..., :-2]) / (2 * spacing)
        ends = (f[..., 1] - f[..., 0]) / spacing, (f[..., -1] - f[..., -2]) / spacing
    first, last = (array(end)[..., None] for end in ends)
    return np.moveaxis(array(call(np.concatenate, [first, inner, last], -1)), -1, axis)


@traces(np.polyval)
def _polyval(p: Any, x: Any) -> Any:
    x, (result, *rest) = array(x), array(p)
    for coefficient in rest:
        result = result * x + coefficient
    return result if rest else x * 0 + result


@traces(np.apply_along_axis)
def _apply_along_axis(function: Any, axis: int, a: Any, *args: Any, **options: Any) -> Any:
    def on_cells(lane: Any) -> Any:
        return cells_of(function(Traced(lane, kind_of(a)), *args, **options))

    return wrapped(np.apply_along_axis(on_cells, axis, cells_of(a)))


@traces(np.convolve)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    kernel, signal = sorted((array(a), array(v)), key=lambda operand: operand.cells.size)
    overlap = kernel.cells.size - 1
    padding = {"full": overlap, "same": (overlap - overlap // 2, overlap // 2), "valid": 0}[mode]
    signal = np.pad(signal, padding)
    return sum(tap * signal[overlap - lag : -lag or None] for lag, tap in enumerate(kernel))
