"""Walks all parts through the swarms, in lockstep."""

from dataclasses import dataclass
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives import channels
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import following, narrowed, registered, times
from spso.hdl.primitives.ram import spare_stage
from spso.spec.draws import STIRS
from spso.spec.machine import Machine


@dataclass(frozen=True)
class Batching:
    """A round is `batches` batches of `lanes` particles. Any beyond its own are padding.

    If the machine has several `rounds_per_batch`, a round is one batch's worth of `lanes`, and
    those of the rounds that go together lie side by side in each row.
    """

    lanes: int
    batches: int

    def in_iteration(self, machine: Machine) -> int:
        return self.batches * machine.rounds // machine.rounds_per_batch


def token_latency(machine: Machine) -> int:
    """Clocks from the launch of a batch to its first beat."""
    return 1 + 2 * spare_stage(machine.depth)


class Sequencer(wiring.Component):
    """Emits one beat for each coordinate of each lane of a batch, lanes innermost.

    After a reset it makes one pass to seed the generators, then one for each iteration. A round
    needs a credit, which the detection unit returns when that round's bests are in place. A batch
    is launched when the evaluators are `ready`, on a multiple of the beat. While nothing is
    launched, the beat points at `peek` and is not valid.
    """

    active: Signal
    credits: Signal
    ready: Signal
    admit: Signal
    peek: Any
    beat: Any

    def __init__(self, machine: Machine, batching: Batching) -> None:
        self._machine, self._batching = machine, batching
        place = {
            "coordinate": range(machine.search.variables),
            "local": range(machine.slots_per_round),
            "round": range(machine.rounds),
        }
        super().__init__(
            {
                "active": In(1),
                "credits": In(range(machine.rounds + 1)),
                "ready": In(1),
                "admit": Out(1),
                "peek": In(data.StructLayout(place)),
                "beat": Out(channels.beats(machine)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        machine, lanes, batches = self._machine, self._batching.lanes, self._batching.batches
        variables, together = machine.search.variables, machine.rounds_per_batch

        phase = Signal(range(machine.beat))
        m.d.sync += phase.eq(following(phase, machine.beat))
        tick = phase == 0

        pass_layout = {"stirring": 1, "first": 1, "parity": 1, "round": range(machine.rounds)}
        upcoming = Signal(data.StructLayout(pass_layout), init={"stirring": 1, "first": 1})
        current: Any = Signal(upcoming.shape(), reset_less=True)
        batch = Signal(range(batches))
        credits = Signal(range(machine.rounds + 1), init=machine.rounds)
        streaming, free = Signal(), Signal(init=1)
        lane = Signal(range(lanes), reset_less=True)
        local = Signal(range(lanes * batches), reset_less=True)
        coordinate = Signal(range(max(variables, STIRS)), reset_less=True)
        last_row = coordinate == Mux(current.stirring, STIRS - 1, variables - 1)
        side = Signal(range(together), reset_less=True)  # which of the batch's rounds
        last_side = side == together - 1
        if lanes > 1:
            penultimate = last_row & last_side & (lane == lanes - 2)
        else:
            penultimate = coordinate == Mux(current.stirring, STIRS - 2, variables - 2)

        opens_round = (batch == 0) & ~upcoming.stirring
        launch = self.active & tick & free & (upcoming.stirring | self.ready)
        launch &= ~opens_round | (credits >= together)
        m.d.comb += self.admit.eq(launch & ~upcoming.stirring)
        m.d.sync += credits.eq(credits + self.credits - Mux(launch & opens_round, together, 0))

        with m.If(launch):
            m.d.sync += batch.eq(following(batch, batches))
            with m.If(batch == batches - 1):
                m.d.sync += upcoming.round.eq(upcoming.round + together)
                with m.If(upcoming.round == machine.rounds - together):
                    m.d.sync += [
                        upcoming.round.eq(0),
                        upcoming.stirring.eq(0),
                        upcoming.first.eq(upcoming.stirring),
                        upcoming.parity.eq(~upcoming.parity),
                    ]

        with m.If(tick & free):
            m.d.sync += [streaming.eq(launch), current.eq(upcoming), lane.eq(0), coordinate.eq(0)]
            m.d.sync += [local.eq(times(batch, lanes)), side.eq(0)]
            m.d.sync += free.eq(~launch | (~upcoming.stirring & (lanes * variables == 1)))
        with m.Elif(tick):
            wraps = lane == lanes - 1
            m.d.sync += [
                lane.eq(following(lane, lanes)),
                local.eq(Mux(wraps, local - (lanes - 1), local + 1)),
                coordinate.eq(coordinate + (wraps & last_side)),
                free.eq(penultimate),
            ]
            with m.If(wraps):
                m.d.sync += side.eq(following(side, together))
                m.d.sync += current.round.eq(current.round + Mux(last_side, 1 - together, 1))

        valid = streaming & (phase == 1 % machine.beat)
        self._emit(m, valid, streaming, current, local, coordinate, last_row)
        return m

    def _emit(
        self,
        m: Module,
        valid: Any,
        streaming: Any,
        current: Any,
        local: Any,
        row: Any,
        last_row: Any,
    ) -> None:
        """Turns the counters into addresses."""
        machine, stage = self._machine, spare_stage(self._machine.depth)
        peeking = ~streaming if machine.traceable else 0
        turn = Mux(peeking, self.peek.round, current.round)
        particle = Mux(peeking, self.peek.local, local)
        coordinate = narrowed(Mux(peeking, self.peek.coordinate, row), machine.search.variables)

        draft: Any = Signal(self.beat.payload.shape())
        m.d.comb += [
            draft.stirring.eq(current.stirring),
            draft.first.eq(current.first),
            draft.parity.eq(current.parity),
            draft.padding.eq(local >= machine.slots_per_round),
            draft.first_row.eq(row == 0),
            draft.last_row.eq(last_row),
            draft.round.eq(turn),
            draft.local.eq(particle),
            draft.slot.eq(times(turn, machine.slots_per_round) + particle),
            draft.coordinate.eq(coordinate),
            draft.row.eq(times(coordinate, machine.slots)),
        ]
        draft = registered(m, draft, stage)
        whole: Any = Signal(draft.shape())
        m.d.comb += [whole.eq(draft), whole.address.eq(draft.row + draft.slot)]
        m.d.comb += [
            self.beat.payload.eq(registered(m, whole, stage)),
            self.beat.valid.eq(delayed(m, valid, 2 * stage, reset=True)),
        ]
