"""A timing-driven router for ECP5. nextpnr routes what leads to a pad, a PLL or a clock's pin."""

from typing import NamedTuple

import numpy as np

from spso.boards.placer import Placement
from spso.boards.placer.fabric import Integers, Reals
from spso.boards.placer.packed import Pin
from spso.boards.router.chipdb import ChipDb, exchanged_input
from spso.boards.router.graph import Graph
from spso.boards.router.negotiation import negotiate
from spso.boards.router.nets import nets_of
from spso.boards.router.search import NONE


class Routes(NamedTuple):
    pips: Integers  # all that are switched on
    connections: list[tuple[Pin, Pin]]  # from a driver to a sink
    last_pips: Integers  # by connection; NONE where its two pins have one wire
    ps: Integers  # by connection

    def exchanged_inputs(self, chip: ChipDb) -> list[int]:
        """By connection: the pin, from 0 for A, that stands in for a LUT's input; or else -1."""
        return exchanged_input(chip.records(self.last_pips.clip(0))).tolist()


def route(placement: Placement, chip: ChipDb, graph: Graph, taken: Integers) -> Routes | None:
    """Without the wires that are `taken`. None if there are too few others."""
    connections = list(placement.packed.connections())
    nets = nets_of(placement, connections, chip)
    delays = placement.wiring.delays(placement.places)

    def paths(ns: Reals | None) -> Reals:
        if ns is not None:
            delays[nets.connections] = ns
        return placement.wiring.paths(delays)[nets.connections]

    if (trees := negotiate(graph, nets, paths, taken)) is None:
        return None
    is_root = trees.branches["parent"] == NONE
    pips = np.where(is_root, NONE, graph.pips[trees.branches["edge"]])
    ends = np.repeat(trees.starts[:-1], np.diff(nets.starts)) + trees.ends
    routed = [connections[index] for index in nets.connections.tolist()]
    return Routes(pips[~is_root], routed, pips[ends], trees.branches["ps"][ends].astype(np.int32))
