"""A method that a user defines: examples/own_method.py, and variations on it."""

import dataclasses
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import differential_evolution

import spso
from spso import methods
from spso.boards import build as tools
from spso.golden.methods.hybrid import Hybrid as HybridModel
from spso.golden.trace import first_difference
from spso.hdl.methods.hybrid import Hybrid as HybridLogic
from spso.hdl.primitives.ram import ram_size
from spso.hdl.top import Top
from spso.sim.port import SimulatedBoard
from spso.spec.machine import Depth
from spso.spec.methods.hybrid import HYBRID
from spso.spec.registers import RegisterMap
from tests.support.cases import ROOT, example
from tests.support.commands import facts, invoke, routed_at_once
from tests.support.designs import check_every_cycle

FILE = ROOT / "examples" / "own_method.py"
NAMES = example("own_method")
TRAITS, Model, Hardware = NAMES["TRAITS"], NAMES["Model"], NAMES["Hardware"]
SMALL = NAMES["design"].replace(particles=4, iterations=4)


def variant(model=Model, hardware=Hardware, **traits):
    method = spso.Method.define(dataclasses.replace(TRAITS, **traits), model, hardware)
    return SMALL.replace(method=method)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "build", routed_at_once)
    SMALL.replace(method="de:mutation=0.5,1").build(tmp_path)
    return tmp_path


def test_it_converges_about_as_fast_as_scipys():
    bounds, seeds = [(-2, 2)] * 3, range(9)
    ours = [NAMES["design"].run(seed=seed, target=1e-6).nit for seed in seeds]
    theirs = [
        differential_evolution(
            NAMES["rosenbrock"],
            bounds,
            seed=seed,
            updating="deferred",
            polish=False,
            callback=lambda intermediate_result: intermediate_result.fun <= 1e-6,
        ).nit
        for seed in seeds
    ]
    assert np.median(ours) == pytest.approx(np.median(theirs), rel=0.3)


def test_it_passes_on_every_cycle_from_the_command_line():
    flags = "--particles", 4, "--swarms", 3, "--parts", 2, "--iterations", 3
    found = facts("sim", FILE, "--method", "de:recombination=0.3", *flags)
    assert (found["method"], found["mismatches"]) == ("de:recombination=0.3", 0)


def test_a_difference_between_the_halves_is_caught_on_its_cycle():
    """The hardware crosses a little more often than the model does."""

    class Eager(Hardware):
        def __init__(self, machine):
            super().__init__(machine)
            self.method = spso.Method(self.method, recombination=0.8)

    sound, eager = (
        SMALL.replace(method=method).run(trace=True).trace.x[:, 0]
        for method in ("de", "de:recombination=0.8")
    )
    design = variant(hardware=Eager)
    schedule = design.choice.schedule(design.settings())
    rounds, lanes = list(islice(schedule.rounds(), 4)), schedule.plan.batching.lanes

    def cycle(iteration, particle, coordinate):
        batch, lane = divmod(particle, lanes)
        launch = rounds[iteration].launches[batch]
        return launch + schedule.plan.part.point + (coordinate * lanes + lane) * design.machine.beat

    iteration, particle, coordinate = min(np.argwhere(sound != eager), key=lambda at: cycle(*at))
    with pytest.raises(spso.MismatchError) as caught:
        design.simulate()
    assert caught.value.cycle == cycle(iteration, particle, coordinate)
    place = f"iteration {iteration + 1}, swarm 0, particle {particle}, coordinate {coordinate}"
    assert f"swarm unit, x of {place}" in str(caught.value)


def test_slow_control_delays_the_move_and_its_ram_is_in_the_estimate():
    class Slow(Hardware):
        def control(self, c):
            crosses = super().control(c)["crosses"]
            for _ in range(40):
                crosses = c.stage(lambda same: same, crosses)
            c.per_coordinate("spare", 32).keep(crosses)
            return {"crosses": crosses}

    quick, slow = (each.replace(particles=64) for each in (SMALL, variant(hardware=Slow)))
    assert 0 < slow.choice.period - quick.choice.period <= 40
    assert slow.choice.size.brams - quick.choice.size.brams == ram_size(32, 3 * 64).brams == 1
    report = check_every_cycle(variant(hardware=Slow), depth=Depth.SHALLOW, fold=2)
    assert report.mismatches == []


@pytest.mark.parametrize(("synchronous", "swarms"), [(False, 2), (True, 1)])
def test_a_slow_update_of_a_swarms_state_delays_its_next_move(synchronous, swarms):
    class Slow(HybridLogic):
        def update(self, swarm):
            fields = dict(super().update(swarm))
            for _ in range(30):
                fields["shrink"] = swarm.stage(lambda same: same, fields["shrink"])
            return fields

    traits = dataclasses.replace(HYBRID, name="slow", synchronous=synchronous)
    design = SMALL.replace(method=spso.Method.define(traits, HybridModel, Slow), swarms=swarms)
    assert design.simulate().fun == design.replace(method="hybrid").run().fun


def test_workers_run_it_and_an_edit_is_never_answered_with_old_trials(tmp_path):
    class Edited(Model):
        def move(self, draw):
            base, step = super().move(draw)
            return base, step / 2

    for design, jobs in ((spso.load(FILE, particles=4, iterations=4), 2), (variant(Edited), 1)):
        study = spso.study({"valley": design}, ["de", "pso"], trials=2, jobs=jobs, out=tmp_path)
        expected = [design.run(seed=seed).fun for seed in range(2)]
        assert study.runs["valley", "de"].fun.tolist() == expected


def test_a_folder_holds_its_traits_and_says_when_the_code_is_needed(folder):
    built, design = spso.load(folder), SMALL.replace(method="de:mutation=0.5,1")
    assert (built.method.traits, built.method.model) == (TRAITS, None)
    assert str(built.method) == "de:mutation=0.5,1.0"
    assert RegisterMap(built.machine, True).identity == RegisterMap(design.machine, True).identity
    assert built.build(folder).cycles_per_iteration == design.info().cycles_per_iteration
    for command, half in (("run", "model"), ("sim", "model"), ("info", "hardware")):
        text = invoke(command, folder, status=2).output
        assert f"needs the {half} of your method de" in text


@pytest.mark.slow
def test_a_folder_runs_on_a_board_without_the_code(folder):
    design = SMALL.replace(method="de:mutation=0.5,1")
    with SimulatedBoard(Top(design.machine, design.settings())) as hardware:
        with spso.load(folder).connect(hardware.path) as board:
            board._transport._clock = hardware.clock
            found = board.run(seed=5, trace=True)
    assert first_difference(found.trace, design.run(seed=5, trace=True).trace) is None


def test_the_identity_follows_the_revision_and_the_traits():
    designs = variant(), variant(revision=2), variant(has_velocity=True)
    assert len({RegisterMap(design.machine).identity for design in designs}) == 3


class Forgetful(Hardware):
    def control(self, c):
        return {}


class Double(Model):
    def move(self, draw):
        return self.p, np.float64(0.5) * self.g


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: variant(name="pso"), "built-in method"),
        (lambda: variant(name="de */ x"), "name a method"),
        (lambda: variant(coefficients={"f": 0.5}), r"Coefficient\(0.5\)"),
        (lambda: variant(peers=2), "peers must be of the type Peers"),
        (lambda: methods.Bits("particle", 24, 16), "within the 32 bits"),
        (lambda: SMALL.replace(method="de:recombination=0.5,1"), "must be one number"),
        (lambda: variant(Hardware, Model).run(), "subclass of spso.methods.Swarms"),
        (lambda: variant(hardware=None).info(), "needs the hardware of de"),
        (lambda: variant(Double).run(), "must give float32"),
        (lambda: variant(hardware=Forgetful).info(), "reads 'crosses'"),
        (lambda: variant(peers=methods.Peers.NONE).info(), "reads 'p_a'"),
        (lambda: variant(probes=methods.Probes.ALL).info(), "must have a perturbation"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(spso.Error, match=cause):
        mistake()
