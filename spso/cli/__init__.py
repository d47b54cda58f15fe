"""The command line. Its modules import the product inside their commands, so that help is quick."""

import signal
import sys
from typing import Any

import click

from spso.cli.check import check
from spso.cli.hardware import build, export, info
from spso.cli.listing import listing
from spso.cli.runs import diff, run, sim
from spso.cli.study import reproduce, study
from spso.support.errors import CheckError, Error

CHECK_FAILED, MISTAKE, INTERRUPTED = 1, 2, 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Error as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(CHECK_FAILED if isinstance(error, CheckError) else MISTAKE)
        except BrokenPipeError:  # as after `| head`; click ends quietly
            raise
        except OSError as error:  # a full disk, for one
            click.echo(f"Error: {error}", err=True)
            ctx.exit(MISTAKE)
        except MemoryError:
            click.echo("Error: out of memory; use fewer particles, iterations or rows", err=True)
            ctx.exit(MISTAKE)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(
    "spso",
    cls=_Commands,
    commands=[run, sim, diff, info, export, build, check, study, reproduce, listing],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="spso")
def commands() -> None:
    """Write an objective in NumPy, get a verified float32 swarm optimizer on an FPGA.

    A PROBLEM is a built-in name (see `spso list`), a Python file that defines `problem` or
    `design`, or the folder that `spso build` wrote. Start with `spso sim paper`.

    Exit status: 0 done, 1 a check failed, 2 a mistake in the command or its files.
    """


def main() -> None:
    # Being told to end is handled as Ctrl-C is, so that no tool outlives us.
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):  # Windows has none
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
    commands(prog_name="spso")
