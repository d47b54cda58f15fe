from dataclasses import replace

import numpy as np
import pytest

import spso
from spso.golden.trace import FORMAT_VERSION, first_difference
from tests.support.designs import builtin_design


@pytest.fixture(scope="module")
def trace():
    return builtin_design("sphere", 3, particles=4, swarms=2).run(iterations=5, trace=True).trace


def test_a_saved_trace_opens_whole(trace, tmp_path):
    trace.save(tmp_path / "run")
    loaded = spso.Trace.load(tmp_path / "run")
    assert first_difference(trace, loaded) is None
    assert loaded.settings == trace.settings
    assert (loaded.x.shape, loaded.f.shape, loaded.g.shape) == ((5, 2, 4, 3), (5, 2, 4), (5, 2, 3))


def test_the_earliest_difference_is_named(trace):
    x, p = trace.x.copy(), trace.p.copy()
    x[3, 0, 0, 0], p[2, 1, 3, 2] = 0, 1.5
    text = first_difference(trace, replace(trace, x=x, p=p))
    assert text.startswith("iteration 3, swarm 1, particle 3, coordinate 2: p is 0x")
    assert text.endswith("and 0x3fc00000 (1.5)")


def test_the_sign_of_a_zero_and_the_length_are_differences(trace):
    assert "iteration 1" in first_difference(trace, replace(trace, v=-trace.v))
    shorter = replace(trace, **{name: getattr(trace, name)[:4] for name in "xvfpg"})
    assert first_difference(trace, shorter) == "equal for 4 iterations, but they have 5 and 4"


@pytest.mark.parametrize("keep", [0, 10, 500, -30])
def test_a_damaged_trace_is_named(trace, tmp_path, keep):
    path = tmp_path / "run.npz"
    trace.save(path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(spso.Error, match=r"run\.npz is damaged"):
        spso.Trace.load(path)


def test_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "new.npz", version=FORMAT_VERSION + 1)
    with pytest.raises(spso.Error, match="upgrade spso"):
        spso.Trace.load(tmp_path / "new.npz")
