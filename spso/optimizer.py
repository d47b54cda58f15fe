"""The golden model at the desk: `minimize`, and ask and tell for any objective at all."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spso.bounds import numbers
from spso.calls import check_options, checked, takes
from spso.design import Design
from spso.golden.search import Trials
from spso.golden.swarm import Kept
from spso.options import RunOptions, SettingOptions
from spso.precision.told import ToldValues
from spso.problem import DEFAULT_CONSTRAINT_TOL, Problem
from spso.running import Result
from spso.spec.binary32 import Floats
from spso.spec.solver import Frame
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.support.signatures import signature_of
from spso.tracing.function import SHARE_OF_TOL

_OF_PROBLEM = list(signature_of(Problem).parameters)
_OF_DESIGN = list(signature_of(Design).parameters)
_OF_RUN = [each.name for each in fields(RunOptions) if each.name not in _OF_PROBLEM + _OF_DESIGN]
_KEYWORDS = _OF_PROBLEM[2:], _OF_DESIGN[1:], _OF_RUN  # without fun, bounds and problem


@checked("minimize")
def minimize(fun: Callable[..., Any], bounds: Any, **options: Any) -> Result:
    """Optimizes on the golden model, with any keywords of `Problem`, `Design` and `Design.run`."""
    of_problem, of_design, of_run = _sorted("minimize", options)
    return Design(Problem(fun, bounds, **of_problem), **of_design).run(**of_run)


class Optimizer:
    """A search that the caller evaluates. It takes the keywords of `minimize`, but no callback.

        while not optimizer.done:
            optimizer.tell([measure(x) for x in optimizer.ask()])

    Given the same values, it has the bits of every other back end. It can be pickled at any time.
    """

    @checked("an Optimizer")
    def __init__(self, bounds: Any, **options: Any) -> None:
        of_problem, of_design, of_run = _sorted("an Optimizer", options)
        run_options = RunOptions(**of_run)
        if run_options.callback is not None:
            raise Error("an Optimizer has no callback: read its result in your own loop")
        fun = _first_coordinate if of_problem.get("constraints") else None
        self._design = Design(Problem(fun, bounds, **of_problem), **of_design)
        self._search = self._design.search
        self._constraint_tol = float(options.get("constraint_tol", DEFAULT_CONSTRAINT_TOL))
        self._begin(run_options, run_options.trace, None)

    @takes(SettingOptions, "a start")
    def start(self, options: SettingOptions) -> None:
        """Begins a new search. With `warm=True` it goes on from this one's swarm."""
        self._begin(options, self._run.trace, self._trials.kept)

    def _begin(
        self, options: SettingOptions, trace: StrPath | bool | None, kept: Kept | None
    ) -> None:
        self._run = replace(self._design.prepare(options, trace), problem=None)
        settings, is_counted = self._run.settings, options.iterations or self._design.iterations
        self._trials = Trials(self._search, settings, [settings.seed], kept)
        self._open_ended = not is_counted and not self._search.traits.uses_run_length
        self._asked: Floats | None = None
        self._told = ToldValues(settings.box)
        self._history: list[float] = []
        self._frames: list[Frame] = []

    @property
    def done(self) -> bool:
        """Whether the target, `tol` or the iterations, 1,000 by default, have ended the search."""
        return self._trials.best().done

    def ask(self) -> Floats:
        """The `(n, D)` points of the next iteration: every particle, then the probes, if any.

        Until they are told, they are the answer to every `ask`.
        """
        if self._asked is None:
            best = self._trials.best()
            if best.reached or best.converged or (best.done and not self._open_ended):
                cause = "converged" if best.converged else f"ran {best.iterations} iterations"
                cause = "reached its target" if best.reached else cause
                raise Error(f"this search is over, since it {cause}: ask only while not `done`")
            self._asked = self._trials.ask()
        return self._asked.copy()

    @np.errstate(over="ignore")
    def tell(
        self,
        values: ArrayLike,
        constraints: ArrayLike | None = None,
        equalities: ArrayLike | None = None,
    ) -> None:
        """Takes a value for each point that was asked, in order. NaN marks a failed evaluation.

        Measured `constraints` are a number or a row for each point, and are met where <= 0.
        Measured `equalities` have that form too, and are met within `constraint_tol` of 0.
        """
        if self._asked is None:
            raise Error("there are no points to tell about: call ask() before each tell()")
        count = len(self._asked)
        values = numbers(values, "values")
        if values.shape not in ((count,), (count, 1)):
            need = f"one value for each of the {count} points that ask() gave"
            raise Error(f"tell() needs {need}, not an array of shape {values.shape}")
        violations = _violations(np.zeros(count) if constraints is None else constraints, count)
        if equalities is not None:
            misses = abs(numbers(equalities, "equalities")) - SHARE_OF_TOL * self._constraint_tol
            violations = np.maximum(violations, _violations(misses, count, "equalities"))
            if not self._history:
                self._trials.allow(self._constraint_tol)
        if self._search.constrained and (traced := self._trials.score(self._asked)[1]) is not None:
            violations = np.maximum(violations, traced)
        values = -values.ravel() if self._search.maximize else values.ravel()
        self._trials.tell(values.astype(np.float32), violations)
        particles = slice(self._search.swarms * self._search.particles)  # a probe is never a best
        counted = np.where(violations == 0, values, np.inf)
        self._told.add(self._asked[particles].astype(float), counted[particles])
        self._asked = None
        self._history.append(self._trials.best().value)
        if self._run.trace:
            self._frames.append(self._trials.frame())

    @property
    def result(self) -> Result:
        """The best so far. If `trace` names a file, reading this saves it."""
        if not self._history:
            raise Error("there is no result yet: call ask(), then tell()")
        result = self._run.result(self._trials.best(), self._history, self._frames)
        if result.success and self._run.settings.check and (fault := self._told.fault()):
            result = replace(result, success=False, message=fault)
        return self._run.saved(result)


def _first_coordinate(x: Any, /, *args: Any, **data: Any) -> Any:
    """Takes the objective's place, so that constraints can be traced without it."""
    return x[..., 0]


def _violations(constraints: ArrayLike, count: int, what: str = "constraints") -> Floats:
    rows = numbers(constraints, what)
    if rows.shape[:1] != (count,):
        need = f"a number or a row for each of the {count} points"
        raise Error(f"{what} needs {need}, not an array of shape {rows.shape}")
    return rows.reshape(count, -1).max(axis=1, initial=0).astype(np.float32) + np.float32(0)


def _sorted(owner: str, options: dict[str, Any]) -> list[dict[str, Any]]:
    """The keywords of the problem, of the design and of the run."""
    check_options(owner, options, [name for names in _KEYWORDS for name in names])
    return [{name: options[name] for name in names if name in options} for names in _KEYWORDS]
