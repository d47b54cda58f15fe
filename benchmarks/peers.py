"""What the libraries reach on one core, in CPU time."""

import contextlib
import time
from collections.abc import Callable
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pygmo.core  # type: ignore[import]
from scipy.optimize import differential_evolution

PARTICLES, VARIABLES = 32, 10
HALF_WIDTHS = {"rastrigin": 5.12, "rosenbrock": 30}


def vectorised(name: str, points: np.ndarray) -> np.ndarray:
    """The values of an (n, variables) array."""
    if name == "rastrigin":
        return np.sum(points**2 - 10 * np.cos(2 * np.pi * points) + 10, axis=1)
    head, tail = points[:, :-1], points[:, 1:]
    return np.sum(100 * (tail - head**2) ** 2 + (1 - head) ** 2, axis=1)


def rate(run: Callable[[], int], repeats: int = 3) -> float:
    """The most evaluations per second that `run`, which returns their number, makes."""
    rates = []
    for _ in range(repeats):
        start = time.process_time()
        rates.append(run() / (time.process_time() - start))
    return max(rates)


def timed[T](run: Callable[[], T]) -> tuple[float, T]:
    start = time.process_time()
    result = run()
    return time.process_time() - start, result


def race(*runs: Callable[[], object], turns: int = 3) -> tuple[float, ...]:
    """The least seconds of each. They take turns, so that a busy machine slows all alike."""
    times = [[timed(run)[0] for run in runs] for _ in range(turns)]
    return tuple(map(min, zip(*times, strict=True)))


def pygmo_pso(name: str, particles: int = PARTICLES, variables: int = VARIABLES) -> int:
    """With pygmo's own C++ objective."""
    core: Any = pygmo.core
    iterations = 300_000 // particles
    swarm = core.population(getattr(core, name)(variables), particles, seed=1)
    core.algorithm(core.pso(iterations, seed=1)).evolve(swarm)
    return particles * iterations


def pyswarms_pso(name: str, particles: int = PARTICLES, iterations: int = 2000) -> int:
    box = [(-HALF_WIDTHS[name], HALF_WIDTHS[name])] * VARIABLES
    return pyswarms_minimize(lambda points: vectorised(name, points), box, particles, iterations)


def pyswarms_minimize(fun: Callable[..., Any], box: Any, particles: int, iterations: int) -> int:
    """`fun` is vectorised. It clamps at the walls, which is faster than its default."""
    # It writes report.log into the working folder, from the moment that it is imported.
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        from pyswarms.single import GlobalBestPSO

        options = {"w": 0.7298, "c1": 1.49618, "c2": 1.49618}
        bounds = tuple(np.array(box, float).T)
        swarm = GlobalBestPSO(particles, len(box), options, bounds, bh_strategy="nearest")
        swarm.optimize(fun, iterations, verbose=False)
    return particles * iterations


def scipy_de(name: str) -> int:
    bounds = [(-HALF_WIDTHS[name], HALF_WIDTHS[name])] * VARIABLES
    size = PARTICLES // VARIABLES
    result = _evolve(lambda x: vectorised(name, x.T), bounds, popsize=size, maxiter=500, rng=1)
    return (result.nit + 1) * size * VARIABLES


def scipy_seconds(fun: Callable[..., Any], bounds: Any, goal: float, seeds: range) -> float:
    """The median time until the vectorised `fun` is at most `goal`."""

    def reached(intermediate_result: Any) -> bool:
        return bool(intermediate_result.fun <= goal)

    times = []
    for seed in seeds:
        start = time.process_time()
        result = _evolve(fun, bounds, callback=reached, rng=seed)
        times.append(time.process_time() - start if result.fun <= goal else np.inf)
    return median(times)


def _evolve(fun: Callable[..., Any], bounds: Any, **options: Any) -> Any:
    fixed: dict[str, Any] = {"tol": 0, "polish": False, "vectorized": True, "updating": "deferred"}
    with np.errstate(all="ignore"):
        return differential_evolution(fun, bounds, **fixed, **options)
