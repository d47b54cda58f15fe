"""The one loop that runs a search on any back end, and its result."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from spso.golden.search import Model
from spso.golden.trace import Trace
from spso.paths import check_writable
from spso.spec.binary32 import Floats
from spso.spec.machine import Search
from spso.spec.settings import Settings
from spso.spec.solver import Best, Frame, Solver
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.support.progress import task

TRACE_LIMIT = 2**28  # coordinates; each takes 12 bytes

Data = Mapping[str, ArrayLike] | StrPath  # arrays by name, or a file of them


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a run found, under SciPy's names. `result["x"]` and `dict(result)` work as there."""

    x: Floats
    fun: float  # the objective at `x`
    nit: int
    nfev: int  # probes included
    success: bool  # `x` is feasible and `fun` is finite
    message: str
    maxcv: float  # the largest constraint violation at `x`
    # The best value after each iteration. Hardware reports it only to a callback or a trace.
    history: Floats = field(repr=False)
    trace: Trace | None = field(default=None, repr=False)

    @classmethod
    def of(cls, best: Best, history: list[float] | Floats, trace: Trace | None = None) -> "Result":
        valid = math.isfinite(best.value) and not math.isnan(best.violation)
        if not valid:
            message = "no point had a finite value and constraints that are numbers"
        elif best.violation > 0:
            message = f"no point met the constraints; the best misses by {best.violation:.6g}"
        elif best.reached:
            message = "reached the target"
        else:
            message = "ran all iterations" if best.done else "stopped early"
        return cls(
            x=best.x,
            fun=best.value,
            nit=best.iterations,
            nfev=best.evaluations,
            success=valid and best.violation == 0,
            message=message,
            maxcv=best.violation,
            history=np.asarray(history, np.float32),
            trace=trace,
        )

    def keys(self) -> list[str]:
        return [each.name for each in fields(self)]

    def get(self, key: str, default: Any = None) -> Any:
        return vars(self).get(key, default)

    def __contains__(self, key: object) -> bool:
        return key in vars(self)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __repr__(self) -> str:
        first = "message", "success", "fun", "x"
        shown = {name: self[name] for name in (*first, *(f.name for f in fields(self) if f.repr))}
        width = max(map(len, shown)) + 1
        shown["x"] = np.array2string(
            self.x, prefix=" " * (width + 2), separator=" ", formatter={"float_kind": str}
        )
        shown |= {name: np.float32(self[name]) for name in ("fun", "maxcv")}
        return "\n".join(f"{name:>{width}}: {value!s}" for name, value in shown.items())


# Called after each iteration. It stops the run by returning True or raising StopIteration.
Callback = Callable[[Result], object]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `result` is the best so far; a trace has been saved up to it."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


def run(
    solver: Solver,
    search: Search,
    settings: Settings,
    callback: Callback | None = None,
    trace: StrPath | bool | None = None,
) -> Result:
    """Runs to the end. `trace` is a file to save the trace in, or True to keep it in the result."""
    if callback is not None:
        _check_callback(callback)
    if callback is None and not trace and not isinstance(solver, Model):
        return Result.of(solver.solve(settings), [])
    if trace:
        check_trace(search, settings, trace)

    history = np.empty(min(settings.iterations, 1024), np.float32)
    frames: list[Frame] = []
    best: Best | None = None

    def result(best: Best) -> Result:
        kept = keep_trace(frames[: best.iterations], search, settings, trace)
        return Result.of(best, history[: best.iterations], kept)

    solver.begin(settings)
    try:
        with task("Optimizing", settings.iterations) as advance:
            while best is None or not best.done:
                latest = solver.step()
                if latest.iterations > len(history):
                    history = np.resize(history, 2 * len(history))
                history[latest.iterations - 1] = latest.value
                if trace:
                    frames.append(solver.frame())
                best = latest
                advance()
                if callback and _stops(callback, Result.of(best, history[: best.iterations])):
                    break
    except KeyboardInterrupt:
        if best is None:
            raise
        raise Interrupted(result(best)) from None
    return result(best)


def check_trace(search: Search, settings: Settings, trace: StrPath | Literal[True]) -> None:
    """Refuses, before the run, a trace that could not be kept."""
    if trace is not True:
        check_writable(trace)
    most = TRACE_LIMIT // (search.swarms * search.particles * search.variables)
    if settings.iterations > most:
        raise Error(f"a trace of this design holds at most {most} iterations; ask for fewer")


def keep_trace(
    frames: list[Frame], search: Search, settings: Settings, trace: StrPath | bool | None
) -> Trace | None:
    if not trace:
        return None
    kept = Trace.of(frames, search, settings)
    if trace is not True:
        kept.save(trace)
    return kept


def _check_callback(callback: Callback) -> None:
    try:
        with suppress(ValueError):  # some built-in functions have no signature
            inspect.signature(callback).bind(None)
    except TypeError:
        form = "a function of one argument, the result so far"
        raise Error(f"callback must be {form}, not {callback!r}") from None


def _stops(callback: Callback, result: Result) -> bool:
    try:
        answer = callback(result)
    except StopIteration:
        return True
    return isinstance(answer, bool | np.bool_) and bool(answer)
