# amaranth: UnusedElaboratable=no
"""The swarm unit of the paper's figure 9: the particle parts, and what they share."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.methods.catalog import logic_of
from spso.hdl.primitives import channels
from spso.hdl.primitives.channels import Channel, channel
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import cleared, forward, forward_writes, registered, select
from spso.hdl.primitives.ports import ReadPort, SettingsPort, TraceAddress, read_port, settings_port
from spso.hdl.primitives.ram import spare_stage
from spso.hdl.primitives.timeline import Timed
from spso.hdl.swarm.particle_part import ParticlePart, PartTiming
from spso.hdl.swarm.peers import PairDraw
from spso.hdl.swarm.sequencer import Batching, Sequencer
from spso.spec.machine import Machine
from spso.spec.methods.traits import Peers
from spso.spec.settings import Settings
from spso.spec.warm import AGE_IN_SEED


class SwarmUnit(wiring.Component):
    """Moves the particles, and hands their points to the simultaneous-perturbation unit.

    Each list has one entry for each part, or for each group of parts that share a swarm.
    """

    clear: Signal
    active: Signal
    settings: SettingsPort
    warmth: channels.Warmth
    credits: Signal
    ready: Signal
    admit: Signal
    points: list[Channel[channels.Point]]
    scores: list[Channel[channels.Score]]
    marks: list[Channel[channels.NewMark]]
    readbacks: list[channels.Readback]
    readback_words: list[Signal]
    swarm_states: list[Channel[channels.NewState]]
    group_bests: list[Channel[channels.NewBest]]
    swarm_words: list[Channel[channels.SwarmWord]]
    coin_probes: Signal  # of the last iteration whose coins have all been tossed
    trace: ReadPort[TraceAddress]

    def __init__(
        self, machine: Machine, defaults: Settings, timing: PartTiming, batching: Batching
    ) -> None:
        self._machine, self._timing = machine, timing
        parts, groups = machine.built_parts, machine.groups
        self._sequencer = Sequencer(machine, batching)
        logic = logic_of(machine)
        self.parts = [
            ParticlePart(logic, index, timing.sent, timing.start, defaults)
            for index in range(parts)
        ]
        super().__init__(
            {
                "clear": In(1),
                "active": In(1),
                "settings": In(settings_port(machine)),
                "warmth": In(channels.Warmth.layout(machine)),
                "credits": In(range(machine.rounds + 1)),
                "ready": In(1),
                "admit": Out(1),
                "points": Out(channel(channels.Point, machine)).array(parts),
                "scores": In(channel(channels.Score, machine)).array(parts),
                "marks": In(channel(channels.NewMark, machine)).array(parts),
                "readbacks": In(channels.Readback.layout(machine)).array(groups),
                "readback_words": Out(32).array(parts),
                "swarm_states": In(logic.state_channel).array(groups),
                "group_bests": In(channel(channels.NewBest, machine)).array(groups),
                "swarm_words": Out(channel(channels.SwarmWord, machine)).array(groups),
                "coin_probes": Out(range(machine.search.swarms * machine.search.particles + 1)),
                "trace": In(read_port(TraceAddress.layout(machine))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        machine, sequencer = self._machine, self._sequencer
        m.submodules.sequencer = cleared(m, sequencer, self.clear)
        m.d.comb += [
            sequencer.active.eq(self.active),
            sequencer.credits.eq(self.credits),
            sequencer.ready.eq(self.ready),
            sequencer.warm.eq(self.warmth.warm),
            sequencer.shift.eq(self.settings.shift),
            self.admit.eq(sequencer.admit),
        ]
        for index, part in enumerate(self.parts):
            m.submodules[f"part{index}"] = cleared(m, part, self.clear)
            self._join_part(m, index, part)
        for group in range(machine.groups):
            self._join_group(m, group)
        if machine.search.traits.probes.by_coin:
            self._count_probes(m)
        if machine.traceable:
            self._answer_peeks(m)
        return m

    def _join_part(self, m: Module, index: int, part: ParticlePart) -> None:
        settings, group = self.settings, index // self._machine.group_size
        stage = spare_stage(self._machine.depth)
        seed = settings.seed ^ self.warmth.age.shift_left(AGE_IN_SEED)
        forward(m, self._sequencer.beat, part.beat)
        forward(m, part.point, self.points[index])
        forward(m, self.scores[index], part.scores)
        forward(m, self.marks[index], part.marks)
        forward(m, self.swarm_states[group], part.swarm_state)
        forward(m, self.group_bests[group], part.group_best)
        forward_writes(m, settings.lower, part.lower, stage)
        forward_writes(m, settings.upper, part.upper, stage)
        forward_writes(m, settings.starts, part.starts, stage, table=index)
        m.d.comb += [
            part.seed.eq(registered(m, seed, stage)),
            part.warmth.eq(registered(m, self.warmth, stage)),
            part.start_count.eq(settings.start_count),
            part.readback.eq(self.readbacks[group]),
            self.readback_words[index].eq(part.readback_word),
        ]

    def _join_group(self, m: Module, group: int) -> None:
        machine = self._machine
        members = self.parts[group * machine.group_size :][: machine.group_size]
        forward(m, members[0].swarm_word, self.swarm_words[group])
        for part in members:
            m.d.comb += [part.offers[i].eq(other.offered) for i, other in enumerate(members)]
        if machine.search.traits.peers is Peers.RANDOM_PAIR:
            m.submodules[f"pair{group}"] = pair = PairDraw(machine)
            forward(m, members[0].swarm_word, pair.words)
            for part in members:
                forward(m, pair.drawn, part.distances)

    def _count_probes(self, m: Module) -> None:
        machine, timing, beats = self._machine, self._timing, self._sequencer.beat
        counted = [Timed(p.probe_counted, timing.probe_counted).registered(m) for p in self.parts]
        new = Timed(sum(each.value for each in counted), counted[0].cycle).registered(m)

        beat = beats.payload
        last = beats.valid & ~beat.seeding & ~beat.padding & beat.first_row
        last &= (beat.local == machine.slots_per_round - 1) & (beat.round == machine.rounds - 1)
        whole = delayed(m, last, new.cycle - timing.sent, reset=True)
        count = Signal.like(self.coin_probes)
        m.d.sync += count.eq(count + new.value)
        with m.If(whole):
            m.d.sync += self.coin_probes.eq(count + new.value)
        # After a restart, the last run's probes are still arriving when seeding begins.
        with m.If(whole | (beats.valid & beat.seeding)):
            m.d.sync += count.eq(0)

    def _answer_peeks(self, m: Module) -> None:
        wanted, peek = registered(m, self.trace.addr, keep=True), self._sequencer.peek
        m.d.comb += peek.eq(wanted)
        m.d.comb += [part.peek_field.eq(wanted.field) for part in self.parts]
        word = select(wanted.part, [part.peeked for part in self.parts])
        m.d.comb += self.trace.data.eq(registered(m, word, len(self.parts) > 1))
        wait = Signal(range(self._timing.peek + 3))
        with m.If(self.trace.en):
            m.d.sync += wait.eq(self._timing.peek + 2)
        with m.Elif(wait != 0):
            m.d.sync += wait.eq(wait - 1)
        m.d.sync += self.trace.valid.eq(wait == 1)
