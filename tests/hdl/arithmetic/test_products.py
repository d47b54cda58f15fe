"""The cheap products give the bits of the IEEE one."""

from functools import cache

import numpy as np
import pytest

from spso.hdl.arithmetic.catalog import operator
from spso.spec.binary32 import to_floats, to_word
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.operators import Bank, assert_same_bits, hard_pairs, simulate

POWERS = {
    "swarm": [2, 1, 0.5, 0],
    "wide": [2.0**power for power in range(-6, 2)],
    "signed": [256, -256],
    "sign": [1, -1, 0, -0.0],
    "half": [0.5],
    "far down": [2.0**-126, -(2.0**-40)],
    "far up": [2.0**127, 2.0**30],
    "zero": [0],
}
OTHERS = {
    "two terms": [10],
    "three terms": [-100],
    "terms or zero": [0, 0.75, 3],
    "short": [4000],
    "sixteen bits": [65535],
    "long": [2 * np.pi],
    "under one": [0.7298],
    "tiny": [1e-9],
    "tinier": [1.3e-38],
    "huge": [3e38],
    "mixed": [1.5, 0.875, 0, 13],
    "subnormal": [1e-40],
    "not finite": [np.inf, np.nan, 1],
}
CASES = {name: (Op.MULTIPLY, values) for name, values in (POWERS | OTHERS).items()}
CASES |= {f"over {name}": (Op.DIVIDE, POWERS[name]) for name in ("wide", "signed", "far up")}
NUMPY = {Op.MULTIPLY: np.multiply, Op.DIVIDE: np.divide}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def choices(values):
    return frozenset(map(to_word, values))


def times(values, depth=Depth.DEEP):
    return operator(Op.MULTIPLY, depth, (None, choices(values)))


def operands(values, count):
    """Every exponent meets every choice, so each end of the range is crossed."""
    rng = np.random.default_rng(0)
    a = np.concatenate(hard_pairs(count // 2))
    return a, rng.choice(np.array(values, np.float32), len(a))


@cache
def bank(depth):
    return Bank(operator(op, depth, (None, choices(values))) for op, values in CASES.values())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    "depth",
    [
        Depth.SHALLOW,
        pytest.param(Depth.MEDIUM, marks=pytest.mark.slow),
        Depth.DEEP,
        pytest.param(Depth.DEEPEST, marks=pytest.mark.slow),
    ],
    ids=lambda depth: depth.name,
)
def test_known_operand(name, depth):
    op, values = CASES[name]
    a, b = operands(values, 40_000)
    results = dict(zip(CASES, bank(depth).stream(a, b), strict=True))
    assert_same_bits(results[name], NUMPY[op](a, b), a, b)


@pytest.mark.slow
@pytest.mark.parametrize("depth", Depth, ids=lambda depth: depth.name)
def test_random_choices(depth):
    rng = np.random.default_rng(int(depth))
    sets = []
    for digits in rng.choice([1, 1, 1, 2, 3, 8, 12, 16, 18, 19, 24], 24):
        count, reach = rng.integers(1, 4), rng.choice([2, 8, 30, 126])
        significands = rng.integers(1 << digits - 1, 1 << digits, rng.choice([1, count]))
        values = np.ldexp(significands, rng.integers(-reach, reach + 1, count) - digits + 1)
        sets.append([*values * rng.choice([-1, 1], count), *[0] * rng.integers(2)])
    units = Bank(times(values, depth) for values in sets)
    for index, values in enumerate(sets):
        a, b = operands(values, 20_000)
        assert_same_bits(units.stream(a, b)[index], a * b, a, b)


@pytest.mark.parametrize(
    "depth", [pytest.param(d, marks=() if d == Depth.DEEP else pytest.mark.slow) for d in Depth]
)
def test_partial_products_in_luts(depth):
    known = [None, *map(choices, ([0.1], [65535], [1.5, 0.875, 13]))]
    cases = [(second, saved) for second in known for saved in (1, 2)]
    units = [operator(Op.MULTIPLY, depth, (None, second), False, saved) for second, saved in cases]
    bank = Bank([*units, operator(Op.MULTIPLY, depth, square=True, dsps_saved=2)])
    for index, (second, _) in enumerate(cases):
        a, b = operands(to_floats([*second]), 40_000) if second else hard_pairs(40_000)
        results = bank.stream(a, b)
        assert_same_bits(results[index], a * b, a, b)
        assert_same_bits(results[-1], a * a, a)
    if depth > Depth.SHALLOW:
        assert [unit.size.dsps for unit in units] == [3, 2, 2, 1, 1, 1, 1, 1]


def test_squares():
    a = np.concatenate(hard_pairs(100_000))
    for result in Bank(operator(Op.MULTIPLY, depth, square=True) for depth in Depth).stream(a, a):
        assert_same_bits(result, a * a, a)


@pytest.mark.parametrize("values", [POWERS["swarm"], OTHERS["long"]])
def test_the_known_operand_may_come_first(values):
    b, a = operands(values, 200)
    swapped = operator(Op.MULTIPLY, Depth.DEEP, (choices(values), None))
    assert swapped.size == times(values).size
    assert_same_bits(simulate(swapped, a, b), a * b, a, b)


@pytest.mark.parametrize(
    ("values", "dsps"),
    [([2, 0], 0), ([10], 0), ([100], 0), ([4000], 1), ([65535], 2), ([np.pi], 3)],
)
def test_multipliers_that_a_constant_takes(values, dsps):
    assert times(values).size.dsps == dsps
