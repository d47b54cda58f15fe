"""The golden model on one core, beside pyswarms and the user's own function.

    python -m benchmarks.golden [NAME]...

Times are CPU time. Rivals take turns, and each is given its best turn. pyswarms gets a vectorised
objective, and as many particles and iterations.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click
import numpy as np
from scipy.optimize import least_squares

import spso
from benchmarks import peers
from benchmarks.tools import command_seconds
from spso.golden.replay.state import shared_by
from spso.problem import DEFAULT_ITERATIONS
from spso.problems import builtin
from spso.spec.machine import default_particles
from spso.studies.tables import Table
from tests.support import jobs
from tests.support.cases import example


class Row(NamedTuple):
    what: str
    seconds: float
    rival: float
    target: float  # times as fast


def himmelblau(x: Any) -> Any:
    return (x[..., 0] ** 2 + x[..., 1] - 11) ** 2 + (x[..., 0] + x[..., 1] ** 2 - 7) ** 2


def dixon_price(x: Any) -> Any:
    terms = np.arange(2, x.shape[-1] + 1) * (2 * x[..., 1:] ** 2 - x[..., :-1]) ** 2
    return (x[..., 0] - 1) ** 2 + np.sum(terms, axis=-1)


def ackley(x: Any) -> Any:
    bowl, ripple = np.sqrt(np.mean(x**2, axis=-1)), np.mean(np.cos(2 * np.pi * x), axis=-1)
    return 20 + np.e - 20 * np.exp(-0.2 * bowl) - np.exp(ripple)


def alpine(x: Any) -> Any:
    return np.sum(abs(x * np.sin(x) + 0.1 * x), axis=-1)


def peak(x: Any, t: Any, y: Any) -> Any:
    curve = x[..., :1] / (1 + ((t - x[..., 1:2]) / x[..., 2:3]) ** 2) + x[..., 3:]
    return np.sum((curve - y) ** 2, axis=-1)


def spectrum(seed: int, rows: int) -> dict[str, Any]:
    random, t = np.random.default_rng(seed), np.linspace(0, 5, rows)
    height, middle, width, floor = random.uniform(1, 3, 4)
    clean = height / (1 + ((t - middle) / width) ** 2) + floor
    return {"t": t, "y": random.normal(clean, 0.02)}


def lag_error(place: Any, delay_ms: Any, microphones: Any) -> Any:
    """The job `source`, for any number of points."""
    distances = np.linalg.norm(microphones - place[..., None, :], axis=-1)
    lags = (distances[..., 1:] - distances[..., :1]) / 0.343
    return np.sum((lags - delay_ms) ** 2, axis=-1)


def scattered(problem: spso.Problem, count: int) -> np.ndarray:
    lower, upper = problem.box.T
    return np.random.default_rng(0).uniform(lower, upper, (count, problem.variables))


PEAK_BOX = [(0.1, 5)] * 4


def single() -> Iterator[Row]:
    """One default `minimize`, which traces the function and records its tapes anew."""
    sizes = (himmelblau, 2), (dixon_price, 8), (ackley, 20), (dixon_price, 40), (alpine, 100)
    cases = [(fun, [(-5, 6)] * variables, {}) for fun, variables in sizes]
    for fun, box, data in [*cases, (peak, PEAK_BOX, spectrum(0, 300))]:

        def ours(fun: Any = fun, box: Any = box, data: Any = data) -> None:
            shared_by.cache_clear()
            spso.minimize(fun, box, data=data)

        swarm = default_particles(len(box)), DEFAULT_ITERATIONS
        theirs = partial(peers.pyswarms_minimize, partial(fun, **data), box, *swarm)
        yield Row(f"{fun.__name__}, {len(box)}-D", *peers.race(ours, theirs), target=1)


_OBJECTIVE = "import numpy as np; f = lambda x: np.sum(x**2 - 10 * np.cos(2 * np.pi * x), axis=-1)"
_OURS = "import spso; spso.minimize(f, [(-5, 5)] * 10)"
_THEIRS = """from pyswarms.single import GlobalBestPSO as Swarm
options, box = {"w": 0.7298, "c1": 1.49618, "c2": 1.49618}, (np.full(10, -5), np.full(10, 5))
Swarm(48, 10, options, box, bh_strategy="nearest").optimize(f, 1000, verbose=False)"""


def first() -> Iterator[Row]:
    """A new process that imports the library and minimises 10-D Rastrigin."""
    times = []
    for _ in range(3):
        with TemporaryDirectory() as folder:
            setting = {"cwd": folder, "env": os.environ | {"XDG_CACHE_HOME": f"{folder}/cache"}}
            scripts = (f"{_OBJECTIVE}\n{each}" for each in (_OURS, _OURS, _THEIRS))
            times.append([command_seconds([sys.executable, "-c", s], **setting) for s in scripts])
    cold, warm, theirs = np.min(times, axis=0)
    yield Row("a new process", warm, theirs, target=1)
    yield Row("the first ever, with an empty cache", cold, theirs, target=0)


def loops() -> Iterator[Row]:
    """A run of 200 iterations, against as many calls of the user's function."""
    for job in jobs.battery, jobs.pendulum, jobs.cart_pole:
        keywords = job()
        design = spso.Design(spso.Problem(**keywords), iterations=200)
        fun = partial(keywords["fun"], **keywords["data"])
        points = scattered(design.problem, 100)
        ours, calls = peers.race(design.run, lambda fun=fun, x=points: [*map(fun, x)])
        yield Row(job.__name__, ours, calls / len(points) * 200 * design.particles, target=3)


def many() -> Iterator[Row]:
    """An instance of `run_many`, with its check in float64."""
    microphones = np.random.default_rng(0).uniform(0, 3, (8, 3))
    cases = [
        (
            partial(lag_error, microphones=microphones),
            [(-10, 10)] * 3,
            lambda s: jobs.source(s)["data"],
        ),
        (peak, PEAK_BOX, partial(spectrum, rows=40)),
    ]
    for (fun, box, data), name in zip(cases, ("source", "peak"), strict=True):
        design = spso.Design(spso.Problem(fun, box, data=data(0)))
        for iterations, count in (80, 300), (DEFAULT_ITERATIONS, 60):
            each = [data(seed) for seed in range(count)]
            run = partial(design.run_many, each, iterations=iterations)
            rival = partial(fun, **each[0]), box, design.particles, iterations
            ours, theirs = peers.race(
                lambda run=run: [*run()], partial(peers.pyswarms_minimize, *rival)
            )
            yield Row(f"{name}, {iterations} iterations", ours / count, theirs, target=3)


def study() -> Iterator[Row]:
    """A trial of a study of 50, on 10-D Rastrigin with 30 particles for 500 iterations."""
    problem = spso.Problem(**builtin("rastrigin", peers.VARIABLES).arguments)
    for method, target in ("hybrid", 2), ("pso", 2), ("sp1", 0), ("salp", 0):
        run = partial(spso.study, problem, method, jobs=1, trials=50, particles=30, iterations=500)
        ours, theirs = peers.race(run, partial(peers.pyswarms_pso, "rastrigin", 30, 500), turns=2)
        yield Row(method, ours / 50, theirs, target)


def check() -> Iterator[Row]:
    """The two checks in float64, against the whole of a default run that has them."""
    for name in "paper", "rastrigin":
        design = spso.load(name)
        problem, x, inputs = design.problem, design.run().x, design.settings()
        checks = problem.box_fault, partial(problem.fault, x, inputs)
        *parts, whole = peers.race(*checks, lambda name=name: spso.load(name).run(), turns=15)
        yield Row(f"loading and running {name}", sum(parts), whole, target=10)


def fits() -> Iterator[Row]:
    """A fit to within 1% of its optimum, against SciPy's least squares from a random start."""
    solar, battery, impedance = (example(name) for name in ("solar_cell", "battery", "impedance"))

    def of_solar_cell(x: Any, voltage: Any, current: Any) -> Any:
        return solar["cell_current"](x, voltage + current * x[2]) - current

    def of_impedance(x: Any, omega: Any, z: Any) -> Any:
        return ((impedance["impedance"](x, omega) - z) / z).view(float)

    def of_null_steering(x: Any, angles: Any) -> Any:
        phases = np.pi * np.outer(np.sin(np.radians(angles)), np.arange(16))
        errors = np.exp(1j * phases) @ (x[:16] + 1j * x[16:]) - np.eye(4)[0]
        return np.concatenate([errors.view(float), np.sqrt(1e-3) * x])

    cases = {
        "null_steering": (spso.Problem(**jobs.null_steering()), of_null_steering),
        "solar_cell": (solar["problem"], of_solar_cell),
        "impedance": (impedance["problem"], of_impedance),
        "battery": (
            battery["problem"],
            lambda x, current, drop: battery["voltage_drops"](x, current) - drop,
        ),
    }
    for name, (problem, residuals) in cases.items():
        design = spso.Design(problem)
        options = {"bounds": problem.box.T, "x_scale": "jac", "kwargs": problem.data}
        starts = scattered(problem, 15)
        theirs = [peers.timed(partial(least_squares, residuals, x, **options)) for x in starts]
        values = problem.evaluate([fit.x for _, fit in theirs])
        goal = 1.01 * float(values.min())
        ours = [peers.timed(partial(design.run, seed, target=goal)) for seed in range(len(starts))]
        solved = sum(result.fun <= goal for _, result in ours), sum(values <= goal)
        counts = "{} and {} of 15 solved".format(*solved)
        yield Row(
            f"{name}: {counts}",
            *(median(time for time, _ in each) for each in (ours, theirs)),
            target=0,
        )


MEASURES: dict[str, Callable[[], Iterator[Row]]] = {
    each.__name__: each for each in (single, first, loops, many, study, check, fits)
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
def main(names: tuple[str, ...]) -> None:
    missed = []
    for name in names or MEASURES:
        rows = [*MEASURES[name]()]
        cells = [
            (r.what, 1e3 * r.seconds, 1e3 * r.rival, r.rival / r.seconds, r.target) for r in rows
        ]
        click.echo(
            Table(str(MEASURES[name].__doc__), (name, "ms", "against", "ratio", "target"), cells)
        )
        missed += [row.what for row in rows if row.rival < row.target * row.seconds]
    if missed:
        raise click.ClickException(f"missed the target: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
