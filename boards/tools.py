"""The synthesis and routing programs that are installed with this package."""

import sysconfig
from pathlib import Path

from spso.support.processes import run


def run_tool(program: str, *arguments: str, folder: Path, log: str) -> str:
    """Runs a program in `folder`. Files are named relative to it: the tools run in a sandbox."""
    return run(
        [Path(sysconfig.get_path("scripts"), program), *arguments], cwd=folder, log=folder / log
    )
