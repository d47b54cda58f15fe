"""The example problems run as scripts and reach what they should."""

import runpy

import numpy as np
import pytest

import spso
from tests.support import jobs
from tests.support.cases import ROOT, example


def run(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def test_the_solar_cell_fits_as_well_as_the_true_cell():
    names = run("solar_cell")
    data = names["problem"].data
    assert names["misfit"](names["result"].x, **data) <= names["misfit"](names["TRUE_CELL"], **data)


def test_the_arm_reaches_a_new_pose():
    names = run("arm")
    assert names["pose"](names["result"].x) == pytest.approx(names["target"], abs=1e-4)


def test_the_spring_has_the_known_weight():
    assert run("spring")["result"].fun == pytest.approx(0.012665232788, rel=1e-3)


def test_the_pid_cost_is_the_simulated_one():
    names = example("pid")
    gains, lags = [[1, 0.5, 0.1], [11, 2, 3], [30, 30, 0]], [0.2, 0.7, 1.5]
    exact = [names["cost"](point, lags) for point in gains]
    assert np.allclose(names["problem"].evaluate(gains, {"lags": lags}), exact, rtol=1e-3)


def test_the_solar_cell_example_reads_the_published_curve():
    design = spso.Design(example("solar_cell")["problem"])
    result = design.run(data=ROOT / "examples/data/rtc_france.csv")
    assert result.fun == pytest.approx(9.8602e-4, rel=1e-3)


def test_differential_evolution_finds_the_valleys_end():
    assert run("own_method")["result"].x == pytest.approx([1, 1, 1], abs=1e-4)


@pytest.mark.parametrize("name", ["battery", "cart_pole", "scan_match", "impedance"])
def test_a_model_in_the_loop_reaches_its_optimum(name):
    job = getattr(jobs, name)
    keywords, (least, allowed) = job(), jobs.OPTIMA[job]
    found = keywords["fun"](run(name)["result"].x.astype(float), **keywords["data"])
    assert least - allowed <= found <= least + allowed


@pytest.mark.slow
def test_the_pole_stays_upright_in_closed_loop_and_is_plotted(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["cart_pole.py", str(tmp_path / "flight.png")])
    tilts = abs(run("cart_pole")["flight"].states[:, 2])
    assert tilts.max() < 0.3 and tilts[-20:].max() < 0.01
    assert (tmp_path / "flight.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_a_log_may_be_shorter_than_the_one_that_the_core_was_made_for():
    design = spso.Design(example("battery")["problem"], particles=4, iterations=2)
    shorter = jobs.battery(rows=900, seed=1)
    result = design.simulate(data=shorter["data"])
    assert result.fun == pytest.approx(shorter["fun"](result.x, **shorter["data"]), rel=1e-4)


def test_the_length_of_a_loop_costs_no_operations():
    sizes = {len(spso.Problem(**jobs.limited_loop(steps)).graph.nodes) for steps in (30, 3000)}
    assert len(sizes) == 1
