"""The engine against the golden model, on every cycle."""

import numpy as np
import pytest

import spso
from spso.golden.trace import first_difference
from spso.problems import BUILTINS
from spso.spec.machine import Depth
from tests.support.cases import ROOT
from tests.support.designs import builtin_design, check_every_cycle

SP_PSO = ["pso", "sp1", "sp2", "sp3", "sp4"]
GENERAL = "omega=0.7298,chi=0.9,phi1=0..1.5,phi2=0..1.5"


def assert_exact(design, simulator="icarus", **options):
    simulated = design.simulate(simulator=simulator, trace=True, **options)
    golden = design.run(trace=True, **options)
    assert first_difference(simulated.trace, golden.trace) is None
    assert (simulated.nit, simulated.nfev) == (golden.nit, golden.nfev)
    assert simulated.cycles_checked == design.cycles(golden.nit, options.get("data"))
    np.testing.assert_array_equal(simulated.history, golden.history)
    return simulated


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_the_papers_experiment(simulator):
    result = assert_exact(builtin_design("paper"), simulator)
    assert result.message == "reached the target"
    assert result.fun <= 2**-16


@pytest.mark.parametrize(
    ("method", "dim", "particles", "swarms", "parts"),
    [
        ("pso", 10, 9, 1, 2),
        ("pso", 1, 2, 3, 2),
        ("sp2", 1, 5, 1, 2),
        ("sp3", 30, 2, 1, 1),
        (f"sp4:c=0.01..0.5,a=0.003,{GENERAL}", 2, 3, 2, 1),
        ("hybrid", 2, 6, 1, 3),
        ("hybrid", 1, 1, 1, 1),
        ("salp:cni=2,k=2", 3, 4, 5, 2),
        ("salp:cni=1,k=1", 2, 6, 2, 4),
    ],
)
@pytest.mark.thorough
def test_methods_and_shapes(method, dim, particles, swarms, parts):
    design = builtin_design(
        "sphere", dim, method=method, particles=particles, swarms=swarms, parts=parts
    )
    assert_exact(design, iterations=5, seed=7)


@pytest.mark.slow
@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
@pytest.mark.parametrize("shape", range(4))
@pytest.mark.parametrize("method", [*SP_PSO, "hybrid", "salp:cni=2"])
def test_every_method_on_every_size(method, shape, simulator):
    """Each method meets each number of variables, and each number of parts."""
    parts = 1 + (shape + sum(method.encode())) % 4
    particles, swarms = (7, 1) if method in SP_PSO else (6, 3)
    design = builtin_design(
        "2n-minima", (1, 2, 10, 30)[shape], method=method, particles=particles, swarms=swarms
    )
    assert_exact(design.replace(parts=parts), simulator, iterations=4)


@pytest.mark.parametrize(
    ("method", "machine"),
    [
        ("sp1", {"depth": Depth.SHALLOW, "fold": 32, "evaluator": "compact", "traceable": False}),
        ("hybrid", {"depth": Depth.SHALLOW, "fold": 3}),
        ("salp:cni=1", {"depth": Depth.MEDIUM, "fold": 1, "evaluator": "compact"}),
        ("pso", {"depth": Depth.DEEPEST, "fold": 1}),
    ],
)
@pytest.mark.thorough
def test_depth_and_folding_leave_the_bits_alone(method, machine):
    design = builtin_design("paper", method=method, parts=1, swarms=2, iterations=3)
    report = check_every_cycle(design, **machine)
    assert report.mismatches == []
    np.testing.assert_array_equal(report.best.x, design.run().x)


@pytest.mark.thorough
def test_a_stalled_swarm_restarts_and_the_best_is_kept():
    """Each step down is 16 ulps: the first swarm's one is no gain, and the second's two are."""
    starts = [[1.2], [1.5], [1.8], [2.2], [2.5], [2.8]]
    problem = spso.Problem(lambda x: 1 + np.floor(x[0]) * 2.0**-19, [(0.5, 3)], x0=starts)
    result = assert_exact(spso.Design(problem, particles=3, swarms=2), "verilator", iterations=120)
    widths = np.ptp(result.trace.p[..., 0], axis=-1)
    assert (np.diff(widths, axis=0) > 1).any()
    assert result.fun == 1


def test_equal_swarms_cross_in_order_and_an_idle_group_never_wins():
    """All start on the highest terrace, so any point of the group with no swarm is better."""
    starts = np.linspace(3, 3.9, 18).reshape(9, 2)
    problem = spso.Problem(lambda x: np.floor(x[0]), [(-4, 3.9375)] * 2, x0=starts)
    design = spso.Design(problem, method="salp:cni=1,k=1", particles=3, swarms=3, parts=2)
    assert (design.machine.groups, design.machine.rounds) == (2, 2)
    assert_exact(design, iterations=2)


@pytest.mark.thorough
def test_constraints_maximising_and_values_that_are_not_finite():
    problem = spso.Problem(
        lambda x, shift: np.where(x[0] < -0.5, np.nan, x[0] * x[1]),
        [(-1, 1), (-1, 1)],
        data={"shift": 0.0},
        constraints=lambda x, shift: np.where(x[1] > 0.75, np.nan, x[0] + x[1] + shift),
        maximize=True,
    )
    design = spso.Design(problem, particles=4, parts=2, iterations=6)
    assert assert_exact(design).success

    # All are worth 0. The first is barely infeasible; the next two, in different parts, are -0
    # and +0. The earlier of those wins, and meets the target exactly.
    tied = assert_exact(design, x0=[[1e-40, 0], [0, -0.25], [0, 0], [0, 0.5]], target=0)
    assert (tied.message, tied.nit, tied.x.tolist()) == ("reached the target", 1, [0, -0.25])

    assert assert_exact(design, data={"shift": 3.0}).maxcv >= 1
    # A NaN violation is no better than the first particle's NaN value.
    nowhere = assert_exact(design, bounds=[(-1, 1), (0.875, 1)], x0=[-1, 1])
    assert not nowhere.success
    assert np.isnan(nowhere.fun)


@pytest.mark.parametrize("method", ["pso:omega=2", "sp4:a=1e30,omega=2"])
@pytest.mark.thorough
def test_overflow_stays_inside_the_bounds(method):
    design = builtin_design("sphere", 2, method=method, particles=3, iterations=12)
    for bounds in ([(-(2.0**126), 2.0**126)] * 2, [(0, 1e20), (0.1, 0.1)], [(0, 1e-40), (-1, 0)]):
        x, (lower, upper) = assert_exact(design, bounds=bounds).trace.x, np.float32(bounds).T
        assert ((lower <= x) & (x <= upper)).all()


def test_an_objective_outside_the_core():
    problem = spso.Problem(None, [(-3, 5)] * 3, maximize=True)
    result = spso.Design(problem, method="sp3", particles=3, swarms=2).simulate(iterations=4)
    assert result.fun == pytest.approx(np.sum(result.x**2), rel=1e-6)


def test_waves_show_the_signals_of_figure_13(tmp_path):
    waves = tmp_path / "à b" / "run.vcd"
    design = builtin_design("paper", parts=1)
    result = design.simulate(iterations=2, waves=waves)
    text, layout = waves.read_text(), waves.with_suffix(".gtkw").read_text()
    assert f"b{np.float32(result.fun).view(np.uint32):b} " in text
    for name in ("x_3_2", "p_1_1", "g_2", "f_g"):
        assert f" {name} " in text
        assert f"bench.{name}[31:0]" in layout


@pytest.mark.slow
@pytest.mark.parametrize("name", [*BUILTINS, "solar_cell", "arm", "spring", "pid"])
def test_every_built_in_problem_and_example(name):
    source = name if name in BUILTINS else ROOT / "examples" / f"{name}.py"
    assert_exact(spso.load(source), "verilator", iterations=3)


@pytest.mark.parametrize(
    ("particles", "swarms", "parts", "constraints"),
    [(6, 1, 2, None), (5, 3, 2, lambda x: 0.5 - x[0])],
)
def test_tol_ends_a_run_on_the_models_iteration(particles, swarms, parts, constraints):
    problem = spso.Problem(lambda x: x[0] ** 2 - 1.1, [(-4, 4)], constraints=constraints)
    design = spso.Design(problem, method="pso", particles=particles, swarms=swarms, parts=parts)
    assert assert_exact(design, tol=1e-3, iterations=80).message == "converged within tol"
