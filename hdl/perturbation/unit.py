# amaranth: UnusedElaboratable=no
"""The simultaneous-perturbation unit of the paper's figure 9: evaluates points and their probes."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.evaluators.catalog import new_evaluator
from spso.hdl.evaluators.external import ExternalEvaluator
from spso.hdl.evaluators.interface import Feed, PointPort, ScorePort
from spso.hdl.primitives.channels import Channel, Point, Score, channel
from spso.hdl.primitives.logic import cleared, following, forward_writes, registered, times
from spso.hdl.primitives.ports import OutsidePort, WritePort, outside_objective, write_port
from spso.hdl.primitives.ram import spare_stage
from spso.hdl.swarm.sequencer import Batching
from spso.spec.machine import Machine
from spso.spec.settings import Settings


class PerturbationUnit(wiring.Component):
    """One evaluator for each part. A particle's point and its probe take neighbouring lanes.

    All have the same schedule, so the first one's `ready` speaks for all. Scores leave on the
    clock on which the evaluator gives them, labelled by counting.
    """

    clear: Signal
    active: Signal
    admit: Signal
    ready: Signal
    points: list[Channel[Point]]
    scores: list[Channel[Score]]
    data: WritePort
    outside: OutsidePort

    def __init__(
        self, machine: Machine, defaults: Settings, feed: Feed, batching: Batching
    ) -> None:
        self._machine, self._batching = machine, batching
        parts, graph = machine.built_parts, machine.search.graph
        batches = batching.in_iteration(machine)
        self.evaluators = [new_evaluator(machine, defaults, feed, batches) for _ in range(parts)]
        members = {
            "clear": In(1),
            "active": In(1),
            "admit": In(1),
            "ready": Out(1),
            "points": In(channel(Point, machine)).array(parts),
            "scores": Out(channel(Score, machine)).array(parts),
            "data": In(write_port(graph.layout.size if graph else 0)),
        }
        super().__init__(members | ({} if graph else {"outside": Out(outside_objective())}))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = spare_stage(self._machine.depth)
        m.d.comb += self.ready.eq(self.evaluators[0].ready)
        for index, evaluator in enumerate(self.evaluators):
            part = Module()
            m.submodules[f"part{index}"] = cleared(m, part, self.clear)
            part.d.comb += evaluator.admit.eq(self.admit)
            self._interleave(part, self.points[index], evaluator.point)
            self._label(part, evaluator.score, self.scores[index])
            if isinstance(evaluator, ExternalEvaluator):
                m.submodules.evaluator = evaluator
                m.d.comb += evaluator.abandon.eq(~self.active)
                wiring.connect(m, evaluator.outside, wiring.flipped(self.outside))
            else:
                part.submodules.evaluator = evaluator
                forward_writes(m, self.data, evaluator.data, stage)
        return m

    def _interleave(self, m: Module, moved: Channel[Point], point: PointPort) -> None:
        particle = moved.payload
        if not self._machine.search.traits.probes:
            m.d.comb += [point.valid.eq(moved.valid), point.live.eq(particle.live)]
            m.d.comb += point.x.eq(particle.x)
            return
        fold = self._machine.fold
        wait = Signal(range(fold + 1))  # until the probe is due
        m.d.sync += wait.eq(Mux(moved.valid, fold, Mux(wait == 0, 0, wait - 1)))
        m.d.sync += point.valid.eq(moved.valid | (wait == 1))
        m.d.comb += [
            point.live.eq(registered(m, particle.live & (moved.valid | particle.probing))),
            point.x.eq(registered(m, Mux(moved.valid, particle.x, particle.probe))),
        ]

    def _label(self, m: Module, score: ScorePort, labelled: Channel[Score]) -> None:
        machine, out = self._machine, labelled.payload
        lanes = self._batching.lanes * self._batching.batches
        of_probe, local = Signal(range(machine.points_per_particle)), Signal(range(lanes))
        round_, first, parity = Signal(range(machine.rounds)), Signal(init=1), Signal(init=1)
        last_point = of_probe == machine.points_per_particle - 1
        with m.If(score.valid):
            m.d.sync += of_probe.eq(following(of_probe, machine.points_per_particle))
        with m.If(score.valid & last_point):
            m.d.sync += local.eq(following(local, lanes))
            with m.If(local == lanes - 1):
                m.d.sync += round_.eq(following(round_, machine.rounds))
                with m.If(round_ == machine.rounds - 1):
                    m.d.sync += [first.eq(0), parity.eq(~parity)]
        m.d.comb += [
            labelled.valid.eq(score.valid & (local < machine.slots_per_round)),
            out.value.eq(score.value),
            out.violation.eq(score.violation),
            out.of_probe.eq(of_probe),
            out.closing.eq(last_point & (local == machine.slots_per_round - 1)),
            out.first.eq(first),
            out.parity.eq(parity),
            out.round.eq(round_),
            out.local.eq(local),
            out.slot.eq(times(round_, machine.slots_per_round) + local),
        ]
