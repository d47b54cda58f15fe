"""`run_many` on any back end: a result for each instance, in order, whatever befalls the others."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from operator import length_hint
from time import monotonic
from typing import Any

from spso.configuration import Configuration
from spso.options import ManyOptions, SettingOptions
from spso.running import Result, Run, checked_results
from spso.spec.settings import Settings
from spso.spec.solver import Best
from spso.support.errors import Error
from spso.support.progress import task

# Gives a best for each of the settings, in order. It may take some ahead.
Stream = Callable[[Iterable[Settings]], Generator[Best]]

_GATHERING_SECONDS = 0.02
_MOST_BAD_IN_A_ROW = 64


def run_many(design: Configuration, options: ManyOptions, stream: Stream) -> Iterator[Result]:
    """The options are checked at once. An item may be an `Error`, for data that was unreadable."""
    items: Any = options.each_data
    if isinstance(items, Mapping | str | os.PathLike) or not isinstance(items, Iterable):
        form = 'a mapping or a file for each instance, as in [{"y": y1}, {"y": y2}]'
        raise Error(f"run_many takes {form}, not one {type(items).__name__}")
    design.check_has_instances()
    shared = SettingOptions(**{k: v for k, v in vars(options).items() if k != "each_data"})
    return _Results(design, design.prepare(shared), items).of(stream)


class _Results:
    def __init__(self, design: Configuration, shared: Run, items: Iterable[Any]) -> None:
        self._design, self._shared, self._items = design, shared, items
        self._remaining: Iterator[Run | Result] | None = self._each_prepared()
        self._waiting = deque[Run | Result]()  # A result here is that of a bad instance.
        self._failure: Exception | None = None  # of the caller's iterable

    def of(self, stream: Stream) -> Iterator[Result]:
        with task("Solving instances", length_hint(self._items) or None) as advance:
            while self._remaining:
                with closing(stream(self._settings(self._remaining))) as bests:
                    for ended in self._gathered(bests):
                        for result in checked_results(ended):
                            advance()
                            yield result
                advance(len(self._waiting))
                yield from (each for each in self._waiting if isinstance(each, Result))
                self._waiting.clear()
        if self._failure:
            raise self._failure

    def _gathered(self, bests: Iterator[Best]) -> Iterator[list[tuple[Run, Result]]]:
        """Results to be checked together. None waits long, nor for an instance yet to be given."""
        ended: list[tuple[Run, Result]] = []
        began = monotonic()
        try:
            for best in bests:
                while isinstance(first := self._waiting.popleft(), Result):
                    ended.append((self._shared, first))
                ended.append((first, Result.of(best)))
                expects_more = any(isinstance(each, Run) for each in self._waiting)
                may_wait = first.settings.check and monotonic() < began + _GATHERING_SECONDS
                if not (expects_more and may_wait):
                    yield ended
                    ended, began = [], monotonic()
        except Exception, KeyboardInterrupt:  # What has been solved is not lost with the link.
            yield ended
            raise
        yield ended

    def _settings(self, remaining: Iterator[Run | Result]) -> Iterator[Settings]:
        """Many bad instances in a row end this stream, or they would wait for a good one."""
        bad = 0
        for prepared in remaining:
            self._waiting.append(prepared)
            if isinstance(prepared, Run):
                bad = 0
                yield prepared.settings
            elif (bad := bad + 1) == _MOST_BAD_IN_A_ROW:
                return
        self._remaining = None

    def _each_prepared(self) -> Iterator[Run | Result]:
        try:
            for number, item in enumerate(self._items):
                yield self._prepared(number, item)
        except Exception as error:  # The instances before it still get their results.
            self._failure = error

    def _prepared(self, number: int, item: Any) -> Run | Result:
        problem, shared = self._design.problem, self._shared
        try:
            if isinstance(item, Error):
                raise item
            if isinstance(item, str | os.PathLike):
                from spso.datafiles import read_data

                item = read_data(item, problem)
            return replace(shared, settings=problem.with_run_data(shared.settings, item))
        except Error as error:
            name = f"instance {number}: " * (not isinstance(item, Error | str | os.PathLike))
            return replace(Result.of(Best.none(problem.variables)), message=f"{name}{error}")
