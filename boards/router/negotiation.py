"""Lets nets share wires at a rising toll until none do, as in PathFinder (McMurchie and Ebeling).

The connections on the longest paths count delay, and the others give way to them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from spso.boards.placer.fabric import Integers, Reals
from spso.boards.router.graph import Graph
from spso.boards.router.nets import Nets
from spso.boards.router.search import BRANCH, NONE, WIRE_PS, Space, connect, space_for

_FIRST_TOLL, _TOLL_GROWTH, _MOST_TOLL = 0.3, 1.35, 1e4
_QUARREL = 0.3 * WIRE_PS  # what each pass in which a wire is shared adds to its worth
_LEAST_HASTE, _MOST_HASTE = 0.15, 0.995
_SLACK = 2.0  # ns, beyond which a connection has the least haste
_MEMORY = 0.9  # of haste that is no longer needed
_NOTICED = 0.02  # a gain in haste that is worth a new route
_MOST_PASSES = 900
# A connection is late if it has less slack than this, in ns. Each time that no wire is shared, the
# late ones may take others' wires again, at a low toll, and the next figure holds.
_LATE, _REPAIR_TOLL = np.geomspace(0.4, 0.04, 40), 1.0
_ROOM = 1 << 20  # branches that a pass may add, beyond twice those that there were


class Trees(NamedTuple):
    """Net `n` has the branches from `starts[n]` up to `starts[n + 1]`, its source first."""

    starts: Integers
    branches: Any  # of `BRANCH` records
    ends: Integers  # by pin: its place in its tree, or NONE
    ns: Reals  # by pin


def negotiate(
    graph: Graph, nets: Nets, paths: Callable[[Reals | None], Reals], taken: Integers
) -> Trees | None:
    """None if wires are lacking. `paths` maps the pins' delays to the longest path through each."""
    space, count = space_for(graph), len(nets.pins)
    roots = np.zeros(len(nets.sources), BRANCH)
    roots["wire"], roots["parent"] = nets.sources, NONE
    space.wires["users"][np.r_[nets.sources, taken]] = 1
    starts = np.arange(len(roots) + 1, dtype=np.int32)
    trees = Trees(starts, roots, np.full(count, NONE, np.int32), np.zeros(count, np.float32))
    through = paths(None)
    haste, again = _haste(through), np.ones(count, bool)
    best, shortest, repairs, toll = None, np.inf, 0, _FIRST_TOLL
    for _ in range(_MOST_PASSES):
        room = np.empty(2 * len(trees.branches) + 16 * np.count_nonzero(again) + _ROOM, BRANCH)
        trees = _reroute(graph, space, nets, trees, again, haste, toll, room)
        if (trees.ends == NONE).any():
            return None
        shared = _note_quarrels(space.wires, trees.branches)
        through = paths(trees.ns)
        wanted = _haste(through)
        is_late = through > through.max() - _LATE[repairs]
        again = is_late & (wanted > haste + _NOTICED)
        haste = np.maximum(wanted, _MEMORY * haste + (1 - _MEMORY) * wanted)
        toll = min(toll * _TOLL_GROWTH, _MOST_TOLL)
        if not shared:
            if through.max() < shortest:
                best, shortest = trees, through.max()
            if (repairs := repairs + 1) == len(_LATE):
                break
            again, toll = is_late, _REPAIR_TOLL
    return best


def _haste(through: Reals) -> Reals:
    share = (1 - (through.max() - through) / _SLACK).clip(0)
    return (_LEAST_HASTE + (_MOST_HASTE - _LEAST_HASTE) * share * (2 - share)).astype(np.float32)


@njit(cache=True)
def _reroute(
    graph: Graph,
    space: Space,
    nets: Nets,
    old: Trees,
    again: Any,
    haste: Any,
    toll: float,
    room: Any,
) -> Trees:
    """Routes the pins that are to be routed `again`, and those whose way has a shared wire."""
    wires, starts, ends, ns = space.wires, np.zeros_like(old.starts), old.ends.copy(), old.ns.copy()
    for net in range(len(nets.sources)):
        before, tree = old.branches[old.starts[net] : old.starts[net + 1]], room[starts[net] :]
        first, end = nets.starts[net], nets.starts[net + 1]
        is_disturbed = again[first:end].any()
        for branch in before:
            is_disturbed |= wires[branch.wire].users > 1
        if not is_disturbed:
            tree[: len(before)] = before
            starts[net + 1] = starts[net] + len(before)
            continue
        size = _prune(graph, wires, before, ends[first:end], again[first:end], tree)
        for pin in first + np.argsort(-haste[first:end]):
            if ends[pin] == NONE:
                wire, exchange = int(nets.pins[pin]), int(nets.exchanges[pin])
                if wires[wire].branch == NONE:
                    grown = connect(graph, space, tree, size, wire, exchange, haste[pin], toll)
                    size = max(size, grown)
                ends[pin] = wires[wire].branch
        _time(graph, tree, size)
        for branch in tree[:size]:
            wires[branch.wire].branch = NONE
            wires[branch.wire].users += 1
        for pin in range(first, end):
            ns[pin] = tree[ends[pin]].ps / 1000
        starts[net + 1] = starts[net] + size
    return Trees(starts, room[: starts[-1]], ends, ns)


@njit(cache=True)
def _prune(graph: Graph, wires: Any, before: Any, ends: Any, again: Any, tree: Any) -> int:
    """Frees a tree's wires, and copies the ways that can stay. Returns the size of the copy."""
    is_blocked, is_kept = np.zeros(len(before), np.bool_), np.zeros(len(before), np.bool_)
    for place, branch in enumerate(before):
        wires[branch.wire].users -= 1
        is_blocked[place] = place > 0 and (wires[branch.wire].users or is_blocked[branch.parent])
    is_kept[0] = True
    for pin, place in enumerate(ends):
        if place == NONE or again[pin] or is_blocked[place]:
            ends[pin] = NONE
            continue
        while not is_kept[place]:
            is_kept[place], place = True, before[place].parent
    places = is_kept.cumsum() - 1
    for place in np.flatnonzero(is_kept):
        tree[places[place]] = before[place]
        branch = tree[places[place]]
        branch.loads, wires[branch.wire].branch = 0, places[place]
        if place:
            branch.parent = places[branch.parent]
            tree[branch.parent].loads += 1
    for pin, place in enumerate(ends):
        ends[pin] = NONE if place == NONE else places[place]
    _time(graph, tree, places[-1] + 1)
    return places[-1] + 1


@njit(cache=True)
def _time(graph: Graph, tree: Any, size: int) -> None:
    for branch in tree[1:size]:
        parent, pip = tree[branch.parent], graph.edges[branch.edge]
        branch.ps = parent.ps + pip.ps + pip.per_load * parent.loads


@njit(cache=True)
def _note_quarrels(wires: Any, branches: Any) -> int:
    """Returns how many branches share their wire."""
    count = 0
    for branch in branches:
        if wires[branch.wire].users > 1:
            wires[branch.wire].history += _QUARREL / 2
            count += 1
    return count
