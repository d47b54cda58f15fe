"""The chip's wires as a graph for the search, with an estimate of the way from each to a tile.

An *inlet* is a wire that leads only to pins. A route is searched for forwards over the other wires,
and backwards over the inlets of its own pin, so that no other pin's are ever looked at.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spso.boards.placer.fabric import Integers, Reals
from spso.boards.router.chipdb import ChipDb, exchanged_input

REACH = 18  # tiles, in each direction, for which the estimate has a table
PS_PER_TILE, WIRES_PER_TILE = 47.0, 1 / 6  # of the longest wires, where the table has nothing
_CLOCK_WIRES = "G_", "L_", "R_"  # begin the names of those that nextpnr keeps for clocks

_EDGE = np.dtype(
    [("wire", np.int32), ("ps", np.int16), ("per_load", np.int16), ("needs", np.uint8)]
)


class Exchange(IntEnum):
    """Which of a LUT's inputs may stand in for which. Its table is rewritten to match."""

    NONE = 0
    IN_PAIRS = 1  # A with B, and C with D
    ANY = 2


class Graph(NamedTuple):
    """The edges from wire `w` are those from `starts[2 * w]`, and those to an inlet `w` follow."""

    starts: Integers
    edges: Any  # of `_EDGE` records
    pips: Integers  # by edge
    # By wire. Wires of one name are of one kind, and those that few tiles have are of kind 0.
    x: NDArray[np.int16]
    y: NDArray[np.int16]
    kinds: NDArray[np.int16]
    # By kind, and by the rows and the columns from a LUT plus REACH: the least ps and wires to it.
    estimates: Reals


def graph_of(chip: ChipDb) -> Graph:
    tiles = np.arange(len(chip.type_of))
    sources, sinks = (
        np.concatenate(
            [
                chip.wires_at(tile, pips[f"{end}_tile"], pips[end])
                for tile, pips in enumerate(chip.pips[each] for each in chip.type_of)
            ]
        )
        for end in ("source", "sink")
    )

    def tiled(by_type: list[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([by_type[each] for each in chip.type_of])

    edges = tiled([_edges(chip, pips) for pips in chip.pips])
    centre = _central_logic_tile(chip)
    common = {name: kind for kind, name in enumerate(chip.wire_names[chip.type_of[centre]], 1)}
    kinds = tiled([np.array([common.get(n, 0) for n in ns], np.int16) for ns in chip.wire_names])
    for_clocks = tiled(
        [np.array([n.startswith(_CLOCK_WIRES) for n in ns], bool) for ns in chip.wire_names]
    )
    y, x = np.divmod(np.repeat(tiles, np.diff(chip.first_wire)).astype(np.int16), chip.width)

    graph = Graph(
        *_sorted(sources, sinks, edges, for_clocks), x, y, kinds, np.empty((0, 0, 0, 0), np.float32)
    )
    pin = chip.first_wire[centre] + np.array([common[f"D{lut}_SLICE"] - 1 for lut in range(8)])
    return graph._replace(estimates=_estimates(graph, pin))


def _edges(chip: ChipDb, pips: NDArray[Any]) -> NDArray[Any]:
    edges, figures = np.zeros(len(pips), _EDGE), chip.delays[pips["timing"]]
    edges["ps"], edges["per_load"] = figures["base"], figures["per_load"]
    pin = exchanged_input(pips)
    is_in_pair = pin >> 1 == pips["exchange"] >> 3 & 1
    edges["needs"] = np.where(is_in_pair, Exchange.IN_PAIRS, Exchange.ANY) * (pin >= 0)
    return edges


def _central_logic_tile(chip: ChipDb) -> int:
    """One of the commonest type, near the middle."""
    tiles = np.flatnonzero(chip.type_of == np.bincount(chip.type_of).argmax())
    rows, columns = np.divmod(tiles, chip.width)
    return int(
        tiles[np.maximum(abs(rows - chip.height // 2), abs(columns - chip.width // 2)).argmin()]
    )


@njit(cache=True)
def _sorted(sources: Any, sinks: Any, edges: Any, for_clocks: Any) -> tuple[Any, Any, Any]:
    leads_on = ~for_clocks
    while True:
        still = np.zeros_like(leads_on)
        for pip in range(len(sources)):
            still[sources[pip]] |= leads_on[sinks[pip]]
        still &= leads_on
        if (still == leads_on).all():
            break
        leads_on = still

    lists = np.full(len(sources), -1, np.int32)
    starts = np.zeros(2 * len(leads_on) + 1, np.int32)
    for pip, (source, sink) in enumerate(zip(sources, sinks)):  # noqa: B905
        if not (for_clocks[source] or for_clocks[sink]):
            lists[pip] = 2 * source if leads_on[sink] else 2 * sink + 1
            starts[lists[pip] + 1] += 1
    starts = starts.cumsum().astype(np.int32)
    ends, pips = starts.copy(), np.empty(starts[-1], np.int32)
    ordered: Any = np.empty(starts[-1], edges.dtype)
    for pip, own in enumerate(lists):
        if own >= 0:
            pips[ends[own]], ordered[ends[own]] = pip, edges[pip]
            ordered[ends[own]].wire = sources[pip] if own & 1 else sinks[pip]
            ends[own] += 1
    return starts, ordered, pips


def _estimates(graph: Graph, pins: Integers) -> Reals:
    """From the shortest ways to the LUTs of one tile, which stands for all."""
    dx, dy = graph.x - graph.x[pins[0]], graph.y - graph.y[pins[0]]
    near = np.flatnonzero(np.maximum(abs(dx), abs(dy)) <= REACH)
    near = near[np.argsort(abs(dx[near]) + abs(dy[near]), kind="stable")]
    table = np.full((graph.kinds.max() + 1, 2 * REACH + 1, 2 * REACH + 1, 2), np.inf, np.float32)
    ways = _shortest_ways(graph, near, pins)
    np.minimum.at(table, (graph.kinds[near], dy[near] + REACH, dx[near] + REACH), ways[near])
    # Rows of RAMs lack some kinds, and the window may reach over the chip's edge.
    offsets = abs(np.arange(-REACH, REACH + 1))
    typical = np.array([300, 3]) + np.multiply.outer(
        np.add.outer(offsets, offsets), [PS_PER_TILE, WIRES_PER_TILE]
    )
    table[0] = np.inf
    return np.where(np.isfinite(table), table, typical).astype(np.float32)


@njit(cache=True)
def _shortest_ways(graph: Graph, wires: Any, pins: Any) -> Any:
    ways = np.full((len(graph.x), 2), np.inf, np.float32)
    ways[pins], has_changed = 0, True
    while has_changed:
        has_changed = False
        for wire in wires:
            for edge in range(graph.starts[2 * wire], graph.starts[2 * wire + 2]):
                source, sink = wire, graph.edges[edge].wire
                if edge >= graph.starts[2 * wire + 1]:
                    source, sink = sink, source
                for measure, step in enumerate((np.float32(graph.edges[edge].ps), np.float32(1))):
                    if ways[sink, measure] + step < ways[source, measure]:
                        ways[source, measure], has_changed = ways[sink, measure] + step, True
    return ways
