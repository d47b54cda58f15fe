"""A timing-driven router for ECP5. nextpnr adds the clock and the pads, and checks the whole."""

from itertools import pairwise

from spso.boards.placer import Placement
from spso.boards.placer.fabric import Reals
from spso.boards.placer.packed import Pin
from spso.boards.router.chipdb import ChipDb
from spso.boards.router.graph import Graph
from spso.boards.router.negotiation import negotiate
from spso.boards.router.nets import nets_of


def route(placement: Placement, chip: ChipDb, graph: Graph) -> dict[Pin, str] | None:
    """The route of each driver's net, in nextpnr's own text; None if there are too few wires."""
    drivers, nets = nets_of(placement.packed, placement.bels, chip)
    delays = placement.wiring.delays(placement.places)

    def paths(ns: Reals | None) -> Reals:
        if ns is not None:
            delays[nets.connections] = ns
        return placement.wiring.paths(delays)[nets.connections]

    if (trees := negotiate(graph, nets, paths)) is None:
        return None
    # Each entry is a wire, or the pip that drives one, and how firmly it is held.
    pips = [f";{name};1" for name in chip.pip_names(graph.pips[trees.branches["edge"]])]
    spans = zip(drivers, nets.sources.tolist(), pairwise(trees.starts.tolist()), strict=True)
    return {
        driver: ";".join([f"{chip.wire_name(source)};;1", *pips[first + 1 : end]])
        for driver, source, (first, end) in spans
    }
