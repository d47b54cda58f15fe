"""The overall best, kept apart from the swarms, and the snapshot of it that the host reads."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.rank import decode, score_layout
from spso.hdl.detection.timing import RESULT_WORDS, DetectionTiming
from spso.hdl.detection.tournament import tournament
from spso.hdl.primitives import channels
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import registered, select
from spso.hdl.primitives.ports import read_port
from spso.hdl.primitives.ram import Ram, spare_stage
from spso.spec.machine import Machine


class OverallBest(wiring.Component):
    """Keeps the best point in one of three banks: being written, published, or held for the host.

    The snapshot follows the published bank a clock behind, except while `hold` is high.
    """

    closed: Signal
    winners: Any
    words: Any
    copying: Any
    publish: Signal
    hold: Signal
    best: Any
    key: Signal
    stored: Any

    def __init__(self, machine: Machine, timing: DetectionTiming) -> None:
        self._machine, self._timing = machine, timing
        self._length = length = machine.search.variables + RESULT_WORDS
        super().__init__(
            {
                "closed": In(1),
                "winners": In(score_layout(machine)).array(machine.groups),
                "words": In(32).array(machine.groups),
                "copying": In(channels.channel(index=range(length))),
                "publish": In(1),
                "hold": In(1),
                "best": In(read_port(range(length))),
                "key": Out(score_layout(machine)["key"].shape),
                "stored": Out(channels.channel(index=range(length), word=32)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        machine, stage = self._machine, spare_stage(self._machine.depth)
        winner, group = tournament(m, self.winners, lambda score: score.key)
        compared = delayed(m, self.closed, self._timing.overall_winner, reset=True)
        empty, improves, changed = Signal(init=1), Signal(), Signal()
        record = registered(m, winner, en=delayed(m, compared, 1, reset=True) & improves)
        m.d.comb += self.key.eq(record.key)
        with m.If(compared):
            m.d.sync += [improves.eq(empty | (winner.key < record.key)), empty.eq(0)]

        index, variables = self.copying.payload.index, machine.search.variables
        value, violation = (registered(m, word, stage) for word in decode(machine, record))
        word = Mux(
            index < variables, select(group, self.words), Mux(index == variables, value, violation)
        )
        stored = self.stored.payload
        m.d.comb += [
            self.stored.valid.eq(delayed(m, self.copying.valid & improves, stage, reset=True)),
            stored.index.eq(registered(m, index, stage)),
            stored.word.eq(registered(m, word, stage)),
        ]

        working, published, held = Signal(2, init=1), Signal(2), Signal(2)
        banks = Ram(m, "banks", 32, 4 * self._length, machine.depth)
        banks.write(self.stored.valid, Cat(working, stored.index), stored.word)
        next_held = Mux(self.hold, held, published)
        m.d.sync += [held.eq(next_held), changed.eq((changed | self.stored.valid) & ~self.publish)]
        with m.If(self.publish & changed):
            m.d.sync += [published.eq(working), working.eq(3 - working - next_held)]
        m.d.comb += [
            self.best.data.eq(banks.read(Cat(held, self.best.addr))),
            self.best.valid.eq(delayed(m, self.best.en, banks.latency)),
        ]
        return m
