"""Receives frames, and keeps each until its CRC has been checked."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.ram import Ram, read_latency
from spso.spec.link import FIRST_FRAME, FRAME_WORDS, NEXT_FRAME
from spso.spec.machine import Depth


class Inbox(wiring.Component):
    """`accepted` pulses when a frame, and every earlier one of its request, has arrived intact.

    Its body can then be read, `latency` clocks after `address`. The next frame overwrites it from
    the beginning, so the reader must keep ahead of the line, or give up when it sees `receiving`.
    """

    byte: Signal
    byte_valid: Signal
    wrong_bit: Signal  # pulses for a bit that differs from the CRC's next
    ready: Signal  # the reader has finished the frame before
    restart: Signal  # pulses when a request begins
    receiving: Signal
    checking: Signal
    accepted: Signal
    address: Signal
    body: Signal

    def __init__(self, depth: Depth) -> None:
        self._depth = depth
        self.latency = read_latency(depth)
        super().__init__(
            {
                "byte": In(8),
                "byte_valid": In(1),
                "wrong_bit": In(1),
                "ready": In(1),
                "restart": Out(1),
                "receiving": Out(1),
                "checking": Out(1),
                "accepted": Out(1),
                "address": In(range(4 * FRAME_WORDS)),
                "body": Out(8),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        last_word = Signal(range(FRAME_WORDS), reset_less=True)
        place = Signal(range(4 * FRAME_WORDS), reset_less=True)
        in_last_word = Signal(reset_less=True)
        word_ends = self.byte_valid & place[:2].all()
        broken = Signal(init=1)  # something in this request was lost

        m.d.sync += [self.restart.eq(0), self.accepted.eq(0)]
        m.d.sync += in_last_word.eq(place[2:] == last_word)
        with m.If(self.byte_valid):
            m.d.sync += place.eq(place + 1)

        with m.FSM() as fsm:
            with m.State("between"):
                with m.If(self.byte_valid & (self.byte == FIRST_FRAME)):
                    m.d.sync += [self.restart.eq(1), broken.eq(0)]
                    m.next = "length"
                with m.If(self.byte_valid & (self.byte == NEXT_FRAME)):
                    m.next = "length"
            with m.State("length"):
                m.d.sync += [last_word.eq(self.byte), place.eq(0)]
                with m.If(self.byte_valid):
                    m.next = "body"
            with m.State("body"):
                with m.If(word_ends & in_last_word):
                    m.next = "check"
            with m.State("check"):
                with m.If(self.wrong_bit | (word_ends & ~self.ready)):
                    m.d.sync += broken.eq(1)
                with m.If(word_ends):
                    m.d.sync += self.accepted.eq(self.ready & ~broken)
                    m.next = "between"

        ram = Ram(m, "frame", 8, 4 * FRAME_WORDS, self._depth)
        ram.write(fsm.ongoing("body") & self.byte_valid, place, self.byte)
        m.d.comb += [
            self.body.eq(ram.read(self.address)),
            self.receiving.eq(~fsm.ongoing("between")),
            self.checking.eq(fsm.ongoing("check")),
        ]
        return m
