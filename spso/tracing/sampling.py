"""Holds a program against the real function, both in float64."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from spso.program.reference import Reference, by_point
from spso.program.steps import Doubles
from spso.program.tables import Arrays
from spso.support.errors import Error
from spso.tracing.blame import blamed, defined
from spso.tracing.function import UserFunction

_SAME = 1e-9  # a relative difference that needs no closer look
_ROUNDING = 2.0**-24  # the function may use float32 itself
_LANES, _MARGIN = 8, 16
_INWARD = 1e-9  # of the way to another point
# The function may raise these where it is not defined.
_UNDEFINED = ArithmeticError, ValueError, LookupError, AssertionError


class Sample(NamedTuple):
    """What the real function gave at one point: its outputs, or what it raised."""

    x: Doubles
    outputs: dict[str, float]
    error: Exception | None = None


def sample(function: UserFunction, x: Doubles, company: Doubles, arrays: Arrays) -> Sample:
    """Calls it on its own data, but with `arrays` in place of those that they name."""
    values = {name: function.real(name, arrays.get(name)) for name in function.values}
    try:
        with np.errstate(all="ignore"):
            outputs = function(x, values, company)
    except Error:
        raise
    except _UNDEFINED as error:
        return Sample(x, {}, error)
    except Exception as error:
        raise blamed(error) from error
    return Sample(x, {name: np.nan if v.imag else float(v.real) for name, v in outputs.items()})


def difference(
    function: UserFunction,
    reference: Reference,
    samples: list[Sample],
    arrays: Arrays,
    traced: Sequence[Mapping[str, float]] = (),
) -> str | None:
    """How the program differs from the function at these samples, if it does.

    `traced` has the program's outputs at them, if those are known.
    """
    samples = [each for each in samples if each.error is None]
    if samples and not traced:
        traced = by_point(reference(np.array([each.x for each in samples])))
    for index, each in enumerate(samples):
        found = _differing(reference, each, traced[index])
        if found and not np.isfinite(found[1]) and len(samples) > 1:
            # On a bound, 0/0 and the like may be settled in another way. That point is then lost.
            other = samples[index - 1].x
            near = sample(function, each.x + _INWARD * (other - each.x), other, arrays)
            [outputs] = by_point(reference(near.x[None]))
            found = None if near.error else _differing(reference, near, outputs) and found
        if found:
            name, value = found
            sign = -1 if name == "value" and function.maximize else 1
            x = np.array2string(each.x, threshold=6, edgeitems=2, max_line_width=1000)
            real = f"the {name}" if name in ("value", "violation") else name
            found = f"{sign * each.outputs[name]:.9g}, but {sign * value:.9g} as traced"
            return f"at x = {x} {real} is {found}"
    return None


@np.errstate(all="ignore")
def _differing(
    reference: Reference, real: Sample, traced: Mapping[str, Any]
) -> tuple[str, float] | None:
    """The first output that differs by more than rounding can explain, and its traced value."""

    def are_alike(a: float, b: float, allowed: float) -> bool:
        return abs(a - b) <= allowed if isfinite(a) else not isfinite(b)

    names = [n for n in traced if not are_alike(traced[n], real.outputs[n], _SAME * abs(traced[n]))]
    if not names:
        return None
    # The scatter of disturbed lanes shows how far two correct evaluations can differ at this point,
    # be the function ill-conditioned, chaotic or about to jump.
    random = np.random.default_rng(0)

    def disturbed(place: int, value: Doubles) -> Doubles:
        noise = 1 + _ROUNDING * random.uniform(-2, 2, _LANES)
        is_table = place in reference.program.looked_up
        return value if is_table else np.where(value == np.rint(value), value, value * noise)

    lanes = reference.outputs(np.tile(real.x, (_LANES, 1)), disturbed)
    for name in names:
        scatter = np.append(lanes[name], traced[name])
        is_sure = np.isfinite(scatter).all() or not np.isfinite(scatter).any()
        allowed = _MARGIN * (np.ptp(scatter) + _ROUNDING * abs(traced[name]))
        if is_sure and not are_alike(traced[name], real.outputs[name], allowed):
            return name, float(traced[name])
    return None


def departure(
    function: UserFunction, witness: Sample, reference: Reference, traced: Sample, arrays: Arrays
) -> str | None:
    """How the real function differs from what its program gave at a result, if it does.

    What else the function reads was a constant of the trace. If that has changed since, which the
    `witness` shows, the function is no longer the problem's, and has no say.
    """
    try:
        real = sample(function, traced.x, witness.x, arrays)
        if real.error is None:
            found = difference(function, reference, [real], arrays, [traced.outputs])
        else:
            found = f"at x the function raises {blamed(real.error)}"
        again = found and sample(function, witness.x, traced.x, {}).outputs
    except Error:
        return None
    is_same = again and np.array_equal([*again.values()], [*witness.outputs.values()], True)
    return f"{defined(function.fun)}: {found}" if is_same else None
