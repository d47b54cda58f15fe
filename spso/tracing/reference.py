"""The traced steps in float64, to hold against the real function."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso.tracing.tape import Program

Doubles = NDArray[np.float64]

_LANES = 9
_ROUNDING = 2.0**-24
_MARGIN = 16


class Sample(NamedTuple):
    """What the real function gave at one point."""

    x: Doubles
    outputs: dict[str, float]


def difference(
    program: Program, samples: Sequence[Sample], data: Mapping[str, Doubles], maximize: bool
) -> str | None:
    """How the steps differ from the real function, if they do."""
    points = np.array([sample.x for sample in samples])
    for name, lanes in _outcomes(program, points, data).items():
        sign = -1 if name == "value" and maximize else 1
        real = sign * np.array([sample.outputs[name] for sample in samples])
        exact, single = sign * lanes[0], sign * lanes[-1]
        allowed = _MARGIN * (np.ptp(lanes[:-1], axis=0) + _ROUNDING * abs(real))
        finite = np.isfinite(lanes[:-1])
        sure = (finite == finite[0]).all(axis=0)
        wrong = sure & ((np.isfinite(real) != finite[0]) | (abs(real - exact) > allowed))
        lost = np.isfinite(single) & (abs(real - single) > allowed + abs(real) / 2 + 1e-30)
        if not wrong.any() and not lost.all():
            continue
        at = np.argmax(wrong)
        x = np.array2string(points[at], threshold=6, edgeitems=2, max_line_width=1000)
        found = f"at x = {x} the {name} is {real[at]:.9g}"
        if wrong.any():
            rule = "draw random numbers, keep state between calls or mix the rows of a batch"
            return f"{found}, but {exact[at]:.9g} as traced; the function must not {rule}"
        advice = "change the units, or combine very large and very small factors first"
        return f"{found}, but {single[at]:.9g} within float32's range; {advice}"
    return None


def _outcomes(program: Program, points: Doubles, data: Mapping[str, Doubles]) -> dict[str, Doubles]:
    """Each output by lane and point. The first lane is exact, and the last is held in float32.

    The others are disturbed as by rounding. Their scatter shows how far two correct evaluations
    can differ at that point, be the function ill-conditioned, chaotic or about to jump.
    """
    noise = 1 + _ROUNDING * np.random.default_rng(0).uniform(-2, 2, (251, _LANES, len(points)))
    noise[:, [0, -1]] = 1
    last_reader = {o: place for place, step in enumerate(program.steps) for o in step.operands}
    values: dict[int, Any] = {}
    for place, step in enumerate(program.steps):
        operands = [values[operand] for operand in step.operands]
        match step.name:
            case "input":
                value = points.T[:, None]
            case "constant" | "data":
                name, column = step.detail if step.name == "data" else (None, None)
                value = step.values if name is None else data[name][:, column]
                value = value[:, None, None] if step.length else value[0]
            case "count":
                value = step.detail
            case "slice":
                value = operands[0][step.detail : step.detail + step.length]
            case "item":
                value = operands[0][step.detail]
            case "reduce":
                value = getattr(np, step.detail).reduce(operands[0])
            case "scan":
                value = getattr(np, step.detail).accumulate(operands[0])
            case _:
                value = getattr(np, step.name)(*operands)
        if step.name not in ("constant", "count"):
            value = value * noise[place % len(noise)]
            value[..., -1, :] = value[..., -1, :].astype(np.float32)
        values[place] = value
        for operand in set(step.operands) - set(program.outputs.values()):
            if last_reader[operand] == place:
                del values[operand]
    shape = noise.shape[1:]
    return {name: np.broadcast_to(values[place], shape) for name, place in program.outputs.items()}
