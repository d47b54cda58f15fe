"""NumPy's elementwise functions, written in the operations that the hardware has."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import numpy as np

from spso.program.values import Value, apply, equal, look_up, scaled_down, where
from spso.spec.operations import Kind, Op

sqrt, exp, log = partial(apply, Op.SQRT), partial(apply, Op.EXP), partial(apply, Op.LOG)
sin, cos, arctan = partial(apply, Op.SIN), partial(apply, Op.COS), partial(apply, Op.ARCTAN)
floor, rint = partial(apply, Op.FLOOR), partial(apply, Op.RINT)
minimum, maximum = partial(apply, Op.MINIMUM), partial(apply, Op.MAXIMUM)
copysign, isfinite = partial(apply, Op.COPYSIGN), partial(apply, Op.ISFINITE)

_LONGEST_PRODUCT = 64  # the highest power that is multiplied out
_LARGEST_QUOTIENT = 2.0**22  # beyond it, a remainder would be mostly rounding error
_TANH = -0.33333141, 0.13325822, -0.053042205, 0.017235477  # fitted on [-1/2, 1/2]
_SINH = 1 / 6, 1 / 120, 1 / 5040, 1 / 362880
# Least-squares fits at Chebyshev nodes, lowest order first. Below `_ERF_SPLIT`, the first is
# `erf(x)/x - 1` in `x**2`. Above, the second is `erfc(x) * exp(x**2) / t` in `t = 2/(2 + x)`.
_ERF_SPLIT = 0.75
_ERF = 0.128379166, -0.376126197, 0.112833898, -0.0268352749, 0.00511565724, -0.000675878799
_ERFC = 0.282112564, 0.281737966, 0.249602985, 0.16647668, 0.0940688188, 0.0311096787
_ERFC += -0.18347353, 0.0786908324


def isnan(x: Value) -> Value:
    return ~equal(x, x)


def _odd_series(x: Value, coefficients: Sequence[float]) -> Value:
    """`x + c0 x**3 + c1 x**5 + ...`"""
    return x + x * _polynomial(x * x, (0, *coefficients))


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """`c0 + c1 x + c2 x**2 + ...`"""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total = x * (total + coefficient)
    return total + coefficients[0]


def _exact_power(base: float, exponent: Value) -> Value:
    """`base**exponent` for a whole exponent, correctly rounded; NaN beyond float32's range."""
    lowest, highest = sorted(bits / math.log2(base) for bits in (-149, 127.99))
    exponents = np.arange(math.ceil(lowest), math.floor(highest) + 1)
    table = Value.constant(exponent.builder, [float(Fraction(base) ** int(n)) for n in exponents])
    return look_up(table, exponent - float(exponents[0]))


def _power_of(base: float, exponent: Value) -> Value:
    exact = _exact_power(base, exponent)
    is_tabled = equal(floor(exponent), exponent) & isfinite(exact)
    return where(is_tabled, exact, exp(exponent * math.log(base)))


def _logarithm(base: float, x: Value) -> Value:
    rough = log(x) * (1 / math.log(base))
    return where(equal(_exact_power(base, rint(rough)), x), rint(rough), rough)


def exact_power(base: Value, exponent: Value) -> Value:
    """`power`, and exact too where a power of two that is not constant has a whole exponent."""
    if base.exact is not None or exponent.exact is not None:
        return power(base, exponent)
    bits = rint(log(base) * (1 / math.log(2)))
    exact = _exact_power(2, bits * exponent)
    is_tabled = equal(_exact_power(2, bits), base) & equal(floor(exponent), exponent)
    return where(is_tabled & isfinite(exact), exact, power(base, exponent))


def _whole_power(base: Value, exponent: int) -> Value:
    if exponent == 1:
        return base
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def power(base: Value, exponent: Value) -> Value:
    fixed = exponent.number
    if fixed == 0:  # a vector of ones has to stay a vector
        return where(isnan(base), 1, 1) if base.node.extent else Value.constant(base.builder, 1)
    if fixed is not None and abs(fixed) <= _LONGEST_PRODUCT and (2 * fixed).is_integer():
        whole = int(abs(fixed))
        result = _whole_power(base, whole) if whole else sqrt(base)
        if whole and not fixed.is_integer():
            result = result * sqrt(base)
        return result if fixed > 0 else 1 / result
    if fixed is not None and math.isfinite(fixed) and not fixed.is_integer():
        return exp(exponent * log(base))
    if (number := base.number) and number > 0 and max(number, 1 / number) in range(2, 2**16):
        return _power_of(number, exponent)
    if base.exact is not None and np.all((base.exact > 0) & (base.exact != 1)):
        return exp(exponent * log(base))
    whole = equal(floor(exponent), exponent)
    odd = whole & ~equal(floor(exponent * 0.5) * 2, exponent)
    logarithm = log(where(whole, abs(base), base))
    size = where(equal(exponent, 0) | equal(logarithm, 0), 1, exp(exponent * logarithm))
    return where(odd, copysign(size, base), size)


def _quotient_and_remainder(a: Value, b: Value) -> tuple[Value, Value]:
    """Python's `divmod`. The remainder is exact where the quotient times `b` is."""
    quotient = floor(a / b)
    if b.number is not None and abs(math.frexp(b.number)[0]) == 0.5:
        return quotient, a - quotient * b
    remainder = where(abs(quotient) <= _LARGEST_QUOTIENT, a - quotient * b, math.nan)
    overshot = remainder * copysign(1, b) < 0  # the division rounded up to a whole number
    return where(overshot, quotient - 1, quotient), where(overshot, remainder + b, remainder)


def hypot(a: Value, b: Value) -> Value:
    largest = maximum(abs(a), abs(b))

    def choose(if_large: float, if_small: float) -> Value:
        return where(largest > 2.0**60, if_large, where(largest < 2.0**-50, if_small, 1))

    a, b = a * choose(2.0**-70, 2.0**100), b * choose(2.0**-70, 2.0**100)
    return sqrt(a * a + b * b) * choose(2.0**70, 2.0**-100)


def arctan2(y: Value, x: Value) -> Value:
    slope = where(equal(abs(y), abs(x)), abs(y) > 0, abs(y) / abs(x))  # 0/0 is 0, inf/inf is 1
    angle = arctan(slope)
    return copysign(where(copysign(1, x) < 0, math.pi - angle, angle), y)


def log1p(x: Value) -> Value:
    """The logarithm of the rounded sum, corrected by what the rounding lost."""
    total = 1 + x
    lost = (x - (total - 1)) / total
    return copysign(log(total) + where(isfinite(lost), lost, 0), x)


def expm1(x: Value) -> Value:
    """Near 0, the error of `exp` cancels against that of its logarithm."""
    grown = exp(x)
    near = where(equal(grown, 1), x, (grown - 1) * (x / log(grown)))
    return where(abs(x) < 1, near, grown - 1)


def tanh(x: Value) -> Value:
    far = 1 - 2 / (exp(2 * abs(x)) + 1)
    return copysign(where(abs(x) < 0.5, _odd_series(x, _TANH), far), x)


def _exponential_halves(x: Value) -> tuple[Value, Value]:
    """`exp(|x|)/2` and `exp(-|x|)/2`, the first without overflowing early."""
    large = abs(x) > 64
    rising = exp(where(large, abs(x) - 32, abs(x))) * where(large, math.exp(32) / 2, 0.5)
    return rising, 0.25 / rising


def sinh(x: Value) -> Value:
    rising, falling = _exponential_halves(x)
    return where(abs(x) < 1, _odd_series(x, _SINH), copysign(rising - falling, x))


def cosh(x: Value) -> Value:
    rising, falling = _exponential_halves(x)
    return rising + falling


def _log_of_doubled(x: Value, excess: Value) -> Value:
    """`log1p(excess)`, which for a large `x` is `log(2 x)`, though `excess` has overflowed."""
    large = x > 2.0**20
    return log1p(where(large, x, excess)) + where(large, math.log(2), 0)


def arcsinh(x: Value) -> Value:
    return copysign(_log_of_doubled(abs(x), abs(x) + x * x / (1 + sqrt(1 + x * x))), x)


def arccosh(x: Value) -> Value:
    return _log_of_doubled(x, (x - 1) + sqrt(x - 1) * sqrt(x + 1))


def cbrt(x: Value) -> Value:
    rough = exp(log(abs(x)) * (1 / 3))
    better = rough + (abs(x) / (rough * rough) - rough) * (1 / 3)
    return copysign(where(isfinite(better), better, rough), x)


def logaddexp(a: Value, b: Value) -> Value:
    return maximum(a, b) + log1p(exp(-abs(where(equal(a, b), 0, a - b))))


def _error_functions(x: Value) -> tuple[Value, Value]:
    """`erf(x)` where `|x|` is small, and `erfc(|x|)` where it is not."""
    t = 2 / (2 + abs(x))
    return x + x * _polynomial(x * x, _ERF), t * _polynomial(t, _ERFC) * exp(-(x * x))


def erf(x: Value) -> Value:
    near, far = _error_functions(x)
    return where(abs(x) < _ERF_SPLIT, near, copysign(1 - far, x))


def erfc(x: Value) -> Value:
    near, far = _error_functions(x)
    return where(abs(x) < _ERF_SPLIT, 1 - near, where(x < 0, 2 - far, far))


TESTS: dict[str, Callable[..., Value]] = {
    **{op.value: partial(apply, op) for op in Op if op.result is Kind.TRUTH},
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "not_equal": lambda a, b: ~equal(a, b),
    "logical_xor": lambda a, b: (a | b) & ~(a & b),
    "isnan": isnan,
    "isinf": lambda x: equal(abs(x), math.inf),
}
ELEMENTWISE: dict[str, Callable[..., Value]] = {
    **{op.value: partial(apply, op) for op in Op if op is not Op.SHORT_MULTIPLY},
    **TESTS,
    "divide": scaled_down,
    "reciprocal": lambda x: 1 / x,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "fabs": Value.__abs__,
    "square": lambda x: x * x,
    "power": power,
    "float_power": power,
    "cbrt": cbrt,
    "hypot": hypot,
    "sign": lambda x: where(abs(x) > 0, copysign(1, x), abs(x)),
    "heaviside": lambda x, middle: where(equal(x, 0), middle, where(isnan(x), x, x > 0)),
    "fmin": lambda a, b: where(isnan(a) | (b < a), b, a),
    "fmax": lambda a, b: where(isnan(a) | (b > a), b, a),
    "ceil": lambda x: -floor(-x),
    "trunc": lambda x: copysign(floor(abs(x)), x),
    "floor_divide": lambda a, b: _quotient_and_remainder(a, b)[0],
    "remainder": lambda a, b: _quotient_and_remainder(a, b)[1],
    "fmod": lambda a, b: copysign(_quotient_and_remainder(abs(a), abs(b))[1], a),
    "exp2": partial(_power_of, 2),
    "expm1": expm1,
    "log2": partial(_logarithm, 2),
    "log10": partial(_logarithm, 10),
    "log1p": log1p,
    "logaddexp": logaddexp,
    "erf": erf,
    "erfc": erfc,
    "tan": lambda x: sin(x) / cos(x),
    "arcsin": lambda x: arctan(x / sqrt((1 - x) * (1 + x))),
    "arccos": lambda x: 2 * arctan(sqrt((1 - x) / (1 + x))),
    "arctan2": arctan2,
    "sinh": sinh,
    "cosh": cosh,
    "tanh": tanh,
    "arcsinh": arcsinh,
    "arccosh": arccosh,
    "arctanh": lambda x: copysign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x),
    "radians": lambda x: x * (math.pi / 180),
    "degrees": lambda x: x * (180 / math.pi),
}
ELEMENTWISE |= {"deg2rad": ELEMENTWISE["radians"], "rad2deg": ELEMENTWISE["degrees"]}
