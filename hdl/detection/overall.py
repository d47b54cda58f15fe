"""The overall best, kept apart from the swarms, and the snapshot of it that the host reads."""

from typing import NamedTuple

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.rank import RankedScore, decode, key_width
from spso.hdl.detection.tournament import tournament
from spso.hdl.primitives.channels import Channel
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.dry_run import TimedComponent
from spso.hdl.primitives.logic import registered, select
from spso.hdl.primitives.ports import RESULT_WORDS, ReadPort, best_port
from spso.hdl.primitives.ram import Ram, spare_stage
from spso.hdl.primitives.timeline import Timed
from spso.spec.machine import Machine


class OverallTiming(NamedTuple):
    decided: int  # clocks from `closed` until it knows whether the best improves
    stored: int  # from `copying` to `stored`


class OverallBest(TimedComponent[OverallTiming]):
    """Keeps the best point in one of three banks: being written, published, or held for the host.

    The groups' `winners` stand still from `arrival` clocks after `closed`. `copying` numbers the
    words of a result as they stream by. The snapshot follows the published bank a clock behind,
    except while `hold` is high.
    """

    closed: Signal
    winners: list[RankedScore]
    words: list[Signal]
    copying: Channel[Signal]
    publish: Signal
    hold: Signal
    best: ReadPort[Signal]
    key: Signal
    stored: Channel[Signal]

    def __init__(self, machine: Machine, arrival: int) -> None:
        self._machine, self._arrival = machine, arrival
        self._length = length = machine.search.variables + RESULT_WORDS
        super().__init__(
            {
                "closed": In(1),
                "winners": In(RankedScore.layout(machine)).array(machine.groups),
                "words": In(32).array(machine.groups),
                "copying": In(stream.Signature(range(length), always_ready=True)),
                "publish": In(1),
                "hold": In(1),
                "best": In(best_port(machine)),
                "key": Out(key_width(machine)),
                "stored": Out(stream.Signature(32, always_ready=True)),
            }
        )

    def build(self, m: Module) -> OverallTiming:
        machine, stage = self._machine, spare_stage(self._machine.depth)
        winner, group = tournament(m, self.winners, lambda score: score.key, self._arrival)
        compared = Timed(self.closed, 0, pulse=True).registered(m, winner.cycle)
        decided = compared.registered(m)
        empty, improves, changed = Signal(init=1), Signal(), Signal()
        record: RankedScore = registered(m, winner.value, en=decided.value & improves)
        m.d.comb += self.key.eq(record.key)
        with m.If(compared.value):
            m.d.sync += [improves.eq(empty | (winner.value.key < record.key)), empty.eq(0)]

        index, variables = self.copying.payload, machine.search.variables
        value, violation = (registered(m, word, stage) for word in decode(machine, record))
        word = Mux(
            index < variables, select(group, self.words), Mux(index == variables, value, violation)
        )
        stores = Timed(self.copying.valid & improves, 0, pulse=True).registered(m, stage)
        m.d.comb += self.stored.valid.eq(stores.value)
        m.d.comb += self.stored.payload.eq(registered(m, word, stage))

        # A warm start reads the last run's bank.
        working, published, held = (Signal(2, init=i, reset_less=machine.warm) for i in (1, 0, 0))
        banks = Ram(m, "banks", 32, 4 * self._length, machine.depth)
        banks.write(stores.value, Cat(working, registered(m, index, stage)), self.stored.payload)
        next_held = Mux(self.hold, held, published)
        m.d.sync += [held.eq(next_held), changed.eq((changed | stores.value) & ~self.publish)]
        with m.If(self.publish & changed):
            m.d.sync += [published.eq(working), working.eq(3 - working - next_held)]
        m.d.comb += [
            self.best.data.eq(banks.read(Cat(held, self.best.addr))),
            self.best.valid.eq(delayed(m, self.best.en, banks.latency)),
        ]
        return OverallTiming(decided.cycle, stores.cycle)
