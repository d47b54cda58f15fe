"""`spso study` and `spso reproduce`."""

import hashlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import spso
from spso.cli.options import PATH
from spso.cli.output import Output, reporting
from spso.support.errors import Error

if TYPE_CHECKING:
    from spso.studies.tables import Table

_STUDIES = Path("studies")


def _work_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
        click.option("--jobs", type=int, help="Processes; by default one for each core."),
        click.option(
            "--out",
            type=PATH,
            metavar="DIR",
            help=f"For the results, and to resume from; by default one of its own in {_STUDIES}/.",
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("problems", nargs=-1, required=True, metavar="PROBLEM...")
@click.option(
    "--method",
    "--methods",
    "methods",
    multiple=True,
    metavar="NAME[:KEY=VALUE,...]",
    help="Repeat it, or list plain names, as in hybrid,pso.",
)
@click.option("--trials", type=int, help="Runs of each method on each problem; 25 by default.")
@click.option("--evaluations", type=int, help="An equal budget, in place of --iterations.")
@click.option("--iterations", type=int, help="The most iterations of a trial.")
@click.option("--target", type=float, help="A value that ends a trial early.")
@click.option("--tol", type=float, help="Ends a trial that has converged this far, relatively.")
@click.option("--seed", type=int, help="The first trial's; each takes the next.")
@click.option("--particles", type=int, help="Particles in each swarm.")
@click.option("--swarms", type=int, help="Swarms, with one overall best.")
@click.option("--dim", type=int, help="Variables of the built-in problems.")
@click.option("--data", type=PATH, metavar="FILE", help="The objectives' data, as CSV or .npz.")
@_work_options
@reporting("summary", "tests", "out")
def study(output: Output, **flags: Any) -> None:
    """Compare methods over many trials: table, plot, Wilcoxon tests and CSV.

    After an interruption, the same command resumes.
    """
    options = _options("study", flags)
    loading = {name: options.pop(name, None) for name in ("dim", "data")}
    problems = {name: spso.load(name, **loading) for name in options.pop("problems")}
    methods = [
        method
        for text in options.pop("methods")
        for method in ([text] if ":" in text else text.split(","))
    ]
    found = spso.study(problems, methods or None, **options)
    output.facts["tests"] = found.tests().records()
    _show(output, {"summary": found.summary()}, options["out"])


@click.group()
def reproduce() -> None:
    """Repeat a paper's experiments on the golden model."""


@reproduce.command("sp-pso")
@click.option("--trials", type=int, help="Of the comparison; 50 by default, as in the paper.")
@click.option("--evaluations", type=int, help="Of each trial; 15,000 by default.")
@_work_options
@reporting("section-4", "figure-14", "out")
def sp_pso(output: Output, **flags: Any) -> None:
    """Section 4 and figure 14 of Maeda and Matsushita's SP-PSO paper."""
    from spso.studies import sp_pso_paper

    options = _options("sp-pso", flags)
    _show(output, sp_pso_paper.reproduce(**options), options["out"])


@reproduce.command()
@click.option("--trials", type=int, help="30 by default, as in the paper.")
@click.option("--iterations", type=int, help="Of each trial; 500 by default.")
@click.option("--functions", metavar="f1,f9,...", help="By default all 19; f14 to f19 are slow.")
@_work_options
@reporting("table-1", "table-2", "table-3", "out")
def salp(output: Output, **flags: Any) -> None:
    """Tables 1 to 3 of Martinez-Rios and Murillo-Suarez's salp paper."""
    from spso.studies import salp_paper

    options = _options("salp", flags)
    if "functions" in options:
        options["functions"] = options["functions"].split(",")
    _show(output, salp_paper.reproduce(**options), options["out"])


def _options(name: str, flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given. Only the same command finds the same default folder again."""
    given = {key: value for key, value in flags.items() if value is not None}
    if "jobs" in given and "scheduler" in given:
        raise Error("--jobs counts local processes; leave it out with --scheduler")
    question = sorted(item for item in given.items() if item[0] not in ("jobs", "scheduler"))
    digest = hashlib.sha256(ascii(question).encode()).hexdigest()[:8]
    return {"out": _STUDIES / f"{name}-{digest}"} | given


def _show(output: Output, tables: Mapping[str, Table], out: Path) -> None:
    for name, table in tables.items():
        click.echo(f"{table}\n", file=sys.stdout)
        output.facts[name] = table.records()
    output.line("files", out, out=out)
