import numpy as np
import pytest

import spso
from spso.spec.methods import BUILT_IN

BOX = [(-5, 5)] * 3


def bowl(x):
    return np.sum((x - 1) ** 2)


@pytest.mark.parametrize(
    ("options", "target"),
    [
        ({}, None),
        ({}, 0.3),
        ({"maximize": True, "constraints": lambda x: np.sum(x**2) - 2}, 7),
        ({"constraints": lambda x: 6 - x[0]}, None),
    ],
)
def test_a_trial_is_a_run_with_its_seed(options, target):
    problem = spso.Problem(bowl, BOX, **options)
    design = spso.Design(problem, particles=5, swarms=2, seed=11, iterations=20, target=target)
    study = spso.study({"bowl": design}, list(BUILT_IN), trials=3, jobs=1)
    for (_, method), runs in study.runs.items():
        for trial in range(3):
            result = design.replace(method=method).run(seed=11 + trial)
            for name in ("x", "fun", "maxcv", "nit", "nfev", "success"):
                assert np.array_equal(getattr(runs, name)[trial], getattr(result, name))
            curve = runs.curve[trial, : result.nit]
            shown = np.isfinite(curve)
            assert np.array_equal(curve[shown], result.history[shown])
            assert shown[-1] == result.success
    lengths = {nit for runs in study.runs.values() for nit in runs.nit}
    assert (len(lengths) > 1) == (target is not None)


def test_a_budget_gives_every_method_the_same_evaluations():
    options = {"evaluations": 2000, "particles": 4, "swarms": 2, "trials": 40, "jobs": 1}
    for runs in spso.study(spso.Problem(bowl, BOX), list(BUILT_IN), **options).runs.values():
        assert runs.nfev.mean() == pytest.approx(2000, rel=0.01)
        assert runs.curve.shape[1] <= 200
        assert np.array_equal(runs.curve_nfev[:, -1], runs.nfev)


def test_a_named_method_may_change_the_design():
    methods = {"one": "salp", "four": {"method": "salp", "swarms": 4}}
    study = spso.study(spso.Problem(bowl, BOX), methods, trials=1, iterations=2, swarms=1, jobs=1)
    counts = {key: runs.nfev[0] for key, runs in study.runs.items()}
    assert counts == {("problem 1", "one"): 96, ("problem 1", "four"): 384}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 0}, "trials must be"),
        ({"trials": 10**9}, "trials must be"),
        ({"jobs": 0}, "jobs must be"),
        ({"methods": []}, "at least one method"),
        ({"methods": ["pso", "pso"]}, "pso is given twice"),
        ({"methods": ["psso"]}, "no method 'psso'"),
        ({"evaluations": 47}, "takes 48 evaluations"),
        ({"evaluations": 100, "iterations": 2}, "not both"),
        ({"seed": 2**32 - 2}, r"seed \+ trials"),
        ({"particle": 3}, "no option 'particle'"),
        ({"problems": bowl}, "needs a spso.Problem"),
        ({"problems": spso.Problem(None, BOX)}, "no objective"),
        ({"out": __file__}, "cannot write"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, message):
    with pytest.raises(spso.Error, match=message):
        spso.study(**{"problems": spso.Problem(bowl, BOX), **options})
