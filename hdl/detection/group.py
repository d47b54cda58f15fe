"""Group bests: decides each swarm's `g` and its next state, and copies `g` out of its owner."""

from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from spso.hdl.detection import allowance
from spso.hdl.detection.exchange import NewKey
from spso.hdl.detection.personal import Candidate, Outcome
from spso.hdl.detection.rank import RankedScore, key_width
from spso.hdl.detection.tournament import tournament
from spso.hdl.detection.update import SwarmUpdate
from spso.hdl.methods.interface import MethodLogic
from spso.hdl.primitives import channels
from spso.hdl.primitives.channels import Channel, SwarmState, channel
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.dry_run import TimedComponent
from spso.hdl.primitives.logic import registered, select
from spso.hdl.primitives.ram import Ram, spare_stage
from spso.hdl.primitives.timeline import Timed


class GroupTiming(NamedTuple):
    winner: int  # clocks from `closed` until the winner is compared with `g`
    state: int  # and until the new state is sent
    readback: int  # from `row_address` to `word`, less the time within the part


class GroupBest(TimedComponent[GroupTiming]):
    """Serves the swarms of one group of parts, whose `outcomes` stand still from `closed`.

    `winner` is the best new score of the round. `word` streams the point that has it, as
    `row_address` asks for its coordinates and `copying` names those that arrive.
    """

    closed: Signal
    outcomes: list[Outcome]
    iteration_state: data.View
    iterations: Signal
    relaxing: Signal  # the round had an allowance, or scattered
    row_address: Signal
    copying: Channel[Signal]
    readback: channels.Readback
    readback_words: list[Signal]
    winner: RankedScore
    word: Signal
    swarm_state: Channel[channels.NewState]
    group_best: Channel[channels.NewBest]
    new_key: Channel[NewKey]

    def __init__(self, logic: MethodLogic) -> None:
        self._logic = logic
        self._machine = machine = logic.machine
        variables = machine.search.variables
        super().__init__(
            {
                "closed": In(1),
                "outcomes": In(Outcome.layout(machine)).array(machine.group_size),
                "iteration_state": In(data.StructLayout(dict(logic.iteration_state))),
                "iterations": In(32),
                "relaxing": Out(1),
                "row_address": In(range(variables * machine.slots)),
                "copying": In(stream.Signature(range(variables), always_ready=True)),
                "readback": Out(channels.Readback.layout(machine)),
                "readback_words": In(32).array(machine.group_size),
                "winner": Out(RankedScore.layout(machine)),
                "word": Out(32),
                "swarm_state": Out(logic.state_channel),
                "group_best": Out(channel(channels.NewBest, machine)),
                "new_key": Out(channel(NewKey, machine)),
            }
        )

    def build(self, m: Module) -> GroupTiming:
        machine, outcome = self._machine, self.outcomes[0]
        candidates = [each.best for each in self.outcomes]
        winner, member = tournament(m, candidates, lambda each: Cat(each.slot, each.score.key))
        key = winner.map(lambda winner: winner.score.key)
        entry = winner.map(lambda winner: winner.score)
        if machine.search.relaxes:
            entry = entry.map(lambda score: allowance.strictly(m, machine, score)).registered(m)
        m.d.comb += self.winner.eq(entry.value)

        new_key = self.new_key.payload
        last_key = self._record(m, "keys", key_width(machine), self.new_key.valid, new_key.key)
        compared = max(entry.cycle, last_key.cycle)
        is_better = outcome.scattered | (key.value < last_key.value) | machine.search.relaxes
        wins = Timed(is_better, compared).registered(m, en=self._after(m, compared))
        m.d.comb += [
            self.new_key.valid.eq(self._after(m, wins.cycle) & wins.value),
            new_key.round.eq(outcome.round),
            new_key.key.eq(key.value),
        ]
        state = self._update_state(m, key, wins, member, winner.value.slot)
        return GroupTiming(compared, state, self._copy(m, winner.value, member, wins.value))

    def _update_state(self, m: Module, key: Timed, wins: Timed, member: Value, slot: Value) -> int:
        """Returns the cycle on which the new state is sent."""
        logic, outcome = self._logic, self.outcomes[0]
        new = SwarmState.signal(self._machine, **logic.swarm_state, **logic.private_state)
        settled = Signal()
        last = self._record(m, "states", new.shape(), settled, new)
        improved = Timed(Cat(each.owner_improved for each in self.outcomes).any(), 0).registered(m)
        update = SwarmUpdate(m, last, Timed(outcome.scattered, 0), key, wins, improved)
        fields = dict(logic.update(update))
        names = [*logic.swarm_state, *logic.private_state]
        if self._machine.search.relaxes:
            fields |= (own := self._update_allowance(m, last))
            names += own
        cycle = max(each.cycle for each in (wins, *fields.values()))
        m.d.comb += [
            new.owner_member.eq(Mux(wins.value, member, last.value.owner_member)),
            new.owner_slot.eq(Mux(wins.value, slot, last.value.owner_slot)),
            *(new[name].eq(fields[name].value) for name in names),
            settled.eq(self._after(m, cycle)),
        ]

        sent = self.swarm_state.payload
        for name, _ in sent.state.shape():
            source = self.iteration_state if name in logic.iteration_state else new
            m.d.comb += sent.state[name].eq(registered(m, source[name]))
        valid = Timed(settled, cycle, pulse=True).registered(m)
        m.d.comb += [sent.round.eq(outcome.round), self.swarm_state.valid.eq(valid.value)]
        return valid.cycle

    def _update_allowance(self, m: Module, last: Timed) -> dict[str, Timed]:
        machine = self._machine
        outcome = self.outcomes[(machine.search.particles - 1) % machine.group_size]
        relaxing = outcome.scattered | last.value.allowance.any()
        m.d.comb += self.relaxing.eq(registered(m, relaxing, en=self._after(m, last.cycle)))
        return allowance.next_state(m, machine, last, outcome, self.iterations)

    def _copy(self, m: Module, winner: Candidate, member: Value, wins: Value) -> int:
        """Returns the clocks that it adds on the way to the part and back."""
        stage = spare_stage(self._machine.depth)
        where = channels.Readback.signal(self._machine)
        m.d.comb += [where.place.eq(winner.place), where.address.eq(self.row_address + winner.slot)]
        asked = Timed(where, 0).registered(m, stage)
        word = Timed(select(member, self.readback_words), asked.cycle).registered(m, stage)
        copy = self.group_best.payload
        m.d.comb += [
            self.readback.eq(asked.value),
            self.word.eq(word.value),
            self.group_best.valid.eq(self.copying.valid & wins),
            copy.coordinate.eq(self.copying.payload),
            copy.round.eq(self.outcomes[0].round),
            copy.g.eq(self.word),
        ]
        return word.cycle

    def _after(self, m: Module, cycle: int) -> Value:
        return delayed(m, self.closed, cycle, reset=True)

    def _record(self, m: Module, name: str, shape: Any, en: Value, value: Any) -> Timed:
        """What was last written for the swarm of this round."""
        machine, round_ = self._machine, self.outcomes[0].round
        if machine.rounds == 1:
            return Timed(registered(m, value, en=en), 0)
        table = Ram(m, name, shape, machine.rounds, machine.depth)
        table.write(en, round_, value)
        return Timed(table.read(round_), table.latency)
