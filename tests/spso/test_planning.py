from dataclasses import replace

import numpy as np
import pytest

import spso
from spso.spec.machine import Depth
from tests.support import jobs
from tests.support.designs import builtin_design


def test_several_swarms_keep_every_part_busy_on_every_clock():
    design = builtin_design("rastrigin", 10, method="pso", particles=32, swarms=12, parts=8)
    assert design.info().cycles_per_iteration == 12 * 32 * 10 // 8


def test_a_few_particles_share_operators_and_many_do_not():
    assert builtin_design("paper").machine.fold > 1
    assert builtin_design("paper", particles=64).machine.fold == 1


def test_a_small_board_gets_the_smallest_machine():
    machine = spso.load("paper", board="icebreaker").machine
    assert (machine.parts, machine.depth) == (1, Depth.SHALLOW)
    assert machine.fold > 4


def test_auto_parts_fill_the_board():
    design = builtin_design("sphere", 10, method="pso", particles=48, board="ulx3s-25f")
    chosen = design.replace(parts="auto").info()
    assert chosen.fits
    assert chosen.cycles_per_iteration < design.info().cycles_per_iteration * 0.6
    assert 0.7 < chosen.luts / 24_288 < 0.96


@pytest.mark.parametrize(("method", "swarms"), [("pso", 15), ("pso", 1), ("hybrid", 6)])
def test_no_number_of_parts_is_faster_than_auto(method, swarms):
    design = builtin_design("rastrigin", 10, method=method, particles=32, swarms=swarms)
    others = [design.replace(parts=parts).info() for parts in range(1, 13)]
    chosen = design.replace(parts="auto").info()
    assert chosen.fits
    assert chosen.cycles_per_iteration <= min(i.cycles_per_iteration for i in others if i.fits)


def test_auto_parts_have_as_many_swarms_take_turns():
    design = builtin_design("rastrigin", 10, method="pso", particles=32, swarms=8, parts="auto")
    assert design.machine.rounds == 2
    assert design.info().cycles_per_iteration == 8 * 32 * 10 // design.info().parts


def test_a_thousand_particles_fit_by_sharing_the_ports_of_their_ram():
    info = builtin_design("rastrigin", 10, particles=1024).info()
    assert info.fits and info.fold == 2


def test_a_trace_takes_no_copy_of_the_positions():
    design = spso.Design(spso.Problem(**jobs.pendulum()), swarms=4, parts=4)
    assert design.info().fits and design.machine.fold == 1 and design.machine.traceable
    untraced = replace(design.choice, machine=replace(design.machine, traceable=False))
    assert design.choice.size.brams - untraced.size.brams <= design.machine.parts  # for `f`


def fit(rows=400, **options):
    """Its loop is long, and most of its operators work once for each point."""

    def misfit(x, t):
        return np.sum((np.exp(-1 / x[0]) * t * t + np.log(x[1]) * t - 1) ** 2)

    data = {"t": np.linspace(0, 1, rows)}
    return spso.Design(spso.Problem(misfit, [(1, 2)] * 2, data=data), **options)


def test_auto_parts_copy_a_long_loop_and_not_what_is_around_it():
    design = fit(swarms=4, parts="auto")
    assert design.machine.loop_copies > 7 * design.machine.built_parts
    assert design.info().fits


def test_a_budget_of_luts_gives_the_fastest_design_within_it():
    small, large = (fit(parts="auto", luts=luts).info() for luts in (12_000, 30_000))
    assert small.luts < 12_000 < large.luts < 30_000
    assert large.cycles_per_iteration < small.cycles_per_iteration / 2
    with pytest.raises(spso.Error, match="no design fits in 2,000 LUTs: the smallest may take"):
        fit(parts="auto", luts=2000).info()


def test_the_alternatives_are_what_their_changes_give():
    design = fit(rows=40, particles=12, board="ulx3s-45f")
    chosen, found = design.info(), design.alternatives()
    for other in found.smallest, found.fastest:
        assert other.info.fits and design.replace(**other.changes).info() == other.info
    assert found.smallest.info.luts < chosen.luts < found.fastest.info.luts
    assert found.fastest.info.cycles_per_iteration < chosen.cycles_per_iteration
    for name in "swarms", "instances":
        more = design.replace(parts="auto", **{name: getattr(found, name)}).info()
        assert more.fits and more.cycles_per_iteration <= 1.05 * chosen.cycles_per_iteration
        assert more.evaluations_per_second > 1.9 * chosen.evaluations_per_second


def test_a_search_that_no_machine_holds_has_no_alternative():
    found = builtin_design("sphere", 100, particles=1024, board="ulx3s-12f").alternatives()
    assert (found.smallest, found.fastest, found.swarms) == (None, None, 1)


def test_multipliers_trade_dsp_blocks_for_luts_where_those_run_out():
    design = builtin_design("ackley", 10, parts="auto")
    assert design.machine.dsps_saved and design.info().fits


def test_parts_that_would_get_no_particle_are_not_built():
    assert builtin_design("sphere", 2, particles=48, parts=5).info().parts == 4
    assert builtin_design("sphere", 2, method="pso", particles=2, parts=4).info().parts == 2


@pytest.mark.parametrize(
    ("clock", "depth"), [(20, Depth.SHALLOW), (50, Depth.MEDIUM), (100, Depth.DEEP)]
)
def test_a_slower_clock_gets_shallower_pipelines(clock, depth):
    assert builtin_design("sphere", 2, clock=clock).machine.depth == depth


def test_a_design_far_beyond_the_chip_is_refused_without_synthesis(tmp_path):
    design = builtin_design("sphere", 100, particles=1024, board="ulx3s-12f")
    with pytest.raises(spso.CheckError, match=r"needs about .* block RAMs .* has 56: use fewer"):
        design.build(tmp_path)
    assert design.machine.fold == 1
