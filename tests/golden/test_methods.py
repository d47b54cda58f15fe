"""Each method against a plain reading of its equations."""

import zlib

import numpy as np
import pytest

import spso
from spso.golden.evaluate import evaluate
from spso.golden.search import Trials
from spso.problems import builtin
from spso.spec.methods import BUILT_IN
from tests.support.plain_search import PlainSearch

GENERAL = "chi=0.9,phi1=0..2,phi2=0.3,1.1,1.7"
METHODS = [
    *BUILT_IN,
    f"pso:omega=0.4..0.9,{GENERAL}",
    f"hybrid:omega=0.7298,{GENERAL}",
    f"sp1:a=0.01,0.02,c=0.01..0.5,{GENERAL}",
    f"sp4:a=0.03,c=0.3,omega=0.6,{GENERAL}",
    "salp:cni=2,k=1",
]


def valley(x):
    """Its minimum is near a wall, and it has a hole of NaN."""
    return np.sum((x - 2.9) ** 2 * np.arange(1, len(x) + 1)) - np.sqrt(np.abs(x[0]) - 0.3)


def terraces(x):
    """Ties everywhere, and soon nothing left to gain."""
    return np.sum(np.floor(np.abs(x)))


def follow(fun, method, *, variables, particles, swarms, iterations, bounds=None, **options):
    problem = spso.Problem(fun, bounds or [(-1.25 - d, 3) for d in range(variables)], **options)
    sizes = {"particles": particles, "swarms": swarms, "seed": 7, "iterations": iterations}
    design = spso.Design(problem, method=method, **sizes)

    def objective(x):
        outputs = evaluate(problem.graph, {"x": np.float32([x])}, {})
        return outputs["value"][0], outputs.get("violation", [0])[0]

    result = design.run(trace=True)
    rules = {"whole": problem.integrality, "constraint_tol": problem.constraint_tol}
    box = list(zip(problem.lower, problem.upper, strict=True))
    plain = PlainSearch(objective, box, design.method, **sizes, **rules)
    for iteration in range(iterations):
        plain.step()
        for name in "xvfpg":
            found = getattr(result.trace, name)[iteration]
            assert np.array_equal(found, plain.state(name), equal_nan=True), (name, iteration)
    assert result.x.tolist() == plain.best.x
    assert (result.fun, result.nfev) == (plain.best.f, plain.evaluations)
    return plain


@pytest.mark.parametrize("method", METHODS)
def test_every_value_is_that_of_the_equations(method):
    follow(valley, method, variables=3, particles=5, swarms=2, iterations=30)


@pytest.mark.parametrize("method", BUILT_IN)
def test_ties_and_violations_are_ordered_as_stated(method):
    sizes = {"variables": 2, "particles": 4, "swarms": 1, "iterations": 20}
    follow(terraces, method, constraints=lambda x: 2.5 - x[1], **sizes)


@pytest.mark.parametrize("method", ["hybrid", "pso", "sp4:a=0.5"])
def test_whole_numbers_step_as_stated(method):
    sizes = {"variables": 3, "particles": 6, "swarms": 1, "iterations": 25}
    follow(valley, method, integrality=[False, True, True], **sizes)


@pytest.mark.parametrize(("method", "iterations"), [("hybrid", 260), ("sp2", 20), ("salp", 7)])
def test_an_allowance_is_as_stated(method, iterations):
    on_line = {"type": "eq", "fun": lambda x: x[0] - x[1] / 2 - 1}
    sizes = {"variables": 2, "particles": 5, "swarms": 2, "iterations": iterations}
    plain = follow(terraces, method, constraints=on_line, constraint_tol=0.01, **sizes)
    assert plain.restarts >= 4 * (method == "hybrid")


def test_wide_bounds_are_searched_as_stated():
    bounds = [(-1e20, 1e20), (0, 2**17), (0, 2**17 - 1), (511, 1e9), (512, 1e9), (-1e9, -512)]
    bounds += [(-1e9, -511), (-(2.0**126), 2.0**126)]
    sizes = {"variables": 8, "particles": 12, "swarms": 1, "iterations": 40}
    follow(lambda x: np.sum(abs(x - 3)), "hybrid", bounds=bounds, check=False, **sizes)


@pytest.mark.parametrize("variables", [1, 6, 7])
def test_hybrid_pulls_less_with_many_variables(variables):
    follow(valley, "hybrid", variables=variables, particles=6, swarms=1, iterations=12)


@pytest.mark.parametrize("fun", [terraces, valley])
def test_hybrid_restarts_a_swarm_that_has_stalled(fun):
    plain = follow(fun, "hybrid", variables=2, particles=4, swarms=2, iterations=170)
    assert plain.restarts >= 2


@pytest.mark.parametrize(("ulps", "restarts"), [(16, 1), (17, 0)])
def test_a_gain_of_16_ulps_is_still_a_stall(ulps, restarts):
    def ledge(x):
        """Lower only on the wall, which no particle starts on."""
        return np.where(x[0] > -1.25, 1 + ulps * 2.0**-23, 1)

    plain = follow(ledge, "hybrid", variables=1, particles=4, swarms=1, iterations=50)
    assert (plain.best.f, plain.restarts) == (1, restarts)


def test_an_infinite_gradient_counts_as_zero():
    def cliff(x):
        return np.where(x[0] > 1, np.inf, x[0])

    follow(cliff, "sp1:c=2", variables=1, particles=6, swarms=1, iterations=4)


@pytest.mark.parametrize("fun", [terraces, valley])
@pytest.mark.parametrize("k", [1, 2, 9])
def test_salp_swarms_cross_with_the_k_best(fun, k):
    follow(fun, f"salp:cni=2,k={k}", variables=4, particles=3, swarms=5, iterations=9)


@pytest.mark.parametrize("method", BUILT_IN)
@pytest.mark.parametrize("particles", [1, 2])
def test_the_smallest_swarms(method, particles):
    follow(terraces, method, variables=2, particles=particles, swarms=1, iterations=8)


def test_the_papers_machine_finishes_by_iteration_75_in_95_percent_of_seeds():
    paper = builtin("paper")
    design = spso.Design(spso.Problem(**paper.arguments), **paper.design, **paper.run)
    trials = Trials(design.search, design.settings(), range(1000))
    for _ in range(75):
        trials.step()
    assert trials.reached.sum() >= 950


def digest(method):
    problem = spso.Problem(lambda x: np.floor(x[0] * x[1] * 64), [(-1, 2)] * 3)
    trace = spso.Design(problem, method=method, particles=5, swarms=3).run(0, 70, trace=True).trace
    return zlib.crc32(b"".join(getattr(trace, name).tobytes() for name in "xvfpg"))


def test_a_change_to_a_methods_bits_raises_its_revision():
    """Otherwise a host would drive an older bitstream as if it gave the same results."""
    assert {name: (traits.revision, digest(name)) for name, traits in BUILT_IN.items()} == {
        "hybrid": (2, 0x02B2FF64),
        "pso": (1, 0x2B02B1A9),
        "sp1": (1, 0x35CE36EA),
        "sp2": (1, 0x3B59A6F7),
        "sp3": (1, 0x63BC48F5),
        "sp4": (1, 0x296C259C),
        "salp": (1, 0xB57367CC),
    }
