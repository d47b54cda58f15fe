import inspect

import numpy as np
import pytest

import spso
from spso.golden.trace import first_difference


@pytest.fixture(scope="module")
def design():
    return spso.load("sphere", dim=2, particles=4, iterations=6)


def test_a_result_reads_like_scipys(design):
    result = design.run()
    lines = dict(line.strip().split(": ") for line in repr(result).splitlines())
    assert list(lines) == ["message", "success", "fun", "x", "nit", "nfev", "maxcv"]
    assert np.float32(lines["fun"]) == result.fun
    assert np.array_equal(np.float32(lines["x"].strip("[]").split()), result.x)
    assert result["nit"] == dict(result)["nit"] == 6
    assert "x" in result and "jac" not in result
    assert (result.get("nit"), result.get("jac")) == (6, None)


def test_options_go_by_position_and_data_may_be_a_file(tmp_path):
    problem = spso.Problem(lambda x, c: (x[0] - c) ** 2, [(-9, 9)], data={"c": 1})
    (tmp_path / "c.csv").write_text("c\n2\n")
    seen = []
    result = spso.Design(problem).run(3, 5, 0, tmp_path / "c.csv", [2], [(0, 4)], seen.append, True)
    assert (result.x[0], result.nit, len(seen), result.message) == (2, 1, 1, "reached the target")
    kept = result.trace.settings
    assert (kept["seed"], kept["iterations"], kept["upper"]) == (3, 5, [4])


def test_an_interrupt_keeps_the_best_and_the_trace_so_far(design, tmp_path):
    def interrupt(result):
        if result.nit == 3:
            raise KeyboardInterrupt

    with pytest.raises(spso.Interrupted) as stopped:
        design.run(callback=interrupt, trace=tmp_path / "t.npz")
    whole = design.run(iterations=3, trace=True)
    assert (stopped.value.result.fun, stopped.value.result.nit) == (whole.fun, 3)
    assert first_difference(spso.Trace.load(tmp_path / "t.npz"), whole.trace) is None


def test_a_trace_that_cannot_be_saved_is_refused_before_the_run(design, tmp_path):
    calls = []
    with pytest.raises(spso.Error, match="it is a folder"):
        design.run(callback=calls.append, trace=tmp_path)
    assert not calls


def test_help_shows_the_options_in_their_places(design):
    shared = ["seed", "iterations", "target", "data", "x0", "bounds"]
    assert list(inspect.signature(design.run).parameters)[:8] == [*shared, "callback", "trace"]
    assert list(inspect.signature(design.simulate).parameters)[:6] == shared


def test_a_result_outlives_a_trace_that_cannot_be_saved(design, tmp_path):
    path = tmp_path / "t.npz"
    with pytest.raises(spso.Error, match="cannot write") as failed:
        design.run(callback=lambda _: path.mkdir(exist_ok=True), trace=path)
    assert first_difference(failed.value.result.trace, design.run(trace=True).trace) is None
