"""The table of boards in docs/performance.md, and what the bitstream's check adds to a build.

    python -m benchmarks.boards

Each build starts from an empty cache. Times are CPU time, with every program that it starts. The
first build after an installation also compiles the tools and the simulator of gates.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import click

import spso
from spso import building
from spso.boards.catalog import BOARDS
from spso.checking import check_bitstream
from spso.studies.tables import Table
from spso.support import files

MOST_CHECK_SHARE, MOST_ESTIMATE_ERROR = 0.15, 0.1


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def timed_build(design: spso.Design) -> tuple[spso.Build, float, float]:
    """The build, its seconds without the check, and the check's."""
    checks = []

    def timed_check(*arguments: Any) -> None:
        start = cpu_seconds()
        check_bitstream(*arguments)
        checks.append(cpu_seconds() - start)

    with (
        TemporaryDirectory() as folder,
        patch.object(files, "user_cache_path", lambda name: Path(folder, name)),
        patch.object(building, "check_bitstream", timed_check),
    ):
        start = cpu_seconds()
        built = design.build(Path(folder, "build"))
    return built, cpu_seconds() - start - sum(checks), sum(checks)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(BOARDS)))
@click.option("--problem", default="paper", help="A built-in problem, or a file.")
def main(names: tuple[str, ...], problem: str) -> None:
    rows, missed = [], []
    for name in names or BOARDS:
        design = spso.load(problem, board=name)
        built, seconds, check = timed_build(design)
        size = built.parts, built.luts, design.info().luts
        speed = built.clock_mhz, built.cycles_per_iteration / built.clock_mhz
        rows.append((name, *size, *speed, round(seconds), f"{check / seconds:.0%}"))
        click.echo(rows[-1], err=True)
        is_misjudged = abs(design.info().luts / built.luts - 1) > MOST_ESTIMATE_ERROR
        missed += [name] * (is_misjudged or check > MOST_CHECK_SHARE * seconds)
    columns = "board", "parts", "LUTs", "estimated", "MHz", "us", "seconds", "the check adds"
    click.echo(Table("After place-and-route; us is for an iteration", columns, rows))
    if missed:
        raise click.ClickException(f"missed the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
