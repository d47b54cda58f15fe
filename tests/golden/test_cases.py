"""The default method on real problems."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import differential_evolution

import spso
from spso.problems import builtin
from tests.support.cases import CASES, example


def answers(problem, trials, **options):
    [runs] = spso.study(problem, trials=trials, jobs=1, **options).runs.values()
    return runs


@pytest.mark.parametrize("name", CASES)
def test_default_settings_solve_it_in_24_of_25_seeds(name):
    case = CASES[name]()
    assert sum(map(case.solved, answers(case.problem, 25).x)) >= 24


def test_pid_tuning_is_within_1_percent_of_scipy():
    pid = example("pid")
    problem = pid["problem"]
    cost = partial(pid["cost"], **problem.data)
    bounds = np.transpose([problem.lower, problem.upper])
    with np.errstate(all="ignore"):
        peer = differential_evolution(cost, bounds, rng=0).fun
    assert max(cost(x.astype(float)) for x in answers(problem, 3, iterations=200).x) <= 1.01 * peer


def test_a_few_particles_find_the_shaded_strings_peak_in_100_measurements():
    case = CASES["shaded_string"]()
    runs = answers(case.problem, 200, particles=5, evaluations=100)
    assert np.mean(runs.fun > 0.99 * case.optimum) >= 0.97


def test_rastrigin_is_solved_one_coordinate_at_a_time():
    problem = spso.Problem(**builtin("rastrigin").arguments)
    assert np.all(answers(problem, 5, iterations=600, target=1e-3).fun <= 1e-3)
