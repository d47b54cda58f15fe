"""Faults that other optimizers have shipped, for every method."""

import numpy as np
import pytest

import spso
from spso.golden import scores
from spso.golden.search import Model
from spso.spec.binary32 import to_words
from spso.spec.methods import BUILT_IN

BOX = [(-5, 5)] * 2


@pytest.fixture(params=BUILT_IN)
def method(request):
    return request.param


def suited(method, **coefficients):
    """The method, with those of the coefficients that it has."""
    return spso.Method(
        method, **{k: v for k, v in coefficients.items() if k in spso.Method(method)}
    )


def sphere(x):
    return np.sum(x**2)


def asked_points(fun, bounds, **options):
    """Every point that is evaluated, probes included."""
    optimizer, points = spso.Optimizer(bounds, **options), []
    while not optimizer.done:
        points.append(optimizer.ask())
        optimizer.tell(fun(points[-1]))
    return np.concatenate(points).astype(float)


def same_bits(a, b):
    arrays = [(r.x, r.history, [r.fun, r.maxcv, r.nit, r.nfev]) for r in (a, b)]
    return np.array_equal(*(to_words(np.concatenate(parts)) for parts in arrays))


def test_runaway_velocities_leave_positions_finite_and_within_bounds(method):
    wild = suited(method, omega=2, a=2.0**100)
    points = asked_points(lambda x: x[:, 0], BOX, method=wild, particles=4, iterations=2000)
    assert np.all(np.abs(points) <= 5)


def test_so_do_infinite_and_nan_gradients_and_velocities(method):
    values = np.random.default_rng(0)

    def hostile(points):
        return values.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 1], len(points))

    wild = suited(method, omega=2.0**100, phi1=2.0**100, phi2=-(2.0**100), a=2.0**100)
    points = asked_points(hostile, [(-8e37, 8e37)] * 2, method=wild, particles=6, iterations=60)
    assert np.all(np.abs(points) <= 8e37)


def test_a_box_where_most_values_overflow_gives_a_true_result(method):
    result = spso.minimize(sphere, [(0, 1e20)] * 2, method=method, iterations=100)
    assert result.success
    assert result.fun == pytest.approx(sphere(result.x.astype(float)), rel=1e-6)


def test_a_box_where_all_values_overflow_is_no_success(method):
    result = spso.minimize(sphere, [(1e20, 2e20)] * 2, method=method, iterations=5, check=False)
    assert not result.success
    assert "finite" in result.message


def test_bounds_whose_width_overflows_are_refused(method):
    with pytest.raises(spso.Error, match=r"bounds\[0\].*within"):
        spso.minimize(sphere, [(-3e38, 3e38)], method=method)


def test_nan_is_never_the_best(method):
    result = spso.minimize(
        lambda x: np.sqrt(x[0]) + x[1] ** 2,
        [(-1, 1)] * 2,
        method=method,
        iterations=100,
        trace=True,
    )
    assert np.isnan(result.trace.f).any()
    assert np.all(result.trace.g[..., 0] >= 0)
    assert 0 <= result.fun < 0.05


def test_nothing_of_an_earlier_run_survives(method):
    def design():
        problem = spso.Problem(lambda x, c: sphere(x - c) + c, BOX, data={"c": -3.0})
        return spso.Design(problem, method=method, swarms=2, particles=6, iterations=20)

    used = design()
    model = Model(used.search)
    model.solve(used.settings())
    used.run()
    fresh = design().run(data={"c": 2.0})
    assert fresh.fun >= 2
    assert same_bits(used.run(data={"c": 2.0}), fresh)
    assert model.solve(used.settings(data={"c": 2.0})).value == fresh.fun


def test_a_start_at_the_optimum_is_returned_after_one_iteration(method):
    optimum = np.array([1.5, -0.25])
    result = spso.minimize(
        lambda x: sphere(x - optimum), BOX, method=method, x0=optimum, iterations=1
    )
    assert (result.x.tolist(), result.fun, result.nit) == (optimum.tolist(), 0, 1)


def test_every_evaluation_is_counted(method):
    options = {"method": method, "particles": 12, "iterations": 100}
    nfev = spso.minimize(sphere, BOX, **options).nfev
    assert nfev == len(asked_points(spso.Problem(sphere, BOX).evaluate, BOX, **options))
    due = {
        "sp1": 2400,
        "sp2": 1300,
        "sp3": pytest.approx(1800, 0.05),
        "sp4": pytest.approx(1850, 0.05),
    }
    assert nfev == due.get(method, 1200)


def test_a_stepped_run_has_the_bits_of_one_in_one_go(method):
    design = spso.Design(spso.Problem(sphere, BOX), method=method, swarms=2, iterations=50)
    model = Model(design.search)
    whole = model.solve(design.settings())
    model.begin(design.settings())
    stepped = [model.step() for _ in range(50)]
    assert [best.done for best in stepped] == [False] * 49 + [True]
    assert (stepped[-1].x.tobytes(), *stepped[-1][1:]) == (whole.x.tobytes(), *whole[1:])


def test_a_constant_objective_with_seed_0_is_repeatable_and_keeps_moving(method):
    options = {"method": method, "seed": 0, "particles": 8, "iterations": 60}
    points, again = (asked_points(lambda x: np.ones(len(x)), BOX, **options) for _ in range(2))
    assert np.array_equal(points, again)
    assert len(np.unique(points[-100:], axis=0)) > 20
    assert spso.minimize(lambda x: 1.0, BOX, **options).x.tolist() == points[0].tolist()


def test_neighbouring_seeds_give_unrelated_runs(method):
    design = spso.Design(spso.Problem(sphere, [(-5, 5)] * 20), method=method, particles=200)
    starts = [design.run(seed=seed, iterations=1, trace=True).trace.x.ravel() for seed in range(6)]
    assert np.abs(np.corrcoef(starts) - np.eye(6)).max() < 4 / np.sqrt(4000)


def test_a_bound_that_rounds_up_is_not_passed_and_equal_bounds_fix_a_variable(method):
    bounds = [(0, 0.1), (2, 2)]
    points = asked_points(lambda x: -x.sum(axis=1), bounds, method=method, iterations=60)
    assert 0.1 - 1e-8 < points[:, 0].max() <= 0.1
    assert np.all(points[:, 1] == 2)


def test_a_box_far_from_the_origin_is_searched_to_the_last_bit(method):
    optimum = np.array([10_003.25, 10_016.5])
    bounds, method = [(1e4, 1e4 + 20)] * 2, suited(method, a=1 / 8)
    result = spso.minimize(lambda x: sphere(x - optimum), bounds, method=method, iterations=300)
    assert result.x.tolist() == optimum.tolist()


def test_the_scale_of_the_objective_does_not_matter(method):
    method = suited(method, a=1e-6 / 8, c=2.0**-20)
    result = spso.minimize(lambda x: 1e6 * sphere(x - 1.5), BOX, method=method, iterations=300)
    assert result.x == pytest.approx([1.5, 1.5], abs=5e-7)


def test_an_optimum_near_a_wall_is_found(method):
    result = spso.minimize(lambda x: sphere(x - 4.9), [(-5, 5)] * 10, method=method)
    assert result.x == pytest.approx([4.9] * 10, abs=0.01)


def test_constraints_that_no_point_meets_are_no_success(method):
    options = {"method": method, "iterations": 100, "target": 100}
    result = spso.minimize(sphere, BOX, constraints=lambda x: 7 - x[0], **options)
    assert (result.success, result.nit) == (False, 100)
    assert result.maxcv == 2
    assert "misses by 2" in result.message


@pytest.mark.parametrize(
    ("fun", "point", "word"),
    [
        (lambda x: 1 / (x[0] + x[1]), (-1, 1), 0x7F800000),  # +infinity, so the sum was +0
        (lambda x: x[0] + x[1], (-1, -1e-40), 0xBF800000),
        (lambda x: x[0] * x[1], (3 * 2.0**-149, 0.5), 0x00000002),
    ],
)
def test_arithmetic_is_ieee(method, fun, point, word):
    result = spso.minimize(fun, [(-1, 1)] * 2, x0=point, method=method, iterations=1, trace=True)
    assert to_words(result.trace.f)[0, 0, 0] == word


@pytest.mark.parametrize(
    ("values", "winner"), [([2, -1, -3, 1], 2), ([0.0, -0.0, 1, 1], 0), ([1, -0.0, 0.0, 1], 1)]
)
def test_scores_have_the_order_of_floats(method, values, winner):
    optimizer = spso.Optimizer(BOX, method=method, particles=4)
    points = optimizer.ask()
    optimizer.tell(values + [-9] * (len(points) - 4))  # a probe never becomes a best
    assert optimizer.result.x.tolist() == points[winner].tolist()


def test_ranks_order_any_floats():
    values = np.random.default_rng(0).integers(0, 2**32, 5000, np.uint32).view(np.float32)
    values = np.sort(values[np.isfinite(values)])
    assert np.array_equal(np.sign(np.diff(scores.rank(values))), values[1:] > values[:-1])
