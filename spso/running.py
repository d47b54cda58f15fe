"""A run on any back end, and its result."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from spso.golden.trace import Trace, claim_trace
from spso.problem import Inputs, Problem
from spso.spec.binary32 import Floats
from spso.spec.machine import Search
from spso.spec.solver import Best, Frame, Solver
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.support.progress import task
from spso.support.signatures import signature_of

TRACE_LIMIT = 2**28  # coordinates; each takes 12 bytes

History = Sequence[float] | Floats


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a run found, under SciPy's names. `result["x"]` and `dict(result)` work as there."""

    x: Floats
    fun: float  # the objective at `x`
    nit: int
    nfev: int  # probes included
    success: bool  # `x` is feasible, `fun` is finite, and float64 agrees
    message: str
    maxcv: float  # the largest constraint violation at `x`
    # The best value after each iteration. Hardware reports it only to a callback or a trace.
    history: Floats = field(repr=False)
    trace: Trace | None = field(default=None, repr=False)

    @classmethod
    def of(cls, best: Best, history: History = (), trace: Trace | None = None) -> Result:
        """As the back end tells it. What a caller gets in the end comes from `checked_results`."""
        valid = math.isfinite(best.value) and not math.isnan(best.violation)
        if not valid:
            message = "no point had a finite value and constraints that are numbers"
        elif best.violation > 0:
            message = f"no point met the constraints; the best misses by {best.violation:.6g}"
        elif best.reached:
            message = "reached the target"
        elif best.converged:
            message = "converged within tol"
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


Callback = Callable[[Result], object]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `result` is the best so far; a trace has been saved up to it."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


class UnsavedTraceError(Error):
    """The run has ended, but its trace could not be saved. `result` holds both."""

    def __init__(self, cause: Error, result: Result) -> None:
        super().__init__(str(cause))
        self.result = result


@dataclass(frozen=True)
class Run:
    """What one run is given. A trace that could not be kept is refused here, before it starts."""

    problem: Problem | None  # None if the caller evaluates the points
    search: Search
    settings: Inputs
    trace: StrPath | bool | None = None  # a file for it, or True to keep it only in the result

    def __post_init__(self) -> None:
        if not self.trace:
            return
        if self.trace is not True:
            claim_trace(self.trace)
        most = TRACE_LIMIT // (self.search.swarms * self.search.particles * self.search.variables)
        if self.settings.iterations > most:
            raise Error(f"a trace of this design holds at most {most} iterations; ask for fewer")

    def result(self, best: Best, history: History = (), frames: Sequence[Frame] = ()) -> Result:
        trace = Trace.of(frames, self.search, self.settings) if frames else None
        return checked_results([(self, Result.of(best, history, trace))])[0]

    def saved[R: Result](self, result: R) -> R:
        """`result`, once its trace is in the file that was asked for."""
        if result.trace and not isinstance(self.trace, bool | None):
            try:
                result.trace.save(self.trace)
            except Error as error:
                raise UnsavedTraceError(error, result) from error
        return result

    def by_steps(self, solver: Solver, callback: Callback | None = None) -> Result:
        """Runs to the end one iteration at a time, which gives a history and a trace."""
        if callback is not None:
            _check_callback(callback)
        history = np.empty(min(self.settings.iterations, 1024), np.float32)
        frames: list[Frame] = []
        best: Best | None = None

        def ending(best: Best) -> Result:
            count = best.iterations
            return self.saved(self.result(best, history[:count], frames[:count]))

        solver.begin(self.settings)
        try:
            with task("Optimizing", self.settings.iterations) as advance:
                while best is None or not best.done:
                    latest = solver.step()
                    if latest.iterations > len(history):
                        history = np.resize(history, 2 * len(history))
                    history[latest.iterations - 1] = latest.value
                    if self.trace:
                        frames.append(solver.frame())
                    best = latest
                    advance()
                    if callback and _stops(callback, Result.of(best, history[: best.iterations])):
                        break
        except KeyboardInterrupt:
            if best is None:
                raise
            raise Interrupted(ending(best)) from None
        return ending(best)


def checked_results(ended: Sequence[tuple[Run, Result]]) -> list[Result]:
    """The one place where what a back end ends with becomes the caller's result.

    The runs may differ only in their data.
    """
    results = [result for _, result in ended]
    claims = [number for number, result in enumerate(results) if result.success]
    if claims and (problem := ended[0][0].problem):
        points, runs = [results[n].x for n in claims], [ended[n][0].settings for n in claims]
        for number, fault in zip(claims, problem.faults(points, runs), strict=True):
            if fault:
                results[number] = replace(results[number], success=False, message=fault)
    return results


def _check_callback(callback: Callback) -> None:
    try:
        with suppress(ValueError):  # some built-in functions have no signature
            signature_of(callback).bind(None)
    except TypeError:
        form = "a function of one argument, the result so far"
        raise Error(f"callback must be {form}, not {callback!r}") from None


def _stops(callback: Callback, result: Result) -> bool:
    try:
        answer = callback(result)
    except StopIteration:
        return True
    return isinstance(answer, bool | np.bool_) and bool(answer)
