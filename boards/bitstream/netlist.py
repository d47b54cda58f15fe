"""The cells of a decoded bitstream. All have the one clock, and act on its rising edge."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple


class Wire(NamedTuple):
    row: int
    column: int
    name: str


class Input(NamedTuple):
    """What a pin is connected to: a cell's output, or one of the sources below."""

    wire: Wire
    inverted: bool = False

    def inverted_if(self, condition: bool) -> Input:
        return Input(self.wire, self.inverted != condition)


GROUND, NOISE, RX, LOCKED = (Wire(-1, -1, name) for name in ("ground", "noise", "rx", "locked"))
LOW, HIGH = Input(GROUND), Input(GROUND, inverted=True)


class Lut(NamedTuple):
    """Also one of the two outputs of a carry cell, whose carry is then a fifth input."""

    output: Wire
    inputs: list[Input]
    table: int


class FlipFlop(NamedTuple):
    output: Wire
    data: Input
    enable: Input
    reset: Input
    reset_value: bool  # which it also has after power-up


class LutWrite(NamedTuple):
    """Makes a RAM of the `Lut` that drives `lut`, by changing a bit of its table."""

    lut: Wire
    address: list[Input]
    data: Input
    enable: Input


class Multiplier(NamedTuple):
    outputs: list[Wire]
    a: list[Input]
    b: list[Input]
    signed: list[Input]  # whether each of those is


class WriteMode(IntEnum):
    """What a RAM's port reads as it writes, by Lattice's names."""

    NORMAL = 0  # nothing
    WRITETHROUGH = 1
    READBEFOREWRITE = 2


class RamPort(NamedTuple):
    outputs: list[Wire]
    width: int
    mode: WriteMode
    enable: Input
    write: Input
    reset: Input  # of the outputs
    address: list[Input]  # of a bit; from a width of 18, the lowest enable each 9 bits of a write
    data: list[Input]


class BlockRam(NamedTuple):
    ports: tuple[RamPort, RamPort]
    contents: list[int]  # in words of 9 bits


Cell = Lut | FlipFlop | LutWrite | Multiplier | BlockRam


@dataclass(frozen=True)
class Netlist:
    cells: list[Cell]  # all that `tx` depends on
    tx: Input
    clock_hz: float
    rx_inverted: bool  # on its way from the serial bridge
