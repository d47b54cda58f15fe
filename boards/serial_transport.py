"""The host's end of the serial link."""

import errno
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import serial

from spso.boards.framing import FLUSH, NUDGE, Request
from spso.boards.transport import LONGEST_WAIT, Access, ClosedError, Read
from spso.support.errors import Error

ATTEMPTS = 8
GRACE = 0.2  # seconds that a reply may take, beyond its time on the wire
BLOCK = 4096  # bytes written at a time, each within the port's time-out


class Line(Protocol):
    """What is used of pyserial's `Serial`."""

    name: Any
    baudrate: Any
    is_open: bool

    @property
    def in_waiting(self) -> int: ...
    def write(self, data: Any, /) -> object: ...
    def read(self, size: int, /) -> bytes: ...
    def close(self) -> None: ...


class SerialTransport:
    """A `Transport` on a serial port or its path, at the first of `baud_rates` that is answered.

    A request that gets no sound reply is sent again. `clock` is the seconds that time-outs count,
    and `in_step` says that the board is known to be between frames.
    """

    def __init__(
        self,
        port: str | Line,
        baud_rates: Sequence[int],
        clock: Callable[[], float] = time.monotonic,
        in_step: bool = False,
    ) -> None:
        self._port = _open(port, baud_rates[0]) if isinstance(port, str) else port
        self._clock, self._in_step = clock, in_step
        self._untried_rates = list(baud_rates)  # emptied by the first reply

    def exchange(self, accesses: Sequence[Access], claim: bool = False) -> list[int]:
        if not self._port.is_open:
            raise ClosedError
        waits = any(isinstance(access, Read) and access.wait for access in accesses)
        try:
            for attempt in range(ATTEMPTS):
                if rates := self._untried_rates:
                    self._port.baudrate = rates[attempt % len(rates)]
                words = self._attempt(Request(accesses, claim), waits)
                if words is not None:
                    self._untried_rates = []
                    return words
        except (OSError, ValueError) as error:
            raise Error(f"lost the port {self._port.name} ({error}); is it unplugged?") from error
        raise Error(
            f"no sound reply from {self._port.name} in {ATTEMPTS} attempts; check the cable, and "
            "that the board is loaded with a bitstream from `spso build`"
        )

    def close(self) -> None:
        self._port.close()

    def _attempt(self, request: Request, waits: bool) -> list[int] | None:
        port = self._port
        data = request.data if self._in_step else FLUSH + request.data
        self._in_step = False
        on_the_wire = (len(data) + request.reply_size) * 10 / port.baudrate
        deadline = self._clock() + on_the_wire + waits * LONGEST_WAIT + GRACE
        for offset in range(0, len(data), BLOCK):
            port.write(data[offset : offset + BLOCK])
        nudge_due = self._clock() + LONGEST_WAIT

        received, late = b"", False
        while not late:
            late = self._clock() > deadline  # one more look: this process may be what was slow
            missing = request.reply_size - len(received)
            received = received[-request.reply_size :] + port.read(max(missing, port.in_waiting, 1))
            if (words := request.reply(received)) is not None:
                self._in_step = True
                return words
            if waits and self._clock() > nudge_due:
                port.write(NUDGE)
                waits, deadline, late = False, max(deadline, self._clock() + GRACE), False
        return None


def _open(path: str, baud_rate: int) -> Line:
    try:
        port = serial.Serial(
            path, baud_rate, timeout=LONGEST_WAIT / 10, write_timeout=5, exclusive=True
        )
    except (OSError, ValueError) as error:
        raise Error(_why_not_open(path, error)) from error
    # Unless asked, an FTDI bridge holds a short reply back for 16 ms. Only Linux can ask.
    with suppress(AttributeError, NotImplementedError, ValueError):
        port.set_low_latency_mode(True)
    return port


def _why_not_open(path: str, error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number in (errno.EBUSY, errno.EAGAIN):
        return f"the port {path} is busy; close the program that has it open"
    if number == errno.EACCES:
        return f"no permission to open the port {path}; join the group that owns it"
    if number == errno.ENOENT:
        return f"there is no port {path}; plug the board in, or use the port 'sim'"
    return f"cannot use {path} as a serial port: {os.strerror(number) if number else error}"
