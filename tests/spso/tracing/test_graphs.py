"""The size and form of graphs: a long axis costs time, not operators."""

from collections import Counter

import numpy as np
import pytest

from spso.problem import Problem
from spso.problems import classic
from spso.spec import limits
from spso.spec.graph import Apply, Carry, Constant, Item, Reduce, Scan, Slice, kind, operands
from spso.spec.operations import Kind, Op
from tests.support.battery import BATTERY, random_entry


def census(fun, variables, **options):
    nodes = Problem(fun, [(-1, 1)] * variables, **options).graph.nodes
    return Counter((type(node), getattr(node, "op", None)) for node in nodes)


def looped_rosenbrock(x):
    total = 0
    for i in range(len(x) - 1):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


def looped_griewank(x):
    total, product = 1.0, 1.0
    for i, value in enumerate(x, 1):
        total += value**2 / 4000
        product *= np.cos(value / np.sqrt(i))
    return total - product


def filled_in_a_loop(x):
    z = np.zeros(len(x))
    for i in range(len(x)):
        z[i] = (i + 1) * x[i] - x[0]
    return np.max(abs(z))


@pytest.mark.parametrize(
    "fun",
    [
        classic.rastrigin,
        classic.ackley,
        classic.penalised_1,
        looped_rosenbrock,
        looped_griewank,
        filled_in_a_loop,
        lambda x: sum(x**2),
        lambda x: 10 * len(x) + sum(v * v - 10 * np.cos(v) for v in x),
        lambda x: np.sum((x - np.roll(x, 1)) ** 2),
        lambda x: np.sum(np.concatenate([x[1:] - x[:-1], x - 1]) ** 2),
        lambda x: np.sum(np.stack([x, x * x]).T ** 2),
    ],
)
def test_more_variables_cost_no_more_nodes(fun):
    assert census(fun, 100) == census(fun, 40)
    x = np.random.default_rng(0).uniform(-1, 1, (3, 100)).astype(np.float32)
    got = Problem(fun, [(-1, 1)] * 100).evaluate(x)
    assert got == pytest.approx([fun(point.astype(float)) for point in x], rel=1e-5)


@pytest.mark.parametrize(
    "fun",
    [
        lambda x, t, y: np.mean((x[0] * np.exp(-x[1] * t) - y) ** 2),
        lambda x, t, y: sum((x[0] * a + x[1] - b) ** 2 for a, b in zip(t, y, strict=True)),
        lambda x, t, y: sum((x[0] * t[i] + x[1] - y[i]) ** 2 for i in range(len(t))),
        lambda x, t, y: np.linalg.norm(np.column_stack([t, np.ones_like(t)]) @ x - y),
        lambda x, t, y: np.sum((np.exp(-np.outer(t, x)).sum(axis=1) - y) ** 2),
        lambda x, t, y: max(abs(np.polyval(x, t) - y)),
    ],
)
def test_more_rows_cost_no_more_nodes(fun):
    short, long = ({"t": np.linspace(0, 1, rows), "y": np.ones(rows)} for rows in (40, 1000))
    assert census(fun, 2, data=long) == census(fun, 2, data=short)


def test_a_loop_over_the_most_rows_still_follows_them(monkeypatch):
    def lagged(x, t):
        level = 0.0
        for each in t:
            level = x[0] * level + each
        return level

    monkeypatch.setattr(limits, "ROWS", 300)
    problem = Problem(lagged, [(0, 1)], data={"t": np.ones(300)}, capacity=300)
    assert problem.evaluate([[1]], {"t": np.ones(7)}) == 7


def test_the_largest_table_and_point_are_accepted():
    data = {"t": np.ones(limits.ROWS)}
    problem = Problem(lambda x, t: np.sum(t * (x @ x)), [(0, 1)] * limits.VARIABLES, data=data)
    assert problem.evaluate(np.ones((1, limits.VARIABLES))) == limits.ROWS * limits.VARIABLES


def test_constants_fold_in_float64_and_dead_work_is_dropped():
    def fun(x):
        np.exp(x)
        return x[0] * np.sum(np.array([1e30, 1.0]) * [1e30, 1] * [1e-60, 2]) * 1 + 0

    kinds = Counter(
        (type(node), getattr(node, "op", None)) for node in Problem(fun, [(0, 1)]).graph.nodes
    )
    assert kinds[Apply, Op.MULTIPLY] == kinds[Constant, None] == 1
    assert kinds.total() == 4
    assert Problem(fun, [(0, 1)]).evaluate([[2]]) == 6


@pytest.mark.parametrize("entry", [*BATTERY.values(), *map(random_entry, range(30))])
def test_graphs_keep_the_rules_of_the_spec(entry):
    nodes = entry.graph.nodes
    for place, node in enumerate(nodes):
        assert isinstance(node, Carry) or all(operand < place for operand in operands(node))
        read = [nodes[operand] for operand in operands(node)]
        if isinstance(node, Apply):
            assert tuple(map(kind, read)) == node.op.operands
            assert {other.extent for other in read} | {None} == {node.extent, None}
        elif isinstance(node, Slice | Item | Reduce | Scan):
            assert kind(read[0]) is Kind.FLOAT
            assert read[0].extent is not None
    outputs = [nodes[place] for place in entry.graph.outputs.values()]
    assert all(node.extent is None and kind(node) is Kind.FLOAT for node in outputs)
