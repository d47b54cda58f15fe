"""Runs other programs."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from spso.support.errors import Error
from spso.support.files import StrPath

TAIL_LINES = 15


class ToolError(Error):
    """A program failed. `output` is all that it printed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def run(
    command: Sequence[StrPath],
    *,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    log: Path | None = None,
) -> str:
    """Runs `command`, with no shell, and returns what it printed, which also goes to `log`.

    However this call ends, the program and all that it started have ended too.
    """
    name = Path(command[0]).name
    with log.open("w+b") if log else TemporaryFile() as sink:
        try:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=subprocess.STDOUT,
                process_group=0,  # which Windows ignores
            )
        except OSError as error:
            raise ToolError(f"cannot run {name}: {error.strerror}") from error
        try:
            status = process.wait()
        finally:
            _end(process)
        sink.seek(0)
        output = sink.read().decode(errors="replace")
    if status != 0:
        tail = "\n".join(output.splitlines()[-TAIL_LINES:])
        whole = f" (its log is {log})" if log else ""
        raise ToolError(f"{name} failed with status {status}{whole}:\n{tail}", output)
    return output


def _end(process: subprocess.Popen[bytes]) -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):  # nobody is left in the group
            os.killpg(process.pid, signal.SIGKILL)
    else:  # on Windows only Python scripts are run, whose launchers take their children with them
        process.kill()
    process.wait()
