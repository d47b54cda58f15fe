"""Places and routes a netlist that nextpnr has packed for an ECP5."""

from collections.abc import Callable
from pathlib import Path

from spso.boards.placer import place
from spso.boards.placer.fabric import Fabric
from spso.boards.placer.packed import Packed
from spso.boards.router import route
from spso.boards.router.chipdb import ChipDb
from spso.boards.router.config import Config
from spso.boards.router.graph import graph_of
from spso.boards.router.nets import is_ours, pin_columns
from spso.boards.timing import with_wires
from spso.support.garbage import uncollected
from spso.support.progress import task


def lay_out(
    netlist: Path, seed: int, configure: Callable[[], object], config: Path, delays: Path
) -> bool:
    """Whether the chip has room for it.

    The netlist is rewritten with its places, and without the connections that we route. From that,
    `configure` has nextpnr write `config` and `delays`, to which our routes are then added.
    """
    with uncollected():
        with task("Placing"):
            packed = Packed.read(netlist)
            chip, fabric = ChipDb(packed.device, packed.grade), Fabric.of(packed.device)
            graph = graph_of(chip)
            placement = place(packed, fabric, pin_columns(chip, graph, fabric), seed)
        if placement is None:
            return False
        with task("Routing the clock"):
            placement.packed.write(netlist, placement.bels, is_ours)
            configure()
        with task("Routing"):
            text = Config(config.read_text(), chip)
            config.unlink()
            if (routes := route(placement, chip, graph, text.taken_wires())) is None:
                return False
            text.add(placement, routes)
            wires = zip(routes.connections, routes.ps.tolist(), strict=True)
            delays.write_text(with_wires(delays.read_text("utf-8"), wires), "utf-8")
            config.write_text(str(text), newline="\n")
    return True
