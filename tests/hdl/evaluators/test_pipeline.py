import numpy as np
import pytest

from spso.hdl.arithmetic.catalog import operator
from spso.hdl.evaluators.interface import Feed
from spso.hdl.evaluators.pipeline.evaluator import MOST_OPERATIONS, PipelineEvaluator
from spso.problem import Problem
from spso.problems import classic
from spso.spec.binary32 import to_word
from spso.spec.graph import (
    Apply,
    Constant,
    Count,
    Data,
    Field,
    Graph,
    Input,
    Item,
    Reduce,
    Rows,
    Scan,
    Slice,
)
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.evaluators import check_evaluator

SHALLOW, MEDIUM, DEEP, DEEPEST = Depth
VARIABLES = 4
FIELDS = (Field("t", 2, Rows("t"), 8), Field("u", 1, Rows("u"), 5), Field("k", 2))


def traced(fun, variables, **keywords):
    return Problem(fun, [(-2, 2)] * variables, **keywords).graph


def points(variables, count=12):
    return np.random.default_rng(0).uniform(-2, 2, (count, variables))


def planned(graph, variables, lanes=16, pace=1, depth=DEEP):
    return PipelineEvaluator(graph, Feed(variables, lanes, pace, 5, depth), {})


def residuals(x, t, y):
    return np.sum((x[0] * t + x[1] - y) ** 2)


def random_graph(seed, steps):
    """Every kind of node, on two run-time lengths of at least 3."""
    rng = np.random.default_rng(seed)
    nodes = [Data("t", 0, Rows("t")), Data("u", 0, Rows("u")), Data("t", 1, Rows("t"))]
    nodes += [Data("k", 1), Count(Rows("t", -1)), Constant((to_word(0.75),))]
    nodes += [Constant(tuple(map(to_word, rng.normal(size=n))), n) for n in (VARIABLES, 6)]
    nodes += [Input("x", VARIABLES), Item(8, 1)]

    def pick(options):
        return options[int(len(options) * rng.random() ** 0.5)]

    def combine(first):
        extent = nodes[first].extent
        second = pick([i for i, n in enumerate(nodes) if not extent or n.extent in (None, extent)])
        op = pick([Op.MAXIMUM, Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.ADD])
        return Apply(op, (first, second), extent or nodes[second].extent)

    def take(vector):
        extent, op = nodes[vector].extent, pick([Op.MULTIPLY, Op.MINIMUM, Op.ADD, Op.ADD])
        fixed = isinstance(extent, int)
        fewest = extent if fixed else 3 + extent.offset
        options = [Reduce(op, vector), Reduce(op, vector), Scan(op, vector, extent)]
        options += [Item(vector, int(rng.integers(0 if fixed else -fewest, fewest)))]
        if fewest > 1:
            shorter = extent - 1 if fixed else Rows(extent.name, extent.offset - 1)
            options += [Slice(vector, int(rng.integers(2)), shorter)]
        return options[rng.integers(len(options))]

    for _ in range(steps):
        place = pick(range(len(nodes)))
        nodes.append(take(place) if nodes[place].extent and rng.random() < 0.5 else combine(place))
    outputs = {}
    for name, place in ("value", len(nodes) - 1), ("violation", len(nodes) - 2):
        if nodes[place].extent:
            nodes.append(Reduce(Op.ADD, place))
            place = len(nodes) - 1
        outputs[name] = place
    return Graph(tuple(nodes), outputs, FIELDS)


def check_random_graph(seed, steps):
    rng = np.random.default_rng(seed)
    shapes = [[(t, 2), (u, 1), (1, 2)] for t, u in [(5, 3), (8, 5), (3, 4)]]
    datasets = [
        {f.name: rng.normal(size=s).astype(np.float32) for f, s in zip(FIELDS, each, strict=True)}
        for each in shapes
    ]
    check_evaluator(
        PipelineEvaluator,
        random_graph(seed, steps),
        points(VARIABLES, 24),
        datasets,
        depth=[SHALLOW, SHALLOW, MEDIUM][seed % 3],
        pace=[1, 2, 1, 3, 4][seed % 5],
        lead=[0, 1, 9, 40][seed % 4],
        extra_lanes=int(rng.integers(3)),
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(seed):
    check_random_graph(seed, 14)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 300))
def test_many_random_graphs(seed):
    check_random_graph(seed, 10 + seed % 23)


def test_rosenbrock_on_deep_stages():
    graph = traced(classic.rosenbrock, 4)
    check_evaluator(PipelineEvaluator, graph, points(4), depth=DEEP, lanes=32)


@pytest.mark.parametrize("pace", [1, 3])
def test_a_fit_takes_from_one_row_to_its_capacity(pace):
    rng = np.random.default_rng(0)
    datasets = [
        {name: rng.normal(size=(rows, 1)).astype(np.float32) for name in "ty"}
        for rows in (5, 1, 32)
    ]
    data = {name: column[:, 0] for name, column in datasets[0].items()}
    graph = traced(residuals, 2, data=data, capacity=32)
    check_evaluator(PipelineEvaluator, graph, points(2), datasets, depth=SHALLOW, pace=pace)


@pytest.mark.parametrize(
    ("fun", "variables", "lanes"),
    [
        (lambda x: x[0], 1, 1),
        (lambda x: 1.5, 3, 2),
        (lambda x: -abs(x[0]), 3, 1),
        (lambda x: x[0] * x[139], 140, 4),
        (lambda x: np.sum(np.where(x[0] < x[1], x, -x * x)), 5, 4),
    ],
)
def test_corners(fun, variables, lanes):
    graph = traced(fun, variables)
    check_evaluator(PipelineEvaluator, graph, points(variables), depth=SHALLOW, lanes=lanes, lead=0)


def test_the_papers_polynomial_folds_onto_one_adder_and_one_multiplier():
    graph = traced(classic.paper, 2)
    folded = check_evaluator(PipelineEvaluator, graph, points(2), pace=4, lanes=2)
    assert folded.size.dsps == operator(Op.MULTIPLY, MEDIUM).size.dsps
    assert folded.size.luts < planned(graph, 2, depth=MEDIUM).size.luts / 2


def test_length_costs_time_and_not_operators():
    short, long = (planned(traced(classic.rastrigin, n), n) for n in (40, 100))
    assert long.size.dsps == short.size.dsps
    assert long.size.luts < short.size.luts + 50
    assert (short.timing({}).interval, long.timing({}).interval) == (640, 1600)


def test_a_table_costs_memory_and_not_operators():
    tables = ({"t": np.arange(rows), "y": np.ones(rows)} for rows in (40, 1000))
    short, long = (planned(traced(residuals, 2, data=data), 2) for data in tables)
    assert long.size.dsps == short.size.dsps
    assert long.size.luts < short.size.luts + 200
    assert long.timing({"t": 1000}).interval == 16000


def test_a_sum_of_squares_takes_no_longer_than_its_operators():
    square = operator(Op.MULTIPLY, DEEP, square=True).latency
    latency = 5 + 9 * 16 + square + operator(Op.ADD, DEEP).latency + 1
    assert planned(traced(classic.sphere, 10), 10).timing({}).latency == latency


def test_too_few_lanes_for_a_sum_are_refused():
    graph = traced(classic.sphere, 10)
    fewest = PipelineEvaluator.lanes(graph, DEEP, 1).start
    assert fewest == operator(Op.ADD, DEEP).latency + 1
    with pytest.raises(ValueError, match=f"{fewest} lanes or more"):
        planned(graph, 10, lanes=fewest - 1)


def test_a_huge_graph_is_an_obstacle():
    def chain(count):
        squares = (Apply(Op.MULTIPLY, (i, i)) for i in range(1, count + 1))
        return Graph((Input("x", 1), Item(0, 0), *squares), {"value": count + 1})

    assert PipelineEvaluator.obstacle(chain(MOST_OPERATIONS)) is None
    assert "20,000 operations" in PipelineEvaluator.obstacle(chain(20_000))


def test_a_product_with_the_sizes_of_known_constants():
    factors = Constant(tuple(map(to_word, (-3, 0.7))), 2)
    nodes = Input("x", 2), factors, Apply(Op.ABSOLUTE, (1,), 2), Apply(Op.MULTIPLY, (0, 2), 2)
    check_evaluator(PipelineEvaluator, Graph((*nodes, Reduce(Op.ADD, 3)), {"value": 4}), points(2))


def test_the_first_element_of_a_run_time_vector_does_not_wait_for_the_last():
    rows, data = Rows("t"), {"t": np.float32([[2, 0], [3, 0], [5, 0]])}
    nodes = Input("x", 1), Item(0, 0), Data("t", 0, rows), Apply(Op.MULTIPLY, (1, 2), rows)
    graph = Graph((*nodes, Item(3, 0)), {"value": 4}, FIELDS[:1])
    evaluator = check_evaluator(PipelineEvaluator, graph, points(1), [data], lanes=4)
    assert evaluator.timing({"t": 8}).latency == evaluator.timing({"t": 1}).latency
