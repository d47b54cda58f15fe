"""Multiplication."""

from dataclasses import dataclass, field
from operator import itemgetter

from amaranth import C, Cat, Const, Mux, Value

from spso.hdl.arithmetic.factor import Factor
from spso.hdl.arithmetic.fields import BIAS, Float, table
from spso.hdl.arithmetic.operator import Stages, count_cuts
from spso.hdl.arithmetic.product import factor_bits, product, soft_product
from spso.hdl.arithmetic.rounding import KEPT, deep_cuts, normalise, pack
from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth
from spso.spec.operations import Op

SHALLOW, MEDIUM, DEEP, DEEPEST = Depth

MOST_TERMS = 3  # a constant with no more set bits is applied by adders alone
_CHEAP_LUTS = 120  # A DSP block is well worth this many.
TABLE_INPUTS, TABLE_OUTPUTS = 6, 14  # a partial product this small is a table of LUTs


@dataclass(frozen=True)
class Multiplier:
    """`a * b`, where `factor` describes b; or `a * a` if `square`.

    Up to `dsps_saved` of its partial products are made of LUTs, the cheapest first.
    """

    factor: Factor = field(default_factory=Factor)
    square: bool = False
    dsps_saved: int = 0

    @property
    def left(self) -> int:
        """How far the product may have to move left: a subnormal times a large number."""
        if self.square:
            return 1
        return min(max(self.factor.highest - BIAS + 1, 1), 24) if self.factor.normal else 24

    @property
    def right(self) -> int:
        """Zeros above the product, which turn the right shift of an underflow into a left one."""
        needed = max(BIAS - 1 - self.factor.lowest, 0) if self.factor.normal else KEPT
        if needed < KEPT:
            return needed
        return KEPT if KEPT + self.left < 32 else 32  # the first step then tests no bit

    @property
    def terms(self) -> list[int] | None:
        """The set bits of a constant that needs no multiplier."""
        constant = self.factor.constant
        if constant is None or constant.bit_count() > MOST_TERMS:
            return None
        return [bit for bit in range(24) if constant >> bit & 1]

    def tabulated(self, depth: Depth) -> bool:
        """Whether the product of the two top pieces is a table."""
        split = factor_bits(depth)
        digits = self.factor.digits
        top = digits - split if digits > split else digits
        fixed = self.square or self.factor.constant is not None
        return fixed and 24 - split <= TABLE_INPUTS and 24 - split + top <= TABLE_OUTPUTS

    def pieces(self, depth: Depth) -> dict[str, int]:
        """The partial products that take a DSP block, each with the LUTs that could replace it.

        `low` and `high` multiply like pieces. `left` takes a's top piece, and `right` takes b's.
        """
        split, constant = factor_bits(depth), self.factor.constant is not None
        top, long = 24 - split, self.factor.digits > split
        other = self.factor.digits - split if long else self.factor.digits
        bits = {"high": top * other * (not self.tabulated(depth)), "left": top * split * long}
        bits["right"] = split * other * (long and not self.square)
        if constant:  # A table serves where a's piece is the narrow one, and adders where b's is.
            return {name: n // (1 if name == "right" else 3) for name, n in bits.items() if n}
        return {name: 35 + 2 * count for name, count in bits.items() if count}

    def softened(self, depth: Depth) -> dict[str, int]:
        """Those that are made of LUTs. The first block is saved only where that is cheap."""
        cheapest = sorted(self.pieces(depth).items(), key=itemgetter(1))
        if self.dsps_saved == 1:
            return {name: luts for name, luts in cheapest[:1] if luts <= _CHEAP_LUTS}
        return dict(cheapest[: self.dsps_saved])

    def outline(self, depth: Depth) -> tuple[int, ...]:
        """All that its cuts depend on. Planning weighs many multipliers of few outlines."""
        is_long = self.factor.digits > factor_bits(depth)
        return self.square, is_long, len(self.terms or ()), (self.left + self.right).bit_length()

    def size(self, depth: Depth) -> Size:
        """Fitted to `benchmarks/operators.py`."""
        pieces = 3 if self.square else 4 if self.factor.digits > factor_bits(depth) else 2
        blocks = 0 if self.terms else pieces - self.tabulated(depth)
        soft = {} if self.terms else self.softened(depth)
        sums = 32 * (len(self.terms) - 1) if self.terms else 40 * (pieces - 1)
        decoding = 0 if self.square or self.factor.normal else 40
        luts = 110 + 28 * (self.left + self.right).bit_length() + sums + decoding
        ffs = 40 * count_cuts(Op.MULTIPLY, depth, self) + 29 * blocks
        ffs += sum(soft.values()) // 4 * (self.factor.constant is None)
        return Size(luts + sum(soft.values()), ffs, blocks - len(soft))

    def __call__(self, s: Stages) -> Value:
        a = Float(s.a)
        b = a if self.square else self.factor.view(s.b)
        x, y = a.significand, b.significand[24 - self.factor.digits :]
        s.sign, s.special = a.sign ^ b.sign, a.special | b.special
        s.nan = a.nan | b.nan | (s.special & (a.zero | b.zero))
        s.room = a.exponent + b.exponent
        if self.square:  # a subnormal's square is zero whatever its top bit
            x = y = Cat(a.fraction, 1)
            s.sign, s.nan, s.room = 0, a.nan, Cat(0, a.field)
        if self.factor.constant is not None:
            x = Mux(b.tiny & self.factor.may_be_zero, 0, x)
            y = C(self.factor.constant, len(y))
        if self.terms:
            self._add_terms(s, x, self.terms)
        else:
            self._add_products(s, x, y)
        if self.right >= KEPT:
            s.room = Mux(s.room[9], 0, s.room[:9])
        s.room = s.room[:9]
        s.cut(MEDIUM)
        cuts = deep_cuts(self.left + self.right)
        cuts[8] = (SHALLOW, DEEPEST if 8 in cuts else MEDIUM)
        value = Cat(s.exact[: len(x) + len(y)], C(0, self.right))
        s.kept, s.shift = normalise(s, value, s.room, self.left + self.right, cuts)
        room = (s.room - s.shift)[:9]
        return pack(s, sign=s.sign, room=room, kept=s.kept, special=s.special, nan=s.nan)

    def _unbias(self, s: Stages) -> None:
        s.room = (s.room + (1024 - BIAS + self.right))[:10]

    def _add_terms(self, s: Stages, x: Value, terms: list[int]) -> None:
        s.x = s.exact = x
        self._unbias(s)
        for index, bit in enumerate(terms[1:]):
            if index:
                s.cut(DEEP)
            s.exact = Cat(s.exact[:bit], s.exact[bit:] + s.x)
        s.exact = Cat(s.exact, 0)

    def _add_products(self, s: Stages, x: Value, y: Value) -> None:
        split = factor_bits(s.depth)
        long = len(y) > split
        y_low, y_high = (_cut(y, 0, split), _cut(y, split, len(y))) if long else (y, y)
        s.low, s.x_high = product(s, x[:split], y_low), x[split:]
        factors = {"high": (x[split:], y_high), "left": (x[split:], y_low)}
        factors["right"] = y_high, x[:split]
        for name in self.pieces(s.depth):
            multiply = soft_product if name in self.softened(s.depth) else product
            setattr(s, name, multiply(s, *factors[name]))
        s.cut()
        self._unbias(s)
        if self.tabulated(s.depth):
            tops = range(1 << len(s.x_high))
            other = tops if self.square else [Const.cast(y_high).value] * len(tops)
            products = [top * digit for top, digit in zip(tops, other, strict=True)]
            s.high = table(products, s.x_high, len(s.x_high) + len(y_high))
        s.cut()
        if not long:
            s.exact = Cat(s.low[:split], s.low[split:] + s.high)
            return
        if self.square:
            s.cross = Cat(0, s.left)
        else:
            s.cross = s.left + s.right
            s.cut(DEEPEST)
        s.exact = Cat(s.low[:split], Cat(s.low[split:], s.high) + s.cross)


def _cut(value: Value, start: int, stop: int) -> Value:
    """Some bits of a value, which stay a constant if it is one."""
    return Const.cast(value[start:stop]) if isinstance(value, Const) else value[start:stop]


def short_multiply(s: Stages) -> Value:
    a, b = Float(s.a), Float(s.b)
    s.sign, s.zero = a.sign ^ b.sign, a.tiny | b.tiny
    s.field = a.field + b.field
    s.exact = product(s, Cat(a.fraction[8:], 1), Cat(b.fraction[8:], 1))
    s.cut()
    s.field = (s.field + (1024 - BIAS))[:10]
    s.cut()
    carry = s.exact[31]
    s.zero = s.zero | s.field[9] | (~s.field[:9].any() & ~carry)
    fraction = Mux(carry, s.exact[8:31], s.exact[7:30])
    s.result = Mux(s.zero, 0, Cat(fraction, (s.field + carry)[:8], s.sign))
    s.cut()
    return s.result
