"""The default method: difference moves, leaps in scale, a search around `g`, and restarts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spso.golden.random import Draw
from spso.golden.replay.symbols import take
from spso.golden.scores import Ranks
from spso.golden.swarm import ONE, ZERO, Flags, Swarms
from spso.spec import wide
from spso.spec.binary32 import Floats
from spso.spec.machine import Search
from spso.spec.methods import hybrid
from spso.spec.methods.hybrid import Kind
from spso.spec.settings import Settings

Kinds = NDArray[np.uint8]


class Hybrid(Swarms):
    def __init__(self, search: Search, settings: Settings, seeds: Sequence[int]) -> None:
        super().__init__(search, settings, seeds)
        mix = hybrid.mix(search.variables)
        self._kinds = np.array(mix.kinds, np.uint8)
        self._factors = np.array(mix.factors, np.float32).T
        self.kind = np.zeros(self.f.shape, np.uint8)  # of each particle's last move
        self.good_kind = self.kind  # the last that improved its `p`
        self.leaped = np.zeros(self.x.shape, bool)  # the coordinates that the last move set afresh
        self.s = self.x  # the signs of each particle's last move
        self.k = np.ones_like(self.owner)  # the owner's step is 2**-k of the box
        self.reverse = np.zeros_like(self.scatters)  # its next step retries the other way
        self.milestone = self.g_rank  # where `g` stood after its last real gain
        self.stalled = np.zeros_like(self.owner)

        self.size = wide.size_of(self.lower, self.upper)
        self.wide = wide.is_wide(self.lower, self.upper)
        self.from_zero = self.wide & np.signbit(self.lower)

    def advance(self) -> Draw:
        draw = super().advance()
        if not self.iteration:
            self.s, self.kind = draw.signs(), self._next_kind(draw)
        self.v = np.where(self.leaped, ZERO, self.v)
        return draw

    def scattered(self, draw: Draw) -> tuple[Floats, Floats]:
        near = self.wide & (self.index & (1 << hybrid.SPREAD_BITS) - 1 > 0)
        excess = self.size - hybrid.UNIT_SIZE - draw.bits(hybrid.MAGNITUDE).astype(np.int32)
        shrink = np.minimum(excess << wide.SIZE_SHIFT, hybrid.MOST_SHRINK)
        origin, fraction = self._afresh(draw, near & self.from_zero, shrink * near)
        return origin, self.of_box(fraction)

    def move(self, draw: Draw) -> tuple[Floats, Floats]:
        self.kind = self._next_kind(draw)
        self.s = np.where(self.reverse, -self.s, draw.signs())
        owns = self.index == self.owner
        kind = np.where(owns, np.uint8(Kind.REST), self.kind)
        chosen = self.coordinate == draw.below(hybrid.CHOSEN_COORDINATE, self.search.variables)
        self.leaped = (kind == Kind.LEAP) & chosen
        rests = self.leaped | ((kind == Kind.LONE) & ~chosen)
        rests |= (kind == Kind.FLIGHT) & (draw.bits(hybrid.CROSSOVER) == 0)

        shrink = ~self.whole * draw.bits(hybrid.LEAP_SHRINK).astype(np.int32)
        origin, leap = self._afresh(draw, self.from_zero, shrink)
        boxed = owns | self.leaped
        fraction = np.where(owns, np.ldexp(self.s, -self.k.astype(np.int32)), leap)
        step = self._step(draw, kind * ~rests, boxed, self.of_box(fraction))
        return np.where(self.leaped, origin, self.p), step

    def _next_kind(self, draw: Draw) -> Kinds:
        repeats = (draw.bits(hybrid.REPEAT) < hybrid.REPEATS) & ~self.scatters
        return np.where(repeats, self.good_kind, take(self._kinds, draw.bits(hybrid.KIND)))

    def _afresh(
        self, draw: Draw, from_zero: Flags, shrink: NDArray[np.int32]
    ) -> tuple[Floats, ...]:
        """Where a coordinate starts from, and its fraction of the box."""
        signs = np.where(from_zero, draw.signs(), ONE)
        return np.where(from_zero, ZERO, self.lower), np.ldexp(signs * draw.uniform(), -shrink)

    def _step(self, draw: Draw, kind: Kinds, boxed: Flags, of_box: Floats) -> Floats:
        """`w*v + pull*(g - p) + F*(p_a - p_b)`, where `of_box` may take the last term's place."""
        flies = kind == Kind.FLIGHT
        w, pull, weight = (
            np.where(flies, self.coefficient(key, draw), take(factors, kind))
            for key, factors in zip(("omega", "phi2", "phi1"), self._factors, strict=True)
        )
        # A difference points toward the peer that has just improved.
        a_improved, b_improved = self.peers(draw, self.improved)
        weight = np.where(b_improved & ~a_improved, ZERO - weight, weight)
        last = np.where(boxed, of_box, weight * np.subtract(*self.peers(draw)))
        step = (np.where(self.improved, w, ZERO) * self.v + pull * (self.g - self.p)) + last
        return np.where(flies, self.coefficient("chi", draw), ONE) * step

    def update(self, f: Floats, ranks: Ranks) -> None:
        scattered, last_owner = self.scatters, self.owner
        super().update(f, ranks)
        self.good_kind = np.where(self.improved, self.kind, self.good_kind)

        success = self.pick(self.improved, last_owner)
        finer = np.where(self.k == hybrid.FINEST_STEP, 1, self.k + 1)
        k = np.where(success, np.maximum(self.k - 1, 1), np.where(self.reverse, finer, self.k))
        self.k = np.where(scattered, 1, k)
        self.reverse = ~success & ~self.reverse

        gain = self.milestone - self.g_rank  # A shrinking allowance can make it negative.
        gained = scattered | (gain > hybrid.STALL_ULPS) | (gain < 0)
        self.milestone = np.where(gained, self.g_rank, self.milestone)
        self.stalled = np.where(gained, 0, self.stalled + 1)
        self.scatters = self.stalled == hybrid.STALL_ITERATIONS
