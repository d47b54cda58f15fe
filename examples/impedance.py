"""Fits an electrochemical cell's impedance spectrum, in complex numbers.

The model is Randles' circuit, with a constant-phase element in place of the capacitor.
"""

import numpy as np

import spso

TRUE_CELL = 12, 250, 2e-5, 0.85, 40
BOUNDS = [(0, 100), (1, 1e4), (1e-7, 1e-3), (0.5, 1), (0, 500)]


def impedance(cell, omega):
    electrolyte, charge_transfer, magnitude, exponent, diffusion = cell
    reaction = charge_transfer + diffusion * (1 - 1j) / np.sqrt(omega)
    double_layer = magnitude * (1j * omega) ** exponent
    return electrolyte + 1 / (1 / reaction + double_layer)


def relative_error(cell, omega, z):
    return np.sum(abs((impedance(cell, omega) - z) / z) ** 2)


def spectrum(seed=0):
    """A simulated one, from 10 mHz to 100 kHz, with 0.5% of noise."""
    omega = 2 * np.pi * np.geomspace(1e-2, 1e5, 60)
    noise = [1, 1j] @ np.random.default_rng(seed).normal(0, 0.005, (2, len(omega)))
    return {"omega": omega, "z": impedance(TRUE_CELL, omega) * (1 + noise)}


problem = spso.Problem(relative_error, BOUNDS, data=spectrum())

if __name__ == "__main__":
    result = spso.Design(problem).run(iterations=600)
    print(f"found {result.x} for {TRUE_CELL}")
