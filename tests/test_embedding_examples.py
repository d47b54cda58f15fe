import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.slow
def test_solar_tracker_regains_the_peak_after_the_shade_moves():
    example = runpy.run_path(str(EXAMPLES / "solar_tracker" / "tracker.py"))
    weather, peak, power = example["WEATHER"], example["peak"], example["string_power"]
    assert peak(weather[0][0]) == pytest.approx(165.8148, abs=1e-3)

    spells = example["simulate"](weather)
    assert [spell[-1].searching for spell in spells] == [False, True, False, False]
    for (light, _), spell in zip(weather, spells, strict=True):
        assert spell[-1].searching or spell[-1].watts >= 0.99 * peak(light)
    assert sum(each.searching for each in spells[-1]) == 64  # a warm start followed the peak
    last_light = weather[2][0]
    assert power(spells[0][-1].amperes, last_light) < 0.9 * peak(last_light)  # it had to move


def test_solar_trackers_search_is_reliable_where_peaks_are_close(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "solar_tracker")
    example = runpy.run_path(str(EXAMPLES / "solar_tracker" / "reliability.py"))
    shares = example["shares_of_the_peak"]([(8, 2.5, 2.5), (8, 3, 2.5), (8, 4, 2.7)], 100)
    assert np.mean(shares >= 0.99, axis=1).min() >= 0.9
    assert 0.95 < shares.min() <= shares.max() < 1.001


@pytest.mark.slow
def test_predictive_controller_settles_within_its_period():
    example = runpy.run_path(str(EXAMPLES / "predictive_control" / "control.py"))
    position, speed, cost, _, clocks = np.transpose(example["simulate"](20))
    period, iterations = example["PERIOD"], example["iterations_in_a_period"]()
    assert example["design"].cycles(iterations) < clocks.min() <= clocks.max() <= period
    assert abs(position[-1]) < 0.02 and abs(speed[-1]) < 0.02
    for state, found in zip(zip(position, speed, strict=True), cost, strict=True):
        best = minimize(example["cost"], np.zeros(6), state, bounds=[(-1, 1)] * 6, tol=1e-14)
        assert found == pytest.approx(best.fun, rel=1e-3)


@pytest.mark.slow
def test_a_litex_socs_cpu_gets_the_golden_bits_through_the_driver():
    pytest.importorskip("litex", reason="needs the dependency group litex")
    example = runpy.run_path(str(EXAMPLES / "litex_soc" / "soc.py"))
    solves, _ = example["simulate"]()
    assert len({tuple(solve[:3]) for solve in solves}) == 11
    with example["design"].connect("golden") as core:
        for step, solve in enumerate(solves):
            due = core.run(data={"target": solve[:3]}, iterations=20 if step else 100, warm=True)
            assert solve[3:].tolist() == [*due.x, due.fun]
    assert solves[:, -1].max() < 1e-6
