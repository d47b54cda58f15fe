"""A design at work on a back end: a board, real or simulated, or the golden model."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import tee
from typing import Self

import numpy as np

from spso.boards.host import Host, Objective
from spso.boards.transport import Transport
from spso.calls import checked, takes
from spso.configuration import Configuration
from spso.golden_host import GoldenHost
from spso.many import run_many
from spso.options import Data, ManyOptions, RunOptions, SettingOptions, StartOptions
from spso.ports import identity_on, open_port
from spso.running import Interrupted, Result, Run
from spso.spec.binary32 import Floats, to_words
from spso.spec.settings import Settings
from spso.spec.solver import Best
from spso.support.errors import CheckError, Error
from spso.support.files import StrPath
from spso.support.progress import task


class Connection:
    """The core of `design` on `port`, as `Design.connect` describes it.

    If the design's objective is outside the core, `objective` answers it, one point at a time.
    Close it after use.
    """

    def __init__(
        self, design: Configuration, port: StrPath, objective: Objective | None = None
    ) -> None:
        if not isinstance(port, str | os.PathLike):
            ports = "a serial device's path, 'board', 'bitstream', 'sim', 'verilator' or 'golden'"
            raise Error(f"port must be {ports}, not {port!r}")
        if objective is not None and design.search.graph is not None:
            raise Error("this design has its objective on the chip; leave out objective=")
        if objective is not None and not callable(objective):
            raise Error(f"objective must be a function of one point, not {objective!r}")
        self._design, self._objective = design, objective
        self._run: Run | None = None  # the latest that this connection has begun
        self._loaded: Data | None = None  # for the next run
        self._is_compared = port == "verilator"  # with the golden model, after each `run`
        self._twin: GoldenHost | None = GoldenHost(design.search)  # while it has the core's swarm
        self._transport: Transport | None = None
        self._host: Host | GoldenHost
        with ExitStack() as stack:
            if port == "golden":
                self._host = stack.enter_context(closing(GoldenHost(design.search, objective)))
            else:
                identity = identity_on(design, port)
                self._transport = open_port(design, port, stack)
                self._host = Host(self._transport, design.machine, objective, identity)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the port. A real board goes on with whatever run it has."""
        self._cleanup.close()

    @takes(RunOptions, "a run")
    def run(self, options: RunOptions) -> Result:
        """Runs to the end, as `Design.run` does.

        On "verilator", a result that is not the golden model's raises `CheckError`.
        """
        run, host = self._prepare(options, options.trace), self._host
        if run.trace and self._transport:
            check_traceable(self._design)
        host.begin(run.settings)  # from here on, no earlier run can pass for this one
        twin = self._twin if run.settings.warm else GoldenHost(run.search)
        self._run, self._loaded, self._twin = run, None, None
        if self._is_compared and self._objective:
            host.objective = _remembering(self._objective)
        # Steps cost the golden model nothing, and they give a history.
        is_stepped = options.callback is not None or run.trace or not self._transport
        try:
            if is_stepped:
                result = run.by_steps(host, options.callback)
            else:
                result = run.result(host.solve(run.settings))
        except Interrupted:
            raise
        except KeyboardInterrupt as interrupt:
            raise self._with_best_so_far(interrupt) from None
        finally:
            if is_stepped:  # it may have been left in a pause
                with suppress(Error):
                    host.stop()
        if self._is_compared and twin:
            twin.objective = host.objective
            _compare_with_golden(run, result, twin)
            self._twin = twin
        return result

    @takes(ManyOptions, "run_many")
    def run_many(self, options: ManyOptions) -> Iterator[Result]:
        """As `Design.run_many`. With `warm`, each instance goes on from the one before."""
        warm = bool(self._design.warm if options.warm is None else options.warm)

        def stream(instances: Iterable[Settings]) -> Generator[Best]:
            twin = self._twin if warm else GoldenHost(self._design.search)
            self._run = self._twin = None
            if not (self._is_compared and twin):
                return (yield from self._host.stream(instances, warm))
            ours, theirs = tee(instances)
            with closing(self._host.stream(ours, warm)) as bests:
                for best, due in zip(bests, twin.stream(theirs, warm), strict=True):
                    _compare(Result.of(best), Result.of(due))
                    yield best
            self._twin = twin

        return run_many(self._design, options, stream)

    @takes(StartOptions, "a start")
    def start(self, options: StartOptions) -> None:
        """Begins a new run and returns at once. If `stepping`, each iteration takes a `step`."""
        run = self._prepare(options)
        self._run, self._host.objective, self._twin = run, self._objective, None
        (self._host.begin if options.stepping else self._host.start)(run.settings)
        self._loaded = None

    @checked("a load")
    def load(self, data: Data) -> None:
        """Sends the next run's data ahead, even while one goes on, which it leaves alone."""
        settings = self._design.settings(data=data)
        self._host.load(settings)
        self._loaded = settings.arrays

    def step(self) -> Result:
        """Runs one more iteration."""
        return self._result(self._host.step(), busy=True)

    def wait(self) -> Result:
        """Waits for the end of the run that `start` began."""
        try:
            return self._result(self._host.wait(), busy=False)
        except KeyboardInterrupt as interrupt:
            raise self._with_best_so_far(interrupt) from None

    def stop(self) -> Result:
        """Ends the run with the result of its last whole iteration."""
        self._host.stop()
        return self.best()

    def best(self) -> Result:
        """The best so far. Before any start, that of the run that the board already has."""
        busy = self.busy
        return self._result(self._host.best(), busy)

    @property
    def busy(self) -> bool:
        """Whether a run is under way, or paused between steps."""
        return self._host.busy

    @property
    def cycles(self) -> int | None:
        """On "verilator", the clocks from the latest start to its end, pauses included."""
        return getattr(self._transport, "cycles", None)

    def _prepare(self, options: SettingOptions, trace: StrPath | bool | None = None) -> Run:
        if options.data is None:
            options = replace(options, data=self._loaded)
        return self._design.prepare(options, trace)

    def _result(self, best: Best, busy: bool) -> Result:
        if best.iterations == 0:
            return replace(Result.of(best), message="no iteration has finished")
        if busy and not best.done:
            result = Result.of(best)
            return replace(result, message="still running") if result.success else result
        # The settings of a run that the board already had are not known.
        return self._run.result(best) if self._run else Result.of(best)

    def _with_best_so_far(self, interrupt: KeyboardInterrupt) -> KeyboardInterrupt:
        with suppress(Error):
            if (result := self.best()).nit:
                return Interrupted(result)
        return interrupt


def _compare_with_golden(run: Run, result: Result, model: GoldenHost) -> None:
    model.begin(run.settings)
    with task("Checking against the golden model", result.nit) as advance:
        while not (best := model.step()).done and best.iterations < result.nit:
            advance()
        advance()
    _compare(result, run.result(best))


def _compare(result: Result, golden: Result) -> None:
    for name in ("nit", "nfev", "fun", "maxcv", "x", "message"):
        found, due = getattr(result, name), getattr(golden, name)
        exact = to_words if name in ("fun", "maxcv", "x") else np.asarray
        if not np.array_equal(exact(found), exact(due)):
            raise CheckError(
                f"the core's {name} is {found}, but the golden model's is {due}; "
                "`spso sim` finds the first cycle that differs"
            )


def check_traceable(design: Configuration) -> None:
    if not design.machine.traceable:
        raise Error(
            f"the logic that reads out a trace was left out, to fit the {design.choice.board.name};"
            " the golden model and `spso sim` give the same trace"
        )


def _remembering(objective: Objective) -> Objective:
    """The golden model must get the answers that the core got, even from a noisy objective."""
    answers: dict[bytes, float] = {}

    def answer(x: Floats) -> float:
        if (key := x.tobytes()) not in answers:
            answers[key] = objective(x.copy())
        return answers[key]

    return answer
