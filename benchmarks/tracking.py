"""How well warm starts follow an optimum that moves. The golden model has the hardware's bits.

python -m benchmarks.tracking [drift] [jump] [control]
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import click
import numpy as np
from scipy.optimize import minimize

import spso
from spso.program.steps import Doubles
from tests.support.cases import example

ITERATIONS, STEPS, SETTLING, SEEDS = 10, 200, 20, 5
REST, MOST_SOLVES = 500, 60
CONTROL_STEPS, CONTROL_ITERATIONS, CONTROL_SEEDS = 100, 60, 10
TIMES = np.linspace(0, 4, 24)


class Drifting(NamedTuple):
    """A problem whose data is what a model gives for true parameters, which swing slowly."""

    name: str
    problem: spso.Problem
    model: Callable[[Doubles], Doubles]
    centre: list[float]
    swing: list[float]
    jump: list[float]

    def truth(self, step: int) -> Doubles:
        rates = 0.005 * np.array([1, 1.3, 1.7, 0.8][: len(self.centre)])
        return np.sin(step * rates) * self.swing + self.centre

    def errors(self, truths: Iterable[Doubles], seed: int, warm: bool) -> Doubles:
        """The value after each solve. Unless `warm`, particle 0 starts from the last answer."""
        design = spso.Design(self.problem, seed=seed, iterations=ITERATIONS)
        [name], found, x0 = self.problem.data, [], None
        with design.connect("golden") as core:
            for step, truth in enumerate(truths):
                run = partial(core.run, data={name: self.model(truth)}, check=False)
                result = run(warm=True) if warm else run(x0=x0, seed=1000 * seed + step)
                found.append(result.fun)
                x0 = result.x
        return np.array(found)

    def drifting_error(self, warm: bool) -> float:
        truths = [self.truth(step) for step in range(SETTLING + STEPS)]
        return float(np.median([self.errors(truths, s, warm)[SETTLING:] for s in range(SEEDS)]))


def decays(x: Doubles) -> Doubles:
    return x[0] * np.exp(-x[1] * TIMES) + x[2] * np.exp(-x[3] * TIMES)


def jobs() -> list[Drifting]:
    arm, centre = example("arm"), [2, 0.5, 1.5, 4]
    fit = spso.Problem(
        lambda x, y: np.sum((decays(x) - y) ** 2),
        [(0, 5), (0, 1.5), (0, 5), (1.5, 10)],
        data={"y": decays(np.array(centre))},
    )
    return [
        Drifting(
            "arm", arm["problem"], arm["pose"], [0.4, 1.2, -0.5], [0.3] * 3, [-1.2, 0.9, -0.8]
        ),
        Drifting("two decays", fit, decays, centre, [0.4, 0.1, 0.3, 0.8], [1, 0.3, -0.5, 2]),
    ]


def drift() -> None:
    for job in jobs():
        cold, warm = job.drifting_error(warm=False), job.drifting_error(warm=True)
        click.echo(
            f"{job.name}: {cold:.1e} from x0, {warm:.1e} warm, {cold / warm:,.0f} times less"
        )


def jump() -> None:
    """The error is back when it is within the median of a warm drift."""
    for job in jobs():
        goal = job.drifting_error(warm=True)
        truths = [job.truth(0)] * REST + [job.truth(0) + job.jump] * MOST_SOLVES
        after = (job.errors(truths, seed, warm=True)[REST:] for seed in range(SEEDS))
        solves = [1 + int(np.argmax([*(each <= goal), True])) for each in after]
        click.echo(f"{job.name}: at most {goal:.1e} again after {solves} solves")


def control() -> None:
    cart = example("cart_pole")
    problem, plan = cart["problem"], np.zeros(cart["HORIZON"])

    def slsqp(state: Doubles) -> float:
        start = np.append(plan[1:], plan[-1])
        plan[:] = minimize(cart["plan_cost"], start, (state,), "SLSQP", bounds=problem.box).x
        return plan[0]

    reference = cart["closed_loop"](slsqp, CONTROL_STEPS).cost
    click.echo(f"SLSQP: cost {reference:.3f}")
    for seed in range(CONTROL_SEEDS):
        flight = cart["balance"](CONTROL_STEPS, seed=seed, iterations=CONTROL_ITERATIONS)
        tilts = abs(flight.states[:, 2])
        click.echo(
            f"seed {seed}: cost {flight.cost:.3f} ({flight.cost / reference - 1:+.1%}); tilt at "
            f"most {tilts.max():.3f}, and {tilts[-CONTROL_STEPS // 5 :].max():.3f} at the end"
        )


MEASURES = {"drift": drift, "jump": jump, "control": control}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)))
def main(names: tuple[str, ...]) -> None:
    for name in names or MEASURES:
        MEASURES[name]()


if __name__ == "__main__":
    main()
