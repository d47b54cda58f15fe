"""What puts instances into the data buffer: stream ports, or a host's ring."""

from typing import Any

from amaranth import Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.ports import WritePort, write_port
from spso.spec.packets import FLAG_BITS


def packet_stream() -> stream.Signature:
    return stream.Signature(data.StructLayout({"data": 32, "last": 1}))


class Intake(wiring.Component):
    """Writes an instance's data, and then says that it is `whole` until it is `taken`.

    It does not begin the next while it is `blocked`. `flaws` are those of `spec.packets.Ending`.
    """

    blocked: Signal
    busy: Signal
    write: WritePort
    whole: Signal
    flaws: Signal
    taken: Signal

    def __init__(self, data_words: int, members: dict[str, Any]) -> None:
        super().__init__(
            {
                "blocked": In(1),
                "busy": Out(1),
                "write": Out(write_port(data_words)),
                "whole": Out(1),
                "flaws": Out(FLAG_BITS),
                "taken": In(1),
                **members,
            }
        )
