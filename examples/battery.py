"""Identifies a battery from a log, by running its equivalent circuit over every row.

The circuit is a resistor in series with a fast and a slow RC pair. The loop follows the rows of the
data, so one bitstream fits a log of any length up to the problem's capacity.
"""

import numpy as np

import spso

TRUE_CELL = 0.05, 0.02, 8, 0.03, 120
BOUNDS = [(0, 0.2), (0, 0.2), (1, 30), (0, 0.2), (30, 500)]  # ohms, and seconds for the two lags


def voltage_drops(cell, current):
    """One for each second of the log, from a cell at rest."""
    series, fast_ohms, fast_lag, slow_ohms, slow_lag = cell
    fast_decay, slow_decay = np.exp(-1 / fast_lag), np.exp(-1 / slow_lag)
    fast, slow, drops = 0.0, 0.0, []
    for load in current:
        fast = fast_decay * fast + fast_ohms * (1 - fast_decay) * load
        slow = slow_decay * slow + slow_ohms * (1 - slow_decay) * load
        drops.append(series * load + fast + slow)
    return np.array(drops)


def squared_error(cell, current, drop):
    return np.sum((voltage_drops(cell, current) - drop) ** 2)


def log(rows=1000, seed=0):
    """A simulated one: the load changes every 20 s, and the voltmeter has 1 mV of noise."""
    random = np.random.default_rng(seed)
    current = random.uniform(-3, 3, rows // 20 + 1)[np.arange(rows) // 20]
    noise = random.normal(0, 1e-3, rows)
    return {"current": current, "drop": voltage_drops(TRUE_CELL, current) + noise}


problem = spso.Problem(squared_error, BOUNDS, data=log())

if __name__ == "__main__":
    result = spso.Design(problem).run(iterations=300)
    print(f"found {np.round(result.x, 3)} for {TRUE_CELL}")
