# amaranth: UnusedElaboratable=no
"""The detection unit of the paper's figure 9: the bests, and the end condition."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.crossover import Crossover
from spso.hdl.detection.end_condition import EndCondition
from spso.hdl.detection.group import GroupBest
from spso.hdl.detection.overall import OverallBest
from spso.hdl.detection.personal import PersonalBests
from spso.hdl.detection.reach import reach
from spso.hdl.detection.timing import RESULT_WORDS, DetectionTiming
from spso.hdl.primitives import channels
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import cleared, forward, registered
from spso.hdl.primitives.ports import read_port
from spso.spec.machine import Machine


def overlaps(machine: Machine) -> bool:
    """Whether a swarm may move on before the others have finished the iteration.

    Not if they exchange food, nor if the extra evaluations at the end could be seen from outside.
    """
    return machine.search.graph is not None and machine.search.method.name != "salp"


class DetectionUnit(wiring.Component):
    """Takes scores, tells the swarm unit what has improved, and lets it go on with `credits`.

    The snapshot (`best`, `iteration`, `tossed_probes`) changes when `progress` pulses.
    """

    clear: Signal
    active: Signal
    scores: Any
    marks: Any
    recalls: Any
    recalled: Any
    advice: Any
    group_bests: Any
    swarm_words: Any
    credits: Signal
    target: Signal
    iterations: Signal
    stepping: Signal
    resume: Signal
    finish: Signal
    reached: Signal
    paused: Signal
    progress: Signal
    tossed: Signal
    hold: Signal
    best: Any
    iteration: Signal
    tossed_probes: Signal

    def __init__(self, machine: Machine, timing: DetectionTiming) -> None:
        self._machine, self._timing = machine, timing
        parts, groups, search = machine.built_parts, machine.groups, machine.search
        self.overall = OverallBest(machine, timing)
        super().__init__(
            {
                "clear": In(1),
                "active": In(1),
                "scores": In(channels.scores(machine)).array(parts),
                "marks": Out(channels.marks(machine)).array(parts),
                "recalls": Out(channels.recall(machine)).array(groups),
                "recalled": In(32).array(parts),
                "advice": Out(channels.advice(machine)).array(groups),
                "group_bests": Out(channels.group_bests(machine)).array(groups),
                "swarm_words": In(channels.swarm_words(machine)).array(groups),
                "credits": Out(range(machine.rounds + 1)),
                "target": In(32),
                "iterations": In(32),
                "stepping": In(1),
                "resume": In(1),
                "finish": Out(1),
                "reached": Out(1),
                "paused": Out(1),
                "progress": Out(1),
                "tossed": In(range(search.swarms * search.particles + 1)),
                "hold": In(1),
                "best": In(read_port(range(search.variables + RESULT_WORDS))),
                "iteration": Out(32),
                "tossed_probes": Out(48 * search.method.tosses),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        top, m = Module(), Module()
        top.submodules.bests = cleared(top, m, self.clear)
        machine, timing, overall = self._machine, self._timing, self.overall
        m.submodules.overall = overall
        m.submodules.end = end = EndCondition(machine)

        slices = [PersonalBests(machine, part) for part in range(machine.built_parts)]
        for part, personal in enumerate(slices):
            top.submodules[f"personal{part}"] = cleared(top, personal, self.clear)
            forward(m, self.scores[part], personal.scores)
            forward(m, self.advice[part // machine.group_size], personal.advice)
            forward(m, personal.marks, self.marks[part])
        closed = slices[0].closed & self.active
        groups = [self._group(m, index, slices) for index in range(machine.groups)]
        stored = self._copy(m, closed, groups)

        whole = stored & (slices[0].outcome.round == machine.rounds - 1)
        if machine.search.method.name == "salp":
            shrink = reach(m, machine, end.iteration, self.iterations, end.publish)
            m.d.comb += [group.reach.eq(shrink) for group in groups]
        if machine.search.elite:
            whole = self._cross(m, whole, groups)
        self._publish(m, whole & self.active, end, registered(m, self.tossed, en=closed))

        early = ~self.stepping & overlaps(machine)
        settled = delayed(m, closed, timing.settled, reset=True)
        m.d.comb += self.credits.eq(Mux(early, settled, Mux(end.proceed, machine.rounds, 0)))
        return top

    def _group(self, m: Module, index: int, slices: list[PersonalBests]) -> GroupBest:
        spread = self._machine.group_size
        m.submodules[f"group{index}"] = group = GroupBest(self._machine, self._timing)
        for member, part in enumerate(range(index * spread, (index + 1) * spread)):
            m.d.comb += group.outcomes[member].eq(slices[part].outcome)
            m.d.comb += group.recalled[member].eq(self.recalled[part])
        m.d.comb += [
            group.closed.eq(slices[index * spread].closed),
            self.recalls[index].eq(group.recall),
            self.overall.winners[index].eq(group.winner),
            self.overall.words[index].eq(group.word),
        ]
        forward(m, group.advice, self.advice[index])
        forward(m, group.group_best, self.group_bests[index])
        return group

    def _copy(self, m: Module, closed: Value, groups: list[GroupBest]) -> Value:
        """Streams the round's winning points to where they are kept; pulses when they are there."""
        machine, timing, overall = self._machine, self._timing, self.overall
        variables = machine.search.variables
        row = Signal.like(groups[0].row, reset_less=True)
        m.d.sync += row.eq(Mux(delayed(m, closed, timing.recall - 1), 0, row + machine.slots))

        copying, index = Signal(), Signal(range(variables + RESULT_WORDS))
        ends = index == variables + RESULT_WORDS - 1
        m.d.sync += index.eq(Mux(ends, 0, index + copying))
        m.d.sync += copying.eq(
            delayed(m, closed, timing.group_best - 1, reset=True) | copying & ~ends
        )
        for group in groups:
            m.d.comb += [
                group.row.eq(row),
                group.copying.valid.eq(copying & (index < variables)),
                group.copying.payload.coordinate.eq(index),
            ]
        m.d.comb += [
            overall.closed.eq(closed),
            overall.copying.valid.eq(copying),
            overall.copying.payload.index.eq(index),
        ]
        return delayed(m, ends, timing.overall_best - timing.group_best + 1, reset=True)

    def _cross(self, m: Module, start: Value, groups: list[GroupBest]) -> Value:
        m.submodules.crossover = crossover = Crossover(self._machine)
        m.d.comb += crossover.start.eq(start)
        for index, group in enumerate(groups):
            forward(m, group.new_key, crossover.keys[index])
            forward(m, self.swarm_words[index], crossover.words[index])
            forward(m, self.group_bests[index], crossover.foods[index])
            with m.If(crossover.children[index].valid):
                forward(m, crossover.children[index], self.group_bests[index])
        return crossover.done

    def _publish(self, m: Module, publish: Value, end: EndCondition, tossed: Value) -> None:
        wiring.connect(m, wiring.flipped(self.best), self.overall.best)
        m.d.comb += [
            self.overall.publish.eq(publish),
            self.overall.hold.eq(self.hold),
            end.publish.eq(publish),
            end.key.eq(self.overall.key),
        ]
        for name in ("target", "iterations", "stepping", "resume"):
            m.d.comb += getattr(end, name).eq(getattr(self, name))
        for name in ("finish", "reached", "paused"):
            m.d.comb += getattr(self, name).eq(getattr(end, name))
        m.d.comb += self.progress.eq(delayed(m, publish, end.LATENCY, reset=True))

        probes = Signal.like(self.tossed_probes)
        with m.If(publish):
            m.d.sync += probes.eq(probes + tossed)
        with m.If(~self.hold):
            m.d.sync += [self.iteration.eq(end.iteration - 1), self.tossed_probes.eq(probes)]
