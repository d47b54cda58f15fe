"""Rough places for all blocks.

They start in one heap, where the wires are shortest. A repulsion then grows until little overlaps.
"""

from collections.abc import Iterator
from itertools import count, islice
from statistics import median_low

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from spso.boards.placer.blocks import FREE, Blocks
from spso.boards.placer.fabric import Fabric, Kind, Reals, coordinates
from spso.boards.placer.field import DENSITY, Field
from spso.boards.placer.wiring import MEMORY, Wiring

_FIRST_REPULSION, _GROWTH, _MOST_STEPS = 1e-5, 1.015, 1000
_OVERLAP = 0.12  # the share of the cells that may be left without room
_REVIEW = 8  # steps between looks at the timing, and at the sites of RAMs and multipliers
_SETTLING, _SETTLED_MEMORY = 30, 0.97  # reviews once all have room, in which urgency changes slowly
_HASTE = 4  # what a tile of an urgent wire is worth, in tiles of any other
# Multipliers that share an operand would pull its registers apart, if they were in different rows.
_REUNIONS, _PARTING = 2, 2000  # tries at one row for them; what another is worth, in square tiles
_LEAST_SHARE = 0.3  # of an operand's wire. With less, its net is a constant or a control.
_SITE_PULL = 30  # a RAM or a multiplier is drawn to its site as if it were this many cells


def spread(blocks: Blocks, wiring: Wiring, fabric: Fabric, rng: np.random.Generator) -> Reals:
    """The column and row of each cell. Once all have room they settle, and the fastest stay."""
    system = _System(blocks, wiring, fabric)
    settled = islice(_descent(system, rng), _SETTLING)
    candidates = (system.cells(system.on_sites(places)) for places in settled)
    return min(candidates, key=lambda cells: wiring.paths(wiring.delays(cells)).max())


def _descent(system: _System, rng: np.random.Generator) -> Iterator[Reals]:
    """By Nesterov's method. Once little overlaps, it yields the places at each review."""
    ahead = places = system.heap(rng)
    system.review(places, MEMORY)
    repulsion, has_room = _FIRST_REPULSION, False
    slope, momentum, stride = system.slope(ahead, repulsion), 1.0, 0.01
    for step in count():
        if step % _REVIEW == 0:
            system.review(ahead, _SETTLED_MEMORY if has_room else MEMORY)
            if has_room:
                yield places
        last_places, last_ahead, last_slope, last_momentum = places, ahead, slope, momentum
        places = system.confine(ahead - stride * slope)
        momentum = (1 + (4 * momentum**2 + 1) ** 0.5) / 2
        ahead = system.confine(places + (last_momentum - 1) / momentum * (places - last_places))
        slope = system.slope(ahead, repulsion)
        repulsion *= _GROWTH if system.overlap >= _OVERLAP else 1 / _GROWTH
        has_room |= system.overlap < _OVERLAP or step >= _MOST_STEPS
        stride = float(np.linalg.norm(ahead - last_ahead) / np.linalg.norm(slope - last_slope))


def _kin(members: NDArray[np.intp], blocks: Blocks, wiring: Wiring) -> list[NDArray[np.intp]]:
    """The groups of these blocks that shared operands link, as places in `members`."""
    wires = np.flatnonzero(
        np.isin(blocks.block[wiring.sink], members) & (wiring.share > _LEAST_SHARE)
    )
    readers = np.searchsorted(members, blocks.block[wiring.sink[wires]])
    shape = len(members), len(blocks.block)
    reads = sparse.csr_array((np.ones(len(wires)), (readers, wiring.source[wires])), shape)
    found, labels = connected_components(reads @ reads.T)
    groups = (np.flatnonzero(labels == label) for label in range(found))
    return [group for group in groups if len(group) > 1]


class _System:
    """The forces on the bodies, which are the blocks and then the fields' fillers."""

    def __init__(self, blocks: Blocks, wiring: Wiring, fabric: Fabric) -> None:
        self._blocks, self._wiring, self.overlap = blocks, wiring, 1.0
        self._offsets, firsts = coordinates(blocks.offset), blocks.starts[:-1]
        bodies = len(firsts)
        self._fields: list[Field] = []
        for kind in DENSITY:
            self._fields.append(Field(blocks, fabric, kind, bodies))
            bodies += self._fields[-1].fillers
        self._sites = [
            (np.flatnonzero(blocks.kind[firsts] == kind), coordinates(fabric.slots(kind)))
            for kind in (Kind.RAM, Kind.MULTIPLIER)
        ]
        self._kin = _kin(self._sites[1][0], blocks, wiring)
        self._hard = np.concatenate([members for members, _ in self._sites])
        self._charges = np.sum([field.charges(bodies) for field in self._fields], axis=0)
        self._charges[self._hard] = _SITE_PULL

        source, sink = wiring.source[wiring.outer], wiring.sink[wiring.outer]
        identity = sparse.eye_array(bodies, dtype=np.float32, format="csr")
        self._ends = identity[blocks.block[source]] - identity[blocks.block[sink]]
        self._gaps = self._offsets[source] - self._offsets[sink] + wiring.skew[wiring.outer]

        self._corners = coordinates(fabric.slots(Kind.LUT)[[0, -1]])
        self._low, self._high = (np.tile(corner, (bodies, 1)) for corner in self._corners)
        self._high[: len(firsts)] -= np.maximum.reduceat(self._offsets, firsts)
        fixed = np.flatnonzero(blocks.fixed[firsts] != FREE)
        self._low[fixed] = self._high[fixed] = coordinates(blocks.fixed[firsts[fixed]])

    def heap(self, rng: np.random.Generator) -> Reals:
        """The blocks in the middle, and the fillers everywhere."""
        places, count = rng.uniform(self._low, self._high), len(self._blocks.starts) - 1
        places[:count] = rng.normal(self._corners.mean(axis=0), 1, (count, 2))
        return self.confine(places)

    def confine(self, places: NDArray[np.floating]) -> Reals:
        return np.clip(places, self._low, self._high).astype(np.float32)

    def cells(self, places: Reals) -> Reals:
        return places[self._blocks.block] + self._offsets

    def on_sites(self, places: Reals) -> Reals:
        """With each RAM and multiplier on a site of its own, all as near as can be."""
        places = places.copy()
        for (members, sites), kin in zip(self._sites, ([], self._kin), strict=True):
            costs = cdist(places[members], sites, "sqeuclidean")
            _, chosen = linear_sum_assignment(costs)
            for _ in range(_REUNIONS if kin else 0):
                parted = np.zeros(costs.shape, bool)
                for group in kin:
                    parted[group] = sites[:, 1] != median_low(sites[chosen[group], 1])
                _, chosen = linear_sum_assignment(costs + _PARTING * parted)
            places[members] = sites[chosen]
        return places

    def review(self, places: Reals, memory: float) -> None:
        wiring = self._wiring
        wiring.retime(self.cells(places), memory)
        self._seats = self.on_sites(places)[self._hard]
        self._weights = (wiring.share + _HASTE * wiring.urgency)[wiring.outer, np.newaxis]
        self._tension = abs(self._ends).T @ self._weights

    def slope(self, places: Reals, repulsion: float) -> Reals:
        """The gradient, over an estimate of the curvature."""
        slopes, overlaps = zip(*(field.slope(places) for field in self._fields), strict=True)
        self.overlap, push = max(overlaps), np.sum(slopes, axis=0)
        push[self._hard] = _SITE_PULL * (places[self._hard] - self._seats)
        # A wire's length has a corner at zero. It is rounded, less and less as the cells find room.
        rounding = 0.3 * 100**self.overlap
        spans = self._ends @ places + self._gaps
        pull = self._ends.T @ (self._weights * spans / np.sqrt(spans**2 + rounding**2))
        curvature = self._tension / rounding + 4 * repulsion * self._charges[:, np.newaxis]
        return ((pull + repulsion * push) / np.maximum(curvature, 1e-9)).astype(np.float32)
