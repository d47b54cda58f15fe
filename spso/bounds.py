"""The box that is searched, and the points that a search starts from."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.spec import limits
from spso.spec.binary32 import Floats
from spso.spec.limits import LARGEST_BOUND
from spso.support.errors import Error

_TRIAL_POINTS = 128


class SuggestedStarts(tuple[tuple[float, ...], ...]):
    """Starting points for any number of particles: those that fit are used."""


def numbers(value: Any, what: str) -> NDArray[np.float64]:
    """A float64 copy of a user's number or array."""
    try:
        array = np.array(value)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64)
    except TypeError, ValueError, OverflowError:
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


def box(bounds: Any, variables: int | None = None) -> NDArray[np.float64]:
    """Checked pairs, from pairs or SciPy's `Bounds`. `variables` widens `Bounds` of two scalars."""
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
        if low < high and rounded_up(low) > rounded_down(high):
            step = f"float32 moves in steps of {np.spacing(np.float32(abs(low))):g} there"
            advice = "search for the difference from the low end instead, or make the two equal"
            raise Error(f"bounds[{index}] holds no number of the chip's, since {step}; {advice}")
    return pairs


def integrality(given: Any, variables: int) -> tuple[bool, ...]:
    """As `Search` has it, from SciPy's form: a truth for each variable, or one for all."""
    marks = numbers(False if given is None else given, "integrality")
    if marks.shape not in ((), (1,), (variables,)) or not np.isin(marks, (0, 1)).all():
        raise Error(f"integrality needs True or False for each of the {variables} variables")
    return tuple(np.broadcast_to(marks == 1, variables).tolist()) if marks.any() else ()


def narrowed_to_whole(pairs: NDArray[np.float64], whole: Sequence[bool]) -> NDArray[np.float64]:
    """The bounds of a whole number are the least and the largest that it can be."""
    pairs = pairs.copy()
    for index in np.flatnonzero(whole):
        low, high = pairs[index]
        pairs[index] = np.ceil(low) + 0.0, np.floor(high) + 0.0
        if np.ceil(low) > np.floor(high):
            raise Error(f"bounds[{index}] is ({low:g}, {high:g}), which holds no whole number")
    return pairs


def nearest_whole(x: NDArray[np.float64], whole: Sequence[bool]) -> NDArray[np.float64]:
    return np.where(whole, np.rint(x) + 0.0, x) if whole else x


def rounded_inward(pairs: NDArray[np.float64]) -> tuple[Floats, Floats]:
    """A fixed variable takes the nearest float32."""
    lower, upper = rounded_up(pairs[:, 0]), rounded_down(pairs[:, 1])
    nearest = pairs.mean(axis=1).astype(np.float32) + np.float32(0)
    return np.where(lower > upper, nearest, lower), np.where(lower > upper, nearest, upper)


def _may_be_corners(bounds: Any, pairs: NDArray[np.float64]) -> bool:
    """Whether they make a box in pyswarms' and `curve_fit`'s form too: `(lower, upper)`."""
    if len(pairs) != 2 or not (pairs[0] < pairs[1]).all():
        return False
    fixed = pairs[:, 0] == pairs[:, 1]  # if they are pairs, which would be odd
    if not isinstance(bounds, tuple):
        return bool(fixed.all())
    return bool(fixed.any()) or not isinstance(bounds[0], tuple)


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


def trial_points(box: NDArray[np.float64], x0: Any) -> NDArray[np.float64]:
    """Where to try an objective: at `x0`, and then inside the box, on its corners and on its faces.

    Every few of them hold each kind, so that a slow function can be tried on the first alone.
    """
    random, variables = np.random.default_rng(0), len(box)
    shares = random.random((_TRIAL_POINTS, variables))
    corners, faces = shares[2::3], shares[4::6]
    if 2**variables <= len(corners):
        corners = corners[: 2**variables]
        corners[...] = np.arange(2**variables)[:, None] >> np.arange(variables) & 1
        corners[[1, -1]] = corners[[-1, 1]]
    else:
        corners[:2], corners[2:] = [[0], [1]], corners[2:].round()
    faces[...] = np.where(random.random(faces.shape) < 0.5, faces.round(), faces)
    shares[3] = 0.5
    points = np.where(shares == 1, box[:, 1], box[:, 0] + shares * np.ptp(box, axis=1))
    if x0 is not None:
        points[0] = np.clip(np.reshape(x0, (-1, variables))[0], *box.T)
    return points
