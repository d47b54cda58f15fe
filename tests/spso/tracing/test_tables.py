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
        lambda x, t, y: np.sum(x[0] * t - y) / len(y) + x[1] / y.shape[0] * (t.size > 5),
        lambda x, t, y: sum(i * v for i, v in enumerate(x[0] * t - y)),
        lambda x, t, y: np.sum(x[0] * y) / len(t) + np.mean(np.concatenate([x[1] * t, x[0] - y])),
        lambda x, t, y: np.linspace(0, x[0], len(y)) @ y + np.mean(t * x[1]),
        lambda x, t, y: np.sum((x[0] * np.gradient(t, y.cumsum()) - np.median(y)) ** 2),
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
        (
            lambda x, t, y: np.sum((x[0] * t - y)[: len(y) // 2 * 2]),
            r"tables.py:\d+ takes that len",
        ),
        (lambda x, t, y: np.sum(x[0] * t - y) if t.size > 5 else 0, "takes that length"),
        (lambda x, t, y: np.sum(x[0] * t - y) / len(np.zeros(len(y))), "takes that length"),
        (lambda x, t, y: np.sum((x[0] * t - y)[:20]), "more than the lengths"),
        (lambda x, t, y: np.sum((x[0] * t - y)[-5:]), "more than the lengths"),
        (lambda x, t, y: np.sum((x[0] * t - y)[::2]), "more than the lengths"),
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
    rooms = [fit(rows=n).graph.fields[0].capacity for n in (12, 1000, 5000, 9000)]
    assert rooms == [256, 2048, 8192, 9216]
    assert np.isfinite(fit(capacity=300).evaluate([X], table(300)))
    assert np.isfinite(fit(capacity=12).evaluate([X], table(5)))
    with pytest.raises(Error, match="room for 256; make the Problem with capacity=257"):
        fit().evaluate([X], table(257))
    with pytest.raises(Error, match="less than the 12 rows"):
        fit(capacity=11)
    with pytest.raises(Error, match="limit is 65,536 rows"):
        fit(rows=65537)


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


def powers(x, count, y, scale):
    return scale * sum(x[0] ** k for k in range(count)) + np.median(y)


def test_an_argument_that_python_itself_needs_is_fixed():
    problem = Problem(powers, [(0, 1)], args=(3, [1, 7, 9], 1))
    assert problem.evaluate([[2]], {"scale": 10, "count": 3, "y": [1, 2, 3]}) == 72
    with pytest.raises(Error, match=r"cannot change, since .*tables.py:\d+ needs its value"):
        problem.evaluate([[2]], {"count": 4})


def test_data_never_becomes_a_constant():
    with pytest.raises(Error, match=r"tables.py:\d+: 'count' is run-time data, .* give it in args"):
        Problem(powers, [(0, 1)], data={"count": 3, "y": [1, 7, 9], "scale": 1})


def test_placeholders_too_short_to_be_read_do_not_pass_for_any_rows():
    problem = Problem(lambda x, y: np.sum(np.diff(x[0] * y, 2)), [(0, 1)], data={"y": [0.0, 0.0]})
    with pytest.raises(Error, match="keep that shape"):
        problem.evaluate([[1]], {"y": [0, 0, 1, 0, 0]})


def test_rows_too_few_for_the_same_function_are_refused():
    def smoothed(x, y):
        return np.sum(np.convolve(x[0] * y, np.arange(6.0), "valid"))

    problem = Problem(smoothed, [(0, 1)], data={"y": np.ones(20)})
    with pytest.raises(Error, match="needs at least"):
        problem.evaluate([[1]], {"y": np.ones(4)})


def test_a_mask_of_data_may_change_while_it_keeps_as_many():
    problem = Problem(lambda x, y: np.sum(x[0] * y[y > 0]), [(0, 1)], data={"y": [1, -2, 3, 4]})
    assert problem.evaluate([[1]], {"y": [5, 6, -7, 8]}) == 19
    with pytest.raises(Error, match="gives 2 values, but the objective was traced for 3"):
        problem.evaluate([[1]], {"y": [5, -6, -7, 8]})


@pytest.mark.parametrize(
    "elapsed", [lambda t: t - t[0], lambda t: t - t.mean(), lambda t: np.diff(t, prepend=t[0])]
)
def test_what_depends_on_data_alone_is_worked_out_in_float64(elapsed):
    stamps = {"t": 1.7e18 + 2.5e8 * np.arange(9) ** 2}
    problem = Problem(lambda x, t: x[0] * np.max(x[0] * elapsed(t)), [(0, 1)], data=stamps)
    for t in stamps["t"], 1.8e18 + 1e9 * np.arange(30):
        assert problem.evaluate([[1]], {"t": t}) == pytest.approx(elapsed(t).max(), 1e-6)


def test_without_precompute_the_chip_gets_the_data_as_it_is():
    def fun(x, t):
        return np.sum(x[0] * (t - t[0]))

    problem = Problem(fun, [(0, 1)], data={"t": [1, 2, 4]}, precompute=False)
    assert [field.name for field in problem.graph.fields] == ["t"]
    assert problem.evaluate([[2]], {"t": [1, 3]}) == 4
    with pytest.raises(Error, match=r"np\.median of values"):
        Problem(lambda x, t: x[0] * np.median(t), [(0, 1)], data={"t": [1, 2, 4]}, precompute=False)


@pytest.mark.parametrize(
    ("y", "advice"),
    [
        ([], "empty"),
        (["1", "a"], "real numbers"),
        ([1, None], "missing"),
        ([1e50] * 12, "its units"),
    ],
)
def test_bad_values(y, advice):
    with pytest.raises(Error, match=advice):
        fit().evaluate([X], {"y": y})
