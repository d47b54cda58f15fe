"""Warm starts through the public calls. tests/sim/test_warm.py checks them on every cycle."""

import pickle

import numpy as np
import pytest

import spso
from spso.hdl.top import Top
from spso.sim.port import SimulatedBoard
from tests.support.cores import outcome
from tests.support.link import Line, connect

FOREVER = 2**32 - 1


def distance(x, goal):
    return np.sum((x - goal) ** 2)


def hill(x):
    return float(distance(x, np.float32(0.5)))


PROBLEM = spso.Problem(distance, [(-4, 4)] * 3, data={"goal": [1.0, 2.0, 3.0]})
SMALL = spso.Design(PROBLEM, particles=6, clock=12, iterations=4)
RUNS = [
    {"warm": True},
    {"warm": True, "data": {"goal": [1.1, 2, 3]}},
    {"warm": True, "data": {"goal": [1.2, 2, 3]}},
    {"warm": True, "shift": 2, "iterations": 3, "seed": 9},
    {"warm": True, "iterations": 50, "callback": lambda result: result.nit == 3},
    {},
    {"warm": True, "bounds": [(0, 1)] * 3, "target": 6},
]


def sequence(core, runs=RUNS):
    return [outcome(core.run(**options)) for options in runs]


@pytest.fixture(scope="module")
def golden():
    with SMALL.connect("golden") as core:
        return sequence(core)


@pytest.fixture(scope="module")
def hardware():
    with SimulatedBoard(Top(SMALL.machine, SMALL.settings())) as hardware:
        yield hardware


@pytest.fixture
def board(hardware):
    with connect(SMALL, hardware) as board:
        yield board


def test_the_first_run_is_cold_and_the_others_are_not(golden):
    assert golden[0] == golden[5] == outcome(SMALL.run())
    assert golden[1] != outcome(SMALL.run(data=RUNS[1]["data"]))


def test_a_board_has_the_golden_bits_and_new_data_takes_one_request(board, golden):
    assert sequence(board, RUNS[:2]) == golden[:2]
    line = Line(board._transport)
    assert sequence(board, RUNS[2:3]) == golden[2:3]
    assert sum(len(sent) > 2 for sent in line.sent) == 1
    assert sequence(board, RUNS[3:]) == golden[3:]


@pytest.mark.slow
def test_verilator_compares_each_warm_run(golden):
    with SMALL.connect("verilator") as core:
        assert sequence(core) == golden
        assert core._twin


def test_a_request_that_is_carried_out_twice_starts_once(board, golden):
    exchange = board._transport.exchange
    board._transport.exchange = lambda *given, **more: exchange(*given) and exchange(*given)
    assert sequence(board) == golden


def test_data_that_is_loaded_during_a_run_is_for_the_next(board):
    with SMALL.connect("golden") as model:
        found = []
        for core in board, model:
            core.start(iterations=300)
            core.load({"goal": [-1, -2, -3]})
            assert core.busy
            results = core.wait(), core.run(warm=True), core.run()
            found.append([outcome(result) for result in results])
    assert found[0] == found[1]
    assert found[0][0] == outcome(SMALL.run(iterations=300))
    assert found[0][2] == outcome(SMALL.run())
    assert results[1].fun == pytest.approx(distance(results[1].x, [-1, -2, -3]))


def test_no_value_of_the_last_run_survives_and_its_best_point_does():
    with spso.Design(PROBLEM).connect("golden") as core:
        best = core.run()  # Its swarm has restarted many times by now.
        assert core.run(warm=True, iterations=1).fun == best.fun
        moved = core.run(warm=True, iterations=1, data={"goal": [-3, -3, -3]})
    assert moved.fun == pytest.approx(distance(moved.x, -3))


def test_a_shift_moves_points_forward_and_leaves_their_ends():
    with spso.Design(PROBLEM).connect("golden") as core:
        cold = core.run(iterations=5, trace=True).trace
        warm = core.run(iterations=1, warm=True, shift=1, trace=True).trace
    np.testing.assert_array_equal(warm.x[0, 0, 2::4], cold.p[-1, 0][2::4, [1, 2, 2]])
    assert warm.settings == cold.settings | {"iterations": 1, "warm": True, "shift": 1}


def test_a_drifting_goal_is_followed_far_better_than_from_x0():
    goals = [{"goal": [1 + step / 1000, 2, 3]} for step in range(12)]
    design = spso.Design(PROBLEM, iterations=10)
    with design.connect("golden") as core:
        *_, before, warm = (core.run(data=goal, warm=True) for goal in goals)
    assert warm.fun < design.run(data=goals[-1], x0=before.x).fun / 10


def test_an_optimizer_has_the_bits_of_an_outside_objective():
    bounds, runs = [(-4, 4)] * 3, [{}, {"warm": True, "shift": 1}, {"warm": True, "iterations": 2}]
    optimizer, found = spso.Optimizer(bounds, particles=6, iterations=3), []
    for options in runs:
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.start(**options)
        while not optimizer.done:
            optimizer.tell([hill(x) for x in optimizer.ask()])
        found.append(outcome(optimizer.result))
    design = spso.Design(spso.Problem(None, bounds), particles=6, iterations=3)
    with design.connect("golden", hill) as core:
        assert sequence(core, runs) == found


def test_only_an_optimum_that_can_move_gets_the_logic():
    fixed = spso.Design(spso.Problem(lambda x: x[0], [(0, 1)]), particles=2, clock=12)
    assert [each.machine.warm for each in (fixed, fixed.replace(warm=True))] == [False, True]
    assert SMALL.machine.warm and not SMALL.replace(warm=False).machine.warm


def test_that_logic_is_left_out_where_it_alone_would_not_fit():
    data = {"t": np.arange(8.0), "y": np.arange(8.0)}
    line = spso.Problem(lambda x, t, y: np.sum((x[0] * t + x[1] - y) ** 2), [(0, 1)] * 2, data=data)
    design = spso.Design(line, method="pso", particles=4, board="icebreaker")
    assert design.info().fits and not design.machine.warm
    assert not design.replace(warm=True).info().fits


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"warm": True}, "keeps no swarm"),
        ({"warm": 0.0}, "True or False"),
        ({"shift": 3}, "from 0 to 2"),
    ],
)
def test_mistakes_are_named(options, complaint):
    with pytest.raises(spso.Error, match=complaint):
        SMALL.run(**options)
