"""Group bests: decides each swarm's `g` and its next move, and copies `g` out of its owner."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.detection import hybrid
from spso.hdl.detection.personal import outcome_layout
from spso.hdl.detection.rank import score_layout
from spso.hdl.detection.timing import DetectionTiming
from spso.hdl.detection.tournament import tournament
from spso.hdl.primitives import channels
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import registered, select
from spso.hdl.primitives.ram import Ram, spare_stage
from spso.spec.machine import Machine


class GroupBest(wiring.Component):
    """Serves the swarms of one group of parts. Its times are those of `DetectionTiming`.

    `winner` is the best new score of the round, and `word` streams the point that has it.
    """

    closed: Signal
    outcomes: Any
    reach: Signal
    row: Signal
    copying: Any
    recall: Any
    recalled: Any
    winner: Any
    word: Signal
    advice: Any
    group_best: Any
    new_key: Any

    def __init__(self, machine: Machine, timing: DetectionTiming) -> None:
        self._machine, self._timing = machine, timing
        self._key = score_layout(machine)["key"].shape
        super().__init__(
            {
                "closed": In(1),
                "outcomes": In(outcome_layout(machine)).array(machine.group_size),
                "reach": In(channels.guidance(machine)["shrink"].shape),
                "row": In(range(machine.search.variables * machine.slots)),
                "copying": In(channels.channel(coordinate=range(machine.search.variables))),
                "recall": Out(channels.recall(machine)),
                "recalled": In(32).array(machine.group_size),
                "winner": Out(score_layout(machine)),
                "word": Out(32),
                "advice": Out(channels.advice(machine)),
                "group_best": Out(channels.group_bests(machine)),
                "new_key": Out(channels.channel(round=range(machine.rounds), key=self._key)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        machine, timing, outcome = self._machine, self._timing, self.outcomes[0]
        leaders = [each.leader for each in self.outcomes]
        winner, member = tournament(m, leaders, lambda each: Cat(each.slot, each.score.key))
        m.d.comb += self.winner.eq(winner.score)

        compared = delayed(m, self.closed, timing.group_winner, reset=True)
        decided = delayed(m, compared, 1, reset=True)
        wins = Signal(reset_less=True)
        key = self._record(m, "keys", decided & wins, winner.score.key)
        with m.If(compared):
            m.d.sync += wins.eq(outcome.fresh | (winner.score.key < key))
        news = self.new_key.payload
        m.d.comb += [news.round.eq(outcome.round), news.key.eq(winner.score.key)]
        m.d.comb += self.new_key.valid.eq(decided & wins)

        owner = Signal(channels.guidance(machine))
        m.d.comb += [owner.owner_member.eq(member), owner.owner_slot.eq(winner.slot)]
        self._advise(m, decided, wins, winner.score.key, owner)

        stage = spare_stage(machine.depth)
        where: Any = Signal(self.recall.shape())
        m.d.comb += [where.place.eq(winner.place), where.address.eq(self.row + winner.slot)]
        copy = self.group_best.payload
        m.d.comb += [
            self.recall.eq(registered(m, where, stage)),
            self.word.eq(registered(m, select(member, self.recalled), stage)),
            self.group_best.valid.eq(self.copying.valid & wins),
            copy.coordinate.eq(self.copying.payload.coordinate),
            copy.round.eq(outcome.round),
            copy.g.eq(self.word),
        ]
        return m

    def _advise(self, m: Module, decided: Value, wins: Value, key: Value, owner: Any) -> None:
        name, outcome = self._machine.search.method.name, self.outcomes[0]
        guidance: Any = Signal(owner.shape())
        due = delayed(m, decided, self._timing.advice - self._timing.group_winner - 2, reset=True)
        if name == "hybrid":
            state = Signal(hybrid.state_layout(owner.shape(), self._key))
            last = self._record(m, "states", due, state)
            won = registered(m, Cat(each.probe_won for each in self.outcomes).any())
            hybrid.steer(m, state, last, outcome.fresh, won, wins, key, owner)
            m.d.comb += guidance.eq(state.guidance)
        else:
            m.d.comb += [guidance.eq(owner), guidance.shrink.eq(self.reach)]
            due &= wins | (name == "salp")  # which has no use for the owner
        m.d.sync += self.advice.valid.eq(due)
        m.d.comb += [
            self.advice.payload.round.eq(outcome.round),
            self.advice.payload.guidance.eq(registered(m, guidance)),
        ]

    def _record(self, m: Module, name: str, en: Value, value: Any) -> Any:
        """What was last written for the swarm of this round."""
        machine, turn = self._machine, self.outcomes[0].round
        if machine.rounds == 1:
            return registered(m, value, en=en)
        table = Ram(m, name, value.shape(), machine.rounds, machine.depth)
        table.write(en, turn, value)
        return table.read(turn)
