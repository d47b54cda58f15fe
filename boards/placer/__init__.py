"""A timing-driven placer for ECP5, between nextpnr's packer and our router.

On a full chip nextpnr's own placers take ten times as long, and give a far slower clock.
"""

from typing import NamedTuple

import numpy as np

from spso.boards.placer.annealing import anneal
from spso.boards.placer.blocks import FREE, find_blocks
from spso.boards.placer.carries import trim_carries
from spso.boards.placer.fabric import Fabric, Kind, Reals, coordinates
from spso.boards.placer.packed import Packed
from spso.boards.placer.seating import seat_in_time
from spso.boards.placer.spreading import spread
from spso.boards.placer.wiring import PinColumns, Wiring


class Placement(NamedTuple):
    packed: Packed
    bels: dict[str, str]  # by cell, but for those that nextpnr has placed
    wiring: Wiring
    places: Reals

    def bel(self, cell: str) -> str:
        return self.bels.get(cell) or str(self.packed.fixed_bel(cell))


def place(packed: Packed, fabric: Fabric, columns: PinColumns, seed: int) -> Placement | None:
    """None if there is no room for all the cells."""
    packed = trim_carries(packed)
    names, blocks = find_blocks(packed)
    assert all(blocks.fixed[blocks.kind == Kind.OTHER] != FREE), "nextpnr fixes pins and clocks"
    needed = np.bincount(blocks.kind[blocks.fixed == FREE], minlength=len(Kind))
    if any(needed[kind] > len(fabric.slots(kind)) for kind in Kind):
        return None

    wiring, rng = Wiring(packed, names, blocks, columns), np.random.default_rng(seed)
    places = spread(blocks, wiring, fabric, rng)
    seating = seat_in_time(blocks, fabric, places, wiring)
    if seating is None:
        return None
    anneal(blocks, wiring, seating, fabric, rng)
    slots = zip(names, seating.slot.tolist(), strict=True)
    bels = {name: fabric.bels[slot] for name, slot in slots if not packed.fixed_bel(name)}
    for name in (name for name in bels if packed.cells[name]["type"] == "TRELLIS_RAMW"):
        bels[name] = bels[name].replace("FF0", "RAMW")  # it was given the slot of a flip-flop
    return Placement(packed, bels, wiring, coordinates(seating.slot))
