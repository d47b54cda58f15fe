"""`spso info`, `spso export` and `spso build`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import spso
from spso.cli.options import PATH, design_of, design_options
from spso.cli.output import Output, counted, reporting

_FIGURES = "cycles_per_iteration", "evaluations_per_second", "luts", "ffs", "dsps", "brams"
_RESOURCES = {"luts": "LUT", "ffs": "flip-flop", "dsps": "multiplier", "brams": "block RAM"}


@click.command()
@design_options
@click.option("--xilinx", is_flag=True, help="Also synthesise the core for a Xilinx 7-series part.")
@reporting(*_FIGURES, "fits", "alternatives")
def info(output: Output, xilinx: bool, **flags: Any) -> None:
    """Show a design's cycles and estimated size, and its alternatives, without synthesis."""
    design = _described(output, flags)
    figures = design.info()
    _show_figures(output, design, figures)
    iterations = design.settings().iterations
    cycles = design.cycles(iterations)
    time = _duration(cycles / figures.clock_mhz)
    output.line("whole run", f"{cycles:,} cycles, {time}{_waiting(design)}", cycles=cycles)
    if figures.instances > 1:
        rate = figures.instances * figures.clock_mhz * 1e6 / cycles
        output.line("a stream", f"up to {rate:,.0f} solves/s")
    if xilinx:
        from spso.boards.xilinx import count_cells

        cells = count_cells(design.machine, design.settings())
        used = ", ".join(counted(getattr(cells, n), noun) for n, noun in _RESOURCES.items())
        output.line("Xilinx 7", f"{used}, by Yosys", xilinx=vars(cells))
    if not figures.fits:
        fewer = "parts" if figures.parts > 1 else "particles, variables or rows"
        fewer = "instances" if figures.instances > 1 else fewer
        is_tight = max(_shares(design, figures).values()) <= 1
        verdict = "tight; if a build fails," if is_tight else "too large;"
        output.line("fit", f"{verdict} use fewer {fewer}, or a larger board")
    if not isinstance(figures, spso.Build):
        _show_alternatives(output, design, figures)


@click.command()
@design_options
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The folder for the files.")
@click.option(
    "--bus",
    type=click.Choice(["axi-lite", "wishbone", "none"]),
    default="axi-lite",
    help="AXI4-Lite (the default), Wishbone, or plain ports.",
)
@click.option("--name", default="spso", help="Of the module and its files; spso by default.")
@click.option("--streams", is_flag=True, help="Add stream ports, as several instances always have.")
@reporting("files")
def export(output: Output, out: Path, bus: str, name: str, streams: bool, **flags: Any) -> None:
    """Write Verilog for your own design, with a driver and a bench."""
    from spso.support.outputs import check_folder

    check_folder(out)
    design = _described(output, flags)
    output.line("bus", bus, bus=bus)
    files = design.export(out, bus=bus, name=name, streams=streams)
    output.line("files", "\n".join(map(str, files)), files=files)


@click.command()
@design_options
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="The folder for the bitstream: build by default, or PROBLEM if that is a build's.",
)
@click.option("--flash", is_flag=True, help="Load it onto the board, with openFPGALoader.")
@reporting("bitstream", "clock_mhz", "fmax_mhz", *_FIGURES)
def build(output: Output, out: Path | None, flash: bool, **flags: Any) -> None:
    """Build a bitstream that meets timing."""
    from spso.built import BuiltDesign

    design = _described(output, flags)
    if isinstance(design, BuiltDesign) and design.is_as_built:
        out = out or design.folder
    built = design.build(out or "build", flash=flash)
    _show_figures(output, design, built)
    output.line("bitstream", f"{built.bitstream}{', loaded onto the board' * flash}")


def _described(output: Output, flags: dict[str, Any]) -> spso.Design:
    design = design_of(output, flags)
    output.search(flags["problem"], design, design.settings())
    output.machine(design)
    return design


def _show_figures(output: Output, design: spso.Design, figures: spso.Info) -> None:
    output.facts |= vars(figures)
    if isinstance(figures, spso.Build):
        clock, size = f"met after place-and-route (up to {figures.fmax_mhz:.1f})", "size"
    else:
        clock, size = "assumed until a build has met it", "size, about"
    output.line("clock", f"{figures.clock_mhz:.4g} MHz, {clock}")
    shares = _shares(design, figures).items()
    used = (f"{counted(getattr(figures, n), _RESOURCES[n])} ({share:.0%})" for n, share in shares)
    output.line(size, ", ".join(used))
    cycles = figures.cycles_per_iteration
    output.line(
        "an iteration",
        f"{counted(cycles, 'cycle')}, {_duration(cycles / figures.clock_mhz)}{_waiting(design)}: "
        f"{figures.evaluations_per_second:,.0f} evaluations/s",
    )


def _show_alternatives(output: Output, design: spso.Design, figures: spso.Info) -> None:
    found = design.alternatives()
    output.facts["alternatives"] = asdict(found)
    rows = {"smallest": found.smallest, "chosen": None, "fastest": found.fastest}
    for label, other in rows.items():
        if other or label == "chosen":
            info, changes = (other.info, other.changes) if other else (figures, {})
            flags = " ".join(f"--{name} {value}" for name, value in changes.items())
            time = _duration(info.cycles_per_iteration / info.clock_mhz)
            how = f"with {flags}" if flags else "with these flags"
            output.line(label, f"{info.luts:>6,} LUTs, {time:>8} an iteration, {how}")
    spare = {
        "swarm": (found.swarms, design.swarms),
        "instance": (found.instances, figures.instances),
    }
    offers = [
        f"{counted(most - now, f'more {noun}')}, with --{noun}s {most} --parts auto"
        for noun, (most, now) in spare.items()
        if most > now
    ]
    output.line("no slower", ", or\n".join(offers) or "no more swarms or instances")


def _shares(design: spso.Design, figures: spso.Info) -> dict[str, float]:
    capacity = design.choice.board.capacity
    return {name: getattr(figures, name) / (getattr(capacity, name) or 1) for name in _RESOURCES}


def _waiting(design: spso.Design) -> str:
    return "" if design.search.graph else ", if the outside objective takes no time"


def _duration(microseconds: float) -> str:
    for unit, size in ("s", 1e6), ("ms", 1e3):
        if microseconds >= size:
            return f"{microseconds / size:.4g} {unit}"
    return f"{microseconds:.4g} us"
