"""What is known, when hardware is built, of one operand of a product."""

from dataclasses import dataclass
from functools import reduce
from operator import and_, or_

from amaranth import Cat, Value

from spso.hdl.arithmetic.fields import Float


@dataclass(frozen=True)
class Factor:
    """By default, nothing is."""

    ones: int = 0  # the bits that are always set
    varying: int = 0xFFFFFFFF
    lowest: int = 0  # of the exponent fields, zeros aside
    highest: int = 255
    may_be_zero: bool = True

    @staticmethod
    def of(choices: frozenset[int] | None) -> Factor:
        if not choices:
            return Factor()
        ones = reduce(and_, choices)
        fields = [word >> 23 & 0xFF for word in choices if word & 0x7FFFFFFF]
        return Factor(
            ones,
            reduce(or_, choices) & ~ones,
            min(fields, default=127),
            max(fields, default=127),
            may_be_zero=len(fields) < len(choices),
        )

    @property
    def normal(self) -> bool:
        """Whether every value but zero is a normal number."""
        return self.lowest > 0 and self.highest < 255

    @property
    def digits(self) -> int:
        """The length of the significand without the trailing bits that are always zero."""
        used = self.ones | self.varying | 1 << 23
        return 25 - (used & -used).bit_length()

    @property
    def constant(self) -> int | None:
        """The significand's `digits`, if they never change."""
        if self.varying & 0x7FFFFF or not self.normal:
            return None
        return (self.ones & 0x7FFFFF | 1 << 23) >> (24 - self.digits)

    def view(self, operand: Value) -> Float:
        """The operand with its fixed bits made constant, for synthesis to fold."""
        return Float(
            Cat(operand[i] if self.varying >> i & 1 else self.ones >> i & 1 for i in range(32))
        )
