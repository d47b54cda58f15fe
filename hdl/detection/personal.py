"""Personal bests: the detection unit's slice for one part."""

from typing import Annotated, NamedTuple

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.rank import RankedScore, encode, key_width
from spso.hdl.methods.interface import MethodLogic
from spso.hdl.primitives import channels
from spso.hdl.primitives.channels import Channel, Flag, channel
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.dry_run import TimedComponent
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.payload import Payload
from spso.hdl.primitives.ram import Ram, spare_stage
from spso.hdl.primitives.timeline import Timed
from spso.spec import convergence
from spso.spec.machine import Location, Machine


class Candidate(Payload):
    """A score, and where its point is."""

    score: Annotated[RankedScore, RankedScore.layout]
    place: Flag
    slot: channels.Slot


class Outcome(Payload):
    """What one part's particles achieved in a round."""

    best: Annotated[Candidate, Candidate.layout]
    round: channels.RoundIndex
    scattered: Flag
    owner_improved: Flag  # the owner of `g` is in this part, and improved its `p`


class PersonalTiming(NamedTuple):
    mark: int  # clocks from a score to its mark
    outcome: int  # from a round's closing score to `closed`


def witness_location(machine: Machine, iteration: int) -> Location:
    search = machine.search
    return machine.locate(search.swarms - 1, convergence.witness(search.particles, iteration))


class PersonalBests(TimedComponent[PersonalTiming]):
    """Compares each score with its particle's best, and keeps the best new score of the round.

    `closed` pulses when `outcome` holds that of a whole round. `witness` is then the key that
    this iteration's witness began it with, if that particle is in this part and round.
    """

    scores: Channel[channels.Score]
    swarm_state: Channel[channels.NewState]
    marks: Channel[channels.NewMark]
    closed: Signal
    outcome: Outcome
    witness: Signal

    def __init__(self, logic: MethodLogic, part: int) -> None:
        self._logic, self._machine, self._part = logic, logic.machine, part
        super().__init__(
            {
                "scores": In(channel(channels.Score, logic.machine)),
                "swarm_state": In(logic.state_channel),
                "marks": Out(channel(channels.NewMark, logic.machine)),
                "closed": Out(1),
                "outcome": Out(Outcome.layout(logic.machine)),
                "witness": Out(key_width(logic.machine)),
            }
        )

    def build(self, m: Module) -> PersonalTiming:
        machine, part, arriving = self._machine, self._part, self.scores.payload
        keys = Ram(m, "keys", key_width(machine), machine.slots, machine.depth)
        places = Ram(m, "places", 1, machine.slots, machine.depth)
        best_key, best_place = keys.read(arriving.slot), places.read(arriving.slot)

        # The score is ranked in the last clock of the time that its particle's best takes to read.
        compared = keys.latency
        near: channels.Score = delayed(m, arriving, compared - 1)
        live = (near.local < machine.particles_of(part)) & (near.round < machine.rounds_of(part))
        score: RankedScore = registered(m, encode(m, machine, near.value, near.violation, live))
        label: channels.Score = registered(m, near)
        live, opens = registered(m, live), registered(m, near.local == 0)
        scatters, owns = self._read_state(m, label)
        scattered = label.first | scatters
        valid = delayed(m, self.scores.valid & ~arriving.of_probe, compared, reset=True)

        improved = scattered | (score.key < best_key) | (not machine.search.traits.keeps_bests)
        place = ~best_place & ~label.first  # where the move put this point
        # The comparison leaves no time to write, and the next read is an iteration away.
        write = valid & live & improved, label.slot, score.key, place
        stores, slot, key, new_place = (registered(m, w, spare_stage(machine.depth)) for w in write)
        keys.write(stores, slot, key)
        places.write(stores, slot, new_place)

        new = channels.NewMark.signal(machine)
        marked = Timed(valid & live, compared, pulse=True).registered(m)
        m.d.comb += [
            new.slot.eq(label.slot),
            new.parity.eq(label.parity),
            new.mark.best.eq(Mux(improved, place, best_place)),
            new.mark.improved.eq(improved),
            self.marks.payload.eq(registered(m, new)),
            self.marks.valid.eq(marked.value),
        ]

        running = Outcome.signal(machine, reset_less=True)
        best = running.best
        with m.If(valid & (opens | (score.key < best.score.key))):
            m.d.sync += [best.score.eq(score), best.place.eq(place), best.slot.eq(label.slot)]
        with m.If(valid):
            m.d.sync += [running.round.eq(label.round), running.scattered.eq(scattered)]
            m.d.sync += running.owner_improved.eq(running.owner_improved & ~opens | owns & improved)

        closing = Timed(self.scores.valid & arriving.closing, 0, pulse=True)
        closing = closing.registered(m, marked.cycle)
        copies = int(machine.rounds > 1)  # the next round may follow at once
        closed = closing.registered(m, copies)
        m.d.comb += [
            self.outcome.eq(registered(m, running, copies, en=closing.value)),
            self.closed.eq(closed.value),
        ]

        even, odd = (label.slot == witness_location(machine, turn).slot for turn in (0, 1))
        witness = registered(m, best_key, en=valid & live & Mux(label.parity, odd, even))
        m.d.comb += self.witness.eq(witness)
        return PersonalTiming(marked.cycle, closed.cycle)

    def _read_state(self, m: Module, label: channels.Score) -> tuple[Value, Value]:
        """Whether this swarm's state made it scatter, and whether this particle owned its `g`."""
        machine, fields, new = self._machine, self._logic.swarm_state, self.swarm_state.payload
        if not (fields or self._logic.private_state):
            return Const(0), Const(0)
        states = Ram(m, "swarm_states", new.state.shape(), machine.rounds, machine.depth)
        states.write(self.swarm_state.valid, new.round, new.state)
        state: channels.SwarmState = states.read(self.scores.payload.round)
        owns = state.owner_member == self._part % machine.group_size
        owns &= state.owner_slot == label.slot
        return state["scatter"] if "scatter" in fields else Const(0), owns
