"""Jobs that people put on an FPGA. Each function returns the keywords of `spso.Problem`."""

import numpy as np

from tests.support.cases import example


def _job(fun, bounds, **data):
    return {"fun": fun, "bounds": bounds, "data": data}


def pid():
    names = example("pid")
    return _job(names["cost"], names["problem"].box, **names["problem"].data)


def battery(rows=1000, seed=0):
    names = example("battery")
    return _job(names["squared_error"], names["BOUNDS"], **names["log"](rows, seed))


def cart_pole(horizon=25):
    names = example("cart_pole")
    return _job(names["plan_cost"], [(-15, 15)] * horizon, start=names["TILTED"])


def scan_match(seed=0):
    names = example("scan_match")
    return _job(names["mean_distance"], names["BOUNDS"], **names["room"](seed))


def impedance(seed=0):
    names = example("impedance")
    return _job(names["relative_error"], names["BOUNDS"], **names["spectrum"](seed))


def pendulum(horizon=20):
    """The torques that bring an inverted pendulum back from 0.6 radians."""

    def plan_cost(plan, angle, rate):
        cost = 0.0
        for push in plan:
            rate += 0.1 * (9.81 * np.sin(angle) - 0.1 * rate + push)
            angle += 0.1 * rate
            cost += angle**2 + 0.1 * rate**2 + 0.01 * push**2
        return cost

    return _job(plan_cost, [(-8, 8)] * horizon, angle=0.6, rate=0.0)


def limited_loop(steps=3000):
    """A PI controller whose output saturates, and whose integral then holds still."""

    def absolute_error(gains, lag):
        proportional, integral_gain = gains
        output = inflow = integral = total = 0.0
        for _ in range(steps):
            error = 1 - output
            command = proportional * error + integral_gain * integral
            if command > 2:
                command = 2
            elif command < 0:
                command = 0
            else:
                integral += 0.01 * error
            inflow += 0.01 / lag * (command - inflow)
            output += 0.01 * (inflow - output)
            total += 0.01 * abs(error)
        return total

    return _job(absolute_error, [(0, 20), (0, 10)], lag=0.5)


_BEARINGS = np.array([5.0, -40, 25, 55])  # in degrees: the signal's, and three jammers'


def _responses(weights, bearings):
    """Those of a line of antennas, half a wavelength apart."""
    phases = np.pi * np.sin(np.radians(bearings))[:, None] * np.arange(len(weights))
    return np.exp(1j * phases) @ weights


def null_steering():
    def mismatch(x, angles):
        errors = _responses(x[:16] + 1j * x[16:], angles) - np.eye(4)[0]
        return np.sum(abs(errors) ** 2) + 1e-3 * np.sum(x**2)

    return _job(mismatch, [(-1, 1)] * 32, angles=_BEARINGS)


def phase_codes():
    """The jammers' power against the signal's, when each antenna has a 4-bit phase shifter."""

    def interference(codes, angles):
        signal, *jammers = abs(_responses(np.exp(1j * np.pi / 8 * codes), angles)) ** 2
        return sum(jammers) / signal

    return _job(interference, [(0, 15)] * 16, angles=_BEARINGS) | {"integrality": True}


def harmonics():
    """When a five-step inverter must switch, for a given amplitude without its low harmonics."""

    def amplitude(angles, order):
        return np.sum(np.cos(order * np.sort(angles))) / order

    def unwanted(angles, level):
        return sum(amplitude(angles, order) ** 2 for order in (5, 7, 11, 13))

    wanted = {"type": "eq", "fun": lambda angles, level: amplitude(angles, 1) - 5 * level}
    return _job(unwanted, [(0, np.pi / 2)] * 5, level=0.8) | {"constraints": wanted}


def source(seed=0):
    """Locates a sound by how much later seven microphones hear it than an eighth."""
    microphones = np.random.default_rng(0).uniform(0, 3, (8, 3))

    def lags(place):
        distances = np.linalg.norm(microphones - place, axis=1)
        return (distances[1:] - distances[0]) / 0.343

    random = np.random.default_rng(seed)
    measured = lags(random.uniform(-2, 5, 3)) + random.normal(0, 2e-3, 7)
    return _job(
        lambda place, delay_ms: np.sum((lags(place) - delay_ms) ** 2),
        [(-10, 10)] * 3,
        delay_ms=measured,
    )


# The least value of each in float64, and how far above it still counts as solved.
OPTIMA = {
    battery: (9.48927e-4, 1e-5),
    pendulum: (3.68751, 0.037),
    cart_pole: (12.7641, 0.13),
    limited_loop: (0.771686, 8e-4),
    scan_match: (0, 1e-3),
    impedance: (2.58887e-3, 2.6e-5),
    null_steering: (6.33286e-5, 6.4e-7),
    phase_codes: (0, 2e-3),  # The least is not known.
    harmonics: (0, 1e-7),
    source: (1.28712e-5, 1.3e-7),
}
