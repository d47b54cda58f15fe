"""Which random bits decide what.

Each particle owns a xoroshiro64 generator (Blackman and Vigna) and steps it once for every
coordinate of every move, so its bits do not depend on the part that moves it. With the state
`(s0, s1)` before a step:

- the *coordinate word* is `s0 + s1`, the generator's `+` output;
- the *particle word* of the next move is `s1` at the last coordinate;
- the *swarm word* of the next move is particle 0's `s0` at the first coordinate.

The state starts as `(seed, SEED_TAG | number)`, where particles are numbered on through the swarms.
Each seeding step first replaces `s0` with the output; the carries of that sum make neighbouring
seeds and particles unrelated. The all-zero state cannot be reached.

A method defines further fields beside its traits. Fields that one move reads must not overlap.
"""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from spso.support.errors import Error

ROTATE_A, SHIFT_B, ROTATE_C = 26, 9, 13
SEED_TAG = 0x9E000000
SEEDING_STEPS = 8

Word = Literal["coordinate", "particle", "swarm"]


@dataclass(frozen=True)
class Bits:
    """A field of one of the 32-bit random words."""

    word: Word
    start: int
    width: int

    def __post_init__(self) -> None:
        if self.word not in get_args(Word) or not 0 <= self.start <= self.start + self.width <= 32:
            raise Error(f"{self} is not within the 32 bits of a coordinate, particle or swarm word")

    def of(self, word: Any) -> Any:
        return (word >> self.start) & ((1 << self.width) - 1)

    def below(self, word: Any, limit: int) -> Any:
        """A draw from `range(limit)`."""
        return (self.of(word) * limit) >> self.width


UNIFORM = Bits("coordinate", 16, 16)  # where a scatter puts a coordinate
SIGN = Bits("coordinate", 7, 1)  # 1 for minus
ROUNDING = Bits("coordinate", 0, 5)  # of the step of a whole number
COIN = Bits("particle", 31, 1)  # 1 to probe
FIRST_PICK = Bits("swarm", 0, 16)
SECOND_PICK = Bits("swarm", 16, 16)

# A step plus one of these is rounded down, which leaves its mean as it is.
ROUNDING_OFFSETS = tuple((n + 0.5) / (1 << ROUNDING.width) for n in range(1 << ROUNDING.width))
