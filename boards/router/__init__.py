"""A timing-driven router for ECP5. nextpnr routes what leads to a pad, a PLL or a clock's pin."""

from typing import NamedTuple

import numpy as np

from spso.boards.placer import Placement
from spso.boards.placer.fabric import Integers, Reals
from spso.boards.placer.packed import Pin
from spso.boards.router.chipdb import ChipDb, exchanged_input
from spso.boards.router.graph import Graph
from spso.boards.router.negotiation import Trees, negotiate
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
    return Routes(pips[~is_root], routed, pips[ends], _delays(trees, pips, chip)[ends])


def _delays(trees: Trees, pips: Integers, chip: ChipDb) -> Integers:
    """From each branch's source, in ps, at the chip's own speed grade."""
    parents = trees.branches["parent"].clip(0) + np.repeat(trees.starts[:-1], np.diff(trees.starts))
    inner = np.flatnonzero(pips != NONE)
    loads = np.bincount(parents[inner], minlength=len(pips))
    figures = chip.delays[chip.records(pips[inner])["timing"]]
    ps = np.zeros(len(pips), np.int32)
    ps[inner] = figures["base"] + figures["per_load"] * loads[parents[inner]]
    while (parents != parents[parents]).any():  # each pass doubles the way that is summed
        ps, parents = ps + ps[parents], parents[parents]
    return ps
