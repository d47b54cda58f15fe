"""Decides whether a point that float32 takes for the best is a fair answer to the real problem.

It is not if its own value is wrong, or if float64 has a clearly better point that float32 takes for
no better. A better point that float32 does see is no fault: the run was merely short.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from spso.bounds import nearest_whole
from spso.precision.cause import cause
from spso.precision.descent import Point, allowed_values, along_axes, axes_to_move, descend
from spso.program.reference import Reference
from spso.program.steps import Doubles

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

Outputs = Mapping[str, Doubles]


class Comparison:
    """An objective in both precisions, within `box`. `single` takes points of any precision."""

    def __init__(
        self,
        reference: Reference,
        single: Callable[[Doubles], Outputs],
        box: Doubles,
        sign: int,
        whole: Sequence[bool],
        spare: float,
    ) -> None:
        """`sign` turns a value into the user's sense. A point may miss a constraint by `spare`."""
        self.reference, self.single, self.box, self.sign = reference, single, box, sign
        self.spare, self.nearest = spare, partial(nearest_whole, whole=whole)
        self.samples = np.random.default_rng(1).uniform(box[:, 0], box[:, 1], (_SAMPLES, len(box)))

    @np.errstate(all="ignore")
    def fault_over(self, points: Doubles) -> str | None:
        """Why no search of the box could be trusted, judging by these points in it."""
        values = _allowed(self.single(points))
        if np.isfinite(values).any():
            return _Inspection(self, points[values.argmin()]).hidden_gain(_GROSS)
        if not np.isfinite(values := _allowed(self.reference(points))).any():
            return None
        inspection = _Inspection(self, points[values.argmin()])
        return inspection.hidden_gain(_GROSS) or inspection.lost_best()

    @np.errstate(all="ignore")
    def fault_at(self, x: Doubles, any_scale: bool) -> str | None:
        """Why a result is not to be trusted. For a method of `any_scale`, no box is too wide."""
        inspection = _Inspection(self, x)
        fault = inspection.wrong_value() or inspection.hidden_gain(OF_SPREAD)
        return fault if fault or any_scale else inspection.wide_box()


class _Inspection:
    """Both precisions at a point, at probes around it, and at samples of the box."""

    def __init__(self, comparison: Comparison, x: Doubles) -> None:
        self._reference, self._single = comparison.reference, comparison.single
        self._spare, self._nearest = comparison.spare, comparison.nearest
        self._sign, self._x = comparison.sign, x
        self._box = box = np.column_stack(
            [np.fmin(comparison.box[:, 0], x), np.fmax(comparison.box[:, 1], x)]
        )
        self._width = np.ptp(comparison.box, axis=1)
        # Points that are closer than this are the same answer.
        self._tolerance = RELATIVE * np.clip(abs(x), self._width / 10, self._width)
        axes = axes_to_move(comparison.box)
        probes = np.clip(along_axes(x, axes, np.outer(self._tolerance[axes], _REACHES)), *box.T)
        self._points = self._nearest(np.vstack([x, *probes.swapaxes(0, 1), comparison.samples]))
        self._neighbours, self._samples = slice(1, 1 + 2 * len(axes)), slice(-_SAMPLES, None)
        self._exact, self._rounded = self._reference(self._points), self._single(self._points)
        self._value = float(self._exact["value"][0])
        # The point itself may be a hair outside a constraint, and then so may the others.
        self._missed = max(self._exact.get("violation", [0])[0], 0)

    @cached_property
    def _spread(self) -> float:
        """How much worse than the best a good point of the box is."""
        values = self._exact["value"]
        samples = values[self._samples][np.isfinite(values[self._samples])]
        best = np.nanmin(np.where(np.isfinite(values), values, np.nan), initial=np.inf)
        return float(np.quantile(samples, 0.25) - best) if samples.size else 0.0

    def _rise(self, name: str) -> float:
        """What an output changes by within the tolerance of the point, summed over the axes."""
        changes = abs(self._exact[name][self._neighbours] - self._exact[name][0]).reshape(2, -1)
        changes = np.where(np.isfinite(changes) & (changes > 0), changes, np.nan)
        return float(np.nansum(np.fmin(*changes)))  # the lesser side, since the other may jump

    @cached_property
    def _slack(self) -> float:
        """The violation that is mere rounding."""
        violations = self._exact["violation"][self._samples]
        typical = np.median(violations[violations > 0]) if (violations > 0).any() else 0
        scale = max(self._rise("violation") / RELATIVE, min(typical / 10, 0.1))
        return max(_SLACK * scale, self._spare)

    def wrong_value(self) -> str | None:
        if (
            "violation" in self._exact
            and not (missed := self._exact["violation"][0]) <= self._slack
        ):
            return self._fault(f"x misses a constraint by {missed:.6g}, but meets it", self._x)
        error = abs(self._rounded["value"][0] - self._value)
        allowed = max(RELATIVE * abs(self._value), OF_SPREAD * self._spread, self._rise("value"))
        if error <= allowed or self._has_faded():
            return None
        values = (
            f"{self._sign * outputs['value'][0]:.9g}" for outputs in (self._exact, self._rounded)
        )
        return self._fault("the value at x is {}, but {}".format(*values), self._x)

    def hidden_gain(self, noise: float) -> str | None:
        """It is looked for only if float32 errs by `noise` of the spread, or loses a point."""
        if not self._is_suspect(noise) or self._has_faded():
            return None
        near, far = self._descents
        gain = near.value - far.value
        # float64 has rounding errors too, at some 2**-29 of those of float32.
        if not (
            gain > _NOISE * np.nanmax(self._errors(), initial=0)
            and (abs(far.x - self._x) > self._tolerance).any()
        ):
            return None
        seen = self._seen(far.x)
        if self._rounded["value"][0] - seen > (self._value - far.value) / 4:
            return None
        is_large = gain > RELATIVE * abs(far.value)
        is_large &= not np.isfinite(seen) or gain > OF_SPREAD * self._spread_along(near, far)
        if not (is_large or gain > OF_SPREAD * self._spread):
            return None
        values = (f"{self._sign * value:.12g}" for value in (far.value, self._value))
        finding = "the value is {2} at {0} and {3} at {1}, but the first is no better"
        return self._fault(finding.format(_shown(far.x), _shown(self._x), *values), far.x, self._x)

    def lost_best(self) -> str | None:
        """Not even the best point that float64 finds has a value in float32."""
        far = self._descents[1]
        if np.isfinite(self._single(far.x[None])["value"][0]):
            return None
        finding = f"the value is {self._sign * far.value:.12g} at {_shown(far.x)}, but not finite"
        return self._fault(finding, far.x)

    def wide_box(self) -> str | None:
        """The search has been lost in a box that overflows, and is too wide for its finest step."""
        lost = np.isfinite(self._exact["value"]) & ~np.isfinite(self._rounded["value"])
        if lost[self._samples].mean() < _MOSTLY:
            return None
        far = self._descents[1]
        is_better = self._rounded["value"][0] - self._seen(far.x) > RELATIVE * abs(self._value)
        if not is_better or (abs(far.x - self._x) > _FINEST_MOVE * self._width).any():
            return None
        finding = f"{_shown(far.x)} is better than x, but the bounds are too wide to find it"
        return self._fault(f"{finding}: narrow them. Most of the box is lost", self._points[-1])

    def _has_faded(self) -> bool:
        """Whether it is a loss that has fallen to 0, and to next to nothing in float64."""
        values = self._exact["value"][np.isfinite(self._exact["value"])]
        least = _FADED * min(values.max(initial=0), 1)
        return self._rounded["value"][0] == 0 <= values.min(initial=0) and self._value < least

    def _errors(self) -> Doubles:
        """Those of float32 at the point and its nearest probes, where they are finite."""
        errors = abs(self._rounded["value"] - self._exact["value"])[: self._neighbours.stop]
        return np.where(np.isfinite(errors), errors, np.nan)

    def _is_suspect(self, noise: float) -> bool:
        """Whether float32 errs nearby by enough to matter, or loses a point that may be better."""
        exact, rounded = self._exact["value"], self._rounded["value"]
        is_lost = np.isfinite(exact) & ~np.isfinite(rounded)
        if "violation" in self._exact:
            is_lost |= (self._exact["violation"] <= 0) & ~(
                self._rounded["violation"] <= self._slack
            )
        near = slice(self._neighbours.stop)
        errors = self._errors() - RELATIVE * abs(exact[near] - self._value)
        allowed = noise * self._spread / 4
        if noise < _GROSS:
            allowed = min(allowed, RELATIVE * abs(self._value))
        is_better = self._allowed(self._exact) < self._value
        return bool(is_lost[near].any() or (is_lost & is_better).any() or (errors > allowed).any())

    @cached_property
    def _descents(self) -> tuple[Point, Point]:
        """The best point found within the tolerance, and the best found anywhere."""

        def function(points: Doubles) -> tuple[Doubles, Doubles]:
            outputs = self._reference(self._nearest(points))
            return outputs["value"], outputs.get("violation", np.zeros(len(points))) - self._missed

        nearby = np.clip(self._x + np.outer([-1, 1], self._tolerance), *self._box.T).T
        step = np.where(self._x == 0, self._tolerance, np.fmin(self._tolerance, abs(self._x))) / 4
        near = descend(function, Point(self._x, self._value), nearby, step, rounds=2)
        values = self._allowed(self._exact)
        start = min(near, Point(self._points[values.argmin()], values.min()), key=lambda p: p.value)
        far = descend(function, start, self._box, step, rounds=3)
        return near._replace(x=self._nearest(near.x)), far._replace(x=self._nearest(far.x))

    def _allowed(self, outputs: Outputs) -> Doubles:
        return _allowed(outputs, self._missed)

    def _seen(self, x: Doubles) -> float:
        """The value in float32, or infinity if that takes the point for invalid."""
        return float(_allowed(self._single(x[None]), "violation" in self._exact and self._slack)[0])

    def _spread_along(self, near: Point, far: Point) -> float:
        """What the value typically varies by on the line through two points, across the box."""
        direction = far.x - near.x
        direction /= np.nanmax(abs(direction) / self._width)
        line = far.x + np.arange(-8.0, 9)[:, None] / 16 * direction
        is_inside = ((line >= self._box[:, 0]) & (line <= self._box[:, 1])).all(axis=1)
        values = self._reference(self._nearest(np.vstack([near.x, line[is_inside]])))["value"]
        return float(np.nanmedian(abs(values - far.value)))

    def _fault(self, finding: str, *points: Doubles) -> str:
        return f"{finding} in float32: {cause(self._reference, np.array(points))}"


def _allowed(outputs: Outputs, slack: float = 0) -> Doubles:
    return allowed_values(outputs["value"], outputs.get("violation", np.zeros(1)) - slack)


def _shown(x: Doubles) -> str:
    formatter = {"float_kind": lambda value: f"{value:.10g}"}
    return np.array2string(x, 1000, threshold=6, edgeitems=2, formatter=formatter)  # type: ignore[arg-type]
