"""Elementwise functions of complex numbers, written in those of their real and imaginary parts."""

import math
from typing import Any

import numpy as np

from spso.tracing.array import Form, array, call, cells_of, varies, wrapped

_LONGEST_PRODUCT = 64  # the highest power that is multiplied out


def joined(real: Any, imaginary: Any) -> Any:
    parts = np.broadcast_arrays(cells_of(real), cells_of(imaginary))
    cells = np.empty(parts[0].shape, complex)
    cells.real, cells.imag = parts
    return wrapped(cells)


def _is_zero(part: Any) -> bool:
    return not cells_of(part).any()  # a traced cell is a NaN, which is true


def _times(a: Any, b: Any) -> Any:
    """A part that is zero, as in `1j * omega`, costs no multiplier."""
    if _is_zero(a) or _is_zero(b):
        return np.zeros(np.broadcast_shapes(cells_of(a).shape, cells_of(b).shape))
    return a * b


def _multiply(a: Any, b: Any) -> Any:
    real = _times(a.real, b.real) - _times(a.imag, b.imag)
    return joined(real, _times(a.real, b.imag) + _times(a.imag, b.real))


def _reciprocal(z: Any) -> Any:
    if _is_zero(z.real):
        return joined(z.real, -1 / z.imag)
    scale = 1 / (z.real**2 + z.imag**2)
    return joined(z.real * scale, -z.imag * scale)


def _divide(a: Any, b: Any) -> Any:
    if _is_zero(b.imag):
        return joined(*(part if _is_zero(part) else part / b.real for part in (a.real, a.imag)))
    return a * _reciprocal(b)


def _exp(z: Any) -> Any:
    size = np.exp(z.real)
    return joined(size * np.cos(z.imag), size * np.sin(z.imag))


def _log(z: Any) -> Any:
    return joined(np.log(np.hypot(z.real, z.imag)), np.arctan2(z.imag, z.real))


def _sqrt(z: Any) -> Any:
    larger = np.sqrt(0.5 * (np.hypot(z.real, z.imag) + abs(z.real)))
    smaller = call(np.where, larger == 0, 0, 0.5 * abs(z.imag) / larger)
    real = call(np.where, z.real < 0, smaller, larger)
    return joined(real, np.copysign(call(np.where, z.real < 0, larger, smaller), z.imag))


def _power(base: Any, exponent: Any) -> Any:
    fixed = None if exponent.ndim or varies(exponent) else complex(exponent)
    if fixed == 0.5:
        return _sqrt(base)
    if fixed is None or fixed not in range(-_LONGEST_PRODUCT, _LONGEST_PRODUCT + 1):
        return _exp(array(exponent * _log(base)))
    whole = int(fixed.real)
    if whole < 0:
        return 1 / base**-whole
    if whole < 2:
        return base.copy() if whole else np.ones_like(base)
    half = base ** (whole // 2)
    return half * half * base if whole % 2 else half * half


def _sinh(z: Any) -> Any:
    return joined(np.sinh(z.real) * np.cos(z.imag), np.cosh(z.real) * np.sin(z.imag))


def _cosh(z: Any) -> Any:
    return joined(np.cosh(z.real) * np.cos(z.imag), np.sinh(z.real) * np.sin(z.imag))


def _tanh(z: Any) -> Any:
    """By the addition theorem, so that a large real part does not overflow."""
    real, imaginary = np.tanh(z.real), np.tan(z.imag)
    return joined(real, imaginary) / joined(1, real * imaginary)


def _turned(z: Any) -> Any:
    """`1j * z`"""
    return array(joined(-z.imag, z.real))


ELEMENTWISE: dict[str, Form] = {
    "add": lambda a, b: joined(a.real + b.real, a.imag + b.imag),
    "subtract": lambda a, b: joined(a.real - b.real, a.imag - b.imag),
    "multiply": _multiply,
    "divide": _divide,
    "reciprocal": _reciprocal,
    "negative": lambda z: joined(-z.real, -z.imag),
    "positive": lambda z: z.copy(),
    "conjugate": lambda z: joined(z.real, -z.imag),
    "absolute": lambda z: np.hypot(z.real, z.imag),
    "square": lambda z: z * z,
    "power": _power,
    "float_power": _power,
    "sqrt": _sqrt,
    "exp": _exp,
    "log": _log,
    "log10": lambda z: _log(z) / math.log(10),
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "sin": lambda z: -1j * _sinh(_turned(z)),
    "cos": lambda z: _cosh(_turned(z)),
    "tan": lambda z: -1j * _tanh(_turned(z)),
    "equal": lambda a, b: (a.real == b.real) & (a.imag == b.imag),
    "not_equal": lambda a, b: (a.real != b.real) | (a.imag != b.imag),
    "isfinite": lambda z: np.isfinite(z.real) & np.isfinite(z.imag),
    "isnan": lambda z: np.isnan(z.real) | np.isnan(z.imag),
    "where": lambda c, a, b: joined(
        call(np.where, c, a.real, b.real), call(np.where, c, a.imag, b.imag)
    ),
}
