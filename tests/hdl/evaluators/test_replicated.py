"""Copies of a long loop between one prologue and one epilogue."""

import random
from functools import partial

import numpy as np
import pytest

import spso
from spso.hdl.evaluators.interface import Feed
from spso.hdl.evaluators.pipeline.evaluator import PipelineEvaluator
from spso.hdl.evaluators.pipeline.replicated import ReplicatedEvaluator, Replication
from spso.hdl.evaluators.pipeline.sections import sections
from spso.spec.graph import Apply, Data, Field, Graph, Input, Item, Reduce, Rows
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.designs import builtin_design, check_every_cycle
from tests.support.evaluators import check_evaluator
from tests.support.loops import VARIABLES, random_datasets, random_loops

pytestmark = pytest.mark.thorough

SEEDS = [seed for seed in range(400) if sections(random_loops(seed))][:100]


def decay(x, t, y):
    return np.sum((x[0] / (1 + x[1] ** 2) * t - y) ** 2) * 0.3 + x[1]


def fit(rows=9, **options):
    data = {"t": np.linspace(0, 1, rows), "y": np.cos(np.arange(rows))}
    problem = spso.Problem(decay, [(-2, 2)] * 2, data=data, constraints=lambda x, t, y: x @ x - 3)
    return spso.Design(problem, iterations=3, **options)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=() if n in SEEDS[:4] else pytest.mark.slow) for n in SEEDS]
)
def test_random_loops(seed):
    rng, graph, depth = random.Random(seed), random_loops(seed), list(Depth)[seed % 3]
    copies, inner = rng.randint(1, 3), rng.randint(1, 2)
    replication = Replication(copies, inner, batches=rng.choice([copies, copies + 1, 100]))
    lanes = max(PipelineEvaluator.lanes(graph, depth, pace).start for pace in (1, inner))
    check_evaluator(
        partial(ReplicatedEvaluator, replication=replication),
        graph,
        np.random.default_rng(seed).uniform(-2, 2, ((2 * copies + 3) * lanes, VARIABLES)),
        random_datasets(seed),
        depth=depth,
        pace=inner * rng.choice([1, 1, 3]),
        lead=(lead := rng.choice([1, 9])),
        transit=2 * (lead > 1),
        lanes=lanes,
        in_flight=replication.batches,
    )


@pytest.mark.slow
@pytest.mark.parametrize("batches", [3, 4, 100])
@pytest.mark.parametrize("pace", [1, 4])
def test_buffers_last_from_one_row_to_the_capacity(pace, batches):
    """`x[1]` goes round the loop, and so waits while the other copies take their batches."""
    nodes = [Input("x", 2), Item(0, 0), Item(0, 1), Data("t", 0, Rows("t"))]
    nodes += [Apply(Op.MULTIPLY, (1, 3), Rows("t")), Reduce(Op.ADD, 4), Apply(Op.ADD, (5, 2))]
    rng = np.random.default_rng(0)
    check_evaluator(
        partial(ReplicatedEvaluator, replication=Replication(3, 1, batches)),
        Graph(tuple(nodes), {"value": 6}, (Field("t", 1, Rows("t"), 64),)),
        rng.normal(size=(20 * 4, 2)),
        [{"t": rng.normal(size=(rows, 1))} for rows in (1, 64, 7, 25)],
        depth=Depth.SHALLOW,
        pace=pace,
        lanes=4,
        in_flight=batches,
    )


@pytest.mark.parametrize(
    ("options", "machine"),
    [
        ({"particles": 20}, {"fold": 2, "loop_copies": 3}),
        ({"particles": 3, "swarms": 6}, {"fold": 4, "loop_copies": 2, "rounds_per_batch": 3}),
        (
            {"particles": 5, "swarms": 3, "parts": 2, "method": "sp3"},
            {"fold": 2, "loop_copies": 2, "loop_fold": 2, "dsps_saved": 2},
        ),
    ],
)
def test_copies_leave_the_bits_alone(options, machine):
    design = fit(**options)
    report = check_every_cycle(design, depth=Depth.SHALLOW, **machine)
    assert report.mismatches == []
    np.testing.assert_array_equal(report.best.x, design.run().x)


@pytest.mark.parametrize(
    "method",
    ["hybrid", *(pytest.param(m, marks=pytest.mark.slow) for m in ("sp4", "salp:cni=1,k=1"))],
)
def test_several_swarms_share_a_batch(method):
    design = builtin_design(
        "sphere", 3, method=method, particles=4, swarms=7, parts=2, iterations=4
    )
    machine = {"fold": 4, "rounds_per_batch": 7, "saves_brams": True}
    report = check_every_cycle(design, depth=Depth.SHALLOW, **machine)
    assert report.mismatches == []
    np.testing.assert_array_equal(report.best.x, design.run().x)


@pytest.mark.slow
@pytest.mark.parametrize("fold", [1, 2, 3, 4, 8])
def test_saving_block_rams_leaves_the_bits_alone(fold):
    design = builtin_design("rosenbrock", 3, particles=40, swarms=2, iterations=4)
    report = check_every_cycle(design, "verilator", fold=fold, saves_brams=True)
    assert report.mismatches == []


def test_a_copy_adds_only_the_operators_of_the_loop():
    graph, feed = fit(rows=1000).problem.graph, Feed(2, 16, 8, 5, Depth.DEEP)
    one, two = (ReplicatedEvaluator(graph, feed, {}, Replication(n, 1, 12)) for n in (1, 2))
    assert two.size.dsps - one.size.dsps == 4 + 2  # a product and a square
    assert one.timing({"t": 1000}).interval == 2 * two.timing({"t": 1000}).interval == 16_000


def test_a_loop_over_the_point_is_not_cut():
    assert sections(builtin_design("rosenbrock", 10).problem.graph) is None
