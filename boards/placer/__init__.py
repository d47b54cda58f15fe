"""A timing-driven placer for ECP5, between nextpnr's packer and its router.

On a full chip nextpnr's own placers take ten times as long, and give a far slower clock.
"""

from pathlib import Path

import numpy as np

from spso.boards.placer.annealing import anneal
from spso.boards.placer.blocks import FREE, find_blocks
from spso.boards.placer.carries import trim_carries
from spso.boards.placer.fabric import Fabric, Kind
from spso.boards.placer.packed import Packed
from spso.boards.placer.seating import seat
from spso.boards.placer.spreading import spread
from spso.boards.placer.wiring import Wiring


def place(netlist: Path, seed: int) -> bool:
    """Writes each cell's place into a packed netlist, unless there is no room for them all."""
    packed = trim_carries(Packed.read(netlist))
    fabric = Fabric.of(packed.device)
    names, blocks = find_blocks(packed)
    assert all(blocks.fixed[blocks.kind == Kind.OTHER] != FREE), "nextpnr fixes pins and clocks"
    needed = np.bincount(blocks.kind[blocks.fixed == FREE], minlength=len(Kind))
    if any(needed[kind] > len(fabric.slots(kind)) for kind in Kind):
        return False

    wiring, rng = Wiring(packed, names, blocks), np.random.default_rng(seed)
    places = spread(blocks, wiring, fabric, rng)
    seating = seat(blocks, fabric, places, wiring.urgency_by_cell())
    if seating is None:
        return False
    anneal(blocks, wiring, seating, rng)
    slots = zip(names, seating.slot.tolist(), strict=True)
    packed.write(netlist, {name: fabric.bels[s] for name, s in slots if not packed.fixed_bel(name)})
    return True
