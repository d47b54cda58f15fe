"""Whole numbers, equalities and wide bounds in hardware, checked on every cycle."""

import numpy as np
import pytest

import spso
from spso.spec.machine import Depth
from tests.support.designs import check_every_cycle

pytestmark = pytest.mark.thorough


def assert_exact(design, **machine):
    report = check_every_cycle(design, **machine)
    assert report.mismatches == []
    golden = design.run(trace=True)
    np.testing.assert_array_equal(report.best.x, golden.x)
    assert report.best.iterations == golden.nit
    return golden


def distance(x):
    return np.sum(np.abs(x - 1.3))


def test_bounds_on_each_side_of_being_wide():
    far, small = 2.0**17, 2.0**9
    bounds = [(-1e20, 1e20), (0, far), (0, far - 1), (small - 1, 1e9), (small, 1e9), (-1e9, -small)]
    bounds += [(-far, 1 - small), (-(2.0**126), 2.0**126), (0, 1e-30)]
    problem = spso.Problem(distance, bounds, x0=np.ones(9), check=False)
    trace = assert_exact(spso.Design(problem, particles=8, parts=2, iterations=14, seed=4)).trace
    assert ((trace.v[1:] == 0) & (trace.x[1:] != trace.p[:-1])).any(), "no coordinate leaped"


@pytest.mark.parametrize(
    ("method", "integrality"),
    [("hybrid", [True, False, True]), ("sp4:a=0.25", [False, True, True]), ("salp", True)],
)
def test_whole_numbers(method, integrality):
    problem = spso.Problem(distance, [(-7.5, 9)] * 3, integrality=integrality, x0=[-0.3, 2.5, 3.5])
    trace = assert_exact(spso.Design(problem, method=method, particles=6, iterations=10)).trace
    whole = trace.x[..., np.broadcast_to(integrality, 3)]
    np.testing.assert_array_equal(whole, np.rint(whole))


@pytest.mark.parametrize(
    ("shape", "machine"),
    [
        ({"method": "hybrid", "particles": 6, "parts": 2}, {}),
        ({"method": "sp3", "particles": 5, "parts": 2}, {"depth": Depth.SHALLOW, "fold": 2}),
        ({"method": "pso", "particles": 3, "swarms": 3, "parts": 2}, {}),
    ],
)
def test_an_allowance_shrinks_to_nothing(shape, machine):
    """One corner has no value, and another no violation."""
    problem = spso.Problem(
        lambda x: np.where(x[0] < -1.5, np.nan, x[0] + x[1]),
        [(-2, 2)] * 2,
        constraints={"type": "eq", "fun": lambda x: np.where(x[1] > 1.5, np.nan, x[0] - x[1])},
        constraint_tol=0.05,
        maximize=True,
    )
    assert_exact(spso.Design(problem, iterations=20, **shape), **machine)


def test_every_other_restart_has_an_allowance():
    """Nothing is to be gained, so the swarm restarts twice."""
    level = {"type": "eq", "fun": lambda x: np.floor(x[0]) + 0.5}
    problem = spso.Problem(lambda x: np.floor(-x[0] / 2), [(0, 4)], constraints=level)
    trace = assert_exact(spso.Design(problem, particles=3, iterations=135)).trace
    assert (trace.v == 0).all(axis=(1, 2, 3)).sum() >= 3


def test_tol_waits_for_the_allowance_to_end():
    on_line = {"type": "eq", "fun": lambda x: x[0] - 1}
    problem = spso.Problem(lambda x: 0 * x[0] + 1, [(0, 4)], constraints=on_line, x0=[1])
    result = assert_exact(spso.Design(problem, particles=3, swarms=2, iterations=80, tol=0.1))
    assert result.message == "converged within tol"
    assert result.nit > 25


def test_a_core_without_the_logic_for_wide_bounds_refuses_them():
    design = spso.Design(spso.Problem(distance, [(-4, 4)] * 2), particles=3, iterations=3)
    assert not design.machine.wide_bounds
    with pytest.raises(spso.Error, match="give its Problem the widest bounds"):
        design.simulate(bounds=[(0, 1), (0, 2.0**17)])
    nearly = {"bounds": [(2.0**9, 1e20), (1 - 2.0**17, 2.0**17 - 1)]}
    assert check_every_cycle(design, run=nearly).mismatches == []
