"""The built-in problems against their published values."""

import numpy as np
import pytest
import scipy.optimize

from spso.problem import Problem
from spso.problems import BUILTINS, builtin, classic
from spso.problems.compositions import landscape
from spso.spec.machine import Search
from spso.support.errors import Error

OPTIMA = {
    "2n-minima": -2.903534,
    "rosenbrock": 1,
    "schwefel-2.26": 420.968746,
    "penalised-1": -1,
    "penalised-2": 1,
    **{f"cf{n}": landscape(10)[0][0] for n in range(1, 7)},
}


@pytest.mark.parametrize("name", BUILTINS)
def test_the_minimum_and_the_graph(name):
    entry = builtin(name)
    best = np.zeros(entry.dim) + OPTIMA.get(name, 0)
    assert entry.fun(best) == pytest.approx(entry.minimum, abs=1e-6)
    others = np.random.default_rng(0).uniform(-1, 1, (20, entry.dim)) * entry.half_width
    x = np.float32([best, *others])
    exact = np.array([entry.fun(point.astype(float)) for point in x])
    assert exact[1:].min() > entry.minimum
    assert Problem(**entry.arguments).evaluate(x) == pytest.approx(exact, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "x", "value"),
    [
        ("f1", [1, -2, 3], 14),
        ("f2", [1, -2, 4], 15),
        ("f3", [1, -2, 3], 6),
        ("f4", [1, -5, 3], 5),
        ("f5", [0.5, -2, 3], scipy.optimize.rosen([0.5, -2, 3])),
        ("f6", [0.4, -0.6, 2.5], 10),
        ("f7", [1, -1, 0.5], 3.1875),
        ("f9", [0.5, 1, 0], 21.25),
        ("f10", [1, 1, 1], 3.6253849),
        ("f11", [np.pi, 0, 0], 2 + np.pi**2 / 4000),
        ("f12", [3, -1, 11], np.pi / 3 * 10 + 100),
        ("f13", [1.5, 1, 7], 0.1 * (1 + 0.25 + 36) + 1600),
    ],
)
def test_values_worked_out_from_the_definitions(name, x, value):
    assert Problem(**builtin(name, 3).arguments).evaluate([x]) == pytest.approx(value, rel=1e-5)


def test_weierstrass_equals_its_plain_definition():
    x, k = np.array([0.1, -0.37]), np.arange(21)
    waves = np.sum(0.5**k * np.cos(2 * np.pi * 3.0**k * (x[:, None] + 0.5)))
    assert classic.weierstrass(x) == pytest.approx(
        waves - 2 * np.sum(0.5**k * np.cos(np.pi * 3.0**k))
    )


def test_each_component_of_a_composition_lies_at_its_bias():
    for index, (optimum, rotation) in enumerate(landscape(10)):
        assert builtin("F19").fun(optimum) == pytest.approx(100 * index, abs=1e-6)
        assert np.allclose(rotation @ rotation.T, np.eye(10))


def test_the_papers_starts_suit_any_number_of_particles():
    entry = builtin("paper")
    problem = Problem(**entry.arguments)
    assert problem.evaluate(entry.x0) == pytest.approx([7.4934, 4.9999, 5.1460], abs=1e-4)
    for particles, started in (2, 2), (3, 3), (8, 3):
        search = Search(problem.graph, 2, False, entry.design["method"], particles, 1)
        assert len(problem.settings(search, **entry.run).starts) == started


@pytest.mark.parametrize(("name", "dim"), [("f20", None), ("rosenbrock", 1), ("sphere", 513)])
def test_unknown_problems(name, dim):
    with pytest.raises(Error, match=r"choose from paper|takes dim from"):
        builtin(name, dim)
