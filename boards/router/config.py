"""Adds our routes to the text that nextpnr has written for the packer.

nextpnr could take them in itself, but names every pip of the chip to do so: minutes, and nearly
all the memory that its sandbox has.
"""

import re
from collections import defaultdict
from functools import cache

import numpy as np

from spso.boards.bitstream.database import device_table, relative_wire
from spso.boards.placer import Placement
from spso.boards.placer.fabric import Integers
from spso.boards.router import Routes
from spso.boards.router.chipdb import ChipDb

_INPUTS = "ABCD"
_TILE = re.compile(r"^\.tile (\S+)\n((?:\w.*\n)*)\n*", re.M)
_PLACE = re.compile(r"R(\d+)C(\d+):")
_SINK = re.compile(r"^arc: (\S+)", re.M)
_CELL_OUTPUT = re.compile(r"[FQ]\d")  # No other net could take such a wire.
# nextpnr has seen no input arrive, so it has tied them all off, and emptied the LUT's table.
_UNROUTED_LUT = re.compile(r"^(word: SLICE.\.K.\.INIT .*|enum: SLICE.\.[A-D][01]MUX 1)\n", re.M)


class Config:
    """The lines of each tile, and the rest of the text."""

    def __init__(self, text: str, chip: ChipDb) -> None:
        self._chip, self._rest = chip, _TILE.sub("", text)
        self._tiles = defaultdict(str, _TILE.findall(text))
        self._names = {_plain(name): name for name in device_table(chip.device, "tilegrid")}

    def __str__(self) -> str:
        return self._rest + "".join(f".tile {n}\n{lines}\n" for n, lines in self._tiles.items())

    def taken_wires(self) -> Integers:
        chip, wires = self._chip, []
        for tile, lines in self._tiles.items():
            [(row, column)] = _PLACE.findall(tile)
            for _, down, right, name in map(relative_wire, _SINK.findall(lines)):
                if not _CELL_OUTPUT.fullmatch(name):
                    wires.append(chip.wire(int(row) + down, int(column) + right, name))
        return np.array([wire for wire in wires if wire is not None], np.int32)

    def add(self, placement: Placement, routes: Routes) -> None:
        for tile, lines in self._lut_lines(placement, routes).items():
            self._tiles[tile] = _UNROUTED_LUT.sub("", self._tiles[tile]) + "".join(lines)
        for tile, arcs in self._chip.arcs(routes.pips):
            name = self._names[_plain(tile)]
            self._tiles[name] += "".join(f"arc: {arc}\n" for arc in arcs)

    def _lut_lines(self, placement: Placement, routes: Routes) -> dict[str, list[str]]:
        """By tile: each LUT's table, for the pins at which its inputs arrive, and its ties."""
        cells = placement.packed.cells
        pins: dict[str, dict[int, int]] = defaultdict(dict)  # by LUT, then by input
        exchanged = routes.exchanged_inputs(self._chip)
        for (_, (cell, port)), pin in zip(routes.connections, exchanged, strict=True):
            if port in tuple(_INPUTS):
                pins[cell][_INPUTS.index(port)] = _INPUTS.index(port) if pin < 0 else pin

        lines: dict[str, list[str]] = defaultdict(list)
        for name, cell in cells.items():
            settings = cell["parameters"]
            if cell["type"] == "TRELLIS_FF":  # any other would need a line for its reset's wire
                assert settings.get("SRMODE", "LSR_OVER_CE") == "LSR_OVER_CE", name
                assert settings.get("LSRMUX", "LSR") == "LSR", name
            if cell["type"] == "TRELLIS_COMB":
                column, row, site = placement.bel(name).split("/")
                arrivals = tuple(map(pins[name].get, range(len(_INPUTS))))
                table, mode = int(settings.get("INITVAL", "0"), 2), settings.get("MODE")
                lines[f"R{row[1:]}C{column[1:]}:PLC2"].append(
                    _lut_text(site, table, arrivals, mode)
                )
        return lines


def _plain(tile: str) -> str:
    """The name without the letter by which a chip with no serial transceivers marks a few."""
    return re.sub(r"V(?=CIB_DCU)|(?<=BMID_\d)[HV]", "", tile)


@cache
def _lut_text(site: str, table: int, arrivals: tuple[int | None, ...], mode: str | None) -> str:
    """`arrivals` has the pin of each input. An open input is 0, but in a carry chain it is 1."""
    if mode == "RAMW_BLOCK":  # its pins serve a LUT RAM's write port
        return f"word: {site}.INIT {0:016b}\n"
    free = [pin for pin in range(len(_INPUTS)) if pin not in arrivals]
    # A carry is made by the rows with C and D at 0, so an open input follows its pair's tied pins.
    masks = [
        sum(1 << pin for pin in free if mode == "CCU2" and pin // 2 == index // 2)
        if arrival is None
        else 1 << arrival
        for index, arrival in enumerate(arrivals)
    ]
    rows = (sum(bool(row & mask) << n for n, mask in enumerate(masks)) for row in range(16))
    digits = "".join(str(table >> row & 1) for row in rows)[::-1]
    ties = (f"enum: {site[:6]}.{_INPUTS[pin]}{site[-1]}MUX 1\n" for pin in free)
    return f"word: {site}.INIT {digits}\n{''.join(ties)}"
