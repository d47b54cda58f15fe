"""Places and routes a netlist that nextpnr has packed for an ECP5."""

from pathlib import Path

from spso.boards.placer import place
from spso.boards.placer.fabric import Fabric
from spso.boards.placer.packed import Packed
from spso.boards.router import route
from spso.boards.router.chipdb import ChipDb
from spso.boards.router.graph import graph_of
from spso.boards.router.nets import pin_columns
from spso.support.garbage import uncollected
from spso.support.progress import task


def lay_out(netlist: Path, seed: int) -> bool:
    """Writes the places and the routes into the file, unless the chip has no room for them."""
    with uncollected():
        with task("Placing"):
            packed = Packed.read(netlist)
            chip, fabric = ChipDb(packed.device), Fabric.of(packed.device)
            graph = graph_of(chip)
            placement = place(packed, fabric, pin_columns(chip, graph, fabric), seed)
        with task("Routing"):
            routes = placement and route(placement, chip, graph)
        if placement and routes:
            placement.packed.write(netlist, placement.bels, routes)
    return bool(routes)
