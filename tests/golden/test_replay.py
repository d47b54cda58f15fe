"""A tape in machine code gives the bits of the same code in NumPy."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import spso
from spso.golden.arithmetic import FUNCTIONS, apply
from spso.golden.evaluate import evaluate
from spso.golden.replay import kernels
from spso.golden.replay.gauge import Gauge
from spso.golden.replay.symbols import UnrecordableError, take
from spso.golden.replay.tape import Tape, padded_copies
from spso.program.reference import Reference
from spso.program.tables import matrices
from spso.spec.binary32 import to_floats, to_words
from spso.spec.operations import Kind, Op
from tests.support import jobs
from tests.support.battery import BATTERY

EDGES = np.float32([0, -0.0, 1, -1, 0.3, 2.5, 1e-45, -1e-39, 3e38, np.inf, -np.inf, np.nan])


@contextmanager
def replaying(always):
    """Everything that can be, or nothing. It yields a list of the tapes that are bound."""
    tapes, bound = [], Tape.bound
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Gauge, "is_due", always)
        patch.setattr(Tape, "bound", lambda tape, arrays: tapes.append(tape) or bound(tape, arrays))
        yield tapes
    assert bool(tapes) == always


def played(function, *values):
    arrays = padded_copies(dict(enumerate(values)))
    Tape(lambda symbols: {"result": function(*symbols.values())}, arrays).bound(arrays)()
    return arrays["result"]


def assert_same(found, due):
    """Bit for bit, but for those of a NaN."""
    assert (found.dtype, found.shape) == (due.dtype, due.shape)
    np.testing.assert_array_equal(found, due)
    np.testing.assert_array_equal(np.signbit(found) & (found == 0), np.signbit(due) & (due == 0))


@pytest.mark.parametrize("op", Op)
def test_every_operation_on_awkward_and_random_numbers(op):
    random, count = np.random.default_rng(0), len(op.operands)
    edges = np.reshape(np.meshgrid(*[EDGES] * count), (count, -1))
    patterns = to_floats(random.integers(0, 2**32, (count, 50_001)))
    values = np.hstack([edges, patterns, random.normal(0, 20, (count, 50_000)).astype(np.float32)])
    operands = [v if k is Kind.FLOAT else v > 0 for v, k in zip(values, op.operands, strict=True)]
    assert_same(played(FUNCTIONS[op], *operands), apply(op, *operands))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, n: a * a[..., :1] - a[:, :1] + a[0],
        lambda a, n: a[::-1, ..., ::2].reshape(-1)[1:] + 1,
        lambda a, n: np.concatenate([a[:1], a[2:2], np.stack([a[1], -a[0]])]),
        lambda a, n: np.ldexp(a, (n * 9).astype(np.int32)),
        lambda a, n: (n >> 3).argmin(-1, keepdims=True) * n,
        lambda a, n: take(a, n[0, 0]),
        lambda a, n: take(a[..., :1], n[0, 0, :1]),
        lambda a, n: take(np.uint8([7, 200, 9]), n) * (a < 0),
        lambda a, n: (n.astype(np.uint32) >> 5).astype(np.float32),
        lambda a, n: np.add.accumulate(a[0], axis=0) * np.multiply.reduce(a[1], axis=0),
    ],
)
@pytest.mark.parametrize("last", [1, 3, 16, 37])
def test_views_broadcasts_and_types_mean_what_they_do_in_numpy(function, last):
    random = np.random.default_rng(last)
    a = random.normal(size=(3, 4, last)).astype(np.float32)
    n = random.integers(-20, 20, a.shape)
    with np.errstate(over="ignore"):
        assert_same(played(function, a, n), function(a, n))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a if a[0] else -a,
        lambda a: np.asarray(a),
        lambda a: a[a > 0],
        lambda a: np.sin(a),
        lambda a: np.sort(a),
        lambda a: np.add(a, a, out=a),
        lambda a: a.view(np.int32) << 32,
    ],
)
def test_what_a_tape_could_not_repeat_is_refused(function):
    with pytest.raises(UnrecordableError):
        played(function, EDGES)


def branching(x):
    a, b, history = x[0], x[1], [x[2], x[0]]
    for n in range(9):
        a, b = np.minimum(a, b) - abs(history[-2]), np.maximum(-a, b * x[2])
        if (a < b and a != x[0]) or b <= 0.1 * n:
            b = b / a
        history.append(a + b)
    return 1 / a + b


def assert_same_in_both_precisions(keywords, points):
    found = []
    for always in False, True:
        problem = spso.Problem(**keywords, check=False)
        with replaying(always):
            reference = Reference(problem.program, matrices(problem.tables, problem.data))
            found.append([problem.evaluate(points), reference(points)["value"]])
    np.testing.assert_array_equal(to_words(found[1][0]), to_words(found[0][0]))
    np.testing.assert_array_equal(found[1][1], found[0][1])


def test_a_loop_with_branches_on_awkward_numbers():
    edges = np.reshape(np.meshgrid(EDGES, EDGES, EDGES), (3, -1)).T
    points = np.vstack([edges, np.random.default_rng(0).normal(size=(500, 3))])
    assert_same_in_both_precisions({"fun": branching, "bounds": [(-1, 1)] * 3}, points)


def winding(x):
    table, place = np.array([0.5, 3, 1.25, 2]), x[0]
    for step in x:
        place = (table[int(place)] + abs(step)) % 4
    return place


@pytest.mark.parametrize(
    "job",
    [
        *(jobs.pid, jobs.cart_pole, jobs.scan_match, jobs.impedance, lambda: jobs.battery(200)),
        lambda: {"fun": winding, "bounds": [(0, 3.9)] * 12},
    ],
)
def test_a_job(job):
    keywords = job()
    box = np.array(keywords["bounds"])
    assert_same_in_both_precisions(
        keywords, np.random.default_rng(0).uniform(*box.T, (51, len(box)))
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", BATTERY)
def test_every_construct_at_every_length(name):
    entry = BATTERY[name]
    points = entry.points(101)
    for settings in entry.datasets:
        found = []
        for always in False, True:
            graph = replace(entry.graph)  # which has no tape yet
            with replaying(always):
                outputs = evaluate(graph, {"x": points}, settings.data)
            found.append({name: values.view(np.uint32) for name, values in outputs.items()})
        np.testing.assert_equal(*found)


def terraces(x):
    """It has ties and a hole of NaN, and soon makes a swarm restart."""
    return np.sum(np.floor(4 * abs(x - 2.9))) - np.sqrt(abs(x[0]) - 0.3)


@pytest.mark.parametrize("method", ["hybrid", "pso:omega=0.4..0.9", "sp1", "sp4"])
@pytest.mark.parametrize(
    ("rules", "options"),
    [
        ({}, {"particles": 1}),
        ({"integrality": [False, True, True], "maximize": True}, {"swarms": 3, "tol": 1e-3}),
        ({"constraints": {"type": "eq", "fun": lambda x: x[0] - x[1]}}, {"swarms": 2}),
    ],
)
def test_every_value_of_a_search_and_of_a_warm_one_after_it(method, rules, options):
    found = []
    for always in False, True:
        problem = spso.Problem(terraces, [(-1, 3), (-2, 3), (-1e6, 1e6)], check=False, **rules)
        design = spso.Design(problem, method=method, iterations=70, **{"particles": 5} | options)
        with replaying(always), design.connect("golden") as core:
            results = [core.run(trace=True, warm=warm) for warm in (False, True)]
        found.append(
            [[r.x, r.history, r.nfev, *(getattr(r.trace, n) for n in "xvfpg")] for r in results]
        )
    np.testing.assert_equal(*found)


def test_threads_share_a_problem_which_still_pickles():
    problem = spso.Problem(**jobs.pendulum())
    points = np.random.default_rng(0).uniform(-8, 8, (200, 64, problem.variables))
    with replaying(False):
        due = [spso.Problem(**jobs.pendulum()).evaluate(np.vstack(points))]
    with replaying(True), ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(np.hstack([*pool.map(problem.evaluate, points)]), due[0])
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(problem)).evaluate(points[0]), due[0][:64]
    )


def test_a_short_run_loads_no_compiler_and_a_long_one_needs_no_cache(tmp_path, monkeypatch):
    script = """if True:
        import sys, spso
        from spso.golden.replay import gauge
        gauge._COMPILING = 60  # however busy this machine is
        short = spso.load("paper").run()
        assert "llvmlite" not in sys.modules
        gauge.Gauge.seconds_of_all = 100
        spso.load("sphere", dim=2, method="salp").run(iterations=40)
        assert "llvmlite" in sys.modules
    """
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    subprocess.run([sys.executable, "-c", script], check=True)


def test_numpy_goes_on_where_the_system_forbids_new_code(monkeypatch):
    monkeypatch.setattr(kernels, "player", lambda: None)
    monkeypatch.setattr(Gauge, "seconds_of_all", 100)
    assert spso.minimize(lambda x: np.sum((x - 1) ** 2), [(-5, 5)] * 2, iterations=60).fun < 1e-6
