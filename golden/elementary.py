"""exp, log, sin, cos and arctan with the hardware's bits, on float32 arrays of any shape.

`spec.elementary` explains the methods. These loops are most of a run's time, so they stay in
32-bit integers and work in place where they can. Setting a number's last bit before it is
converted to float32 turns NumPy's ties-to-even into the hardware's ties-away.
"""

from collections.abc import Callable
from functools import cache, wraps

import numpy as np

from spso.golden.replay.symbols import take
from spso.spec import elementary as spec
from spso.spec.binary32 import Floats
from spso.spec.elementary import FRACTION_BITS
from spso.spec.quadratics import (
    GUARD_BITS,
    MIDDLE,
    OFFSET_BITS,
    POINT,
    SQUARE_CUTS,
    Column,
    Quadratics,
)

_SIGN = np.int32(-(2**31))


def _elementwise(function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """Let a function of flat arrays take any shape, and compute on NaNs without a warning."""

    @wraps(function)
    def shaped(x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return function(x.astype(np.float32, copy=False).ravel()).reshape(np.shape(x))

    return shaped


def interpolate(table: Quadratics, argument: Column) -> Column:
    """The table's value at `row << OFFSET_BITS | offset`."""
    row = (argument >> OFFSET_BITS).astype(np.intp)
    t = argument & 2 * MIDDLE - 1
    t -= MIDDLE
    linear = np.multiply(take(table.drop, row), t, dtype=np.int64)
    linear >>= table.drop_shift
    t >>= SQUARE_CUTS[0]
    t *= t
    t >>= SQUARE_CUTS[1]
    t *= take(table.bend, row)
    t >>= table.bend_shift
    value = take(table.level, row)
    value <<= GUARD_BITS
    value -= linear.astype(np.int32)
    return value - t if table.concave else value + t


def _rounded(value: Column, exponent: Column) -> Column:
    """The pattern of a table's value times 2**exponent, which must be a normal number."""
    value |= 1
    word = value.astype(np.float32).view(np.int32)
    word += exponent - POINT << 23
    return word


@cache
def _multiples(cosine: bool) -> spec.Integers:
    """-n * pi/2 for each |x| cut to halves. The top bit is flipped if the sine of r is negated."""
    halves = np.arange(2 * spec.ANGLE_LIMIT, dtype=np.int64)
    lead = spec.COSINE_LEAD if cosine else spec.SINE_LEAD
    turns = halves * spec.INVERSE_PI + lead >> spec.TURNS_POINT
    turns[:4] = 0  # a sine's angle under 2 is not reduced
    n = 2 * turns + cosine
    head, tail = divmod(spec.MINUS_HALF_PI, 1 << spec.TAIL_BITS)
    return n * head + (n * tail >> spec.TAIL_BITS) + (turns + cosine << 63)


def _sine(x: Floats, *, cosine: bool) -> Floats:
    """sin|x| or cos|x|, where |x| is not so small that the result is subnormal."""
    size = np.abs(x)
    r = (size * np.float32(2**spec.ANGLE_POINT)).astype(np.int64)
    multiple = take(_multiples(cosine), r >> spec.ANGLE_POINT - 1)
    r <<= spec.REMAINDER_POINT - spec.ANGLE_POINT
    r += multiple  # the terms wrap around, but their sum is small
    negated = r < 0
    r <<= 1
    r ^= r >> 63
    r >>= 1
    remainder = r.astype(np.float64)  # exact
    if not cosine:  # a small angle keeps all its bits
        remainder = np.where(size < 2, size * np.float32(2**spec.REMAINDER_POINT), remainder)

    bits = remainder.view(np.int64)
    bits >>= 52 - FRACTION_BITS
    bits -= 1023 + spec.REMAINDER_POINT + spec.SINE_EXPONENTS.start << FRACTION_BITS
    argument = bits.astype(np.int32)
    lowest = argument & (1 << FRACTION_BITS) - 1
    value = interpolate(spec.sine_table(), np.maximum(argument, lowest))
    word = _rounded(value, (argument >> FRACTION_BITS) + spec.SINE_EXPONENTS.start)
    word |= negated * _SIGN
    return np.where(size < spec.ANGLE_LIMIT, word.view(np.float32), np.nan)


def _odd(x: Floats, result: Floats, exponents: range) -> Floats:
    """An odd function that is x below its table's binades, from its `result` at |x|."""
    signed = (result.view(np.int32) ^ x.view(np.int32) & _SIGN).view(np.float32)
    return np.where(np.abs(x) >= 2.0**exponents.start, signed, x)


@_elementwise
def cos(x: Floats) -> Floats:
    return _sine(x, cosine=True)


@_elementwise
def sin(x: Floats) -> Floats:
    return _odd(x, _sine(x, cosine=False), spec.SINE_EXPONENTS)


@_elementwise
def arctan(x: Floats) -> Floats:
    exponents = spec.ARCTAN_EXPONENTS
    word = x.view(np.int32)
    exponent = np.minimum((word >> 23 & 0xFF) - 127, exponents[-1] + 2**spec.ARCTAN_FAR_BITS - 1)
    near = exponent - exponents.start << FRACTION_BITS | (word & 0x7FFFFF) << FRACTION_BITS - 23
    last = len(exponents) - 1 << FRACTION_BITS
    argument = np.minimum(near, last + (near - last >> spec.ARCTAN_FAR_BITS))
    result = _rounded(interpolate(spec.arctan_table(), argument), np.minimum(exponent, 0))
    return _odd(x, result.view(np.float32), exponents)


@_elementwise
def exp(x: Floats) -> Floats:
    size = np.minimum(np.abs(x), np.float32(2**spec.EXP_BITS - 1))
    fixed = (size * np.float32(2**spec.EXP_POINT)).astype(np.int64)
    fixed ^= x.view(np.int32) >> 31
    low_bits = spec.EXP_POINT - spec.EXP_STEP_POINT
    step = fixed >> low_bits
    powers, starts = spec.exp_steps()
    step &= len(powers) - 1
    argument = fixed.astype(np.int32) & (1 << low_bits) - 1
    argument += take(starts, step)
    value = interpolate(spec.exp_table(), argument) | 1
    scale = (take(powers, step).astype(np.int64) + (1023 - POINT) << 52).view(np.float64)
    return np.where(np.isnan(x), np.nan, (value * scale).astype(np.float32))


@_elementwise
def log(x: Floats) -> Floats:
    bits = x.astype(np.float64).view(np.int64)  # where no float32 is subnormal
    fraction = (bits >> 52 - 23).astype(np.int32) & 0x7FFFFF
    halved = fraction >> 22
    exponent = (bits >> 52) - 1023 + halved
    excess = np.where(halved, fraction - (1 << 23), 2 * fraction)  # m - 1, with 24 bits
    ratio = interpolate(spec.log_table(), fraction << spec.LOG_ROW_BITS + OFFSET_BITS - 23)

    sign = np.where(x < 1, -1, 1)
    size = sign * excess * ratio >> 24 + POINT - spec.LOG_POINT
    steps = take(spec.log_steps(), np.abs(exponent))
    size += steps << spec.LOG_POINT - spec.LOG_STEPS_POINT
    result = (sign * (size | 1)).astype(np.float32) * np.float32(2.0**-spec.LOG_POINT)
    result = np.where(x == 1, 0, np.where(x == np.inf, x, result))
    return np.where(x > 0, result, np.where(x == 0, np.float32(-np.inf), np.nan))
