"""`spso run`, `spso sim` and `spso diff`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, combinations, product
from pathlib import Path
from typing import Any

import click

import spso
from spso.cli.options import PATH, design_and_run, design_options
from spso.cli.output import RESULT_KEYS, Output, counted, reporting
from spso.support.errors import CheckError, Error

_trace = click.option(
    "--trace", type=PATH, metavar="FILE", help="Save every particle's path, as .npz."
)
_plot = click.option(
    "--plot", type=PATH, metavar="FILE", help="Draw the run, as .png, .svg or .pdf."
)


@click.command()
@design_options
@click.argument("files", nargs=-1, type=PATH)
@click.option(
    "--on",
    default="golden",
    metavar="golden|verilator|sim|bitstream|board|PORT",
    help="The NumPy model (the default), the compiled core, a simulated board, a build's simulated "
    "bitstream, the real board wherever it is plugged in, or a serial port.",
)
@_trace
@_plot
@click.option(
    "--each", metavar="COLUMN", help="An instance for each value in this column of --data."
)
@click.option("--out", type=PATH, metavar="FILE", help="Save a row for each instance, as CSV.")
@click.option(
    "--warm", is_flag=True, help="Each instance goes on from the swarm of the one before."
)
@click.option("--no-check", is_flag=True, help="Leave out the check of each result in float64.")
@reporting(*RESULT_KEYS)
def run(
    output: Output,
    files: tuple[Path, ...],
    on: str,
    trace: Path | None,
    plot: Path | None,
    each: str | None,
    out: Path | None,
    warm: bool,
    no_check: bool,
    **flags: Any,
) -> None:
    """Optimize, on the golden model or on a board.

    FILES are more --data, so that `--data logs/*.csv` gives an instance for each.
    """
    if files and len(flags["data"]) > 1 and warm:
        raise Error("--warm needs the files' order; give them all after one --data")
    flags["data"] += files
    _check_outputs(flags, trace=trace, plot=plot, out=out)
    given: dict[str, Any] = {"check": False} if no_check else {}
    if len(flags["data"]) > 1 or each is not None or out or warm:
        from spso.cli.many import run_many

        if trace or plot:
            raise Error("--trace and --plot show one run; leave them out, or give one instance")
        return run_many(output, flags, on, each, out, given | ({"warm": True} if warm else {}))
    design, options = design_and_run(output, flags)
    if design.search.graph is None:
        raise Error(
            "this problem's objective is outside the core, so `spso run` cannot answer it; "
            "in Python, use spso.Optimizer or design.connect(port, objective=...)"
        )
    settings = design.settings(**options)
    output.search(flags["problem"], design, settings)
    if on != "golden":
        output.machine(design)
        if trace:
            from spso.connection import check_traceable

            check_traceable(design)  # before a simulated board is compiled
    output.line("on", "the golden model" if on == "golden" else on, on=on)
    watching: dict[str, Any] = {"trace": trace}
    if plot:
        from spso import plots

        has_frames = on == "golden" or design.machine.traceable
        watching["trace"] = trace or (has_frames and plots.shows_paths(design, settings))
        watching["callback"] = lambda _: None  # hardware gives a history only step by step

    interrupt = None
    with design.connect(on) as board, _keeping_the_result(output):
        try:
            result = board.run(**watching, **options, **given)
        except spso.Interrupted as stopped:
            result, interrupt = stopped.result, stopped
        output.result(result)
        if board.cycles and not (trace or plot or interrupt):  # pauses would count
            output.line(
                "cycles", f"{board.cycles:,}, with the golden model's bits", cycles=board.cycles
            )
    _show_files(output, design, result, trace, plot)
    if interrupt:
        raise interrupt
    if not result.success:
        raise CheckError(f"no usable result: {result.message}")
    return None


@click.command()
@design_options
@click.option(
    "--simulator",
    type=click.Choice(["icarus", "verilator"]),
    help="Icarus (the default, where it can be had) starts sooner; Verilator runs faster.",
)
@_trace
@_plot
@click.option(
    "--waves",
    type=PATH,
    metavar="FILE",
    help="Save waveforms, as .vcd or .fst, and a GTKWave layout.",
)
@reporting(*RESULT_KEYS, "cycles", "cycles_checked", "mismatches")
def sim(
    output: Output,
    simulator: str | None,
    trace: Path | None,
    plot: Path | None,
    waves: Path | None,
    **flags: Any,
) -> None:
    """Check every cycle of the Verilog against the golden model."""
    from spso.sim.tools import default_simulator

    simulator = simulator or default_simulator()
    _check_outputs(flags, trace=trace, plot=plot, waves=waves)
    design, options = design_and_run(output, flags)
    if "iterations" not in options and design.iterations is None:
        options["iterations"] = design.choice.iterations_to_check
    settings = design.settings(**options)
    output.search(flags["problem"], design, settings)
    output.machine(design)
    output.line("simulator", simulator, simulator=simulator)
    kept: Path | bool | None = trace
    if plot:
        from spso import plots

        kept = trace or plots.shows_paths(design, settings)
    try:
        with _keeping_the_result(output):
            result = design.simulate(simulator=simulator, trace=kept, waves=waves, **options)
    except spso.MismatchError as error:
        output.facts |= {"success": False, "cycles_checked": error.cycle}
        output.line("mismatches", "\n".join(error.mismatches), mismatches=len(error.mismatches))
        _show_waves(output, waves)
        raise
    output.result(result)
    output.line(
        "cycles",
        f"{result.cycles:,} from start to done; {result.cycles_checked:,} checked, "
        f"{result.mismatches} mismatches",
        cycles=result.cycles,
        cycles_checked=result.cycles_checked,
        mismatches=result.mismatches,
    )
    _show_waves(output, waves)
    _show_files(output, design, result, trace, plot)


def _check_outputs(flags: dict[str, Any], **outputs: Path | None) -> None:
    """Refuses, before any work, outputs that would replace each other or a file of the user's."""
    named = [(f"--{name}", path) for name, path in outputs.items() if path]
    if Path(flags["problem"]).suffix.lower() == ".py":
        named.append(("PROBLEM", Path(flags["problem"])))
    inputs = product([("--data", path) for path in flags["data"]], named)
    for (first, one), (second, other) in chain(inputs, combinations(named, 2)):
        if os.path.realpath(one) == os.path.realpath(other):
            raise Error(f"{first} and {second} both name {one}; give each its own file")
    if trace := outputs["trace"]:
        from spso.golden.trace import claim_trace

        claim_trace(trace)
    if plot := outputs["plot"]:
        from spso import plots

        plots.check_path(plot)


@contextmanager
def _keeping_the_result(output: Output) -> Iterator[None]:
    """The result is printed even if its trace cannot be saved."""
    from spso.running import UnsavedTraceError

    try:
        yield
    except UnsavedTraceError as error:
        output.result(error.result)
        raise


def _show_waves(output: Output, waves: Path | None) -> None:
    if waves:
        layout = waves.with_suffix(".gtkw")
        output.line("waves", f"{waves}; open {layout} in GTKWave", waves=waves)


def _show_files(
    output: Output,
    design: spso.Design,
    result: spso.Result,
    trace: Path | None,
    plot: Path | None,
) -> None:
    if trace and result.trace:
        output.line("trace", trace, trace=trace)
    if plot and len(result.history):
        spso.plot(design, result, plot)
        output.line("plot", plot, plot=plot)


@click.command()
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@reporting("equal", "difference", "settings")
def diff(output: Output, a: Path, b: Path) -> None:
    """Find the first difference between two traces."""
    from spso.golden.trace import first_difference

    one, other = spso.Trace.load(a), spso.Trace.load(b)
    difference = first_difference(one, other)
    changed = _changed(one.settings, other.settings)
    output.facts |= {"equal": difference is None, "difference": difference, "settings": changed}
    if changed:
        output.line("settings", "\n".join(f"{name}: {text}" for name, text in changed.items()))
    if difference:
        output.line("differ", difference)
        raise click.exceptions.Exit(1)
    output.line("equal", f"every bit of {counted(len(one.x), 'iteration')}")


def _changed(one: Any, other: Any, name: str = "") -> dict[str, str]:
    """How two traces' settings differ, by the path to each. Of an array, its first difference."""
    if repr(one) == repr(other):  # so that NaN equals NaN
        return {}
    if isinstance(one, dict) and isinstance(other, dict):
        parts = (
            _changed(one.get(key), other.get(key), f"{name}.{key}".lstrip("."))
            for key in one | other
        )
        return {path: text for part in parts for path, text in part.items()}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        pairs = enumerate(zip(one, other, strict=True))
        return next(filter(None, (_changed(*pair, f"{name}[{i}]") for i, pair in pairs)), {})
    return {name: " and ".join(map(_brief, (one, other)))}


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return counted(len(value), "row")
    return "none" if value is None else str(value)
