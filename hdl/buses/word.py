"""The core's own bus, which every other one is bridged to."""

from typing import Protocol

from amaranth import Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.ports import Port


class WordBus(Port, Protocol):
    """One access to a 32-bit word at a time, as the initiator sees it.

    Pulse `en`, and hold `write`, `addr` and `w_data` from that clock through the one on which `ack`
    pulses. `error` and `r_data` are valid from then until the next `en`, which may come a clock
    later. A refused access changes nothing, and its `r_data` means nothing.
    """

    en: Signal
    write: Signal
    addr: Signal
    w_data: Signal
    ack: Signal
    error: Signal
    r_data: Signal


def word_bus(address_width: int) -> wiring.Signature:
    return wiring.Signature(
        {
            "en": Out(1),
            "write": Out(1),
            "addr": Out(address_width),
            "w_data": Out(32),
            "ack": In(1),
            "error": In(1),
            "r_data": In(32),
        }
    )
