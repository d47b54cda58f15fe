"""Personal bests: the detection unit's slice for one part."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.rank import encode, score_layout
from spso.hdl.primitives import channels
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.ram import Ram, read_latency, spare_stage
from spso.spec.machine import Machine


def candidate_layout(machine: Machine) -> data.StructLayout:
    """A score, and where its point is."""
    where = {"place": 1, "slot": range(machine.slots)}
    return data.StructLayout({"score": score_layout(machine), **where})


def outcome_layout(machine: Machine) -> data.StructLayout:
    return data.StructLayout(
        {
            "leader": candidate_layout(machine),
            "round": range(machine.rounds),
            "fresh": 1,  # the swarm was scattered
            "probe_won": 1,  # the owner of `g` improved
        }
    )


def mark_latency(machine: Machine) -> int:
    """Clocks from a score to its mark."""
    return read_latency(machine.depth) + 1


def round_latency(machine: Machine) -> int:
    """Clocks from a round's closing score to its outcome."""
    return mark_latency(machine) + (machine.rounds > 1)


class PersonalBests(wiring.Component):
    """Compares each score with its particle's best, and keeps the best new score of the round.

    `closed` pulses when `outcome` holds that of a whole round.
    """

    scores: Any
    advice: Any
    marks: Any
    closed: Signal
    outcome: Any

    def __init__(self, machine: Machine, part: int) -> None:
        self._machine, self._part = machine, part
        super().__init__(
            {
                "scores": In(channels.scores(machine)),
                "advice": In(channels.advice(machine)),
                "marks": Out(channels.marks(machine)),
                "closed": Out(1),
                "outcome": Out(outcome_layout(machine)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        machine, part, arriving = self._machine, self._part, self.scores.payload
        keys = Ram(m, "keys", score_layout(machine)["key"].shape, machine.slots, machine.depth)
        places = Ram(m, "places", 1, machine.slots, machine.depth)
        best_key, best_place = keys.read(arriving.slot), places.read(arriving.slot)

        # The score is ranked while its particle's best is being read.
        stage = spare_stage(machine.depth)
        near = registered(m, arriving, stage)
        live = (near.local < machine.particles_of(part)) & (near.round < machine.rounds_of(part))
        score = registered(m, encode(m, machine, near.value, near.violation, live))
        label, live, opens = (
            registered(m, near),
            registered(m, live),
            registered(m, near.local == 0),
        )
        scatter, owns = self._recall_advice(m, label)
        fresh = label.first | scatter
        valid = delayed(m, self.scores.valid & ~arriving.of_probe, keys.latency, reset=True)

        improved = fresh | (score.key < best_key) | (machine.search.method.name == "salp")
        place = ~best_place & ~fresh  # where the move put this point
        # The comparison leaves no time to write, and the next read is an iteration away.
        news = valid & live & improved, label.slot, score.key, place
        stores, slot, key, new_place = (registered(m, each, stage) for each in news)
        keys.write(stores, slot, key)
        places.write(stores, slot, new_place)

        mark: Any = Signal(self.marks.payload.shape())
        m.d.comb += [
            mark.slot.eq(label.slot),
            mark.parity.eq(label.parity),
            mark.mark.best.eq(Mux(improved, place, best_place)),
            mark.mark.improved.eq(improved),
            self.marks.payload.eq(registered(m, mark)),
        ]
        m.d.sync += self.marks.valid.eq(valid & live)

        running: Any = Signal(self.outcome.shape(), reset_less=True)
        leader = running.leader
        with m.If(valid & (opens | (score.key < leader.score.key))):
            m.d.sync += [leader.score.eq(score), leader.place.eq(place), leader.slot.eq(label.slot)]
        with m.If(valid):
            m.d.sync += [running.round.eq(label.round), running.fresh.eq(fresh)]
            m.d.sync += running.probe_won.eq((running.probe_won & ~opens) | (owns & improved))

        closing = self.scores.valid & arriving.closing
        closing = delayed(m, closing, mark_latency(machine), reset=True)
        overlaps = machine.rounds > 1  # then the next round follows at once
        m.d.comb += [
            self.outcome.eq(registered(m, running, overlaps, en=closing)),
            self.closed.eq(delayed(m, closing, int(overlaps), reset=True)),
        ]
        return m

    def _recall_advice(self, m: Module, label: Any) -> tuple[Any, Any]:
        """Whether this swarm was told to scatter, and whether this particle owned its `g`."""
        machine, news = self._machine, self.advice.payload
        if machine.search.method.name != "hybrid":
            return 0, 0
        guidance = Ram(m, "guidance", news.guidance.shape(), machine.rounds, machine.depth)
        guidance.write(self.advice.valid, news.round, news.guidance)
        told = guidance.read(self.scores.payload.round)
        owns = (told.owner_member == self._part % machine.group_size) & (
            told.owner_slot == label.slot
        )
        return told.scatter, owns
