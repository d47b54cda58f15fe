"""Products that one hard multiplier cannot take whole."""

from amaranth import C, Mux, Value

from spso.hdl.arithmetic.operator import Later, Stages
from spso.hdl.arithmetic.product import factor_bits, product
from spso.hdl.primitives.delay import delayed


def times(s: Stages, a: Value, b: Value) -> Later:
    """`a * b` as `product` gives it, for up to 18 bits each even where multipliers take 16."""
    a_cut, b_cut = (max(len(x) - factor_bits(s.depth), 0) for x in (a, b))
    a_high, b_high = a.shift_right(a_cut), b.shift_right(b_cut)
    high = product(s, a_high, b_high)
    if not a_cut + b_cut:
        return high
    rest = long_product(a[:a_cut], b) + long_product(b[:b_cut], a_high.shift_left(a_cut))
    whole = high.value.shift_left(a_cut + b_cut) + delayed(s.m, rest, high.cuts, depth=s.depth)
    whole = whole[: len(a) + len(b)]
    return Later(whole.as_signed() if high.value.shape().signed else whole, high.cuts)


def long_product(a: Value, b: Value) -> Value:
    """`a * b` in LUTs, for an unsigned `a` of a few bits."""
    return sum((Mux(a[i], b, 0).shift_left(i) for i in range(len(a))), C(0))
