"""A method of one's own: differential evolution, best/1/bin, with SciPy's default coefficients.

    spso sim examples/own_method.py
    spso study examples/own_method.py --method de,hybrid
    spso build examples/own_method.py

Each member's trial point is `g + F*(p_a - p_b)` in some coordinates, and its own `p` in the rest.
It replaces `p` if it is better, as in every method here. To suit a pipeline, it differs from
SciPy's in four ways: all members move at once (SciPy's `updating="deferred"`), `a` and `b` lie
the same distances ahead of each, F is drawn for each trial, and a point outside the box is clamped.
"""

import numpy as np

import spso
from spso.methods import Bits, Coefficient, MethodLogic, Move, Peers, Swarms, Traits

# Both halves read the same random bits: a word for each move, and one for each of its coordinates.
MUTATION = Bits("particle", start=0, width=8)
ALWAYS_CROSSED = Bits("particle", start=16, width=16)
CROSSOVER = Bits("coordinate", start=8, width=8)

TRAITS = Traits(
    "de",
    {
        "mutation": Coefficient(spso.Uniform(0.5, 1), MUTATION),
        "recombination": Coefficient(0.7),
    },
    peers=Peers.RANDOM_PAIR,
    revision=1,  # raise it when you change the equations, so that an older bitstream is refused
)


def crossing_levels(method):
    """How many of the values of CROSSOVER take a coordinate from the mutant."""
    return round(method.number("recombination") * 2**CROSSOVER.width)


class Model(Swarms):
    """NumPy arrays in float32, with the axes (coordinate, trial, swarm, particle)."""

    def move(self, draw):
        always = draw.below(ALWAYS_CROSSED, self.search.variables)
        lucky = draw.bits(CROSSOVER) < crossing_levels(self.method)
        crosses = lucky | (self.coordinate == always)

        p_a, p_b = self.peers(draw)
        difference = self.coefficient("mutation", draw) * (p_a - p_b)
        return np.where(crosses, self.g, self.p), np.where(crosses, difference, 0)


class Hardware(MethodLogic):
    """One coordinate of one particle. spso pipelines it, and shares operators on a small chip."""

    def control(self, c):
        def crosses(crossover, always, coordinate):  # Amaranth values
            return (crossover < crossing_levels(self.method)) | (coordinate == always)

        always = c.below(ALWAYS_CROSSED, self.search.variables)
        return {"crosses": c.stage(crosses, c.bits(CROSSOVER), always, c.coordinate)}

    def move(self, t):
        crosses = t.truth("crosses")
        difference = t.coefficient("mutation") * (t["p_a"] - t["p_b"])
        return Move(base=crosses.choose(t["g"], t["p"]), step=crosses.choose(difference, 0))


de = spso.Method.define(TRAITS, Model, Hardware)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


problem = spso.Problem(rosenbrock, [(-2, 2)] * 3)
design = spso.Design(problem, method=de, particles=45)  # SciPy's 15 for each variable

if __name__ == "__main__":
    result = design.run(iterations=200)
    print(f"f({result.x}) = {result.fun:.3g}")

    methods = [de, spso.Method(de, recombination=0.9), "hybrid"]
    study = spso.study({"rosenbrock": design}, methods, trials=10, iterations=40)
    print(study)
