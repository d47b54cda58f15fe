"""Evaluations per second of the golden model on one core, beside pyswarms.

    python -m benchmarks.golden

Both run 50 trials of 10-D Rastrigin with 30 particles. Times are CPU time, the best of the repeats.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

import spso
from benchmarks import peers
from spso.problems import builtin
from spso.spec.methods import BUILT_IN
from spso.studies.tables import Table

TRIALS, PARTICLES, VARIABLES = 50, 30, 10
TARGET = 2  # times pyswarms, for these methods
TARGETED = "pso", "hybrid"


def pyswarms_study(iterations: int) -> int:
    return sum(peers.pyswarms_pso("rastrigin", PARTICLES, iterations) for _ in range(TRIALS))


def spso_study(method: str, iterations: int) -> int:
    problem = spso.Problem(**builtin("rastrigin", VARIABLES).arguments)
    sizes: dict[str, Any] = {"trials": TRIALS, "particles": PARTICLES, "iterations": iterations}
    [runs] = spso.study(problem, method, jobs=1, **sizes).runs.values()
    return int(runs.nfev.sum())


def rate(study: Callable[[int], int], iterations: int, repeats: int) -> float:
    study(1)  # imports
    return peers.rate(partial(study, iterations), repeats)


@click.command(help=__doc__)
@click.option("--iterations", default=500, show_default=True)
@click.option("--repeats", default=3, show_default=True)
def main(iterations: int, repeats: int) -> None:
    peer = rate(pyswarms_study, iterations, repeats)
    rates = {name: rate(partial(spso_study, name), iterations, repeats) for name in BUILT_IN}
    rows = [(name, each / 1e6, each / peer) for name, each in ({"pyswarms": peer} | rates).items()]
    click.echo(Table("One core", ("method", "M evaluations/s", "times pyswarms"), rows))
    if slow := [name for name in TARGETED if rates[name] < TARGET * peer]:
        raise click.ClickException(f"{' and '.join(slow)} missed {TARGET} times pyswarms")


if __name__ == "__main__":
    main()
