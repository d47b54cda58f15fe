"""Real problems with known optima."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from spso.problem import Problem

ROOT = Path(__file__).parents[2]
MEASUREMENTS = ROOT / "examples" / "data"


@dataclass(frozen=True)
class Case:
    fun: Callable
    bounds: list
    optimum: float
    data: dict = field(default_factory=dict)
    constraints: Callable | None = None
    maximize: bool = False

    @cached_property
    def problem(self):
        options = {"data": self.data, "constraints": self.constraints, "maximize": self.maximize}
        return Problem(self.fun, self.bounds, **options)

    def value(self, x):
        """The real function in float64, since a float32 value can lie below the true minimum."""
        with np.errstate(all="ignore"):
            return float(self.fun(np.asarray(x, float), **self.data))

    def solved(self, x):
        """Whether `x` is feasible and within 0.1% of the optimum, or 1e-8 where that is 0."""
        if self.constraints and max(self.constraints(np.asarray(x, float))) > 1e-6:
            return False
        return abs(self.value(x) - self.optimum) <= (1e-3 * abs(self.optimum) or 1e-8)


@cache
def example(name):
    """The globals of a file in examples/."""
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def _columns(name):
    """Each file credits its source, in comments above its header."""
    rows = [row for row in (MEASUREMENTS / f"{name}.csv").read_text().splitlines() if row[0] != "#"]
    return np.loadtxt(rows[1:], delimiter=",", unpack=True)


def solar_cell():
    """The RTC France cell (Easwarakhantan et al., 1986)."""
    voltage, current = _columns("rtc_france")
    thermal = 1.3806503e-23 * 306.15 / 1.60217646e-19

    def misfit(x, voltage, current):
        light, saturation, series, shunt, ideality = x
        u = voltage + current * series
        model = light - 1e-6 * saturation * (np.exp(u / (ideality * thermal)) - 1) - u / shunt
        return np.sqrt(np.mean((model - current) ** 2))

    bounds = [(0, 1), (0, 1), (0, 0.5), (0, 100), (1, 2)]
    return Case(misfit, bounds, 9.8602e-4, {"voltage": voltage, "current": current})


def misra1a():
    t, y = _columns("misra1a")

    def misfit(b, t, y):
        return np.sum((b[0] * (1 - np.exp(-b[1] * t)) - y) ** 2)

    return Case(misfit, [(0, 1000), (0, 0.01)], 0.12455138894, {"t": t, "y": y})


def rat42():
    t, y = _columns("rat42")

    def misfit(b, t, y):
        return np.sum((b[0] / (1 + np.exp(b[1] - b[2] * t)) - y) ** 2)

    return Case(misfit, [(0, 200), (0, 10), (0, 1)], 8.0565229338, {"t": t, "y": y})


def spring():
    names, bounds = example("spring"), [(0.05, 2), (0.25, 1.3), (2, 15)]
    return Case(names["weight"], bounds, 0.012665232788, constraints=names["limits"])


def arm():
    bounds = [(-np.pi, np.pi), (0, np.pi), (-np.pi, np.pi)]
    return Case(example("arm")["pose_error"], bounds, 0, {"target": np.array([1.3, 1.0, 0.5])})


def source():
    sensors = np.array([(33, 45), (10, 52), (22, 30), (49, 20), (45, 75)], float)

    def differences(x):
        ranges = np.linalg.norm(sensors - x, axis=1)
        return ranges[1:] - ranges[0]

    def misfit(x, measured):
        return np.sum((differences(x) - measured) ** 2)

    return Case(misfit, [(0, 100)] * 2, 0, {"measured": differences(np.array([30, 41]))})


def shaded_string():
    def power(x, light):
        volts = 0.9 * np.log(np.maximum(light - x[0], 0) / 1e-9 + 1) - 0.2 * x[0]
        return x[0] * np.sum(np.maximum(volts, -0.5))

    return Case(power, [(0, 8)], 165.8148, {"light": np.array([8, 5, 2.5])}, maximize=True)


CASES = {
    make.__name__: cache(make)
    for make in (solar_cell, misra1a, rat42, spring, arm, source, shaded_string)
}
