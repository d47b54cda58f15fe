"""The operators against NumPy, Berkeley SoftFloat and their golden twins."""

from functools import cache

import numpy as np
import pytest
import softfloatpy

from spso.golden.arithmetic import apply
from spso.hdl.arithmetic.catalog import operator
from spso.spec.binary32 import to_floats
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.operators import EDGES, Bank, assert_same_bits, hard_pairs, patterns, simulate

ROUNDED = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY)
EXACT = (Op.NEGATIVE, Op.ABSOLUTE, Op.COPYSIGN, Op.MINIMUM, Op.MAXIMUM, Op.FLOOR, Op.RINT)
EXACT += (Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.ISFINITE, Op.SHORT_MULTIPLY)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
every_depth = pytest.mark.parametrize("depth", Depth, ids=lambda depth: depth.name)


@cache
def bank(ops, depth):
    return Bank(operator(op, depth) for op in ops)


def pairs(count, seed=0):
    """Every pair of edge values, hard pairs, and uniformly random patterns."""
    edges = to_floats(np.reshape(np.meshgrid(EDGES, EDGES), (2, -1)))
    uniform = to_floats(np.random.default_rng(seed).integers(0, 1 << 32, (2, count // 4)))
    return np.concatenate([edges, hard_pairs(count - count // 4, seed), uniform], axis=1)


def check_against_numpy(depth, a, b):
    for op, result in zip(ROUNDED, bank(ROUNDED, depth).stream(a, b), strict=True):
        assert_same_bits(result, getattr(np, op)(a, b), a, b)


@every_depth
def test_rounded_operators_match_numpy(depth):
    check_against_numpy(depth, *pairs(200_000))


@pytest.mark.parametrize(
    "depth",
    [pytest.param(d, id=d.name, marks=() if d is Depth.DEEP else pytest.mark.slow) for d in Depth],
)
def test_ten_million_operands(depth):
    for seed in range(1, 101):
        check_against_numpy(depth, *pairs(100_000, seed))


def test_rounded_operators_match_softfloat():
    a, b = pairs(10_000)
    functions = softfloatpy.f32_add, softfloatpy.f32_sub, softfloatpy.f32_mul
    x, y = (
        [softfloatpy.Float32.from_bytes(int(w).to_bytes(4)) for w in patterns(v)] for v in (a, b)
    )
    for function, result in zip(functions, bank(ROUNDED, Depth.DEEP).stream(a, b), strict=True):
        expected = [int.from_bytes(value.to_bytes()) for value in map(function, x, y, strict=True)]
        assert_same_bits(result, to_floats(expected), a, b)


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        (Op.ADD, 0xBF800000, 0x3F800000, 0x00000000),  # -1 + 1 is +0
        (Op.ADD, 0xBF800000, 0x800116C2, 0xBF800000),  # -1 + -1e-40
        (Op.ADD, 0x80000000, 0x80000000, 0x80000000),
        (Op.MULTIPLY, 0x00000003, 0x3F000000, 0x00000002),  # a subnormal tie
        (Op.LESS, 0xBF800000, 0x3F800000, True),
        (Op.LESS, 0xC0000000, 0xBF800000, True),
        (Op.LESS, 0x80000000, 0x00000000, False),  # -0 is not below +0
    ],
)
def test_results_that_other_cores_get_wrong(op, a, b, expected):
    operands = to_floats([a]), to_floats([b])
    assert patterns(apply(op, *operands)) == expected
    for known in (None, frozenset([b])):
        assert patterns(simulate(operator(op, Depth.DEEP, (None, known)), *operands)) == expected


@pytest.mark.parametrize("depth", [Depth.SHALLOW, Depth.DEEP], ids=lambda depth: depth.name)
def test_exact_operators_match_the_golden_model(depth):
    a, b = pairs(200_000)
    for op, result in zip(EXACT, bank(EXACT, depth).stream(a, b), strict=True):
        defined = np.isfinite(a * b) if op is Op.SHORT_MULTIPLY else slice(None)
        operands = [operand[defined] for operand in (a, b)[: len(op.operands)]]
        assert_same_bits(result[defined], apply(op, *operands), *operands)


@pytest.mark.parametrize("op", [Op.LOGICAL_AND, Op.LOGICAL_OR, Op.LOGICAL_NOT])
def test_logic(op):
    truths = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], bool)[: len(op.operands)]
    assert_same_bits(simulate(operator(op, Depth.DEEP), *truths), getattr(np, op)(*truths))


def test_where():
    operands = np.arange(50) % 3 == 0, *hard_pairs(50)
    assert_same_bits(simulate(operator(Op.WHERE, Depth.DEEP), *operands), np.where(*operands))


@pytest.mark.parametrize(
    ("op", "latencies"),
    [(Op.ADD, [3, 4, 6, 10]), (Op.MULTIPLY, [4, 5, 7, 9]), (Op.NEGATIVE, [0] * 4)],
)
def test_latencies(op, latencies):
    assert [operator(op, depth).latency for depth in Depth] == latencies
