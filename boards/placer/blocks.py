"""Cells that move as one, and what they need of their neighbours. The rules are nextpnr's."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from spso.boards.placer.fabric import PAIR, SLICE, TILE, Integers, Kind, slot_of
from spso.boards.placer.packed import Packed

ANY = 0  # control signals that suit every neighbour
FREE = -1  # no cell, or no slot
_KINDS = {
    "TRELLIS_COMB": Kind.LUT,
    "TRELLIS_FF": Kind.FLIP_FLOP,
    "TRELLIS_RAMW": Kind.FLIP_FLOP,  # a LUT RAM's write port shuts out its slice's flip-flops
    "DP16KD": Kind.RAM,
    "MULT18X18D": Kind.MULTIPLIER,
}
_LUT_RAM = {
    **{f"$DPRAM_COMB{index}": PAIR * index for index in range(4)},
    "$RAMW_BLOCK0": 2 * SLICE,
    "$RAMW_SLICE": 2 * SLICE + 1,
    "$RAMW_BLOCK1": 2 * SLICE + PAIR,
}


class Blocks(NamedTuple):
    """Block `b` is the cells from `starts[b]` up to `starts[b + 1]`. The rest is by cell."""

    starts: Integers
    block: Integers
    offset: Integers  # in slots, from the first cell of its block
    kind: Integers
    step: Integers  # it moves by multiples of this many slots
    fixed: Integers  # its slot, or FREE
    reset: Integers  # the flip-flops of a tile share their clock and reset,
    enable: Integers  # and those of a slice their enable


def find_blocks(packed: Packed) -> tuple[list[str], Blocks]:
    """The cells' names in their new order, and their blocks."""
    registers = {
        source.cell: name
        for name, cell in packed.cells.items()
        if cell["type"] == "TRELLIS_FF" and (source := packed.driver(name, "DI"))
    }
    paired = set(registers.values())
    resets: dict[Hashable, int] = defaultdict(count(ANY + 1).__next__, {None: ANY})
    enables: dict[Hashable, int] = defaultdict(count(ANY + 1).__next__, {None: ANY})
    names, rows, starts = [], [], [0]
    for block, shape in enumerate(shape for shape in _shapes(packed) if paired.isdisjoint(shape)):
        step = TILE if len(shape) > 1 else SLICE if _takes_hard_output(packed, *shape) else PAIR
        shape |= {registers[lut]: offset + 1 for lut, offset in shape.items() if lut in registers}
        bel = packed.fixed_bel(next(iter(shape)))
        for name, offset in shape.items():
            kind = _KINDS.get(packed.cells[name]["type"], Kind.OTHER)
            reset, enable = _controls(packed, name)
            fixed = slot_of(bel) + offset if bel else FREE
            rows.append((block, offset, kind, step, fixed, resets[reset], enables[enable]))
        names += shape
        starts.append(len(names))
    return names, Blocks(np.array(starts, np.int32), *np.array(rows, np.int32).T.copy())


def _takes_hard_output(packed: Packed, name: str) -> bool:
    """Few wires reach a tile's flip-flops directly, so those that cannot wait have a slice each."""
    source = packed.driver(name, "M")
    return bool(source and packed.cells[source.cell]["type"] in ("DP16KD", "MULT18X18D"))


def _shapes(packed: Packed) -> Iterator[dict[str, int]]:
    """Carry chains, LUT RAMs and single cells, as the offsets of their cells."""
    for chain in packed.chains():
        if chain[0].endswith("$RAMW_SLICE"):
            stem = chain[0].removesuffix("$RAMW_SLICE")
            yield {stem + suffix: offset for suffix, offset in _LUT_RAM.items()}
        elif packed.cells[chain[0]]["parameters"].get("MODE") not in ("DPRAM", "RAMW_BLOCK"):
            yield {lut: PAIR * index for index, lut in enumerate(chain)}


def _controls(packed: Packed, name: str) -> tuple[Hashable, Hashable]:
    cell = packed.cells[name]
    if cell["type"] != "TRELLIS_FF":
        return None, name if cell["type"] == "TRELLIS_RAMW" else None
    setting = cell["parameters"].get
    clock = packed.net(name, "CLK"), setting("CLKMUX")
    reset = packed.net(name, "LSR"), setting("LSRMUX"), setting("SRMODE") == "ASYNC"
    return (clock, reset), (packed.net(name, "CE"), setting("CEMUX"), setting("GSR"))
