"""Addition and subtraction."""

from amaranth import C, Cat, Mux, Value

from spso.hdl.arithmetic.fields import Float
from spso.hdl.arithmetic.operator import Stages
from spso.hdl.arithmetic.rounding import normalise, pack
from spso.spec.machine import Depth

SHALLOW, MEDIUM, DEEP, DEEPEST = Depth


def subtract(s: Stages) -> Value:
    s.b = s.b ^ (1 << 31)
    return add(s)


def add(s: Stages) -> Value:
    _order(s)
    _align(s)
    s.total = (Cat(s.opposed, C(0, 3), s.large, 0) + Cat(s.opposed, s.small, s.opposed))[1:29]
    s.cut()
    s.kept, s.shift = normalise(
        s, s.total, s.exponent, 27, {16: (DEEPEST,), 8: (DEEP,), 2: (DEEPEST,), 1: (MEDIUM, DEEP)}
    )
    room = (s.exponent - s.shift)[:8]
    return pack(s, sign=s.sign, room=room, kept=s.kept, special=s.special, nan=s.nan)


def _order(s: Stages) -> None:
    """Sorts the operands by magnitude, so that a difference is never negative."""
    a, b = Float(s.a), Float(s.b)
    s.swap = Cat(0, a.magnitude) < Cat(a.sign, b.magnitude)  # a tie puts + first: x - x is +0
    s.opposed = a.sign ^ b.sign
    s.both_tiny, s.one_tiny = a.tiny & b.tiny, a.tiny | b.tiny
    s.special = a.special | b.special
    s.nan = a.special & b.special & s.opposed
    s.a_over, s.b_over = _gap(a, b), _gap(b, a)
    s.cut(DEEPEST)
    s.first, s.second = Mux(s.swap, s.b, s.a), Mux(s.swap, s.a, s.b)
    first, second = Float(s.first), Float(s.second)
    s.sign = first.sign
    s.large, s.small = Cat(first.fraction, ~s.both_tiny), Cat(second.fraction, ~s.one_tiny)
    s.exponent = first.field | s.both_tiny
    if s.depth >= DEEP:  # a second subtractor, so as not to wait for the comparison
        s.gap = Mux(s.both_tiny, 0, Mux(s.swap, s.b_over, s.a_over))
        s.cut()
        s.gap = _limited(s.gap)
    else:
        s.gap = _limited((s.exponent - (second.field | s.one_tiny))[:8])
        s.cut()
    s.nan = s.nan | (s.special & s.large[:23].any())


def _gap(large: Float, small: Float) -> Value:
    """Between the exponents, if `large` is normal. A borrow is there sooner than `exponent` is."""
    return (Cat(0, large.field) - Cat(small.tiny, small.field))[1:9]


def _limited(gap: Value) -> Value:
    return gap[:5] | Mux(gap[5:].any(), 0b11010, 0)  # 26 places lose everything


def _align(s: Stages) -> None:
    """Shifts the smaller significand right, over two guard bits and a sticky one."""
    s.small, s.sticky = Cat(C(0, 2), s.small), 0
    for level in reversed(range(5)):
        step = 1 << level
        s.sticky = s.sticky | (s.gap[level] & s.small[:step].any())
        s.small = Mux(s.gap[level], s.small[step:], s.small)
        if step == 4:
            s.cut(DEEPEST)
        if step == 2:
            s.cut(DEEP, DEEP)
    s.small = Cat(s.sticky, s.small) ^ s.opposed.replicate(27)
    s.cut(DEEPEST)
