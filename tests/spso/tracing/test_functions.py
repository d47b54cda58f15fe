"""NumPy and Python as people write them, against the same functions on real arrays."""

# ruff: noqa: F401 - the expressions below use these names
import copy
import math
from functools import partial, reduce
from math import exp, hypot

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from numpy import cos, zeros
from numpy.linalg import norm

from spso.problem import Problem
from tests.support.battery import STRUCTURES, random_entry

RNG = np.random.default_rng(0)
A, B, W = RNG.normal(size=(4, 6)), RNG.normal(size=(3, 5)), RNG.uniform(1, 2, 6)
GRID = np.linspace(-1, 1.5, 9)

ARRAYS = """
    x.reshape(2, 3).sum(axis=0)
    np.sum(x.reshape(2, 3), 1, keepdims=True)
    x.reshape(3, -1).T.prod(axis=-1)
    np.mean(A * x, axis=1)
    (A * x).mean(0) + (A * x).mean()
    (A - x).min(axis=0) + np.amax(A + x, axis=(0, 1)) + x.max(initial=0.5)
    np.var(A * x, axis=1, ddof=1) + x.std()
    (A * x).cumsum(axis=0) + np.cumsum(A * x, 1)
    np.cumprod(x.reshape(2, 3))
    np.diff(A * x, axis=0)
    np.diff(x, 2, prepend=0, append=x[:2])
    A @ x + np.dot(A, x) + A.dot(x) + x @ A.T + x.dot(A.T)
    x.reshape(2, 3) @ B + np.dot(x.reshape(2, 3), B)
    x.reshape(2, 3, 1) @ x.reshape(2, 1, 3)
    np.inner(x, W) + np.vdot(x, x) + np.vecdot(x, W) + np.dot(2, x)
    np.outer(x, W) + np.subtract.outer(x, x) + np.trace(np.outer(x, x))
    np.einsum("ij,j", A, x) + np.einsum("i,i->", x, x) + np.einsum("ij,kj->ki", A, A * x)
    np.convolve(x, [1, 2, 4]) + np.convolve(x[:2], GRID, "valid")
    np.convolve(x, W[:4], "same") + np.convolve(W[:3], x, "same") + np.sinc(np.maximum(x, 0))
    np.divide(1, x, out=np.zeros_like(x), where=x > 0) + np.sqrt(x, where=x > 1, out=np.ones(6))
    np.cross(x[:3], x[3:])
    [norm(x), norm(x, 1), norm(x, np.inf), norm(x, 3), norm(x, 0), np.linalg.norm(A * x, "fro")]
    np.linalg.norm(A - x, axis=1)
    np.linalg.norm([x[0] - 1, x[1]])
    np.polyval(x, GRID) + np.polyval([1, 2, 3], x[0]) + np.polyval(x[:1], GRID)
    np.polynomial.polynomial.polyval(GRID, x)
    np.poly1d([1, 2, 3])(x)
    np.concatenate([x[4:], [1.5], x[:2] ** 2])
    np.stack([x, W, x * x], axis=1)
    np.vstack([x, W]) + np.column_stack([x, x]).T + np.hstack([x[0], 2, x[2:]])
    np.append(x, 1) + np.insert(x, 2, x[0]) + np.r_[x, 3]
    np.roll(x, 1) * np.flip(x) + x[::-1] + x[[0, 0, 5, 1, 2, -1]] + np.tile(x[:2], 3)
    np.pad(x, 1) + np.pad(x, (2, 0), "edge") + np.pad(x, 1, constant_values=2)
    np.diag(x) + np.triu(np.outer(x, x), 1)
    np.split(x, 2)[1] + np.delete(x, [0, 1, 3]) + x.take([1, 2, 3])
    x[W > 1.5]
    x[:, None] - x[np.newaxis, :]
    GRID[:, None] ** np.arange(6) @ x
    x[0] ** np.arange(4)
    np.clip(x, -0.5, 1) + x.clip(0) + np.clip(W, x, None) + x.clip(max=0.1)
    np.round(x, 1) + x.round() + np.round(100 * x, -1) + round(x[0]) + round(x[1], 2)
    (x > 0) * 2.0 + (x > 0).astype(float) + (3 * x).astype(int) + np.sum(x > 0)
    ((x > 0) + (x > 1)) * 1.0 + ((x > 0) ^ (x > 1)) + np.logical_and(x > 0, W > 1.5)
    np.any(x > 1.5) + 2.0 * (x < 1.8).all() + np.count_nonzero(x > 0)
    any(v > 1.5 for v in x) + 2.0 * all(x < 1.8)
    np.select([x < -1, x < 1], [x * x, -x], 7) + np.isclose(x, 0, atol=0.5)
    np.nan_to_num(np.sqrt(x), nan=3) + np.nansum(np.log(x))
    np.average(x, weights=W) + np.average(A * x, axis=1, weights=W) + np.ptp(x)
    np.trapezoid(x * x, W) + np.trapezoid(A * x, dx=0.1)
    np.interp(x, GRID, GRID**2) + np.interp(0.3, GRID[:6], x)
    np.linspace(x[0], x[1], 5) + np.full(5, x[2]) + np.full_like(GRID[:5], x[3])
    np.zeros_like(x) + np.ones_like(x) * x[0] + np.array(x, ndmin=2)
    np.apply_along_axis(lambda row: row @ row, 1, A * x)
    np.add.reduce(x) + np.maximum.reduce([x, W, -x]) + np.multiply.accumulate(x)
    x % 0.7 + x // 0.3 + divmod(x, 2)[1] + 2**x + W**x + abs(-x) + +x
    np.array([[x[0], 1], [0, x[1]]]) @ np.array([x[2], 2], dtype=float)
    np.exp(np.asarray([x[0], x[1]], dtype=np.float64)) + np.exp([x[2], 1.0])
    np.sum([x[0], x[1] ** 2]) + np.max([x[0], 0]) + np.mean(list(x)) + np.prod(tuple(x))
    np.fromiter((v * v for v in x), float) + np.array(x.tolist()) + x.flatten() + copy.deepcopy(x)
    float(x[0]) + np.float64(x[1]) + np.float32(x[2]) + x[3].item() + x[:1].item()
    sum(x**2) + sum(v for v in x) + sum([x, W]) + reduce(lambda a, b: a * b, x)
    min(x) + max(x[0], 0) + min(x[0], x[1], 0.5) + max(abs(v) for v in x) + max(1, 2)
    max(0.25, np.sqrt(x[0]))
    math.sin(x[0]) + math.atan2(x[1], x[2]) + math.log(3 + x[0]) + math.log(3 + x[1], 10)
    math.pow(x[0], 2) + math.fabs(x[1]) + math.floor(x[2]) + math.hypot(*x[:3]) + pow(x[0], 3)
    math.fsum(v for v in x) + math.prod(x) + math.dist(x, W) + math.gamma(3.5) * math.pi
    exp(x[0]) + hypot(x[1], x[2]) + cos([x[0], x[1]]) + zeros(2)
    len(x) + x.size + x.shape[0] + x.ndim + np.size(x) + isinstance(x, np.ndarray) * x
    isinstance(x[0], float) + np.isscalar(x[0]) + isinstance(2.0, (int, float)) * x
    np.finfo(float).eps + np.finfo(np.float32).eps * x + np.linalg.inv(np.eye(6) * 2) @ x
    x[np.argsort(np.array([3.0, 1.0, 2.0]))] + np.vectorize(lambda v: v * v)(x[:3])
    scipy.optimize.rosen(x)
    scipy.special.expit(x)
"""


def assert_same(fun, variables=6):
    x = np.random.default_rng(1).uniform(-2, 2, (8, variables)).astype(np.float32)
    got = Problem(fun, [(-2, 2)] * variables).evaluate(x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(got, [fun(point.astype(float)) for point in x], 2e-4, 2e-4)


@pytest.mark.parametrize("text", [line.strip() for line in ARRAYS.strip().splitlines()])
def test_expression(text):
    function = eval(f"lambda x: {text}")

    def weighted(x):
        result = np.asarray(function(x))
        return np.sum(result * np.linspace(1, 2, result.size).reshape(result.shape)) + result.ndim

    assert_same(weighted)


def fills_arrays(x):
    z, m = np.zeros(3), np.eye(2) * 2
    z[0] = x[0]
    z[1:] += x[1:3]
    m[0, 1] = x[3]
    m[1] *= x[4]
    e = np.empty(2, dtype=np.float32)
    e.fill(x[5])
    return z @ z + np.sum(m @ m) + e[1]


def writes_through_views(x):
    kept, z = x.copy(), np.ones((2, 3))
    row, same = z[0], z
    row *= x[:3]
    z.T[2] -= 1
    z += x[5]
    x[1:3] = 0
    x -= 1
    return np.sum(same * W.reshape(2, 3)) + x @ kept


def keeps_scalars_immutable(x):
    total = first = x[0]
    total += x[1]
    return total * first * x[0]


def assigns_by_mask(x):
    y = x * 2
    y[y < 0] = 0.25
    np.multiply(y, W, out=y)
    return y.sum()


def adds_to_an_outer_array(x):
    y = W.copy()
    y += x
    return y @ y


def imports_inside(x):
    import math as inner
    from math import sqrt

    import numpy

    return inner.cos(x[0]) + sqrt(3 + x[1]) + numpy.array([x[2], 1.0], float).sum()


def has_a_default(x, root=math.sqrt):
    print(f"at {x[0]:.3f}", x)
    return root(5 + x[0])


def with_a_closure():
    from math import tanh

    def helper(v):
        return tanh(v)

    return lambda x: helper(x[0])


class Model:
    scale = 3

    def __call__(self, x, power=2):
        return math.exp(x[0]) * self.scale + self.part(x) ** power

    def part(self, x):
        return max(x[1], x[2])


@pytest.mark.parametrize(
    "fun",
    [
        fills_arrays,
        writes_through_views,
        keeps_scalars_immutable,
        assigns_by_mask,
        adds_to_an_outer_array,
        imports_inside,
        has_a_default,
        with_a_closure(),
        Model(),
        Model().part,
        partial(Model(), power=3),
        np.linalg.norm,
        np.sum,
        sum,
        scipy.optimize.rosen,
    ],
)
def test_function(fun):
    assert_same(fun)


def assert_close_to_float64(entry):
    x = entry.points(24)[::2]
    for data, settings in zip(entry.changes, entry.datasets, strict=True):
        exact = [entry.fun(point.astype(float), **data) for point in x]
        np.testing.assert_allclose(entry.expected(x, settings)["value"], exact, 1e-4, 1e-4)


@pytest.mark.parametrize("name", STRUCTURES)
def test_battery(name):
    assert_close_to_float64(STRUCTURES[name])


@pytest.mark.parametrize("seed", range(120))
def test_random_expression(seed):
    assert_close_to_float64(random_entry(seed, size=8 + seed // 4))
