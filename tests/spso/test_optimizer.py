import math
import pickle

import numpy as np
import pytest

import spso
from spso.golden.trace import first_difference
from spso.spec.methods import BUILT_IN

BOX = [(-5, 5), (0, 3)]


def bowl(x, centre=1.0):
    return np.sum((x - centre) ** 2)


def finish(optimizer, fun):
    while not optimizer.done:
        optimizer.tell(fun(optimizer.ask()))
    return optimizer.result


def facts(result):
    named = result.fun, result.nit, result.nfev, result.maxcv, result.success, result.message
    return result.x.tobytes(), result.history.tobytes(), named


def test_minimize_hands_each_keyword_to_its_owner():
    of_problem = {"data": {"centre": 2.0}, "constraints": lambda x: x[0] - 1, "x0": [0, 0]}
    of_design = {"method": "pso", "particles": 7, "swarms": 2, "seed": 3, "iterations": 9}
    seen = []
    result = spso.minimize(bowl, BOX, callback=seen.append, **of_problem, **of_design)
    design = spso.Design(spso.Problem(bowl, BOX, **of_problem), **of_design)
    assert facts(result) == facts(design.run())
    assert len(seen) == 9


def test_an_unknown_keyword_is_named_with_the_known_ones():
    with pytest.raises(spso.Error, match=r"'maxiter'.*iterations"):
        spso.minimize(bowl, BOX, maxiter=5)


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("method", BUILT_IN)
def test_ask_and_tell_have_the_bits_of_a_run(method, maximize):
    options = {"method": method, "maximize": maximize, "particles": 6, "swarms": 2, "seed": 5}
    options |= {"iterations": 25, "trace": True, "constraints": lambda x: x[0] + x[1] - 1}
    ran = spso.minimize(bowl, BOX, **options)
    told = finish(spso.Optimizer(BOX, **options), spso.Problem(bowl, BOX).evaluate)
    assert facts(told) == facts(ran)
    assert first_difference(told.trace, ran.trace) is None


def test_an_objective_that_cannot_be_traced():
    def branching(x):
        return math.gamma(x[0]) if x[0] > 0 else math.nan

    result = finish(spso.Optimizer([(-1, 4)], iterations=40), lambda xs: list(map(branching, xs)))
    assert result.x[0] == pytest.approx(1.4616321, abs=1e-3)


def test_measured_constraints():
    optimizer = spso.Optimizer(BOX, iterations=150)
    while not optimizer.done:
        x = optimizer.ask()
        optimizer.tell(np.sum(x**2, axis=1), np.column_stack([2 - x[:, 0], 1 - x[:, 1]]))
    assert optimizer.result.x == pytest.approx([2, 1], abs=1e-3)
    assert optimizer.result.maxcv == 0


def test_a_nan_constraint_never_wins():
    optimizer = spso.Optimizer(BOX, particles=3)
    points = optimizer.ask()
    optimizer.tell([0, 1, 2], [np.nan, 5, 4])
    assert (optimizer.result.x.tolist(), optimizer.result.maxcv) == (points[2].tolist(), 4)


def test_points_stay_asked_until_they_are_told_whatever_the_caller_does_to_them():
    optimizer = spso.Optimizer(BOX, particles=3)
    first = optimizer.ask()
    kept, first[:] = first.copy(), 99
    with pytest.raises(spso.Error, match="each of the 3 points"):
        optimizer.tell([1, 2])
    assert np.array_equal(optimizer.ask(), kept)
    optimizer.tell([[3], [1e300], [2]])
    assert optimizer.result.x.tolist() == kept[2].tolist()


def test_misuse_is_explained():
    optimizer = spso.Optimizer(BOX, particles=2, iterations=1)
    with pytest.raises(spso.Error, match="no result yet"):
        _ = optimizer.result
    with pytest.raises(spso.Error, match=r"call ask\(\) before"):
        optimizer.tell([1, 2])
    optimizer.ask()
    with pytest.raises(spso.Error, match="real numbers"):
        optimizer.tell(["a", "b"])
    with pytest.raises(spso.Error, match="a row for each"):
        optimizer.tell([1, 2], [0])
    optimizer.tell([1, 2])
    with pytest.raises(spso.Error, match="ran 1 iterations"):
        optimizer.ask()
    with pytest.raises(spso.Error, match="no callback"):
        spso.Optimizer(BOX, callback=print)


def test_a_target_ends_the_search():
    optimizer = spso.Optimizer(BOX, target=0.01)
    result = finish(optimizer, spso.Problem(bowl, BOX).evaluate)
    assert result.history[-1] <= 0.01 < result.history[-2]
    with pytest.raises(spso.Error, match="reached its target"):
        optimizer.ask()


def test_without_iterations_it_may_go_on_past_the_default():
    optimizer = spso.Optimizer(BOX, method="pso", particles=1)
    for _ in range(1001):
        optimizer.tell(optimizer.ask()[:, 0])
    assert optimizer.result.nit == 1001


def test_a_pickled_search_goes_on_where_it_was():
    optimizer, fun = spso.Optimizer(BOX, iterations=6), spso.Problem(bowl, BOX).evaluate
    optimizer.tell(fun(optimizer.ask()))
    optimizer.ask()
    assert facts(finish(pickle.loads(pickle.dumps(optimizer)), fun)) == facts(
        finish(optimizer, fun)
    )
