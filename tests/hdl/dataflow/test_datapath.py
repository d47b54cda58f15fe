import numpy as np
import pytest
from amaranth.sim import Simulator

from spso.golden.evaluate import evaluate
from spso.hdl.arithmetic.catalog import operator
from spso.hdl.dataflow.datapath import Datapath
from spso.spec.binary32 import to_floats, to_word, to_words
from spso.spec.graph import Apply, Constant, Graph, GraphBuilder, Input, Reduce, kind
from spso.spec.machine import Depth
from spso.spec.operations import Kind, Op
from tests.support.operators import clocked

POWERS = frozenset(to_word(value) for value in (2, 1, 0.5, -0.25))
OPS = [Op.ADD, Op.SUBTRACT, Op.MULTIPLY] * 3
OPS += [Op.NEGATIVE, Op.ABSOLUTE, Op.LESS, Op.WHERE, Op.MINIMUM, Op.LOGICAL_NOT, Op.LOGICAL_AND]


def random_graph(seed, operations=14):
    rng = np.random.default_rng(seed)
    nodes = [Input("a"), Input("b"), Input("c"), Input("k", choices=POWERS)]
    nodes += [Input("flag", kind=Kind.TRUTH), Constant((to_word(1.7),))]
    for op in rng.choice(len(OPS), operations):
        places = [[i for i, n in enumerate(nodes) if kind(n) is k] for k in OPS[op].operands]
        nodes.append(Apply(OPS[op], tuple(int(rng.choice(each[-7:])) for each in places)))
    ends = [len(nodes) - 1, len(nodes) - 2, len(nodes) - 3, int(rng.integers(len(nodes)))]
    return Graph(tuple(nodes), {f"y{i}": end for i, end in enumerate(ends)})


def sum_of_products(terms):
    builder = GraphBuilder()
    total = builder.add(Input("base"))
    for i in range(terms):
        factors = builder.add(Input(f"a{i}")), builder.add(Input(f"b{i}"))
        total = builder.add(Apply(Op.ADD, (total, builder.add(Apply(Op.MULTIPLY, factors)))))
    return Graph(tuple(builder.nodes), {"total": total})


def draw(node, rng, count):
    if node.choices:
        return to_floats(rng.choice(sorted(node.choices), count))
    values = rng.normal(size=count).astype(np.float32)
    return values if node.kind is Kind.FLOAT else values > 0


def words(values):
    return (values.astype(int) if values.dtype == bool else to_words(values)).tolist()


def check(graph, depth, interval):
    """A burst with a gap of one interval, then a burst on another phase. Between them, noise."""
    datapath = Datapath(graph, depth, interval)
    span = max(datapath.ready.values()) + interval
    starts = [3 + turn * interval for turn in (0, 1, 2, 3, 5)]
    starts += [(starts[-1] + span) // interval * interval + 4 + turn * interval for turn in (1, 2)]
    cycles = starts[-1] + span
    rng = np.random.default_rng(0)
    sources = [node for node in graph.nodes if isinstance(node, Input)]
    inputs = {node.name: draw(node, rng, len(starts)) for node in sources}
    driven = {node.name: words(draw(node, rng, cycles)) for node in sources}
    for name, values in inputs.items():
        for start, word in zip(starts, words(values), strict=True):
            first = start + datapath.due[name]
            driven[name][first : first + interval] = [word] * interval
    seen = {name: [] for name in graph.outputs}

    async def bench(ctx):
        for cycle in range(cycles):
            ctx.set(datapath.start, cycle in starts)
            for name, port in datapath.inputs.items():
                ctx.set(port, driven[name][cycle])
            for name, port in datapath.outputs.items():
                seen[name].append(ctx.get(port))
            await ctx.tick()

    simulator = Simulator(clocked(datapath))
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    for name, expected in evaluate(graph, inputs, {}).items():
        for start, word in zip(starts, words(expected), strict=True):
            first = start + datapath.ready[name]
            assert seen[name][first : first + interval] == [word] * interval, (name, start)


@pytest.mark.parametrize(
    ("seed", "depth", "interval"),
    [
        (0, Depth.DEEP, 1),
        (1, Depth.SHALLOW, 1),
        (2, Depth.MEDIUM, 2),
        (3, Depth.DEEP, 3),
        (4, Depth.SHALLOW, 4),
        (5, Depth.MEDIUM, 8),
        (6, Depth.SHALLOW, 32),
    ],
)
def test_outputs_are_right_and_held_from_their_cycle(seed, depth, interval):
    check(random_graph(seed), depth, interval)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(100, 200))
def test_many_random_graphs(seed):
    check(random_graph(seed, 24), list(Depth)[seed % 4], [1, 2, 3, 5, 8, 17, 40][seed % 7])


@pytest.mark.parametrize("interval", [16, 40])
def test_a_long_interval_leaves_selections_to_the_multiplexers(interval):
    nodes = [*map(Input, "abcd"), Input("p", kind=Kind.TRUTH), Apply(Op.LESS, (0, 1))]
    nodes += [Apply(Op.WHERE, (4, 0, 1)), Apply(Op.WHERE, (5, 6, 2)), Apply(Op.SUBTRACT, (3, 7))]
    nodes += [Apply(Op.WHERE, (4, 8, 3)), Apply(Op.ADD, (9, 0))]
    nodes += [Apply(Op.WHERE, (5, 10, 1)), Apply(Op.MULTIPLY, (11, 2))]
    graph = Graph(tuple(nodes), {"y": 12})
    check(graph, Depth.SHALLOW, interval)
    fused, plain = (Datapath(graph, Depth.SHALLOW, each).size for each in (interval, 6))
    assert fused.ffs < plain.ffs - 64


def test_inputs_are_late_and_outputs_early_so_that_nothing_waits():
    add, multiply = (operator(op, Depth.DEEP) for op in (Op.ADD, Op.MULTIPLY))
    datapath = Datapath(sum_of_products(3), Depth.DEEP)
    assert datapath.ready == {"total": multiply.latency + 3 * add.latency}
    assert datapath.due["base"] == multiply.latency
    assert datapath.due["a2"] == 2 * add.latency
    assert datapath.size == (add.size + multiply.size) * 3


@pytest.mark.parametrize(("interval", "multipliers"), [(2, 3), (3, 2), (6, 1), (40, 1)])
def test_costly_operators_are_shared(interval, multipliers):
    dsps = operator(Op.MULTIPLY, Depth.MEDIUM).size.dsps
    assert Datapath(sum_of_products(6), Depth.MEDIUM, interval).size.dsps == multipliers * dsps


def test_vectors_are_refused():
    with pytest.raises(ValueError, match="scalars"):
        Datapath(Graph((Input("x", 3), Reduce(Op.ADD, 0)), {"y": 1}), Depth.DEEP)
