"""A short local search in float64, in a few large batches, for many instances at once.

Every array has the instances as its first axis.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso.program.steps import Doubles

MOST_AXES = 24  # of a larger problem, only so many variables are moved
_DAMPINGS = np.concatenate([[0], 100.0 ** -np.arange(9)])  # shares of the largest curvature
_LENGTHS = 2.0 ** np.arange(-2, 3)
_PAST_THE_EDGE = 1.0001, 1.02  # for a flat constraint, and for a curved one


Indices = NDArray[np.intp]
# Maps (instance, n, D) points to their values, and to how far they violate the constraints.
Function = Callable[[Doubles], tuple[Doubles, Doubles]]


class Points(NamedTuple):
    x: Doubles
    value: Doubles

    @classmethod
    def best_of(cls, x: Doubles, values: Doubles) -> Points:
        """Each instance's first with the least value."""
        chosen = np.arange(len(x)), values.argmin(axis=1)
        return cls(x[chosen], values[chosen])

    def improved_by(self, other: Points) -> Points:
        wins = other.value < self.value
        x = np.where(wins[:, None], other.x, self.x)
        return Points(x, np.where(wins, other.value, self.value))


def axes_to_move(is_free: NDArray[np.bool_]) -> Indices:
    free = np.flatnonzero(is_free)
    if len(free) <= MOST_AXES:
        return free
    return np.sort(np.random.default_rng(0).permutation(free)[:MOST_AXES])


def along_axes(x: Doubles, axes: Indices, moves: Doubles) -> Doubles:
    """`x` with one coordinate moved, by `moves[instance, axis, k]`. D is the result's last axis."""
    return x[:, None, None] + np.where(
        axes[:, None, None] == range(x.shape[1]), moves[..., None], 0
    )


def within(points: Doubles, lower: Doubles, upper: Doubles) -> Doubles:
    """As (instance, n, D), and clipped to each instance's bounds."""
    flat = points.reshape(len(points), math.prod(points.shape[1:-1]), points.shape[-1])
    return np.minimum(np.maximum(flat, lower[:, None]), upper[:, None])


@np.errstate(all="ignore")
def descend(
    function: Function, start: Points, lower: Doubles, upper: Doubles, step: Doubles, rounds: int
) -> Points:
    """Moves along the axes at many scales, and by Newton's method with differences of `step`."""
    axes, best = axes_to_move((lower < upper).any(axis=0)), start
    for _ in range(rounds if len(axes) else 0):
        x, instances = best.x, np.arange(len(best.x))[:, None]
        sizes = (upper - lower)[:, axes, None] * 3.0 ** -np.arange(8)
        sizes = np.dstack([sizes, abs(x[:, axes, None]) * [2, 1, 0.1]])
        probes = within(along_axes(x, axes, np.dstack([sizes, -sizes])), lower, upper)
        stencil = x[:, None] + _stencil(axes, x.shape[1]) * step[:, None]
        values, violations = function(np.hstack([stencil, probes]))
        allowed = allowed_values(values, violations)[:, stencil.shape[1] :]
        allowed = allowed.reshape(len(x), len(axes), -1)

        # The best move of each axis, alone and all together.
        chosen = allowed.argmin(axis=2) + allowed.shape[2] * np.arange(len(axes))
        alone, least = probes[instances, chosen], allowed.min(axis=2)
        gains = (least < best.value[:, None])[..., None]
        together = np.where(gains, alone - x[:, None], 0).sum(axis=1, keepdims=True)
        moves = np.hstack([together, _newton_steps(values[:, : stencil.shape[1]], axes, step)])
        tried = within(x[:, None, None] + _LENGTHS[:, None, None] * moves[:, None], lower, upper)
        values, violations = function(tried)
        if (violations > 0).any():
            tried = within(_projected(function, tried, violations, axes, step), lower, upper)
            values, violations = function(tried)
        found = np.hstack([least, allowed_values(values, violations)])
        reached = Points.best_of(np.hstack([alone, tried]), found)
        if not (reached.value < best.value).any():
            break
        best = best.improved_by(reached)
    return best


def allowed_values(values: Doubles, violations: Doubles) -> Doubles:
    """The values, with infinity for each point that is invalid or infeasible."""
    return np.where(np.isfinite(values) & (violations <= 0), values, np.inf)


def _projected(
    function: Function, points: Doubles, violations: Doubles, axes: Indices, step: Doubles
) -> Doubles:
    """Brings points back over a constraint, taken to be flat, so that a descent slides along it."""
    violations = np.where(np.isfinite(violations), violations.clip(0), 0)
    worst = Points.best_of(points, -violations)
    beside = along_axes(worst.x, axes, step[:, axes, None])[:, :, 0]
    slopes = function(beside)[1] + worst.value[:, None]
    back = np.zeros_like(step)
    back[:, axes] = _finite(step[:, axes] * slopes / np.vecdot(slopes, slopes)[:, None])
    excess = violations[..., None]
    return np.hstack([points - past * excess * back[:, None] for past in _PAST_THE_EDGE])


def _stencil(axes: Indices, variables: int) -> Doubles:
    """No move, a step up and a step down each axis, and the same along each pair of axes."""
    units = (axes[:, None] == range(variables)).astype(float)
    pairs = np.add(*units[np.array(np.triu_indices(len(axes), 1))])
    return np.vstack([np.zeros(variables), units, pairs, -units, -pairs])


def _newton_steps(values: Doubles, axes: Indices, step: Doubles) -> Doubles:
    count, (up, down) = len(axes), np.hsplit(values[:, 1:], 2)
    bends = up + down - 2 * values[:, :1]
    hessian = bends[:, :count, None] * np.eye(count)
    rows, columns = np.triu_indices(count, 1)
    mixed = (bends[:, count:] - bends[:, rows] - bends[:, columns]) / 2
    hessian[:, rows, columns] = hessian[:, columns, rows] = mixed
    hessian[~np.isfinite(hessian).all(axis=(1, 2))] = 0  # With no curvature, it takes no step.
    curvatures, directions = np.linalg.eigh(hessian)
    slopes, sizes = (up - down)[:, None, :count] / 2 @ directions, abs(curvatures[:, None])
    lengths = -slopes / (sizes + _DAMPINGS[:, None] * sizes.max(axis=2, keepdims=True))
    steps = np.zeros((len(step), len(_DAMPINGS), step.shape[1]))
    steps[..., axes] = _finite(lengths) @ directions.mT * step[:, None, axes]
    return steps


def _finite(values: Doubles) -> Doubles:
    return np.where(np.isfinite(values), values, 0)
