"""Objectives that cover every operation and kind of node, and seeded random ones.

Each evaluator must give the golden model's bits for every `Entry`: build it from `entry.graph`,
feed it `entry.points(n)` with each of `entry.datasets`, and compare with `entry.expected(...)`.
"""

import inspect
import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.special

from spso.golden.evaluate import evaluate
from spso.problem import Problem
from spso.spec.settings import Settings
from tests.support.constructs import LOOPS, OTHERS

SPECIAL = np.array(
    [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-45, -1e-40, 2.0**-126, 3.4e38, -3e38, 0.5, -2.5],
    np.float32,
)


@dataclass(frozen=True)
class Entry:
    fun: Callable
    variables: int
    data: dict = field(default_factory=dict)
    other_rows: tuple = ()  # numbers of rows that the same graph must take too
    constraints: Callable | None = None

    @cached_property
    def problem(self):
        bounds, capacity = [(-2, 2)] * self.variables, 16 if self.other_rows else None
        options = {"data": self.data, "constraints": self.constraints, "capacity": capacity}
        return Problem(self.fun, bounds, **options)

    @property
    def graph(self):
        return self.problem.graph

    @cached_property
    def changes(self):
        """What a user would pass as `data`: the entry's own, then others of each length."""
        rng = np.random.default_rng(0)
        return [self.data] + [
            {
                name: rng.uniform(0.5, 2, (rows, *np.shape(value)[1:]) if np.ndim(value) else ())
                for name, value in self.data.items()
            }
            for rows in self.other_rows
        ]

    @cached_property
    def datasets(self):
        """`changes` as `Settings`, whose `data`, `rows` and `data_words` an evaluator needs."""
        lower, upper = self.problem.lower, self.problem.upper
        starts = np.empty((0, self.variables), np.float32)
        return [
            Settings(0, 1, None, lower, upper, starts, self.problem.chip_data(c))
            for c in self.changes
        ]

    def points(self, count, seed=0):
        """Half are ordinary; the others have special values or any magnitude in some places."""
        rng = np.random.default_rng(seed)
        shape = count, self.variables
        wide = rng.integers(0, 2**32, shape, np.uint32).view(np.float32)
        odd = np.where((rng.random(shape) < 0.6) | np.isnan(wide), rng.choice(SPECIAL, shape), wide)
        chosen = (np.arange(count)[:, None] % 2 == 1) & (rng.random(shape) < 1.5 / self.variables)
        return np.where(chosen, odd, rng.uniform(-2, 2, shape).astype(np.float32))

    def expected(self, points, settings=None):
        """The golden model's outputs."""
        return evaluate(self.graph, {"x": points}, (settings or self.datasets[0]).data)


def special_points(variables):
    """Every combination of the special values."""
    return np.array(list(itertools.product(SPECIAL, repeat=variables)), np.float32)


UNARY = """
    negative absolute sqrt floor rint exp log sin cos arctan isfinite logical_not square reciprocal
    cbrt sign ceil trunc exp2 expm1 log2 log10 log1p tan arcsin arccos sinh cosh tanh arcsinh
    arccosh arctanh deg2rad rad2deg radians degrees fabs positive conjugate isnan isinf
""".split()  # noqa: SIM905
BINARY = """
    add subtract multiply divide copysign minimum maximum less less_equal equal logical_and
    logical_or greater greater_equal not_equal logical_xor power float_power hypot arctan2 heaviside
    fmin fmax floor_divide remainder fmod logaddexp
""".split()  # noqa: SIM905


def _of_coordinates(function, count):
    return Entry(lambda x: function(*x), count)


OPERATIONS = {
    **{name: _of_coordinates(getattr(np, name), 1) for name in UNARY},
    **{name: _of_coordinates(getattr(np, name), 2) for name in BINARY},
    **{name: _of_coordinates(getattr(scipy.special, name), 1) for name in ("erf", "erfc")},
    "where": _of_coordinates(np.where, 3),
}

_T = np.linspace(0.25, 2, 7)
_Y = np.cos(_T)
_MATRIX = np.random.default_rng(1).uniform(-1, 1, (6, 6))


def _recurrence(x):
    position = speed = cost = 0.0
    for _ in range(12):
        speed += 0.1 * (x[0] * (1 - position) - x[1] * speed)
        position += 0.1 * speed
        cost += abs(1 - position)
    return cost


STRUCTURES = {
    "constant": Entry(lambda x: 1.5, 2),
    "one coordinate": Entry(lambda x: x[1], 3),
    "one variable": Entry(lambda x: np.sum(x * x - x), 1),
    "sum": Entry(lambda x: np.sum(x), 5),
    "prod": Entry(lambda x: np.prod(x), 4),
    "min and max": Entry(lambda x: np.min(x) / np.max(x), 5),
    "cumsum": Entry(lambda x: np.sum(np.cumsum(x) * x), 6),
    "cumprod": Entry(lambda x: np.cumprod(x)[2] + np.cumprod(x)[-1], 5),
    "running extremes": Entry(lambda x: np.maximum.accumulate(x) @ np.minimum.accumulate(x), 5),
    "neighbours": Entry(lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2), 5),
    "halves": Entry(lambda x: x[:3] @ x[4:], 7),
    "slices of a result": Entry(lambda x: np.sum(np.diff(x * x, 2) ** 2), 6),
    "item into a vector": Entry(lambda x: np.sum((x - x[-1]) * x[0]), 4),
    "two passes": Entry(lambda x: np.var(x), 6),
    "table": Entry(lambda x: np.sum(np.arange(1, 7) * x**3), 6),
    "longer table": Entry(lambda x: np.sum((x[0] * _T + x[1] - _Y) ** 2), 2),
    "table of truths": Entry(lambda x: np.sum(np.where(_T > 1, x, 3 * x)), 7),
    "vector truths": Entry(lambda x: np.sum(np.where((x > 0) & ~(x > 1) | (x < -1), x, 2)), 4),
    "scalar truth": Entry(lambda x: np.sum(np.where(x[0] < x[1], x, x * x)) + np.any(x > 1), 4),
    "matrix": Entry(lambda x: x @ _MATRIX @ x, 6),
    "strides": Entry(lambda x: x[::2] @ x[::-2] + np.concatenate([x[3:], x[:1]]).max(), 6),
    "scales": Entry(lambda x: 0.5 * x[0] + x[1] / 4096 - 3 * x[2] + x[0] / 10, 3),
    "ripples": Entry(lambda x: np.sum(x**2 - 10 * np.cos(2 * np.pi * x) + 10), 3),
    "recurrence": Entry(_recurrence, 2),
    "constrained": Entry(lambda x: x @ x, 3, constraints=lambda x: [x[0] * x[1] - 1, x[1:] - 1]),
    "scalar data": Entry(lambda x, a, p: a * (x[0] - p[1]) * p[0], 1, {"a": 3.0, "p": [1, 2]}),
    "data alone": Entry(lambda x, a: a, 1, {"a": -2.5}),
    "data along x": Entry(lambda x, centre: np.sum((x - centre) ** 2), 7, {"centre": _Y}),
    "fit": Entry(
        lambda x, t, y: np.sum((x[0] * (1 - np.exp(-x[1] * t)) - y) ** 2),
        2,
        {"t": _T, "y": _Y},
        (1, 2, 16),
    ),
    "mean of rows": Entry(
        lambda x, t, a: a * np.mean(abs(t - x[0])), 1, {"t": _T, "a": 2}, (1, 13)
    ),
    "row differences": Entry(
        lambda x, t: np.sum(np.diff(np.cumsum(t * x[0]) * t) ** 2), 1, {"t": _T}, (2, 16)
    ),
    "row ends": Entry(
        lambda x, t: (t * x[0])[-1] + t[-2] * x[1] + np.sum((t * x[1])[:3]) - t[1],
        2,
        {"t": _T},
        (3, 16),
    ),
    "rows twice": Entry(lambda x, t: np.std(t * x[0] + t * t), 1, {"t": _T}, (2, 11)),
    "columns": Entry(
        lambda x, a, y: np.max(abs(a @ x - y)), 3, {"a": _MATRIX[:, :3], "y": _Y[:6]}, (1, 16)
    ),
    "two tables": Entry(
        lambda x, t, u: np.sum(t * x[0]) * np.min(u + x[1]), 2, {"t": _T, "u": _Y[:3]}, (5,)
    ),
}


def _of_rows(function):
    names = list(inspect.signature(function).parameters)[1:]
    data = dict(zip(names, (_T, _Y + 1), strict=False))
    return Entry(function, 10, data, (9, 16) if data else ())


CONSTRUCTS = {name: _of_rows(function) for name, function in (LOOPS | OTHERS).items()}
BATTERY = OPERATIONS | STRUCTURES | CONSTRUCTS

_SMOOTH = ["{} + {}", "{} - {}", "{} * {}", "-{}", "abs({})", "{}**2", "np.minimum({}, {})"]
_SMOOTH += ["np.maximum({}, {})", "np.where({} < {}, {}, {})"]
_ELEMENTARY = ["{} / (1 + abs({}))", "np.sqrt(abs({}))", "np.exp(-abs({}))", "np.log(2 + abs({}))"]
_ELEMENTARY += ["np.sin({})", "np.cos({})", "np.arctan({})", "np.floor({})"]


def random_source(seed, variables, size, elementary=True):
    """The text of an expression of about `size` operations in `x`, the rows `t`, and `a`."""
    draw = random.Random(seed)
    forms = _SMOOTH + _ELEMENTARY * elementary

    def table(length):
        return f"np.array({[round(draw.uniform(-2, 2), 2) for _ in range(length)]})"

    def scalar(size):
        if size < 1:
            leaves = [f"x[{draw.randrange(variables)}]"] * 4
            return draw.choice([*leaves, "a", "t[-1]", "0.5", str(round(draw.uniform(-3, 3), 2))])
        if draw.random() < 0.4:
            length = draw.choice([variables, variables, variables - 1, "rows"])
            form = draw.choice(["np.sum({})", "np.mean({})", "np.max({})", "np.min({})", "{}[-1]"])
            return form.format(vector(size - 1, length))
        form = draw.choice(forms)
        return f"({form.format(*map(scalar, shares(size, form)))})"

    def vector(size, length):
        if size < 1:
            if length == "rows":
                return "t"
            start = draw.randrange(variables - length + 1)
            return draw.choice([f"x[{start}:{start + length}]"] * 4 + [table(length)])
        chance = draw.random()
        if chance < 0.1:
            return f"np.cumsum({vector(size - 1, length)})"
        if chance < 0.25 and length == variables - 1:
            return f"{vector(size - 1, variables)}[{draw.choice(['1:', ':-1'])}]"
        form = draw.choice(forms)
        sizes = shares(size, form)
        sure = draw.randrange(len(sizes))
        parts = [
            vector(share, length) if i == sure or draw.random() < 0.5 else scalar(share)
            for i, share in enumerate(sizes)
        ]
        return f"({form.format(*parts)})"

    def shares(size, form):
        count = form.count("{}")
        cuts = sorted(draw.randrange(size) for _ in range(count - 1))
        return [b - a for a, b in zip([0, *cuts], [*cuts, size - 1], strict=True)]

    return f"{scalar(size // 2)} + np.sum({vector(size // 2, variables)})"


def random_entry(seed, size=16, elementary=True):
    """A random objective. Without `elementary` it only adds, multiplies, compares and selects."""
    variables = 3 + seed % 4
    fun = eval(f"lambda x, t, a: {random_source(seed, variables, size, elementary)}", {"np": np})
    entry = Entry(fun, variables, {"t": _T[:5], "a": 1.25}, (2, 9))
    follows_rows = any(not isinstance(f.rows, int | None) for f in entry.graph.fields)
    return entry if follows_rows else Entry(fun, variables, entry.data)
