"""Names the operation whose rounding to float32 does the most harm at some points."""

import numpy as np

from spso.program.reference import Reference
from spso.program.steps import Doubles, Step
from spso.spec.elementary import ANGLE_LIMIT

_MOST_SUSPECTS = 256
_ANGLES = "sin", "cos", "tan"
_NOUNS = {"add": "a sum", "subtract": "a difference", "multiply": "a product", "reduce": "a sum"}
_NOUNS |= {"divide": "a quotient", "square": "a square", "power": "a power", "scan": "a sum"}
_NOUNS |= {"constant": "a constant"}
_SMALLEST_NORMAL = float(np.finfo(np.float32).smallest_normal)


@np.errstate(all="ignore")
def cause(reference: Reference, points: Doubles) -> str:
    """The user's line, the operation, what float32 does to it, and what to change.

    Each point is evaluated on many lanes, and each lane rounds one more operation than the last.
    """
    steps = reference.program.steps
    angles = {step.operands[0]: step for step in steps if step.name in _ANGLES}
    tables = reference.program.looked_up
    # The steps of one kind on one line are one suspect, as an unrolled loop has many.
    keys = [(step.line, step.name) for step in steps]
    ranks = {key: min(n, _MOST_SUSPECTS - 1) for n, key in enumerate(dict.fromkeys(keys))}
    lanes = np.arange(max(ranks.values()) + 2)
    seen: dict[int, list[tuple[int, Doubles]]] = {}

    def rounded(place: int, value: Doubles) -> Doubles:
        if place in tables:
            return value
        rank = ranks[keys[place]]
        if len(kept := seen.setdefault(rank, [])) < _MOST_SUSPECTS:
            kept.append(
                (place, np.ravel(value[..., rank] if np.shape(value)[-1:] > (1,) else value))
            )
        single = np.asarray(value, np.float32).astype(float)
        single = np.where(abs(single) < ANGLE_LIMIT, single, np.nan) if place in angles else single
        return np.where(lanes > rank, single, value)

    worst: tuple[float, list[tuple[int, Doubles]]] = -1, []
    for x in points:
        seen = {}
        for values in reference.outputs(np.tile(x, (len(lanes), 1)), rounded).values():
            jumps = np.where(np.isfinite(values[1:]), abs(np.diff(values)), np.inf)
            jumps[~np.isfinite(values[:-1])] = 0
            if jumps.max() > worst[0] and jumps.argmax() in seen:
                worst = jumps.max(), seen[int(jumps.argmax())]
    if not worst[1]:
        return "its rounding errors add up; change the units, or simplify the objective"
    step = steps[place := worst[1][0][0]]
    if step.name in ("input", "data"):  # it has no line, so the first that uses it stands in
        users = sorted(reference.program.downstream(lambda each: each is step) - {place})
        lines = (steps[user].line for user in users if steps[user].name not in ("item", "slice"))
        step = step._replace(line=next(filter(None, lines), ""))
    return _described(step, np.concatenate([v for _, v in worst[1]]), angles.get(place))


def _described(step: Step, values: Doubles, angle: Step | None) -> str:
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    largest, smallest = sizes.max(initial=0), sizes.min(initial=np.inf)
    noun = _NOUNS.get(step.name, f"np.{step.name}")
    if step.name == "reduce" and step.detail == "multiply":
        noun = "a product"
    if step.name in ("input", "data"):
        noun = "x" if step.name == "input" else f"the data {step.detail[0]!r}"
    line = step.line
    if angle and largest >= ANGLE_LIMIT:
        line, noun = angle.line, f"the angle of np.{angle.name}"
        fault = f"reaches {largest:.3g}, beyond the limit of {ANGLE_LIMIT:,}"
        advice = "take out whole turns first, as in 2 * np.pi * (turns % 1), or narrow the bounds"
    elif largest > np.finfo(np.float32).max:
        fault = f"reaches {largest:.3g}, and overflows"
        advice = "change the units, or work with logarithms, as np.logaddexp does"
    elif smallest < _SMALLEST_NORMAL and (smallest < largest * 1e-9 or largest < _SMALLEST_NORMAL):
        fault = f"falls to {smallest:.3g}, and underflows"
        advice = "change the units, or add logarithms in place of a product"
    else:
        spacing = np.spacing(np.float32(largest))
        fault = f"is near {largest:.9g}, where it moves in steps of {spacing:.3g}"
        advice = "take the large offset out of the variable, the data or the objective"
    return f"{f'at {line}, ' * bool(line)}{noun} {fault}; {advice}"
