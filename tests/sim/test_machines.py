"""Whole cores, on machines that mix what the planner may choose."""

import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint

import spso
from spso.candidates import Candidates
from spso.sim.simulation import simulate, simulate_stream
from spso.spec.machine import Depth
from spso.spec.methods import BUILT_IN
from tests.support import jobs
from tests.support.battery import CONSTRUCTS, STRUCTURES
from tests.support.designs import check_every_cycle

ENTRIES = [*CONSTRUCTS.values(), *STRUCTURES.values()]
MOST_CYCLES = 2000  # of an iteration, unless no machine is so fast


def test_parts_keep_step_when_their_loop_shares_operators():
    """How a loop shares them depends on the clock on which its point arrives."""
    design = spso.Design(spso.Problem(**jobs.limited_loop(6)), particles=4, parts=2, iterations=2)
    assert check_every_cycle(design, fold=8, loop_copies=0).mismatches == []


def test_compact_counts_the_rows_of_buffered_data():
    problem = spso.Problem(lambda x, t: np.mean(t * x[0]), [(0, 1)], data={"t": [0.3, 0.7, 1.1]})
    design = spso.Design(problem, particles=2, evaluator="compact", clock=12, iterations=1)
    assert design.machine.buffers_data
    assert check_every_cycle(design).mismatches == []


@pytest.mark.parametrize("entry", ["constant", "data alone"])
def test_an_objective_that_ignores_its_point_has_a_machine(entry):
    assert spso.Design(STRUCTURES[entry].problem, parts="auto").info().fits


def random_design(draw, entry):
    equality = NonlinearConstraint(lambda x, **_: x[0] + 0.3 * x[-1], 0.5, 0.5)
    whole = [draw.random() < 0.5 for _ in range(entry.variables)]
    problem = spso.Problem(
        entry.fun,
        [draw.choice([(-2, 2)] * 5 + [(-2, 1e6)])] * entry.variables,
        data=entry.data,
        capacity=16 if entry.other_rows else None,
        constraints=entry.constraints or draw.choice([(), (), (), equality]),
        maximize=draw.random() < 0.2,
        integrality=whole if draw.random() < 0.2 else None,
        check=False,
    )
    return spso.Design(
        problem,
        method=draw.choice(["hybrid", draw.choice(list(BUILT_IN))]),
        particles=draw.choice([4, 6, 12, 30]),
        swarms=draw.randint(1, 4),
        warm=draw.random() < 0.7,
        tol=draw.choice([None, None, 0.5]),
        iterations=3,
    )


def random_machine(draw, design):
    base = replace(
        design.machine,
        parts=draw.randint(1, 4),
        evaluator="pipeline" if draw.random() < 0.75 else "compact",
        depth=draw.choice(list(Depth)),
        least_group_size=1,
        rounds_per_batch=1,
        loop_copies=0,
        loop_fold=1,
    )
    base = draw.choice([base, *base.with_larger_groups()])
    rows, room = design.settings().rows(design.search.graph), design.choice.board.capacity * 4
    source = Candidates(base, rows, room)
    candidates = [*source.plain(), *source.tuned(replicating=True)]
    most = max(MOST_CYCLES, min(cycles for cycles, _ in candidates))
    machine = draw.choice([machine for cycles, machine in candidates if cycles <= most])
    trades = {"dsps_saved": draw.randint(0, 2), "saves_brams": draw.random() < 0.4}
    return replace(machine, traceable=draw.random() < 0.8, **trades)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100))
def test_runs_on_a_random_machine(seed):
    draw = random.Random(seed)
    entry = draw.choice(ENTRIES)
    design = random_design(draw, entry)
    machine, shift = random_machine(draw, design), draw.randrange(entry.variables)
    later = {"warm": True, "shift": shift} if machine.warm else {"seed": 1}
    runs = [design.settings(), design.settings(data=entry.changes[-1], iterations=2, **later)]
    reports = simulate(machine, design.settings(), runs)
    assert [report.mismatches for report in reports] == [[], []]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 120))
def test_a_stream_through_a_random_machine(seed):
    draw = random.Random(seed)
    entry = draw.choice([entry for entry in ENTRIES if entry.other_rows])
    design = random_design(draw, entry)
    machine = replace(random_machine(draw, design), instances=draw.randint(1, 2))
    instances = [design.settings(data=data, iterations=2) for data in entry.changes]
    report = simulate_stream(machine, design.settings(iterations=2), instances)
    assert report.mismatches == [] and len(report.results) == len(instances)
