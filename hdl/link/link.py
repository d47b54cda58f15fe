"""From a serial line to the word bus."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.word import WordBus, word_bus
from spso.hdl.link.crc import RunningCrc
from spso.hdl.link.inbox import Inbox
from spso.hdl.link.interpreter import Interpreter
from spso.hdl.link.uart import UartReceiver, UartTransmitter
from spso.spec.link import ADDRESS_BITS, PHASE_BITS
from spso.spec.machine import Depth
from spso.support.errors import Error

SLOWEST_BUS = 25  # clocks from `en` to `ack`; any more, and the line could overtake the writes


class Link(wiring.Component):
    """Answers a host's requests. Nothing reaches `bus` until its frame's CRC has been checked."""

    bus: WordBus
    bit_step: Signal  # from `spec.link.bit_step`
    rx: Signal
    tx: Signal

    def __init__(self, address_width: int, depth: Depth) -> None:
        if address_width > ADDRESS_BITS:
            raise Error("this core has more registers than the link can reach; use fewer particles")
        self._depth = depth
        super().__init__(
            {
                "bus": Out(word_bus(address_width)),
                "bit_step": In(PHASE_BITS),
                "rx": In(1, init=1),
                "tx": Out(1, init=1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.receiver = receiver = UartReceiver()
        m.submodules.transmitter = transmitter = UartTransmitter()
        m.submodules.crc = crc = RunningCrc()
        m.submodules.inbox = inbox = Inbox(self._depth)
        m.submodules.interpreter = interpreter = Interpreter(len(self.bus.addr), inbox.latency)
        wiring.connect(m, interpreter.bus, wiring.flipped(self.bus))

        check = crc.check ^ interpreter.fault  # a fault shows as an inverted CRC
        word_bit = interpreter.byte.bit_select(transmitter.index, 1)
        m.d.comb += [
            receiver.bit_step.eq(self.bit_step),
            receiver.rx.eq(self.rx),
            inbox.byte.eq(receiver.byte),
            inbox.byte_valid.eq(receiver.byte_valid),
            inbox.wrong_bit.eq(receiver.bit_valid & (receiver.bit != crc.check)),
            inbox.ready.eq(interpreter.idle),
            inbox.address.eq(interpreter.address),
            interpreter.start.eq(inbox.accepted),
            interpreter.body.eq(inbox.body),
            interpreter.hurry.eq(receiver.byte_valid),
            interpreter.abandon.eq(inbox.receiving),
            interpreter.byte_sent.eq(transmitter.byte_sent),
            transmitter.bit_step.eq(self.bit_step),
            transmitter.valid.eq(interpreter.sending | interpreter.checking),
            transmitter.bit.eq(Mux(interpreter.checking, check, word_bit)),
            self.tx.eq(transmitter.tx),
            crc.restart.eq(inbox.restart),
        ]
        with m.If(inbox.receiving):
            m.d.comb += crc.en.eq(receiver.bit_valid)
            m.d.comb += [crc.bit.eq(receiver.bit), crc.checking.eq(inbox.checking)]
        with m.Else():
            m.d.comb += crc.en.eq(transmitter.bit_sent)
            m.d.comb += [crc.bit.eq(transmitter.tx), crc.checking.eq(interpreter.checking)]
        return m
