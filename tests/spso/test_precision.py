"""What float32 cannot do is never a success, and what it can do is never called a failure."""

import numpy as np
import pytest

import spso
from benchmarks import truth
from spso import problems
from tests.support.cases import CASES, example

U = np.linspace(-10, 10, 60)
LABELS = 1.0 * (U + 2 * np.sin(7 * U) > 0)
HERTZ = 5e9 + np.linspace(-5e3, 5e3, 41)
SAMPLES = 3 + 2 * np.sin(np.arange(70))


def outcome(fun, bounds, iterations=200, **options):
    """Whether it succeeds, and its message or its refusal."""
    try:
        result = spso.minimize(fun, bounds, iterations=iterations, **options)
    except spso.Error as error:
        return False, str(error)
    return result.success, result.message


def cross_entropy(x):
    p = np.clip(1 / (1 + np.exp(-x[0] * U * 3)), 1e-15, 1 - 1e-15)
    return -np.mean(LABELS * np.log(p) + (1 - LABELS) * np.log(1 - p)) + (x[0] - 5) ** 2


def dip(centre):
    return 1 / (1 + ((HERTZ - centre) / 600) ** 2)


BEYOND = {
    "a large constant": (lambda x: 1e9 + np.sum((x - 1) ** 2), [(-5, 5)] * 2, "steps of 64"),
    "a smaller one": (lambda x: np.sum((x - 1) ** 2) - 3e5, [(-5, 5)] * 3, "steps of 0.03"),
    "an angle": (lambda x: (x[0] - 50) ** 2 + 1e-6 * np.cos(4e3 * x[0]), [(0, 99)], "np.cos"),
    "an overflow": (lambda x: (np.log1p(np.exp(x[0])) - 120) ** 2, [(0, 200)], "np.exp .* overfl"),
    "one in a wide box": (lambda x: (np.log1p(np.exp(x[0])) - 95) ** 2, [(0, 1e5)], "overflows"),
    "overflow everywhere": (lambda x: np.sum((1e20 * x) ** 2), [(1, 2)], "overflows"),
    "an underflow": (lambda x: -np.prod(np.exp(-((SAMPLES - x[0]) ** 2))), [(0, 5)], "underflows"),
    "a clip": (cross_entropy, [(0, 9)], "steps of"),
    "a coarse x": (lambda x: np.sum((dip(x[0]) - dip(5e9 + 730)) ** 2), [HERTZ[[0, -1]]], "512"),
    "a buried slope": (
        lambda x: np.sum((x[0] + x[1] * U - (1e9 + 0.7 * U)) ** 2),
        [(0, 2e9), (-5, 5)],
        "steps of",
    ),
}


@pytest.mark.parametrize("name", BEYOND)
def test_it_fails_with_the_operation_and_the_line(name):
    fun, bounds, cause = BEYOND[name]
    success, message = outcome(fun, bounds)
    assert not success
    with pytest.raises(spso.Error, match=rf"in float32: at .*test_precision.py:\d+, .*{cause}"):
        raise spso.Error(message)


def test_a_constraint_that_rounding_swallows():
    success, message = outcome(
        lambda x: -x[0], [(0, 30)], constraints=lambda x: 1e9 + x[0] - 1e9 - 1
    )
    assert not success
    assert "misses a constraint" in message


@pytest.mark.parametrize("seed", [330, 1380])
def test_a_gain_that_lies_along_a_constraint(seed):
    assert truth.judged(seed)[0] == "failed"


def test_a_jump_that_falls_on_the_other_side_in_float64():
    def cliff(x):
        return -x[0] + 50 * (x[0] * 0.3 > 2)

    result = spso.minimize(cliff, [(0, 10)], iterations=300)
    assert result.success == (cliff(result.x.astype(float)) < 0)


@pytest.mark.parametrize("method", ["hybrid", "pso", "sp1", "sp3", "salp"])
def test_a_search_that_is_lost_in_a_box_that_overflows(method):
    bounds = [(-1e30, 1e30)] * 3
    result = spso.minimize(lambda x: np.sum((x - 3) ** 2), bounds, x0=[1, 1, 1], method=method)
    assert result.success == np.allclose(result.x, 3, 1e-2)
    assert result.success or "too wide" in result.message


def test_bounds_that_hold_no_float32():
    with pytest.raises(spso.Error, match="steps of 128"):
        spso.Problem(np.sum, [(1.7e9 + 10, 1.7e9 + 100)])


@pytest.mark.parametrize("bounds", [((0, 0), (10, 10)), [(0, 0), (9, 9)], ((-5, -5), (5, 10))])
def test_corners_are_not_taken_for_pairs(bounds):
    with pytest.raises(spso.Error, match=r"could be \(lower, upper\)"):
        spso.Problem(np.sum, bounds)


def offset_bowl():
    def fun(x, offset):
        return offset + np.sum((x - 1) ** 2)

    problem = spso.Problem(fun, [(-5, 5)] * 2, data={"offset": 0.0})
    return spso.Design(problem, particles=4, iterations=20)


@pytest.mark.parametrize("port", ["golden", "verilator"])
def test_every_back_end_is_checked_on_the_runs_own_data(port):
    with offset_bowl().connect(port) as core:
        assert core.run().success
        assert "steps of 64" in core.run(data={"offset": 1e9}).message
        assert core.run(data={"offset": 1e9}, check=False).success
        core.start(data={"offset": 1e9})
        assert not core.wait().success


def test_a_simulation_and_a_study_are_checked():
    assert not offset_bowl().simulate(data={"offset": 1e9}, iterations=2).success
    design = offset_bowl()
    design = design.replace(problem=design.problem.with_data({"offset": 1e9}))
    [runs] = spso.study(design, trials=3, jobs=1).runs.values()
    assert not runs.success.any()


@pytest.mark.parametrize(("offset", "success"), [(0, True), (1e2, True), (1e9, False)])
def test_an_optimizer_checks_the_values_that_it_is_told(offset, success):
    optimizer = spso.Optimizer([(-5, 5)] * 2, iterations=60)
    while not optimizer.done:
        optimizer.tell(offset + np.sum((optimizer.ask().astype(float) - 1) ** 2, axis=1))
    assert optimizer.result.success == success


FINE = {
    "a flat bottom": (lambda x: 1 + np.sum(x**4), [(-1, 1)] * 2),
    "a cusp": (lambda x: np.sqrt(abs(x[0] - 0.3)), [(-1, 1)]),
    "an offset box": (lambda x: np.sum(abs(x - 10003.3)), [(1e4, 1e4 + 20)] * 3),
    "a large factor": (lambda x: 1e6 * np.sum((x - 0.1) ** 2), [(-1, 1)] * 3),
    "a small factor": (lambda x: 1e-20 * np.sum((x - 0.1) ** 2), [(-1, 1)] * 3),
    "a variable with no effect": (
        lambda x: np.sum((x[0] * np.exp(x[1] * U / 9)) ** 2),
        [(-1, 1)] * 2,
    ),
    "a loss that fades": (lambda x: np.mean(np.log(1 + np.exp(-x[0] * (1 + U**2)))), [(-9, 60)]),
    "a constant": (lambda x: np.sin(x[0]) ** 2 + np.cos(x[0]) ** 2, [(0, 6)]),
    "a bound that rounds": (lambda x: -x[0], [(0, 0.1)]),
    "most of the box overflows": (lambda x: np.sum(x**2), [(0, 1e20)] * 2),
    "a domain": (lambda x: np.sqrt(x[0]) + x[1] ** 2, [(-1, 1)] * 2),
}


@pytest.mark.parametrize("iterations", [1, 30, 400])
@pytest.mark.parametrize("name", FINE)
def test_no_false_alarm(name, iterations):
    success, message = outcome(*FINE[name], iterations=iterations)
    assert success or "no point" in message, message


@pytest.mark.parametrize("name", [*problems.BUILTINS, *CASES, "pid"])
def test_no_known_problem_fails_however_long_its_run(name):
    if name in problems.BUILTINS:
        design = spso.load(name, **({"dim": 4} if name.startswith("cf") else {}))
    else:
        design = spso.Design(example("pid")["problem"] if name == "pid" else CASES[name]().problem)
    for iterations in 3, 25, 60 if name.startswith(("cf", "pid")) else 300:
        result = design.run(iterations=iterations)
        assert result.success or "no point" in result.message, result.message


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_success_on_random_problems_is_wrong():
    outcomes = [truth.judged(seed)[0] for seed in range(12)]
    assert "WRONG" not in outcomes
    assert 3 < outcomes.count("solved") < 12
