"""A function as a table of quadratics, cut to fit 18-bit multipliers.

An argument is a row and an 18-bit offset within it. With `t = offset - MIDDLE`, the value is

    (level << GUARD_BITS) - (drop * t >> drop_shift) +- (bend * square >> bend_shift)

where `square = (t >> SQUARE_CUTS[0]) ** 2 >> SQUARE_CUTS[1]` and the sign is minus if the function
is concave. It lies in [0, 2) and has `POINT` bits after the point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from spso.spec.series import Reals

Column = NDArray[np.int32]

OFFSET_BITS = 18
MIDDLE = 1 << OFFSET_BITS - 1
POINT = 28
GUARD_BITS = 2
SQUARE_CUTS = 3, 11

# A row takes 54 bits, three times a block RAM's 18, because `bend` is always odd.
LEVEL_BITS = 1 + POINT - GUARD_BITS
DROP_BITS = 18  # signed; the slope is stored negated so that a slope of exactly 1 fits
BEND_BITS = 10


@dataclass(frozen=True, eq=False)
class Quadratics:
    level: Column
    drop: Column
    bend: Column
    drop_shift: int
    bend_shift: int
    concave: bool

    @classmethod
    def fit(cls, function: Callable[[Reals], Reals], rows: int) -> Quadratics:
        """Interpolate `function(row + offset / 2**OFFSET_BITS)` at each row's Chebyshev nodes."""
        node = np.sqrt(3.0) / 2  # in half rows
        middles = np.arange(rows) + 0.5
        left, middle, right = (function(middles + i * node / 2) * 2**POINT for i in (-1, 0, 1))
        # What the linear and the square term come to at the end of the row.
        rise = (right - left) / (2 * node)
        sag = (right + left - 2 * middle) / (2 * node * node)
        concave = bool(sag.min() < -sag.max())
        sign = -1 if concave else 1

        drop, drop_shift = _scaled(-rise / MIDDLE, 1 << DROP_BITS - 1)
        largest_square = (MIDDLE >> SQUARE_CUTS[0]) ** 2 >> SQUARE_CUTS[1]
        bend, bend_shift = _scaled(sign * sag / largest_square, 1 << BEND_BITS)
        bend = np.clip(bend, 0, (1 << BEND_BITS) - 1).astype(np.int32) | 1
        # The level takes up half of what rounding cost the bend.
        level = middle + (sag - sign * bend * (largest_square / 2**bend_shift)) / 2
        level, drop = (np.rint(column).astype(np.int32) for column in (level / 2**GUARD_BITS, drop))
        return cls(level, drop, bend, drop_shift, bend_shift, concave)


def _scaled(values: Reals, limit: int) -> tuple[Reals, int]:
    """`values * 2**shift` and the shift, which is the largest that rounds to at most `limit`."""
    peak = np.abs(values).max()
    shift = next(shift for shift in count() if peak * 2 ** (shift + 1) >= limit + 0.5)
    return values * 2**shift, shift
