"""Carries out the instructions of a frame on the word bus."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.word import WordBus, word_bus
from spso.hdl.primitives.delay import delayed
from spso.spec.link import ADDRESS_BITS, ATTENTION, COUNT_BITS, FRAME_WORDS, Flag

FLAGS = data.StructLayout({str(flag.name).lower(): 1 for flag in Flag})
INSTRUCTION = data.StructLayout({"address": ADDRESS_BITS, "count": COUNT_BITS, "flags": FLAGS})


class Interpreter(wiring.Component):
    """From `start`, reads a frame's `body`, which lags `address` by `latency` clocks.

    A write takes 9 clocks and the bus's own time. A read offers four bytes for `sending`, and the
    last one four more for `checking`. While `fault` is high, nothing is written or waited for.
    """

    bus: WordBus
    start: Signal
    idle: Signal
    address: Signal
    body: Signal
    hurry: Signal  # a pulse ends this frame's waits
    abandon: Signal  # drops the rest of the frame, at its next read
    sending: Signal
    checking: Signal
    byte: Signal
    byte_sent: Signal
    fault: Signal  # from a reset or a refused access, until a claim

    def __init__(self, address_width: int, latency: int) -> None:
        self._latency = latency
        super().__init__(
            {
                "bus": Out(word_bus(address_width)),
                "start": In(1),
                "idle": Out(1),
                "address": Out(range(4 * FRAME_WORDS)),
                "body": In(8),
                "hurry": In(1),
                "abandon": In(1),
                "sending": Out(1),
                "checking": Out(1),
                "byte": Out(8),
                "byte_sent": In(1),
                "fault": Out(1, init=1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus = self.bus
        word = Signal(32, reset_less=True)  # an instruction, or on its way to or from the bus
        address = Signal(len(bus.addr), reset_less=True)
        remaining = Signal(COUNT_BITS, reset_less=True)
        flags: Any = Signal(FLAGS, reset_less=True)
        wants_instruction, hurried = Signal(), Signal()
        bytes_sent = Signal(2, reset_less=True)
        word_sent = self.byte_sent & bytes_sent.all()

        fetching = Signal()
        arriving = delayed(m, fetching, self._latency)
        with m.If(arriving | (self.sending & self.byte_sent)):
            m.d.sync += word.eq(Cat(word[8:], self.body))
        with m.If(self.byte_sent):
            m.d.sync += bytes_sent.eq(bytes_sent + 1)
        with m.If(self.hurry):
            m.d.sync += hurried.eq(1)
        m.d.comb += [bus.addr.eq(address), bus.write.eq(flags.write), bus.w_data.eq(word)]
        m.d.comb += self.byte.eq(word)

        def go_on(writing: Any) -> None:
            with m.If(writing):
                m.next = "fetch"
            with m.Else():
                m.next = "access"

        with m.FSM():
            with m.State("idle"):
                m.d.comb += self.idle.eq(1)
                m.d.sync += [self.address.eq(0), wants_instruction.eq(1), hurried.eq(0)]
                with m.If(self.start):
                    m.next = "fetch"
            with m.State("fetch"):
                m.d.comb += fetching.eq(1)
                m.d.sync += self.address.eq(self.address + 1)
                with m.If(self.address[:2].all()):
                    m.next = "arrive"
            with m.State("arrive"):
                with m.If(~arriving):
                    with m.If(wants_instruction):
                        m.next = "decode"
                    with m.Elif(self.fault):
                        m.next = "advance"
                    with m.Else():
                        m.next = "access"
            with m.State("decode"):
                new: Any = INSTRUCTION(word)
                m.d.sync += [address.eq(new.address), remaining.eq(new.count), flags.eq(new.flags)]
                m.d.sync += wants_instruction.eq(0)
                with m.If(new.flags.claim):
                    m.d.sync += self.fault.eq(0)
                go_on(new.flags.write)
            with m.State("access"):
                m.d.comb += bus.en.eq(1)
                m.next = "acknowledge"
            with m.State("acknowledge"):
                with m.If(bus.ack):
                    m.next = "load"
            with m.State("load"):
                m.d.sync += [word.eq(bus.r_data), self.fault.eq(self.fault | bus.error)]
                with m.If(flags.write):
                    m.next = "advance"
                with m.Else():
                    m.next = "inspect"
            with m.State("inspect"):
                m.d.sync += bytes_sent.eq(0)
                with m.If(flags.wait & ~(word & int(ATTENTION)).any() & ~hurried & ~self.fault):
                    m.next = "access"
                with m.Else():
                    m.next = "send"
            with m.State("send"):
                m.d.comb += self.sending.eq(1)
                m.d.sync += flags.wait.eq(0)
                with m.If(self.abandon):
                    m.next = "idle"
                with m.Elif(word_sent):
                    m.next = "advance"
            with m.State("advance"):
                m.d.sync += [address.eq(address + 1), remaining.eq(remaining - 1)]
                with m.If(remaining[1:].any()):
                    go_on(flags.write)
                with m.Elif(~flags.last):
                    m.d.sync += wants_instruction.eq(1)
                    m.next = "fetch"
                with m.Elif(flags.write):
                    m.next = "idle"
                with m.Else():
                    m.next = "check"
            with m.State("check"):
                m.d.comb += self.checking.eq(1)
                with m.If(self.abandon | word_sent):
                    m.next = "idle"
        return m
