"""Connects the pins of the cells that are being decoded, and notes which cells they lead to."""

import re

from spso.boards.bitstream.chip import Block, Chip
from spso.boards.bitstream.netlist import HIGH, LOCKED, LOW, NOISE, RX, Input, Wire
from spso.boards.bitstream.routing import CELL_OUTPUT, Routing
from spso.support.errors import CheckError


class Pins:
    def __init__(self, chip: Chip, rx_pad: Wire) -> None:
        self.chip, self.routing = chip, Routing(chip)
        self.clocks: set[Wire] = set()  # the drivers of all clock pins
        self.pending: list[Wire] = []  # outputs that are in use, whose cells are yet to be decoded
        self._rx_pad = rx_pad
        self._used: set[Wire] = set()

    def input(self, wire: Wire) -> Input:
        """What drives `wire`. One that floats gets noise, so that relying on it shows."""
        driver = self.routing.driver(wire)
        if driver == self._rx_pad:
            return Input(RX)
        if driver.name == "JLOCK_PLL":
            return Input(LOCKED)
        if CELL_OUTPUT.fullmatch(driver.name):
            return self._constant(driver) or self.use(driver)
        tie = Block(self.chip.at(driver.row, driver.column))[f"CIB.{driver.name}MUX"]
        if tie not in ("0", "1"):
            return Input(NOISE)
        # Trellis calls the only tie of a clock or a reset "0", but it gives a 1.
        return HIGH if tie == "1" or re.match("JCLK|JLSR", driver.name) else LOW

    def use(self, output: Wire) -> Input:
        if output not in self._used:
            self._used.add(output)
            self.pending.append(output)
        return Input(output)

    def clock(self, wire: Wire) -> None:
        self.clocks.add(self.routing.driver(wire))

    def _constant(self, output: Wire) -> Input | None:
        """Most pins that are tied high or low are wired to a LUT that always gives that."""
        tile = self.chip.logic_tile(output.row, output.column)
        if tile is None or output.name[0] != "F" or output.name in tile.arcs:
            return None
        number = int(output.name[1])
        if tile.of_slice(number, "MODE") != "LOGIC":
            return None
        return {"0" * 16: LOW, "1" * 16: HIGH}.get(tile.of_slice(number, f"K{number % 2}.INIT"))


def require(condition: bool, wire: Wire, otherwise: str) -> None:
    """Refuses what is not modelled, and what no sound build has."""
    if not condition:
        raise CheckError(f"the bitstream has {otherwise} at row {wire.row}, column {wire.column}")
