"""The flags that mirror `Design`'s keywords."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import spso
from spso.cli.output import Output
from spso.support.errors import Error

if TYPE_CHECKING:
    from spso.design import Design

PATH = click.Path(path_type=Path, readable=False)
_NONE = "none"


class _NumberOr(click.ParamType):
    """A number, or one word."""

    def __init__(self, number: click.ParamType, word: str) -> None:
        self.number, self.word = number, word
        self.name = f"{number.name}|{word}"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"{self.number.name.upper()}|{self.word}"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self.word if str(value).lower() == self.word else self.number(value, param, ctx)


_DESIGN = [
    click.argument("problem"),
    click.option("--dim", type=int, help="Variables of a built-in problem."),
    click.option("--method", metavar="NAME[:KEY=VALUE,...]", help="As in pso, or sp1:a=0.25."),
    click.option("--particles", type=int, help="Particles in each swarm."),
    click.option("--swarms", type=int, help="Swarms, with one overall best."),
    click.option(
        "--parts",
        type=_NumberOr(click.INT, "auto"),
        help="Parallel particle parts; auto is the fastest that fits.",
    ),
    click.option(
        "--instances",
        type=_NumberOr(click.INT, "auto"),
        help="Solved at once, each on parts of its own; auto is the fastest that fits.",
    ),
    click.option("--luts", type=int, help="A budget; the design is the fastest within it."),
    click.option(
        "--evaluator",
        type=click.Choice(["auto", "pipeline", "compact", "external"]),
        help="How hardware computes the objective.",
    ),
    click.option("--board", metavar="NAME", help="One of `spso list`; ulx3s-85f by default."),
    click.option("--clock", type=float, metavar="MHZ", help="By default, the highest that is met."),
    click.option("--seed", type=int, help="Decides every random draw."),
    click.option("--iterations", type=int, help="The most iterations of a run."),
    click.option(
        "--target", type=_NumberOr(click.FLOAT, _NONE), help="A value that ends the run early."
    ),
    click.option("--tol", type=float, help="Ends a run that has converged this far, relatively."),
    click.option(
        "--data",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="The objective's data, as CSV or .npz. For `run`, give one for each instance.",
    ),
    click.option(
        "--columns",
        metavar="NAME=HEADING|NUMBER,...",
        help="The file's headings, where they differ, or its columns counted from 1.",
    ),
    click.option("--skip", type=click.IntRange(0), metavar="N", help="Ignore its first N lines."),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The CSV's decimal mark, if its numbers leave that open.",
    ),
]


def design_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_DESIGN):
        command = option(command)
    return command


def design_and_run(output: Output, flags: dict[str, Any]) -> tuple[Design, dict[str, Any]]:
    """The design, and apart from it what a run writes to its registers.

    So other data or another seed means the same machine, and the same compiled model of it.
    """
    given = {name: value for name, value in flags.items() if value is not None}
    file, *others = given.pop("data", ()) or [None]
    if others:
        raise Error("only `spso run` takes several files; give --data once")
    reading = reading_options(given)
    given = {name: value for name, value in given.items() if name not in reading}
    run: dict[str, Any] = {
        name: given.pop(name) for name in ("seed", "iterations", "tol") if name in given
    }
    if given.get("target") == _NONE:
        given["target"] = None
    elif "target" in given:
        run["target"] = given.pop("target")
    design = spso.load(given.pop("problem"), **given).ready_for(run.get("tol"))
    if file:
        run["data"] = spso.read_data(
            file,
            design.problem,
            tell=lambda text: output.line("data", f"{file}: {text}"),
            **reading,
        )
    elif reading:
        raise Error(f"--{min(reading)} describes the file of --data; give that too")
    design.settings(**run)
    return design, run


def reading_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `read_data` that were given."""
    reading = {n: flags[n] for n in ("columns", "decimal", "skip") if flags.get(n) is not None}
    return reading | ({"columns": _pairs(reading["columns"])} if "columns" in reading else {})


def design_of(output: Output, flags: dict[str, Any]) -> Design:
    """The design whose hardware powers up with the values of the flags."""
    from spso.loading import with_data

    design, run = design_and_run(output, flags)
    if data := run.pop("data", None):
        design = with_data(design, data)
    return design.replace(**run)


def _pairs(text: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in re.split(r",(?=[^,=]+=)", text)]
    if not all(name.strip() and heading.strip() for name, _, heading in pairs):
        raise Error(f"cannot read --columns {text!r}; write it like voltage=V,current=I")
    return {name.strip(): heading.strip() for name, _, heading in pairs}
