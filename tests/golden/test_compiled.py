"""A loop in machine code gives the bits of the same loop in NumPy."""

import numpy as np
import pytest

import spso
from spso.golden import compiled
from spso.golden.recurrence import Recurrence
from spso.program.reference import Reference
from spso.program.tables import matrices
from spso.spec.binary32 import to_words
from tests.support import jobs

EDGES = [0, -0.0, 1, -1, 0.3, 1e-45, -1e-39, 3e38, np.inf, -np.inf, np.nan]


def every_operation(x):
    a, b, history = x[0], x[1], [x[2], x[0]]
    for n in range(9):
        a, b = np.minimum(a, b) - abs(history[-2]), np.maximum(-a, b * x[2])
        if (a < b and a != x[0]) or b <= 0.1 * n:
            b = b / a
        history.append(a + b)
    return 1 / a + b


def assert_same_bits(problem, points, monkeypatch):
    """In float32 and in float64. It returns what was compiled in each."""
    reference = Reference(problem.program, matrices(problem.tables, problem.data))
    monkeypatch.setattr(Recurrence, "steps_before_compiling", np.inf)
    single, double, runs, run = problem.evaluate(points), reference(points), [], compiled.run
    monkeypatch.setattr(Recurrence, "steps_before_compiling", 0)
    monkeypatch.setattr(compiled, "run", lambda *given: runs.append(given) or run(*given))
    np.testing.assert_array_equal(to_words(problem.evaluate(points)), to_words(single))
    in_float32 = {name for _, names, *_ in runs for name in names.values()}
    runs.clear()
    np.testing.assert_array_equal(reference(points)["value"], double["value"])
    return in_float32, len(runs)


def test_every_operation_on_awkward_numbers(monkeypatch):
    edges = np.reshape(np.meshgrid(EDGES, EDGES, EDGES), (3, -1)).T
    points = np.vstack([edges, np.random.default_rng(0).normal(size=(500, 3))])
    problem = spso.Problem(every_operation, [(-1, 1)] * 3, check=False)
    assert assert_same_bits(problem, points, monkeypatch)[0] == set(compiled.NAMES)


@pytest.mark.parametrize("job", [jobs.pid, jobs.battery, lambda: jobs.limited_loop(200)])
def test_a_job(job, monkeypatch):
    problem = spso.Problem(**job())
    points = np.random.default_rng(0).uniform(*problem.box.T, (50, problem.variables))
    assert all(assert_same_bits(problem, points, monkeypatch))
