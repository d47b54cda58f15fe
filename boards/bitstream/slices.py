"""Decodes a logic tile: eight LUTs, each with a carry and a flip-flop, in four slices."""

from collections.abc import Iterator
from functools import cache

from spso.boards.bitstream.netlist import (
    HIGH,
    LOW,
    NOISE,
    Cell,
    FlipFlop,
    Input,
    Lut,
    LutWrite,
    Wire,
)
from spso.boards.bitstream.pins import Pins, require

CARRY = "K"  # with the LUT's number, our name for its carry's wire
_ROWS = range(32)  # of a table over the pins A, B, C and D, and the carry


class LogicCell:
    """The LUT and flip-flop whose output is `wire`: F0 to F7, K0 to K7 or Q0 to Q7."""

    def __init__(self, pins: Pins, wire: Wire) -> None:
        tile = pins.chip.logic_tile(wire.row, wire.column)
        assert tile
        self._pins, self._wire, self._tile = pins, wire, tile
        self._number = int(wire.name[1])
        self._slice, self._half = divmod(self._number, 2)

    def decode(self) -> Iterator[Cell]:
        if self._wire.name[0] == "Q":
            yield self._flip_flop()
            return
        mode, table = self._setting("MODE"), int(self._setting(f"K{self._half}.INIT"), 2)
        if mode == "CCU2":
            injects = self._setting(f"CCU2.INJECT1_{self._half}") == "YES"
            yield self._lut(_carry_table(table, injects, self._wire.name[0] == CARRY))
            return
        # In a carry cell, the bit that selects a wide LUT means INJECT1.
        require(self._wire.name not in self._tile.arcs, self._wire, "a LUT of over four inputs")
        if mode == "LOGIC":
            yield self._lut(table | table << 16)
            return
        require(mode == "DPRAM", self._wire, "a reader of a LUT RAM's write port")
        yield Lut(self._wire, [self._pin(name, self._number) for name in "ABCD"], table)
        yield self._write_port()

    def _lut(self, table: int) -> Lut:
        """Only the inputs that matter are followed: the others may lead anywhere."""
        tied = tuple(self._is_tied(name, self._number) for name in "ABCD")
        places, table = _reduced(table, tied)
        inputs = [self._pin("ABCD"[n], self._number) if n < 4 else self._carry() for n in places]
        return Lut(self._wire, inputs, table)

    def _carry(self) -> Input:
        """From the LUT before, which for a tile's first is the last of the tile to its left."""
        left, number = divmod(self._number - 1, 8)
        wire = Wire(self._wire.row, self._wire.column + left, f"{CARRY}{number}")
        tile = self._pins.chip.logic_tile(wire.row, wire.column)
        driven = tile and tile.of_slice(number, "MODE") == "CCU2"
        return self._pins.use(wire) if driven else Input(NOISE)

    def _write_port(self) -> LutWrite:
        """Slice C's pins carry the address and the data for the RAM in slices A and B."""
        self._clock("CLK1")
        enable = self._control(self._tile["SLICEA.WREMUX"], "LSR1")
        address = [self._pin(name, 4) for name in "ABCD"]
        return LutWrite(self._wire, address, self._pin("CADB"[self._number], 5), enable)

    def _flip_flop(self) -> FlipFlop:
        tile, register = self._tile, f"REG{self._half}"
        self._clock(tile.arcs.get(f"MUXCLK{self._slice}", ""))
        from_lut = self._setting(f"{register}.SD") == "1"
        data = self._input(f"F{self._number}") if from_lut else self._pin("M", self._number)
        enable = self._control(self._setting("CEMUX"), f"CE{self._slice}")
        reset = LOW
        if line := tile.arcs.get(f"MUXLSR{self._slice}"):
            modes = tile[f"{line}.SRMODE"], self._setting(f"{register}.LSRMODE")
            require(modes == ("LSR_OVER_CE", "LSR"), self._wire, "an asynchronous reset")
            reset = self._control(tile[f"{line}.LSRMUX"], line)
        return FlipFlop(
            self._wire, data, enable, reset, self._setting(f"{register}.REGSET") == "SET"
        )

    def _clock(self, line: str) -> None:
        rising = bool(line) and self._tile[f"{line}.CLKMUX"] == "CLK"
        require(rising, self._wire, "a register without a rising clock")
        self._pins.clock(self._wire._replace(name=line))

    def _control(self, mux: str, name: str) -> Input:
        if mux in ("0", "1"):
            return LOW.inverted_if(mux == "1")
        return self._input(name).inverted_if(mux == "INV")

    def _pin(self, name: str, number: int) -> Input:
        return HIGH if self._is_tied(name, number) else self._input(f"{name}{number}")

    def _is_tied(self, name: str, number: int) -> bool:
        return self._tile.of_slice(number, f"{name}{number % 2}MUX") == "1"

    def _input(self, name: str) -> Input:
        return self._pins.input(Wire(self._wire.row, self._wire.column, name))

    def _setting(self, name: str) -> str:
        return self._tile.of_slice(self._number, name)


@cache
def _carry_table(table: int, injects: bool, of_carry: bool) -> int:
    """The LUT propagates the carry, and its first four bits, on A and B alone, generate one."""

    def output(row: int) -> int:
        propagate, carry = table >> row % 16 & 1, row >> 4
        generate = 0 if injects else table >> row % 4 & 1
        if of_carry:
            return carry if propagate else generate
        return propagate if injects else propagate ^ carry

    return sum(output(row) << row for row in _ROWS)


@cache
def _reduced(table: int, tied: tuple[bool, ...]) -> tuple[list[int], int]:
    """The places of the inputs that matter once the tied ones are 1, and the table over those."""
    ones = sum(is_tied << place for place, is_tied in enumerate(tied))
    outputs = [table >> (row | ones) & 1 for row in _ROWS]
    places = [n for n in range(5) if any(outputs[row] != outputs[row ^ 1 << n] for row in _ROWS)]
    others = ~sum(1 << place for place in places)
    kept = [outputs[row] for row in _ROWS if not row & others]
    return places, sum(output << row for row, output in enumerate(kept))
