"""Plans the forces that bring a pole upright on a cart, as one step of predictive control does.

Each period of the horizon is a Runge-Kutta step, so the loop's body has some 150 operations. The
state at the start is run-time data.
"""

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

if __name__ == "__main__":
    result = spso.Design(problem).run(iterations=600)
    print(f"push with {result.x[0]:.2f} N first; the plan costs {result.fun:.3f}")
