"""Liang's composition functions CF1 to CF6, which are the salp paper's F14 to F19.

The original optima and rotations are not at hand, so they are drawn from a fixed seed.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from spso.problems.classic import Vector, ackley, griewank, rastrigin, sphere, weierstrass

COMPONENTS = 10
HALF_WIDTH = 5.0

Function = Callable[[Vector], float]


@cache
def landscape(variables: int) -> list[tuple[Vector, Vector]]:
    """The optimum and rotation of each component; the first optimum is the global one.

    Python's generator and plain products give the same numbers on every machine, which a QR
    decomposition would not.
    """
    draw = random.Random(variables)

    def uniform() -> Vector:
        return np.array([2 * draw.random() - 1 for _ in range(variables)])

    components = []
    for _ in range(COMPONENTS):
        optimum = (0.9 * HALF_WIDTH * uniform()).astype(np.float32).astype(float)
        axes: list[Vector] = []
        for _ in range(variables):
            axis = uniform()
            for earlier in axes:
                axis = axis - math.fsum(axis * earlier) * earlier
            axes.append(axis / math.sqrt(math.fsum(axis * axis)))
        components.append((optimum, np.array(axes)))
    return components


@dataclass(frozen=True)
class Composition:
    """Ten functions, each around its own optimum, blended by how near those are."""

    functions: Sequence[Function]
    stretches: Sequence[float]  # lambda
    reaches: Sequence[float] = (1.0,) * COMPONENTS  # sigma

    def __call__(self, x: Vector) -> float:
        exponents, heights = [], []
        for index, (optimum, rotation) in enumerate(landscape(len(x))):
            function, matrix = self.functions[index], rotation / self.stretches[index]
            scale = 2000 / function(np.full(len(x), HALF_WIDTH) @ matrix)
            heights.append(scale * function((x - optimum) @ matrix) + 100 * index)
            exponents.append(np.sum((x - optimum) ** 2) / (-2 * len(x) * self.reaches[index] ** 2))
        # Weights relative to the largest, which cannot all underflow.
        largest = np.max(exponents)
        below = np.array(exponents) - largest
        weights = np.where(below == 0, 1, np.exp(below) * (1 - np.exp(10 * largest)))
        return np.sum(weights * np.array(heights)) / np.sum(weights)


def _pairs(*items: object) -> list:
    return [item for item in items for _ in range(2)]


_MIXED = _pairs(rastrigin, weierstrass, griewank, ackley, sphere)
_MIXED_STRETCHES = _pairs(1 / 5, 10, 5 / 100, 5 / 32, 5 / 100)
_GROWING = [(index + 1) / 10 for index in range(COMPONENTS)]

COMPOSITIONS = (
    Composition([sphere] * COMPONENTS, [5 / 100] * COMPONENTS),
    Composition([griewank] * COMPONENTS, [5 / 100] * COMPONENTS),
    Composition([rastrigin] * COMPONENTS, [1] * COMPONENTS),
    Composition(
        _pairs(ackley, rastrigin, weierstrass, griewank, sphere),
        _pairs(5 / 32, 1, 10, 5 / 100, 5 / 100),
    ),
    Composition(_MIXED, _MIXED_STRETCHES),
    Composition(_MIXED, np.multiply(_MIXED_STRETCHES, _GROWING).tolist(), _GROWING),
)
