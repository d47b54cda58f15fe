"""What cannot be traced is refused in one line, at the user's own line, and leaves no trace."""

import builtins
import math
import sys
import threading
from math import exp

import numpy as np
import pytest
import scipy.integrate
import scipy.special
import scipy.stats

from spso.problem import Problem
from spso.spec import limits
from spso.support.errors import Error

BOX = [(0.5, 2)] * 3
OUTER = np.zeros(3)


def refusal(fun, **options):
    with pytest.raises(Error) as caught:
        Problem(fun, BOX, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("y = x[0] if x[0] > 1 else 0", "np.where(condition, a, b)"),
        ("y = x[0] > 0 and x[1] > 0", "&, | and ~"),
        ("y = np.fft.fft(x)[0].real", "np.fft.fft is not supported"),
        ("y = np.subtract.reduce(x)", "np.subtract.reduce is not supported"),
        ("y = np.sum(x, where=x > 1)", "np.sum with where= is not supported"),
        ("y = x[x > 1].sum()", "np.where(mask, values, 0)"),
        ("y = x[: int(x[0])].sum()", "the end of a slice cannot depend on x"),
        ("y = x.argsort()[0]", "np.argsort is not supported"),
        ("y = scipy.special.gamma(x[0])", "scipy.special.gamma is not supported"),
        ("y = math.gamma(x[0])", "math.gamma is not supported"),
        ("y = scipy.stats.norm.pdf(x[0])", "call of scipy's pdf cannot be traced"),
        ("y = scipy.integrate.quad(np.sin, 0, x[0])[0]", "call of scipy's quad cannot be traced"),
        ("y = np.sort(x[0] * np.arange(99))[0]", "at most 64 elements"),
        ("y = np.where(x > 0)[0].sum()", "np.where(condition, a, b)"),
        ("y = OUTER[0] = x[0]", "np.zeros(n)"),
        ("y = x[3]", "IndexError"),
        ("y = missing", "NameError"),
        ("y = math.log(-x[0])", "give an x0"),
        ("y = np.sum(x[0] * np.ones((3000, 1)) * np.ones(3000))", "too large"),
    ],
)
def test_the_line_and_the_remedy_are_named(line, advice):
    names = {"np": np, "math": math, "scipy": scipy, "OUTER": OUTER}
    source = f"def helper(x):\n    {line}\n    return y\ndef fun(x):\n    return helper(x)"
    exec(compile(source, "mine.py", "exec"), names)
    message = refusal(names["fun"])
    assert message.startswith("mine.py:2: ")
    assert advice in message


def test_a_swallowed_refusal_still_counts():
    def fun(x):
        try:
            return math.gamma(x[0])
        except Exception:
            return 1e10

    assert f"{__file__}:{fun.__code__.co_firstlineno + 2}: " in refusal(fun)


@pytest.mark.parametrize(
    ("fun", "advice"),
    [
        (lambda x: x - 1, "3 values, not one; for residuals r, return np.sum(r**2)"),
        (lambda x: None, "returned nothing"),
        (lambda x: (x[0], x), "returned a tuple"),
        (lambda x: (x[0] * 1e-30) * (x[1] * 1e-30) * 1e30 * 1e30, "underflows"),
        (lambda x: "1", "returned a str"),
        (lambda x, y: y, "missing 1 required"),
        (lambda x: np.sum(x[0] * np.arange(limits.ROWS + 1)), "65,536 elements"),
    ],
)
def test_a_wrong_kind_of_function(fun, advice):
    message = refusal(fun)
    assert message.startswith(__file__)
    assert advice in message


def test_a_graph_that_differs_from_the_function_is_refused():
    rng, calls = np.random.default_rng(0), []

    def counts(x):
        calls.append(0)
        return x[0] + 1e-3 * len(calls)

    def tells_types_apart(x):
        return x[0] * (1 if type(x) is np.ndarray else 1.001)

    for fun in lambda x: x[0] + rng.random(), counts, tells_types_apart:
        assert "as traced" in refusal(fun)
    assert "constraint 1 is" in refusal(np.sum, constraints=tells_types_apart)
    assert "rows of a batch" in refusal(lambda x: x[:, 0] - x.mean(), vectorized=True)


def chaotic(x):
    y = np.mean(x / 7) / 3
    for _ in range(300):
        y = 3.99 * y * (1 - y)
    return y


@pytest.mark.parametrize(
    "fun",
    [
        chaotic,
        lambda x: np.floor(np.sum(x[0] * np.full(100, 0.1)) / x[0]),
        lambda x: np.sum(x.astype(np.float32) ** 2),
        lambda x: np.exp(1e4 * x[0]) - np.exp(1e4 * x[1]),
        lambda x: np.exp(-1000 * x @ x),
        lambda x: math.sqrt(x[0] - 1.95),
        lambda x: (float(x[0]) - 1.5) ** 0.5,
    ],
)
def test_awkward_functions_are_not_refused(fun):
    assert Problem(fun, BOX).graph.nodes


def test_limits_on_size(monkeypatch):
    def loop(x):
        y, count = x[0], 0
        while (count := count + 1) <= 1500:
            y = y * (x[2] / 2) + 1
        return y

    assert len(Problem(loop, BOX).graph.nodes) > 3 * sys.getrecursionlimit()
    monkeypatch.setattr(limits, "OPERATIONS", 2999)
    assert "3,001 operations, but the limit is 2,999" in refusal(loop)
    monkeypatch.setattr(limits, "TRACED_STEPS", 1000)
    assert f"{loop.__code__.co_firstlineno + 3}: more than 1,000 steps" in refusal(loop)


def state():
    spaces = globals(), vars(np), vars(math), vars(builtins)
    return [{name: id(value) for name, value in space.items()} for space in spaces], sys.gettrace()


def interrupted(x):
    if type(x) is not np.ndarray:
        raise KeyboardInterrupt
    return exp(x[0])


def test_nothing_stays_patched():
    root = math.sqrt
    Problem(lambda x: np.sum(x), BOX)  # NumPy loads some submodules on first use
    before = state()
    Problem(lambda x: exp(x[0]) + root(max(x)) + np.array([x[0]]).sum(), BOX)
    refusal(lambda x: math.gamma(exp(x[0])))
    with pytest.raises(KeyboardInterrupt):
        Problem(interrupted, BOX)
    assert state() == before
    assert root is math.sqrt


def test_other_threads_see_the_real_functions():
    seen = []

    def bystander():
        seen.append((type(np.zeros(2)), exp(0), max(1, 2), type(float("1")), np.float32(1).dtype))

    def fun(x):
        thread = threading.Thread(target=bystander)
        thread.start()
        thread.join()
        return x[0]

    Problem(fun, BOX)
    assert set(seen) == {(np.ndarray, 1.0, 2, float, np.dtype("f4"))}


def test_threads_can_trace_at_once():
    def fun(x):
        return sum(exp(-k * x[0]) * np.array([x[1], k]).sum() for k in range(30))

    graphs, before = [], state()
    threads = [
        threading.Thread(target=lambda: graphs.append(Problem(fun, BOX).graph)) for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert graphs == [Problem(fun, BOX).graph] * 4
    assert state() == before


def test_helpers_in_other_modules(tmp_path, monkeypatch):
    text = "from math import sin\nfrom numpy import zeros\ndef blank(): return zeros(2)\n"
    (tmp_path / "my_helpers.py").write_text(text + "def wave(v): return min(sin(v), 0.9)\n")
    monkeypatch.syspath_prepend(tmp_path)

    def fun(x):
        import my_helpers

        z = my_helpers.blank()
        z[1] = my_helpers.wave(x[0])
        return z.sum()

    assert Problem(fun, BOX).evaluate([[0.5, 0, 0]]) == pytest.approx(math.sin(0.5))
    assert sys.modules.pop("my_helpers").sin is math.sin
