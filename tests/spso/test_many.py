"""`run_many` on the golden model and over the link. tests/sim/test_streams.py has the ports."""

from itertools import chain, count, islice, repeat

import numpy as np
import pytest

import spso
from spso.boards import serial_transport
from spso.golden import batch
from spso.hdl.top import Top
from spso.sim.port import SimulatedBoard
from tests.support import jobs
from tests.support.cores import line_fits, misfit, outcome
from tests.support.link import Line, connect, damaging

FITS = line_fits(150)
PROBLEM = spso.Problem(misfit, [(-4, 4)] * 2, data=FITS[0], capacity=2048, check=False)
DESIGN = spso.Design(PROBLEM, particles=4, instances=2, clock=12, iterations=8, target=1)


def outcomes(results):
    return [outcome(result) for result in results]


def alone(design, each_data, **options):
    return outcomes(design.run(data=data, **options) for data in each_data)


@pytest.fixture(scope="module")
def due():
    found = alone(DESIGN, FITS)
    assert len({nit for _, nit, *_ in found}) > 5
    return found


@pytest.fixture(scope="module")
def hardware():
    with SimulatedBoard(Top(DESIGN.machine, DESIGN.settings())) as hardware:
        yield hardware


@pytest.fixture(params=["golden", "board"])
def core(request):
    if request.param == "board":
        yield request.getfixturevalue("board")
    else:
        with DESIGN.connect("golden") as core:
            yield core


@pytest.fixture
def board(hardware):
    with connect(DESIGN, hardware) as board:
        yield board


def test_each_result_has_the_bits_of_its_own_run(core, due):
    assert outcomes(core.run_many(FITS)) == due
    assert outcome(core.run(data=FITS[1])) == due[1]
    assert outcomes(core.run_many([FITS[1], FITS[1], {}])) == [due[1], due[1], due[0]]
    assert list(core.run_many([])) == []


@pytest.mark.parametrize("method", ["hybrid", "sp4", "salp:cni=2,k=1"])
def test_methods_constraints_and_stragglers_in_step(method):
    problem = spso.Problem(
        misfit, [(-4, 4)] * 2, data=FITS[0], constraints=lambda x, offset, **_: x[0] - 2 * offset
    )
    design = spso.Design(problem, method=method, particles=5, swarms=2, iterations=40, target=1)
    assert outcomes(design.run_many(FITS[:20], tol=0.1)) == alone(design, FITS[:20], tol=0.1)


@pytest.mark.parametrize("job", [jobs.source, jobs.scan_match, jobs.impedance, jobs.battery])
def test_loops_look_ups_and_derived_data_in_step(job):
    design = spso.Design(spso.Problem(**job(), check=False), particles=4, iterations=2)
    each_data = [job(seed=seed)["data"] for seed in range(3)]
    if job is jobs.scan_match:
        each_data[2]["grid"] = each_data[2]["grid"].T
    assert outcomes(design.run_many(each_data)) == alone(design, each_data)


def test_a_bad_instance_is_named_and_the_others_are_kept(core, due, tmp_path):
    items = [{"z": 1}, FITS[1], tmp_path / "absent.csv", 7, FITS[2], {"t": [1, 2]}]
    results = list(core.run_many(items))
    assert outcomes(results[1::3]) == due[1:3]
    for place, name in (
        (0, "instance 0: "),
        (2, "absent.csv"),
        (3, "instance 3: "),
        (5, "instance 5: "),
    ):
        assert not results[place].success and name in results[place].message


def test_an_endless_iterable_is_read_only_a_little_ahead(core, due, monkeypatch):
    monkeypatch.setattr(batch, "_COORDINATES", 400)
    numbers = count()
    results = core.run_many(FITS[number % 150] for number in numbers)
    assert outcomes(islice(results, 3)) == due[:3]
    assert next(numbers) < 150
    results.close()
    assert outcome(core.run(data=FITS[2])) == due[2]


@pytest.mark.parametrize("warm", [False, True])
def test_bad_instances_do_not_wait_for_a_good_one(core, warm):
    due = outcomes(DESIGN.run_many(FITS[:4], warm=warm))
    list(core.run_many(FITS[:1]))  # which leaves no swarm
    items = chain(FITS[:2], [{"z": 1}] * 100, FITS[2:4], repeat({"z": 1}))
    results = list(islice(core.run_many(items, warm=warm), 110))
    assert outcomes(results[:2] + results[102:104]) == due
    assert "instance 109: " in results[-1].message


def test_an_iterable_that_fails_keeps_the_results_before_it(core, due):
    found = []
    with pytest.raises(IndexError):
        found.extend(core.run_many(FITS[number] for number in (0, 1, 999)))
    assert outcomes(found) == due[:2]


def test_warm_instances_go_on_from_each_other_and_cold_ones_leave_no_swarm(core, due):
    with DESIGN.connect("golden") as model:
        chain = outcomes(model.run(data=data, warm=True) for data in FITS[:7])
    for _ in range(2):
        found = [*core.run_many(FITS[:4], warm=True), core.run(data=FITS[4], warm=True)]
        assert outcomes([*found, *core.run_many(FITS[5:7], warm=True)]) == chain
        assert outcomes(core.run_many(FITS[:2])) == due[:2]


def test_many_instances_take_one_round_trip(board):
    line = Line(board._transport)
    list(board.run_many({"offset": 1 + number / 100} for number in range(96)))
    assert sum(len(sent) > 2 for sent in line.sent) <= 6


def test_an_instance_may_be_longer_than_the_ring(board):
    t = np.linspace(0, 1, 700)
    each_data = [{"t": t + shift, "y": t * shift} for shift in (1, 2)]
    found = outcomes(board.run_many(each_data, iterations=1))
    assert found == alone(DESIGN, each_data, iterations=1)


def test_damaged_bytes_lose_no_result(board, due, monkeypatch):
    monkeypatch.setattr(serial_transport, "GRACE", 0.02)
    line = damaging(board._transport, np.random.default_rng(1))
    while line.faults <= 10:
        assert outcomes(board.run_many(FITS[:100])) == due[:100]


def test_another_run_ends_a_stream_on_a_board(board, due):
    results = board.run_many(FITS)
    next(results)
    assert outcome(board.run(data=FITS[3])) == due[3]
    with pytest.raises(spso.Error, match="has ended the stream"):
        list(results)


@pytest.mark.slow
@pytest.mark.parametrize("instances", [1, 3])
def test_verilator_compares_every_result(due, instances):
    with DESIGN.replace(instances=instances).connect("verilator") as core:
        assert outcomes(core.run_many(FITS)) == due
        assert len(list(core.run_many(FITS[:5], warm=True))) == 5
    assert DESIGN.replace(instances=instances, warm=True).check("verilator", runs=20).runs == 20


def test_every_result_is_checked_in_float64():
    problem = spso.Problem(
        lambda x, far: (x[0] + far) - far + x[0] ** 2, [(-1, 1)], data={"far": 0}
    )
    design, each_data = spso.Design(problem, iterations=30), [{"far": 1}, {"far": 1e9}]
    assert [result.success for result in design.run_many(each_data)] == [True, False]
    assert all(result.success for result in design.run_many(each_data, check=False))


@pytest.mark.parametrize("limit", [(), lambda x: x[0] + x[1] - 1.9])
def test_results_that_are_checked_together_get_the_verdicts_that_they_get_alone(limit):
    def misfit(x, t, y, offset):
        return np.sum((offset + x[0] * np.exp(-x[1] * t) - y) ** 2)

    random, each = np.random.default_rng(0), []
    for number, offset in enumerate(np.geomspace(1, 1e8, 24)):  # The larger are beyond float32.
        t = np.linspace(0, 3, 12 + number % 2)
        each.append({"t": t, "y": offset + random.normal(np.exp(-t), 1e-3), "offset": offset})
    problem = spso.Problem(misfit, [(0, 2)] * 2, data=each[0], constraints=limit, check=False)
    runs = [spso.Design(problem).settings(data=data, check=True) for data in each]
    points = [spso.Design(problem).run(data=data, iterations=40).x for data in each]
    alone = [problem.fault(x, run) for x, run in zip(points, runs, strict=True)]
    assert None in alone and any(alone)
    assert problem.faults(points, runs) == alone


def test_auto_takes_as_many_instances_as_fit():
    design = spso.Design(spso.Problem(**jobs.source()), instances="auto")
    info = design.info()
    assert info.fits and info.instances > 3
    assert (
        info.evaluations_per_second > 3 * design.replace(instances=1).info().evaluations_per_second
    )


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: DESIGN.run_many(FITS[0]), "not one dict"),
        (lambda: DESIGN.run_many("a.csv"), "not one str"),
        (lambda: DESIGN.run_many(FITS, iterations=0), "iterations"),
        (lambda: DESIGN.replace(instances=0), "from 1 to 64"),
        (lambda: spso.load("sphere", instances=2), "reads none"),
        (lambda: spso.load("sphere").run_many([{}]), "reads none"),
    ],
)
def test_mistakes_are_refused_at_once(call, complaint):
    with pytest.raises(spso.Error, match=complaint):
        call()
