"""Which cell is in which slot, and the first legal answer to that."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spso.boards.placer.blocks import ANY, FREE, Blocks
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
from spso.boards.placer.wiring import Wiring

_TRIES, _GRACE, _ASTRAY = 4, 0.4, 4  # the last two in ns and in tiles
_COMMON = 1000  # a reset that so many flip-flops share is no handicap
_HUDDLE = 32  # where room is short, fewer than this that share a signal are seated together


class Seating(NamedTuple):
    kinds: Integers  # of each slot
    occupant: Integers  # of each slot, or FREE
    slot: Integers  # of each cell, or FREE


def seat_in_time(blocks: Blocks, fabric: Fabric, places: Reals, wiring: Wiring) -> Seating | None:
    """The fastest of a few seatings. A cell that was sent far, and so was late, goes earlier next.

    Annealing seldom brings such a cell back: few tiles on its way have its reset.
    """
    in_time = wiring.paths(wiring.delays(places)).max() + _GRACE
    urgency, precedence = wiring.urgency_by_cell(), np.zeros(len(places), int)
    best, shortest = None, np.inf
    for _ in range(_TRIES):
        if (seating := seat(blocks, fabric, places, urgency, precedence)) is None:
            break
        seats = coordinates(seating.slot)
        paths = wiring.paths(wiring.delays(seats))
        if paths.max() < shortest:
            best, shortest = seating, paths.max()
        late = np.union1d(wiring.source[paths > in_time], wiring.sink[paths > in_time])
        strays = late[abs(seats - places)[late].sum(axis=1) > _ASTRAY]
        if not strays.size:
            break
        precedence[strays] += 1
    return best


def seat(
    blocks: Blocks, fabric: Fabric, places: Reals, urgency: Reals, precedence: NDArray[np.intp]
) -> Seating | None:
    """Each block in the nearest slots that will have it, or None if some block finds none."""
    reach = np.arange(-COLUMNS, COLUMNS + 1, dtype=np.int32)
    around = np.stack(np.meshgrid(reach, reach), -1).reshape(-1, 2)
    around = around[np.argsort(np.hypot(*around.T), kind="stable")]
    firsts, fixed = blocks.starts[:-1], np.flatnonzero(blocks.fixed != FREE)
    first = np.maximum.reduceat(precedence, firsts)
    for order, wanted in _for_speed(blocks, places, urgency), _for_room(blocks, places):
        order = order[np.argsort(-first[order], kind="stable")]
        wanted = np.where(first[:, np.newaxis], places[firsts], wanted)
        seating = Seating(fabric.kinds, np.full_like(fabric.kinds, FREE), blocks.fixed.copy())
        seating.occupant[blocks.fixed[fixed]] = fixed
        order = order[blocks.fixed[firsts[order]] == FREE].astype(np.int32)
        if _seat_all(blocks, seating, order, np.rint(wanted).astype(np.int32), around):
            return seating
    return None


def _for_speed(blocks: Blocks, places: Reals, urgency: Reals) -> tuple[NDArray[np.intp], Reals]:
    """Long blocks go first, then those whose flip-flops suit few neighbours, then the urgent."""
    firsts = blocks.starts[:-1]
    length = np.log2(np.diff(blocks.starts)).astype(int) * (blocks.step[firsts] == TILE)
    rarest = np.minimum.reduceat(_kin(blocks.reset), firsts)
    return np.lexsort((-np.add.reduceat(urgency, firsts), rarest, -length)), places[firsts]


def _for_room(blocks: Blocks, places: Reals) -> tuple[NDArray[np.intp], Reals]:
    """A flip-flop shuts those with other controls out of its tile or slice, so rare ones huddle."""
    lasts, sizes = blocks.starts[1:] - 1, np.diff(blocks.starts)
    chained, wanted = blocks.step[lasts] == TILE, places[blocks.starts[:-1]]
    reset, enable = blocks.reset[lasts], blocks.enable[lasts]
    for signals in blocks.enable, blocks.reset:
        sums = np.stack([np.bincount(signals, axis) for axis in places.T], axis=-1)
        kin, signal = _kin(signals)[lasts], signals[lasts]
        huddles = ~chained & (kin < _HUDDLE)
        wanted[huddles] = sums[signal[huddles]] / kin[huddles, np.newaxis]
    rarity = _kin(blocks.reset)[lasts]
    return np.lexsort((enable, reset, -sizes, rarity, reset == ANY, -sizes * chained)), wanted


def _kin(signals: Integers) -> NDArray[np.intp]:
    """How many flip-flops share each cell's control signal, up to `_COMMON`."""
    return np.where(signals == ANY, _COMMON, np.minimum(np.bincount(signals)[signals], _COMMON))


@njit(cache=True, inline="always")
def accepts(blocks: Blocks, seating: Seating, cell: int, slot: int) -> bool:
    """Whether a slot is free, of the cell's kind, and among flip-flops that it can join."""
    if seating.kinds[slot] != blocks.kind[cell] or seating.occupant[slot] != FREE:
        return False
    if blocks.kind[cell] != Kind.FLIP_FLOP:
        return True
    twin = seating.occupant[slot ^ PAIR]
    if twin != FREE and blocks.enable[twin] != blocks.enable[cell]:
        return False
    first = slot - slot % TILE + 1
    for other in range(first, first + TILE, PAIR):
        mate = seating.occupant[other]
        if mate != FREE and blocks.reset[mate] != ANY:
            return blocks.reset[cell] == ANY or blocks.reset[cell] == blocks.reset[mate]
    return True


@njit(cache=True)
def _seat_all(
    blocks: Blocks, seating: Seating, order: Integers, wanted: Integers, around: Integers
) -> bool:
    rows = len(seating.kinds) // ROW
    for block in order:
        for near in range(len(around)):
            column, row = wanted[block, 0] + around[near, 0], wanted[block, 1] + around[near, 1]
            inside = 0 <= column < COLUMNS and 0 <= row < rows - 1
            if inside and _seat_in_tile(blocks, seating, block, row * ROW + column * TILE):
                break
        else:
            return False
    return True


@njit(cache=True, inline="always")
def _seat_in_tile(blocks: Blocks, seating: Seating, block: int, tile: int) -> bool:
    first, end = blocks.starts[block], blocks.starts[block + 1]
    for origin in range(
        tile + (blocks.kind[first] == Kind.FLIP_FLOP), tile + TILE, blocks.step[first]
    ):
        for cell in range(first, end):
            if not accepts(blocks, seating, cell, origin + blocks.offset[cell]):
                break
        else:
            for cell in range(first, end):
                seating.slot[cell] = origin + blocks.offset[cell]
                seating.occupant[seating.slot[cell]] = cell
            return True
    return False
