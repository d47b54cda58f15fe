"""A short local search in float64, in a few large batches."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from spso.program.steps import Doubles

MOST_AXES = 24  # of a larger problem, only so many variables are moved
_DAMPINGS = np.concatenate([[0], 100.0 ** -np.arange(9)])  # shares of the largest curvature
_LENGTHS = 2.0 ** np.arange(-2, 3)
_PAST_THE_EDGE = 1.0001, 1.02  # for a flat constraint, and for a curved one


class Point(NamedTuple):
    x: Doubles
    value: float


# Maps (n, D) points to their values, and to how far they violate the constraints.
Function = Callable[[Doubles], tuple[Doubles, Doubles]]


def axes_to_move(box: Doubles) -> np.ndarray:
    free = np.flatnonzero(box[:, 0] < box[:, 1])
    return np.sort(np.random.default_rng(0).permutation(free)[:MOST_AXES])


def along_axes(x: Doubles, axes: np.ndarray, moves: Doubles) -> Doubles:
    """`x` with one coordinate moved, by `moves[axis, k]`. The result has the axes (axis, k, D)."""
    points = np.tile(x, (*moves.shape, 1))
    points[np.arange(len(axes)), :, axes] += moves
    return points


@np.errstate(all="ignore")
def descend(function: Function, start: Point, box: Doubles, step: Doubles, rounds: int) -> Point:
    """Moves along the axes at many scales, and by Newton's method with differences of `step`."""
    axes, best = axes_to_move(box), start
    for _ in range(rounds if len(axes) else 0):
        x = best.x
        sizes = np.outer(np.ptp(box[axes], axis=1), 3.0 ** -np.arange(8))
        sizes = np.hstack([sizes, np.outer(abs(x[axes]), [2, 1, 0.1])])
        probes = np.clip(along_axes(x, axes, np.hstack([sizes, -sizes])), *box.T)
        stencil = _stencil(x, axes, step)
        values, violations = function(np.vstack([stencil, *probes]))
        allowed = allowed_values(values, violations)[len(stencil) :].reshape(probes.shape[:2])

        # The best move of each axis, alone and all together.
        alone = probes[np.arange(len(axes)), allowed.argmin(axis=1)]
        together = (alone - x)[allowed.min(axis=1) < best.value].sum(axis=0)
        moves = np.vstack([together, _newton_steps(values[: len(stencil)], x, axes, step)])
        tried = np.clip(x + np.multiply.outer(_LENGTHS, moves).reshape(-1, len(x)), *box.T)
        values, violations = function(tried)
        if (violations > 0).any():
            tried = np.clip(_projected(function, tried, violations, axes, step), *box.T)
            values, violations = function(tried)
        found = np.concatenate([allowed.min(axis=1), allowed_values(values, violations)])
        if not found.min() < best.value:
            break
        best = Point(np.vstack([alone, tried])[found.argmin()], found.min())
    return best


def allowed_values(values: Doubles, violations: Doubles) -> Doubles:
    """The values, with infinity for each point that is invalid or infeasible."""
    return np.where(np.isfinite(values) & (violations <= 0), values, np.inf)


def _projected(
    function: Function, points: Doubles, violations: Doubles, axes: np.ndarray, step: Doubles
) -> Doubles:
    """Brings points back over a constraint, taken to be flat, so that a descent slides along it."""
    violations = np.where(np.isfinite(violations), violations.clip(0), 0)
    worst = violations.argmax()
    slopes = (
        function(along_axes(points[worst], axes, step[axes, None])[:, 0])[1] - violations[worst]
    )
    back = np.zeros(points.shape[1])
    back[axes] = np.nan_to_num(step[axes] * slopes / (slopes @ slopes), posinf=0, neginf=0)
    return np.vstack([points - past * violations[:, None] * back for past in _PAST_THE_EDGE])


def _stencil(x: Doubles, axes: np.ndarray, step: Doubles) -> Doubles:
    """`x`, a step up and a step down each axis, and the same along each pair of axes."""
    units = np.zeros((len(axes), len(x)))
    units[np.arange(len(axes)), axes] = step[axes]
    pairs = np.reshape([a + b for a, b in combinations(units, 2)], (-1, len(x)))
    return x + np.vstack([np.zeros(len(x)), units, pairs, -units, -pairs])


def _newton_steps(values: Doubles, x: Doubles, axes: np.ndarray, step: Doubles) -> Doubles:
    count, (up, down) = len(axes), values[1:].reshape(2, -1)
    bends = up + down - 2 * values[0]
    hessian = np.diag(bends[:count])
    rows, columns = np.triu_indices(count, 1)
    hessian[rows, columns] = hessian[columns, rows] = (
        bends[count:] - bends[rows] - bends[columns]
    ) / 2
    steps = np.zeros((len(_DAMPINGS), len(x)))
    if np.isfinite(hessian).all():
        curvatures, directions = np.linalg.eigh(hessian)
        slopes = (up - down)[:count] / 2 @ directions
        lengths = -slopes / (abs(curvatures) + _DAMPINGS[:, None] * abs(curvatures).max())
        steps[:, axes] = np.nan_to_num(lengths, posinf=0, neginf=0) @ directions.T * step[axes]
    return steps
