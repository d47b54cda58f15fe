"""A product of integers: in one hard multiplier, or in LUTs."""

from functools import reduce
from operator import add

from amaranth import Const, Mux, Signal, Value

from spso.hdl.arithmetic.fields import table
from spso.hdl.arithmetic.operator import Later, Stages
from spso.hdl.primitives.logic import registered, times
from spso.spec.machine import Depth


def factor_bits(depth: Depth) -> int:
    """The widest factor of one multiplier: SHALLOW is for the iCE40's, the rest for 18 by 18."""
    return 16 if depth is Depth.SHALLOW else 18


def product(s: Stages, a: Value, b: Value) -> Later:
    """`a * b`, two unconditional cuts from now.

    On iCE40 and Gowin nextpnr sees no path through a multiplier, so there is a register directly
    on each side. The iCE40's multiplier has them for free.
    """
    x, y, result = (Signal(v.shape(), name="product", reset_less=True) for v in (a, b, a * b))
    s.m.d.sync += [x.eq(a), y.eq(b), result.eq(x * y)]
    # `synth_ice40 -dsp` pulls a following sum into the multiplier, and silently loses a term if
    # that is a product too. Two inversions hide the sum from it, and are gone when LUTs are mapped.
    return Later(~~result, 2)


def soft_product(s: Stages, narrow: Value, wide: Value) -> Later:
    """The same in LUTs, for unsigned factors of which one has only a few bits."""
    if isinstance(narrow, Const):
        terms = [times(registered(s.m, wide), narrow.value)]
    elif isinstance(wide, Const):
        multiples, held = [digit * wide.value for digit in range(16)], registered(s.m, narrow)
        digits = [(shift, held[shift : shift + 4]) for shift in range(0, len(narrow), 4)]
        terms = [
            table(multiples[: 1 << len(d)], d, len(wide) + len(d)).shift_left(n) for n, d in digits
        ]
    else:  # Pairs of rows are summed before the first register, and the pairs after it.
        rows = [Mux(narrow[bit], wide, 0) for bit in range(len(narrow))] + [Const(0)]
        pairs = {n: rows[n] + rows[n + 1].shift_left(1) for n in range(0, len(narrow), 2)}
        terms = [registered(s.m, pair).shift_left(n) for n, pair in pairs.items()]
    return Later(registered(s.m, reduce(add, terms)[: len(narrow) + len(wide)]), 2)
