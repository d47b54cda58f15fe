"""The default method: difference moves, PSO moves, a local search around `g`, and restarts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spso.golden.methods.pso import Pso
from spso.golden.random import Draw
from spso.golden.scores import Ranks
from spso.golden.swarm import HALF, ONE, ZERO, Flags
from spso.spec.binary32 import Floats
from spso.spec.machine import Search
from spso.spec.methods import hybrid
from spso.spec.methods.hybrid import Kind
from spso.spec.settings import Settings

_KINDS = np.array(hybrid.KINDS, np.uint8)


class Hybrid(Pso):
    def __init__(self, search: Search, settings: Settings, seeds: Sequence[int]) -> None:
        super().__init__(search, settings, seeds)
        self.kind = np.zeros(self.f.shape, np.uint8)  # of each particle's last move
        self.good_kind = self.kind  # the last that improved its `p`
        self.s = self.x  # the signs of each particle's last move
        self.k = np.ones_like(self.owner)  # the owner's step is 2**-k of the box
        self.reverse = np.zeros_like(self.scatters)  # its next step retries the other way
        self.milestone = self.g_rank  # where `g` stood after its last real gain
        self.stalled = np.zeros_like(self.owner)

    def advance(self) -> Draw:
        draw = super().advance()
        if not self.iteration:
            self.s, self.kind = draw.signs(), self._next_kind(draw)
        return draw

    def _next_kind(self, draw: Draw) -> NDArray[np.uint8]:
        repeats = (draw.bits(hybrid.REPEAT) == 1) & ~self.scatters
        return np.where(repeats, self.good_kind, _KINDS[draw.bits(hybrid.KIND)])

    def move(self, draw: Draw) -> tuple[Floats, Floats]:
        self.kind = self._next_kind(draw)
        self.s = np.where(self.reverse, -self.s, draw.signs())
        owns = self.index == self.owner
        flies = (self.kind == Kind.FLIGHT) & ~owns
        step = np.where(flies, self.velocity(self.momentum(draw), draw), self._step(draw, owns))
        return np.where(flies, self.x, self.p), step

    def _step(self, draw: Draw, owns: Flags) -> Floats:
        """From `p`: `w*v + pull*(g - p) + F*(p_a - p_b)`, or the owner's. A zero drops a term."""
        variables, lone = self.search.variables, self.kind == Kind.LONE
        chosen = draw.below(hybrid.LONE_COORDINATE, variables)
        moves = ~owns & (~lone | (self.coordinate == chosen))
        w = moves * np.where(self.improved, ONE, ZERO)
        pull = moves * np.where(lone, ONE, np.float32(hybrid.difference_pull(variables)))
        weight = moves * np.where(self.kind == Kind.SHORT, HALF, ONE)

        difference = weight * np.subtract(*self.peers(draw))
        local = self.of_box(np.ldexp(self.pick(self.s, self.owner), -self.k))
        return (w * self.v + pull * (self.g - self.p)) + np.where(owns, local, difference)

    def update(self, f: Floats, ranks: Ranks) -> None:
        scattered, last_owner = self.scatters, self.owner
        super().update(f, ranks)
        self.good_kind = np.where(self.improved, self.kind, self.good_kind)

        success = self.pick(self.improved, last_owner)
        finer = np.where(self.k == hybrid.FINEST_STEP, 1, self.k + 1)
        k = np.where(success, np.maximum(self.k - 1, 1), np.where(self.reverse, finer, self.k))
        self.k = np.where(scattered, 1, k)
        self.reverse = ~success & ~self.reverse

        gained = scattered | (self.milestone - self.g_rank > hybrid.STALL_ULPS)
        self.milestone = np.where(gained, self.g_rank, self.milestone)
        self.stalled = np.where(gained, 0, self.stalled + 1)
        self.scatters = self.stalled == hybrid.STALL_ITERATIONS
