"""Loops, branches, look-ups, complex numbers and small algebra, as people write them.

Each takes `x` and perhaps the rows `t` and `y`. Those in `LOOPS` must keep their loops.
"""

import cmath
import math
from collections import deque
from dataclasses import dataclass

import numpy as np
import scipy.signal
import scipy.special
from scipy.special import softmax

TABLE = np.cos(np.arange(11.0))
GRID = np.outer(np.arange(1.0, 6), np.cos(np.arange(7.0)))
KNOTS = np.array([-1.5, -1.2, -0.3, 0.1, 0.2, 0.9, 1.7])
PLANT = np.array([[0.9, 0.1], [-0.2, 0.7]])
LOOPS, OTHERS = {}, {}


def loop(function):
    LOOPS[function.__name__.replace("_", " ")] = function
    return function


def other(function):
    OTHERS[function.__name__.replace("_", " ")] = function
    return function


@loop
def carried_scalars(x):
    position = speed = cost = 0.0
    for step in range(30):
        speed += 0.1 * (x[0] * (1 - position) - x[1] * speed)
        position += 0.1 * speed
        cost += (step + 1) * 0.1 * abs(1 - position)
    return cost + speed


@loop
def over_x(x):
    state, total = 0.5, 0
    for u in x:
        state = 0.8 * np.sin(state) + u
        total += state**2 + 0.1 * u**2
    return total


@loop
def over_pairs_of_x(x):
    angle = reach = 0.0
    for turn, step in np.concatenate([x, x]).reshape(-1, 2):
        angle += turn
        reach += step * math.cos(angle) + np.sin(reach) * 0.1 - np.cos(reach * angle) * turn / 7
    return reach


@loop
def over_rows(x, t, y):
    level = error = 0.0
    for drive, seen in zip(t, y, strict=True):
        level += 0.3 * (x[0] * drive - level)
        error += (level - seen) ** 2
    return error / len(y)


@loop
def collected_in_a_list(x, t, y):
    level, out = x[1], []
    for drive in t:
        level = 0.5 * level + x[0] * drive
        out.append(level)
    return np.sum((np.array(out) - y) ** 2)


@loop
def a_list_that_is_read_back(x, t, y):
    out = [x[0], 0.25]
    for n in range(2, len(t)):
        out.append(0.4 * x[1] * out[-1] - 0.2 * out[n - 2] + t[n - 1])
    return np.mean((np.array(out) - y) ** 2)


@loop
def an_array_that_is_read_back(x, t, y):
    out = np.zeros(len(t))
    out[0] = x[2]
    for n in range(2, len(t)):
        out[n] = 0.3 * x[0] * out[n - 1] + 0.2 * x[1] * out[n - 2] + t[n]
        out[n] *= 0.9
    return np.sum((out - y) ** 2)


@loop
def a_list_filled_by_index(x, t, y):
    out = [0.0] * len(t)
    for n in range(len(t) - 1):
        out[n + 1] = 0.4 * x[0] * out[n] + t[n]
    return sum((a - b) ** 2 for a, b in zip(out, y, strict=True))


@loop
def a_state_vector(x, t, y):
    state, states = np.zeros(2), []
    for drive in t:
        state = PLANT @ state + np.array([0, x[0]]) * drive
        states.append(state)
    return np.sum((np.array(states)[:, 0] - y) ** 2) + state @ state


@loop
def rows_of_states(x, t):
    states = np.zeros((len(t) + 1, 2))
    states[0] = x[:2]
    for n, drive in enumerate(t):
        states[n + 1] = PLANT @ states[n] + drive
    return np.sum(states**2)


@loop
def updated_in_place(x):
    state = np.array([x[0], 1.0, 0.0])
    for _ in range(20):
        state[:2] += 0.1 * np.array([state[1], -x[1] * state[0]])
        state[2] += state[0] ** 2
    return state[2]


@loop
def a_small_loop_inside(x, t):
    lags, total = [0.0] * 3, 0.0
    for drive in t:
        for k in range(3):
            lags[k] += 0.3 * (x[k] * drive - lags[k])
            drive = lags[k]
        total += drive**2
    return total


@loop
def a_delay_line(x, t):
    line, total = deque([0.0] * 3, maxlen=3), 0.0
    for drive in t:
        line.append(drive - 0.3 * x[0] * line[0])
        total += line[-1] ** 2
    return total


@loop
def a_moving_window(x, t, y):
    return sum((x[:3] @ t[n - 3 : n] - y[n]) ** 2 for n in range(3, len(t)))


@loop
def a_special_first_trip(x):
    previous, total = None, 0.0
    for value in x:
        if previous is not None:
            total = 0.5 * total + (value - previous) ** 2
        previous = value
    return total


@loop
def a_clock_of_its_own(x):
    now = level = 0.0
    for n in range(40):
        now += 0.1
        level += 0.2 * (x[0] * np.sin(now) + (x[1] if n % 4 == 0 else 0) - level)
    return level + now


@dataclass
class Controller:
    gain: float
    reset: float
    stored: float = 0.0

    def __call__(self, error):
        drive = self.gain * error + self.reset * self.stored
        if abs(drive) > 1.5:
            return math.copysign(1.5, drive)
        self.stored += 0.1 * error
        return drive


@loop
def a_controller_object(x):
    controller, level, area = Controller(x[0], x[1]), 0.0, 0.0
    for _ in range(25):
        level += 0.2 * (controller(1 - level) - level)
        area += abs(1 - level)
    return area


@loop
def saturation(x):
    level = stored = area = 0.0
    for _ in range(30):
        drive = x[0] * (1 - level) + x[1] * stored
        if drive > 1.2:
            drive = 1.2
        elif drive < 0:
            drive = 0
        else:
            stored += 0.1 * (1 - level)
        level += 0.2 * (drive - level)
        area += abs(1 - level)
    return area


@loop
def leaving_early(x):
    height, speed, time = 1.0, x[0], 0.0
    for n in range(20):
        speed -= 0.2
        if speed > 1:
            continue
        height += 0.1 * speed
        if height < 0:
            break
        if height > 1.15:
            return 7 + x[1]
        time += 0.1 * n
    else:
        time = -time
    return time + height


@loop
def a_result_from_the_trip_that_leaves(x, y):
    level = 0.0
    for n in range(len(y)):
        level = x[0] * level + y[n]
        if abs(level) > 3:
            return 50 - n
        if level < x[1] - 2:
            break
    return level + n


@loop
def a_table_in_a_loop(x):
    charge, total = x[0], 0.0
    for _ in range(12):
        charge = 0.7 * charge + np.interp(charge, KNOTS, TABLE[:7]) * 0.3 * x[1]
        total += charge
    return total


@loop
def a_complex_rotation(x):
    z, total = 1 + 0j, 0.0
    for _ in range(10):
        z = z * cmath.exp(0.3j * x[0]) + 0.1 * x[1]
        total += z.real
    return total


@loop
def a_filter(x, t, y):
    out = scipy.signal.lfilter([x[0], 0.5], [2, 0.4 * x[1], 0.1], t)
    return np.sum((out - y) ** 2)


@other
def conditions(x):
    a = x[0] if x[1] > 0 and not x[2] > 1 else -x[0]
    b = (x[0] > 1 or x[1] < -1) + (-1 < x[2] <= 0.5 < x[3])
    return a + b + (x[4] > 0 and x[4])


@other
def early_returns(x):
    if x[0] < 0:
        return 5.0
    root = math.sqrt(x[0])
    if root > 1:
        return root + (np.log(x[1]) if x[1] > 0 else 0)
    return root * x[1]


@other
def branches_on_arrays(x):
    z, options = np.zeros(3), {"gain": 1.0}
    if x[0] > x[1]:
        z[1:] = x[:2]
        options["gain"] = x[2]
        w = x * 2
    else:
        w = x
    return options["gain"] * z.sum() + w @ w


@other
def a_handled_exception(x):
    offset = 1.0
    try:
        offset = 2.0
        value = math.log(x[0])
        offset = 3.0
    except ValueError:
        value = x[1]
    else:
        value += 1
    return value + offset


@other
def a_table(x):
    return (
        TABLE[int(2.4 * x[0])]
        + [3, 1, 4, 1, 5][round(x[1])]
        + TABLE[(x[2:5] + 2).astype(int)].sum()
    )


@other
def a_grid(x):
    i, j = int(x[0]), np.clip((3 * x[1:4]).astype(int), 0, 6)
    return GRID[i, j].sum() + GRID[i] @ KNOTS + GRID[:, j[0]].sum() + GRID[i][j[1]]


@other
def a_table_of_data(x, t, y):
    return y[int(x[0])] * t[np.argmax(x[:3])]


@other
def x_as_a_table(x):
    counts = np.zeros(4)
    counts[int(x[1] + 2) % 4] += x[2]
    return x[int(2 * x[0])] + counts @ [1, 2, 3, 4]


@other
def interpolation(x):
    even = np.interp(x, np.linspace(-1, 1.5, 11), TABLE)
    spline = np.interp(np.linspace(-2, 2, 9), KNOTS, x[:7])
    return np.sum(even * np.interp(x, KNOTS, TABLE[:7], left=3, right=-3)) + spline @ spline


@other
def interpolation_in_data(x, t, y):
    return np.interp(3 * x[0] + 5, np.cumsum(t), y) + np.searchsorted(KNOTS, x[1])


@other
def complex_arithmetic(x):
    z, w = x[0] + 1j * x[1], complex(x[2], 3)
    found = [z * w, z / w, 1 / w, z**3, w**-2, w ** x[3], 2**z, np.sqrt(w), np.exp(z), np.log(w)]
    found += [np.conj(z) - w, np.tanh(w), np.sin(z), np.cos(z), z.real + w.imag]
    return np.sum(np.abs(found)) + np.angle(w) + np.sum(found).imag


@other
def complex_vectors(x, t, y):
    weights = x[:2] + 1j * x[2:4]
    response = np.exp(1j * np.outer(t, [1, 2])) @ weights
    return np.sum(abs(response - y) ** 2) + np.vdot(weights, weights).real + abs(np.prod(weights))


@other
def orders(x):
    pairs = x[:6].reshape(2, 3)
    ranked = np.sort(x[:5]) @ np.arange(5) + sorted(x[:3])[1] + np.median(x[:4])
    return ranked + np.argmin(x) + pairs.argmax(axis=1).sum() + np.median(pairs, axis=1).prod()


@other
def slopes(x, t, y):
    inner = np.gradient(x, 0.5) @ x + np.gradient(x[:7], KNOTS).sum()
    return inner + np.sum((x[0] * np.gradient(t) - np.gradient(x[1] * y)) ** 2)


@other
def special_functions(x):
    tails = scipy.special.erf(x) @ scipy.special.erfc(x) + math.erf(x[0]) + scipy.special.ndtr(x[1])
    return tails + softmax(x) @ x + scipy.special.logsumexp(40 * x)


@other
def small_systems(x):
    a = np.outer(x[:4], x[4:8]) + np.diag([9, -9, 10, -10])[::-1]
    solved = np.linalg.solve(a, x[:4]) @ x[:4] + np.linalg.solve(PLANT, x[:2]).sum()
    return (
        solved
        + np.linalg.inv(a[:2, 2:]).sum()
        + (np.linalg.det(a) + np.linalg.det(a[1:, :3])) / 1e3
    )


@other
def on_the_host(x, t, y):
    smooth = scipy.signal.lfilter([0.5], [1, -0.5], y) - np.median(t) + np.fft.fft(y).real / len(y)
    return np.sum((x[0] * np.arange(len(t)) / 9 - smooth) ** 2) + x[1] * np.polyfit(t, y, 1)[0]


@other
def a_long_sum(x):
    return np.sum(np.sin(x[0] * np.arange(40)))
