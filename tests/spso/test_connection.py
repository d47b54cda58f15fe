"""Designs on the ports "sim" and "verilator", against the golden model."""

import os
import signal
import threading
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import spso
from spso.boards import serial_transport
from spso.boards.framing import FLUSH, NUDGE, Request
from spso.boards.serial_transport import SerialTransport
from spso.boards.transport import FaultError, Read, Write
from spso.golden.search import Model
from spso.golden.trace import Trace, first_difference
from spso.hdl.top import Top
from spso.running import Interrupted, Result
from spso.sim.port import SimulatedBoard
from spso.spec.binary32 import to_words
from spso.spec.registers import Command, RegisterMap
from spso.support import progress
from spso.support.errors import CheckError, Error
from tests.support.link import Line, connect

FOREVER = 2**32 - 1
T = np.linspace(0, 1, 6)


def misfit(x, t, y):
    return np.sum((x[0] * t + x[1] - y) ** 2)


def hill(x):
    return 3 - (float(x[0]) - 0.5) ** 2 - abs(float(x[1]))


@pytest.fixture(scope="module")
def fit():
    problem = spso.Problem(misfit, [(-4, 4)] * 2, data={"t": T, "y": 2 * T - 1})
    return spso.Design(problem, method="sp2", particles=3, swarms=2, clock=12, iterations=7, seed=5)


@pytest.fixture(scope="module")
def outside():
    problem = spso.Problem(None, [(-1, 1)] * 2, maximize=True)
    return spso.Design(problem, method="pso", particles=3, clock=12, iterations=5)


@pytest.fixture(scope="module")
def hardware(fit):
    """One board for many hosts, each of which finds what the last one left."""
    with SimulatedBoard(Top(fit.machine, fit.settings())) as hardware:
        yield hardware


@pytest.fixture
def core(fit, request):
    """Each back end that can be had quickly."""
    if request.param == "board":
        yield request.getfixturevalue("board")
    else:
        with fit.connect(request.param) as core:
            yield core


on_any_back_end = pytest.mark.parametrize("core", ["board", "golden"], indirect=True)


@pytest.fixture
def board(fit, hardware, monkeypatch):
    with connect(fit, hardware) as board:
        monkeypatch.setattr(serial_transport, "GRACE", 0.02)
        yield board


def bits(result):
    return to_words([*result.x, result.fun, result.maxcv]).tolist(), result.nit, result.nfev


def assert_same(result, golden):
    assert (bits(result), result.message) == (bits(golden), golden.message)


def golden_outside(design, objective, **options):
    model = Model(design.search, lambda points: np.array([objective(x) for x in points]))
    return Result.of(model.solve(design.settings(**options)), [])


def test_two_fits_on_one_build_and_their_traces(fit, tmp_path):
    with fit.connect("sim") as board:
        while board.busy:
            pass
        assert_same(board.best(), fit.run())  # the built-in settings, run at power-up
        for data in {"y": 3 - T}, {"t": T[:4], "y": T[:4] ** 2}:
            golden = fit.run(data=data, trace=True)
            assert_same(board.run(data=data), golden)
            stepped = board.run(data=data, trace=tmp_path / "board.npz")
            assert_same(stepped, golden)
            assert np.array_equal(stepped.history, golden.history)
            assert first_difference(Trace.load(tmp_path / "board.npz"), golden.trace) is None


def test_closing_leaves_no_thread_or_open_file(fit):
    before = threading.enumerate(), os.listdir("/dev/fd")  # noqa: PTH208
    with fit.connect("sim") as board:
        board.start(iterations=FOREVER)
    assert (threading.enumerate(), os.listdir("/dev/fd")) == before  # noqa: PTH208
    with pytest.raises(Error, match="closed"):
        board.run()


@on_any_back_end
def test_nothing_of_an_earlier_run_survives(fit, core):
    for options in (
        {"x0": [2, -1]},  # the optimum itself
        {},
        {"bounds": [(3, 4), (1, 2)], "seed": 9},
        {"target": 30, "iterations": 50},
        {"data": {"t": np.linspace(-1, 1, 200), "y": np.ones(200)}, "iterations": 1},
        {"x0": np.linspace(-3, 3, 6).reshape(3, 2)},
        {},
    ):
        assert_same(core.run(**options), fit.run(**options))


@on_any_back_end
def test_options_have_the_same_places_as_on_the_golden_model(fit, core):
    options = 9, 4, -1, {"y": 3 - T}, [1, 1], [(0, 2)] * 2, lambda result: result.nit == 3, True
    found, golden = core.run(*options), fit.run(*options)
    assert_same(found, golden)
    assert first_difference(found.trace, golden.trace) is None


def test_a_solve_is_one_request_and_sends_only_what_is_new(board, monkeypatch):
    monkeypatch.setattr(serial_transport, "LONGEST_WAIT", 60)
    line = Line(board._transport)
    board.run(seed=1)
    board.run(seed=2)
    [whole, seed_only] = line.sent
    assert len(seed_only) == 38 < len(whole)


@on_any_back_end
def test_stepping_equals_one_go(fit, core):
    core.start(stepping=True, seed=3, iterations=3)
    for iterations in 1, 2, 3:
        assert core.busy
        assert (
            bits(core.step()) == bits(core.best()) == bits(fit.run(seed=3, iterations=iterations))
        )
    assert not core.busy
    with pytest.raises(Error, match="no run is waiting"):
        core.step()


def test_a_step_whose_reply_is_lost_is_made_once(fit, board):
    line = Line(board._transport)
    board.start(stepping=True, iterations=3)
    for iterations in 1, 2, 3:
        line.sent.clear()
        line.inward = lambda data: data if any(s.startswith(FLUSH) for s in line.sent) else b""
        assert bits(board.step()) == bits(fit.run(iterations=iterations))


@on_any_back_end
def test_a_callback_can_stop_the_run(fit, core):
    options = {"callback": lambda result: result.nit == 2}
    assert_same(core.run(**options), fit.run(**options))
    assert not core.busy


@on_any_back_end
def test_a_stopped_run_is_not_still_running(core):
    core.start(iterations=FOREVER)
    while not core.best().nit:
        pass
    assert [core.stop().message, core.wait().message] == ["stopped early"] * 2


@on_any_back_end
def test_the_best_so_far_is_of_one_whole_iteration(fit, core):
    core.start(iterations=FOREVER, seed=4)
    seen = []
    while len({result.nit for result in seen}) < 4:
        seen += [result for result in [core.best()] if result.nit]
    seen.append(core.stop())
    assert [seen[0].message, seen[-1].message] == ["still running", "stopped early"]
    golden = [None]
    fit.run(seed=4, iterations=seen[-1].nit, callback=golden.append)
    assert [bits(result) for result in seen] == [bits(golden[result.nit]) for result in seen]


def test_a_long_solve_is_polled_and_shows_progress(fit, board, monkeypatch, capsys):
    monkeypatch.setattr(serial_transport, "LONGEST_WAIT", 0)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    line = Line(board._transport)
    assert_same(board.run(iterations=300), fit.run(iterations=300))
    assert NUDGE in line.sent
    assert "Optimizing" in capsys.readouterr().err
    board.start(seed=8)
    assert_same(board.wait(), fit.run(seed=8))


@pytest.mark.parametrize("port", ["sim", "verilator"])
def test_ctrl_c_stops_the_core_and_keeps_the_best(fit, port):
    with fit.connect(port) as board:
        transport, exchange, calls = board._transport, board._transport.exchange, []

        def interrupting(accesses):
            calls.append(accesses)
            if len(calls) == 2:
                threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()
            return exchange(accesses)

        transport.exchange = interrupting
        with pytest.raises(Interrupted) as caught:
            board.run(iterations=FOREVER)
        result = caught.value.result
        assert not board.busy
        assert result.message == "stopped early"
        assert bits(result) == bits(fit.run(iterations=result.nit))


def test_ctrl_c_in_mid_request_does_not_offer_the_run_before(fit, board):
    board.run()
    line = Line(board._transport)

    def interrupted(data):
        line.outward = bytes
        line.write(data[:20])
        raise KeyboardInterrupt

    line.outward = interrupted
    with pytest.raises(KeyboardInterrupt) as caught:
        board.run(seed=1)
    assert not isinstance(caught.value, Interrupted)
    with pytest.raises(Error, match="no run has begun"):
        board.best()
    assert_same(board.run(seed=1), fit.run(seed=1))


def test_a_noisy_line_changes_no_result(fit, board):
    line = Line(board._transport)
    line.make_noisy(np.random.default_rng(0), 0.08)
    for seed in range(20):
        options = {"seed": seed, "data": {"y": T * seed / 8}, "trace": seed % 10 == 0}
        result, golden = board.run(**options), fit.run(**options)
        assert_same(result, golden)
        assert golden.trace is None or first_difference(result.trace, golden.trace) is None
    assert line.faults > 5


def test_a_host_killed_in_mid_frame_leaves_nothing_that_matters(fit, hardware):
    registers = RegisterMap(fit.machine, hosted=True)
    with connect(fit, hardware) as killed:
        killed.start(stepping=True, seed=77, data={"y": T})
        killed.step()
        killed._transport.exchange([Write(registers["hold"].address, [1]), Read(0)])
        start = Request([Write(registers["command"].address, [Command.START]), Read(0)])
        Line(killed._transport).write(start.data[:9])
    with connect(fit, hardware) as board:
        assert_same(board.run(), fit.run())


def test_a_reset_board_does_not_pass_its_own_run_for_ours(fit, hardware, board):
    board.start(iterations=FOREVER, data={"y": T})
    hardware.reset()
    with pytest.raises(FaultError, match="was reset"):
        board.wait()
    assert_same(board.run(data={"y": T}), fit.run(data={"y": T}))
    hardware.reset()
    assert_same(board.run(seed=2), fit.run(seed=2))


def test_another_design_is_refused_and_the_port_is_freed(fit, hardware, monkeypatch):
    patient = partial(SerialTransport, clock=hardware.clock)  # a busy computer is no time-out
    monkeypatch.setattr("spso.ports.SerialTransport", patient)
    with pytest.raises(Error, match="identity is .* load this design's bitstream"):  # noqa: RUF043
        fit.replace(particles=4).connect(hardware.path)
    connect(fit, hardware).close()


def test_ports_that_cannot_be_used(fit, hardware, board, tmp_path):
    (tmp_path / "file").touch()
    for port, reason in (
        (hardware.path, "is busy"),
        (tmp_path / "ttyUSB0", "there is no port"),
        (tmp_path / "file", "as a serial port"),
        (3, "port must be"),
    ):
        with pytest.raises(Error, match=reason):
            fit.connect(port)


def test_a_silent_or_unplugged_port_is_an_error(fit, monkeypatch):
    monkeypatch.setattr(serial_transport, "GRACE", 0)
    terminal, device = os.openpty()
    path = os.ttyname(device)
    with pytest.raises(Error, match="no sound reply"):
        fit.connect(path)
    transport = serial_transport.SerialTransport(path, [3_000_000])
    os.close(terminal)
    with pytest.raises(Error, match="lost the port"):
        transport.exchange([Read(0)])
    transport.close()
    os.close(device)


def test_the_host_answers_an_outside_objective_once_for_each_point(outside, monkeypatch):
    asked = []

    def measure(x):
        asked.append(x)
        return hill(x)

    with outside.connect("sim", objective=measure) as board:
        monkeypatch.setattr(serial_transport, "GRACE", 0.02)
        assert_same(board.run(), golden_outside(outside, hill))
        line = Line(board._transport)
        line.make_noisy(np.random.default_rng(0), 0.1)
        asked.clear()
        result = board.run(seed=1, iterations=12)
        assert_same(result, golden_outside(outside, hill, seed=1, iterations=12))
        assert len(asked) == result.nfev
        assert line.faults > 2


def test_an_objective_that_fails_stops_the_core(outside):
    answers = iter([1.0] * 4 + ["high"])
    with outside.connect("sim", objective=lambda x: next(answers, None) or hill(x)) as board:
        with pytest.raises(Error, match="must return one number"):
            board.run()
        assert not board.busy
        assert board.best().nit == 1
        assert_same(board.run(trace=True), golden_outside(outside, hill))


def test_objective_goes_with_an_outside_problem_only(fit, outside):
    with pytest.raises(Error, match="leave out objective"):
        fit.connect("sim", objective=hill)
    with outside.connect("sim") as board, pytest.raises(Error, match="pass objective="):
        board.run()


@pytest.mark.slow
def test_the_direct_model_takes_the_predicted_cycles(fit):
    with fit.connect("verilator") as board:
        assert_same(board.run(iterations=200), fit.run(iterations=200))
        assert board.cycles == fit.cycles(200)
        assert first_difference(board.run(trace=True).trace, fit.run(trace=True).trace) is None
        board.start(iterations=3)
        while board.busy:
            time.sleep(0.001)
        assert_same(board.best(), fit.run(iterations=3))


def test_the_direct_model_is_compared_with_the_golden_one(fit, monkeypatch):
    decode = RegisterMap.best
    monkeypatch.setattr(
        RegisterMap,
        "best",
        lambda self, words: decode(self, [*words[:-3], words[-3] ^ 1, *words[-2:]]),
    )
    with fit.connect("verilator") as board, pytest.raises(CheckError, match="the core's x is"):
        board.run()


@pytest.mark.slow
def test_parts_that_share_their_ram_ports_give_the_trace():
    design = spso.load("sphere", dim=3, particles=4, swarms=2, parts=4, iterations=6)
    assert design.machine.fold > 1 and design.machine.group_size > 1
    with design.connect("verilator") as core:
        assert first_difference(core.run(trace=True).trace, design.run(trace=True).trace) is None


@pytest.mark.slow
@pytest.mark.parametrize("fold", [1, 2, 3, 5])
def test_the_trace_borrows_a_read_port_only_between_moves(fold):
    design = spso.load("sphere", dim=3, particles=4, swarms=2, parts=2, iterations=6)
    machine = replace(design.machine, fold=fold, saves_brams=True)
    vars(design)["choice"] = replace(design.choice, machine=machine)
    golden = design.run(trace=True)
    assert not np.array_equal(golden.trace.x, golden.trace.p)
    with design.connect("sim") as core:
        assert_same(core.run(), golden)  # At power-up, the trace points at `x`.
        assert first_difference(core.run(trace=True).trace, golden.trace) is None


def test_the_golden_model_is_a_back_end_with_no_hardware(fit, outside, monkeypatch):
    monkeypatch.delattr(spso.Design.__base__, "choice")
    with fit.replace().connect("golden") as core:
        with pytest.raises(Error, match="no run has begun"):
            core.best()
        assert np.array_equal(core.run().history, fit.run().history)
        core.start(seed=2)
        while core.busy:
            pass
        assert_same(core.best(), fit.run(seed=2))
        core.start(seed=3)
        assert_same(core.wait(), fit.run(seed=3))
    with pytest.raises(Error, match="closed"):
        core.run()
    with outside.connect("golden", hill) as core:
        assert_same(core.run(), golden_outside(outside, hill))
    with outside.connect("golden") as core, pytest.raises(Error, match="pass objective="):
        core.run()


def test_the_golden_model_keeps_its_best_when_the_objective_fails(outside):
    answers = iter(range(7))
    with outside.connect("golden", lambda x: 1 / (6 - next(answers))) as core:
        core.start()
        with pytest.raises(ZeroDivisionError):
            core.wait()
        assert (core.busy, core.best().nit, core.best().fun) == (False, 2, 1)
