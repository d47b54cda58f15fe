"""What the shared battery leaves out: the compiler's choices, its limits, and real problems."""

import random

import numpy as np
import pytest
from amaranth import Fragment, Module

from spso.hdl.evaluators.compact.evaluator import CompactEvaluator
from spso.hdl.evaluators.interface import Feed
from spso.problem import Problem
from spso.problems import BUILTINS, builtin
from spso.spec.binary32 import to_word
from spso.spec.graph import (
    Apply,
    Constant,
    Count,
    Data,
    Field,
    Graph,
    GraphBuilder,
    Input,
    Item,
    Reduce,
    Rows,
    Scan,
    Slice,
    kind,
)
from spso.spec.machine import Depth
from spso.spec.operations import Kind, Op
from tests.support.cases import example
from tests.support.evaluators import check_evaluator

FEWEST_ROWS, MOST_ROWS = 4, 19
EXAMPLES = ["arm", "pid", "solar_cell", "spring"]


def slow_unless(quick, *values):
    return pytest.param(*values, marks=() if quick else pytest.mark.slow)


def problem_named(name):
    return example(name)["problem"] if name in EXAMPLES else Problem(**builtin(name).arguments)


def tables(problem):
    return problem.chip_data({})


def planned(problem, lanes, depth=Depth.DEEP):
    """The evaluator, and the share of its clocks on which an operator starts on something."""
    graph = problem.graph
    evaluator = CompactEvaluator(graph, Feed(problem.variables, lanes, 1, 60, depth), {})
    rows = {name: len(table) for name, table in tables(problem).items()}
    blocks = evaluator.program.code.blocks
    steps = sum(len(steps) * (loop.trips(rows) if loop else 1) for steps, loop in blocks)
    return evaluator, steps * lanes / evaluator.timing(rows).interval


def tangled_graph(rng, variables, size):
    """Loops, scans, slices and items in any order, which the tracer would partly tidy away."""
    graph, rows = GraphBuilder(), Rows("t")
    table = tuple(to_word(rng.uniform(-2, 2)) for _ in range(variables))
    for leaf in (Constant(table, variables), Count(Rows("t", -1)), Data("k")):
        graph.add(leaf)
    for leaf in (Data("t", 0, rows), Data("t", 1, rows), Input("x", variables)):
        graph.add(leaf)

    def pick(allowed=lambda extent: True):
        nodes = enumerate(graph.nodes)
        places = [i for i, node in nodes if kind(node) is Kind.FLOAT and allowed(node.extent)]
        return rng.choice(places[-3:] if rng.random() < 0.5 else places)

    def total(place):
        return place if graph.nodes[place].extent is None else graph.add(Reduce(Op.ADD, place))

    def grow():
        vector, first = pick(lambda extent: extent is not None), pick()
        extent, shared = graph.nodes[vector].extent, graph.nodes[first].extent
        pair = first, pick(lambda other: other in (None, shared))
        fixed = isinstance(extent, int)
        least = extent if fixed else FEWEST_ROWS + extent.offset
        match rng.randrange(12):
            case 0 | 1:
                return Reduce(rng.choice([Op.ADD, Op.MULTIPLY, Op.MINIMUM]), vector)
            case 2:
                return Scan(rng.choice([Op.ADD, Op.MAXIMUM]), vector, extent)
            case 3:
                return Item(vector, rng.randrange(0 if fixed else -least, least))
            case 4 if least > 1:
                shorter = least - 1 if fixed else Rows("t", extent.offset - 1)
                return Slice(vector, rng.randrange(2), rng.choice([shorter, least - 1]))
            case 5:
                test = graph.add(Apply(Op.LESS, pair, shared))
                return Apply(Op.WHERE, (test, *reversed(pair)), shared)
        return Apply(rng.choice([Op.ADD, Op.SUBTRACT, Op.MULTIPLY]), pair, shared)

    for _ in range(size):
        graph.add(grow())
    value = graph.add(Reduce(Op.ADD, 5))
    for _ in range(4):
        value = graph.add(Apply(Op.SUBTRACT, (total(pick()), value)))
    outputs = {"value": value, "violation": total(pick())}
    return Graph(tuple(graph.nodes), outputs, (Field("t", 2, rows, MOST_ROWS), Field("k")))


@pytest.mark.parametrize("seed", [slow_unless(seed < 9, seed) for seed in range(150)])
def test_tangled_graphs(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    variables, lanes = rng.choice([1, 2, 3, 5, 9, 19]), rng.choice([1, 2, 3, 5, 13])
    datasets = [
        {"t": numbers.normal(size=(rows, 2)), "k": numbers.normal(size=(1, 1))}
        for rows in rng.sample([FEWEST_ROWS, 8, 11, MOST_ROWS], 2)
    ]
    check_evaluator(
        CompactEvaluator,
        tangled_graph(rng, variables, 20),
        numbers.normal(size=(3 * lanes, variables)),
        datasets,
        depth=list(Depth)[seed % 3],
        pace=rng.choice([1, 1, 2, 5]),
        lead=rng.choice([1, 2, 9, 70]),
        lanes=lanes,
    )


@pytest.mark.parametrize("depth", [Depth.SHALLOW, Depth.DEEP])
@pytest.mark.parametrize(("lanes", "pace"), [(1, 1), (4, 1), (1, 7), (3, 7)])
def test_a_coordinate_handed_straight_out_is_not_overwritten_by_the_next_batch(lanes, pace, depth):
    graph = Graph((Input("x", 1), Item(0, 0)), {"value": 1})
    points = np.arange(12.0)[:, None]
    check_evaluator(CompactEvaluator, graph, points, depth=depth, pace=pace, lead=1, lanes=lanes)


@pytest.mark.parametrize(
    "name", [slow_unless(name in ("paper", "spring"), name) for name in [*BUILTINS, *EXAMPLES]]
)
def test_built_in_problems_and_examples(name):
    problem = problem_named(name)
    points = np.random.default_rng(0).uniform(problem.lower, problem.upper, (9, problem.variables))
    options = {"depth": Depth.DEEP, "lead": 60, "lanes": 3}
    check_evaluator(CompactEvaluator, problem.graph, points, [tables(problem)], **options)


def test_two_evaluators_of_one_program_live_in_one_design():
    graph, feed, m = problem_named("paper").graph, Feed(2, 3, 1, 9, Depth.SHALLOW), Module()
    first, second = (CompactEvaluator(graph, feed, {}) for _ in range(2))
    m.submodules += [first, second]
    assert first.program is second.program
    assert len(Fragment.get(m, None).prepare().fragment.subfragments) == 2


def spread(x, t):
    residual = x[0] - t
    return np.max(residual - np.mean(residual))


def test_a_memory_of_several_banks():
    problem = Problem(spread, [(0, 1)], data={"t": np.arange(9.0)}, capacity=2048)
    datasets = [{"t": np.random.default_rng(0).random((rows, 1))} for rows in (9, 21)]
    points = np.arange(6.0)[:, None]
    evaluator = check_evaluator(CompactEvaluator, problem.graph, points, datasets, lanes=2)
    assert evaluator.program.stages.read == 3


@pytest.mark.slow
def test_the_most_rows_and_variables():
    rng = np.random.default_rng(0)
    t = rng.random((4096, 1))
    problem = Problem(lambda x, t: spread(x, t) + x @ x, [(0, 1)] * 256, data={"t": t[:, 0]})
    check_evaluator(CompactEvaluator, problem.graph, rng.random((3, 256)), [{"t": t}], lanes=1)


def test_twenty_thousand_operations_reuse_a_few_registers():
    nodes = [Input("x", 2), Item(0, 0), Item(0, 1)]
    nodes += [Apply([Op.ADD, Op.MULTIPLY][i % 2], (i + 1, i + 2)) for i in range(20_000)]
    graph = Graph(tuple(nodes), {"value": len(nodes) - 1})
    program = CompactEvaluator(graph, Feed(2, 8, 1, 60, Depth.SHALLOW), {}).program
    assert (len(program.instructions), program.frame.size) == (20_001, 4)


def simulation(x):
    states = [x[0]]
    for _ in range(100):
        states.append(states[-1] * x[1] + 1)
    return states[-1] + sum(state * state for state in states) + sum(map(abs, states))


def test_sums_over_a_simulation_keep_no_history():
    problem = Problem(simulation, [(0, 1)] * 2)
    points = np.random.default_rng(0).random((3, 2))
    evaluator = check_evaluator(CompactEvaluator, problem.graph, points, lanes=12)
    assert evaluator.program.frame.size < 20
    assert planned(problem_named("pid"), 48)[0].program.frame.size < 24


@pytest.mark.parametrize(("name", "share"), [("pid", 0.95), ("cf4", 0.9), ("solar_cell", 0.9)])
def test_a_large_batch_takes_near_one_operation_a_clock(name, share):
    problem = problem_named(name)
    lanes = min(CompactEvaluator.lanes(problem.graph, Depth.DEEP, 1)[-1], 48)
    evaluator, busy = planned(problem, lanes)
    assert busy > share
    assert lanes * evaluator.program.frame.size <= 4096


@pytest.mark.parametrize("name", ["cf4", "rastrigin", "solar_cell"])
def test_three_lanes_keep_the_operators_busy_half_of_the_time(name):
    assert planned(problem_named(name), 3)[1] > 0.5


def test_a_longer_vector_takes_no_more_instructions():
    short, long = (planned(Problem(**builtin("rastrigin", d).arguments), 24)[0] for d in (40, 100))
    assert len(short.program.instructions) == len(long.program.instructions)


def test_the_paper_needs_an_adder_a_multiplier_and_no_loop():
    program = planned(problem_named("paper"), 6, Depth.SHALLOW)[0].program
    assert (list(program.units), program.extents) == ([Op.ADD, Op.MULTIPLY], [])
    assert program.words <= 256  # one iCE40 RAM deep
