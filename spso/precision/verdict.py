"""Decides whether a point that float32 takes for the best is a fair answer to the real problem.

It is not if its own value is wrong, or if float64 has a clearly better point that float32 takes for
no better. A better point that float32 does see is no fault: the run was merely short.

Many instances are judged at once: arrays have the axes (instance, point, variable), or the first.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from spso.bounds import nearest_whole
from spso.golden.evaluate import Evaluator
from spso.golden.swarm import Flags
from spso.precision.cause import cause
from spso.precision.descent import (
    MOST_AXES,
    Indices,
    Points,
    allowed_values,
    along_axes,
    axes_to_move,
    descend,
    within,
)
from spso.program.reference import Reference, by_point
from spso.program.steps import Doubles
from spso.spec.binary32 import Floats

RELATIVE = 1e-3  # of a value, or of a variable's size: a difference that is not worth a failure
OF_SPREAD = 1e-5  # the same, of what the value varies by over the box
_GROSS = 0.1  # of the spread: an error that spoils any search
_NOISE = 3e-8
_SLACK = 1e-5  # of a variable's size: by so much a point may lie outside a constraint
_SAMPLES = 48
_REACHES = np.array([1, -1, 16, -16, 256, -256])  # of the first probes, in tolerances
_FINEST_MOVE = 2.0**-20  # of the box
_MOSTLY = 0.9
_FADED = 1e-7  # of a loss's range
_COORDINATES = 1 << 18  # of the points of one call

Outputs = Mapping[str, Doubles]
Faults = Iterator[tuple[int, str]]  # each after its instance


class Verdict(NamedTuple):
    fault: str | None  # why the result is not to be trusted
    outputs: dict[str, float]  # the program's there


def most_instances(variables: int) -> int:
    """As many as one `Comparison` should have."""
    points = _SAMPLES + 50 * min(variables, MOST_AXES)  # about those of a descent's round
    return max(_COORDINATES // (points * variables), 1)


class Comparison:
    """Instances of an objective in both precisions, within `box`. `single` has all their data."""

    def __init__(
        self,
        references: Sequence[Reference],
        single: Evaluator,
        box: Doubles,
        inner: tuple[Floats, Floats],
        sign: int,
        whole: Sequence[bool],
        spare: float,
    ) -> None:
        """`inner` is the box in float32, and `sign` turns a value into the user's sense.

        A point may miss a constraint by `spare`.
        """
        self.references, self.sign, self.spare = references, sign, spare
        self._reference = Reference.joined(references) if references[1:] else references[0]
        self._single, self.nearest = single, partial(nearest_whole, whole=whole)
        self.lower, self.upper = box.T
        self.width, self._inner = self.upper - self.lower, inner
        self.axes = axes_to_move(self.width > 0)
        self.samples = self.lower + self.width * _shares(len(box))

    def exact(self, instances: Indices, points: Doubles) -> Outputs:
        found = self._reference(*self._flat(instances, points))
        return {name: values.reshape(len(points), -1) for name, values in found.items()}

    def rounded(self, instances: Indices, points: Doubles) -> Outputs:
        x, owners = self._flat(instances, points.astype(np.float32).clip(*self._inner))
        found = self._single({"x": x}, owners)
        return {name: v.astype(float).reshape(len(points), -1) for name, v in found.items()}

    def _flat(self, instances: Indices, points: Doubles) -> tuple[Doubles, Indices | None]:
        owners = instances.repeat(points.shape[1]) if self.references[1:] else None
        return points.reshape(-1, points.shape[2]), owners

    @np.errstate(all="ignore")
    def fault_over(self, points: Doubles) -> str | None:
        """Why no search of the box could be trusted, judging by these points of one instance."""
        only = np.zeros(1, np.intp)
        values = _allowed(self.rounded(only, points[None]))
        is_lost = not np.isfinite(values).any()
        if is_lost and not np.isfinite(values := _allowed(self.exact(only, points[None]))).any():
            return None
        inspection = _Inspection(self, points[None, values.argmin()])
        faults = dict(inspection.hidden_gains(only, _GROSS))
        return faults.get(0) or (inspection.lost_best() if is_lost else None)

    @np.errstate(all="ignore")
    def at(self, x: Doubles, any_scale: bool) -> list[Verdict]:
        """On each instance's result. For a method of `any_scale`, no box is too wide."""
        inspection = _Inspection(self, x)
        faults = dict(inspection.wrong_values())

        def unrefuted() -> Indices:
            return np.array([n for n in range(len(x)) if n not in faults], np.intp)

        faults.update(inspection.hidden_gains(unrefuted(), OF_SPREAD))
        faults.update(() if any_scale else inspection.wide_boxes(unrefuted()))
        outputs = by_point({name: values[:, 0] for name, values in inspection.exact.items()})
        return [Verdict(faults.get(n), each) for n, each in enumerate(outputs)]


class _Inspection:
    """Both precisions at each instance's point, at probes around it, and at samples of the box."""

    def __init__(self, comparison: Comparison, x: Doubles) -> None:
        self._of, self._x, axes, width = comparison, x, comparison.axes, comparison.width
        self._lower, self._upper = np.fmin(comparison.lower, x), np.fmax(comparison.upper, x)
        # Points that are closer than this are the same answer.
        self._tolerance = RELATIVE * np.minimum(np.maximum(abs(x), width / 10), width)
        probes = along_axes(x, axes, self._tolerance[:, axes, None] * _REACHES).swapaxes(1, 2)
        probes = within(probes, self._lower, self._upper)
        samples = comparison.samples[None].repeat(len(x), axis=0)
        self._points = comparison.nearest(np.concatenate([x[:, None], probes, samples], axis=1))
        self._near = slice(1 + 2 * len(axes))  # the point and its nearest probes
        self.exact = comparison.exact(np.arange(len(x)), self._points)
        self._rounded = comparison.rounded(np.arange(len(x)), self._points)
        self._values, self._singles = self.exact["value"], self._rounded["value"]
        self._value, self._single = self._values[:, 0], self._singles[:, 0]
        self._is_constrained, self._is_finite = "violation" in self.exact, np.isfinite(self._values)
        # The point itself may be a hair outside a constraint, and then so may the others.
        self._missed = np.zeros((len(x), 1))
        if self._is_constrained:
            self._missed = np.maximum(self.exact["violation"][:, :1], 0)

    @cached_property
    def _spread(self) -> Doubles:
        """How much worse than the best a good point of the box is."""
        values = np.where(self._is_finite, self._values, np.nan)
        spread = _quantile(values[:, -_SAMPLES:], 0.25) - np.fmin.reduce(values, axis=1)
        return np.fmax(spread, 0)

    def _rise(self, name: str) -> Doubles:
        """What an output changes by within the tolerance of the point, summed over the axes."""
        values = self.exact[name][:, self._near]
        changes = abs(values[:, 1:] - values[:, :1]).reshape(len(values), 2, len(self._of.axes))
        changes = np.where((changes > 0) & (changes < np.inf), changes, np.nan)
        lesser = np.fmin(changes[:, 0], changes[:, 1])  # since the other side may jump
        return np.fmax(lesser, 0).sum(axis=1)

    @cached_property
    def _slack(self) -> Doubles:
        """The violation that is mere rounding."""
        violations = self.exact["violation"][:, -_SAMPLES:]
        typical = _quantile(np.where(violations > 0, violations.clip(max=1e300), np.nan), 0.5)
        scale = np.fmax(self._rise("violation") / RELATIVE, np.minimum(typical / 10, 0.1))
        return np.fmax(_SLACK * scale, self._of.spare)

    def wrong_values(self) -> Faults:
        misses = np.zeros(len(self._x), bool)
        if self._is_constrained:
            misses = ~(self.exact["violation"][:, 0] <= self._slack)
        for n in np.flatnonzero(misses).tolist():
            finding = f"x misses a constraint by {self.exact['violation'][n, 0]:.6g}, but meets it"
            yield n, self._fault(n, finding, self._x[n])
        error = abs(self._single - self._value)
        if (is_fair := misses | (error <= RELATIVE * abs(self._value))).all():
            return
        is_fair |= error <= np.fmax(OF_SPREAD * self._spread, self._rise("value"))
        for n in np.flatnonzero(~is_fair & ~self._has_faded).tolist():
            values = (f"{self._of.sign * each[n]:.9g}" for each in (self._value, self._single))
            yield n, self._fault(n, "the value at x is {}, but {}".format(*values), self._x[n])

    def hidden_gains(self, among: Indices, noise: float) -> Faults:
        """They are looked for only if float32 errs by `noise` of the spread, or loses a point."""
        among = among[self._is_suspect(noise)[among]]
        if not among.size or not (among := among[~self._has_faded[among]]).size:
            return
        near, far = self._descents(among)
        gains, seen = near.value - far.value, self._seen(among, far.x)
        # float64 has rounding errors too, at some 2**-29 of those of float32.
        is_hidden = gains > _NOISE * np.fmax.reduce(self._errors[among], axis=1, initial=0)
        is_hidden &= (abs(far.x - self._x[among]) > self._tolerance[among]).any(axis=1)
        is_hidden &= ~(self._single[among] - seen > (self._value[among] - far.value) / 4)
        for k in np.flatnonzero(is_hidden):
            n, gain, x, value = int(among[k]), gains[k], far.x[k], far.value[k]
            is_large = gain > RELATIVE * abs(value) and (
                not np.isfinite(seen[k])
                or gain > OF_SPREAD * self._spread_along(n, near.x[k], x, value)
            )
            if is_large or gain > OF_SPREAD * self._spread[n]:
                values = (f"{self._of.sign * each:.12g}" for each in (value, self._value[n]))
                finding = "the value is {2} at {0} and {3} at {1}, but the first is no better"
                finding = finding.format(_shown(x), _shown(self._x[n]), *values)
                yield n, self._fault(n, finding, x, self._x[n])

    def lost_best(self) -> str | None:
        """Not even the best point that float64 finds for the only instance has a float32 value."""
        only = np.zeros(1, np.intp)
        _, ([x], [value]) = self._descents(only)
        if np.isfinite(self._of.rounded(only, x[None, None])["value"]).all():
            return None
        finding = f"the value is {self._of.sign * value:.12g} at {_shown(x)}, but not finite"
        return self._fault(0, finding, x)

    def wide_boxes(self, among: Indices) -> Faults:
        """The search has been lost in a box that overflows, and is too wide for its finest step."""
        among = among[self._overflows[among, -_SAMPLES:].sum(axis=1) >= _MOSTLY * _SAMPLES]
        if not among.size:
            return
        far = self._descents(among)[1].x
        is_lost = self._single[among] - self._seen(among, far) > RELATIVE * abs(self._value[among])
        is_lost &= ~(abs(far - self._x[among]) > _FINEST_MOVE * self._of.width).any(axis=1)
        for n, x in zip(among[is_lost].tolist(), far[is_lost], strict=True):
            finding = f"{_shown(x)} is better than x, but the bounds are too wide to find it"
            finding += ": narrow them. Most of the box is lost"
            yield n, self._fault(n, finding, self._points[n, -1])

    @cached_property
    def _overflows(self) -> Flags:
        return self._is_finite & ~np.isfinite(self._singles)

    @cached_property
    def _has_faded(self) -> Flags:
        """Whether it is a loss that has fallen to 0, and to next to nothing in float64."""
        values = np.where(self._is_finite, self._values, 0)
        least = _FADED * values.max(axis=1).clip(0, 1)
        return (self._single == 0) & (values.min(axis=1) >= 0) & (self._value < least)

    @cached_property
    def _errors(self) -> Doubles:
        """Those of float32 at the point and its nearest probes, where they are finite."""
        errors = abs(self._singles[:, self._near] - self._values[:, self._near])
        return np.where(errors < np.inf, errors, np.nan)

    def _is_suspect(self, noise: float) -> Flags:
        """Whether float32 errs nearby by enough to matter, or loses a point that may be better."""
        value, is_lost = self._value[:, None], self._overflows
        if self._is_constrained:
            is_met = self._rounded["violation"] <= self._slack[:, None]
            is_lost = is_lost | ((self.exact["violation"] <= 0) & ~is_met)
        errors = self._errors - RELATIVE * abs(self._values[:, self._near] - value)
        allowed = noise * self._spread[:, None] / 4
        if noise < _GROSS:
            allowed = np.fmin(allowed, RELATIVE * abs(value))
        is_suspect = ((errors > allowed) | is_lost[:, self._near]).any(axis=1)
        if is_lost.any():
            is_suspect |= (is_lost & (_allowed(self.exact, self._missed) < value)).any(axis=1)
        return is_suspect

    def _descents(self, among: Indices) -> tuple[Points, Points]:
        """The best point found within the tolerance, and the best found anywhere."""
        nearest, x, tolerance = self._of.nearest, self._x[among], self._tolerance[among]
        lower, upper = self._lower[among], self._upper[among]

        def function(points: Doubles) -> tuple[Doubles, Doubles]:
            outputs = self._of.exact(among, nearest(points))
            violations = outputs.get("violation", np.zeros(points.shape[:2]))
            return outputs["value"], violations - self._missed[among]

        nearby = np.maximum(x - tolerance, lower), np.minimum(x + tolerance, upper)
        step = np.where(x == 0, tolerance, np.fmin(tolerance, abs(x))) / 4
        near = descend(function, Points(x, self._value[among]), *nearby, step, rounds=2)
        probed = Points.best_of(self._points[among], _allowed(self.exact, self._missed)[among])
        far = descend(function, near.improved_by(probed), lower, upper, step, rounds=3)
        return near._replace(x=nearest(near.x)), far._replace(x=nearest(far.x))

    def _seen(self, among: Indices, x: Doubles) -> Doubles:
        """The values in float32, or infinity where that takes the point for invalid."""
        slack = self._slack[among, None] if self._is_constrained else 0
        return _allowed(self._of.rounded(among, x[:, None]), slack)[:, 0]

    def _spread_along(self, n: int, near: Doubles, far: Doubles, least: float) -> float:
        """What the value typically varies by on the line through two points, across the box."""
        direction = far - near
        direction /= np.nanmax(abs(direction) / self._of.width)
        line = far + np.arange(-8.0, 9)[:, None] / 16 * direction
        is_inside = ((line >= self._lower[n]) & (line <= self._upper[n])).all(axis=1)
        points = self._of.nearest(np.vstack([near, line[is_inside]]))
        return float(np.nanmedian(abs(self._of.references[n](points)["value"] - least)))

    def _fault(self, n: int, finding: str, *points: Doubles) -> str:
        return f"{finding} in float32: {cause(self._of.references[n], np.array(points))}"


@cache
def _shares(variables: int) -> Doubles:
    """Where the samples lie in a box of unit width."""
    return np.random.default_rng(1).random((_SAMPLES, variables))


def _quantile(rows: Doubles, share: float) -> Doubles:
    """As `np.nanquantile` along each row, which is a hundred times slower."""
    rows, each = np.sort(rows), np.arange(len(rows))
    position = share * ((rows == rows).sum(axis=1) - 1)
    below = position.astype(np.intp)
    low, high = rows[each, below], rows[each, below + (position > below)]
    return low + (position - below) * (high - low)


def _allowed(outputs: Outputs, slack: Doubles | float = 0) -> Doubles:
    return allowed_values(outputs["value"], outputs.get("violation", np.zeros(1)) - slack)


def _shown(x: Doubles) -> str:
    formatter = {"float_kind": lambda value: f"{value:.10g}"}
    return np.array2string(x, 1000, threshold=6, edgeitems=2, formatter=formatter)  # type: ignore[arg-type]
