"""The options of a problem, and the settings of a run."""

import pickle
from collections import namedtuple

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from spso.golden.evaluate import evaluate
from spso.problem import Problem
from spso.spec.machine import Search
from spso.spec.methods import Method
from spso.support.errors import Error

BOX = [(-2, 2), (-2, 2)]
POINTS = np.float32([[0, 0], [1.5, -1], [-2, 0.5], [0.25, 2]])


def sphere(x):
    return x @ x


def settings(problem, swarms=1, **options):
    search = Search(problem.graph, problem.variables, problem.maximize, Method("pso"), 3, swarms)
    return problem.settings(search, **options)


def violations(constraints, **options):
    problem = Problem(options.pop("fun", sphere), BOX, constraints=constraints, **options)
    return evaluate(problem.graph, {"x": POINTS}, settings(problem).data)["violation"].tolist()


def test_bounds_round_inward():
    problem = Problem(None, [(-0.1, 0.1), (0.1, 0.1), (-0.0, 0), (-1e-60, 1e-60), (1, 2)])
    assert -0.1 <= float(problem.lower[0]) < -0.0999999
    assert 0.0999999 < float(problem.upper[0]) <= 0.1
    assert problem.lower[1] == problem.upper[1] == np.float32(0.1)
    assert problem.lower[2:4].tobytes() == problem.upper[2:4].tobytes() == bytes(8)
    assert (problem.lower[4], problem.upper[4]) == (1, 2)


@pytest.mark.parametrize(
    "bounds", [zip([0, 2], [1, 3], strict=True), ((0, 1), (2, 3)), np.array([[0, 1], [2, 3]])]
)
def test_pairs_in_any_container(bounds):
    problem = Problem(sphere, bounds)
    assert (problem.lower.tolist(), problem.upper.tolist()) == ([0, 2], [1, 3])


def test_scipys_bounds():
    assert Problem(sphere, Bounds([0, 1], 3)).lower.tolist() == [0, 1]
    assert Problem(sphere, Bounds(0, 3), x0=[1, 1, 1]).upper.tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"bounds": (0, 1)}, r"one \(low, high\) pair"),
        ({"bounds": []}, r"one \(low, high\) pair"),
        ({"bounds": ([0, 0, 0], [1, 1, 1])}, r"zip\(lower, upper\)"),
        ({"bounds": [(0, 1), (2,)]}, "real numbers"),
        ({"bounds": (np.array([-2, -1]), np.array([2, 3]))}, r"zip\(lower, upper\)"),
        ({"bounds": ([0, 0], [1, 1])}, r"zip\(lower, upper\)"),
        ({"bounds": [(0, None)]}, "open end.*finite"),
        ({"bounds": [(-3e38, 3e38)]}, "within"),
        ({"bounds": [(0, 1), (2, 1)]}, r"bounds\[1\].*low end first"),
        ({"bounds": [(0, 1)] * 513}, "limit is 512"),
        ({"fun": "sphere"}, "must be a function"),
        ({"fun": None, "constraints": sphere}, "need a function"),
        ({"x0": [1, 2, 3]}, "a point has 2 values"),
        ({"x0": [1, np.nan]}, "not finite"),
        ({"maximize": "no"}, "True or False"),
        ({"data": [1, 2]}, "map names"),
        ({"data": {"y": 1}}, "no parameter 'y'"),
        ({"capacity": 0}, "capacity must be"),
        ({"constraints": NonlinearConstraint(sphere, 2, 1)}, "lb must be below"),
        ({"constraints": [3]}, "must be a function"),
        ({"constraints": lambda x: x[0] <= 1}, "a - b for a <= b"),
        ({"constraints": lambda x: [x[0], x[1] <= 1]}, "a - b for a <= b"),
    ],
)
def test_bad_options(options, advice):
    with pytest.raises(Error, match=advice):
        Problem(**{"fun": sphere, "bounds": BOX} | options)


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        (lambda x: x[0] - 1, [0, 0.5, 0, 0]),
        ([lambda x: x - 1, lambda x: [-x[0] - 1, x[:1] - 5]], [0, 0.5, 1, 1]),
        (
            {"type": "ineq", "fun": lambda x, least: x[1] - least, "args": (0.25,)},
            [0.25, 1.25, 0, 0],
        ),
        (NonlinearConstraint(sphere, 1, 4), [1, 0, 0.25, 0.0625]),
        (NonlinearConstraint(lambda x: [x[0], x[1]], [-np.inf, 0], [1, np.inf]), [0, 1, 0, 0]),
        (LinearConstraint([[1, 1], [1, -1]], ub=[2, 1]), [0, 1.5, 0, 0.25]),
        (Bounds(-1, [1, 3]), [0, 0.5, 1, 0]),
    ],
)
def test_the_violation_is_the_largest_excess(constraints, expected):
    assert violations(constraints) == expected


def test_a_met_constraint_gives_plus_zero_and_a_nan_stays():
    found = violations([lambda x: -x[0] * x[0], lambda x: -np.sqrt(x[1])])
    assert np.array_equal(found, [0, np.nan, 0, 0], equal_nan=True)
    assert not np.signbit(found).any()


def test_constraints_get_the_data_that_they_name():
    options = {"fun": lambda x, a: a * x[0], "args": 2, "data": {"most": 1}}
    assert violations(lambda x, most, a: a * x[0] - most, **options) == [0, 2, 0, 0]


def test_maximize_negates_the_graph_but_not_evaluate():
    problem = Problem(lambda x: x[0] + 1, BOX, maximize=True)
    assert problem.evaluate(POINTS).tolist() == [1, 2.5, -1, 1.25]
    assert evaluate(problem.graph, {"x": POINTS}, {})["value"].tolist() == [-1, -2.5, 1, -1.25]


def test_vectorized_gives_the_graph_of_the_plain_form():
    batched = Problem(lambda x: (x**2).sum(axis=1) + x[:, 0], BOX * 3, vectorized=True)
    assert batched.graph == Problem(lambda x: (x**2).sum() + x[0], BOX * 3).graph
    options = {"fun": lambda x: x[:, 0], "vectorized": True}
    assert violations(lambda x: x[:, 0] - 1, **options) == [0, 0.5, 0, 0]
    with pytest.raises(Error, match="one for each row"):
        Problem(lambda x: np.sum(x**2), BOX, vectorized=True)


def test_args_are_data_under_their_parameters_names():
    def fun(x, scale, function, label, *more):
        return scale * function(x) + len(label) + more[0][1]

    problem = Problem(fun, BOX, args=(2, np.sum, "abc", [10, 20]))
    assert problem.data.keys() == {"scale", "arg3"}
    assert problem.evaluate([[1, 2]]) == 29
    assert problem.evaluate([[1, 2]], data={"scale": -1}) == 20


def test_args_keep_scipys_meaning():
    assert Problem(lambda x, a, b: a * x[0] + b, BOX, args=[2, 3]).evaluate([[1, 0]]) == 5
    assert Problem(lambda x, a: a[0] * x[0] + a[1], BOX, args=[2, 3]).evaluate([[1, 0]]) == 5
    plant = namedtuple("Plant", "gain lag")(2, 3)
    assert Problem(lambda x, p: p.gain * x[0], BOX, args=(plant,)).evaluate([[1, 0]]) == 2
    with pytest.raises(Error, match="as traced"):
        Problem(lambda x, a: x[0] * len(a + a), BOX, args=([1, 2],))


def test_evaluate_takes_any_points_of_the_right_shape():
    problem = Problem(sphere, BOX)
    assert problem.evaluate([[10, 0], [1e300, 0]]).tolist() == [100, np.inf]
    assert problem.evaluate(np.empty((0, 2))).shape == (0,)
    with pytest.raises(Error, match=r"\(n, 2\)"):
        problem.evaluate([1, 2])
    with pytest.raises(Error, match="outside the core"):
        Problem(None, BOX).evaluate(POINTS)


def test_a_problem_pickles_without_its_function():
    problem = Problem(lambda x, t, f: f(x[0] * t), BOX, args=(np.ones(3), lambda v: v.sum()))
    assert pickle.loads(pickle.dumps(problem)).evaluate([[2, 0]], {"t": [1, 1]}) == 4


def test_starts_are_rounded_and_clamped():
    problem = Problem(sphere, [(-0.1, 0.1), (-2, 2)], x0=[0.1, -7])
    assert settings(problem).starts.tolist() == [[problem.upper[0], -2]]
    assert settings(problem, bounds=[(1, 2), (-9, 9)]).starts.tolist() == [[1, -7]]
    assert settings(Problem(sphere, BOX)).starts.shape == (0, 2)


def test_starts_for_every_particle():
    problem, six = Problem(sphere, BOX), np.arange(12).reshape(6, 2) / 8
    for x0 in six, six.reshape(2, 3, 2):
        assert np.array_equal(settings(problem, 2, x0=x0).starts, six)
    assert np.array_equal(settings(problem, 2, x0=six[:3]).starts, [*six[:3], *six[:3]])


@pytest.mark.parametrize("target", [0.1, -0.1, 0.7, 1e-60, -1e-60, 1e40, -1e40, 2, 0])
def test_a_reached_target_is_truly_reached(target):
    below, above = (settings(Problem(None, BOX, maximize=m), target=target).target for m in (0, 1))
    assert below <= target <= above
    with np.errstate(over="ignore"):
        assert above == np.nextafter(np.float32(below), np.float32(above))


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"seed": -1}, "seed must be"),
        ({"seed": 2**32}, "seed must be"),
        ({"seed": 0.5}, "seed must be"),
        ({"iterations": 0}, "iterations must be"),
        ({"iterations": "many"}, "iterations must be"),
        ({"target": np.nan}, "target must be"),
        ({"target": "low"}, "target must be"),
        ({"bounds": [(0, 1)]}, "2 variables"),
        ({"x0": np.zeros((2, 2))}, "each of the 3 particles"),
        ({"data": {"y": 1}}, "no data called 'y'"),
    ],
)
def test_bad_settings(options, advice):
    with pytest.raises(Error, match=advice):
        settings(Problem(sphere, BOX), **options)
