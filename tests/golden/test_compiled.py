"""A loop in machine code gives the bits of the same loop in NumPy."""

import numpy as np
import pytest

import spso
from spso.golden import compiled, evaluate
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
    due, runs, run = problem.evaluate(points), [], compiled.run
    monkeypatch.setattr(evaluate, "STEPS_BEFORE_COMPILING", 0)
    monkeypatch.setattr(compiled, "run", lambda *given: runs.append(given) or run(*given))
    np.testing.assert_array_equal(to_words(problem.evaluate(points)), to_words(due))
    return {getattr(node, "op", None) for nodes, *_ in runs for node in nodes.values()} - {None}


def test_every_operation_on_awkward_numbers(monkeypatch):
    edges = np.reshape(np.meshgrid(EDGES, EDGES, EDGES), (3, -1)).T
    points = np.vstack([edges, np.random.default_rng(0).normal(size=(500, 3))])
    problem = spso.Problem(every_operation, [(-1, 1)] * 3, check=False)
    assert assert_same_bits(problem, points, monkeypatch) == set(compiled._OPS)


@pytest.mark.parametrize("job", [jobs.pid, jobs.battery, lambda: jobs.limited_loop(200)])
def test_a_job(job, monkeypatch):
    problem = spso.Problem(**job())
    points = np.random.default_rng(0).uniform(*problem.box.T, (50, problem.variables))
    assert assert_same_bits(problem, points, monkeypatch)
