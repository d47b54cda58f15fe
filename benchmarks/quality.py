"""How good the default method's answers are, on the golden model.

    python benchmarks/quality.py bbob --dim 5 --dim 10 --dim 20
    python -m benchmarks.quality cases

The BBOB score is the share of 31 error targets, log-spaced from 100 to 1e-4, that the returned
point reaches, over 24 functions, five instances and 3,000 evaluations a variable. One repeat is
good to about 0.01. The peers keep their default coefficients, but do not stop on a tolerance.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import click
import cma
import ioh
import numpy as np
from pygmo.core import algorithm, de1220, population, pso  # type: ignore[import]
from scipy.optimize import differential_evolution

import spso
from spso.golden.search import Trials
from spso.studies.cell import Runs
from spso.studies.tables import Table
from spso.support.progress import task

TARGETS = np.logspace(2, -4, 31)
BUDGET = 3000  # evaluations for each variable
HALF_WIDTH = 5
PYGMO_POPULATION = 48
LEAST_SCORE, MARGIN = 0.68, 0.02  # at 10-D; behind the best peer at other sizes
SEEDS, LEAST_SOLVED = 25, 24

Function = Any  # ioh's
Points = Sequence[np.ndarray]


def bounds(dim: int) -> list[tuple[int, int]]:
    return [(-HALF_WIDTH, HALF_WIDTH)] * dim


def finished(function: Function) -> bool:
    state = function.state
    spent = state.evaluations >= BUDGET * function.meta_data.n_variables
    return spent or state.current_best.y - function.optimum.y <= TARGETS[-1]


def ours(method: str, functions: Sequence[Function], seeds: Sequence[int]) -> Points:
    """All functions in step, each as one trial."""
    dim = functions[0].meta_data.n_variables
    design = spso.Design(spso.Problem(None, bounds(dim)), method=method)
    iterations = BUDGET * dim // design.particles
    trials = Trials(design.search, design.settings(iterations=iterations), seeds)
    for _ in range(iterations):
        points = trials.ask().reshape(len(functions), -1, dim).tolist()
        values = [function(x) for function, x in zip(functions, points, strict=True)]
        trials.tell(np.array(values, np.float32).ravel())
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
    return lambda functions, seeds: list(map(peer, functions, seeds))


PEERS = {
    "pygmo-pso": one_by_one(partial(pygmo_peer, pso)),
    "pygmo-de1220": one_by_one(partial(pygmo_peer, partial(de1220, ftol=0, xtol=0))),
    "scipy-de": one_by_one(scipy_peer),
}
SOLVERS = {
    "hybrid": partial(ours, "hybrid"),
    "pso": partial(ours, "pso"),
    **PEERS,
    "pycma": one_by_one(cma_peer),
}


def score(solver: str, dim: int, first_instance: int, repeat: int) -> float:
    instances = range(first_instance, first_instance + 5)
    functions: Any = [ioh.get_problem(f, i, dim) for f in range(1, 25) for i in instances]
    seeds = range(repeat * len(functions), (repeat + 1) * len(functions))
    points = SOLVERS[solver](functions, seeds)
    errors = [f(list(map(float, x))) - f.optimum.y for f, x in zip(functions, points, strict=True)]
    return float(np.mean(np.less_equal.outer(errors, TARGETS)))


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.option("--dim", "dims", multiple=True, type=int, default=[10], show_default=True)
@click.option("--solver", "solvers", multiple=True, type=click.Choice(list(SOLVERS)))
@click.option("--first-instance", default=1, show_default=True)
@click.option("--repeats", default=1, show_default=True)
def bbob(dims: list[int], solvers: list[str], first_instance: int, repeats: int) -> None:
    """The score of each solver; by default hybrid's, pygmo's and SciPy's."""
    solvers = solvers or ["hybrid", *PEERS]
    scores = {(solver, dim): 0.0 for solver in solvers for dim in dims}
    with task("Solving BBOB", len(scores) * repeats) as advance:
        for key in scores:
            for repeat in range(repeats):
                scores[key] += score(*key, first_instance, repeat) / repeats
                advance()
    rows = [(solver, *(round(scores[solver, dim], 3) for dim in dims)) for solver in solvers]
    click.echo(Table("BBOB score", ("solver", *(f"{dim}-D" for dim in dims)), rows))
    for dim in dims if "hybrid" in solvers else ():
        best_peer = max(scores.get((peer, dim), 0) for peer in PEERS)
        due = max(best_peer, LEAST_SCORE) if dim == 10 else best_peer - MARGIN
        if scores["hybrid", dim] < due:
            raise click.ClickException(f"hybrid is below {due:.3f} at {dim}-D")


@main.command()
@click.option("--particles", default=48, show_default=True)
def cases(particles: int) -> None:
    """The real problems of the tests, with 1,000 iterations, and PID tuning beside SciPy."""
    from tests.support.cases import CASES, example

    def run(problem: spso.Problem, method: str, target: float | None = None) -> Runs:
        study = spso.study(problem, method, trials=SEEDS, particles=particles, target=target)
        return next(iter(study.runs.values()))

    rows = []
    for name, make in CASES.items():
        case = make()
        hybrid, plain = (sum(map(case.solved, run(case.problem, m).x)) for m in ("hybrid", "pso"))
        slack = 1e-3 * abs(case.optimum) or 1e-8
        target = case.optimum + (-slack if case.maximize else slack)
        iterations = run(case.problem, "hybrid", target).nit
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
