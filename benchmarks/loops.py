"""Objectives with a simulation in the loop, on the ULX3S-85F and in C on this CPU.

    python -m benchmarks.loops chips pid pid-one
    python -m benchmarks.loops cpu

Each job has two designs of the default method: for the most evaluations a second, and, with `-one`,
for the iteration of one default swarm. A full chip takes some minutes to build, once.
"""

import ctypes
import time
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click
import numpy as np

import spso
from benchmarks.chip import Chip
from spso.studies.tables import Table
from spso.support.processes import run
from tests.support import jobs

HERE = Path(__file__).parent
POINTS = 20_000


class Target(NamedTuple):
    options: dict[str, Any]
    least_rate: float = 0
    most_microseconds: float = inf


TARGETS = {
    "pid": Target({"swarms": 12, "parts": "auto"}, least_rate=1.8e6),
    "battery": Target({"swarms": 8, "parts": "auto"}, least_rate=0.5e6),
    "pendulum": Target({"swarms": 4, "parts": "auto"}, least_rate=12e6),
    "cart_pole": Target({}, least_rate=1.2e6, most_microseconds=150),
    "scan_match": Target({"parts": "auto"}, least_rate=2e6, most_microseconds=30),
    "pid-one": Target({"parts": "auto", "luts": 15_000}, most_microseconds=170),
    "battery-one": Target({"parts": "auto", "luts": 35_000}, most_microseconds=150),
    "pendulum-one": Target({"parts": 2}, most_microseconds=15),
}
JOBS = [name for name in TARGETS if not name.endswith("-one")]


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TARGETS)))
def chips(names: tuple[str, ...]) -> None:
    """Simulates and builds these designs, by default all. It fails on a missed target."""
    rows, missed = [], []
    for name in names or TARGETS:
        options, least_rate, most_microseconds = TARGETS[name]
        design = spso.Design(spso.Problem(**getattr(jobs, name.removesuffix("-one"))()), **options)
        chip = Chip.measure(design)
        build, machine = chip.build, design.machine
        copies = machine.built_parts * max(machine.loop_copies, 1)
        size = build.luts, design.info().luts, build.dsps, build.brams
        speed = build.clock_mhz, chip.period, chip.microseconds, chip.rate / 1e6
        rows.append((name, build.parts, copies, *size, *speed))
        too_large = build.luts > options.get("luts", inf)
        if too_large or chip.rate < least_rate or chip.microseconds > most_microseconds:
            missed.append(name)
    columns = "design", "parts", "copies", "LUTs", "estimated", "DSPs", "RAMs", "MHz", "cycles"
    title = "After place-and-route; cycles and us are for an iteration"
    click.echo(Table(title, (*columns, "us", "M evaluations/s"), rows))
    if missed:
        raise click.ClickException(f"missed the target: {', '.join(missed)}")


@main.command()
def cpu() -> None:
    """Times the objectives of loops.c alone, with no search around them."""
    with TemporaryDirectory() as folder:
        library = Path(folder, "loops.so")
        flags = "-O3", "-march=native", "-shared", "-fPIC"
        run(["gcc", *flags, "-o", library, HERE / "loops.c", "-lm"])
        rows = [(job, _compiled_rate(ctypes.CDLL(str(library)), job) / 1e6) for job in JOBS]
    click.echo(Table("GCC -O3 on one core", ("job", "M evaluations/s"), rows))


def _compiled_rate(library: ctypes.CDLL, job: str) -> float:
    """At random points in the bounds, where it must agree with the Python function."""
    given = getattr(jobs, job)()
    lower, upper = np.transpose(given["bounds"])
    points = np.random.default_rng(0).uniform(lower, upper, (POINTS, len(lower))).astype(np.float32)
    arrays = [np.ascontiguousarray(each, np.float32) for each in given["data"].values()]
    data = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
    values, seconds = np.empty(POINTS, np.float32), []
    for _ in range(5):
        start = time.process_time()
        library.evaluate(
            library[job], points.ctypes, *points.shape, data, len(arrays[0]), values.ctypes
        )
        seconds.append(time.process_time() - start)
    expected = [given["fun"](x.astype(float), **given["data"]) for x in points[:50]]
    # A few points are chaotic, unstable or on the edge of a grid's cell.
    if np.isclose(values[:50], expected, rtol=1e-3).mean() < 0.9:
        raise click.ClickException(f"{job} in loops.c differs from its Python function")
    return POINTS / min(seconds)


if __name__ == "__main__":
    main()
