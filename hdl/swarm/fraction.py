"""Makes a float of a 16-bit fraction, a sign and a power of two."""

from amaranth import Cat, Const, Mux, Value

from spso.hdl.primitives.timeline import Timed, Timeline
from spso.spec.draws import UNIFORM

_WIDTH = UNIFORM.width
_NORMALISING_STEPS = ((8, 4), (2, 1))  # the shifts that each stage tries
LATENCY = len(_NORMALISING_STEPS) + 1


def unnormalised(digits: Value, shrink: Value, sign: Value) -> Value:
    """`digits * 2**-16 * 2**-shrink`, negative with `sign`, as `to_float` takes it.

    `shrink` is below 128. A result below 2**-126 is some subnormal, which `of_box` takes for 0.
    """
    return Cat(digits, ~Cat(shrink, Const(0, 7))[:7], sign)


def to_float(line: Timeline, number: Timed) -> Timed:
    for steps in _NORMALISING_STEPS:
        number = line.stage(lambda value, steps=steps: _normalise(value, steps), number)
    return line.stage(_pack, number)


def _normalise(number: Value, steps: tuple[int, ...]) -> Value:
    """Shifts out leading zeros of the digits, and appends each step that was taken."""
    digits, rest = number[:_WIDTH], number[_WIDTH:]
    for step in steps:
        empty = digits[-step:] == 0
        digits, rest = Mux(empty, digits.shift_left(step)[:_WIDTH], digits), Cat(rest, empty)
    return Cat(digits, rest)


def _pack(number: Value) -> Value:
    digits, exponent, sign = number[:_WIDTH], number[_WIDTH : _WIDTH + 7], number[_WIDTH + 7]
    zeros = number[_WIDTH + 8 :][::-1]
    field = exponent + Cat(~zeros, Const(0b111, 3))  # less the zeros and 1; it carries unless < 0
    biased = Mux(digits[-1] & field[7], field[:7], 0)
    return Cat(Const(0, 24 - _WIDTH), digits[:-1], biased, Const(0, 1), sign)
