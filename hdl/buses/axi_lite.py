"""AXI4-Lite to the word bus."""

from typing import Any, Protocol

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.word import WordBus, word_bus
from spso.hdl.primitives.ports import Port

OKAY, SLVERR = 0b00, 0b10


class AxiLite(Port, Protocol):
    awvalid: Signal
    awready: Signal
    awaddr: Signal
    wvalid: Signal
    wready: Signal
    wdata: Signal
    wstrb: Signal
    bvalid: Signal
    bready: Signal
    bresp: Signal
    arvalid: Signal
    arready: Signal
    araddr: Signal
    rvalid: Signal
    rready: Signal
    rdata: Signal
    rresp: Signal


class AxiLiteBridge(wiring.Component):
    """A subordinate with byte addresses. It serves one access at a time, alternating the kinds.

    A refused access, or a write of part of a word, gets SLVERR. A write of no bytes does nothing.
    No output depends on an input of the same clock.
    """

    s_axi: AxiLite
    bus: WordBus

    def __init__(self, address_width: int) -> None:
        address = Out(address_width + 2)
        axi = {"awvalid": Out(1), "awready": In(1), "awaddr": address}
        axi |= {"wvalid": Out(1), "wready": In(1), "wdata": Out(32), "wstrb": Out(4)}
        axi |= {"bvalid": In(1), "bready": Out(1), "bresp": In(2)}
        axi |= {"arvalid": Out(1), "arready": In(1), "araddr": address}
        axi |= {"rvalid": In(1), "rready": Out(1), "rdata": In(32), "rresp": In(2)}
        super().__init__({"s_axi": In(wiring.Signature(axi)), "bus": Out(word_bus(address_width))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        axi, bus = self.s_axi, self.bus
        word, refused = Signal(32, reset_less=True), Signal()
        m.d.sync += [bus.en.eq(0), axi.awready.eq(0), axi.arready.eq(0)]
        m.d.comb += [
            axi.wready.eq(axi.awready),
            axi.bresp.eq(Mux(refused, SLVERR, OKAY)),
            axi.rresp.eq(axi.bresp),
            axi.rdata.eq(bus.r_data),
            bus.w_data.eq(word),
        ]
        with m.If(axi.wready):
            m.d.sync += word.eq(axi.wdata)

        with m.FSM():
            with m.State("idle"):
                with m.If(axi.awvalid & axi.wvalid & ~(axi.arvalid & bus.write)):
                    m.d.sync += [axi.awready.eq(1), bus.write.eq(1)]
                    m.next = "take"
                with m.Elif(axi.arvalid):
                    m.d.sync += [axi.arready.eq(1), bus.write.eq(0)]
                    m.next = "take"
            with m.State("take"):
                m.d.sync += bus.addr.eq(Mux(bus.write, axi.awaddr, axi.araddr)[2:])
                with m.If(bus.write & ~axi.wstrb.all()):
                    m.d.sync += [axi.bvalid.eq(1), refused.eq(axi.wstrb.any())]
                    m.next = "respond"
                with m.Else():
                    m.d.sync += bus.en.eq(1)
                    m.next = "access"
            with m.State("access"), m.If(bus.ack):
                m.d.sync += [axi.bvalid.eq(bus.write), axi.rvalid.eq(~bus.write)]
                m.d.sync += refused.eq(bus.error)
                m.next = "respond"
            with m.State("respond"), m.If(Mux(bus.write, axi.bready, axi.rready)):
                m.d.sync += [axi.bvalid.eq(0), axi.rvalid.eq(0)]
                m.next = "idle"
        return m
