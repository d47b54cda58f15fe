"""Carried values and look-ups on both evaluators, against the golden model."""

import random

import numpy as np
import pytest

from spso.golden.evaluate import evaluate
from spso.hdl.arithmetic.catalog import operator
from spso.hdl.evaluators.compact.evaluator import CompactEvaluator
from spso.hdl.evaluators.interface import Feed
from spso.hdl.evaluators.pipeline.evaluator import PipelineEvaluator
from spso.spec.binary32 import to_words
from spso.spec.graph import Apply, Carry, Constant, Data, Field, Graph, Input, Item, Lookup, Rows
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.evaluators import check_evaluator
from tests.support.loops import VARIABLES, random_datasets, random_loops

EVALUATORS = {"pipeline": PipelineEvaluator, "compact": CompactEvaluator}
both = pytest.mark.parametrize("evaluator", EVALUATORS.values(), ids=list(EVALUATORS))


def seeds(quick, total):
    return [pytest.param(n, marks=() if n < quick else pytest.mark.slow) for n in range(total)]


def linear_recurrence(trips, period=1):
    """`y[n] = x[0] * y[n - period] + x[1]`, from zeros."""
    nodes = [Input("x", 2), Item(0, 0), Item(0, 1), Constant((0,))]
    nodes += [Carry(3, 3 + n if n else 5 + period, trips) for n in range(period)]
    nodes += [Apply(Op.MULTIPLY, (1, 3 + period), trips), Apply(Op.ADD, (4 + period, 2), trips)]
    nodes += [Item(5 + period, trips - 1), Apply(Op.ADD, (6 + period, 1))]
    return Graph(tuple(nodes), {"value": len(nodes) - 1})


def table_of_data(capacity):
    nodes = Input("x", 1), Item(0, 0), Data("t", 0, Rows("t")), Lookup(2, 1)
    return Graph(nodes, {"value": 3}, (Field("t", 1, Rows("t"), capacity),))


@both
@pytest.mark.parametrize("seed", seeds(6, 150))
def test_random_loops(evaluator, seed):
    rng = random.Random(seed)
    check_evaluator(
        evaluator,
        random_loops(seed),
        np.random.default_rng(seed).uniform(-2, 2, (12, VARIABLES)),
        random_datasets(seed),
        depth=list(Depth)[seed % 3],
        pace=rng.choice([1, 1, 2, 3, 8]),
        lead=rng.choice([1, 2, 9, 40]),
        extra_lanes=rng.randrange(3),
    )


def test_random_loops_mostly_give_numbers_that_differ():
    points = np.random.default_rng(0).uniform(-2, 2, (12, VARIABLES))
    values = (evaluate(random_loops(n), {"x": points}, random_datasets(n)[0]) for n in range(40))
    assert sum(len(np.unique(each["value"])) > 6 for each in values) > 30


@both
@pytest.mark.parametrize("capacity", [1, 2, 5, 64])
def test_a_look_up_at_the_edges_of_its_table(evaluator, capacity):
    edges = np.float32([0, 1, 2, 3, 4, capacity - 1, capacity, 2 * capacity, 2**16, 2**32])
    indices = [*edges, *np.nextafter(edges, -1), *-edges, 1e-40, 0.5, 33.3, np.inf, np.nan]
    datasets = [{"t": np.arange(rows)[:, None] + 0.5} for rows in (capacity, min(capacity, 3))]
    points = np.float32(indices)[:, None]
    check_evaluator(evaluator, table_of_data(capacity), points, datasets, lanes=6)


@pytest.mark.slow
@pytest.mark.parametrize("capacity", [4096, 9000, 36_000, 65_536])
def test_deep_tables(capacity):
    rng = np.random.default_rng(0)
    datasets = [{"t": rng.normal(size=(rows, 1))} for rows in (capacity, capacity - 9)]
    points = np.append(rng.uniform(0, capacity, 200), capacity - np.arange(12))[:, None]
    check_evaluator(PipelineEvaluator, table_of_data(capacity), points, datasets, depth=Depth.DEEP)


@both
def test_carried_values_that_change_places(evaluator):
    nodes = [Input("x", 2), Item(0, 0), Item(0, 1), Carry(1, 4, 8), Carry(2, 3, 8), Carry(1, 5, 8)]
    nodes += [Constant(tuple(to_words(np.arange(8.0)).tolist()), 8)]
    nodes += [Apply(Op.MULTIPLY, (3, 6), 8), Apply(Op.ADD, (7, 5), 8), Item(8, 7), Item(4, 7)]
    graph = Graph(tuple(nodes), {"value": 9, "violation": 10})
    check_evaluator(evaluator, graph, np.random.default_rng(0).normal(size=(9, 2)), extra_lanes=2)


def test_the_longest_carried_path_sets_the_fewest_lanes():
    path = 1 + sum(operator(op, Depth.DEEP).latency for op in (Op.MULTIPLY, Op.ADD))
    assert PipelineEvaluator.lanes(linear_recurrence(9), Depth.DEEP, 1).start == path
    assert PipelineEvaluator.lanes(linear_recurrence(9, 3), Depth.DEEP, 1).start == -(
        -(path + 2) // 3
    )


@both
def test_trips_cost_time_and_neither_operators_nor_memory(evaluator):
    feed = Feed(2, 16, 1, 5, Depth.DEEP)
    short, long = (evaluator(linear_recurrence(trips), feed, {}) for trips in (100, 30_000))
    assert (long.size.dsps, long.size.brams) == (short.size.dsps, short.size.brams)
    assert long.size.luts < short.size.luts + 150
    assert 250 < long.timing({}).interval / short.timing({}).interval <= 300
