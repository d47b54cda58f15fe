"""Whole cores, on machines that mix what the planner may choose."""

import random
from dataclasses import replace

import pytest

import spso
from spso.candidates import Candidates
from spso.spec.machine import Depth
from spso.spec.methods import BUILT_IN
from tests.support import jobs
from tests.support.battery import CONSTRUCTS, STRUCTURES
from tests.support.designs import check_every_cycle

ENTRIES = [*CONSTRUCTS.values(), *STRUCTURES.values()]


def test_parts_keep_step_when_their_loop_shares_operators():
    """How a loop shares them depends on the clock on which its point arrives."""
    design = spso.Design(spso.Problem(**jobs.limited_loop(6)), particles=4, parts=2, iterations=2)
    assert check_every_cycle(design, fold=8, loop_copies=0).mismatches == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100))
def test_a_random_machine(seed):
    draw = random.Random(seed)
    design = spso.Design(
        draw.choice(ENTRIES).problem,
        method=draw.choice(["hybrid", draw.choice(list(BUILT_IN))]),
        particles=draw.choice([4, 6, 12, 30]),
        swarms=draw.randint(1, 4),
        iterations=3,
    )
    base = replace(
        design.machine,
        parts=draw.randint(1, 4),
        evaluator="pipeline" if draw.random() < 0.85 else "compact",
        depth=draw.choice(list(Depth)),
        least_group_size=1,
        rounds_per_batch=1,
        loop_copies=0,
        loop_fold=1,
    )
    base = draw.choice([base, *base.with_larger_groups()])
    rows, room = design.settings().rows(design.search.graph), design.choice.board.capacity * 4
    source = Candidates(base, rows, room)
    _, machine = draw.choice([*source.plain(), *source.tuned(replicating=True)])
    trades = {"dsps_saved": draw.randint(0, 2), "saves_brams": draw.random() < 0.4}
    vars(design)["choice"] = replace(design.choice, machine=replace(machine, **trades))
    assert check_every_cycle(design).mismatches == []
