"""How good the default method's answers are, on the golden model.

    python benchmarks/quality.py bbob --dim 5 --dim 10 --dim 20
    python -m benchmarks.quality cases  (or jobs, cec, tol)

The BBOB score is the share of 31 error targets, log-spaced from 100 to 1e-4, that the returned
point reaches, over 24 functions, five instances and 3,000 evaluations a variable. One repeat is
good to about 0.01. The peers keep their default coefficients, but do not stop on a tolerance.
`hybrid-1000` has the default 1,000 iterations instead. `hybrid` was tuned on the even functions.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click
import cma
import ioh
import numpy as np
from pygmo.core import algorithm, cec2006, de1220, population, pso  # type: ignore[import]
from scipy.optimize import differential_evolution

import spso
from spso.golden.scores import INFEASIBLE
from spso.golden.search import Trials
from spso.problem import DEFAULT_CONSTRAINT_TOL
from spso.studies.cell import Runs
from spso.studies.tables import Table
from spso.support.progress import task
from spso.tracing.function import SHARE_OF_TOL

TARGETS = np.logspace(2, -4, 31)
BUDGET = 3000  # evaluations for each variable
HALF_WIDTH = 5
PYGMO_POPULATION = 48
LEAST_SCORES = {
    ("hybrid", 5): 0.86,
    ("hybrid", 10): 0.76,
    ("hybrid", 20): 0.57,
    ("hybrid-1000", 20): 0.7,
}
NOISE = 0.01
CEC_ITERATIONS, LEAST_CEC = 2000, 20
SEEDS, LEAST_SOLVED = 25, 24

Function = Any  # ioh's
Points = Sequence[np.ndarray]


def bounds(dim: int) -> list[tuple[int, int]]:
    return [(-HALF_WIDTH, HALF_WIDTH)] * dim


def finished(function: Function) -> bool:
    state = function.state
    spent = state.evaluations >= BUDGET * function.meta_data.n_variables
    return spent or state.current_best.y - function.optimum.y <= TARGETS[-1]


def ours(
    method: str, functions: Sequence[Function], seeds: Sequence[int], iterations: int | None = None
) -> Points:
    """All functions in step, each as one trial. One that has met every target is left alone."""
    dim = functions[0].meta_data.n_variables
    design = spso.Design(spso.Problem(None, bounds(dim)), method=method)
    iterations = int(iterations or BUDGET * dim // design.particles)
    trials = Trials(design.search, design.settings(iterations=iterations), seeds)
    optima = np.array([function.optimum.y for function in functions])
    for _ in range(iterations):
        points = trials.ask().reshape(len(functions), -1, dim)
        values = np.full(points.shape[:2], np.nan, np.float32)
        is_open = (trials.rank > INFEASIBLE) | (trials.value - optima > TARGETS[-1] / 4)
        for trial in np.flatnonzero(is_open).tolist():
            values[trial] = functions[trial](points[trial].tolist())
        trials.tell(values.ravel())
    return list(trials.x.T)


class PygmoProblem:
    def __init__(self, function: Function) -> None:
        self.dim = function.meta_data.n_variables
        self.fitness = lambda x: [function(x)]  # pygmo copies a problem, but not a closure

    def get_bounds(self) -> Any:
        return np.transpose(bounds(self.dim))


def pygmo_peer(kind: Any, function: Function, seed: int) -> np.ndarray:
    members = population(PygmoProblem(function), PYGMO_POPULATION, seed=seed)
    generations = BUDGET * function.meta_data.n_variables // PYGMO_POPULATION - 1
    return algorithm(kind(generations, seed=seed)).evolve(members).champion_x


def scipy_peer(function: Function, seed: int) -> np.ndarray:
    return differential_evolution(
        lambda points: function(points.T.tolist()),
        bounds(function.meta_data.n_variables),
        maxiter=BUDGET // 15 - 1,  # it has 15 members for each variable
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        callback=lambda intermediate_result: finished(function),
        rng=seed,
    ).x


def cma_peer(function: Function, seed: int) -> np.ndarray:
    """Restarts with twice the population."""
    dim, rng = function.meta_data.n_variables, np.random.default_rng(seed)
    options = {"seed": seed + 1, "verbose": -9, "bounds": list(bounds(1)[0])}
    while not finished(function):
        strategy = cma.CMAEvolutionStrategy(rng.uniform(-4, 4, dim), 2, options)
        while not (strategy.stop() or finished(function)):
            points = strategy.ask()
            strategy.tell(points, function(np.array(points).tolist()))
        options |= {"popsize": 2 * strategy.popsize, "seed": options["seed"] + 1}
    return function.state.current_best.x


def one_by_one(peer: Callable[[Function, int], np.ndarray]) -> Callable[..., Points]:
    return lambda functions, seeds: list(map(peer, functions, seeds, strict=True))


PEERS = {
    "pygmo-pso": one_by_one(partial(pygmo_peer, pso)),
    "pygmo-de1220": one_by_one(partial(pygmo_peer, partial(de1220, ftol=0, xtol=0))),
    "scipy-de": one_by_one(scipy_peer),
}
SOLVERS = {
    "hybrid": partial(ours, "hybrid"),
    "hybrid-1000": partial(ours, "hybrid", iterations=1000),
    "pso": partial(ours, "pso"),
    **PEERS,
    "pycma": one_by_one(cma_peer),
}


def score(solver: str, dim: int, instances: range, repeat: int) -> np.ndarray:
    """That of each function."""
    functions: Any = [ioh.get_problem(f, i, dim) for f in range(1, 25) for i in instances]
    seeds = range(repeat * len(functions), (repeat + 1) * len(functions))
    points = SOLVERS[solver](functions, seeds)
    errors = [f(list(map(float, x))) - f.optimum.y for f, x in zip(functions, points, strict=True)]
    return np.less_equal.outer(errors, TARGETS).reshape(24, -1).mean(axis=1)


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.option("--dim", "dims", multiple=True, type=int, default=[10], show_default=True)
@click.option("--solver", "solvers", multiple=True, type=click.Choice(list(SOLVERS)))
@click.option("--first-instance", default=1, show_default=True)
@click.option("--instances", default=5, show_default=True)
@click.option("--repeats", default=1, show_default=True)
def bbob(
    dims: list[int], solvers: list[str], first_instance: int, instances: int, repeats: int
) -> None:
    """The score of each solver; by default hybrid's, pygmo's and SciPy's."""
    solvers = solvers or ["hybrid", *PEERS]
    chosen = range(first_instance, first_instance + instances)
    scores = {(solver, dim): np.zeros(24) for solver in solvers for dim in dims}
    with task("Solving BBOB", len(scores) * repeats) as advance:
        for key in scores:
            for repeat in range(repeats):
                scores[key] += score(*key, chosen, repeat) / repeats
                advance()
    halves = slice(None), slice(1, None, 2), slice(0, None, 2)
    rows = [
        (*key, *(round(float(each[half].mean()), 3) for half in halves))
        for key, each in scores.items()
    ]
    click.echo(Table("BBOB score", ("solver", "variables", "all", "even", "odd"), rows))
    for key, least in LEAST_SCORES.items():
        if key in scores and scores[key].mean() < least - NOISE:
            raise click.ClickException(f"{key[0]} is below {least} at {key[1]}-D")


def solve_cec(number: int, seeds: range) -> np.ndarray:
    """Whether each seed ends feasible and within 0.1%. Constraints are worked out in float64."""
    suite = cec2006(number)
    posed = population(suite).problem
    optimum, split = posed.fitness(suite.best_known())[0], [1, 1 + posed.get_nec()]
    design = spso.Design(spso.Problem(None, list(zip(*posed.get_bounds(), strict=True))))
    trials = Trials(design.search, design.settings(iterations=CEC_ITERATIONS), seeds)
    trials.allow(DEFAULT_CONSTRAINT_TOL * (posed.get_nec() > 0))
    solved = np.zeros(len(seeds), bool)
    while trials.swarms.iteration < CEC_ITERATIONS and not solved.all():
        points = trials.ask().astype(float)
        rows = np.full((len(points), posed.get_nf()), np.nan)
        unsolved = np.repeat(~solved, design.particles)
        rows[unsolved] = [posed.fitness(x) for x in points[unsolved]]
        values, equalities, inequalities = np.split(rows, split, axis=1)
        misses = np.hstack([abs(equalities) - SHARE_OF_TOL * DEFAULT_CONSTRAINT_TOL, inequalities])
        with np.errstate(over="ignore"):
            trials.tell(values.ravel().astype("f4"), misses.max(axis=1, initial=0).astype("f4"))
        solved = (trials.rank < INFEASIBLE) & (trials.value <= optimum + 1e-3 * abs(optimum))
    return solved


@main.command()
@click.option("--problem", "numbers", multiple=True, type=click.IntRange(1, 24))
@click.option("--seeds", default=SEEDS, show_default=True)
def cec(numbers: Sequence[int], seeds: int) -> None:
    """CEC 2006's constrained problems, but for g20 and g22, after 2,000 iterations."""
    chosen, rows = numbers or [n for n in range(1, 25) if n not in (20, 22)], []
    with task("Solving CEC 2006", len(chosen)) as advance:
        for number in chosen:
            rows.append((f"g{number:02}", int(solve_cec(number, range(seeds)).sum())))
            advance()
    click.echo(Table(f"Solved of {seeds} seeds", ("problem", "hybrid"), rows))
    mostly = sum(2 * solved > seeds for _, solved in rows)
    click.echo(f"{mostly} of {len(rows)} are solved in most seeds")
    if not numbers and mostly < LEAST_CEC:
        raise click.ClickException("hybrid missed a target")


def trials_of(problem: spso.Problem, method: str = "hybrid", **options: Any) -> Runs:
    (runs,) = spso.study(problem, method, trials=SEEDS, jobs=1, **options).runs.values()
    return runs


@main.command()
@click.option("--job", "names", multiple=True)
def jobs(names: Sequence[str]) -> None:
    """The jobs of the tests with default settings, but for a target just within what counts."""
    from tests.support.jobs import OPTIMA

    rows = []
    for job, (least, allowed) in OPTIMA.items():
        if not names or job.__name__ in names:
            keywords = job()
            design = spso.Design(spso.Problem(**keywords))
            runs = trials_of(design.problem, target=least + 0.9 * allowed)
            values = [keywords["fun"](x.astype(float), **keywords["data"]) for x in runs.x]
            solved = int(np.sum(runs.success & (np.array(values) <= least + allowed)))
            rows.append((job.__name__, design.particles, solved, float(np.median(runs.nit))))
    click.echo(
        Table(f"Of {SEEDS} seeds", ("job", "particles", "solved", "median iterations"), rows)
    )
    if any(solved < (20 if name == "harmonics" else 23) for name, _, solved, _ in rows):
        raise click.ClickException("hybrid missed a target")


def target_of(case: Any) -> float:
    slack = 1e-3 * abs(case.optimum) or 1e-8
    return case.optimum + (-slack if case.maximize else slack)


@main.command()
def tol() -> None:
    """The fits of the tests with tol=1e-4, beside a target that knows their optimum."""
    from tests.support import jobs
    from tests.support.cases import CASES, Case

    fits = {name: CASES[name]() for name in ("solar_cell", "misra1a", "rat42", "arm", "source")}
    for job in jobs.battery, jobs.impedance, jobs.source:
        fits[f"{job.__name__} job"] = Case(**job(), optimum=jobs.OPTIMA[job][0])
    rows = []
    for name, case in fits.items():
        ended, known = (
            trials_of(case.problem, tol=1e-4),
            trials_of(case.problem, target=target_of(case)),
        )
        medians = [float(np.median(runs.nit)) for runs in (ended, known)]
        rows.append(
            (name, sum(map(case.solved, ended.x)), *medians, round(medians[0] / medians[1], 2))
        )
    columns = "fit", "solved", "median iterations", "with a target", "ratio"
    click.echo(Table(f"Of {SEEDS} seeds", columns, rows))
    # An optimum of 0 is followed down to rounding, far below what its target asks.
    if any(row[1] < LEAST_SOLVED or (row[-1] > 2 and fits[row[0]].optimum) for row in rows):
        raise click.ClickException("hybrid missed a target")


@main.command()
@click.option("--particles", type=int)
def cases(particles: int | None) -> None:
    """The real problems of the tests, with 1,000 iterations, and PID tuning beside SciPy."""
    from tests.support.cases import CASES, example

    run = partial(trials_of, particles=particles)
    rows = []
    for name, make in CASES.items():
        case = make()
        hybrid, plain = (sum(map(case.solved, run(case.problem, m).x)) for m in ("hybrid", "pso"))
        iterations = run(case.problem, target=target_of(case)).nit
        rows.append((name, hybrid, float(np.median(iterations)), plain))
    columns = "problem", "hybrid", "its median iterations", "pso"
    click.echo(Table(f"Solved of {SEEDS} seeds", columns, rows))

    pid = example("pid")
    problem, cost = pid["problem"], partial(pid["cost"], **pid["problem"].data)
    with np.errstate(all="ignore"):
        worst = max(cost(x.astype(float)) for x in run(problem, "hybrid").x)
        box = np.transpose([problem.lower, problem.upper])
        peer = differential_evolution(cost, box, tol=1e-6, rng=0).fun
    click.echo(f"PID: the worst of {SEEDS} seeds is {worst:.7g}, and SciPy's is {peer:.7g}")
    if min(row[1] for row in rows) < LEAST_SOLVED or worst > 1.01 * peer:
        raise click.ClickException("hybrid missed a target")


if __name__ == "__main__":
    main()
