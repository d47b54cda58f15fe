"""The box that is searched, and the points that a search starts from."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.spec import limits
from spso.spec.binary32 import Floats
from spso.spec.limits import LARGEST_BOUND
from spso.support.errors import Error


class SuggestedStarts(tuple[tuple[float, ...], ...]):
    """Starting points for any number of particles: those that fit are used."""


def numbers(value: Any, what: str) -> NDArray[np.float64]:
    """A float64 copy of a user's number or array."""
    try:
        array = np.array(value)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Error(f"{what} must be real numbers, in rows of equal length")


def rounded_down(values: Any) -> Floats:
    """The largest float32 that is not above each value; never -0."""
    with np.errstate(over="ignore"):
        nearest = np.asarray(values, np.float32)
        below = np.nextafter(nearest, np.float32(-np.inf))
    return np.where(nearest.astype(np.float64) > values, below, nearest) + np.float32(0)


def rounded_up(values: Any) -> Floats:
    return np.float32(0) - rounded_down(np.negative(values))


def box(bounds: Any, variables: int | None = None) -> tuple[Floats, Floats]:
    """Pairs or SciPy's `Bounds`, rounded inward. `variables` widens `Bounds` of two scalars."""
    if hasattr(bounds, "lb"):
        bounds = np.transpose(
            np.broadcast_arrays(bounds.lb, bounds.ub, np.zeros(variables or 1))[:2]
        )
    pairs = numbers(list(bounds) if isinstance(bounds, Iterator) else bounds, "bounds")
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        advice = "list(zip(lower, upper))" if pairs.ndim == 2 else "[(-5, 5), (0, 1)]"
        raise Error(f"bounds needs one (low, high) pair for each variable, as in {advice}")
    if _may_be_corners(bounds, pairs):
        raise Error(
            "bounds could be (lower, upper) or two (low, high) pairs; write "
            "list(zip(lower, upper)), or the pairs in a list, as in [(-5, 5), (0, 1)]"
        )
    if len(pairs) > limits.VARIABLES:
        limit = f"the limit is {limits.VARIABLES}; fix some, or split the problem"
        raise Error(f"bounds has {len(pairs):,} variables, but {limit}")
    for index, (low, high) in enumerate(pairs):
        if not (abs(low) <= LARGEST_BOUND and abs(high) <= LARGEST_BOUND):
            need = f"two finite numbers within +-{LARGEST_BOUND:.2g}, since a swarm fills a box"
            given = "an open end" if np.isnan([low, high]).any() else f"({low:g}, {high:g})"
            raise Error(f"bounds[{index}] has {given}; give {need}")
        if low > high:
            raise Error(f"bounds[{index}] is ({low:g}, {high:g}); write the low end first")
    lower, upper = rounded_up(pairs[:, 0]), rounded_down(pairs[:, 1])
    nearest = pairs.mean(axis=1).astype(np.float32) + np.float32(0)
    return np.where(lower > upper, nearest, lower), np.where(lower > upper, nearest, upper)


def _may_be_corners(bounds: Any, pairs: NDArray[np.float64]) -> bool:
    """Whether they make a box in pyswarms' and `curve_fit`'s form too: `(lower, upper)`."""
    if not isinstance(bounds, tuple) or len(bounds) != 2 or isinstance(bounds[0], tuple):
        return False
    return bool((pairs[0] < pairs[1]).all())


def points(x0: Any, variables: int) -> NDArray[np.float64]:
    """`x0` as an array whose last axis is the variables."""
    array = np.atleast_1d(numbers(x0, "x0"))
    if array.shape[-1] != variables or array.ndim > 3 or not array.size:
        raise Error(f"x0 has shape {array.shape}; a point has {variables} values, as bounds has")
    if not np.isfinite(array).all():
        raise Error("x0 holds a value that is not finite; give a point within the bounds")
    return array


def starts(x0: Any, lower: Floats, upper: Floats, swarms: int, particles: int) -> Floats:
    """The rows of `Settings.starts`. One swarm's worth of points starts every swarm."""
    variables = len(lower)
    if x0 is None:
        return np.empty((0, variables), np.float32)
    array = points(x0[:particles] if isinstance(x0, SuggestedStarts) else x0, variables)
    if array.shape[:-1] == (particles,):
        array = np.tile(array, (swarms, 1))
    fitting = (), (1,), (swarms * particles,), (swarms, particles)
    if array.shape[:-1] not in fitting and not isinstance(x0, SuggestedStarts):
        need = f"give one point, or one for each of the {particles} particles"
        raise Error(f"x0 has shape {array.shape}; {need}")
    return np.clip(array, lower, upper).reshape(-1, variables).astype(np.float32) + np.float32(0)
