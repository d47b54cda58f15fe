# amaranth: UnusedElaboratable=no
"""The paper's figure 9: the swarm, simultaneous-perturbation and detection units, joined."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.unit import DetectionUnit
from spso.hdl.perturbation.unit import PerturbationUnit
from spso.hdl.primitives.logic import forward
from spso.hdl.primitives.ports import (
    ControlPort,
    OutsidePort,
    ResultsPort,
    SettingsPort,
    control_port,
    outside_objective,
    results_port,
    settings_port,
)
from spso.hdl.schedule import CLEARING, Plan
from spso.hdl.swarm.unit import SwarmUnit
from spso.hdl.swarm.warm import WarmStart
from spso.spec.machine import Machine
from spso.spec.settings import Settings


class Engine(wiring.Component):
    """Runs a search. Its tables power up with `defaults`; `Schedule` gives its timing."""

    settings: SettingsPort
    control: ControlPort
    results: ResultsPort
    outside: OutsidePort

    def __init__(self, machine: Machine, defaults: Settings) -> None:
        self._machine = machine
        self.plan = plan = Plan(machine, defaults)
        self.swarm = SwarmUnit(machine, defaults, plan.part, plan.batching)
        self.perturbation = PerturbationUnit(machine, defaults, plan.feed, plan.batching)
        self.detection = DetectionUnit(machine, plan.detection)
        members = {
            "settings": In(settings_port(machine)),
            "control": In(control_port()),
            "results": In(results_port(machine)),
        }
        outside = {} if machine.search.graph else {"outside": Out(outside_objective())}
        super().__init__(members | outside)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.swarm = swarm = self.swarm
        m.submodules.perturbation = perturbation = self.perturbation
        m.submodules.detection = detection = self.detection
        starting, cleared = self._control(m)

        for part in range(self._machine.built_parts):
            forward(m, swarm.points[part], perturbation.points[part])
            forward(m, perturbation.scores[part], swarm.scores[part])
            forward(m, perturbation.scores[part], detection.scores[part])
            forward(m, detection.marks[part], swarm.marks[part])
            m.d.comb += detection.readback_words[part].eq(swarm.readback_words[part])
        for group in range(self._machine.groups):
            forward(m, detection.swarm_states[group], swarm.swarm_states[group])
            forward(m, detection.group_bests[group], swarm.group_bests[group])
            forward(m, swarm.swarm_words[group], detection.swarm_words[group])
            m.d.comb += swarm.readbacks[group].eq(detection.readbacks[group])
        m.d.comb += [
            perturbation.admit.eq(swarm.admit),
            swarm.ready.eq(perturbation.ready & ~self.control.loading),
            swarm.credits.eq(detection.credits),
            detection.coin_probes.eq(swarm.coin_probes),
        ]

        settings, results = self.settings, self.results
        wiring.connect(m, wiring.flipped(settings), swarm.settings)
        wiring.connect(m, wiring.flipped(settings.data), perturbation.data)
        wiring.connect(m, wiring.flipped(results.trace), swarm.trace)
        wiring.connect(m, wiring.flipped(results.best), detection.best)
        m.d.comb += [
            detection.target.eq(settings.target),
            detection.tol.eq(settings.tol),
            detection.iterations.eq(settings.iterations),
            detection.hold.eq(results.hold),
            results.iteration.eq(detection.iteration),
            results.coin_probes.eq(detection.total_coin_probes),
        ]
        if self._machine.search.graph is None:
            wiring.connect(m, perturbation.outside, wiring.flipped(self.outside))
        if self._machine.warm:
            self._start_warm(m, starting, cleared)
        return m

    def _start_warm(self, m: Module, starting: Value, cleared: Value) -> None:
        """For a few clocks, it takes over the way from the overall best to group 0's `g`."""
        m.submodules.warm_start = warm = WarmStart(self._machine)
        best, g = self.detection.best, self.swarm.group_bests[0]
        m.d.comb += [
            warm.wanted.eq(self.settings.warm),
            warm.starting.eq(starting),
            warm.cleared.eq(cleared),
            warm.progress.eq(self.control.progress),
            self.swarm.warmth.eq(warm.warmth),
        ]
        with m.If(warm.busy):
            m.d.comb += self.swarm.ready.eq(0)
        with m.If(warm.recalling):
            m.d.comb += best.addr.eq(warm.coordinate)
        with m.If(warm.recalled.valid):
            m.d.comb += [g.valid.eq(1), g.payload.round.eq(0), g.payload.g.eq(best.data)]
            m.d.comb += g.payload.coordinate.eq(warm.recalled.payload)

    def _control(self, m: Module) -> tuple[Value, Value]:
        """A start resets the units; they count only while `active`.

        Returns pulses on the first and on the last clock between the two.
        """
        control, detection = self.control, self.detection
        clearing, active = Signal(CLEARING - 1), Signal()
        ends = control.stop | (active & detection.finish)
        m.d.sync += clearing.eq(clearing << 1 | control.start)
        with m.If(control.start):
            m.d.sync += [
                control.busy.eq(1),
                control.done.eq(0),
                control.reached.eq(0),
                control.converged.eq(0),
                active.eq(0),
            ]
        with m.Elif(control.busy & ends):
            m.d.sync += [control.busy.eq(0), control.done.eq(1), active.eq(0)]
            m.d.sync += control.reached.eq(active & detection.reached)
            m.d.sync += control.converged.eq(active & detection.converged)
        with m.Elif(control.busy & (clearing == 1 << CLEARING - 2)):
            m.d.sync += active.eq(1)

        for unit in (self.swarm, self.perturbation, detection):
            m.d.comb += [unit.clear.eq(clearing[0]), unit.active.eq(active)]
        m.d.comb += [
            detection.stepping.eq(control.stepping),
            detection.resume.eq(control.resume),
            control.paused.eq(active & detection.paused),
            control.progress.eq(detection.progress & (clearing == 0)),
        ]
        return clearing[0], clearing[-1]
