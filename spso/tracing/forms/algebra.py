"""Linear algebra: products and norms of any size, and the solving of small systems."""

from typing import Any

import numpy as np

from spso.tracing.array import (
    array,
    call,
    cells_of,
    is_in_trip,
    refuse,
    sources_of,
    unsupported,
    varies,
)
from spso.tracing.control.exceptions import is_caught, may_raise
from spso.tracing.forms.basic import axes_of, traces
from spso.tracing.forms.formulas import squared
from spso.tracing.forms.sorting import short_axis

_LARGEST_SYSTEM = 12


def _products(a: Any, b: Any) -> Any:
    """The sum of products along the last axis, which must have one length."""
    if a.cells.shape[-1] != b.cells.shape[-1]:
        raise ValueError(f"cannot multiply lengths {a.cells.shape[-1]} and {b.cells.shape[-1]}")
    return np.any(a & b, -1) if a.kind == b.kind == "b" else np.sum(_nonzero(a, b), -1)


def _nonzero(a: Any, b: Any) -> Any:
    """`a * b`, without the operators for the zeros of a small constant matrix, such as weights."""
    product = array(a * b)
    for factor in a, b:
        if not varies(factor) and factor.ndim > 1 and factor.cells.size <= _LARGEST_SYSTEM**2:
            is_sparse = np.count_nonzero(factor.cells) <= factor.cells.size / 2
            product.cells[is_sparse & np.broadcast_to(factor.cells == 0, product.cells.shape)] = 0
    return product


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


def _conjugate(a: Any) -> Any:
    return array(np.conjugate(array(a))) if array(a).kind == "c" else array(a)


traces(np.dot)(lambda a, b: _inner(a, np.swapaxes(array(b), -1, -2) if cells_of(b).ndim > 1 else b))
traces(np.vdot)(lambda a, b: _products(_conjugate(a).ravel(), array(b).ravel()))
traces(np.vecdot)(lambda a, b: _products(_conjugate(a), array(b)))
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


@traces(np.cross)
def _cross(a: Any, b: Any) -> Any:
    (a0, a1, a2), (b0, b1, b2) = (np.moveaxis(array(v), -1, 0) for v in (a, b))
    return call(np.stack, [a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], -1)


@traces(np.linalg.norm, "scipy.linalg.norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = array(x)
    if ord not in (None, "fro") and len(axes_of(x.ndim, axis)) > 1:
        refuse(unsupported(f"np.linalg.norm of a matrix with ord={ord!r}"), x)
    if ord in (None, "fro", 2):
        return np.sqrt(np.sum(squared(x), axis, keepdims=keepdims))
    if ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axis, keepdims=keepdims)
    if ord == 0:
        return np.sum(x != 0, axis, keepdims=keepdims)
    return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def _rows(name: str, a: Any) -> list[list[Any]]:
    """A square matrix, or a stack of them, by row and column."""
    rows = short_axis(name, a, -2, _LARGEST_SYSTEM)
    return [list(np.moveaxis(row, -1, 0)) for row in rows]


def _eliminate(rows: list[list[Any]]) -> Any:
    """Gaussian elimination with partial pivoting, in place. Returns the sign of the exchanges."""
    sign: Any = 1.0
    for k in range(len(rows)):
        for i in range(k + 1, len(rows)):
            if not cells_of(rows[i][k]).any():
                continue
            swap = _size(rows[i][k]) > _size(rows[k][k])
            pairs = list(zip(rows[k][k:], rows[i][k:], strict=True))
            rows[k][k:] = [call(np.where, swap, b, a) for a, b in pairs]
            rows[i][k:] = [call(np.where, swap, a, b) for a, b in pairs]
            sign = call(np.where, swap, -sign, sign)
        # A column of zeros needs no elimination, and a determinant must come out as 0.
        inverse = 1 / call(np.where, rows[k][k] == 0, 1, rows[k][k])
        for row in rows[k + 1 :]:
            if cells_of(row[k]).any():
                factor = row[k] * inverse
                pairs = zip(row[k + 1 :], rows[k][k + 1 :], strict=True)
                row[k + 1 :] = [a - factor * b for a, b in pairs]
    return sign


def _size(z: Any) -> Any:
    return abs(z.real) + abs(z.imag)


@traces(np.linalg.solve, "scipy.linalg.solve")
def _solve(a: Any, b: Any) -> Any:
    a, b = array(a), array(b)
    if not (sources_of(a).point or is_in_trip(a)):
        return call(np.linalg.inv, a) @ b  # that is worked out once, in float64
    rows, sides = _rows("np.linalg.solve", a), np.moveaxis(b[:, None] if b.ndim == 1 else b, -2, 0)
    rows = [[*row, *np.moveaxis(side, -1, 0)] for row, side in zip(rows, sides, strict=True)]
    _eliminate(rows)
    size = len(rows)
    solution: list[list[Any]] = [[]] * size
    for k in reversed(range(size)):
        if is_caught(np.linalg.LinAlgError):
            may_raise(np.linalg.LinAlgError("Singular matrix"), np.any(rows[k][k] == 0))
        inverse, known = 1 / rows[k][k], rows[k][size:]
        for j in range(k + 1, size):
            known = [a - rows[k][j] * b for a, b in zip(known, solution[j], strict=True)]
        solution[k] = [each * inverse for each in known]
    found = np.moveaxis(array(solution), (0, 1), (-2, -1))
    return found[..., 0] if b.ndim == 1 else found


@traces(np.linalg.inv, "scipy.linalg.inv")
def _inv(a: Any) -> Any:
    return _solve(a, np.eye(len(_rows("np.linalg.inv", a))))


@traces(np.linalg.det, "scipy.linalg.det")
def _det(a: Any) -> Any:
    match rows := _rows("np.linalg.det", a):
        case [[a, b], [c, d]]:
            return a * d - b * c
        case [[a, b, c], [d, e, f], [g, h, i]]:
            return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    product = _eliminate(rows)
    for k, row in enumerate(rows):
        product = product * row[k]
    return product
