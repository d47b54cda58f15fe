"""Every operation on float32 and bool arrays, with the same bits on any CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.golden import elementary
from spso.spec.binary32 import Floats
from spso.spec.operations import Op

_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal


def apply(op: Op, *operands: Any) -> NDArray[Any]:
    """`op` of the operands, broadcast. A NaN may have any sign and payload."""
    with np.errstate(all="ignore"):
        return FUNCTIONS[op](*operands)


def _copysign(a: Floats, b: Floats) -> Floats:
    """CPUs differ in the sign that they give a NaN, so every NaN counts as positive."""
    return np.copysign(a, np.where(np.isnan(b), np.float32(1), b))


def _minimum(a: Floats, b: Floats) -> Floats:
    """NumPy's own chooses between +0 and -0 as the CPU does."""
    return np.where((b < a) | np.isnan(b), b, a)


def _maximum(a: Floats, b: Floats) -> Floats:
    return np.where((b > a) | np.isnan(b), b, a)


def _short_multiply(a: Floats, b: Floats) -> Floats:
    exact = np.multiply(_coarse(a), _coarse(b), dtype=np.float64)
    cut = (exact.view(np.int64) & -1 << 29).view(np.float64)  # leaves 24 of its 53 bits
    return np.where(np.abs(cut) < _SMALLEST_NORMAL, 0, cut.astype(np.float32))


def _coarse(x: Floats) -> Floats:
    """Cut to 16 significant bits, or to zero if subnormal."""
    words = x.view(np.int32)
    return ((words & -1 << 8) * (words & 0x7F800000 != 0)).view(np.float32)


FUNCTIONS: dict[Op, Callable[..., NDArray[Any]]] = {
    Op.ADD: np.add,
    Op.SUBTRACT: np.subtract,
    Op.MULTIPLY: np.multiply,
    Op.DIVIDE: np.divide,
    Op.SQRT: np.sqrt,
    Op.NEGATIVE: np.negative,
    Op.ABSOLUTE: np.absolute,
    Op.COPYSIGN: _copysign,
    Op.MINIMUM: _minimum,
    Op.MAXIMUM: _maximum,
    Op.FLOOR: np.floor,
    Op.RINT: np.rint,
    Op.EXP: elementary.exp,
    Op.LOG: elementary.log,
    Op.SIN: elementary.sin,
    Op.COS: elementary.cos,
    Op.ARCTAN: elementary.arctan,
    Op.LESS: np.less,
    Op.LESS_EQUAL: np.less_equal,
    Op.EQUAL: np.equal,
    Op.ISFINITE: np.isfinite,
    Op.LOGICAL_AND: np.logical_and,
    Op.LOGICAL_OR: np.logical_or,
    Op.LOGICAL_NOT: np.logical_not,
    Op.WHERE: np.where,
    Op.SHORT_MULTIPLY: _short_multiply,
}
