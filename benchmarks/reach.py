"""A pytest plugin that notes each test's CPU time, and the lines that it runs.

The file that --journal names gets a line of JSON as each test begins, and another as it ends.
"""

import json
import os
import sys
from collections.abc import Generator
from pathlib import Path
from types import CodeType
from typing import Any

import pytest

_TOOL = sys.monitoring.COVERAGE_ID


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal", type=Path)
    parser.addoption("--only", type=Path, help="A JSON list of tests, to be run in that order.")
    parser.addoption("--without", type=Path, help="A JSON list of tests to leave out.")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Journal(config))


class Journal:
    def __init__(self, config: pytest.Config) -> None:
        self._options, self._root = config.option, config.rootpath
        self._run: set[tuple[str, int]] = set()
        # A fixture can serve later tests too, so those are charged with its lines and its time.
        self._fixtures: set[tuple[str, int]] = set()
        self._fixture_seconds = self._started = 0.0
        if not self._options.only:
            sys.monitoring.use_tool_id(_TOOL, "reach")
            sys.monitoring.register_callback(_TOOL, sys.monitoring.events.LINE, self._note)
            sys.monitoring.set_events(_TOOL, sys.monitoring.events.LINE)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        named = {item.nodeid: item for item in items}
        if only := self._options.only:
            items[:] = [named[name] for name in json.loads(only.read_text()) if name in named]
        if without := self._options.without:
            known = set(json.loads(without.read_text()))
            items[:] = [item for item in items if item.nodeid not in known]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._write(test=item.nodeid)
        self._started = cpu_seconds()
        result = yield
        lines: dict[str, list[int]] = {}
        for file, line in self._lines_since() | self._fixtures:
            lines.setdefault(file, []).append(line)
        seconds = cpu_seconds() - self._started
        facts = {"seconds": seconds, "fixture seconds": self._fixture_seconds, "lines": lines}
        self._write(test=item.nodeid, **facts)
        return result

    def pytest_collection_finish(self) -> None:
        self._lines_since()  # What runs on import is no test's own.

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup":
            self._fixtures |= self._lines_since()
            self._fixture_seconds += cpu_seconds() - self._started
            self._started = cpu_seconds()

    def _note(self, code: CodeType, line: int) -> object:
        if code.co_name != "<module>" and code.co_filename.startswith(str(self._root)):
            self._run.add((code.co_filename, line))
        return sys.monitoring.DISABLE

    def _lines_since(self) -> set[tuple[str, int]]:
        run, self._run = self._run, set()
        sys.monitoring.restart_events()
        files = {file for file, _ in run}
        names = {file: os.path.relpath(Path(file).resolve(), self._root) for file in files}
        return {(names[file], line) for file, line in run}

    def _write(self, **facts: Any) -> None:
        with self._options.journal.open("a") as journal:
            print(json.dumps(facts), file=journal)


def cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])
