"""Loops, branches, look-ups and the rest give the real value, in a graph of the right size."""

import inspect

import numpy as np
import pytest

import spso
from spso.spec.graph import Carry, Lookup, Reduce
from tests.support.constructs import LOOPS, OTHERS, TABLE
from tests.support.programs import random_program

VARIABLES = 10
BOX = [(-2, 2)] * VARIABLES


def rows(function, count):
    random = np.random.default_rng(count)
    names = list(inspect.signature(function).parameters)[1:]
    return {name: random.uniform(0.5, 2, count) for name in names}


def assert_same(problem, function, data):
    x = np.random.default_rng(1).uniform(-2, 2, (40, problem.variables)).astype(np.float32)
    exact = [function(point.astype(float), **data) for point in x]
    np.testing.assert_allclose(problem.evaluate(x, data), exact, 2e-4, 2e-4)


@pytest.mark.parametrize("name", LOOPS | OTHERS)
def test_it_is_the_real_function_at_any_number_of_rows(name):
    function = (LOOPS | OTHERS)[name]
    problem = spso.Problem(function, BOX, data=rows(function, 12))
    for count in 12, 9, 31:
        assert_same(problem, function, rows(function, count))


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_stays_a_loop(name):
    short, long = (spso.Problem(LOOPS[name], BOX, data=rows(LOOPS[name], n)) for n in (40, 700))
    assert len(short.graph.nodes) == len(long.graph.nodes) < 120
    assert any(isinstance(node, Carry | Reduce) for node in short.graph.nodes)


def test_a_loops_length_costs_no_operators():
    def settling(steps):
        def area(x):
            level = total = 0.0
            for _ in range(steps):
                level += 0.01 * (x[0] - level) if level < 1 else 0
                total += abs(1 - level)
            return total

        return spso.Problem(area, [(0, 2)]).graph

    assert len(settling(30).nodes) == len(settling(3000).nodes)


def test_a_loop_that_cannot_stay_is_unrolled():
    def function(x):
        out, names = [], {}
        for n in range(12):
            out += [x[0] * n, x[1]][: 1 + n % 2]
            names[f"{n}"] = sum(out)
        return names["11"] + len(out)

    assert_same(spso.Problem(function, BOX), function, {})


def test_a_loop_of_constants_is_run_by_python():
    def function(x):
        count = 0
        for n in range(20):
            count += n % 2
        return np.sum(x[:count]) + len(f"{count:d}")

    assert_same(spso.Problem(function, BOX), function, {})


def test_a_look_up_is_one_read_and_a_search_one_for_each_bit():
    def reads(function, **options):
        graph = spso.Problem(function, [(0, 9)], **options).graph
        return sum(isinstance(node, Lookup) for node in graph.nodes)

    knots = np.cumsum(np.arange(1025.0)) / 5e4
    assert reads(lambda x: TABLE[int(x[0])]) == 1
    assert reads(lambda x, g: g[int(x[0]), int(2 * x[0])], data={"g": np.ones((30, 20))}) == 1
    assert reads(lambda x: np.interp(x[0], knots, knots**2)) <= 10 + 3


@pytest.mark.parametrize(
    "function",
    [
        lambda x: TABLE[int(x[0])],
        lambda x: 1.0 * (TABLE[int(x[0])] > 0),
        lambda x: min(2, TABLE.reshape(11, 1)[int(x[0]), int(x[0] / 99)]),
        lambda x: sum(1.0 * (TABLE[int(x[0] * n / 9)] > 0) for n in range(10)),
    ],
)
def test_an_index_out_of_range_makes_the_point_invalid(function):
    problem = spso.Problem(function, [(-20, 20)])
    inside = [[-11.5], [-1], [-0.5], [10.5]]
    assert problem.evaluate(inside) == pytest.approx([function(np.array(x)) for x in inside])
    assert np.isnan(problem.evaluate([[-12.5], [11.5], [19]])).all()


def test_nothing_in_the_branch_not_taken_does_harm():
    def function(x):
        if x[0] > 0:
            return np.log(x[0]) + TABLE[int(x[0])]
        if x[0] < -30:
            raise ValueError("too low")
        return -1.0

    found = spso.Problem(function, [(-40, 9)]).evaluate([[-20], [1], [-35]])
    assert found == pytest.approx([-1, TABLE[1], np.nan], nan_ok=True)


def test_complex_data():
    def function(x, z, gain):
        return np.sum(abs(gain * (x[0] + 1j * x[1]) - z) ** 2)

    problem = spso.Problem(function, BOX, data={"z": np.exp(1j * np.arange(5)), "gain": 2j})
    for data in {"z": np.arange(7) * (1 - 1j), "gain": 1 + 1j}, {"z": np.ones(3), "gain": 3}:
        assert_same(problem, function, data)


LOG, COUNT = [], [0]


def with_a_while(x):
    while x[0] > 1:
        x = x / 2
    return x[0]


def appends_in_a_branch(x):
    if x[0] > 1:
        LOG.append(1)
    return x[0]


def counts_in_a_branch(x):
    if x[0] > 1:
        COUNT[0] += 1
    return x[0]


def prints_in_a_branch(x):
    _ = x[0] > 1 and print("high")
    return x[0]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (with_a_while, "`while`"),
        (appends_in_a_branch, "may only compute"),
        (counts_in_a_branch, "changes something outside"),
        (prints_in_a_branch, "calls print"),
    ],
)
def test_what_remains_is_refused_at_its_line(function, cause):
    with pytest.raises(spso.Error, match=cause) as caught:
        spso.Problem(function, BOX)
    assert str(caught.value).startswith(f"{__file__}:{function.__code__.co_firstlineno + 1}: ")


def test_sides_of_different_shapes_are_refused():
    def function(x):
        part = x[:2]
        if x[0] > 1:
            part = x[:3]
        return part.sum()

    with pytest.raises(spso.Error, match=rf":{function.__code__.co_firstlineno + 2}: .*`part`"):
        spso.Problem(function, BOX)


@pytest.mark.parametrize("seed", range(60))
def test_random_program(seed):
    entry = random_program(seed)
    assert len(entry.graph.nodes) < 700
    for data in entry.changes:
        x = entry.points(24)[::2]
        exact = [entry.fun(point.astype(float), **data) for point in x]
        np.testing.assert_allclose(entry.problem.evaluate(x, data), exact, 1e-3, 1e-3)
