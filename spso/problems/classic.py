"""The test functions of the two papers, written as any objective is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


def paper(x: Vector) -> float:
    """A Rastrigin-like polynomial of the 8th order with nine minima in two variables."""
    q = x * x
    return np.sum(q * (17 / 16 + q * (-15 / 256 + q * (-1 / 256 + q / 4096))))


def sphere(x: Vector) -> float:
    return np.sum(x**2)


def rastrigin(x: Vector) -> float:
    return np.sum(x**2 - 10 * np.cos(2 * np.pi * x) + 10)


def rosenbrock(x: Vector) -> float:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2)


def two_n_minima(x: Vector) -> float:
    return np.sum(x**4 - 16 * x**2 + 5 * x)


def schwefel_2_22(x: Vector) -> float:
    return np.sum(np.abs(x)) + np.prod(np.abs(x))


def schwefel_1_2(x: Vector) -> float:
    return np.sum(np.cumsum(x) ** 2)


def schwefel_2_21(x: Vector) -> float:
    return np.max(np.abs(x))


def step(x: Vector) -> float:
    return np.sum(np.floor(x + 0.5) ** 2)


def quartic(x: Vector) -> float:
    return np.sum(np.arange(1, len(x) + 1) * x**4)


def schwefel_2_26(x: Vector) -> float:
    return -np.sum(x * np.sin(np.sqrt(np.abs(x))))


def ackley(x: Vector) -> float:
    bowl = 20 * (1 - np.exp(-0.2 * np.sqrt(np.mean(x**2))))
    return bowl + (np.e - np.exp(np.mean(np.cos(2 * np.pi * x))))


def griewank(x: Vector) -> float:
    return np.sum(x**2) / 4000 + (1 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1)))))


def _penalty(x: Vector, free: float) -> float:
    return 100 * np.sum(np.maximum(np.abs(x) - free, 0) ** 4)


def penalised_1(x: Vector) -> float:
    y = (x + 1) / 4
    ripple = 10 * np.sin(np.pi * y) ** 2
    inner = ripple[0] + np.sum(y[:-1] ** 2 * (1 + ripple[1:])) + y[-1] ** 2
    return np.pi / len(x) * inner + _penalty(x, 10)


def penalised_2(x: Vector) -> float:
    y = x - 1
    ripple = np.sin(3 * np.pi * y) ** 2
    last = y[-1] ** 2 * (1 + np.sin(2 * np.pi * y[-1]) ** 2)
    return 0.1 * (ripple[0] + np.sum(y[:-1] ** 2 * (1 + ripple[1:])) + last) + _penalty(x, 5)


def weierstrass(x: Vector) -> Any:
    """Each phase is cut to its fraction of a turn, so that the cosine stays in range."""
    k = np.arange(21)
    phases = np.outer(x + 0.5, 3.0**k) % 1
    return np.sum(np.sum(0.5**k * (np.cos(2 * np.pi * phases) + 1), axis=1))
