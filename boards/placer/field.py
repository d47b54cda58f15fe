"""The repulsion among cells of one kind, as in ePlace (Lu et al., 2015).

Cells are charges, on a background of the opposite sign wherever the chip has room for them.
"""

import numpy as np
from scipy import fft, sparse

from spso.boards.placer.blocks import Blocks
from spso.boards.placer.fabric import TILE, Fabric, Kind, Reals

DENSITY = {Kind.LUT: 0.85, Kind.FLIP_FLOP: 0.75}  # of a tile, for as long as the chip has room
_FULL = 0.95
_FILLER = 4  # the charge of each of the unwired bodies that take up the spare room


class Field:
    """Its bodies are the blocks, and `fillers` more from the number `first_filler`."""

    def __init__(self, blocks: Blocks, fabric: Fabric, kind: Kind, first_filler: int) -> None:
        cells, capacity = np.flatnonzero(blocks.kind == kind), fabric.capacity(kind)
        self.fillers = max(int((DENSITY[kind] * capacity.sum() - len(cells)) / _FILLER), 0)
        self._bodies = np.r_[blocks.block[cells], first_filler + np.arange(self.fillers)]
        self._columns = np.pad(blocks.offset[cells] // TILE, (0, self.fillers)).astype(np.float32)
        self._cells = np.pad(np.ones(len(cells), np.float32), (0, self.fillers))
        self._charges = self._cells + _FILLER * (1 - self._cells)
        self._background = capacity * (self._charges.sum() / capacity.sum())
        self._room = np.maximum(_FULL * capacity, self._background)
        # Poisson's equation is a division after a cosine transform.
        waves = [2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in capacity.shape]
        self._laplacian = np.add.outer(*waves).astype(np.float32)
        self._laplacian[0, 0] = np.inf

    def charges(self, bodies: int) -> Reals:
        return np.bincount(self._bodies, self._charges, bodies).astype(np.float32)

    def slope(self, places: Reals) -> tuple[Reals, float]:
        """The energy's gradient for each body, and the share of the cells that lack room."""
        cover, shape = self._cover(places), self._room.shape
        excess = (self._charges @ cover).reshape(shape) - self._background
        potential = fft.idctn(np.asarray(fft.dctn(excess)) / self._laplacian)
        down, across = np.gradient(np.asarray(potential))
        by_tile = np.stack([across, down], -1).reshape(-1, 2)
        by_charge = self._charges * (cover @ by_tile).T
        slope = np.stack([np.bincount(self._bodies, axis, len(places)) for axis in by_charge], -1)
        crowding = np.maximum((self._cells @ cover).reshape(shape) - self._room, 0).sum()
        return slope.astype(np.float32), float(crowding / max(self._cells.sum(), 1))

    def _cover(self, places: Reals) -> sparse.csr_array:
        """How much of each charge lies on each tile: it is shared among the four around it."""
        rows, columns = self._room.shape
        right, column = np.modf(places[self._bodies, 0] + self._columns)
        down, row = np.modf(places[self._bodies, 1])
        left, up = 1 - right, 1 - down
        shares = np.stack([left * up, right * up, left * down, right * down], axis=1)
        corner = (row * columns + column).astype(np.int32)
        tiles = np.add.outer(corner, np.array([0, 1, columns, columns + 1], np.int32))
        starts = np.arange(0, tiles.size + 1, 4, dtype=np.int32)
        return sparse.csr_array(
            (shares.ravel(), tiles.ravel(), starts), (len(corner), rows * columns)
        )
