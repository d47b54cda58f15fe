"""Improves a legal placement by short random moves, with less and less tolerance of bad ones."""

from typing import NamedTuple

import numpy as np
from numba import njit

from spso.boards.placer.blocks import FREE, Blocks
from spso.boards.placer.fabric import (
    COLUMNS,
    PAIR,
    ROW,
    TILE,
    Fabric,
    Integers,
    Kind,
    Reals,
    coordinates,
)
from spso.boards.placer.seating import Seating, accepts
from spso.boards.placer.wiring import Wiring

_TEMPERATURES = np.geomspace(2, 0.1, 70)  # in tiles of wire
_SWEEPS = 6  # over all blocks at each; the timing is looked at in between
_HASTE = 40  # what a nanosecond of an urgent wire is worth, in tiles of wire
# A wire that is not urgent may take a share of its path's slack to this quantile of all paths.
_LATE, _SLACK_SHARE = 0.998, 0.5
_FINE = np.float32(1000)  # for each nanosecond more, or one move could make it the longest
_MOST_MOVED = 128  # cells in one move
_STEP, _LEAP = 2, 8  # tiles; RAMs and multipliers always leap, and others now and then
_LEAPS = 0.1
_HOMINGS = 0.05  # the share of moves that start from the far end of a block's costliest wire


class _Pulls(NamedTuple):
    """The wires of cell `c` to other blocks are those from `starts[c]` up to `starts[c + 1]`."""

    starts: Integers
    other: Integers
    skew: Integers  # in columns
    per_tile: Reals
    per_ns: Reals
    allowed: Reals  # the delay beyond which it is fined
    delays: Reals  # by length


def anneal(
    blocks: Blocks, wiring: Wiring, seating: Seating, fabric: Fabric, rng: np.random.Generator
) -> None:
    outer = wiring.outer
    ends = np.r_[wiring.source[outer], wiring.sink[outer]]
    order = np.argsort(ends, kind="stable")
    wires, others = np.tile(outer, 2)[order], np.roll(ends, len(outer))[order]
    signs = np.repeat([1, -1], len(outer))[order]
    starts = np.searchsorted(ends[order], np.arange(len(blocks.block) + 1)).astype(np.int32)
    delays = wiring.span_delay(np.arange(2 * COLUMNS, dtype=np.float32))
    for temperature in _TEMPERATURES:
        wiring.seat_pins(seating.slot, fabric)
        places = coordinates(seating.slot)
        paths = wiring.retime(places)
        slack = np.quantile(paths, _LATE) - paths
        spans = wiring.span_delay(wiring.lengths(places))
        allowed = (spans + _SLACK_SHARE * slack).astype(np.float32)
        skews = (signs * wiring.skew[wires, 0]).astype(np.int32)
        weights = wiring.share[wires], _HASTE * wiring.urgency[wires]
        pulls = _Pulls(starts, others, skews, *weights, allowed[wires], delays)
        _sweep(blocks, seating, pulls, temperature, rng)


@njit(cache=True, fastmath=True)
def _sweep(
    blocks: Blocks, seating: Seating, pulls: _Pulls, temperature: float, rng: np.random.Generator
) -> None:
    cells, shifts = np.empty(_MOST_MOVED, np.int32), np.empty(_MOST_MOVED, np.int32)
    for _ in range(_SWEEPS):
        for block in range(len(blocks.starts) - 1):
            first = blocks.starts[block]
            shift = _draw_shift(blocks, seating, first, rng)
            if rng.random() < _HOMINGS:
                shift += _way_home(blocks, seating, pulls, block)
            moved = _gather(blocks, seating, block, shift, cells, shifts) if shift else 0
            if not moved:
                continue
            before = _cost(seating, pulls, cells, moved)
            for i in range(moved):
                seating.slot[cells[i]] += shifts[i]
            loss = _cost(seating, pulls, cells, moved) - before
            wanted = loss <= temperature * rng.standard_exponential()
            if not (wanted and _reseat(blocks, seating, cells, shifts, moved)):
                for i in range(moved):
                    seating.slot[cells[i]] -= shifts[i]


@njit(cache=True, inline="always")
def _draw_shift(blocks: Blocks, seating: Seating, cell: int, rng: np.random.Generator) -> int:
    hard = blocks.kind[cell] > Kind.FLIP_FLOP
    reach = _LEAP if hard or rng.random() < _LEAPS else _STEP
    side = 2 * reach + 1
    draw = int(rng.random() * side * side * TILE)
    place, tile = draw % TILE, draw // TILE
    shift = (tile // side - reach) * ROW + (tile % side - reach) * TILE
    if hard or blocks.step[cell] == TILE:
        return shift
    return shift + (place // PAIR - seating.slot[cell] % TILE // PAIR) * PAIR


@njit(cache=True, inline="always")
def _way_home(blocks: Blocks, seating: Seating, pulls: _Pulls, block: int) -> int:
    """A carry chain that found no room nearby cannot creep back between the others."""
    worst, way = 0.0, 0
    for cell in range(blocks.starts[block], blocks.starts[block + 1]):
        here = seating.slot[cell]
        for wire in range(pulls.starts[cell], pulls.starts[cell + 1]):
            there = seating.slot[pulls.other[wire]]
            rows, columns = there // ROW - here // ROW, there % ROW // TILE - here % ROW // TILE
            cost = pulls.per_ns[wire] * (abs(rows) + abs(columns))
            if cost > worst:
                worst, way = cost, rows * ROW + columns * TILE
    return way


@njit(cache=True, inline="always")
def _gather(
    blocks: Blocks, seating: Seating, block: int, shift: int, cells: Integers, shifts: Integers
) -> int:
    """Lists the block's cells, and those in their way, which go the other way. 0 if some cannot."""
    moved = done = 0
    while True:
        if block != FREE:
            first, end = blocks.starts[block], blocks.starts[block + 1]
            stuck = blocks.fixed[first] != FREE or shift % blocks.step[first] != 0
            if stuck or moved + end - first > _MOST_MOVED:
                return 0
            for cell in range(first, end):
                cells[moved], shifts[moved] = cell, shift
                moved += 1
        if done == moved:
            return moved
        cell, shift = cells[done], -shifts[done]
        target = seating.slot[cell] - shift
        if not 0 <= target < len(seating.kinds) or seating.kinds[target] != blocks.kind[cell]:
            return 0
        done += 1
        other = seating.occupant[target]
        block = FREE if other == FREE else int(blocks.block[other])
        for i in range(moved):
            if cells[i] == other:
                block = FREE


@njit(cache=True, inline="always")
def _cost(seating: Seating, pulls: _Pulls, cells: Integers, moved: int) -> float:
    cost = np.float32(0)
    for i in range(moved):
        here = seating.slot[cells[i]]
        for wire in range(pulls.starts[cells[i]], pulls.starts[cells[i] + 1]):
            there = seating.slot[pulls.other[wire]]
            columns = here % ROW // TILE - there % ROW // TILE + pulls.skew[wire]
            length = abs(here // ROW - there // ROW) + abs(columns)
            cost += pulls.per_tile[wire] * np.float32(length)
            cost += pulls.per_ns[wire] * pulls.delays[length]
            cost += _FINE * max(pulls.delays[length] - pulls.allowed[wire], np.float32(0))
    return float(cost)


@njit(cache=True, inline="always")
def _reseat(
    blocks: Blocks, seating: Seating, cells: Integers, shifts: Integers, moved: int
) -> bool:
    """Makes the cells the occupants of their new slots, if all of those accept them."""
    for i in range(moved):
        seating.occupant[seating.slot[cells[i]] - shifts[i]] = FREE
    seated = 0
    while seated < moved:
        cell = int(cells[seated])
        if not accepts(blocks, seating, cell, int(seating.slot[cell])):
            break
        seating.occupant[seating.slot[cell]] = cell
        seated += 1
    if seated < moved:
        for i in range(seated):
            seating.occupant[seating.slot[cells[i]]] = FREE
        for i in range(moved):
            seating.occupant[seating.slot[cells[i]] - shifts[i]] = cells[i]
    return seated == moved
