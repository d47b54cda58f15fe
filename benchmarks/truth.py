"""Whole optimizations of seeded random problems, held against SciPy in float64.

    python -m benchmarks.truth --problems 300

Scales, offsets, constraints and numbers of rows are drawn so that many of the problems are beyond
float32. Each must be solved, refused or failed. It exits with 1 if a success is wrong.
"""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import click
import numpy as np
from scipy import optimize

import spso
from spso.studies.tables import Table
from spso.support.progress import task

ITERATIONS = 400
# A success is wrong if SciPy, going on from it, gains this much of its value or of what the value
# varies by over the box, and has to move a variable by this much of its range to do so.
GAIN, DISTANCE = 1e-2, 1e-2
_CAUSES = {
    "overflows": "overflow",
    "underflows": "underflow",
    "beyond the limit of": "angle",
    "too wide": "bounds too wide",
    "steps of": "step too coarse",
    "outside float32's range": "data out of range",
    "no point": "nothing valid or feasible found",
}

Function = Callable[..., Any]


class Drawn(NamedTuple):
    family: str
    fun: Function
    bounds: np.ndarray
    data: dict[str, Any]  # that it is traced with
    later: dict[str, Any]  # that it is run on
    constraint: Function | None


def _sometimes(random: np.random.Generator, chance: float, low: float, high: float) -> float:
    """A power of ten between those exponents, or else 0."""
    return float(10 ** random.uniform(low, high)) * (random.random() < chance)


def draw(seed: int) -> Drawn:
    random = np.random.default_rng(seed)
    variables = int(random.integers(1, 5))
    widths = 10 ** random.uniform(-3, 3, variables) if random.random() < 0.5 else np.ones(variables)
    lows = widths * (random.uniform(-1, 0, variables) + _sometimes(random, 0.3, 1, 8))
    scale = _sometimes(random, 0.4, -45, 40) or 1.0
    constant, offset = _sometimes(random, 0.3, 0, 10), _sometimes(random, 0.4, 0, 9)
    start, steepness = _sometimes(random, 0.4, 3, 12), 10 ** random.uniform(0, 2.6)
    best = random.uniform(0.15, 0.85, variables)
    mixing = np.eye(variables) + 0.3 * random.normal(size=(variables, variables))

    def curve(u: Any, t: Any) -> Any:
        s = (t - t[0]) / (t[-1] - t[0])
        return offset + sum(u[k] * np.cos(3 * k * s) for k in range(variables)) + np.exp(-u[0] * s)

    def lagged(u: Any, t: Any, y: Any) -> Any:
        level = total = 0.0
        for fitted, seen in zip(curve(u, t), y, strict=True):
            level += 0.5 * (fitted - seen - level)
            total += level**2 if abs(level) < 1 else 2 * abs(level) - 1
        return total / len(y)

    families: dict[str, Function] = {
        "bowl": lambda u, t, y: np.sum((mixing @ (u - best)) ** 2),
        "softplus": lambda u, t, y: np.sum(
            np.log(1 + np.exp(steepness * u)) / steepness - u * best
        ),
        "hidden": lambda u, t, y: np.sum((np.log1p(np.exp(steepness * u)) / steepness - best) ** 2),
        "ripple": lambda u, t, y: np.sum((u - best) ** 2 + 1e-9 * np.sin(steepness**2.5 * u)),
        "fit": lambda u, t, y: np.sum((curve(u, t) - y) ** 2) / len(t),
        "variance": lambda u, t, y: np.var(y - curve(u, t)) + (u[0] - best[0]) ** 2,
        "likelihood": lambda u, t, y: -np.prod(np.exp(-0.2 - (curve(u, t) - y) ** 2)),
        "loop": lagged,
    }
    family = str(random.choice(list(families)))

    def fun(x: Any, t: Any, y: Any) -> Any:
        return scale * (constant + families[family]((x - lows) / widths, t, y))

    def measured() -> dict[str, Any]:
        rows = int(random.integers(8, 60 if family == "loop" else 250))
        t = start + np.arange(rows) * 0.5
        return {"t": t, "y": curve(best, t) + random.normal(0, 0.02, rows)}

    limit, size = 0.8 * best.sum(), _sometimes(random, 0.3, -45, 30) or 1.0
    lift = _sometimes(random, 0.2, 0, 9)

    def constraint(x: Any) -> Any:
        return size * (lift + np.sum((x - lows) / widths) - (lift + limit))

    bounds = np.column_stack([lows, lows + widths])
    return Drawn(family, fun, bounds, measured(), measured(), constraint if seed % 3 == 0 else None)


def is_wrong(drawn: Drawn, result: spso.Result) -> bool:
    """By the user's own function in float64."""
    lows, widths = drawn.bounds[:, 0], np.ptp(drawn.bounds, axis=1)
    found = (result.x.astype(float) - lows) / widths

    def value(u: np.ndarray) -> float:
        return float(drawn.fun(lows + u * widths, **drawn.later))

    def excess(u: np.ndarray) -> float:
        return float(drawn.constraint(lows + u * widths)) if drawn.constraint else -1.0

    samples = np.random.default_rng(0).random((64, len(lows)))
    spread = np.median([abs(value(u) - value(found)) for u in samples]) or 1.0
    slope = np.ptp([excess(u) for u in samples]) or 1.0
    polished = optimize.minimize(
        lambda u: (value(u) - value(found)) / spread,
        np.clip(found, 0, 1),
        method="SLSQP",
        jac="3-point",
        bounds=[(0, 1)] * len(lows),
        constraints={"type": "ineq", "fun": lambda u: -excess(u) / slope},
        options={"ftol": 1e-14, "finite_diff_rel_step": 1e-4},
    )
    allowed = GAIN * min(abs(value(polished.x)), spread / 10)
    is_beaten = -polished.fun * spread > allowed and abs(polished.x - found).max() > DISTANCE
    is_misreported = not abs(result.fun - value(found)) <= GAIN * max(
        abs(value(found)), spread / 10
    )
    return bool(is_beaten or is_misreported or excess(found) / slope > DISTANCE / 10)


def judged(seed: int) -> tuple[str, str]:
    """The outcome, and its cause."""
    drawn = draw(seed)
    options = {"data": drawn.data, "constraints": drawn.constraint or ()}
    try:
        problem = spso.Problem(drawn.fun, drawn.bounds, **options)
        result = spso.Design(problem).run(data=drawn.later, iterations=ITERATIONS)
    except spso.Error as error:
        return "refused", _cause(str(error))
    if not result.success:
        return "failed", _cause(result.message)
    return ("WRONG", f"seed {seed}") if is_wrong(drawn, result) else ("solved", "")


def _cause(message: str) -> str:
    return next((cause for text, cause in _CAUSES.items() if re.search(text, message)), message)


@click.command(help=__doc__)
@click.option("--problems", default=300)
@click.option("--first", default=0, help="The first seed.")
def main(problems: int, first: int) -> None:
    warnings.simplefilter("ignore")
    counts: Counter[tuple[str, str]] = Counter()
    with task("Optimizing", problems) as advance:
        for seed in range(first, first + problems):
            counts[judged(seed)] += 1
            advance()
    rows = [(*key, count) for key, count in sorted(counts.items())]
    print(Table(f"{problems} random problems", ("outcome", "cause", "problems"), rows))
    sys.exit(any(outcome == "WRONG" for outcome, _ in counts))


if __name__ == "__main__":
    main()
