"""Multiplication by a power of two or by zero, with the bits of the IEEE product."""

from dataclasses import dataclass

from amaranth import C, Cat, Mux, Value

from spso.hdl.arithmetic.factor import Factor
from spso.hdl.arithmetic.fields import BIAS, Float
from spso.hdl.arithmetic.operator import Stages, count_cuts
from spso.hdl.arithmetic.rounding import deep_cuts, normalise, rounds_up
from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth
from spso.spec.operations import Op


@dataclass(frozen=True)
class Scale:
    """`a * b`, or `a / b` if `divide`, where `factor` describes b.

    Only a subnormal operand or result shifts the significand, and no further than the powers reach.
    """

    factor: Factor
    divide: bool = False

    @property
    def powers(self) -> range:
        low, high = self.factor.lowest - BIAS, self.factor.highest - BIAS
        return range(-high, -low + 1) if self.divide else range(low, high + 1)

    @property
    def right(self) -> int:
        return max(-self.powers[0], 0)

    @property
    def reach(self) -> int:
        return self.right + min(max(self.powers[-1], 0), 23)

    def size(self, depth: Depth) -> Size:
        """Fitted to `benchmarks/operators.py`."""
        shifter = 16 + 24 * self.reach.bit_length() if self.reach else 0
        luts = 16 + shifter + 26 * (self.right > 0) + 18 * (self.powers[-1] > 0)
        return Size(luts, 32 + 40 * (count_cuts(Op.MULTIPLY, depth, self) - 1))

    def __call__(self, s: Stages) -> Value:
        a, b = Float(s.a), self.factor.view(s.b)
        s.sign, s.special = a.sign ^ b.sign, a.special
        s.zero = b.tiny & self.factor.may_be_zero
        if self.reach == 0:
            s.fraction, s.field, s.overflow = a.fraction, a.field, 0
        else:
            self._shift(s, a, b)
        fraction = Mux(s.zero | s.overflow, 0, s.fraction)
        quiet = s.zero & s.special  # infinity times zero
        field = Mux(s.special | s.overflow, 0xFF, Mux(s.zero, 0, s.field))
        s.result = Cat(fraction[:22], fraction[22] | quiet, field[:8], s.sign)
        s.cut()
        return s.result

    def _shift(self, s: Stages, a: Float, b: Float) -> None:
        powers, right = self.powers, self.right
        rank = self.factor.highest - b.field if self.divide else b.field - self.factor.lowest
        rank = _small(rank, len(powers) - 1)
        s.lift = _small(rank + powers[0] + right, powers[-1] + right)  # the power, above -right
        s.raised = (a.field + (s.lift - right))[:9]
        s.tiny = a.tiny
        # The room of an exponent beyond these low bits cannot run out.
        low = max(right.bit_length(), 1)
        exponent = a.field[:low] | ~a.field[:low].any()  # sooner than `a.exponent`
        room = _small(exponent + s.lift - 1, (1 << low) - 2 + powers[-1] + right)
        room = room | Mux(a.field[low:].any(), (1 << self.reach.bit_length()) - 1, 0)
        cuts = deep_cuts(self.reach)
        if not right:  # nothing is rounded, so the last stage has time to spare
            del cuts[1]
        kept, shift = normalise(s, Cat(a.significand, C(0, right)), room, self.reach, cuts)
        normal = kept[-1]
        rounded = kept[2:-1] + rounds_up(kept) if right else Cat(kept[2:-1], 0)
        field, s.overflow = s.raised[:8], 0
        if powers[-1] > 0:
            risen = _small(s.lift - shift + 1, powers[-1])  # the exponent of what was subnormal
            field = Cat(Mux(s.tiny, risen, field[: len(risen)]), field[len(risen) :])
            s.overflow = normal & (s.raised[8] | s.raised[:8].all()) & ~s.special & ~s.zero
        s.fraction, s.field = rounded[:23], Mux(normal, field, rounded[23])


def _small(value: Value, most: int) -> Value:
    """A sum that is known to lie between 0 and `most`."""
    return value[: most.bit_length()]
