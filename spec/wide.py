"""Bounds so wide that they stand for "none", and say nothing of the answer's size.

An interval is wide if it reaches `WIDE` in magnitude, and holds a number below `SMALL`. Hardware
compares a bound's size, which is its exponent field without the low `SIZE_SHIFT` bits.
"""

import numpy as np
from numpy.typing import NDArray

from spso.spec.binary32 import Floats

SMALL, WIDE = 2**9, 2**17
SIZE_SHIFT = 2
SMALL_SIZE, WIDE_SIZE = 34, 36


def size_of(lower: Floats, upper: Floats) -> NDArray[np.int32]:
    """That of each interval's larger bound."""
    return np.maximum(abs(lower), abs(upper)).view(np.int32) >> 23 + SIZE_SHIFT


def is_wide(lower: Floats, upper: Floats) -> NDArray[np.bool_]:
    return (np.maximum(-lower, upper) >= WIDE) & (lower < SMALL) & (upper > -SMALL)
