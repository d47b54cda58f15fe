"""`spso check`."""

from pathlib import Path

import click

import spso
from spso.cli.options import PATH
from spso.cli.output import Output, counted, reporting


@click.command()
@click.argument("folder", type=PATH)
@click.option(
    "--on",
    default="board",
    metavar="board|bitstream|sim|PORT",
    help="The board, wherever it is plugged in (the default); its bitstream or its Verilog, "
    "simulated; or a serial port.",
)
@click.option("--runs", type=int, help="200 by default, and 32 on a simulated bitstream.")
@click.option("--seed", type=int, default=0, help="Decides the runs.")
@reporting("sound", "runs", "iterations", "evaluations")
def check(output: Output, folder: Path, on: str, runs: int | None, seed: int) -> None:
    """Compare a board with the golden model, over many seeds, bounds and data."""
    design = spso.load(folder)
    output.machine(design)
    output.line("on", on, on=on, sound=False)
    done = design.check(on, runs=runs, seed=seed)
    output.line(
        "sound",
        f"{counted(done.runs, 'run')} gave the golden model's bits, "
        f"in {counted(done.evaluations, 'evaluation')}",
        sound=True,
        **vars(done),
    )
