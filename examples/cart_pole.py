"""Balances a pole on a cart by predictive control.

    uv run python examples/cart_pole.py               # plans once
    uv run python examples/cart_pole.py flight.png    # closes the loop, and plots it

Each period of the horizon is a Runge-Kutta step, so the loop's body has some 150 operations. The
state at the start is run-time data. Each step goes on from the last one's swarm, with every plan
moved one period forward.
"""

import sys
from typing import NamedTuple

import numpy as np

import spso

HORIZON, PERIOD, MOST_FORCE = 25, 0.05, 15
GRAVITY, TOTAL_MASS, POLE_MASS, HALF_LENGTH = 9.81, 1.1, 0.1, 0.5
PRICES = np.diag([1, 0.1, 10, 0.1])  # of position, velocity, tilt and spin


def derivative(state, force):
    velocity, tilt, spin = state[1:]
    moment, sine, cosine = POLE_MASS * HALF_LENGTH, np.sin(tilt), np.cos(tilt)
    thrust = (force + moment * spin**2 * sine) / TOTAL_MASS
    inertia = HALF_LENGTH * (4 / 3 - POLE_MASS * cosine**2 / TOTAL_MASS)
    tipping = (GRAVITY * sine - cosine * thrust) / inertia
    return np.array([velocity, thrust - moment * tipping * cosine / TOTAL_MASS, spin, tipping])


def advanced(state, force):
    slopes = [derivative(state, force)]
    for share in 0.5, 0.5, 1:
        slopes.append(derivative(state + share * PERIOD * slopes[-1], force))
    return state + PERIOD / 6 * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3])


def plan_cost(forces, start):
    state, cost = start, 0.0
    for force in forces:
        state = advanced(state, force)
        cost += state @ PRICES @ state + 0.01 * force**2
    return cost


TILTED = np.array([0, 0, 0.3, 0])
problem = spso.Problem(plan_cost, [(-MOST_FORCE, MOST_FORCE)] * HORIZON, data={"start": TILTED})


class Flight(NamedTuple):
    states: np.ndarray  # after each step
    forces: np.ndarray
    cost: float


def closed_loop(force_for, steps):
    states, forces = [TILTED], []
    for _ in range(steps):
        forces.append(float(force_for(states[-1])))
        states.append(advanced(states[-1], forces[-1]))
    return Flight(np.array(states[1:]), np.array(forces), plan_cost(forces, TILTED))


controller = spso.Design(problem, iterations=60, warm=True, shift=1)


def balance(steps, port="golden", **changes):
    with controller.replace(**changes).connect(port) as core:
        return closed_loop(lambda state: core.run(data={"start": state}, check=False).x[0], steps)


def plot(flight, path):
    from matplotlib.figure import Figure

    figure, seconds = Figure(layout="constrained"), PERIOD * np.arange(len(flight.forces))
    curves = {"tilt, rad": flight.states[:, 2], "position, m": flight.states[:, 0]}
    for axes, (label, values) in zip(
        figure.subplots(3, sharex=True), (curves | {"force, N": flight.forces}).items(), strict=True
    ):
        axes.plot(seconds, values)
        axes.set_ylabel(label)
        axes.grid()
    figure.supxlabel("seconds")
    figure.savefig(path)


if __name__ == "__main__":
    if sys.argv[-1].endswith(".png"):
        flight = balance(steps=100)
        print(f"the tilt ends at {flight.states[-1, 2]:.3f}; the flight costs {flight.cost:.2f}")
        info = controller.info()
        milliseconds = controller.cycles() / info.clock_mhz / 1000
        print(f"a step takes {milliseconds:.1f} ms at {info.clock_mhz} MHz, in {info.luts:,} LUTs")
        plot(flight, sys.argv[-1])
    else:
        result = spso.Design(problem).run(iterations=600)
        print(f"push with {result.x[0]:.2f} N first; the plan costs {result.fun:.3f}")
