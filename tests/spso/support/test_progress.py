import io
import time

import pytest
from rich.console import Console

from spso.support import progress


@pytest.fixture
def shown(monkeypatch):
    def on(**options):
        console = Console(file=io.StringIO(), markup=False, width=80, _environ={}, **options)
        monkeypatch.setattr(progress, "console", lambda: console)
        return console.file

    return on


def wait_for(text, stream):
    deadline = time.monotonic() + 30
    while text not in stream.getvalue():
        assert time.monotonic() < deadline, stream.getvalue()
        time.sleep(0.005)


@pytest.mark.parametrize("terminal", [False, True])
def test_a_short_step_shows_nothing(shown, monkeypatch, terminal):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 60)
    stream = shown(force_terminal=terminal)
    with progress.task("Working", 3) as advance:
        advance(3)
    assert stream.getvalue() == ""


def test_a_log_gets_plain_lines(shown, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.01)
    stream = shown()
    with progress.task("Routing [bold]", 4) as advance:
        advance()
        wait_for("25% after", stream)
    assert stream.getvalue().startswith("Routing [bold]...\n")
    assert not {"\x1b", "\r"} & set(stream.getvalue())


def test_a_terminal_gets_bars_and_its_cursor_back_after_an_interrupt(shown, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    stream = shown(force_terminal=True)
    with pytest.raises(KeyboardInterrupt), progress.task("Outer"):
        wait_for("Outer", stream)
        with progress.task("Inner", 2) as advance:
            advance()
            wait_for("50%", stream)
            raise KeyboardInterrupt
    assert stream.getvalue().rfind("\x1b[?25h") > stream.getvalue().rfind("\x1b[?25l")
