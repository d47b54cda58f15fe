"""Warm starts, and data that is written during a run, against the golden model on every cycle."""

from dataclasses import replace

import numpy as np
import pytest

import spso
from spso.sim.simulation import simulate
from spso.spec.machine import Depth

pytestmark = pytest.mark.thorough

slow = pytest.mark.slow


def chase(variables):
    def distance(x, goal, t):
        return np.sum((x - goal) ** 2) + np.sum((x[0] * t) ** 2)

    data = {"goal": 0.5, "t": [0.1, 0.2]}
    return spso.Problem(distance, [(-2, 3)] * variables, data=data, capacity=64)


def check(design, runs, simulator="icarus", **machine):
    settings = [design.settings(**options) for options in runs]
    reports = simulate(replace(design.machine, **machine), design.settings(), settings, simulator)
    assert [report.mismatches for report in reports] == [[]] * len(runs)
    return reports


def sequence(variables):
    """Odd and even numbers of iterations, shifts, other rows and bounds, and a cold run between."""
    long = {"goal": -1, "t": np.linspace(0, 0.1, 40)}
    return [
        {"iterations": 3, "warm": True, "x0": [1] * variables},
        {"iterations": 2, "warm": True, "data": {"goal": 0.75}},
        {"iterations": 1, "warm": True, "data": long, "shift": variables - 1},
        {"iterations": 9, "warm": True, "target": 1e9, "bounds": [(0, 1)] * variables},
        {"iterations": 1, "seed": 4},
        {"iterations": 2, "warm": True, "shift": min(variables - 1, 1), "data": {"t": [1]}},
    ]


@pytest.mark.parametrize(
    ("method", "variables", "particles", "swarms", "parts", "machine"),
    [
        ("hybrid", 3, 6, 2, 1, {"fold": 1}),
        (
            "salp:cni=1,k=1",
            2,
            5,
            3,
            2,
            {"depth": Depth.SHALLOW, "fold": 16, "evaluator": "compact"},
        ),
        pytest.param("hybrid", 4, 12, 3, 4, {"fold": 2}, marks=slow),
        pytest.param("hybrid", 2, 2, 4, 1, {"fold": 1, "rounds_per_batch": 2}, marks=slow),
        pytest.param("hybrid", 1, 1, 1, 1, {}, marks=slow),
        pytest.param("pso", 60, 2, 1, 1, {"depth": Depth.SHALLOW, "fold": 1}, marks=slow),
        pytest.param("pso", 2, 70, 1, 3, {"depth": Depth.DEEPEST, "fold": 1}, marks=slow),
        pytest.param("sp1", 3, 3, 1, 1, {"depth": Depth.MEDIUM}, marks=slow),
        pytest.param("sp4", 3, 6, 2, 2, {"traceable": False}, marks=slow),
    ],
)
def test_a_sequence_of_runs(method, variables, particles, swarms, parts, machine):
    design = spso.Design(
        chase(variables), method=method, particles=particles, swarms=swarms, parts=parts
    )
    check(
        design,
        sequence(variables),
        "verilator" if particles * variables > 40 else "icarus",
        **machine,
    )


def test_an_objective_outside_the_core():
    design = spso.Design(spso.Problem(None, [(-3, 5)] * 2), particles=6, iterations=2, warm=True)
    check(design, [{}, {"shift": 1}, {}])


@slow
@pytest.mark.parametrize("iterations", [48, 49, 50, 51])
def test_a_restart_at_the_end_of_a_run_costs_neither_the_swarm_nor_the_best(iterations):
    """Nothing ever improves, so the swarms scatter, seen or unseen, in one of these iterations."""
    problem = spso.Problem(lambda x, level: level + np.floor(x[0]), [(0, 0.5)], data={"level": 1})
    design = spso.Design(problem, particles=3, swarms=2)
    cold, warm = check(
        design, [{"iterations": iterations}, {"iterations": 2, "warm": True}], "verilator"
    )
    assert warm.best.x == cold.best.x
