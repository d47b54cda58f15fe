# amaranth: UnusedElaboratable=no
"""The detection unit of the paper's figure 9: the bests, and the end condition."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.end_condition import EndCondition
from spso.hdl.detection.exchange import Exchange
from spso.hdl.detection.group import GroupBest
from spso.hdl.detection.overall import OverallBest
from spso.hdl.detection.personal import PersonalBests, witness_location
from spso.hdl.detection.plan import DetectionPlan
from spso.hdl.methods.catalog import logic_of
from spso.hdl.primitives import channels
from spso.hdl.primitives.channels import Channel, channel
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import cleared, forward, registered
from spso.hdl.primitives.ports import RESULT_WORDS, ReadPort, best_port, results_port
from spso.spec.machine import Machine


class DetectionUnit(wiring.Component):
    """Takes scores, tells the swarm unit what has improved, and lets it go on with `credits`.

    The snapshot (`best`, `iteration`, `total_coin_probes`) changes when `progress` pulses.
    """

    clear: Signal
    active: Signal
    scores: list[Channel[channels.Score]]
    marks: list[Channel[channels.NewMark]]
    readbacks: list[channels.Readback]
    readback_words: list[Signal]
    swarm_states: list[Channel[channels.NewState]]
    group_bests: list[Channel[channels.NewBest]]
    swarm_words: list[Channel[channels.SwarmWord]]
    credits: Signal
    target: Signal
    tol: Signal
    iterations: Signal
    stepping: Signal
    resume: Signal
    finish: Signal
    reached: Signal
    converged: Signal
    paused: Signal
    progress: Signal
    coin_probes: Signal
    hold: Signal
    best: ReadPort[Signal]
    iteration: Signal
    total_coin_probes: Signal

    def __init__(self, machine: Machine, plan: DetectionPlan) -> None:
        self._machine, self._plan, self._logic = machine, plan, logic_of(machine)
        parts, groups, search = machine.built_parts, machine.groups, machine.search
        self.overall = OverallBest(machine, plan.group_winner)
        super().__init__(
            {
                "clear": In(1),
                "active": In(1),
                "scores": In(channel(channels.Score, machine)).array(parts),
                "marks": Out(channel(channels.NewMark, machine)).array(parts),
                "readbacks": Out(channels.Readback.layout(machine)).array(groups),
                "readback_words": In(32).array(parts),
                "swarm_states": Out(self._logic.state_channel).array(groups),
                "group_bests": Out(channel(channels.NewBest, machine)).array(groups),
                "swarm_words": In(channel(channels.SwarmWord, machine)).array(groups),
                "credits": Out(range(machine.rounds + 1)),
                "target": In(32),
                "tol": In(32 * machine.has_tol),
                "iterations": In(32),
                "stepping": In(1),
                "resume": In(1),
                "finish": Out(1),
                "reached": Out(1),
                "converged": Out(1),
                "paused": Out(1),
                "progress": Out(1),
                "coin_probes": In(range(search.swarms * search.particles + 1)),
                "hold": In(1),
                "best": In(best_port(machine)),
                "iteration": Out(32),
                "total_coin_probes": Out(results_port(machine).members["coin_probes"].shape),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        top, m = Module(), Module()
        top.submodules.bests = cleared(top, m, self.clear)
        machine, logic = self._machine, self._logic
        m.submodules.overall = self.overall
        m.submodules.end = end = EndCondition(logic)

        slices = [PersonalBests(logic, part) for part in range(machine.built_parts)]
        for part, personal in enumerate(slices):
            top.submodules[f"personal{part}"] = cleared(top, personal, self.clear)
            forward(m, self.scores[part], personal.scores)
            forward(m, self.swarm_states[part // machine.group_size], personal.swarm_state)
            forward(m, personal.marks, self.marks[part])
        closed = slices[0].closed & self.active
        groups = [self._group(m, index, slices) for index in range(machine.groups)]
        m.d.comb += [group.iteration_state.eq(end.iteration_state) for group in groups]
        m.d.comb += [group.iterations.eq(self.iterations) for group in groups]
        stored = self._copy(m, closed, groups)
        if machine.has_tol:
            even, odd = (slices[witness_location(machine, turn).part].witness for turn in (0, 1))
            m.d.comb += [
                end.witness.eq(registered(m, Mux(end.iteration[0], odd, even), en=closed)),
                end.relaxing.eq(groups[(machine.search.swarms - 1) % machine.groups].relaxing),
            ]

        whole = stored & (slices[0].outcome.round == machine.rounds - 1)
        if exchange := logic.exchange():
            whole = self._exchange(m, exchange, whole, groups)
        self._publish(m, whole & self.active, end, registered(m, self.coin_probes, en=closed))

        early = ~self.stepping & machine.overlaps
        settled = delayed(m, closed, self._plan.settled, reset=True)
        m.d.comb += self.credits.eq(Mux(early, settled, Mux(end.proceed, machine.rounds, 0)))
        return top

    def _group(self, m: Module, index: int, slices: list[PersonalBests]) -> GroupBest:
        size = self._machine.group_size
        m.submodules[f"group{index}"] = group = GroupBest(self._logic)
        for member, part in enumerate(range(index * size, (index + 1) * size)):
            m.d.comb += group.outcomes[member].eq(slices[part].outcome)
            m.d.comb += group.readback_words[member].eq(self.readback_words[part])
        m.d.comb += [
            group.closed.eq(slices[index * size].closed),
            self.readbacks[index].eq(group.readback),
            self.overall.winners[index].eq(group.winner),
            self.overall.words[index].eq(group.word),
        ]
        forward(m, group.swarm_state, self.swarm_states[index])
        forward(m, group.group_best, self.group_bests[index])
        return group

    def _copy(self, m: Module, closed: Value, groups: list[GroupBest]) -> Value:
        """Streams the round's winning points to where they are kept; pulses when they are there."""
        machine, plan, overall = self._machine, self._plan, self.overall
        variables = machine.search.variables
        row = Signal.like(groups[0].row_address, reset_less=True)
        m.d.sync += row.eq(Mux(delayed(m, closed, plan.readback - 1), 0, row + machine.slots))

        copying, index = Signal(), Signal(range(variables + RESULT_WORDS))
        ends = index == variables + RESULT_WORDS - 1
        begins = delayed(m, closed, plan.group_best - 1, reset=True)
        m.d.sync += [index.eq(Mux(ends, 0, index + copying)), copying.eq(begins | copying & ~ends)]
        for group in groups:
            m.d.comb += [
                group.row_address.eq(row),
                group.copying.valid.eq(copying & (index < variables)),
                group.copying.payload.eq(index),
            ]
        m.d.comb += [
            overall.closed.eq(closed),
            overall.copying.valid.eq(copying),
            overall.copying.payload.eq(index),
        ]
        return delayed(m, ends, plan.overall_best - plan.group_best + 1, reset=True)

    def _exchange(
        self, m: Module, exchange: Exchange, start: Value, groups: list[GroupBest]
    ) -> Value:
        m.submodules.exchange = exchange
        m.d.comb += exchange.start.eq(start)
        for index, group in enumerate(groups):
            forward(m, group.new_key, exchange.keys[index])
            forward(m, self.swarm_words[index], exchange.words[index])
            forward(m, self.group_bests[index], exchange.group_bests[index])
            with m.If(exchange.replacements[index].valid):
                forward(m, exchange.replacements[index], self.group_bests[index])
        return exchange.done

    def _publish(self, m: Module, publish: Value, end: EndCondition, coin_probes: Value) -> None:
        wiring.connect(m, wiring.flipped(self.best), self.overall.best)
        m.d.comb += [
            self.overall.publish.eq(publish),
            self.overall.hold.eq(self.hold),
            end.publish.eq(publish),
            end.key.eq(self.overall.key),
        ]
        for name in ("target", "tol", "iterations", "stepping", "resume"):
            m.d.comb += getattr(end, name).eq(getattr(self, name))
        for name in ("finish", "reached", "converged", "paused", "progress"):
            m.d.comb += getattr(self, name).eq(getattr(end, name))

        total = Signal.like(self.total_coin_probes)
        with m.If(publish):
            m.d.sync += total.eq(total + coin_probes)
        with m.If(~self.hold):
            m.d.sync += [self.iteration.eq(end.iteration - 1), self.total_coin_probes.eq(total)]
