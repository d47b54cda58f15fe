"""Division and the square root against NumPy, on all the significands that decide their rounding.

The quick tests take a sample of them.
"""

import numpy as np
import pytest

from spso.hdl.arithmetic.catalog import operator
from spso.spec.binary32 import to_floats
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.operators import Bank, assert_same_bits

LEAST, CHUNK = 2**23, 2**19  # of the significands
at_every_depth = pytest.mark.parametrize(
    ("depth", "stride"),
    [(Depth.DEEP, 101), *(pytest.param(depth, 1, marks=pytest.mark.slow) for depth in Depth)],
)


@at_every_depth
def test_the_root_of_every_significand(depth, stride):
    """Every subnormal, and every number in a binade of each parity."""
    bank = Bank([operator(Op.SQRT, depth)])
    for start in range(0, 3 * LEAST, CHUNK):
        a = to_floats(np.arange(start, start + CHUNK, stride))
        assert_same_bits(bank.stream(a)[0], np.sqrt(a), a)


def hardest_dividends(b):
    """Pairs of significands whose quotients come nearest to a midpoint, from either side.

    A midpoint is m / 2**k for an odd m of 25 bits, and it is missed by r / (b * 2**k), where
    r = a * 2**k - m * b. For each small r, that fixes m modulo 2**k.
    """
    twos = b & -b
    odd = inverse = b // twos
    for _ in range(4):  # Newton's iteration doubles the bits that are right
        inverse = inverse * (2 - odd * inverse % 2**25) % 2**25
    for k in 24, 25:
        for r in -3, -1, 1, 3:
            m = -r * inverse % (2**k // twos) | 2**24
            a, rest = np.divmod(m * b + r * twos, 2**k)
            exists = (rest == 0) & (a >= LEAST) & (a < 2 * LEAST)
            yield a[exists], b[exists]


def test_no_dividend_is_harder_than_those():
    a = np.arange(LEAST, 2 * LEAST)
    for b in 0x800001, 0xABCDEF, 0xFFFFFD:
        scaled = a << np.where(a >= b, 24, 25)
        nearest = a[np.argmin(abs(scaled % (2 * b) - b))]
        assert nearest in np.concatenate([*hardest_dividends(np.array([b]))], axis=1)[0]


@at_every_depth
def test_every_divisor_with_its_hardest_dividends(depth, stride):
    """And with the ends of both binades of quotients, where the estimates err most."""
    bank = Bank([operator(Op.DIVIDE, depth)])
    for start in range(LEAST, 2 * LEAST, CHUNK):
        b = np.arange(start, start + CHUNK, stride)
        ends = [
            (np.full_like(b, LEAST), b),
            (np.full_like(b, 2 * LEAST - 1), b),
            (b, b),
            (b - 1, b),
        ]
        a, b = np.concatenate([*hardest_dividends(b), *ends], axis=1).astype(np.float32)
        assert_same_bits(bank.stream(a, b)[0], a / b, a, b)
