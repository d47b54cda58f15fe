"""Predictive control of a cart, from C.

    uv run python examples/predictive_control/control.py

Every millisecond, controller.c gives the core the cart's state, starts it warm, and
applies the first force of the new plan. Here its bus leads to the exported Verilog under Verilator.
"""

from bisect import bisect
from pathlib import Path
from tempfile import TemporaryDirectory

import spso
from spso.sim.verilator import library
from spso.support.processes import run

HERE = Path(__file__).parent
HORIZON, STEP, DRAG = 6, 0.25, 0.5  # time is in units of 4 ms, so a step is 1 ms
CLOCK_MHZ = 100
PERIOD = CLOCK_MHZ * 1000  # clocks in 1 ms
BUS_RESERVE = 1000  # of them, for the driver's accesses


def cost(forces, position, speed):
    total = 0.0
    for force in forces:
        speed = speed + STEP * (force - DRAG * speed * abs(speed))
        position = position + STEP * speed
        total = total + position**2 + 0.25 * speed**2 + 0.03125 * force**2
    return total


problem = spso.Problem(cost, [(-1, 1)] * HORIZON, data={"position": 0.0, "speed": 0.0})
design = spso.Design(problem, particles=16, clock=CLOCK_MHZ)


def iterations_in_a_period():
    return bisect(range(1, PERIOD), PERIOD - BUS_RESERVE, key=design.cycles)


def simulate(steps):
    """For each step: position, speed, the plan's cost, its first force, and the clocks taken."""
    with TemporaryDirectory() as folder:
        design.export(folder, name="mpc")
        verilog = Path(folder, "mpc.v").read_text()
        soc = library(verilog, "mpc", (HERE / "soc.cpp").read_text())
        program = Path(folder, "controller")
        constants = {"STEP": STEP, "DRAG": DRAG, "ITERATIONS": iterations_in_a_period()}
        flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-I", folder, "-o", program]
        flags += [f"-D{name}={value}" for name, value in (constants | {"STEPS": steps}).items()]
        run(["cc", *flags, HERE / "controller.c", soc._name])
        return [tuple(map(float, line.split())) for line in run([program]).splitlines()]


if __name__ == "__main__":
    print(f"{iterations_in_a_period()} iterations fit in 1 ms at {CLOCK_MHZ} MHz")
    print("position    speed     cost    force   clocks")
    for *values, clocks in simulate(20):
        print(*(f"{value:8.4f}" for value in values), f"{clocks:8.0f}")
