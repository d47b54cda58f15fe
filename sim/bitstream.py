"""The port `bitstream`: a build's own file, decoded to gates, behind its UART pins."""

from pathlib import Path

import numpy as np

from spso.boards.bitstream.chip import Chip, unpack
from spso.boards.bitstream.decoding import decode
from spso.boards.bitstream.netlist import Netlist
from spso.boards.catalog import Board
from spso.boards.serial_transport import SerialTransport
from spso.sim.gates import Gates, Levels
from spso.spec.link import baud_rates
from spso.support.errors import Error
from spso.support.garbage import uncollected
from spso.support.progress import task

POWER_UP_CLOCKS = 1000  # the reset has ended by then
BURST = 4096  # the most clocks between looks at Ctrl-C
# For the driver's time-outs. A board answers within a few hundred clocks, so that these are ample.
CLOCKS_PER_SECOND = 50_000
LONGEST_GAP = 2  # in bytes' times; a pause of that length within a reply is no silence


def can_simulate(bitstream: Path) -> bool:
    return bitstream.suffix == ".bit"


def load(bitstream: Path, board: Board) -> Netlist:
    if not can_simulate(bitstream):
        raise Error(
            f"only an ECP5's bitstream can be simulated, and {board.name} has another chip; "
            "the port 'sim' runs the same design's Verilog"
        )
    with task("Decoding the bitstream"), uncollected():
        return decode(Chip(unpack(bitstream)), board.new_platform())


class Bridge:
    """A `Line` to the simulated chip, whose clock runs only while the host writes or reads.

    The bridge keeps to its own `baudrate`, so the chip is understood only if its PLL and its
    UART's rate agree.
    """

    name = "the simulated bitstream"

    def __init__(self, netlist: Netlist) -> None:
        self.baudrate, self.is_open = 1, True
        with uncollected():
            self.gates, self._clock_hz = Gates(netlist), netlist.clock_hz
        self._levels = b""  # of the chip's output, from the start of a byte that is not yet whole
        self._received = bytearray()
        self._silent_clocks = self._empty_reads = 0
        self.gates.run(np.ones(POWER_UP_CLOCKS, np.uint8))

    def transport(self, board: Board) -> SerialTransport:
        """The driver of a real board, on this one, which has heard nothing yet."""
        return SerialTransport(self, baud_rates(board.baud), self.silence, in_step=True)

    def silence(self) -> float:
        """The seconds, as time-outs count them, for which the host has waited and heard nothing."""
        return self._silent_clocks / CLOCKS_PER_SECOND

    @property
    def in_waiting(self) -> int:
        return len(self._received)

    def write(self, data: bytes | bytearray, /) -> None:
        frames = np.frombuffer(data, np.uint8).astype(int) << 1 | 1 << 9
        bits = (frames[:, np.newaxis] >> np.arange(10) & 1).astype(np.uint8).ravel()
        edges = np.round(np.arange(len(bits) + 1) * self._clocks_per_bit).astype(int)
        levels = np.repeat(bits, np.diff(edges))
        for start in range(0, len(levels), BURST):
            self._run(levels[start : start + BURST])

    def read(self, size: int, /) -> bytes:
        """Waits for the time of one byte."""
        clocks = round(10 * self._clocks_per_bit)
        self._run(np.ones(clocks, np.uint8))
        # Once the host has as many bytes as it expects, it asks for one at a time. Those count as
        # silence, so that a chip that never stops sending runs out of time too.
        self._empty_reads = 0 if self._received and size > 1 else self._empty_reads + 1
        self._silent_clocks += clocks * (self._empty_reads > LONGEST_GAP)
        data, self._received = self._received[:size], self._received[size:]
        return bytes(data)

    def close(self) -> None:
        self.is_open = False

    @property
    def _clocks_per_bit(self) -> float:
        return self._clock_hz / self.baudrate

    def _run(self, rx: Levels) -> None:
        levels = self._levels + self.gates.run(rx).tobytes()
        *middles, stop = (int((bit + 1.5) * self._clocks_per_bit) for bit in range(9))
        start = levels.find(0)
        while 0 <= start < len(levels) - stop:
            if levels[start + stop]:
                self._received.append(sum(levels[start + at] << n for n, at in enumerate(middles)))
            start = levels.find(0, start + stop)
        self._levels = levels[start:] if start >= 0 else b""
