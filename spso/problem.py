"""What is optimised: an objective, its bounds and its data."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spso.bounds import SuggestedStarts, box, numbers, points, rounded_down, rounded_up, starts
from spso.calls import checked
from spso.golden.evaluate import evaluate
from spso.spec import limits
from spso.spec.binary32 import Floats, to_floats, to_words
from spso.spec.graph import Graph
from spso.spec.machine import Search
from spso.spec.settings import Settings
from spso.support.errors import Error
from spso.tracing.objective import Objective
from spso.tracing.tables import Table, run_data
from spso.tracing.tracer import trace

DEFAULT_SEED = 0
DEFAULT_ITERATIONS = 1000
_POINTS_TRIED = 256  # for a few at which the real function is defined


class Problem:
    """An objective, traced and checked against the real function.

    `fun(x, *args, **data)` maps a point to a number, or with `vectorized` an `(n, D)` array to `n`
    of them; None stands for an objective outside the core. `bounds` has a `(low, high)` pair for
    each variable. `args` and `data` can be rewritten without a rebuild, with up to `capacity` rows.
    A constraint is met where it is <= 0; SciPy's forms keep their meaning. `x0` starts particle 0,
    or holds a point for each particle. A problem pickles without its function.
    """

    @checked("a Problem")
    def __init__(
        self,
        fun: Callable[..., Any] | None,
        bounds: Any,
        *,
        data: Mapping[str, Any] | None = None,
        args: Any = (),
        constraints: Any = (),
        x0: Any = None,
        maximize: bool = False,
        vectorized: bool = False,
        capacity: int | None = None,
    ) -> None:
        for name, flag in ("maximize", maximize), ("vectorized", vectorized):
            if not isinstance(flag, Integral | np.bool_):
                raise Error(f"{name} must be True or False, not {flag!r}")
        if capacity is not None:
            capacity = _whole("capacity", capacity, 1, limits.ROWS)
        data = {} if data is None else data
        if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
            raise Error('data must map names to values, as in data={"t": t, "y": y}')
        given = None if x0 is None else np.atleast_1d(numbers(x0, "x0"))
        self.lower, self.upper = box(bounds, None if given is None else given.shape[-1])
        self.variables = len(self.lower)
        self.maximize = bool(maximize)
        given = None if given is None else points(given, self.variables)
        self.x0 = x0 if isinstance(x0, SuggestedStarts) else given
        self.graph: Graph | None = None
        self.tables: list[Table] = []
        if callable(fun):
            objective = Objective(fun, args, data, constraints, self.maximize, bool(vectorized))
            self.graph, self.tables = trace(objective, self._trial_points(), capacity)
        elif fun is not None:
            raise Error("fun must be a function of x, or None for an objective outside the core")
        elif data or constraints or not (isinstance(args, tuple) and not args):
            raise Error(
                "data, args and constraints need a function; outside, add a penalty instead"
            )

    @property
    def data(self) -> dict[str, Any]:
        """The problem's own values of its run-time data, `args` included, by name."""
        return {table.name: table.values.copy() for table in self.tables}

    def __repr__(self) -> str:
        shapes = "".join(f", {table.name}{list(table.values.shape) or ''}" for table in self.tables)
        return f"<Problem of x[{self.variables}]{shapes}>"

    def evaluate(self, points: ArrayLike, data: Mapping[str, Any] | None = None) -> Floats:
        """The float32 values that hardware gives at `(n, D)` points, within the bounds or not."""
        if self.graph is None:
            raise Error("this problem's objective is outside the core, so it cannot be evaluated")
        x = numbers(points, "points")
        if x.ndim != 2 or x.shape[1] != self.variables:
            raise Error(f"points has shape {x.shape}; give an (n, {self.variables}) array")
        inputs = {"x": to_floats(to_words(x))}
        values = evaluate(self.graph, inputs, run_data(self.tables, data or {}))["value"]
        return to_floats(to_words(np.negative(values))) if self.maximize else values

    def settings(
        self,
        search: Search,
        *,
        seed: int | None = None,
        iterations: int | None = None,
        target: float | None = None,
        data: Mapping[str, Any] | None = None,
        x0: Any = None,
        bounds: Any = None,
    ) -> Settings:
        """Checks and rounds the values of one run. None stands for the problem's own."""
        lower, upper = (self.lower, self.upper) if bounds is None else box(bounds, self.variables)
        if len(lower) != self.variables:
            raise Error(f"bounds has {len(lower)} pairs, but there are {self.variables} variables")
        iterations = DEFAULT_ITERATIONS if iterations is None else iterations
        return Settings(
            seed=_whole("seed", DEFAULT_SEED if seed is None else seed, 0, 2**32 - 1),
            iterations=_whole("iterations", iterations, 1, 2**32 - 1),
            target=None if target is None else self._target(target),
            lower=lower.copy(),
            upper=upper.copy(),
            starts=starts(
                self.x0 if x0 is None else x0, lower, upper, search.swarms, search.particles
            ),
            data=run_data(self.tables, {} if data is None else data),
        )

    def _target(self, target: Any) -> float:
        """Rounded so that a value that reaches it also reaches the given one."""
        if not isinstance(target, Real) or np.isnan(exact := numbers(target, "target")):
            raise Error(f"target must be a number, or None to run every iteration, not {target!r}")
        return float((rounded_up if self.maximize else rounded_down)(exact))

    def _trial_points(self) -> np.ndarray:
        lower, upper = self.lower.astype(float), self.upper.astype(float)
        tried = np.random.default_rng(0).uniform(lower, upper, (_POINTS_TRIED, self.variables))
        if self.x0 is not None:
            tried[0] = np.clip(np.reshape(self.x0, (-1, self.variables))[0], lower, upper)
        return tried


def _whole(name: str, value: Any, least: int, most: int) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or not least <= int(value) <= most:
        raise Error(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)
