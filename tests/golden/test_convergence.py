"""The stop on `tol`."""

import numpy as np
import pytest

import spso
from tests.support.cases import CASES

CONVERGED = "converged within tol"


def bowl(x):
    return 3 + np.sum((x - 0.3) ** 2)


@pytest.fixture(scope="module")
def design():
    return spso.Design(spso.Problem(bowl, [(-5, 5)] * 3))


@pytest.mark.parametrize("name", ["solar_cell", "misra1a", "rat42", "spring", "shaded_string"])
def test_it_ends_real_problems_at_their_optima(name):
    case = CASES[name]()
    (runs,) = spso.study(case.problem, trials=10, tol=1e-4, jobs=1).runs.values()
    assert all(map(case.solved, runs.x))
    assert runs.nit.max() < 400


@pytest.mark.parametrize("scale", [1e-20, 1, -1, 1e20])
def test_it_is_relative(scale):
    problem = spso.Problem(lambda x: scale * bowl(x), [(-5, 5)] * 3, maximize=scale < 0)
    loose, tight = (spso.Design(problem).run(tol=tol) for tol in (1e-2, 1e-6))
    assert loose.message == tight.message == CONVERGED
    assert loose.nit < tight.nit < 150
    assert bowl(loose.x) < 3.03
    assert bowl(tight.x.astype(float)) < 3.000003


def test_a_good_start_that_rests_while_the_swarm_is_spread_out_is_not_convergence():

    optimizer = spso.Optimizer([(-1, 1)], tol=1e-4)
    for iteration in range(40):
        values = np.full(len(optimizer.ask()), 100.0 - iteration)
        values[-1] = 1
        optimizer.tell(values)
        assert not optimizer.done


def test_a_swarm_that_never_gathers_ends_after_a_long_rest():
    optimizer = spso.Optimizer([(-1, 1)], tol=1e-4)
    while not optimizer.done:
        optimizer.tell(1 + np.arange(len(optimizer.ask())))
    assert (optimizer.result.nit, optimizer.result.message) == (257, CONVERGED)
    with pytest.raises(spso.Error, match="since it converged"):
        optimizer.ask()


def test_no_infeasible_run_converges():
    result = spso.minimize(bowl, [(0, 1)], constraints=lambda x: 2 - x[0], tol=0.1, iterations=300)
    assert (result.nit, result.success) == (300, False)


def test_it_only_cuts_a_run_short(design):
    ended = design.run(tol=1e-4)
    np.testing.assert_array_equal(ended.history, design.run(iterations=ended.nit).history)
    assert design.replace(tol=1e-4).run().nit == ended.nit
    assert design.replace(tol=1e-4).run(tol=0, iterations=200).message == "ran all iterations"
    assert design.run(tol=1e-4, target=3.5).message == "reached the target"


def test_each_trial_of_a_study_ends_as_its_own_run(design):
    (runs,) = spso.study(design, trials=4, tol=1e-3, jobs=1).runs.values()
    assert runs.nit.tolist() == [design.run(seed=seed, tol=1e-3).nit for seed in range(4)]
    assert len(set(runs.nit)) > 1


@pytest.mark.parametrize("tol", [-1e-3, 1, np.nan, "1e-4", True])
def test_a_bad_one_is_refused(design, tol):
    with pytest.raises(spso.Error, match="tol is relative"):
        design.run(tol=tol)
