"""What is optimised: an objective, its bounds and its data."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spso import bounds as boxes
from spso.bounds import SuggestedStarts, numbers
from spso.calls import checked
from spso.golden.batch import stacked
from spso.golden.evaluate import Evaluator, evaluate
from spso.precision.verdict import Comparison, most_instances
from spso.program.lowering import lowered
from spso.program.reference import Reference
from spso.program.rewrites import simplified
from spso.program.staging import chip_data, staged
from spso.program.steps import Doubles, Program
from spso.program.tables import Arrays, Table, matrices, run_arrays
from spso.spec import limits
from spso.spec.binary32 import Floats, to_floats, to_words
from spso.spec.graph import Apply, Graph, Lookup, Reduce, Scan
from spso.spec.machine import Search
from spso.spec.settings import Settings
from spso.support.errors import Error
from spso.tracing import sampling
from spso.tracing.blame import defined, mistake
from spso.tracing.function import SHARE_OF_TOL, UserFunction
from spso.tracing.tracer import trace

DEFAULT_SEED = 0
DEFAULT_ITERATIONS = 1000
DEFAULT_CONSTRAINT_TOL = 1e-4


@dataclass(frozen=True, eq=False)
class Inputs(Settings):
    """The settings of a run, and what they were rounded from."""

    box: Doubles  # (variables, 2)
    arrays: Arrays
    check: bool
    any_scale: bool  # the method's trait


class Problem:
    """An objective, traced and checked against the real function.

    `fun(x, *args, **data)` maps a point to a number, or with `vectorized` an `(n, D)` array to `n`
    of them; None stands for an objective outside the core. `bounds` has a `(low, high)` pair for
    each variable. `args` and `data` can be rewritten without a rebuild, with up to `capacity` rows.
    What depends on them alone is worked out by the host in float64, unless `precompute` is False.
    A constraint is met where it is <= 0; SciPy's forms keep their meaning, and an equality is met
    within `constraint_tol`. `integrality` marks the whole numbers. `x0` starts particle 0, or holds
    a point for each particle. Unless `check` is False, an objective or a result that float32 gets
    wrong is refused. A problem pickles without its function.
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
        precompute: bool = True,
        check: bool = True,
        integrality: Any = None,
        constraint_tol: float = DEFAULT_CONSTRAINT_TOL,
    ) -> None:
        if capacity is not None:
            capacity = _whole("capacity", capacity, 1, limits.ROWS)
        data = {} if data is None else data
        if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
            raise Error('data must map names to values, as in data={"t": t, "y": y}')
        given = None if x0 is None else np.atleast_1d(numbers(x0, "x0"))
        box = boxes.box(bounds, None if given is None else given.shape[-1])
        self.integrality = boxes.integrality(integrality, len(box))
        self.box = boxes.narrowed_to_whole(box, self.integrality)
        self.lower, self.upper = boxes.rounded_inward(self.box)
        self.variables = len(self.box)
        self.maximize, self.check = _flag("maximize", maximize), _flag("check", check)
        given = None if given is None else boxes.points(given, self.variables)
        self.x0 = x0 if isinstance(x0, SuggestedStarts) else given
        self.graph: Graph | None = None
        self.program: Program | None = None
        self.tables: list[Table] = []
        self.constraint_tol = 0.0  # unless it has an equality
        tol = checked_constraint_tol(constraint_tol)
        self._real: tuple[UserFunction, sampling.Sample] | None = None
        vectorized, precompute = _flag("vectorized", vectorized), _flag("precompute", precompute)
        if callable(fun):
            function = UserFunction(fun, args, data, constraints, self.maximize, vectorized, tol)
            self.constraint_tol = function.constraint_tol
            self._compile(function, capacity, precompute)
        elif fun is not None:
            raise Error("fun must be a function of x, or None for an objective outside the core")
        elif data or constraints or not (isinstance(args, tuple) and not args):
            raise Error(
                "data, args and constraints need a function; outside, add a penalty instead"
            )

    def _compile(self, function: UserFunction, capacity: int | None, precompute: bool) -> None:
        program, self.tables, witness = trace(function, self._trial_points, capacity, precompute)
        self._real = function, witness
        self.program = staged(simplified(program), precompute)
        self.graph = lowered(self.program, self.tables)
        count = sum(isinstance(node, Apply | Reduce | Scan | Lookup) for node in self.graph.nodes)
        if count > limits.OPERATIONS:
            limit = (
                f"the limit is {limits.OPERATIONS:,}; shorten its loops, or work on whole arrays"
            )
            raise mistake(
                f"the objective has {count:,} operations, but {limit}", defined(function.fun)
            )
        if self.check and (fault := self.box_fault()):
            raise mistake(fault, defined(function.fun))
        if not self.check:
            self.chip_data({})  # which must be within float32's range even so

    @cached_property
    def _trial_points(self) -> Doubles:
        return boxes.nearest_whole(boxes.trial_points(self.box, self.x0), self.integrality)

    def box_fault(self) -> str | None:
        """Why float32 would spoil any search of the box, if it would."""
        arrays = run_arrays(self.tables, {})
        comparison = self._comparison(self, [self._reference(arrays)], [self._chip_data(arrays)])
        return comparison.fault_over(self._trial_points)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_real": None}

    def __copy__(self) -> Problem:
        new = object.__new__(type(self))
        vars(new).update(vars(self))
        return new

    @property
    def data(self) -> dict[str, Any]:
        """The problem's own values of its run-time data, `args` included, by name."""
        return {table.name: table.values.copy() for table in self.tables}

    def __repr__(self) -> str:
        shapes = "".join(f", {table.name}{list(table.values.shape) or ''}" for table in self.tables)
        return f"<Problem of x[{self.variables}]{shapes}>"

    def with_data(self, data: Mapping[str, Any]) -> Problem:
        """The same problem, with these as its own values."""
        arrays, new = run_arrays(self.tables, data), copy.copy(self)
        new.tables = [replace(table, values=arrays[table.name]) for table in self.tables]
        return new

    def chip_data(self, data: Mapping[str, Any]) -> dict[str, Floats]:
        """What the chip gets of a run's data, which may be partial. It is checked on the way."""
        return self._chip_data(run_arrays(self.tables, data))

    def _chip_data(self, arrays: Arrays) -> dict[str, Floats]:
        if self.graph is None or self.program is None:
            return {}
        return chip_data(self.graph, self.program, matrices(self.tables, arrays))

    def evaluate(self, points: ArrayLike, data: Mapping[str, Any] | None = None) -> Floats:
        """The float32 values that hardware gives at `(n, D)` points, within the bounds or not."""
        if self.graph is None:
            raise Error("this problem's objective is outside the core, so it cannot be evaluated")
        x = numbers(points, "points")
        if x.ndim != 2 or x.shape[1] != self.variables:
            raise Error(f"points has shape {x.shape}; give an (n, {self.variables}) array")
        values = evaluate(self.graph, {"x": to_floats(to_words(x))}, self.chip_data(data or {}))
        return to_floats(to_words(-values["value"])) if self.maximize else values["value"]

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
        check: bool | None = None,
        warm: bool | None = None,
        shift: int | None = None,
        tol: float | None = None,
    ) -> Inputs:
        """Checks and rounds the values of one run. None stands for the problem's own."""
        box = self.box if bounds is None else boxes.box(bounds, self.variables)
        if len(box) != self.variables:
            raise Error(f"bounds has {len(box)} pairs, but there are {self.variables} variables")
        box = boxes.narrowed_to_whole(box, self.integrality)
        lower, upper = boxes.rounded_inward(box)
        iterations = DEFAULT_ITERATIONS if iterations is None else iterations
        arrays = run_arrays(self.tables, {} if data is None else data)
        return Inputs(
            seed=_whole("seed", DEFAULT_SEED if seed is None else seed, 0, 2**32 - 1),
            iterations=_whole("iterations", iterations, 1, 2**32 - 1),
            target=None if target is None else self._target(target),
            tol=None if tol is None else _tolerance(tol),
            lower=lower,
            upper=upper,
            starts=boxes.starts(
                self.x0 if x0 is None else x0, lower, upper, search.swarms, search.particles
            ),
            data=self._chip_data(arrays),
            warm=int(warm is not None and _flag("warm", warm)),
            shift=_whole("shift", 0 if shift is None else shift, 0, self.variables - 1),
            box=box,
            arrays=arrays,
            check=self.check if check is None else _flag("check", check),
            any_scale=search.traits.any_scale,
        )

    def with_run_data(self, inputs: Inputs, data: Mapping[str, Any]) -> Inputs:
        """The same run, with these values in place of those that they name."""
        pairs = zip(self.tables, inputs.arrays.values(), strict=True)
        given = {table.name: values for table, values in pairs if values is not table.values}
        arrays = run_arrays(self.tables, {**given, **data} if isinstance(data, Mapping) else data)
        return replace(inputs, data=self._chip_data(arrays), arrays=arrays)

    def fault(self, x: Floats, inputs: Inputs) -> str | None:
        """Why a feasible result is no answer to the user's own function, if it is none."""
        return self.faults([x], [inputs])[0]

    def faults(self, xs: Sequence[Floats], runs: Sequence[Inputs]) -> list[str | None]:
        """The same for many runs that differ only in their data, at far less cost for each."""
        found: list[str | None] = [None] * len(runs)
        if self.program is None or not runs or not runs[0].check:
            return found
        references = [self._reference(each.arrays) for each in runs]
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for number, reference in enumerate(references):
            groups[reference.form].append(number)
        size = most_instances(self.variables)
        for batch in (b for group in groups.values() for b in batched(group, size, strict=False)):
            points = np.array([xs[n] for n in batch], float)
            own, data = [references[n] for n in batch], [runs[n].data for n in batch]
            verdicts = self._comparison(runs[0], own, data).at(points, runs[0].any_scale)
            for n, x, (fault, outputs) in zip(batch, points, verdicts, strict=True):
                if not fault and self._real:
                    traced = sampling.Sample(x, outputs)
                    fault = sampling.departure(*self._real, references[n], traced, runs[n].arrays)
                found[n] = fault
        return found

    def _reference(self, arrays: Arrays) -> Reference:
        assert self.program is not None
        return Reference(self.program, matrices(self.tables, arrays))

    def _comparison(
        self,
        bounded: Problem | Inputs,
        references: Sequence[Reference],
        data: Sequence[Mapping[str, Floats]],
    ) -> Comparison:
        assert self.graph is not None
        sign, spare = -1 if self.maximize else 1, (1 - SHARE_OF_TOL) * self.constraint_tol
        single, inner = Evaluator(self.graph, stacked(data)), (bounded.lower, bounded.upper)
        return Comparison(references, single, bounded.box, inner, sign, self.integrality, spare)

    def _target(self, target: Any) -> float:
        """Rounded so that a value that reaches it also reaches the given one."""
        if not isinstance(target, Real) or np.isnan(exact := numbers(target, "target")):
            raise Error(f"target must be a number, or None to run every iteration, not {target!r}")
        return float((boxes.rounded_up if self.maximize else boxes.rounded_down)(exact))


def checked_constraint_tol(tol: Any) -> float:
    if not isinstance(tol, Real) or isinstance(tol, bool) or not 1e-30 <= float(tol) <= 1e30:
        raise Error(f"constraint_tol must be a number from 1e-30 to 1e30, not {tol!r}")
    return float(tol)


def _tolerance(tol: Any) -> float | None:
    if not isinstance(tol, Real) or isinstance(tol, bool) or not 0 <= float(tol) < 1:
        raise Error(f"tol is relative: give a number below 1, or 0 for none, not {tol!r}")
    return float(boxes.rounded_down(max(float(tol), 2.0**-24))) if tol else None


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, Integral | np.bool_):
        raise Error(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _whole(name: str, value: Any, least: int, most: int) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or not least <= int(value) <= most:
        raise Error(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)
