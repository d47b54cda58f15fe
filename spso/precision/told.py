"""The same question for values that a caller measures or works out: does float32 hide a gain?"""

from typing import NamedTuple

import numpy as np

from spso.precision.verdict import OF_SPREAD, RELATIVE
from spso.program.steps import Doubles


class Point(NamedTuple):
    x: Doubles
    value: float


class ToldValues:
    """Follows the best feasible point by its value in float64, and by that value rounded."""

    def __init__(self, box: Doubles) -> None:
        self._tolerance = RELATIVE * np.ptp(box, axis=1)
        self._exact = self._rounded = Point(box[:, 0], np.inf)
        self._first = np.empty(0)  # the first values that were valid, which are spread over the box

    @np.errstate(over="ignore")
    def add(self, points: Doubles, values: Doubles) -> None:
        """The values are as minimised, and infinite or NaN for a point that does not count."""
        values = np.where(np.isfinite(values), values, np.inf)
        if len(self._first) < len(values):
            self._first = np.append(self._first, values[values < np.inf])
        if values.min() < self._exact.value:
            self._exact = Point(points[values.argmin()], values.min())
        rounded = np.where(np.isfinite(single := values.astype(np.float32)), single, np.inf)
        if rounded.min() < np.float32(self._rounded.value):
            self._rounded = Point(points[rounded.argmin()], values[rounded.argmin()])

    @np.errstate(over="ignore")
    def fault(self) -> str | None:
        exact, rounded = self._exact, self._rounded
        if not (abs(exact.x - rounded.x) > self._tolerance).any() or rounded.value == np.inf:
            return None
        if rounded.value - exact.value <= OF_SPREAD * (
            np.quantile(self._first, 0.25) - exact.value
        ):
            return None
        return (
            f"a value told elsewhere is better by {rounded.value - exact.value:.3g}, but not in "
            "float32; take the large offset out of the values, or change their units"
        )
