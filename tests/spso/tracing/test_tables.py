"""Run-time data: new values give the true answer, or the run is refused with the reason."""

import numpy as np
import pytest

from spso.problem import Problem
from spso.support.errors import Error

X = np.array([0.5, -1.25])


def table(rows):
    rng = np.random.default_rng(rows)
    return {"t": rng.uniform(1, 2, rows), "y": rng.uniform(1, 2, rows)}


def fit(fun=lambda x, t, y: np.sum(x[0] * t - y), rows=12, **options):
    return Problem(fun, [(-2, 2)] * 2, data=table(rows), **options)


@pytest.mark.parametrize(
    "fun",
    [
        lambda x, t, y: np.mean((x[0] * t - y) ** 2),
        lambda x, t, y: np.std(x[0] * t - y, ddof=1),
        lambda x, t, y: np.trapezoid(x[0] * y, t) + y[-1] * t[0],
        lambda x, t, y: np.sum((np.zeros_like(t) + x[1] * t)[2:-1] * y[3:]),
        lambda x, t, y: sum(x[0] * a - b for a, b in zip(t, y, strict=True)),
        lambda x, t, y: sum(x[0] * t * y) + max(t),
        lambda x, t, y: np.sum(np.outer(t, x) - y[:, None]),
    ],
)
@pytest.mark.parametrize("rows", [4, 13, 256])
def test_rows_may_change(fun, rows):
    assert fit(fun).evaluate([X], table(rows)) == pytest.approx(fun(X, **table(rows)), 1e-5, 1e-5)


@pytest.mark.parametrize(
    ("fun", "reason"),
    [
        (lambda x, t, y: np.sum(x[0] * t - y) / len(y), r"test_tables.py:\d+ takes that length"),
        (lambda x, t, y: np.sum(x[0] * t - y) * (t.size > 5), "takes that length"),
        (lambda x, t, y: np.sum(x[0] * t - y) / y.shape[0], "takes that length"),
        (lambda x, t, y: np.sum((x[0] * t - y)[:20]), "more than the lengths"),
        (lambda x, t, y: np.sum((x[0] * t - y)[-5:]), "more than the lengths"),
        (lambda x, t, y: np.sum((x[0] * t - y)[::2]), "more than the lengths"),
        (lambda x, t, y: sum(i * v for i, v in enumerate(x[0] * t - y)), "more than the lengths"),
        (lambda x, t, y: np.arange(12) @ (x[0] * t - y), "cannot be traced with more rows"),
        (lambda x, t, y: x[0] * t[-1] - y[0], "one by one"),
    ],
)
def test_rows_that_shape_the_graph_may_not(fun, reason):
    problem, other = fit(fun), {name: 2 * value for name, value in table(12).items()}
    assert problem.evaluate([X], other) == pytest.approx(fun(X, **other), 1e-5)
    with pytest.raises(Error, match=reason):
        problem.evaluate([X], table(11))


def test_capacity():
    assert [fit(rows=n).graph.fields[0].capacity for n in (12, 1000, 5000)] == [256, 2048, 8192]
    assert np.isfinite(fit(capacity=300).evaluate([X], table(300)))
    assert np.isfinite(fit(capacity=12).evaluate([X], table(5)))
    with pytest.raises(Error, match="room for 256; make the Problem with capacity=257"):
        fit().evaluate([X], table(257))
    with pytest.raises(Error, match="less than the 12 rows"):
        fit(capacity=11)
    with pytest.raises(Error, match="limit is 8,192 rows"):
        fit(rows=8193)


def test_rows_that_are_read_must_exist():
    problem = fit(lambda x, t, y: np.sum(np.diff(x[0] * t * y)) + t[4])
    assert np.isfinite(problem.evaluate([X], table(5)))
    with pytest.raises(Error, match="needs at least 5"):
        problem.evaluate([X], table(4))


def test_only_data_that_meet_row_by_row_share_a_length():
    apart = fit(lambda x, t, y: np.sum(x[0] * t) + np.sum(y))
    assert apart.evaluate([X], {"t": [1, 2], "y": [1, 1, 1]}) == 4.5
    with pytest.raises(Error, match="'t' has 12 rows and 'y' has 3"):
        fit().evaluate([X], {"y": [1, 2, 3]})


def test_partial_data_is_for_one_run_only():
    data = table(12)
    problem = Problem(lambda x, t, y: np.sum(x[0] * t - y), [(0, 1)] * 2, data=data)
    before = problem.evaluate([X])
    assert problem.evaluate([X], {"y": data["y"] + 1}) == pytest.approx(before - 12)
    data["t"][:] = 0
    assert problem.evaluate([X]) == before


@pytest.mark.parametrize(
    ("shape", "other"), [((5, 2), (9, 2)), ((2, 40), (2, 7)), ((6, 2, 2), (3, 2, 2))]
)
def test_arrays_of_more_axes(shape, other):
    def fun(x, a):
        first, second = np.moveaxis(a, 0 if shape[0] == 2 else -1, 0)
        return np.sum(x[0] * first + second**2)

    problem = Problem(fun, [(0, 1)] * 2, data={"a": np.ones(shape)})
    a = np.random.default_rng(0).uniform(1, 2, other)
    assert problem.evaluate([X], {"a": a}) == pytest.approx(fun(X, a), 1e-5)
    with pytest.raises(Error, match="only its number of rows"):
        problem.evaluate([X], {"a": np.ones((3, 3))})


def test_a_small_array_that_is_indexed_becomes_scalars():
    problem = Problem(lambda x, m: x[0] * m[1, 0] + m[0, 2], [(0, 1)], data={"m": np.ones((2, 3))})
    assert problem.graph.fields[0].rows is None
    assert problem.evaluate([[10]], {"m": [[1, 2, 3], [4, 5, 6]]}) == 43


def test_a_mask_is_data_too():
    options = {"data": {"y": [1, 2, 4], "use": [True, False, True]}}
    problem = Problem(lambda x, y, use: np.sum(np.where(~use, 0, x[0] * y)), [(0, 1)], **options)
    assert problem.evaluate([[1]]) == 5
    assert problem.evaluate([[1]], {"use": [False, True, True]}) == 6


def test_data_that_python_itself_needs_is_fixed():
    def fun(x, count, y, scale):
        return scale * sum(x[0] ** k for k in range(count)) + np.median(y)

    problem = Problem(fun, [(0, 1)], args=(3, [1, 7, 9], 1))
    assert problem.evaluate([[2]], {"scale": 10, "count": 3}) == 77
    for data in {"count": 4}, {"y": [1, 2, 3]}:
        with pytest.raises(
            Error, match=r"cannot change, since .*test_tables.py:\d+ needs its value"
        ):
            problem.evaluate([[2]], data)


@pytest.mark.parametrize(
    ("y", "advice"),
    [([], "empty"), (["1", "a"], "real numbers"), ([1, None], "missing"), ([1e50], "its units")],
)
def test_bad_values(y, advice):
    with pytest.raises(Error, match=advice):
        fit().evaluate([X], {"y": y})
