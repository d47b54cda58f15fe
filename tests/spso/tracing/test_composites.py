"""Every elementwise function against float64 NumPy, within the error that the docs state."""

import math

import numpy as np
import pytest

from spso.problem import Problem
from spso.program.composites import ELEMENTWISE
from spso.spec.elementary import ANGLE_LIMIT
from spso.spec.graph import Apply
from spso.spec.operations import Op
from tests.support.battery import BATTERY, OPERATIONS, special_points

ULPS = {  # the others are exact or correctly rounded
    **dict.fromkeys(["exp", "log", "sin", "cos", "arctan", "hypot", "cbrt"], 2),
    **dict.fromkeys(["deg2rad", "radians", "rad2deg", "degrees"], 2),
    **dict.fromkeys(["log2", "log10", "log1p", "expm1", "arctan2", "arcsin", "arccos"], 3),
    **dict.fromkeys(["sinh", "cosh", "tanh", "erf"], 3),
    **dict.fromkeys(["tan", "arcsinh", "arccosh", "arctanh"], 4),
}
GROWING = {"power", "float_power", "exp2", "erfc"}
DIVISIONS = {"floor_divide", "remainder", "fmod"}


def operands(variables, count=60_000):
    rng = np.random.default_rng(0)
    shape = count // 4, variables
    patterns = rng.integers(0, 2**32, shape, np.uint32).view(np.float32)
    moderate = rng.normal(size=shape) * 2.0 ** rng.integers(-12, 8, shape)
    near_one = rng.choice([-1, 1], shape) + rng.normal(size=shape) * 2.0 ** -rng.integers(
        1, 24, shape
    )
    families = (
        patterns[~np.isnan(patterns).any(axis=1)],
        moderate,
        near_one,
        rng.uniform(-2, 2, shape),
    )
    return np.concatenate([special_points(variables), *families], dtype=np.float32)


def ulps(got, exact):
    """The error in units of the last place; infinite where only one is NaN or infinite."""
    rounded = exact.astype(np.float32)
    error = abs(got - exact) / np.spacing(np.minimum(abs(rounded), np.float32(3.4e38)))
    same = (got == rounded) | (np.isnan(got) & np.isnan(exact))
    return np.where(same, 0, np.nan_to_num(error, nan=np.inf, posinf=np.inf))


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def compared(name):
    entry = OPERATIONS[name]
    x = operands(entry.variables)
    return x.T.astype(float), entry.problem.evaluate(x), entry.fun(x.T.astype(float)).astype(float)


def test_the_battery_covers_every_function_and_operation():
    assert OPERATIONS.keys() == ELEMENTWISE.keys()
    nodes = [node for entry in BATTERY.values() for node in entry.graph.nodes]
    assert {node.op for node in nodes if isinstance(node, Apply)} == set(Op) - {Op.SHORT_MULTIPLY}


@pytest.mark.parametrize("name", sorted(OPERATIONS.keys() - GROWING - DIVISIONS - {"logaddexp"}))
def test_error_over_the_whole_range(name):
    x, got, exact = compared(name)
    if name in ("sin", "cos", "tan"):
        exact[abs(x[0]) >= ANGLE_LIMIT] = np.nan
    if name == "hypot":
        exact[np.isnan(x).any(axis=0)] = np.nan
    assert ulps(got, exact).max() <= ULPS.get(name, 0)
    if name not in ("minimum", "maximum", "fmin", "fmax"):  # NumPy leaves their zeros to the CPU
        assert np.array_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))


@pytest.mark.parametrize("name", sorted(GROWING))
def test_the_error_of_a_power_grows_with_its_logarithm(name):
    x, got, exact = compared(name)
    exact[np.isneginf(x[0]) & (x[-1] != np.floor(x[-1]))] = np.nan
    growth = np.nan_to_num(abs(np.log(abs(exact))), posinf=0)
    assert np.all(ulps(got, exact) <= (6 if name == "erfc" else 2) + 3 * growth)


@pytest.mark.parametrize("name", sorted(DIVISIONS))
def test_remainders_are_within_an_ulp_of_the_dividend(name):
    (a, b), got, exact = compared(name)
    valid = (abs(a / b) < 2**22) & np.isfinite(b) & (abs(a) + abs(b) < 3e38)
    if name == "floor_divide":
        got, exact = a - got * b, a - exact * b
    else:
        assert np.isnan(got[abs(a / b) > 2**23]).all()
    error = np.minimum(abs(got - exact), abs(abs(got - exact) - abs(b)))  # it wraps around at b
    assert np.all((error <= 2 * np.spacing(np.float32(abs(a) + abs(b))))[valid])


def test_remainders_of_whole_numbers_are_exact():
    pairs = np.array([(a, b) for a in range(-100, 100) for b in range(-49, 50) if b], float)
    for function in np.remainder, np.floor_divide, np.fmod:
        got = OPERATIONS[function.__name__].problem.evaluate(pairs)
        assert np.array_equal(got, function(*pairs.T))


def test_logaddexp_neither_overflows_nor_loses_the_smaller_term():
    _, got, exact = compared("logaddexp")
    close = abs(got - exact) <= 3 * np.spacing(np.float32(1 + abs(exact)))
    assert np.all(close | (ulps(got, exact) == 0))


@pytest.mark.parametrize(
    "exponent", [0, 1, 2, 2.0, 3, 8, 13, -1, -2, 0.5, -0.5, 2.5, 1.7, 101, 0.3]
)
def test_constant_powers(exponent):
    x = np.float32([[0, 0.5, 0.99, 1, 1.25, 2, -0.5, -1, -1.25]]).T
    problem = Problem(lambda x: x[0] ** exponent, [(0.5, 1)])
    assert np.allclose(problem.evaluate(x), x[:, 0].astype(float) ** exponent, 2e-5, 0, True)
    ops = {node.op for node in problem.graph.nodes if isinstance(node, Apply)}
    assert (Op.EXP in ops) == (exponent in (1.7, 101, 0.3))


def test_a_constant_divisor_is_a_product_unless_the_quotient_is_rounded():
    scaled = Problem(lambda x: x[0] / 41, [(0, 1)])
    assert [node.op for node in scaled.graph.nodes if isinstance(node, Apply)] == [Op.MULTIPLY]
    multiples = 41 * np.arange(1000.0)[:, None]
    floored = Problem(lambda x: np.floor(x[0] / 41), [(0, 100)])
    assert np.array_equal(floored.evaluate(multiples), np.arange(1000))


@pytest.mark.parametrize(
    "test",
    [
        lambda x: x[0] / 41 >= 1,
        lambda x: ~(x[0] / 41 < 1),
        lambda x: x[0] * 3 / 123 >= 1,
        lambda x: np.heaviside(x[0] / 41 - 1, 1),
        lambda x: 1 if np.sign(x[0] / 41 - 1) + 1 else 0,
    ],
)
def test_no_rewrite_moves_a_comparison_across_its_threshold(test):
    assert Problem(test, [(0, 99)]).evaluate([[40], [41]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "power", [np.exp2, lambda n: 2**n, lambda n: 0.5**-n, lambda n: np.ldexp(1.0, n.astype(int))]
)
def test_whole_powers_of_two_are_exact(power):
    n = np.arange(-126.0, 128)
    assert np.array_equal(Problem(lambda x: power(x[0]), [(-9, 9)]).evaluate(n[:, None]), 2**n)


@pytest.mark.parametrize(
    ("base", "logarithm"),
    [
        (2, np.log2),
        (2, lambda x: math.log(x, 2)),
        (2, lambda x: np.log(x) / np.log(2)),
        (10, np.log10),
    ],
)
def test_the_logarithms_of_whole_powers_are_exact(base, logarithm):
    n = np.arange(-30.0, 31)
    problem = Problem(lambda x: logarithm(x[0]), [(1, 9)])
    assert np.array_equal(problem.evaluate(base ** n[:, None]), n)


def test_a_power_of_two_that_varies_is_exact_before_a_comparison():
    problem = Problem(lambda x: x[0] ** x[1] == x[2], [(1, 9)] * 3)
    assert problem.evaluate([(b, n, b**n) for b in (2, 8, 0.25) for n in range(-20, 21)]).all()


@pytest.mark.parametrize("count", [33, 200, 5000, 60_000])
@pytest.mark.parametrize("statistic", [np.sum, np.mean, np.var])
def test_sums_are_as_accurate_as_numpys(count, statistic):
    problem = Problem(lambda x, y: statistic(x[0] * y), [(0, 1)], data={"y": np.arange(count)})
    ours, numpys = [], []
    for seed, offset in enumerate([0, 0.1, 1, 1e3, 1e5] * 2):
        y = (offset + np.random.default_rng(seed).random(count) * (seed % 3)).astype(np.float32)
        exact = statistic(y.astype(float))
        scale = np.spacing(np.float32(exact + offset**2 * 1e-7))
        ours.append(abs(problem.evaluate([[1]], {"y": y})[0] - exact) / scale)
        numpys.append(abs(statistic(y) - exact) / scale)
    assert max(ours) <= max(numpys) + 1


def test_a_compensated_sum_keeps_its_infinities():
    problem = Problem(lambda x: np.sum(1 / (x[0] - np.arange(50))), [(0, 1)], check=False)
    assert problem.evaluate([[7]]) == np.inf
