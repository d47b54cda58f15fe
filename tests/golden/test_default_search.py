"""What default settings solve: many variables, whole numbers, equalities and very wide bounds."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import spso
from spso.manifest.problem import decode_problem, encode_problem
from tests.support import jobs

TIMES = np.linspace(0, 4, 12)
ON_CIRCLE = {"type": "eq", "fun": lambda x: x @ x - 2}


def trials(problem, count=5, **options):
    (runs,) = spso.study(problem, trials=count, jobs=1, **options).runs.values()
    assert runs.success.all()
    return runs.x.astype(float)


def valley(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def decay(x):
    return np.sum((x[0] * np.exp(-x[1] * TIMES) - 2.5 * np.exp(-1.3 * TIMES)) ** 2)


def low_pass(x):
    """Flat, unless the capacitance is within a few decades of 1e-15."""
    omega = np.logspace(10, 14, 9)
    return np.sum((1 / np.hypot(1, 1e3 * omega * x[0]) - 1 / np.hypot(1, 1e-12 * omega)) ** 2)


@pytest.mark.parametrize("name", ["null_steering", "phase_codes", "harmonics"])
def test_hard_jobs_are_solved(name):
    job = getattr(jobs, name)
    keywords, (least, allowed) = job(), jobs.OPTIMA[job]
    result = spso.minimize(**keywords, target=least + 0.9 * allowed)
    assert result.success
    assert keywords["fun"](result.x.astype(float), **keywords["data"]) <= least + allowed


def test_particles_grow_with_the_variables_unless_starts_set_them():
    def particles(variables, x0=None, **options):
        return spso.Design(spso.Problem(None, [(0, 1)] * variables, x0=x0), **options).particles

    assert [particles(n) for n in (1, 10, 11, 20, 32, 512)] == [48, 48, 72, 96, 192, 240]
    assert particles(20, board="icebreaker") == particles(20, np.ones(20)) == 96
    assert particles(20, np.ones((48, 20))) == particles(20, np.ones((96, 20)), swarms=2) == 48
    assert (
        particles(3, np.ones((7, 3)), swarms=2) == particles(3, np.ones((2, 7, 3)), swarms=2) == 7
    )
    with pytest.raises(spso.Error, match="one for each of the 48 particles"):
        particles(3, np.ones((2, 3)))


@pytest.mark.parametrize(
    ("fun", "bounds", "x0", "answer"),
    [
        (valley, [(-1e20, 1e20)] * 3, None, [1, 1, 1]),
        (valley, [(-1e20, 1e20), (0, 2), (-1e6, 1e6)], [-3, 0, 5], [1, 1, 1]),
        (decay, [(0, 1e20)] * 2, None, [2.5, 1.3]),
        (decay, [(-1e30, 1e30)] * 2, [1, 1], [2.5, 1.3]),
        (low_pass, [(0, 1)], None, [1e-15]),
        (low_pass, [(0, 1)], [0.5], [1e-15]),
        (lambda x: np.sum((x / [3e19, -2e10] - 1) ** 2), [(-1e20, 1e20)] * 2, None, [3e19, -2e10]),
    ],
)
def test_bounds_far_wider_than_the_answer(fun, bounds, x0, answer):
    found = trials(spso.Problem(fun, bounds, x0=x0), iterations=500, target=1e-10)
    np.testing.assert_allclose(found, np.broadcast_to(answer, found.shape), rtol=1e-3)


def test_an_ordinary_box_does_not_favour_the_origin():
    x = spso.minimize(np.sum, [(-1000, 1000)] * 10, iterations=1, trace=True).trace.x
    assert abs(x).max(axis=-1).min() > 300


def test_a_knapsack_is_packed_as_well_as_by_trying_every_way():
    weights, worths = np.random.default_rng(0).integers(1, 40, (2, 14))
    ways = np.array(list(itertools.product([0, 1], repeat=14)))
    problem = spso.Problem(
        lambda x: worths @ x,
        [(0, 1)] * 14,
        constraints=lambda x: weights @ x - 100,
        integrality=True,
        maximize=True,
    )
    best = (ways @ worths)[ways @ weights <= 100].max()
    assert (trials(problem, iterations=200) @ worths == best).all()


def test_the_objective_sees_only_whole_numbers_within_the_bounds():
    seen = []

    def cost(x):
        if type(x) is np.ndarray:
            seen.append(x[0])
        return np.array([5.0, 1, 3, 2])[int(x[0])] + (x[1] - x[0] / 3) ** 2

    options = {"integrality": [True, False], "x0": [2.4, 0], "iterations": 40, "trace": True}
    result = spso.minimize(cost, [(-0.5, 3.7), (-1, 1)], **options)
    assert result.success
    assert result.x == pytest.approx([1, 1 / 3], abs=1e-3)
    assert set(result.trace.x[..., 0].ravel()) == {0, 1, 2, 3}
    assert set(seen) <= {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("constraints", "answer"),
    [
        (ON_CIRCLE, [-(0.4**0.5), -(1.6**0.5)]),
        (NonlinearConstraint(lambda x: [x @ x, x[0]], [2, 0.5], [2, 3]), [0.5, -(1.75**0.5)]),
        (LinearConstraint([[1, -1]], 1, 1), [-2, -3]),
    ],
)
@pytest.mark.parametrize("iterations", [150, 1000])
def test_equalities_end_at_the_constrained_optimum(constraints, answer, iterations):
    options = {"constraints": constraints, "iterations": iterations, "tol": 1e-6}
    result = spso.minimize(lambda x: x[0] + 2 * x[1], [(-3, 3)] * 2, **options)
    assert (result.success, result.maxcv) == (True, 0)
    assert result.x == pytest.approx(answer, abs=0.01)


def test_shares_that_sum_to_one():
    """The least variance of independent assets has shares in inverse proportion to theirs."""
    variances = np.linspace(1, 6, 12)
    whole = {"type": "eq", "fun": lambda x: np.sum(x) - 1}
    problem = spso.Problem(lambda x: variances @ x**2, [(0, 1)] * 12, constraints=whole)
    found = trials(problem, count=3, iterations=500)
    assert abs(found.sum(axis=1) - 1).max() <= 1e-4
    assert found**2 @ variances == pytest.approx(1 / np.sum(1 / variances), rel=1e-3)


@pytest.mark.parametrize("tol", [0.1, 1e-4, 1e-6])
def test_constraint_tol_holds_in_float64(tol):
    result = spso.minimize(np.sum, [(-3, 3)] * 2, constraints=ON_CIRCLE, constraint_tol=tol)
    assert result.success
    assert tol / 4 < abs(ON_CIRCLE["fun"](result.x.astype(float))) <= tol


def test_an_equality_that_no_point_meets_is_no_success():
    result = spso.minimize(np.sum, [(2, 3)] * 2, constraints=ON_CIRCLE, iterations=100)
    assert not result.success
    assert result.maxcv == pytest.approx(6, abs=1e-3)


def test_a_start_that_meets_an_equality_is_not_lost():
    result = spso.minimize(np.sum, [(-3, 3)] * 2, constraints=ON_CIRCLE, x0=[-1, -1], iterations=2)
    assert (result.success, result.x.tolist()) == (True, [-1, -1])


def test_a_constraint_in_scipys_form_follows_the_run_time_data():
    level = {"type": "eq", "fun": lambda x, gain, level: gain * x[0] - level, "args": (2,)}
    problem = spso.Problem(lambda x: x[0], [(0, 5)], data={"level": 1.0}, constraints=level)
    result = spso.Design(problem).run(data={"level": 7.0}, iterations=60)
    assert result.x == pytest.approx([3.5], abs=1e-4)


def test_measured_equalities():
    optimizer = spso.Optimizer([(-3, 3)] * 2, iterations=200)
    while not optimizer.done:
        x = optimizer.ask().astype(float)
        optimizer.tell(x.sum(axis=1), equalities=np.sum(x**2, axis=1) - 2)
    assert pickle.loads(pickle.dumps(optimizer)).result.x == pytest.approx([-1, -1], abs=0.01)


def test_a_stored_problem_keeps_its_rules():
    options = {"integrality": [True, False], "constraints": ON_CIRCLE, "constraint_tol": 0.01}
    problem = spso.Problem(np.sum, [(-3, 3)] * 2, **options)
    assert (
        spso.Design(decode_problem(encode_problem(problem))).search == spso.Design(problem).search
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"integrality": [True] * 3}, "True or False for each of the 2"),
        ({"integrality": [0, 2]}, "True or False for each of the 2"),
        ({"integrality": True}, r"bounds\[1\] is \(0.2, 0.8\), which holds no whole number"),
        ({"constraint_tol": 0}, "constraint_tol must be"),
        ({"constraints": LinearConstraint([1, 1], np.inf, np.inf)}, "one finite number"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(spso.Error, match=message):
        spso.Problem(np.sum, [(0, 1), (0.2, 0.8)], **options)
