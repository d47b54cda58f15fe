"""Where Python, NumPy and pandas mean something subtle, the trace means the same or is refused."""

import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import spso

BOX = [(-2, 2)] * 4
POINTS = np.random.default_rng(5).uniform(-2, 2, (60, 4)).astype(np.float32)


def assert_same(fun, *args, **data):
    found = spso.Problem(fun, BOX, args=args, data=data).evaluate(POINTS)
    with np.errstate(all="ignore"):
        exact = [fun(x.astype(float), *args, **data) for x in POINTS]
    np.testing.assert_allclose(found, exact, 1e-4, 1e-4)


def without_source(text, **names):
    names |= {"np": np, "math": math}
    exec(compile(text, "<typed>", "exec"), names)
    return names["fun"]


ORIGIN, BUFFER, MODEL = np.zeros(2), np.zeros(4), SimpleNamespace(state=np.ones(2))


def advance(place, step):
    place += step


def through_a_helper(x):
    place = ORIGIN + 1
    advance(place, x[:2])
    advance(place[::-1], x[2:])
    return place @ [1, 3]


def through_out(x):
    np.square(x, out=BUFFER)
    np.add(BUFFER, x, BUFFER)
    np.cumsum(BUFFER * 1, out=BUFFER)
    return BUFFER.sum()


def in_an_object(x):
    MODEL.state[:] = 1
    alias = MODEL.state
    MODEL.state *= x[:2]
    return alias.sum()


@pytest.mark.parametrize("fun", [through_a_helper, through_out, in_an_object])
def test_an_update_in_place_reaches_every_name(fun):
    assert_same(fun)


@pytest.mark.parametrize(
    "fun",
    [
        lambda x: np.sum(np.diff(x > 0)),
        lambda x: (float(x[0]) > 0) + (float(x[1]) > 0) + 3 * ((x[2] > 0) + (x[3] > 0)),
        lambda x: (x[0].item() > 0) - (math.sin(x[1]) > 0) + ~(float(x[2]) > 0),
        lambda x: 1.0 * ((x > 0) @ (x > 1)) + sum(x > 0) + np.cumsum(x > 0)[-1],
        lambda x: 1.0 * (x[0] > 0 and x[1]) + (x[2] > 0 or 5) + (not x[3] > 0) + bool(x[0] > 1),
    ],
)
@pytest.mark.filterwarnings("ignore:Bitwise inversion")
def test_truths_add_up_as_they_really_do(fun):
    assert_same(fun)


def test_a_handler_runs_even_where_no_sample_falls():
    def fun(x):
        try:
            return math.sqrt(abs(x[0] - 0.7) - 1e-4)
        except ValueError:
            return -5

    assert spso.Problem(fun, BOX).evaluate([[0.7, 0, 0, 0]]) == -5


def test_other_exceptions_as_branches():
    def fun(x):
        try:
            with np.errstate(invalid="raise"):
                total = np.log(x[0]) + [1, 2][int(x[1] + 1)] + 1 / float(math.floor(x[2]))
        except FloatingPointError:
            return 7
        except (IndexError, ZeroDivisionError) as error:
            total = 8 + isinstance(error, IndexError)
        return total

    assert_same(fun)


@pytest.mark.parametrize(
    "text",
    [
        "def fun(x):\n try: return math.sqrt(x[0] + 1.99)\n except ValueError: return 0",
        "def fun(x):\n np.square(x, out=buffer)\n return buffer.sum()",
        "def fun(x):\n z = narrow.copy()\n alias = z\n z += x\n return alias.sum()",
    ],
)
def test_without_source_they_are_refused(text):
    fun = without_source(text, buffer=np.zeros(4), narrow=np.zeros(4, np.float32))
    with pytest.raises(spso.Error, match="without its source"):
        spso.Problem(fun, BOX)


def test_a_constraint_is_checked_where_it_is_met_and_where_another_is_worse():
    def off_by_a_little(x):
        return x[0] - 9 + (1e-3 if type(x) is np.ndarray else 0)

    with pytest.raises(spso.Error, match="constraint 2 is"):
        spso.Problem(np.sum, BOX, constraints=[lambda x: x[1] + 5, off_by_a_little])


def test_annotations_may_use_names_that_only_a_type_checker_has():
    def fun(x: Unknown, gain: Unknown) -> Unknown:  # noqa: F821
        def inner(value: Unknown) -> Unknown:  # noqa: F821
            return gain * value if value > 0 else 0

        return inner(x[0])

    assert_same(fun, 2.0)


def test_the_corners_are_checked():
    seen = []
    spso.Problem(lambda x: seen.append(x) or np.sum(x), BOX)
    corners = {tuple(x) for x in seen if (abs(x) == 2).all()}
    assert len(seen) > 100
    assert len(corners) == 16


def test_a_result_is_checked_against_the_function_itself():
    def fun(x):
        is_real = type(x) is np.ndarray
        return (x[0] - 0.3) ** 2 + (is_real and abs(x[0] - 0.3) < 1e-3)

    result = spso.minimize(fun, [(-2, 2)], iterations=60)
    assert not result.success
    assert "as traced" in result.message


def test_a_function_whose_constants_have_changed_since_has_no_say():
    problems = [spso.Problem(lambda x: (x[0] - centre) ** 2, [(0, 9)]) for centre in (1, 5)]  # noqa: B023
    result = spso.Design(problems[0]).run(iterations=60)
    assert result.success
    assert result.x == pytest.approx(1, 1e-3)


class Recorder:
    last = None

    def __init__(self):
        self.history, self.by_call, self.buffer = [], {}, np.zeros(4)

    def __call__(self, x):
        global LAST
        LAST = Recorder.last = value = np.sum(x**2)
        self.history.append((x, value))
        self.by_call[len(self.history)] = value
        self.buffer[:] = x
        if FAILS:
            math.gamma(x[0] + 3)
        return value


@pytest.mark.parametrize("fails", [False, True])
def test_tracing_leaves_nothing_in_the_users_state(fails, monkeypatch):
    monkeypatch.setitem(globals(), "FAILS", fails)
    recorder = Recorder()
    try:
        spso.Problem(recorder, BOX)
    except spso.Error:
        assert fails
    kept = [LAST, Recorder.last, *recorder.by_call.values(), *sum(recorder.history, ())]
    assert {type(value) for value in kept} == {np.float64, np.ndarray}
    assert np.isfinite(recorder.buffer).all()


FAILS = False
TABLE = pd.DataFrame({"t": np.linspace(0, 4, 9), "y": np.cos(np.arange(9))}, index=range(20, 2, -2))
GAPS = TABLE.y.where(TABLE.y > -0.9)


@pytest.mark.parametrize(
    "fun",
    [
        lambda x, t, y: ((y - x[0] * np.exp(-t * x[1])) ** 2).sum(),
        lambda x, t, y: np.sum(abs(t * x[0] + y) ** 2) + (x[1] / (1 + t)).mean(),
        lambda x, t, y: (y - x[0] * t).std() + np.std(y - x[0] * t) + (x[1] * t).var(),
        lambda x, t, y: (y * x[0]).abs().max() + (y * x[1]).diff().pow(2).sum() + np.min(t * x[2]),
        lambda x, t, y: (y.iloc[0] + x[0] * t).iloc[2:].sum() + (x[0] * y).values[-1],
        lambda x, t, y: np.log(x[0] + t).sum() + (t > x[1]).mean() + (y * x[2]).clip(0, 1).sum(),
    ],
)
@pytest.mark.parametrize("y", [TABLE.y, GAPS], ids=["whole", "gaps"])
def test_a_series_keeps_pandas_meaning(fun, y):
    assert_same(fun, t=TABLE.t, y=y)
    assert_same(lambda x, table: fun(x, table.t, table.y), TABLE.assign(y=y))


@pytest.mark.parametrize(
    ("fun", "data", "cause"),
    [
        (lambda x, d: np.sum(x[0] * d), {"d": TABLE}, "'d' is a DataFrame"),
        (lambda x, m: np.sum(x[0] * m), {"m": np.eye(2).view(np.matrix)}, "'m' is a matrix"),
        (lambda x: (x[:2] - TABLE).sum().sum(), {}, "a whole pandas DataFrame"),
        (lambda x, y: x[0] * y[20], {"y": TABLE.y}, r"a label .* \.iloc"),
        (lambda x, y: (x[0] * y.iloc[1:] - y.iloc[:-1]).sum(), {"y": TABLE.y}, "alignment"),
        (lambda x, y: (x[0] * y).rolling(2).mean().sum(), {"y": TABLE.y}, "Series.rolling"),
    ],
)
def test_or_is_refused_by_name(fun, data, cause):
    with pytest.raises(spso.Error, match=cause):
        spso.Problem(fun, BOX, data=data)


def test_new_series_must_be_aligned():
    problem = spso.Problem(lambda x, t, y: (x[0] * t - y).sum(), BOX, data=dict(TABLE.items()))
    fewer = dict(TABLE.iloc[:5].items())
    assert problem.evaluate([[1, 0, 0, 0]], fewer) == pytest.approx((fewer["t"] - fewer["y"]).sum())
    with pytest.raises(spso.Error, match="different pandas indexes"):
        problem.evaluate(POINTS, {"t": TABLE.t, "y": TABLE.y[::-1]})
