"""Instances that come in packets on one stream, and their results that leave on another."""

from collections.abc import Mapping
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.instances.intake import Intake, packet_stream
from spso.hdl.instances.walker import Walker
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import at_most, following, registered, select
from spso.hdl.primitives.ram import read_latency
from spso.spec.packets import COUNT_BITS, Ending
from spso.spec.registers import RegisterMap


class Unpacker(Intake):
    """A packet ends at its `last` word and nowhere else, so a bad one never shifts the next.

    It takes a word of a field on every clock. `lengths` are the buffer's.
    """

    packets: stream.Interface

    def __init__(self, registers: RegisterMap, lengths: Mapping[str, Value]) -> None:
        graph = registers.machine.search.graph
        assert graph
        self._limits, self._walker = list(registers.lengths.values()), Walker(graph, lengths)
        super().__init__(graph.layout.size, {"packets": In(packet_stream())})

    def elaborate(self, platform: Any) -> Module:
        m, packets, write = Module(), self.packets, self.write
        m.submodules.walker = walker = self._walker
        word = registered(m, packets.payload.data, en=packets.ready)
        m.d.sync += [write.en.eq(0), write.addr.eq(walker.address)]
        m.d.comb += write.data.eq(word)
        fits = [at_most(word, each.most) & ~at_most(word, each.least - 1) for each in self._limits]
        is_length = walker.segment < len(fits)
        allowed = registered(m, select(walker.segment, fits)) if fits else 0

        with m.FSM() as fsm:
            with m.State("idle"):
                m.d.comb += walker.start.eq(1)
                m.d.sync += self.flaws.eq(0)
                with m.If(packets.valid & ~self.blocked):
                    m.next = "take"
            with m.State("take"), m.If(walker.valid):
                m.d.comb += packets.ready.eq(1)
                with m.If(packets.valid & packets.payload.last):
                    m.d.sync += [
                        write.en.eq(~is_length),
                        self.flaws.eq(Mux(walker.last, 0, Ending.SHORT)),
                    ]
                    m.next = "offer"
                with m.Elif(packets.valid & is_length):
                    m.next = "judge"
                with m.Elif(packets.valid):
                    m.d.comb += walker.step.eq(1)
                    m.d.sync += write.en.eq(1)
                    with m.If(walker.last):
                        m.d.sync += self.flaws.eq(Ending.LONG)
                        m.next = "discard"
            with m.State("judge"):
                m.next = "store"
            with m.State("store"):
                with m.If(allowed):
                    m.d.sync += write.en.eq(1)
                    m.next = "settle"
                with m.Else():
                    m.d.sync += self.flaws.eq(Ending.BAD_ROWS)
                    m.next = "discard"
            with m.State("settle"), m.If(~write.en):  # The walker is about to use that length.
                m.d.comb += walker.step.eq(1)
                m.next = "take"
            with m.State("discard"):
                m.d.comb += packets.ready.eq(1)
                with m.If(packets.valid & packets.payload.last):
                    m.next = "offer"
            with m.State("offer"), m.If(self.taken):
                m.next = "idle"
        m.d.comb += [self.busy.eq(~fsm.ongoing("idle")), self.whole.eq(fsm.ongoing("offer"))]
        return m


class Packer(wiring.Component):
    """Sends each `finished` result as a packet. `word` follows `address` as a RAM's does."""

    finished: Signal
    sent: Signal
    address: Signal
    word: Signal
    packets: stream.Interface

    def __init__(self, registers: RegisterMap) -> None:
        self._shape, self._depth = registers.queue, registers.machine.depth
        super().__init__(
            {
                "finished": In(COUNT_BITS),
                "sent": Out(COUNT_BITS),
                "address": Out(range(self._shape.all_result_words)),
                "word": In(32),
                "packets": Out(packet_stream()),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, packets, shape = Module(), self.packets, self._shape
        place = Signal(range(shape.result_words))
        m.d.comb += packets.payload.data.eq(self.word)
        m.d.sync += packets.payload.last.eq(place == shape.result_words - 1)
        with m.FSM() as fsm:
            with m.State("idle"), m.If(self.finished != self.sent):
                m.next = "ask"
            with m.State("ask"):
                m.next = "read"
            arrived = delayed(m, fsm.ongoing("ask"), read_latency(self._depth), reset=True)
            with m.State("read"), m.If(arrived):
                m.d.sync += packets.valid.eq(1)
                m.next = "send"
            with m.State("send"), m.If(packets.ready):
                m.d.sync += [
                    packets.valid.eq(0),
                    self.address.eq(following(self.address, shape.all_result_words)),
                    place.eq(following(place, shape.result_words)),
                    self.sent.eq(self.sent + packets.payload.last),
                ]
                m.next = "idle"
        return m
