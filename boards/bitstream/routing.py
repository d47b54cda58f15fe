"""Follows a configured ECP5's wires back to what drives them."""

import re
from collections import defaultdict
from functools import cache

from spso.boards.bitstream.chip import Chip, Tile
from spso.boards.bitstream.database import TileType, device_table, relative_wire
from spso.boards.bitstream.netlist import Wire
from spso.support.errors import CheckError

# The outputs of the cells that are decoded: LUTs, flip-flops, multipliers, RAMs, PLLs and pads.
CELL_OUTPUT = re.compile(r"[FQ]\d|JP\d+_MULT18|JDO[AB]\d+_EBR|J(CLKO\w+|LOCK)_PLL|JPADDI[A-D]_PIO")


class Routing:
    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        size = chip.device[-3:-1]
        self._die = "25" if size == "12" else size
        self._drivers: dict[Wire, Wire] = {}

        self._switched: dict[Wire, Wire] = {}
        by_kind: dict[str, list[Tile]] = defaultdict(list)
        for tile in chip.tiles.values():
            by_kind[tile.kind].append(tile)
            for sink_name, source_name in tile.arcs.items():
                sink, source = self._wire(tile, sink_name), self._wire(tile, source_name)
                if sink and source and self._switched.setdefault(sink, source) != source:
                    raise CheckError(f"the bitstream drives one wire twice: {sink}")

        # A chip has millions of permanent connections, so they are looked up when they are needed.
        self._by_kind = by_kind
        self._permanent: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        for kind, (tile, *_) in by_kind.items():
            for sink_name, source_name in _permanent(tile.type):
                if sink := self._wire(tile, sink_name):
                    self._permanent[sink.name].append((kind, sink_name, source_name))

    def driver(self, wire: Wire) -> Wire:
        """The output of a cell, or else the last wire on the way, which nothing drives."""
        if wire not in self._drivers:
            self._drivers[wire] = self._follow(wire)
        return self._drivers[wire]

    def _follow(self, wire: Wire) -> Wire:
        if CELL_OUTPUT.fullmatch(wire.name):
            return wire
        if wire in self._switched:
            return self.driver(self._switched[wire])
        # Cells that share a site, such as multipliers of two sizes, are all wired to its outputs.
        drivers = {self.driver(each) for each in self._wired_to(wire) or self._clock_tree(wire)}
        if len(drivers) > 1:
            drivers = {each for each in drivers if CELL_OUTPUT.fullmatch(each.name)}
        return drivers.pop() if len(drivers) == 1 else wire

    def _wired_to(self, wire: Wire) -> list[Wire]:
        sources = []
        for kind, sink_name, source_name in self._permanent.get(wire.name, ()):
            _, down, right, name = relative_wire(sink_name)
            nearby = self._chip.at(wire.row - down, wire.column - right)
            for tile in self._by_kind[kind] if _is_global(name) else nearby:
                if tile.kind == kind and (source := self._wire(tile, source_name)):
                    sources.append(source)
        return sources

    def _clock_tree(self, wire: Wire) -> list[Wire]:
        """From a branch to its tap, spine, quadrant and buffer, which no tile describes."""
        row, column, name = wire
        if not name.startswith("G_"):
            return []
        tree = device_table(self._chip.device, "globals")
        quadrant = next(
            name
            for name, box in tree["quadrants"].items()
            if box["x0"] <= column <= box["x1"] and box["y0"] <= row <= box["y1"]
        )
        if name.startswith("G_HPBX"):
            return [
                Wire(row, int(tap[1:]), side.upper() + name[1:])
                for tap, reach in tree["taps"].items()
                for side in "lr"
                if reach[f"{side}x0"] <= column <= reach[f"{side}x1"]
            ]
        if name.startswith("G_VPTX") and (spine := tree["spines"].get(f"{quadrant}{column}")):
            return [Wire(spine["y"], spine["x"], name)]
        if name.startswith("G_HPRX"):
            return [Wire(0, 0, f"G_{quadrant}PCLK{int(name[6:8])}")]
        if name.startswith("G_CLKO_"):
            return [Wire(0, 0, name.replace("CLKO", "CLKI"))]
        return []

    def _wire(self, tile: Tile, relative_name: str) -> Wire | None:
        """None if only another size of chip has that wire."""
        die, down, right, name = relative_wire(relative_name)
        if die not in (None, self._die):
            return None
        if _is_global(name):
            return Wire(0, 0, name)
        return Wire(tile.row + down, tile.column + right, name)


def _permanent(tile: TileType) -> list[tuple[str, str]]:
    """Fixed wires, and the sources that multiplexers have while none of their bits is set."""
    resting = [
        (sink, source)
        for sink, sources in tile.muxes.items()
        for source, bits in sources.items()
        if all(bit[0] == "!" for bit in bits) and "BOUNCE" not in source
    ]
    return tile.fixed + resting


@cache
def _is_global(name: str) -> bool:
    """Whether the whole chip has one wire of that name. Those of the clock tree repeat."""
    return name.startswith("G_") and not re.search("VPTX|HPBX|HPRX", name)
