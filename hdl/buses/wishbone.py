"""Wishbone to the word bus."""

from typing import Any, Protocol

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.word import WordBus, word_bus
from spso.hdl.primitives.ports import Port


class Wishbone(Port, Protocol):
    cyc: Signal
    stb: Signal
    we: Signal
    adr: Signal
    sel: Signal
    dat_w: Signal
    dat_r: Signal
    ack: Signal
    err: Signal


class WishboneBridge(wiring.Component):
    """A Wishbone B4 classic slave, 32 bits wide, with word addresses.

    A refused access, or a write of part of a word, ends with `err`. An access that its master
    abandons may still be carried out, but its reply never ends a later one.
    """

    wb: Wishbone
    bus: WordBus

    def __init__(self, address_width: int) -> None:
        wb = {"cyc": Out(1), "stb": Out(1), "we": Out(1), "adr": Out(address_width), "sel": Out(4)}
        wb |= {"dat_w": Out(32), "dat_r": In(32), "ack": In(1), "err": In(1)}
        super().__init__({"wb": In(wiring.Signature(wb)), "bus": Out(word_bus(address_width))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        wb, bus = self.wb, self.bus
        asked = wb.cyc & wb.stb
        word, wanted = Signal(32, reset_less=True), Signal()
        accepted, refused = Signal(), Signal()
        m.d.sync += [bus.en.eq(0), wanted.eq(wanted & asked), accepted.eq(0), refused.eq(0)]
        m.d.comb += [
            bus.w_data.eq(word),
            wb.dat_r.eq(bus.r_data),
            wb.ack.eq(accepted & asked),
            wb.err.eq(refused & asked),
        ]

        with m.FSM():
            with m.State("idle"):
                m.d.sync += [bus.write.eq(wb.we), bus.addr.eq(wb.adr), word.eq(wb.dat_w)]
                with m.If(asked & wb.we & ~wb.sel.all()):
                    m.d.sync += refused.eq(1)
                    m.next = "reply"
                with m.Elif(asked):
                    m.d.sync += [bus.en.eq(1), wanted.eq(1)]
                    m.next = "access"
            with m.State("access"), m.If(bus.ack):
                with m.If(wanted & asked):
                    m.d.sync += [accepted.eq(~bus.error), refused.eq(bus.error)]
                m.next = "reply"
            with m.State("reply"):
                m.next = "idle"
        return m
