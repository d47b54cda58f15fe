"""The chip's speed beside pygmo, pyswarms and SciPy.

    python -m benchmarks.speed chips --chart speed.png

A chip's rate is its evaluations in an iteration, times the clock of the board's bitstream, divided
by the cycles of an iteration in simulation. A full chip takes some minutes to build, once.
"""

import runpy
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np
from matplotlib.figure import Figure

import spso
from benchmarks import peers
from benchmarks.chip import Chip
from spso.studies.tables import Table

EXAMPLES = Path(__file__).parents[1] / "examples"
SOLAR_CELL, SOLAR_CURVE = EXAMPLES / "solar_cell.py", EXAMPLES / "data" / "rtc_france.csv"
SEEDS = range(25)
_PSO = {"method": "pso", "particles": 32, "swarms": 15, "parts": "auto"}
_HYBRID = {"particles": 60, "swarms": 6, "parts": "auto"}
DESIGNS: dict[str, tuple[Any, dict[str, Any]]] = {
    "paper": ("paper", {}),
    "solar-cell": (SOLAR_CELL, {"parts": "auto"}),
    "rastrigin-32": ("rastrigin", {"particles": 32, "parts": 4}),
    "rosenbrock-256": (EXAMPLES / "rosenbrock.py", {}),
    "rastrigin-pso": ("rastrigin", _PSO),
    "rosenbrock-pso": ("rosenbrock", _PSO),
    "rastrigin-hybrid": ("rastrigin", _HYBRID),
    "rosenbrock-hybrid": ("rosenbrock", _HYBRID),
}
LEAST_RATES = {"rosenbrock-256": 30e6, "rastrigin-pso": 135e6, "rosenbrock-pso": 135e6}
LEAST_RATES |= {"rastrigin-hybrid": 115e6, "rosenbrock-hybrid": 115e6}
MOST_SOLAR_SECONDS = 0.45e-3
MOST_MICROSECONDS = {"rastrigin-32": 2, "paper": 1.17}
MOST_PAPER_LUTS = 12_000


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.argument("names", nargs=-1, type=click.Choice(list(DESIGNS)))
@click.option("--chart", type=click.Path(path_type=Path), help="Draw the rates here.")
def chips(names: tuple[str, ...], chart: Path | None) -> None:
    """Builds, simulates and times these designs, by default all. It fails on a missed target."""
    designs = {name: spso.load(DESIGNS[name][0], **DESIGNS[name][1]) for name in names or DESIGNS}
    measured = {name: Chip.measure(design) for name, design in designs.items()}
    columns = "design", "LUTs", "estimated", "FFs", "estimated", "MHz", "us", "M evaluations/s"
    rows = []
    for name, chip in measured.items():
        build, info = chip.build, chip.design.info()
        speed = build.clock_mhz, chip.microseconds, chip.rate / 1e6
        rows.append((name, build.luts, info.luts, build.ffs, info.ffs, *speed))
    click.echo(Table("After place-and-route; us is for an iteration", columns, rows))

    runs = {
        "pygmo pso": peers.pygmo_pso,
        "pyswarms": peers.pyswarms_pso,
        "SciPy DE": peers.scipy_de,
    }
    rates = {
        f: {n: peers.rate(partial(run, f)) for n, run in runs.items()} for f in peers.HALF_WIDTHS
    }
    rows = [(name, *(rates[f][name] / 1e6 for f in rates)) for name in runs]
    click.echo(Table("One core, M evaluations/s", ("library", *rates), rows))
    small = 3e6 / peers.rate(partial(peers.pygmo_pso, "rastrigin", 3, 2))
    click.echo(f"pygmo with 3 particles in 2-D: {small:.2f} us an iteration")

    missed = list(_missed(measured))
    if "solar-cell" in measured and _solar_seconds(measured["solar-cell"]) > MOST_SOLAR_SECONDS:
        missed.append("solar-cell")
    if chart:
        _draw(rates, measured).savefig(chart, dpi=110)
    if missed:
        raise click.ClickException(f"missed the target: {', '.join(missed)}")


def _missed(measured: dict[str, Chip]) -> Iterator[str]:
    for name, chip in measured.items():
        least = LEAST_RATES.get(name, 0)
        large = name == "paper" and chip.build.luts > MOST_PAPER_LUTS
        if large or chip.rate < least or chip.microseconds > MOST_MICROSECONDS.get(name, np.inf):
            yield name


def _solar_seconds(chip: Chip) -> float:
    """Until the chip is within 0.1% of the optimum, in the median. It shows SciPy's beside them."""
    example, design = runpy.run_path(str(SOLAR_CELL)), chip.design
    data = spso.read_data(SOLAR_CURVE, design.problem)
    goal = 1.001 * example["misfit"](design.run(data=data).x.astype(float), **data)
    needed = median(design.run(seed=seed, target=goal, data=data).nit for seed in SEEDS)
    ours = design.cycles(int(needed), data) / chip.build.clock_mhz / 1e6

    voltage, current = (data[name][:, np.newaxis] for name in ("voltage", "current"))

    def misfits(x: np.ndarray) -> np.ndarray:
        residuals = example["cell_current"](x, voltage + current * x[2]) - current
        return np.sqrt(np.mean(residuals**2, axis=0))

    theirs = peers.scipy_seconds(misfits, list(example["PARAMETERS"].values()), goal, SEEDS)
    click.echo(
        f"Solar cell: {needed} iterations in {ours * 1e3:.2f} ms; SciPy {theirs * 1e3:.1f} ms, "
        f"{theirs / ours:.1f} times as long"
    )
    return ours


def _draw(rates: dict[str, dict[str, float]], measured: dict[str, Chip]) -> Figure:
    figure = Figure(figsize=(8, 2.4), layout="constrained")
    for axes, (function, bars) in zip(figure.subplots(1, len(rates)), rates.items(), strict=True):
        ours = {chip.label: chip.rate for name, chip in measured.items() if function in name}
        colours = ["tab:blue"] * len(ours) + ["tab:gray"] * len(bars)
        drawn = axes.barh([*ours, *bars], np.array([*(ours | bars).values()]) / 1e6, color=colours)
        axes.bar_label(drawn, fmt="%.3g", padding=2)
        axes.set(title=f"{function.title()}, 10 variables", xlabel="million evaluations a second")
        axes.invert_yaxis()
        axes.margins(x=0.15)
    return figure


@main.command()
def shapes() -> None:
    """Every method on one part at several sizes, from the exact schedule."""
    kinds = [{"method": name} for name in ("pso", "hybrid", "salp", "sp1", "sp2", "sp3", "sp4")]
    sizes = list(product((2, 10, 100), (3, 32, 1024)))
    rows = []
    for kind in [*kinds, {"method": "pso", "evaluator": "compact"}]:
        cells = []
        for dim, particles in sizes:
            design = spso.load("rastrigin", dim=dim, particles=particles, **kind)
            info = design.info()
            cells.append(f"{info.cycles_per_iteration}{'' if info.fits else '*'}")
        rows.append((" ".join(kind.values()), *cells))
    columns = "Rastrigin", *(f"{dim} x {particles}" for dim, particles in sizes)
    click.echo(
        Table("Cycles of an iteration, variables x particles; * does not fit", columns, rows)
    )


if __name__ == "__main__":
    main()
