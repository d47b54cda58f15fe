"""Instances through the stream ports, against the golden model on every cycle."""

from dataclasses import replace

import numpy as np
import pytest

import spso
from spso.golden.search import Model
from spso.sim.simulation import simulate, simulate_stream
from spso.sim.stream_bench import BadPacket
from spso.spec.machine import Depth
from spso.spec.packets import Ending, packet
from tests.support.cores import bits, line_fits, misfit

slow = pytest.mark.slow
FITS = line_fits(12)


def design_of(constraints=(), **options):
    problem = spso.Problem(misfit, [(-4, 4)] * 2, data=FITS[0], capacity=8, constraints=constraints)
    return spso.Design(problem, **{"particles": 4, "clock": 25, "iterations": 6, **options})


def stream(design, instances, stalls=(0.5, 0.5), simulator="verilator", warm=0, **machine):
    """Each instance is data, or a bad packet."""

    def settings(data=None):
        return replace(design.settings(data=data), warm=warm)

    given = [each if isinstance(each, BadPacket) else settings(each) for each in instances]
    forced = replace(design.machine, **machine)
    report = simulate_stream(forced, settings(), given, simulator, stalls)
    assert report.mismatches == []
    assert len(report.results) == len(instances)
    return report


def bad_packets(design):
    good = packet(design.search.graph, design.settings().data)
    return [
        BadPacket(good[:-1], Ending.SHORT),
        BadPacket(good[:1], Ending.SHORT),
        BadPacket([*good, 0], Ending.LONG),
        BadPacket(good * 2, Ending.LONG),
        BadPacket([0, *good[1:]], Ending.BAD_ROWS),
        BadPacket([good[0] + 2**16, *good[1:]], Ending.BAD_ROWS),
    ]


@pytest.mark.thorough
def test_uneven_rows_early_endings_and_bad_packets():
    design = design_of(instances=3, target=4)
    instances = FITS.copy()
    for place, bad in zip((0, 3, 4, 8, 12, 17), bad_packets(design), strict=True):
        instances.insert(place, bad)
    report = stream(design, instances, simulator="icarus")
    found = [best for best, _ in report.results if best.iterations]
    due = [Model(design.search).solve(design.settings(data=data)) for data in FITS]
    assert list(map(bits, found)) == list(map(bits, due))
    assert len({best.iterations for best in found}) > 2
    assert report.most_at_once == 3
    assert all(np.isnan(best.x).all() for best, _ in report.results if not best.iterations)


@slow
@pytest.mark.parametrize(
    ("options", "machine"),
    [
        ({"instances": 1}, {}),
        ({"instances": 2, "parts": 2, "swarms": 2, "tol": 0.5, "iterations": 40}, {}),
        ({"instances": 5, "method": "sp4", "particles": 3}, {"depth": Depth.DEEP}),
        ({"instances": 2, "method": "salp:cni=1", "swarms": 3, "evaluator": "compact"}, {}),
        ({"instances": 2, "constraints": lambda x, **_: x[0] - 1}, {"depth": Depth.DEEPEST}),
    ],
)
def test_other_machines_and_stalls(options, machine):
    design = design_of(**options)
    for stalls in (0, 0), (0.97, 0), (0, 0.99):
        stream(design, [*FITS, *bad_packets(design), *FITS[:2]], stalls, **machine)


@slow
def test_results_wait_for_a_slow_reader_in_slots_that_wrap():
    design = design_of(instances=2, iterations=1)
    stream(design, FITS * 6, (0, 0.995))


@slow
@pytest.mark.parametrize("tracks", [1, 2, 3])
def test_each_track_goes_on_from_its_own_swarm(tracks):
    design = design_of(instances=3, iterations=3, shift=1)
    report = stream(design, [*FITS[:5], bad_packets(design)[0], *FITS[5:]], warm=tracks)
    with design.connect("golden") as core:
        due = [core.run(data=data, warm=True).fun for data in FITS[:5:tracks]]
    assert [best.value for best, _ in report.results[:5:tracks]] == due


@slow
def test_single_runs_on_a_core_with_a_queue_keep_their_exact_time():
    design = design_of(instances=2, iterations=2)
    runs = [design.settings(data=data, warm=True) for data in FITS[:3]]
    reports = simulate(design.machine, design.settings(), runs)
    assert [each.mismatches for each in reports] == [[]] * 3
    assert [each.cycles for each in reports] == [design.cycles(2, data) for data in FITS[:3]]
