"""Division and the square root against NumPy and SoftFloat; the rest against the golden model."""

from functools import cache

import numpy as np
import pytest
import softfloatpy

from spso.golden.arithmetic import apply
from spso.hdl.arithmetic.catalog import operator
from spso.spec.binary32 import to_floats, to_word
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.elementary import hard_arguments, hard_quotients
from tests.support.operators import Bank, assert_same_bits, patterns

ROUNDED = (Op.DIVIDE, Op.SQRT)
ELEMENTARY = (Op.EXP, Op.LOG, Op.SIN, Op.COS, Op.ARCTAN)

pytestmark = [pytest.mark.thorough, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
every_depth = pytest.mark.parametrize("depth", Depth, ids=lambda depth: depth.name)


@cache
def bank(ops, depth):
    return Bank(operator(op, depth) for op in ops)


def check_rounded(depth, a, b):
    quotient, root = bank(ROUNDED, depth).stream(a, b)
    assert_same_bits(quotient, a / b, a, b)
    assert_same_bits(root, np.sqrt(a), a)


def check_elementary(depth, x):
    for op, result in zip(ELEMENTARY, bank(ELEMENTARY, depth).stream(x), strict=True):
        assert_same_bits(result, apply(op, x), x)


@every_depth
def test_quotients_and_roots_match_numpy(depth):
    check_rounded(depth, *hard_quotients(400_000))


def test_quotients_and_roots_match_softfloat():
    a, b = hard_quotients(10_000)
    x, y = (
        [softfloatpy.Float32.from_bytes(int(w).to_bytes(4)) for w in patterns(v)] for v in (a, b)
    )
    truths = map(softfloatpy.f32_div, x, y, strict=True), map(softfloatpy.f32_sqrt, x)
    for truth, result in zip(truths, bank(ROUNDED, Depth.DEEP).stream(a, b), strict=True):
        expected = [int.from_bytes(value.to_bytes()) for value in truth]
        assert_same_bits(result, to_floats(expected), a, b)


@every_depth
def test_elementary_functions_match_the_golden_model(depth):
    check_elementary(depth, hard_arguments(200_000))


@pytest.mark.slow
@every_depth
def test_ten_million_operands(depth):
    for seed in range(1, 11):
        check_rounded(depth, *hard_quotients(1_000_000, seed))
        check_elementary(depth, hard_arguments(1_000_000, seed))


@pytest.mark.slow
def test_every_significand_as_a_divisor_and_under_a_root():
    """A large dividend leaves the largest remainders."""
    for start in range(to_word(1), to_word(4), 1 << 20):
        x = to_floats(np.arange(start, start + (1 << 20)))
        check_rounded(Depth.DEEP, x, x[::-1])
        check_rounded(Depth.DEEP, np.full_like(x, 2 - 2**-23), x)


@pytest.mark.parametrize(
    ("op", "latencies"), [(Op.COS, [9, 11, 14, 15]), (Op.DIVIDE, [10, 12, 14, 17])]
)
def test_latencies(op, latencies):
    assert [operator(op, depth).latency for depth in Depth] == latencies
