# amaranth: UnusedElaboratable=no
"""The swarm unit of the paper's figure 9: the particle parts, and what they share."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives import channels
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import below, cleared, forward, forward_writes, registered, select
from spso.hdl.primitives.ports import results_port, settings_port
from spso.hdl.primitives.ram import Ram, spare_stage
from spso.hdl.swarm.particle_part import ParticlePart, PartTiming
from spso.hdl.swarm.positions import rotation
from spso.hdl.swarm.sequencer import Batching, Sequencer, token_latency
from spso.spec import draws
from spso.spec.machine import Machine
from spso.spec.settings import Settings


class SwarmUnit(wiring.Component):
    """Moves the particles, and hands their points to the simultaneous-perturbation unit.

    Each array member has one entry for each part, or for each group of parts that share a swarm.
    """

    clear: Signal
    active: Signal
    settings: Any
    credits: Signal
    ready: Signal
    admit: Signal
    points: Any
    scores: Any
    marks: Any
    recalls: Any
    recalled: Any
    advice: Any
    group_bests: Any
    swarm_words: Any
    tossed: Signal
    trace: Any

    def __init__(
        self, machine: Machine, defaults: Settings, timing: PartTiming, batching: Batching
    ) -> None:
        self._machine, self._timing = machine, timing
        parts, groups = machine.built_parts, machine.groups
        self._sequencer = Sequencer(machine, batching)
        self.parts = [ParticlePart(machine, defaults, timing, index) for index in range(parts)]
        super().__init__(
            {
                "clear": In(1),
                "active": In(1),
                "settings": In(settings_port(machine)),
                "credits": In(range(machine.rounds + 1)),
                "ready": In(1),
                "admit": Out(1),
                "points": Out(channels.points(machine)).array(parts),
                "scores": In(channels.scores(machine)).array(parts),
                "marks": In(channels.marks(machine)).array(parts),
                "recalls": In(channels.recall(machine)).array(groups),
                "recalled": Out(32).array(parts),
                "advice": In(channels.advice(machine)).array(groups),
                "group_bests": In(channels.group_bests(machine)).array(groups),
                "swarm_words": Out(channels.swarm_words(machine)).array(groups),
                "tossed": Out(range(machine.search.swarms * machine.search.particles + 1)),
                "trace": In(results_port(machine).members["trace"].signature),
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
            self.admit.eq(sequencer.admit),
        ]
        for index, part in enumerate(self.parts):
            m.submodules[f"part{index}"] = cleared(m, part, self.clear)
            self._join(m, index, part)
        for group in range(machine.groups):
            members = self.parts[group * machine.group_size :][: machine.group_size]
            wiring.connect(m, members[0].swarm_word, wiring.flipped(self.swarm_words[group]))
            for part in members:
                m.d.comb += [part.borrowed[i].eq(other.lent) for i, other in enumerate(members)]
            if machine.search.method.name == "hybrid":
                self._draw_rotations(m, group, members)
        if machine.search.method.tosses:
            self._count_probes(m)
        if machine.traceable:
            self._answer_peeks(m)
        return m

    def _join(self, m: Module, index: int, part: ParticlePart) -> None:
        settings, group = self.settings, index // self._machine.group_size
        stage = spare_stage(self._machine.depth)
        forward(m, self._sequencer.beat, part.beat)
        forward(m, part.point, self.points[index])
        forward(m, self.scores[index], part.scores)
        forward(m, self.marks[index], part.marks)
        forward(m, self.advice[group], part.advice)
        forward(m, self.group_bests[group], part.group_best)
        forward_writes(m, settings.lower, part.lower, stage)
        forward_writes(m, settings.upper, part.upper, stage)
        forward_writes(m, settings.starts, part.starts, stage, table=index)
        m.d.comb += [
            part.seed.eq(registered(m, settings.seed, stage)),
            part.start_count.eq(settings.start_count),
            part.recall.eq(self.recalls[group]),
            self.recalled[index].eq(part.recalled),
        ]

    def _draw_rotations(self, m: Module, group: int, members: list[ParticlePart]) -> None:
        """Turns a swarm's word into the two distances of its next difference moves."""
        machine, drawn = self._machine, members[0].swarm_word
        count, word = machine.search.particles, registered(m, drawn.payload.word)
        first = registered(m, below(word, draws.FIRST_PICK, count))
        beyond = registered(m, below(word, draws.SECOND_PICK, count - 1))
        split = (divmod(distance % count, machine.group_size) for distance in range(2 * count))
        layout = rotation(machine)
        words = [layout.const({"locals": q, "members": r}).as_bits() for q, r in split]
        table = Ram(m, f"rotations{group}", layout, len(words), machine.depth, init=words)
        distances = [table.read(registered(m, picks)) for picks in (first, first + beyond + 1)]

        latency = 3 + table.latency
        valid = delayed(m, drawn.valid, latency, reset=True)
        turn, parity = (delayed(m, drawn.payload[name], latency) for name in ("round", "parity"))
        for part in members:
            news = part.rotations.payload
            m.d.comb += [
                part.rotations.valid.eq(valid),
                news.round.eq(turn),
                news.parity.eq(parity),
            ]
            m.d.comb += [news.by[i].eq(distance) for i, distance in enumerate(distances)]

    def _count_probes(self, m: Module) -> None:
        """`tossed` is the number of probes in the last pass whose coins have all been seen."""
        machine, beat = self._machine, self._sequencer.beat
        sent = beat.payload
        closes = beat.valid & ~sent.stirring & ~sent.padding & sent.first_row
        closes &= (sent.local == machine.slots_per_round - 1) & (sent.round == machine.rounds - 1)
        closed = delayed(m, closes, self._timing.tossed - token_latency(machine) + 2, reset=True)
        new = registered(m, sum(registered(m, part.tossed) for part in self.parts))
        count = Signal.like(self.tossed)
        m.d.sync += count.eq(count + new)
        with m.If(closed):
            m.d.sync += self.tossed.eq(count + new)
        # After a restart, the last run's coins are still arriving when stirring begins.
        with m.If(closed | (beat.valid & sent.stirring)):
            m.d.sync += count.eq(0)

    def _answer_peeks(self, m: Module) -> None:
        wanted, peek = registered(m, self.trace.addr, keep=True), self._sequencer.peek
        m.d.comb += [peek[name].eq(wanted[name]) for name in ("coordinate", "local", "round")]
        m.d.comb += [part.peek_field.eq(wanted.field) for part in self.parts]
        word = select(wanted.part, [part.peeked for part in self.parts])
        m.d.comb += self.trace.data.eq(registered(m, word, len(self.parts) > 1))
        wait = Signal(range(self._timing.peek + 3))
        with m.If(self.trace.en):
            m.d.sync += wait.eq(self._timing.peek + 2)
        with m.Elif(wait != 0):
            m.d.sync += wait.eq(wait - 1)
        m.d.sync += self.trace.valid.eq(wait == 1)
