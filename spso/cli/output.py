"""What a command reports: lines for a reader as it goes, or one JSON object at its end."""

import functools
import re
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from spso.support.errors import Error

if TYPE_CHECKING:
    from spso.design import Design
    from spso.running import Result
    from spso.spec.settings import Settings

RESULT_KEYS = "x", "fun", "nit", "nfev", "success", "message", "maxcv"
_LABEL_WIDTH = 14


class Output:
    """`facts` become the JSON. Under --json, the lines go to standard error."""

    def __init__(self, keys: tuple[str, ...], as_json: bool) -> None:
        self.as_json = as_json
        self.facts: dict[str, Any] = dict.fromkeys(keys)

    def line(self, label: str, text: object, **facts: Any) -> None:
        first, *rest = str(text).split("\n")
        lines = [f"{label:{_LABEL_WIDTH}}{first}", *(" " * _LABEL_WIDTH + each for each in rest)]
        click.echo("\n".join(lines), file=sys.stdout)
        self.facts |= facts

    def search(self, name: str, design: Design, settings: Settings) -> None:
        """All that decides the bits of a run."""
        search = design.search
        traits = [counted(search.variables, "variable")]
        traits += ["maximised"] * search.maximize + ["constrained"] * search.constrained
        traits += [f"{sum(search.integrality)} whole"] * any(search.integrality)
        self.line("problem", f"{name}: {', '.join(traits)}", variables=search.variables)
        swarms = f"{search.swarms} swarms of " * (search.swarms > 1)
        self.line(
            "method",
            f"{search.method.name}, {swarms}{counted(search.particles, 'particle')}",
            method=str(search.method),
            particles=search.particles,
            swarms=search.swarms,
        )
        if changed := str(search.method).partition(":")[2]:
            self.line("coefficients", re.sub(r",(?=\w+=)", "\n", re.sub(r"\.0\b", "", changed)))
        goal = "" if settings.target is None else f" or to the target {settings.target:g}"
        goal += "" if settings.tol is None else f" or to a tol of {settings.tol:g}"
        self.line(
            "run",
            f"seed {settings.seed}, {counted(settings.iterations, 'iteration')}{goal}",
            seed=settings.seed,
            iterations=settings.iterations,
            target=settings.target,
            tol=settings.tol,
        )

    def machine(self, design: Design) -> None:
        from spso.boards import catalog

        machine, board = design.machine, catalog.board(design.board).name
        parts = counted(machine.built_parts, "part")
        if design.parts not in ("auto", machine.built_parts):
            why = "more do not fit" if machine.parts != design.parts else "more would be idle"
            parts += f" (of {design.parts}: {why})"
        traits = [
            f"{machine.instances} instances of {parts}" if machine.instances > 1 else parts,
            f"{machine.evaluator} evaluator",
            f"{machine.depth.name.lower()} pipelines",
        ]
        traits += [f"operators shared over {machine.fold} clocks"] * (machine.fold > 1)
        if machine.loop_copies:
            copies = f"{machine.loop_copies} copies" if machine.loop_copies > 1 else "1 copy"
            traits.append(f"{copies} of the loops at {counted(machine.loop_fold, 'clock')} a step")
        traits += [f"{machine.rounds_per_batch} swarms in a batch"] * (machine.rounds_per_batch > 1)
        traits += ["short of block RAM"] * machine.saves_brams
        traits += ["no trace"] * (not machine.traceable)
        traits += ["no warm starts"] * (machine.search.has_data and not machine.warm)
        self.line(
            "machine",
            f"{', '.join(traits)}, for the {board}",
            board=board,
            parts=machine.built_parts,
            instances=machine.instances,
            evaluator=machine.evaluator,
            fold=machine.fold,
        )

    def result(self, result: Result) -> None:
        import numpy as np

        self.facts |= {key: result[key] for key in RESULT_KEYS} | {"x": result.x.tolist()}
        self.line("result", result.message)
        shown = np.array2string(result.x, 84, separator=", ", formatter={"float_kind": str})
        self.line("optimum x", shown)
        self.line("value", np.float32(result.fun))
        self.line("iterations", f"{result.nit:,} ({counted(result.nfev, 'evaluation')})")


def reporting(*keys: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command `--json` and an `Output`. If it fails, unknown `keys` are null."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        @functools.wraps(command)
        def reported(as_json: bool, **flags: Any) -> None:
            output = Output(keys, as_json)
            try:
                # Also what the user's own code prints stays out of the JSON.
                with redirect_stdout(sys.stderr) if as_json else nullcontext():
                    command(output, **flags)
            except (Error, OSError, KeyboardInterrupt) as error:
                output.facts["error"] = str(error) or "interrupted"
                raise
            finally:
                if as_json:
                    click.echo(_json(output.facts))

        return reported

    return decorate


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _json(facts: dict[str, Any]) -> str:
    """NaN and infinities, which JSON lacks, become null."""
    import json

    loose = json.dumps(facts, default=str)
    return json.dumps(json.loads(loose, parse_constant=lambda _: None))
