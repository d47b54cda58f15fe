"""The golden operations that are not simply NumPy's."""

import math
from fractions import Fraction

import numpy as np
import pytest

from spso.golden.arithmetic import apply
from spso.spec.binary32 import to_floats
from spso.spec.operations import Op
from tests.support.operators import assert_same_bits, hard_pairs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("op", [Op.MINIMUM, Op.MAXIMUM])
def test_extremes_are_numpys_and_the_first_of_equals(op):
    a, b = hard_pairs(20_000)
    assert_same_bits(apply(op, a, b), np.where(a == b, a, getattr(np, op)(a, b)), a, b)


def test_copysign_takes_any_nan_as_positive():
    signs = to_floats([0x7FC00000, 0xFFC00000, 0x80000000, 0xFF800000])
    assert apply(Op.COPYSIGN, np.float32(-2), signs).tolist() == [2, 2, -2, -2]


def cut(value, bits):
    if abs(value) < Fraction(2) ** -126:
        return 0
    unit = Fraction(2) ** (math.frexp(value)[1] - bits)
    return math.trunc(value / unit) * unit


def test_the_short_product_against_exact_fractions():
    a, b = hard_pairs(3_000)
    a, b = (operand[np.isfinite(a * b)] for operand in (a, b))
    pairs = zip(a.tolist(), b.tolist(), strict=True)
    expected = [float(cut(cut(Fraction(x), 16) * cut(Fraction(y), 16), 24)) for x, y in pairs]
    assert_same_bits(apply(Op.SHORT_MULTIPLY, a, b), np.array(expected, np.float32), a, b)


def test_the_short_product_broadcasts_scalars():
    assert apply(Op.SHORT_MULTIPLY, np.float32(3), np.float32(-0.5)) == -1.5
    assert apply(Op.SHORT_MULTIPLY, np.ones(3, np.float32), np.ones((2, 1), np.float32)).shape == (
        2,
        3,
    )
