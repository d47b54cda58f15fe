"""Instances that a host writes ahead of time, as changes to the data before."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from spso.hdl.instances.intake import Intake
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.ports import WritePort, write_port
from spso.hdl.primitives.ram import Ram
from spso.spec.packets import BURST_ADDRESS_BITS, BURST_LENGTH_BITS, COUNT_BITS
from spso.spec.registers import RegisterMap

_HEADER = data.StructLayout({"address": BURST_ADDRESS_BITS, "length": BURST_LENGTH_BITS, "last": 1})


class Ring(Intake):
    """Carries out the bursts among the words that are `queued` and not yet `consumed`."""

    words: WritePort
    queued: Signal
    consumed: Signal

    def __init__(self, registers: RegisterMap) -> None:
        self._size, self._depth = registers.queue.ring_words, registers.machine.depth
        members = {"queued": In(COUNT_BITS), "consumed": Out(COUNT_BITS)}
        super().__init__(registers["data"].words, members | {"words": In(write_port(self._size))})

    def elaborate(self, platform: Any) -> Module:
        m, write = Module(), self.write
        ram = Ram(m, "ring", 32, self._size, self._depth)
        ram.write(self.words.en, self.words.addr, self.words.data)
        word = ram.read(self.consumed)
        header: Any = _HEADER(word)
        left, last = Signal(BURST_LENGTH_BITS), Signal()
        m.d.comb += write.data.eq(word)

        with m.FSM() as fsm:
            with m.State("idle"):
                with m.If(last & (left == 0)):
                    m.next = "offer"
                with m.Elif((self.queued != self.consumed) & ~self.blocked):
                    m.next = "ask"
            # A request that is repeated may write the very word that is being read.
            asks = fsm.ongoing("ask") & ~self.words.en
            arrived = delayed(m, asks, ram.latency, reset=True)
            with m.State("ask"), m.If(asks):
                m.next = "read"
            with m.State("read"), m.If(arrived):
                m.d.sync += self.consumed.eq(self.consumed + 1)
                with m.If(left == 0):
                    m.d.sync += [write.addr.eq(header.address), left.eq(header.length)]
                    m.d.sync += last.eq(header.last)
                with m.Else():
                    m.d.comb += write.en.eq(1)
                    m.d.sync += [write.addr.eq(write.addr + 1), left.eq(left - 1)]
                m.next = "idle"
            with m.State("offer"), m.If(self.taken):
                m.d.sync += last.eq(0)
                m.next = "idle"
        m.d.comb += [
            self.busy.eq(~fsm.ongoing("idle") | last | (self.queued != self.consumed)),
            self.whole.eq(fsm.ongoing("offer")),
        ]
        return m
