"""A design at work on a board, real or simulated."""

import os
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spso import running
from spso.boards import catalog
from spso.boards.host import Host, Objective
from spso.boards.serial_transport import SerialTransport
from spso.boards.transport import Transport
from spso.calls import checked
from spso.golden.search import Model
from spso.running import Callback, Data, Interrupted, Result
from spso.spec.binary32 import Floats, to_words
from spso.spec.link import baud_rates
from spso.spec.settings import Settings
from spso.spec.solver import Best
from spso.support.errors import CheckError, Error
from spso.support.files import StrPath
from spso.support.progress import task

if TYPE_CHECKING:
    from spso.design import Design


class Connection:
    """The core of `design` on `port`: a serial device, "sim" or "verilator". Close it after use.

    If the design's objective is outside the core, `objective` answers it, one point at a time.
    """

    def __init__(self, design: "Design", port: StrPath, objective: Objective | None = None) -> None:
        if not isinstance(port, str | os.PathLike):
            raise Error(f"port must be a serial device's path, 'sim' or 'verilator', not {port!r}")
        if objective is not None and design.search.graph is not None:
            raise Error("this design has its objective on the chip; leave out objective=")
        if objective is not None and not callable(objective):
            raise Error(f"objective must be a function of one point, not {objective!r}")
        self._design, self._objective = design, objective
        self._checked = port == "verilator"
        identity = None if port in ("sim", "verilator") else design.bitstream_identity()
        with ExitStack() as stack:
            self._transport = stack.enter_context(closing(_open(design, port, stack)))
            self._host = Host(self._transport, design.machine, objective, identity)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the port. A real board goes on with whatever run it has."""
        self._cleanup.close()

    @checked("a run")
    def run(
        self,
        seed: int | None = None,
        iterations: int | None = None,
        target: float | None = None,
        data: Data | None = None,
        x0: ArrayLike | None = None,
        bounds: Any = None,
        callback: Callback | None = None,
        trace: StrPath | bool | None = None,
    ) -> Result:
        """Runs to the end, as `Design.run` does.

        On "verilator", a result that is not the golden model's raises `CheckError`.
        """
        settings = self._design.settings(seed, iterations, target, data, x0, bounds)
        if trace:
            check_traceable(self._design)
        search, host = self._design.search, self._host
        host.begin(settings)  # from here on, no earlier run can pass for this one
        if self._checked and self._objective:
            host.objective = _remembering(self._objective)
        try:
            result = running.run(host, search, settings, callback, trace)
        except Interrupted:
            raise
        except KeyboardInterrupt as interrupt:
            raise self._with_best_so_far(interrupt) from None
        finally:
            if callback or trace:  # they may have left it in a pause
                with suppress(Error):
                    host.stop()
        if self._checked:
            self._check(result, settings)
        return result

    @checked("a start")
    def start(
        self,
        seed: int | None = None,
        iterations: int | None = None,
        target: float | None = None,
        data: Data | None = None,
        x0: ArrayLike | None = None,
        bounds: Any = None,
        *,
        stepping: bool = False,
    ) -> None:
        """Begins a new run and returns at once. If `stepping`, each iteration takes a `step`."""
        settings = self._design.settings(seed, iterations, target, data, x0, bounds)
        self._host.objective = self._objective
        (self._host.begin if stepping else self._host.start)(settings)

    def step(self) -> Result:
        """Runs one more iteration."""
        return self._result(self._host.step())

    def wait(self) -> Result:
        """Waits for the end of the run that `start` began."""
        try:
            return self._result(self._host.wait())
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

    def _result(self, best: Best, busy: bool = True) -> Result:
        result = Result.of(best, [])
        if best.iterations == 0:
            return replace(result, message="no iteration has finished")
        if result.success and busy and not best.done:
            return replace(result, message="still running")
        return result

    def _with_best_so_far(self, interrupt: KeyboardInterrupt) -> KeyboardInterrupt:
        with suppress(Error):
            if (result := self.best()).nit:
                return Interrupted(result)
        return interrupt

    def _check(self, result: Result, settings: Settings) -> None:
        answer = self._host.objective
        model = Model(
            self._design.search,
            answer and (lambda points: np.array([float(answer(x)) for x in points], np.float32)),
        )
        model.begin(settings)
        with task("Checking against the golden model", result.nit) as advance:
            while not (best := model.step()).done and best.iterations < result.nit:
                advance()
            advance()
        golden = Result.of(best, [])
        for name in ("nit", "nfev", "fun", "maxcv", "x", "message"):
            found, due = getattr(result, name), getattr(golden, name)
            exact = to_words if name in ("fun", "maxcv", "x") else np.asarray
            if not np.array_equal(exact(found), exact(due)):
                raise CheckError(
                    f"the core's {name} is {found}, but the golden model's is {due}; "
                    "`spso sim` finds the first cycle that differs"
                )


def check_traceable(design: "Design") -> None:
    if not design.machine.traceable:
        raise Error(
            f"the logic that reads out a trace was left out, to fit the {design.choice.board.name};"
            " the golden model and `spso sim` give the same trace"
        )


def _open(design: "Design", port: StrPath, stack: ExitStack) -> Transport:
    # The hardware is imported only to simulate it, so that a real board connects at once.
    if port == "verilator":
        from spso.sim.direct import DirectTransport

        return DirectTransport(design.machine, design.settings())
    rates = baud_rates(catalog.board(design.board).baud)
    if port == "sim":
        from spso.hdl.top import Top
        from spso.sim.port import SimulatedBoard

        board = stack.enter_context(SimulatedBoard(Top(design.machine, design.settings())))
        return SerialTransport(board.path, rates, board.clock)
    return SerialTransport(os.fspath(port), rates)


def _remembering(objective: Objective) -> Objective:
    """The golden model must get the answers that the core got, even from a noisy objective."""
    answers: dict[bytes, float] = {}

    def answer(x: Floats) -> float:
        if (key := x.tobytes()) not in answers:
            answers[key] = objective(x.copy())
        return answers[key]

    return answer
