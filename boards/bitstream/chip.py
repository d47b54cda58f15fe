"""What a bitstream sets in each tile of an ECP5."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from spso.boards.bitstream.database import Bits, device_table, sections, tile_type
from spso.boards.tools import run_tool


def unpack(bitstream: Path) -> str:
    """The text form of a bitstream, which loses nothing."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(bitstream, folder / "top.bit")
        run_tool("yowasp-ecpunpack", "top.bit", "top.config", folder=folder, log="unpacking.log")
        return (folder / "top.config").read_text()


class Tile:
    def __init__(self, name: str, sites: list[dict[str, str]]) -> None:
        [(row, column, self.kind)] = re.findall(r"R(\d+)C(\d+):(\w+)", name)
        self.row, self.column = int(row), int(column)
        self.type, self.sites = tile_type(self.kind), sites
        self.arcs: dict[str, str] = {}  # the source that each multiplexer is switched to
        self.settings: dict[str, str] = {}  # those that differ from their defaults
        self.unexplained: set[str] = set()  # bits that are set, but are part of no match

    def __getitem__(self, setting: str) -> str:
        return self.settings.get(setting) or self.type.defaults[setting]

    def of_slice(self, lut: int, setting: str) -> str:
        """A setting of the slice that has that one of a logic tile's eight LUTs."""
        return self[f"SLICE{'ABCD'[lut // 2]}.{setting}"]

    def has(self, bits: Bits) -> bool:
        return all((bit.lstrip("!") in self._ones) != bit.startswith("!") for bit in bits)

    @cached_property
    def _ones(self) -> set[str]:
        bits = [bit for sink, source in self.arcs.items() for bit in self.type.muxes[sink][source]]
        for name, options in self.type.enums.items():
            bits += options.get(self[name], [])
        for name, digits in self.type.words.items():
            for digit, group in zip(reversed(self[name]), digits, strict=True):
                bits += group if digit == "1" else [bit[1:] for bit in group if bit[0] == "!"]
        return {bit for bit in bits if bit[0] != "!"} | self.unexplained


class Block:
    """The settings of a RAM, multiplier or PLL, whose names begin with `prefix`.

    Their bits lie in several tiles. `ecpunpack` reads each tile alone and so may misname them.
    """

    def __init__(self, tiles: Sequence[Tile], prefix: str = "") -> None:
        self._tiles, self._prefix = tiles, prefix

    def __getitem__(self, setting: str) -> str:
        """The option that accounts for the most bits, or "" if none agrees with every tile."""
        name = self._prefix + setting
        tables = [(tile, tile.type.enums[name]) for tile in self._tiles if name in tile.type.enums]
        options = sorted({option for _, table in tables for option in table})
        agreed = [o for o in options if all(tile.has(table.get(o, [])) for tile, table in tables)]
        return max(agreed, key=lambda o: sum(len(t.get(o, [])) for _, t in tables), default="")

    def includes(self, setting: str, option: str) -> bool:
        """Whether the bits that `option` sets are set, whatever others are."""
        name = self._prefix + setting
        return all(
            tile.has([bit for bit in tile.type.enums[name].get(option, []) if bit[0] != "!"])
            for tile in self._tiles
            if name in tile.type.enums
        )

    def word(self, setting: str) -> int:
        value = 0
        for tile in self._tiles:
            for place, bits in enumerate(tile.type.words.get(self._prefix + setting, [])):
                value |= (bool(bits) and tile.has(bits)) << place
        return value


class Chip:
    def __init__(self, text: str) -> None:
        ((_, self.device), _), *rest = sections(text)
        grid = device_table(self.device, "tilegrid")
        self.tiles = {name: Tile(name, about["sites"]) for name, about in grid.items()}
        self.ram_contents: dict[int, list[int]] = {}  # in words of 9 bits
        for (kind, *names), rows in rest:
            if kind == "bram_init":
                self.ram_contents[int(names[0])] = [int(word, 16) for row in rows for word in row]
            elif kind == "tile":
                _fill(self.tiles[names[0]], rows)

        self._places: dict[tuple[int, int], list[Tile]] = defaultdict(list)
        for tile in self.tiles.values():
            self._places[tile.row, tile.column].append(tile)

    def at(self, row: int, column: int, columns: int = 1) -> list[Tile]:
        """The tiles at a place, and at those to its right if `columns` is above 1."""
        return [tile for x in range(columns) for tile in self._places.get((row, column + x), ())]

    def logic_tile(self, row: int, column: int) -> Tile | None:
        return next((t for t in self._places.get((row, column), ()) if t.kind == "PLC2"), None)

    def site_name(self, row: int, column: int, pattern: str) -> str:
        """Such as EBR2. The tile that lists a site may be a few columns from it."""
        sites = (site for tile in self.at(row, column - 8, 17) for site in tile.sites)
        names = (site["name"] for site in sites if int(site["pos_col"]) == column)
        return next(name for name in names if re.fullmatch(pattern, name))


def _fill(tile: Tile, rows: list[list[str]]) -> None:
    for kind, name, *value in rows:
        if kind == "unknown:":
            tile.unexplained.add(name)
        else:
            (tile.arcs if kind == "arc:" else tile.settings)[name] = value[0]
