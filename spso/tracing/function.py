"""A user's function, its arguments and its constraints, as one call on real or traced values."""

import copy
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from spso.bounds import numbers
from spso.support.errors import Error
from spso.support.signatures import signature_of
from spso.tracing.array import Traced, array, call, has_labels, kind_of
from spso.tracing.blame import defined, mistake

_UNKNOWN = 'a constraint must be a function, {"type": "ineq" or "eq", "fun": f} or a SciPy object'
# The share of `constraint_tol` that float32 may use. The rest is left for its rounding errors.
SHARE_OF_TOL = 0.5


@dataclass(frozen=True)
class Constraint:
    """Met where `lower <= function(x, *args) <= upper`. A `plain` one is called as `fun` is."""

    function: Callable[..., Any]
    lower: Any = -np.inf
    upper: Any = 0.0
    args: tuple[Any, ...] = ()
    plain: bool = False

    @classmethod
    def of(cls, given: Any) -> Constraint:
        if callable(given):
            return cls(given, plain=True)
        if isinstance(given, dict):
            kind = str(given.get("type")).lower()
            if kind not in ("ineq", "eq") or not callable(given.get("fun")):
                raise Error(_UNKNOWN)
            upper = 0.0 if kind == "eq" else np.inf
            return cls(given["fun"], 0.0, upper, tuple(given.get("args", ())))
        if not hasattr(given, "lb"):
            raise Error(_UNKNOWN)
        lower, upper = (numbers(side, "a constraint's limits") for side in (given.lb, given.ub))
        if not np.all((lower < upper) | ((lower == upper) & np.isfinite(lower))):
            advice = (
                "make them one finite number for an equality, and use -np.inf or np.inf for none"
            )
            raise Error(f"a constraint's lb must be below its ub; {advice}")
        if hasattr(given, "A"):
            matrix = np.array(given.A.toarray() if hasattr(given.A, "toarray") else given.A)
            return cls(lambda x: matrix @ x, lower, upper)
        return cls(getattr(given, "fun", lambda x: x), lower, upper)

    @property
    def has_equality(self) -> bool:
        return bool(np.any(self.lower == self.upper))

    def named(self, args: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the objective's values that it asks for by name.

        One of SciPy's forms has `args` of its own, which come first, and keeps its defaults but for
        run-time `data`.
        """
        values = {**args, **data}
        if self.plain:
            return {name: value for name, value in values.items() if _takes(self.function, name)}
        return {
            each.name: values[each.name]
            for each in _parameters(self.function)[len(self.args) :]
            if each.name in data or (each.name in args and each.default is each.empty)
        }

    def excesses(self, result: Any, tol: float) -> Iterator[Any]:
        """Arrays that are positive where a limit is passed, or an equality is missed by `tol`."""
        parts = result if isinstance(result, list | tuple) else [result]
        if any(part is None or kind_of(part) == "b" for part in parts):
            advice = "return a number that is <= 0 where it is met, such as a - b for a <= b"
            raise mistake(
                f"a constraint returned None or a truth; {advice}", defined(self.function)
            )
        if np.size(self.lower) > 1 or np.size(self.upper) > 1:
            parts = [call(np.hstack, parts)]
        for values in (_flat(part) for part in parts):
            lower, upper = (
                np.broadcast_to(np.ravel(side), _elements(values))
                for side in (self.lower, self.upper)
            )
            if (equal := lower == upper).any():
                yield abs(_less(values, lower, equal)) - tol
            for limit, sign in (upper, 1), (lower, -1):
                if (limited := np.isfinite(limit) & ~equal).any():
                    yield sign * _less(values, limit, limited)


class UserFunction:
    """`values` holds the numbers among `args` and `data`, by name."""

    def __init__(
        self,
        fun: Callable[..., Any],
        args: Any,
        data: Mapping[str, Any],
        constraints: Any,
        maximize: bool,
        vectorized: bool,
        constraint_tol: float = 0.0,
    ) -> None:
        self.fun, self.maximize, self.vectorized = fun, maximize, vectorized
        listed = constraints if isinstance(constraints, list | tuple) else [constraints]
        self.constraints = [Constraint.of(given) for given in listed if given is not None]
        has_equality = any(constraint.has_equality for constraint in self.constraints)
        self.constraint_tol = constraint_tol * has_equality
        spread = isinstance(args, list) and len(args) > 1 and len(args) == len(_parameters(fun))
        args = args if isinstance(args, tuple) or spread else (args,)
        self.args = dict(zip(_argument_names(fun, len(args)), args, strict=True))
        if twice := sorted(self.args.keys() & data.keys()):
            raise Error(f"{twice[0]!r} is given in both args and data; give it once")
        self.values = {name: value for name, value in self.args.items() if _is_numeric(value)}
        self.values |= data
        for name, value in data.items():
            if not (_is_plain(value) or isinstance(value, range)):
                advice = "give each column by a name of its own, or np.asarray of it"
                kind = f"a {type(value).__name__}, whose meaning a chip cannot keep"
                raise Error(f"the data {name!r} is {kind}; {advice}")
        self._taken = {name for name in data if _takes(fun, name)}
        asked = {name for each in self.constraints for name in each.named({}, data)}
        for name in data:
            if name not in self._taken | asked:
                advice = f"add it, as in def f(x, {name}), or take it out of data"
                raise mistake(f"the objective has no parameter {name!r}; {advice}", defined(fun))

    def real(self, name: str, values: Any = None) -> Any:
        """A value, or other `values` in its place, as the real function gets it: always a copy."""
        value = self.values[name]
        if values is None:
            is_list = name in self.args and isinstance(value, list | tuple)
            as_given = np.isscalar(value) or is_list or has_labels(value)
            return copy.deepcopy(value) if as_given else np.array(value)[()]
        kind = kind_of(value)
        is_narrower = kind == "b" or (kind == "i" and np.array_equal(values, np.rint(values)))
        values = np.array(values, np.asarray(value).dtype if is_narrower else None)
        if has_labels(value):
            return type(value)(values, index=self.labels(name, len(values)))
        return values.item() if type(value) in (bool, int, float, complex) else values[()]

    def labels(self, name: str, rows: int) -> Any:
        """The index of a pandas Series with so many rows; None for any other value."""
        value = self.values[name]
        if not has_labels(value):
            return None
        return value.index if rows == len(value) else type(value)(np.zeros(rows)).index

    @property
    def functions(self) -> list[Any]:
        return [self.fun, *self.args.values(), *(c.function for c in self.constraints)]

    def __call__(
        self, x: Any, values: Mapping[str, Any], company: Any = None, invoke: Any = operator.call
    ) -> dict[str, Any]:
        """The graph's outputs at `x`. A vectorized function gets the point `company` too.

        The largest violation hides the others, so each constraint has outputs of its own as well.
        """
        batch = x[None] if company is None else np.stack([x, company])
        args = {name: values.get(name, value) for name, value in self.args.items()}
        data = {name: value for name, value in values.items() if name not in args}
        keywords = {name: value for name, value in data.items() if name in self._taken}
        value = invoke(
            self.fun, (batch if self.vectorized else x).copy(), *args.values(), **keywords
        )
        value = self._first(value, _elements(batch[:, 0]) if self.vectorized else 1)
        outputs = {"value": -1 * value if self.maximize else value}
        for constraint in self.constraints:
            point = x[None] if constraint.plain and self.vectorized else x
            named = constraint.named(args, data)
            result = invoke(constraint.function, point.copy(), *constraint.args, **named)
            worst = outputs.get("violation", 0.0)
            for excess in constraint.excesses(result, SHARE_OF_TOL * self.constraint_tol):
                name = f"constraint {1 + sum(key.startswith('constraint') for key in outputs)}"
                outputs[name], outputs[f"sum of {name}"] = (
                    call(np.max, excess),
                    call(np.sum, excess),
                )
                worst = call(np.maximum, worst, outputs[name])
            outputs["violation"] = worst
        return outputs

    def _first(self, result: Any, expected: int) -> Any:
        if isinstance(result, float) and expected == 1:  # as at most real points, so it is quick
            return result
        values = _flat(None if isinstance(result, tuple) and result[1:] else result)
        where = defined(self.fun)
        if isinstance(values, Traced) and values.kind == "c":
            raise mistake("the objective returned a complex number; take its abs() or .real", where)
        if values.dtype.kind not in "biufc":
            got = "nothing" if result is None else f"a {type(result).__name__}"
            raise mistake(f"the objective returned {got}; return a number", where)
        if (count := _elements(values)) != expected:
            need = "one for each row of x" if self.vectorized else "one"
            advice = f"for residuals r, return np.sum(r**2{', axis=1' * self.vectorized})"
            raise mistake(f"the objective returned {count} values, not {need}; {advice}", where)
        return values[0] if isinstance(values, Traced) else values[0] * 1.0


def _less(values: Any, limit: Any, chosen: Any) -> Any:
    return values - limit if chosen.all() else values[chosen] - limit[chosen]


def _flat(values: Any) -> Any:
    return call(np.ravel, array(values) if isinstance(values, Traced) else values)


def _elements(vector: Any) -> int:
    """Its length, without the trace taking the graph to depend on that."""
    return len(vector.cells if isinstance(vector, Traced) else vector)


def _is_plain(value: Any) -> bool:
    """Whether it is values and nothing more, unlike a named tuple or a data frame; or a Series."""
    is_array = type(value) in (np.ndarray, np.memmap, list, tuple) or np.ma.isMaskedArray(value)
    return (
        np.isscalar(value) or value is None or is_array or (has_labels(value) and value.ndim == 1)
    )


def _is_numeric(value: Any) -> bool:
    """Whether one of `args` can be run-time data. A flag is a constant."""
    try:
        is_plain = _is_plain(value) and not np.ma.isMaskedArray(value)
        return is_plain and np.asarray(value).dtype.kind in "iufc" and np.size(value) > 0
    except TypeError, ValueError:
        return False


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those after `x`."""
    try:
        parameters = list(signature_of(function).parameters.values())
    except TypeError, ValueError:
        return []
    return parameters[1:]


def _takes(function: Callable[..., Any], name: str) -> bool:
    return any(p.name == name or p.kind is p.VAR_KEYWORD for p in _parameters(function))


def _argument_names(function: Callable[..., Any], count: int) -> list[str]:
    names = [p.name for p in _parameters(function) if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [names[index] if index < len(names) else f"arg{index}" for index in range(count)]
