"""The state of the swarms, and the rules that every method shares.

Arrays have the axes (coordinate, trial, swarm, particle), or the last three. What belongs to a
whole swarm has one particle, so everything broadcasts as the equations are written.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spso.golden import scores
from spso.golden.arithmetic import apply
from spso.golden.random import Draw, Generators
from spso.spec import draws
from spso.spec.binary32 import Floats
from spso.spec.machine import Search
from spso.spec.operations import Op
from spso.spec.settings import Settings

Flags = NDArray[np.bool_]
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)


class Swarms:
    """Positions `x`, velocities `v`, personal bests `p` and group bests `g`.

    A method is a subclass with its own `move`. Its arithmetic may overflow, so the caller silences
    NumPy's warnings.
    """

    def __init__(self, search: Search, settings: Settings, seeds: Sequence[int]) -> None:
        self.search, self.settings = search, settings
        self.lower = settings.lower.reshape(-1, 1, 1, 1)
        self.upper = settings.upper.reshape(-1, 1, 1, 1)
        self.index = np.arange(search.particles)
        self.generators = Generators(seeds, search.swarms, search.particles)
        self._tables = {key: search.method.table(key) for key, _ in search.method.coefficients}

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
        self.crossed = np.zeros(self.g.shape, bool)  # where `g` came from another swarm since
        self.scattered = np.ones_like(self.g_rank, bool)  # which swarms have no bests yet
        self.iteration = 0

        # The methods that estimate gradients evaluate these too, and fill in their values.
        self.probe, self.f_probe, self.step = self.x, self.f, self.v
        self.probing = np.zeros(shape, bool)

    def move(self, draw: Draw) -> None:
        """Sets `x` and `v` for the next iteration."""
        raise NotImplementedError

    def advance(self) -> Draw:
        """Brings the particles to the points of the next iteration."""
        draw = self.generators.draw(self.search.variables)
        if self.iteration:
            self.move(draw)
        else:
            x = self.scatter(draw)
            starts = self.settings.starts.T[:, np.newaxis]
            x.reshape(*x.shape[:2], -1)[..., : starts.shape[-1]] = starts
            self.x = self.clamp(x)
        return draw

    def update(self, f: Floats, ranks: scores.Ranks) -> None:
        """Takes the scores of `x`. A best changes only on a strict improvement."""
        self.f = f
        self.improved = self.scattered | (ranks < self.p_rank)
        self.p = np.where(self.improved, self.x, self.p)
        self.p_rank = np.where(self.improved, ranks, self.p_rank)

        winner = ranks.argmin(-1, keepdims=True)  # the lowest index among equals
        winning_rank = ranks.min(-1, keepdims=True)
        wins = self.g_improved = self.scattered | (winning_rank < self.g_rank)
        self.owner = np.where(wins, winner, self.owner)
        self.g_rank = np.where(wins, winning_rank, self.g_rank)
        self.g = np.where(wins, self.pick(self.x, winner), self.g)
        self.scattered = np.zeros_like(wins)
        self.iteration += 1

    def pick(self, array: NDArray[Any], particles: NDArray[np.int64]) -> NDArray[Any]:
        """In each swarm, the entries of these particles; `take_along_axis` is far slower."""
        return array.reshape(*array.shape[:-3], -1).take(self._firsts + particles, axis=-1)

    def coefficient(self, key: str, draw: Draw) -> Floats:
        table = self._tables[key]
        if len(table) == 1:
            return table[0]
        if key in draws.COORDINATE_COEFFICIENTS:
            field, word = draws.COORDINATE_COEFFICIENTS[key], draw.coordinate
        else:
            field, word = draws.PARTICLE_COEFFICIENTS[key], draw.particle
        return table.take((word >> field.start) & (len(table) - 1))

    def spread(self, fraction: ArrayLike) -> Floats:
        """About `fraction` of the width of the box."""
        return apply(Op.SHORT_MULTIPLY, self.upper - self.lower, np.asarray(fraction, np.float32))

    def scatter(self, draw: Draw) -> Floats:
        return self.lower + self.spread(uniform(draw))

    def clamp(self, y: Floats) -> Floats:
        """`y` within the bounds. NaN goes to the lower one."""
        return np.minimum(np.fmax(y, self.lower), self.upper)

    def fly(self, base: Floats, v: Floats) -> tuple[Floats, Floats]:
        """`base + v` and the new velocity. A wall turns a particle back at half speed."""
        y = base + v
        x = self.clamp(y)
        clamped = x != y
        return x, np.where(clamped, finite_or_zero(v * -HALF), v) if clamped.any() else v


def uniform(draw: Draw) -> Floats:
    """In [0, 1), for each coordinate."""
    bits = draws.UNIFORM
    return bits.of(draw.coordinate).astype(np.float32) * np.float32(2.0**-bits.width)


def signs(draw: Draw) -> Floats:
    """+1 or -1, for each coordinate."""
    return ONE - 2 * draws.SIGN.of(draw.coordinate).astype(np.float32)


def finite_or_zero(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, ZERO)
