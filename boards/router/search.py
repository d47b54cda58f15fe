"""Extends a net's tree to one more pin, by the cheapest way that A* finds."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spso.boards.router.graph import PS_PER_TILE, REACH, WIRES_PER_TILE, Graph

NONE = -1
WIRE_PS = 150.0  # what a wire that no other net wants is worth
_GREED = 1.25  # the estimate's weight. Above 1 the search is quicker, and may miss the best way.
_SEED_WINDOW = 600.0  # a branch may start at any part of the tree that is so close to the best

WIRE = np.dtype(
    [
        ("cost", np.float32),  # from the tree, if `reached` is this search's number
        ("reached", np.int32),
        ("previous", np.int32),
        ("edge", np.int32),  # from `previous`
        ("rest", np.float32),  # to the pin through inlets, if `feeds` is this search's number
        ("feeds", np.int32),
        ("next", np.int32),
        ("next_edge", np.int32),
        ("branch", np.int32),  # its place in the tree that is being grown, or NONE
        ("history", np.float32),  # what past quarrels over it add to its worth
        ("users", np.int16),
        ("x", np.int16),
        ("y", np.int16),
        ("kind", np.int16),
    ]
)
BRANCH = np.dtype(
    [
        ("wire", np.int32),
        ("parent", np.int32),  # its place in the same tree, which is an earlier one
        ("edge", np.int32),
        ("loads", np.int32),
        ("ps", np.float32),  # from the source
    ]
)


class Space(NamedTuple):
    """The state of every wire, and room to work in."""

    wires: Any  # of `WIRE` records
    keys: NDArray[np.float32]  # a binary heap, with its `entries`
    entries: NDArray[np.int32]
    searches: NDArray[np.int32]  # one number: how many there have been


def space_for(graph: Graph) -> Space:
    wires = np.zeros(len(graph.x), WIRE)
    wires["x"], wires["y"], wires["kind"], wires["branch"] = graph.x, graph.y, graph.kinds, NONE
    room = len(graph.edges)
    return Space(wires, np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(1, np.int32))


@njit(cache=True, fastmath=True)
def connect(
    graph: Graph,
    space: Space,
    tree: Any,
    size: int,
    pin: int,
    exchange: int,
    haste: float,
    toll: float,
) -> int:
    """Returns the tree's new size, or NONE if no way leads to the pin.

    A way costs `haste` times its delay, and the rest of 1 times the worth of its wires. Each other
    net on a wire adds `toll` times that wire's worth.
    """
    wires, edges, starts, estimates = space.wires, graph.edges, graph.starts, graph.estimates
    keys, entries = space.keys, space.entries
    space.searches[0] += 1
    search = space.searches[0]
    x, y = _mark_feeders(graph, space, tree, pin, exchange, haste, toll)

    least, waiting = np.float32(1e30), 0
    for place in range(size):
        wire = wires[tree[place].wire]
        wire.cost = haste * tree[place].ps
        least = min(least, wire.cost + _estimate(estimates, wire, x, y, haste))
    best, last = np.float32(1e30), NONE
    for place in range(size):
        index = tree[place].wire
        wire = wires[index]
        key = wire.cost + _estimate(estimates, wire, x, y, haste)
        if key < least + _SEED_WINDOW or wire.feeds == search or place == 0:
            waiting = _push(keys, entries, waiting, key, index)
            if wire.feeds == search and wire.cost + wire.rest < best:
                best, last = wire.cost + wire.rest, index

    while waiting and keys[0] < best:
        key, index = keys[0], entries[0]
        waiting = _pop(keys, entries, waiting)
        wire = wires[index]
        if key > wire.cost + _estimate(estimates, wire, x, y, haste) + 1:
            continue  # it has since been reached more cheaply
        loads = _loads(tree, wire)
        for edge in range(starts[2 * index], starts[2 * index + 1]):
            onward = wires[edges[edge].wire]
            cost = wire.cost + _price(edges[edge], loads, onward, haste, toll)
            if onward.branch != NONE or (onward.reached == search and onward.cost <= cost):
                continue
            onward.cost, onward.reached, onward.previous, onward.edge = cost, search, index, edge
            if onward.feeds == search and cost + onward.rest < best:
                best, last = cost + onward.rest, edges[edge].wire
            key = cost + _estimate(estimates, onward, x, y, haste)
            if key < best:
                waiting = _push(keys, entries, waiting, key, edges[edge].wire)
    return NONE if last == NONE else _grow(graph, space, tree, size, last, pin)


@njit(cache=True, fastmath=True)
def _mark_feeders(
    graph: Graph, space: Space, tree: Any, pin: int, exchange: int, haste: float, toll: float
) -> tuple[int, int]:
    """Gives each wire that leads to the pin through inlets its `rest`, and returns their middle."""
    wires, edges, stack, search = space.wires, graph.edges, space.entries, space.searches[0]
    wires[pin].rest, wires[pin].feeds = 0, search
    stack[0], pending, x, y, count = pin, 1, 0, 0, 0
    while pending:
        pending -= 1
        index = stack[pending]
        wire = wires[index]
        for edge in range(graph.starts[2 * index + 1], graph.starts[2 * index + 2]):
            if edges[edge].needs > exchange:
                continue
            feeder = wires[edges[edge].wire]
            rest = wire.rest + _price(edges[edge], _loads(tree, feeder), wire, haste, toll)
            if feeder.feeds != search:
                x, y, count = x + feeder.x, y + feeder.y, count + 1
            elif feeder.rest <= rest:
                continue
            feeder.rest, feeder.feeds, feeder.next, feeder.next_edge = rest, search, index, edge
            if feeder.branch == NONE:
                stack[pending] = edges[edge].wire
                pending += 1
    return round(x / max(count, 1)), round(y / max(count, 1))


@njit(cache=True)
def _grow(graph: Graph, space: Space, tree: Any, size: int, last: int, pin: int) -> int:
    """Adds the way to `last`, and from there through the inlets."""
    wires, way, steps, index = space.wires, space.entries, 0, last
    while wires[index].branch == NONE:
        way[steps], index = index, wires[index].previous
        steps += 1
    for step in range(steps - 1, -1, -1):
        size = _attach(graph, wires, tree, size, index, way[step], wires[way[step]].edge)
        index = way[step]
    while index != pin:
        size = _attach(graph, wires, tree, size, index, wires[index].next, wires[index].next_edge)
        index = wires[index].next
    return size


@njit(cache=True, forceinline=True)
def _attach(graph: Graph, wires: Any, tree: Any, size: int, old: int, new: int, edge: int) -> int:
    parent, branch, pip = tree[wires[old].branch], tree[size], graph.edges[edge]
    parent.loads += 1
    branch.wire, branch.parent, branch.edge, branch.loads = new, wires[old].branch, edge, 0
    branch.ps = parent.ps + pip.ps + pip.per_load * parent.loads
    wires[new].branch = size
    return size + 1


@njit(cache=True, forceinline=True)
def _loads(tree: Any, wire: Any) -> int:
    """Those of a wire, once another is added."""
    return 1 if wire.branch == NONE else 1 + tree[wire.branch].loads


@njit(cache=True, forceinline=True, fastmath=True)
def _price(edge: Any, loads: int, wire: Any, haste: float, toll: float) -> Any:
    worth = (WIRE_PS + wire.history) * (1 + toll * wire.users)
    return np.float32(haste * (edge.ps + edge.per_load * loads) + (1 - haste) * worth)


@njit(cache=True, forceinline=True, fastmath=True)
def _estimate(estimates: Any, wire: Any, x: int, y: int, haste: float) -> Any:
    dx, dy = wire.x - x, wire.y - y
    column, row = min(max(dx, -REACH), REACH), min(max(dy, -REACH), REACH)
    beyond = abs(dx - column) + abs(dy - row)
    ps = estimates[wire.kind, row + REACH, column + REACH, 0] + PS_PER_TILE * beyond
    count = estimates[wire.kind, row + REACH, column + REACH, 1] + WIRES_PER_TILE * beyond
    return np.float32(_GREED * (haste * ps + (1 - haste) * WIRE_PS * count))


@njit(cache=True, forceinline=True)
def _push(keys: Any, entries: Any, count: int, key: float, entry: int) -> int:
    place = count
    while place and keys[(place - 1) >> 1] > key:
        keys[place], entries[place] = keys[(place - 1) >> 1], entries[(place - 1) >> 1]
        place = (place - 1) >> 1
    keys[place], entries[place] = key, entry
    return count + 1


@njit(cache=True, forceinline=True)
def _pop(keys: Any, entries: Any, count: int) -> int:
    count -= 1
    key, place = keys[count], 0
    while 2 * place + 1 < count:
        child = 2 * place + 1
        child += child + 1 < count and keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[place], entries[place], place = keys[child], entries[child], child
    keys[place], entries[place] = key, entries[count]
    return count
