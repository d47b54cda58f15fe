"""Personal bests: the detection unit's slice for one part."""

from typing import Annotated, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.allowance import RANKING, PlainScore, relaxed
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
    # For an allowance: whether the iteration is the first, and the last particle's violation.
    first: Annotated[Signal, lambda machine: int(machine.search.relaxes)]
    last_violation: Annotated[Signal, lambda machine: 31 * machine.search.relaxes]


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
                "witness": Out(key_width(logic.machine) * logic.machine.has_tol),
            }
        )

    def build(self, m: Module) -> PersonalTiming:
        machine, arriving, relaxes = (
            self._machine,
            self.scores.payload,
            self._machine.search.relaxes,
        )
        shape = PlainScore.layout(machine) if relaxes else key_width(machine)
        bests = Ram(m, "keys", shape, machine.slots, machine.depth)
        places = Ram(m, "places", 1, machine.slots, machine.depth)

        # A plain score is ranked in the last clock of the time that its particle's best takes to
        # read. Under an allowance, both are ranked after that.
        ranking = RANKING * relaxes
        near: channels.Score = delayed(m, arriving, bests.latency - 1)
        live = near.local < machine.particles_of(self._part)
        live &= near.round < machine.rounds_of(self._part)
        read: channels.Score = registered(m, near)
        scatters, owns, allowance = self._read_state(m, read)
        scattered, kept = read.first | scatters, bests.read(arriving.slot)
        if relaxes:
            allowed, is_live = Mux(scattered, 0, allowance), registered(m, live)
            score, best = (relaxed(m, machine, each, allowed, is_live) for each in (read, kept))
            best_key, word = best.key, Cat(score.value, score.violation)
        else:
            score = best = registered(m, encode(m, machine, near.value, near.violation, live))
            best_key, word = kept, score.key
        label: channels.Score = delayed(m, read, ranking)
        scattered, owns, best_place = (
            delayed(m, each, ranking) for each in (scattered, owns, places.read(arriving.slot))
        )
        live, opens = (delayed(m, each, 1 + ranking) for each in (live, near.local == 0))
        compared = bests.latency + ranking
        valid = delayed(m, self.scores.valid & ~arriving.of_probe, compared, reset=True)

        improved = scattered | (score.key < best_key) | (not machine.search.traits.keeps_bests)
        place = ~best_place & ~label.first  # where the move put this point
        # The comparison leaves no time to write, and the next read is an iteration away.
        write = valid & live & improved, label.slot, word, place
        stores, slot, word, new_place = (
            registered(m, w, spare_stage(machine.depth)) for w in write
        )
        bests.write(stores, slot, word)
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

        # Under an allowance the personal bests compete, since an old one may have become the best.
        entry = Outcome.signal(machine)
        m.d.comb += [
            entry.best.score.eq(Mux(improved, score, best) if relaxes else score),
            entry.best.place.eq(new.mark.best if relaxes else place),
            entry.best.slot.eq(label.slot),
            entry.round.eq(label.round),
            entry.scattered.eq(scattered),
            entry.owner_improved.eq(owns & improved),
            entry.first.eq(label.first),
            entry.last_violation.eq(label.violation),
        ]
        late = int(relaxes)
        entered = Timed(valid, compared, pulse=True).registered(m, late)
        closed = self._gather(m, entered, *(registered(m, w, late) for w in (entry, opens, live)))

        if machine.has_tol:
            even, odd = (label.slot == witness_location(machine, turn).slot for turn in (0, 1))
            witness = registered(m, best_key, en=valid & live & Mux(label.parity, odd, even))
            m.d.comb += self.witness.eq(witness)
        return PersonalTiming(marked.cycle, closed)

    def _gather(self, m: Module, valid: Timed, entry: Outcome, opens: Value, live: Value) -> int:
        """Joins the entries of a round into its outcome. Returns the cycle of `closed`."""
        machine = self._machine
        running = Outcome.signal(machine, reset_less=True)
        with m.If(valid.value & (opens | (entry.best.score.key < running.best.score.key))):
            m.d.sync += running.best.eq(entry.best)
        with m.If(valid.value):
            m.d.sync += [
                running.round.eq(entry.round),
                running.scattered.eq(entry.scattered),
                running.first.eq(entry.first),
                running.owner_improved.eq(running.owner_improved & ~opens | entry.owner_improved),
            ]
        with m.If(valid.value & live):
            m.d.sync += running.last_violation.eq(entry.last_violation)

        closing = Timed(self.scores.valid & self.scores.payload.closing, 0, pulse=True)
        closing = closing.registered(m, valid.cycle + 1)
        copies = int(machine.rounds > 1)  # the next round may follow at once
        closed = closing.registered(m, copies)
        m.d.comb += [
            self.outcome.eq(registered(m, running, copies, en=closing.value)),
            self.closed.eq(closed.value),
        ]
        return closed.cycle

    def _read_state(self, m: Module, label: channels.Score) -> tuple[Value, Value, Value]:
        """Whether the swarm was to scatter, whether this particle owned `g`, and the allowance."""
        machine, fields, new = self._machine, self._logic.swarm_state, self.swarm_state.payload
        if not (fields or self._logic.private_state or machine.search.relaxes):
            return Const(0), Const(0), Const(0)
        states = Ram(m, "swarm_states", new.state.shape(), machine.rounds, machine.depth)
        states.write(self.swarm_state.valid, new.round, new.state)
        state: channels.SwarmState = states.read(self.scores.payload.round)
        owns = state.owner_member == self._part % machine.group_size
        owns &= state.owner_slot == label.slot
        return state["scatter"] if "scatter" in fields else Const(0), owns, state.allowance
