"""Walks all parts through the swarms, in lockstep."""

from dataclasses import dataclass
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.channels import Beat, Channel, channel
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.dry_run import TimedComponent
from spso.hdl.primitives.logic import following, narrowed, registered, times
from spso.hdl.primitives.ports import TraceAddress
from spso.hdl.primitives.ram import spare_stage
from spso.hdl.primitives.timeline import Timed
from spso.spec.draws import SEEDING_STEPS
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


class Sequencer(TimedComponent[int]):
    """Emits one beat for each coordinate of each lane of a batch, lanes innermost.

    After a reset it makes one pass to seed the generators, then one for each iteration. A round
    needs a credit, which the detection unit returns when that round's bests are in place. A batch
    is launched when the evaluators are `ready`, on a multiple of the beat. While nothing is
    launched, the beat points at `peek` and is not valid.

    Its timing is the clocks from the launch of a batch to its first beat.
    """

    active: Signal
    credits: Signal
    ready: Signal
    admit: Signal
    peek: TraceAddress
    warm: Signal
    shift: Signal
    beat: Channel[Beat]

    def __init__(self, machine: Machine, batching: Batching) -> None:
        self._machine, self._batching = machine, batching
        super().__init__(
            {
                "active": In(1),
                "credits": In(range(machine.rounds + 1)),
                "ready": In(1),
                "admit": Out(1),
                "peek": In(TraceAddress.layout(machine)),
                "warm": In(int(machine.warm)),
                "shift": In(range(machine.search.variables * machine.warm)),
                "beat": Out(channel(Beat, machine)),
            }
        )

    def build(self, m: Module) -> int:
        machine, lanes, batches = self._machine, self._batching.lanes, self._batching.batches
        variables, together = machine.search.variables, machine.rounds_per_batch

        phase = Signal(range(machine.beat))
        m.d.sync += phase.eq(following(phase, machine.beat))
        tick = phase == 0

        pass_layout = {"seeding": 1, "first": 1, "parity": 1, "round": range(machine.rounds)}
        upcoming = Signal(data.StructLayout(pass_layout), init={"seeding": 1, "first": 1})
        current: Any = Signal(upcoming.shape(), reset_less=True)
        batch = Signal(range(batches))
        credits = Signal(range(machine.rounds + 1), init=machine.rounds)
        streaming, free = Signal(), Signal(init=1)
        lane = Signal(range(lanes), reset_less=True)
        local = Signal(range(lanes * batches), reset_less=True)
        coordinate = Signal(range(max(variables, SEEDING_STEPS)), reset_less=True)
        last_row = coordinate == Mux(current.seeding, SEEDING_STEPS - 1, variables - 1)
        side = Signal(range(together), reset_less=True)  # which of the batch's rounds
        last_side = side == together - 1
        if lanes > 1:
            penultimate = last_row & last_side & (lane == lanes - 2)
        else:
            penultimate = coordinate == Mux(current.seeding, SEEDING_STEPS - 2, variables - 2)

        opens_round = (batch == 0) & ~upcoming.seeding
        launch = self.active & tick & free & (upcoming.seeding | self.ready)
        launch &= ~opens_round | (credits >= together)
        m.d.comb += self.admit.eq(launch & ~upcoming.seeding)
        m.d.sync += credits.eq(credits + self.credits - Mux(launch & opens_round, together, 0))

        with m.If(launch):
            m.d.sync += batch.eq(following(batch, batches))
            with m.If(batch == batches - 1):
                m.d.sync += upcoming.round.eq(upcoming.round + together)
                with m.If(upcoming.round == machine.rounds - together):
                    m.d.sync += [
                        upcoming.round.eq(0),
                        upcoming.seeding.eq(0),
                        upcoming.first.eq(upcoming.seeding),
                        upcoming.parity.eq(~upcoming.parity),
                    ]

        with m.If(tick & free):
            m.d.sync += [streaming.eq(launch), current.eq(upcoming), lane.eq(0), coordinate.eq(0)]
            m.d.sync += [local.eq(times(batch, lanes)), side.eq(0)]
            m.d.sync += free.eq(~launch | (~upcoming.seeding & (lanes * variables == 1)))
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
        beat = self._emit(m, streaming, current, local, coordinate, last_row)
        m.d.comb += self.beat.payload.eq(beat.value)
        m.d.comb += self.beat.valid.eq(delayed(m, valid, beat.cycle - 1, reset=True))
        return beat.cycle

    def _emit(
        self, m: Module, streaming: Value, current: Any, local: Value, row: Value, last_row: Value
    ) -> Timed:
        """Turns the counters, which follow a launch by a clock, into a beat with its addresses."""
        machine, stage = self._machine, spare_stage(self._machine.depth)
        peeking = ~streaming if machine.traceable else 0
        round_ = Mux(peeking, self.peek.round, current.round)
        particle = Mux(peeking, self.peek.local, local)
        coordinate = narrowed(Mux(peeking, self.peek.coordinate, row), machine.search.variables)

        draft, whole = Beat.signal(machine), Beat.signal(machine)
        m.d.comb += [
            draft.seeding.eq(current.seeding),
            draft.first.eq(current.first),
            draft.parity.eq(current.parity),
            draft.padding.eq(local >= machine.slots_per_round),
            draft.first_row.eq(row == 0),
            draft.last_row.eq(last_row),
            draft.peeking.eq(peeking),
            draft.round.eq(round_),
            draft.local.eq(particle),
            draft.slot.eq(times(round_, machine.slots_per_round) + particle),
            draft.coordinate.eq(coordinate),
            draft.row_address.eq(times(coordinate, machine.slots)),
        ]
        staged = Timed(draft, 1).registered(m, stage)
        m.d.comb += whole.eq(staged.value)
        m.d.comb += whole.address.eq(staged.value.row_address + staged.value.slot)
        if machine.warm:
            m.d.comb += draft.resumed.eq(current.first & self.warm)
            shifted = registered(m, machine.search.variables - self.shift)  # so many rows are
            shifts = registered(m, draft.resumed & streaming & (row < shifted), stage)
            offset = registered(m, times(self.shift, machine.slots))
            m.d.comb += [
                whole.source.eq(staged.value.coordinate + Mux(shifts, self.shift, 0)),
                whole.source_address.eq(
                    staged.value.row_address + staged.value.slot + Mux(shifts, offset, 0)
                ),
            ]
        return Timed(whole, staged.cycle).registered(m, stage)
