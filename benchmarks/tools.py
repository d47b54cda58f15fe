"""How long the commands take, and how time and memory grow with a problem.

    python -m benchmarks.tools

Times are CPU time, with every program that a command starts.
"""

import compileall
import os
import resource
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np

import spso
from spso.hdl.export.verilog import to_verilog
from spso.spec import limits
from spso.studies.tables import Table
from tests.support import jobs

MOST_SECONDS = {"--help": 0.3, "run paper": 1, "run rastrigin": 1, "info paper": 2}
MOST_SECONDS |= {"info rastrigin --parts 8": 2, "sim paper": 15}
OF_INFO = 3  # seconds, for any job
MOST_GROWTH = 12  # at ten times the size
_JOB = """import sys, spso
sys.path.insert(0, {root!r})
from tests.support import jobs
problem = spso.Problem(**jobs.{name}())
"""
BASE = {"particles": 40, "variables": 10, "rows": 100}


def spso_seconds(arguments: str) -> float:
    return command_seconds([Path(sys.executable).with_name("spso"), *arguments.split()])


@cache
def _compile_as_an_installer_does() -> None:
    """Or a Python that writes no bytecode would parse all of spso for each command."""
    for source in Path(spso.__path__[0]).rglob("*.py", recurse_symlinks=True):
        compileall.compile_file(source, quiet=2)


def command_seconds(command: list[Any], **options: Any) -> float:
    _compile_as_an_installer_does()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def info_seconds() -> Iterator[tuple[str, float]]:
    with TemporaryDirectory() as folder:
        for name in (job.__name__ for job in jobs.OPTIMA):
            path = Path(folder, f"{name}.py")
            path.write_text(_JOB.format(root=str(Path(__file__).parents[1]), name=name))
            for flags in "", " --parts auto":
                yield (
                    f"info {name}{flags}",
                    min(spso_seconds(f"info {path}{flags}") for _ in range(2)),
                )


def data_seconds(rows: int = limits.ROWS) -> Iterator[tuple[str, float]]:
    """With the longest log that is accepted."""
    keywords = jobs.battery(rows)
    data, start = keywords["data"], time.process_time()
    problem = spso.Problem(**keywords)
    yield "tracing `battery`", time.process_time() - start
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        np.savetxt(
            path, np.transpose([*data.values()]), "%.6g", ",", header=",".join(data), comments=""
        )
        start = time.process_time()
        spso.read_data(path, problem)
        yield "reading its file", time.process_time() - start


def fit(particles: int, variables: int, rows: int) -> spso.Design:
    def misfit(x: Any, t: Any, y: Any) -> Any:
        return np.sum((x[0] * t + x[1] - y) ** 2) + np.sum(x**2)

    t = np.linspace(0, 1, rows)
    problem = spso.Problem(misfit, [(-5, 5)] * variables, data={"t": t, "y": t**2})
    return spso.Design(problem, particles=particles)


def cost(job: Callable[[spso.Design], object], sizes: dict[str, int]) -> np.ndarray:
    """Seconds, and the most bytes that Python and NumPy hold."""
    seed = int.from_bytes(os.urandom(4))  # a design that no cache has seen
    start = time.process_time() + os.times().children_user
    job(fit(**sizes).replace(seed=seed))
    seconds = time.process_time() + os.times().children_user - start
    tracemalloc.start()
    job(fit(**sizes).replace(seed=seed))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


@click.command(help=__doc__)
def main() -> None:
    times = {name: min(spso_seconds(name) for _ in range(2)) for name in MOST_SECONDS}
    times |= dict(info_seconds())
    click.echo(Table("Commands", ("spso", "seconds"), list(times.items())))

    click.echo(Table(f"{limits.ROWS:,} rows", ("step", "seconds"), list(data_seconds())))

    works: dict[str, Callable[[spso.Design], object]] = {
        "golden model": lambda design: design.run(iterations=200),
        "Verilog": lambda design: to_verilog(design.core(), "core"),
    }
    rows = []
    for name, job in works.items():
        job(fit(**BASE))  # imports and tables
        base = cost(job, BASE)
        rows += [(name, key, *(cost(job, BASE | {key: 10 * BASE[key]}) / base)) for key in BASE]
    click.echo(Table("Growth at ten times the size", ("job", "of", "time", "memory"), rows))

    missed = [name for name, seconds in times.items() if seconds > MOST_SECONDS.get(name, OF_INFO)]
    missed += [f"{row[0]} by {row[1]}" for row in rows if max(row[2:]) > MOST_GROWTH]
    if missed:
        raise click.ClickException(f"missed the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
