"""The state of the swarms, and the rules that every method shares.

Arrays have the axes (coordinate, trial, swarm, particle), or the last three. What belongs to a
whole swarm has one particle, so everything broadcasts as the equations are written.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spso.golden import scores
from spso.golden.arithmetic import apply
from spso.golden.random import Draw, Generators
from spso.golden.replay.symbols import may_hold, take
from spso.spec import draws, warm
from spso.spec.binary32 import Floats
from spso.spec.machine import Search
from spso.spec.methods.traits import Peers, Probes
from spso.spec.operations import Op
from spso.spec.settings import Settings
from spso.support.errors import Error

Flags = NDArray[np.bool_]
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
_ROUNDING_OFFSETS = np.array(draws.ROUNDING_OFFSETS, np.float32)


class Kept(NamedTuple):
    """What a run leaves for a warm start, as `spec.warm` describes it."""

    p: Floats
    g: Floats  # Swarm 0 has the overall best.
    age: int  # that the next run has


class Swarms(ABC):
    """Positions `x`, velocities `v`, personal bests `p` and group bests `g`.

    A method's model is a subclass with its own `move`. One that keeps more state extends `update`.
    Its arithmetic may overflow, so the caller silences NumPy's warnings.
    """

    def __init__(self, search: Search, settings: Settings, seeds: Sequence[int]) -> None:
        self.search, self.method, self.settings = search, search.method, settings
        self.lower = settings.lower.reshape(-1, 1, 1, 1)
        self.upper = settings.upper.reshape(-1, 1, 1, 1)
        self.coordinate = np.arange(search.variables).reshape(-1, 1, 1, 1)
        self.whole = np.reshape(search.integrality or False, (-1, 1, 1, 1))
        self.index = np.arange(search.particles)
        self._ring = np.tile(self.index, 3)  # an index modulo the particles, without a division
        self.generators = Generators(seeds, search.swarms, search.particles)
        self._tables = {key: self.method.table(key) for key in search.traits.coefficients}

        shape = len(seeds), search.swarms, search.particles
        self._firsts = search.particles * np.arange(shape[0] * shape[1]).reshape(*shape[:2], 1)
        self.x = self.v = self.p = np.zeros((search.variables, *shape), np.float32)
        self.g = self.x[..., :1]
        self.f = self.x[0]
        self.p_rank = np.full(shape, scores.INVALID)
        self.g_rank = self.p_rank[..., :1]
        self.owner = np.zeros_like(self.g_rank)  # the particle whose best is `g`
        self.improved = np.ones(shape, bool)  # whose `p` the last update changed
        self.g_improved = self.improved[..., :1]
        self.exchanged = np.zeros(self.g.shape, bool)  # where `g` came from another swarm since
        self.scatters = np.ones_like(self.g_rank, bool)  # which swarms start afresh in this move
        self.ranks_anew = False  # whether `p_rank` changes from outside, as under an allowance
        self.iteration = 0
        self.kept: Kept | None = None  # for a warm start, set before the first move

        # With probes: who makes one, at which point, and the caller's values for those.
        self.probing = np.zeros(shape, bool)
        self.probe, self.f_probe = self.x, self.f
        self.gradient_step = self.v  # a move may set it, for the bench to check

    @abstractmethod
    def move(self, draw: Draw) -> tuple[Floats, Floats]:
        """A base and a step, in float32. The next `x` is their sum, within the bounds."""

    def perturbation(self, draw: Draw) -> Floats:
        """From the new `x` to its probe. Only a method with probes needs it."""
        raise NotImplementedError

    def scattered(self, draw: Draw) -> tuple[Floats, Floats]:
        """The base and the step of a scatter."""
        return self.lower, self.of_box(draw.uniform())

    def advance(self) -> Draw:
        """Brings the particles to the points of the next iteration."""
        draw = self.generators.draw(self.search.variables)
        if self.iteration:
            self._take(*self._rounded(*self.move(draw), draw))
        if may_hold(self.scatters):
            self._scatter(draw)
        if self.search.traits.probes:
            self.probe = self.clamp(self.x + self._nearest(self.perturbation(draw)))
            self.probing = self._probers(draw)
        return draw

    def update(self, f: Floats, ranks: scores.Ranks) -> None:
        """Takes the scores of `x`. A best changes only on a strict improvement."""
        self.f = f
        self.improved = self.scatters | (ranks < self.p_rank) | (not self.search.traits.keeps_bests)
        self.p = np.where(self.improved, self.x, self.p)
        self.p_rank = np.where(self.improved, ranks, self.p_rank)

        points, ranks = (self.p, self.p_rank) if self.ranks_anew else (self.x, ranks)
        winner = ranks.argmin(-1, keepdims=True)  # the lowest index among equals
        winning_rank = self.pick(ranks, winner)
        wins = self.g_improved = self.scatters | (winning_rank < self.g_rank) | self.ranks_anew
        self.owner = np.where(wins, winner, self.owner)
        self.g_rank = np.where(wins, winning_rank, self.g_rank)
        self.g = np.where(wins, self.pick(points, winner), self.g)
        self.scatters = np.zeros_like(wins)
        self.iteration += 1

    def coefficient(self, key: str, draw: Draw) -> Floats:
        table, byte = self._tables[key], self.search.traits.coefficients[key].byte
        if byte is None or len(table) == 1:
            return table[0]
        return take(table, (getattr(draw, byte.word) >> byte.start) & (len(table) - 1))

    def peers(self, draw: Draw, of: NDArray[Any] | None = None) -> list[NDArray[Any]]:
        """`p_a`, and `p_b` too if the method's `Peers` are a pair; or their entries `of` this."""
        count, of = self.search.particles, self.p if of is None else of
        if self.search.traits.peers is Peers.PREVIOUS:
            return [np.roll(of, 1, axis=-1)]
        a = self.index + draw.below(draws.FIRST_PICK, count)
        b = a + 1 + draw.below(draws.SECOND_PICK, count - 1)
        return [self.pick(of, take(self._ring, each)) for each in (a, b)]

    def pick(self, array: NDArray[Any], particles: NDArray[np.int64]) -> NDArray[Any]:
        """In each swarm, the entries of these particles; `take_along_axis` is far slower."""
        return take(array.reshape(*array.shape[:-3], -1), self._firsts + particles)

    def of_box(self, fraction: ArrayLike) -> Floats:
        """About `fraction` of the width of the box."""
        return apply(
            Op.SHORT_MULTIPLY, self.upper - self.lower, np.multiply(fraction, 1, dtype=np.float32)
        )

    def clamp(self, y: Floats) -> Floats:
        """`y` within the bounds. NaN goes to the lower one."""
        return np.minimum(np.fmax(y, self.lower), self.upper)

    def _nearest(self, values: Floats) -> Floats:
        return np.where(self.whole, np.rint(values), values) if self.search.integrality else values

    def _rounded(self, base: Floats, step: Floats, draw: Draw) -> tuple[Floats, Floats]:
        """A whole number's step is rounded at random, so that a short one is sometimes taken."""
        if not self.search.integrality:
            return base, step
        rounded = np.floor(step + take(_ROUNDING_OFFSETS, draw.bits(draws.ROUNDING)))
        return self._nearest(base), np.where(self.whole, rounded, step)

    def _take(self, base: Floats, step: Floats) -> None:
        y = base + step
        if (y.dtype, y.shape) != (self.x.dtype, self.x.shape):
            raise Error(
                f"the move of {self.method.name} must give float32 of the shape {self.x.shape}, "
                f"not {y.dtype} of {y.shape}"
            )
        self.x = self.clamp(y)
        if self.search.traits.has_velocity:  # a wall turns a particle back at half speed
            hit = self.x != y
            self.v = np.where(hit, finite_or_zero(step * -HALF), step) if may_hold(hit) else step

    def _scatter(self, draw: Draw) -> None:
        kept = None if self.iteration else self.kept
        base, step = self._resumed(kept, draw) if kept else self.scattered(draw)
        if not (self.iteration or kept):
            base = np.broadcast_to(base, step.shape).copy()
            starts = self.settings.starts.T[:, np.newaxis]
            for array, values in (base, starts), (step, ZERO):
                array.reshape(*array.shape[:2], -1)[..., : starts.shape[-1]] = values
        x = np.add(*self._rounded(base, step, draw))
        self.x = np.where(self.scatters, self.clamp(x), self.x)
        self.v = np.where(self.scatters, ZERO, self.v)

    def _resumed(self, kept: Kept, draw: Draw) -> tuple[Floats, Floats]:
        """The last coordinates, which a shift has nothing to move into, stay as they are."""
        ahead = self.coordinate.ravel() + self.settings.shift
        source = np.where(ahead < len(ahead), ahead, self.coordinate.ravel())
        number, ending = np.divmod(self.index, 1 << warm.SCOUT_BITS)
        scouts, shrink = ending == warm.SCOUT, np.take(warm.SHRINKS, number ^ kept.age, mode="wrap")
        origin = np.where(scouts | (self.index == 0), kept.g[source], kept.p[source])
        return origin, self.of_box(scouts * np.ldexp(draw.signs() * draw.uniform(), -shrink))

    def _probers(self, draw: Draw) -> Flags:
        probes = self.search.traits.probes
        by_owner = probes.by_owner & (self.index == self.owner)
        by_coin = probes.by_coin & (draw.bits(draws.COIN) == 1)
        return by_owner | by_coin | (probes is Probes.ALL)


def finite_or_zero(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, ZERO)
