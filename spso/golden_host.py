"""The golden model, behind the interface that `Host` has for a core."""

from collections.abc import Generator, Iterable
from itertools import islice

from spso.boards import host
from spso.boards.transport import ClosedError
from spso.golden.batch import batch_size, solve_in_step
from spso.golden.search import Model
from spso.spec.binary32 import Floats, to_floats, to_word
from spso.spec.machine import Search
from spso.spec.settings import Settings
from spso.spec.solver import Best, Frame
from spso.support.errors import Error
from spso.support.progress import task


class GoldenHost:
    """Nothing runs in the background: after `start`, each look at `busy` runs one iteration.

    As on a board, `objective` is asked only within `solve`, `step` and `wait`, and any exception
    in those ends the run with the result of its last whole iteration.
    """

    def __init__(self, search: Search, objective: host.Objective | None = None) -> None:
        self.objective = objective
        self._is_outside = search.graph is None
        self._model = Model(search, self._answers if self._is_outside else None)
        self._settings: Settings | None = None
        self._best = self._nothing = Best.none(search.variables)
        self._is_running = self._is_stepping = self._is_closed = False

    def solve(self, settings: Settings) -> Best:
        self.start(settings)
        return self.wait()

    def start(self, settings: Settings) -> None:
        self.begin(settings)
        self._is_stepping = False

    def wait(self) -> Best:
        if self._settings is None or (self._is_running and self._is_stepping):
            raise Error(host.NO_RUN_TO_WAIT_FOR)
        try:
            with task("Optimizing", self._settings.iterations - self._best.iterations) as advance:
                while self._is_running:
                    self._iterate()
                    advance()
        finally:
            self.stop()
        return self._best

    def stream(self, instances: Iterable[Settings], warm: bool) -> Generator[Best]:
        """Cold instances go in step. As on a core, they leave no swarm for a warm start."""
        if warm:
            yield from map(self.solve, instances)
            return
        search, remaining = self._model.search, iter(instances)
        self._model, self._settings, self._is_running = Model(search), None, False
        while batch := list(islice(remaining, batch_size(search))):
            if self._is_closed:
                raise ClosedError
            ended, due = {}, 0
            for number, best in solve_in_step(search, batch):
                ended[number] = best
                while due in ended:
                    yield ended.pop(due)
                    due += 1

    def load(self, settings: Settings) -> None:
        """There is no link to save time on."""

    def begin(self, settings: Settings) -> None:
        if self._is_closed:
            raise ClosedError
        if self._is_outside and self.objective is None:
            raise Error(host.NO_OBJECTIVE)
        self._settings, self._best = settings, self._nothing
        self._model.begin(settings)
        self._is_running = self._is_stepping = True

    def step(self) -> Best:
        if not (self._is_running and self._is_stepping):
            raise Error(host.NO_RUN_TO_STEP)
        self._iterate()
        return self._best

    def frame(self) -> Frame:
        return self._model.frame()

    @property
    def busy(self) -> bool:
        if self._is_running and not self._is_stepping and not self._is_outside:
            self._iterate()
        return self._is_running

    def best(self) -> Best:
        if self._settings is None:
            raise Error(host.NO_RUN)
        return self._best

    def stop(self) -> None:
        self._is_running = False

    def close(self) -> None:
        self._is_running, self._is_closed = False, True

    def _iterate(self) -> None:
        self._is_running = False  # an iteration that fails halfway cannot be resumed
        self._best = self._model.step()
        self._is_running = not self._best.done

    def _answers(self, points: Floats) -> Floats:
        assert self.objective is not None
        return to_floats([to_word(host.value_at(self.objective, x.copy())) for x in points])
