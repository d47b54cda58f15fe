"""Progress of long steps, on standard error. A step that is soon over shows nothing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # rich takes as long to import as a whole run, which shows nothing
    from rich.console import Console

QUIET_SECONDS = 1.0
BAR_SECONDS, LOG_SECONDS = 0.1, 60.0  # between updates


@cache
def console() -> Console:
    from rich.console import Console

    return Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yields `advance(steps=1)`. A terminal gets a bar that vanishes, a log a line a minute."""
    step = _Step(description, total)
    step.start()
    try:
        yield step.advance
    finally:
        step.over.set()
        step.join()


class _Step(threading.Thread):
    """Does all the drawing, so that `advance` costs one addition."""

    def __init__(self, description: str, total: float | None) -> None:
        super().__init__(daemon=True)
        self.description, self.total = description, total
        self.completed, self.began = 0.0, time.monotonic()
        self.over = threading.Event()

    def advance(self, steps: float = 1) -> None:
        self.completed += steps

    @property
    def elapsed(self) -> timedelta:
        return timedelta(seconds=int(time.monotonic() - self.began))

    def run(self) -> None:
        if not self.over.wait(QUIET_SECONDS):
            (self._draw if console().is_interactive else self._log)()

    def _draw(self) -> None:
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[step].elapsed}"),
            console=console(),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # so that a print lands above the bar
        )
        bar = bars.add_task(self.description, total=self.total, step=self)
        with bars:
            while not self.over.wait(BAR_SECONDS):
                bars.update(bar, completed=self.completed)

    def _log(self) -> None:
        console().print(f"{self.description}...")
        while not self.over.wait(LOG_SECONDS):
            share = f"{self.completed / self.total:.0%} after " if self.total else ""
            console().print(f"{self.description}... {share}{self.elapsed}")
