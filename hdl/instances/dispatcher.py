"""Deals instances out to the engines, and knows how many are finished in a row."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.logic import lowest, registered
from spso.spec.integers import index_width
from spso.spec.packets import COUNT_BITS, FLAG_BITS


def ticket_layout(slots: int) -> data.StructLayout:
    """What goes with an instance: the slot for its result, and the flaws of its packet."""
    return data.StructLayout({"slot": range(slots), "flaws": FLAG_BITS})


class Dispatcher(wiring.Component):
    """Gives each `offered` instance an engine, which is `occupied` until it is `released`.

    That is any free one, or with `tracks` each of so many in turn. `chosen` names it from `taken`
    until the next offer. A flawed instance takes its turn like any other.
    """

    offered: Signal
    flaws: Signal
    taken: Signal
    tracks: Signal
    rewind: Signal  # The next instance is of the first track.
    chosen: Signal
    occupied: Signal
    tickets: list[data.View]
    released: Signal
    finished: Signal  # This many instances have their results in place, as have all before them.
    delivered: Signal  # The slots of this many are free again.
    busy: Signal

    def __init__(self, engines: int, slots: int) -> None:
        self._engines, self._slots = engines, slots
        super().__init__(
            {
                "offered": In(1),
                "flaws": In(FLAG_BITS),
                "taken": Out(1),
                "tracks": In(range(engines + 1)),
                "rewind": In(1),
                "chosen": Out(engines),
                "occupied": Out(engines),
                "tickets": Out(ticket_layout(slots)).array(engines),
                "released": In(engines),
                "finished": Out(COUNT_BITS),
                "delivered": In(COUNT_BITS),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, bits = Module(), index_width(self._slots)
        dispatched, track = Signal(COUNT_BITS), Signal(range(self._engines))
        # The next offer comes several clocks after `taken`, so these may lag.
        has_slot = registered(m, ~(dispatched - self.delivered)[bits])
        allowed = Cat((self.tracks == 0) | (track == each) for each in range(self._engines))
        free = registered(m, allowed & ~self.occupied)

        takes = self.offered & ~self.taken & has_slot & free.any()
        m.d.sync += self.taken.eq(takes)
        m.d.sync += self.occupied.eq(
            self.occupied & ~self.released | Mux(self.taken, self.chosen, 0)
        )
        with m.If(takes):
            m.d.sync += self.chosen.eq(lowest(free))
        with m.If(self.taken):
            m.d.sync += dispatched.eq(dispatched + 1)
            m.d.sync += track.eq(Mux(track + 1 >= self.tracks, 0, track + 1))
        with m.If(self.rewind):
            m.d.sync += track.eq(0)
        for engine, ticket in enumerate(self.tickets):
            with m.If(self.taken & self.chosen[engine]):
                m.d.sync += [ticket.slot.eq(dispatched), ticket.flaws.eq(self.flaws)]

        holders = Cat(ticket.slot == self.finished[:bits] for ticket in self.tickets)
        m.d.comb += self.busy.eq(self.finished != dispatched)
        advances = Signal()
        m.d.sync += advances.eq(self.busy & ~advances & ~(holders & self.occupied).any())
        m.d.sync += self.finished.eq(self.finished + advances)
        return m
