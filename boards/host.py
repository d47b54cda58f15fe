"""Drives a core through its registers, over any transport."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from spso.boards.queue import Feeder
from spso.boards.transport import Access, FaultError, Read, Transport, Write
from spso.spec import limits
from spso.spec.binary32 import Floats, to_floats, to_word
from spso.spec.machine import Machine
from spso.spec.packets import ITERATION_BITS
from spso.spec.registers import IDENTITY_ADDRESS, Command, RegisterMap, Status, bursts
from spso.spec.settings import Settings
from spso.spec.solver import Best, Frame
from spso.support.errors import Error
from spso.support.progress import task

# Maps one point to its value, in the user's sense.
Objective = Callable[[Floats], float]

# What one exchange of a trace may hold: a frame of the link, and a serial driver's buffer.
TRACE_PARTICLES, TRACE_WORDS = 16, 1000

NO_OBJECTIVE = "this problem's objective is outside the core; pass objective= to answer it"
NO_RUN = "no run has begun, so there is no best point yet"
NO_RUN_TO_STEP = "no run is waiting for a step; begin one with start(stepping=True)"
NO_RUN_TO_WAIT_FOR = "there is no run to wait for; call start() first"


class Host:
    """A `Solver` on the core of `machine`, which must be hosted. It closes `transport`.

    If the objective is outside the core, `objective` answers it during `solve`, `step` and `wait`.
    Any exception in those, Ctrl-C included, stops the core, and `best` is then the best so far.
    The core reports its machine's identity, or `identity` if an earlier release built it.
    """

    def __init__(
        self,
        transport: Transport,
        machine: Machine,
        objective: Objective | None = None,
        identity: int | None = None,
    ) -> None:
        self.transport, self.objective = transport, objective
        self.registers = RegisterMap(machine, hosted=True)
        self._identity = self.registers.identity if identity is None else identity
        self._written: dict[int, int] = {}  # the settings that the core is known to hold
        self._settings: Settings | None = None  # of the run that this host has started
        self._foreign_run = True  # the core's run is its built-in one, or an earlier host's
        self._unsent: Settings | None = None  # of a run that begins at its first step
        self._steps: int | None = None  # those made, if the run goes by steps
        self._starts = 0  # that this host has made since it claimed the core
        self._feeder: Feeder | None = None  # of the stream that is under way
        self._is_idle = False  # as far as is known
        try:
            self._claim()
        except BaseException:
            transport.close()
            raise

    def assume(self, words: Mapping[int, int]) -> None:
        """Takes it that the core holds these settings, which then need not be sent."""
        self._written |= words

    def solve(self, settings: Settings) -> Best:
        with self._stopping_on_failure():
            return self._finish(self._launch(settings, Command.START, self._awaited()))

    def start(self, settings: Settings) -> None:
        """Begins a run at full speed, and returns at once."""
        self._launch(settings, Command.START, [self._read("status")])

    def wait(self) -> Best:
        """Waits for the end of the run that `start` began."""
        if self._settings is None or self._steps is not None:
            raise Error(NO_RUN_TO_WAIT_FOR)
        with self._stopping_on_failure():
            return self._finish(self._exchange(self._awaited()))

    def stream(self, instances: Iterable[Settings], warm: bool) -> Generator[Best]:
        """The result of each, in order. They differ only in their data.

        Cold ones leave no swarm for a warm start. Without a queue, each takes its own exchange.
        """
        remaining = iter(instances)
        for settings in remaining:
            is_queued = self.registers.has_ring and not settings.iterations >> ITERATION_BITS
            if is_queued and (self._starts or not warm):
                yield from self._through_queue(settings, remaining)
            else:
                best = self.solve(settings)
                self._starts *= warm
                yield best

    def load(self, settings: Settings) -> None:
        """Sends their data ahead of the run that will need it, if the core has a buffer for it."""
        registers = self.registers
        is_free = registers.machine.buffers_data and not self._feeder
        if is_free and registers["data"].words <= max(limits.BUFFERED_WORDS):
            words, written, self._written = registers.data_words(settings), self._written, {}
            self._exchange([*_writes(words, written), self._read("status")])
            self._written = written | words

    def begin(self, settings: Settings) -> None:
        self._check(settings)
        self._forget_run()
        self._unsent = settings

    def step(self) -> Best:
        if self._unsent is None and self._steps is None:
            raise Error(NO_RUN_TO_STEP)
        with self._stopping_on_failure():
            if self._unsent is not None:
                words = self._launch(
                    self._unsent, Command.START | Command.STEPPING, self._awaited()
                )
            else:
                assert self._steps is not None
                words = self._exchange([self._write("step", self._steps + 1), *self._awaited()])
            while not _at_rest(words):
                words = self._poll(words)
            best = self._decode(words)
            self._steps = None if best.done else best.iterations
            return best

    def frame(self) -> Frame:
        if "trace" not in self.registers:
            raise Error("this design is too small to be traced on a board; use `spso sim --trace`")
        trace, selects = self.registers["trace"], self.registers.trace_selects()
        wanted = self.registers.trace_wanted()
        batch = max(1, min(TRACE_PARTICLES, TRACE_WORDS // trace.words))
        # Where a particle's wanted words begin and end, in turn.
        edges = np.diff(wanted, prepend=False, append=False)
        words: list[int] = []
        for first in range(0, len(selects), batch):
            accesses: list[Access] = []
            for select, marks in zip(selects[first : first + batch], edges[first:], strict=False):
                spans = np.flatnonzero(marks).reshape(-1, 2).tolist()
                accesses.append(self._write("trace_select", select))
                accesses += [Read(trace.address + start, end - start) for start, end in spans]
            words += self._exchange(accesses)
        windows = np.zeros(wanted.shape, np.uint32)
        windows[wanted] = words
        return self.registers.frame(windows)

    @property
    def busy(self) -> bool:
        [status] = self._exchange([self._read("status")])
        return self._unsent is not None or bool(status & Status.BUSY)

    def best(self) -> Best:
        """The best so far. Until this host begins a run, that of the run that it found."""
        if self._settings is None and not self._foreign_run:
            raise Error(NO_RUN)
        release, hold = self._write("hold", 0), self._write("hold", 1)
        words = self._exchange([release, hold, self._result(), release, self._read("status")])
        return self._decode(words)

    def stop(self) -> None:
        """Ends the run with the result of its last whole iteration."""
        self._unsent = self._steps = self._feeder = None
        self._exchange([self._write("command", Command.STOP), self._read("status")])
        self._is_idle = True

    def close(self) -> None:
        self.transport.close()

    def _claim(self) -> None:
        self._starts = 0
        [found] = self.transport.exchange([Read(IDENTITY_ADDRESS)], claim=True)
        if found not in (self._identity, self.registers.identity):
            self.close()  # nothing more may be written to it
            raise Error(
                f"the core's identity is {found:08x}, but this design's is "
                f"{self._identity:08x}: it was built for another objective, method or number of "
                "particles or parts, with or without tol, or by another release of spso; load this "
                "design's bitstream, which `spso build` makes"
            )

    def _launch(self, settings: Settings, command: Command, ending: Sequence[Access]) -> list[int]:
        """Sends the settings that the core lacks, `command` and `ending`."""
        self._check(settings)
        self._forget_run()
        try:
            reply = self._send(settings, command, ending)
        except FaultError:  # it was reset, or loaded anew, since the last run
            self._claim()
            reply = self._send(settings, command, ending)
        self._settings = settings
        return reply

    def _check(self, settings: Settings) -> None:
        if self.registers.host_answers and self.objective is None:
            raise Error(NO_OBJECTIVE)
        self.registers.check(settings)

    def _send(self, settings: Settings, command: Command, ending: Sequence[Access]) -> list[int]:
        """In one exchange, unless a warm start needs more than new data.

        An exchange may be repeated. The core then ignores a warm start, so the run is under way
        when the rest comes again: a stop would end it, and a setting would be refused.
        """
        if not self._starts:  # Any swarm on the core is not this host's.
            settings = replace(settings, warm=0)
        registers = self.registers
        words, written, self._written = registers.words(settings), self._written, {}
        was_idle, self._is_idle = self._is_idle, False
        writes = _writes(words, written)
        before = [self._write("command", Command.STOP), *writes]
        if settings.warm:
            data = registers.data_words(settings) if registers.machine.buffers_data else {}
            if was_idle and all(write.address in data for write in writes):
                before = writes
            else:
                self.transport.exchange([*before, self._read("status")])
                before = []
        # Until the reply comes, it is not known whether the core has counted this start.
        starts, self._starts = self._starts + 1, 0
        start = self._write("command", command | Command.ODD * (starts % 2))
        reply = self.transport.exchange([*before, start, *ending])
        self._written, self._starts = words, starts
        return reply

    def _through_queue(self, first: Settings, others: Iterator[Settings]) -> Iterator[Best]:
        self._check(first)
        self._forget_run()
        data = self.registers.data_words(first)
        words = {at: word for at, word in self.registers.words(first).items() if at not in data}
        written, self._written, self._is_idle = self._written, {}, False
        stop, status = self._write("command", Command.STOP), self._read("status")
        try:
            self.transport.exchange([stop, *_writes(words, written), status])
        except FaultError:
            if first.warm:  # Its swarm is lost.
                raise
            self._claim()
            self.transport.exchange([stop, *_writes(words, written := {}), status])

        starts, self._starts = self._starts * first.warm, 0
        self._feeder = feeder = Feeder(self.registers, chain([first], others), written)
        try:
            while not feeder.is_over:
                if self._feeder is not feeder:
                    raise Error("another call on this connection has ended the stream of run_many")
                yield from feeder.results(self._exchange(feeder.request()))
        finally:
            if self._feeder is feeder and feeder.is_over:
                self._written, self._starts, self._feeder = feeder.held | words, starts, None
            elif self._feeder is feeder:
                with suppress(Error):
                    self.stop()

    def _finish(self, words: list[int]) -> Best:
        """From a reply to `_awaited`, goes on until the core is done. A long run shows progress."""
        assert self._settings is not None
        if not _at_rest(words):
            with task("Optimizing", self._settings.iterations) as advance:
                advance(words[1])
                while not _at_rest(words):
                    shown, words = words[1], self._poll(words)
                    advance(words[1] - shown)
        return self._decode(words)

    def _poll(self, words: list[int]) -> list[int]:
        """From one reply to `_awaited` to the next."""
        answer = [self._answer(words)] if words[0] & Status.ASKING else []
        return self._exchange([*answer, *self._awaited()])

    def _answer(self, words: list[int]) -> Write:
        assert self.objective is not None
        word = to_word(value_at(self.objective, to_floats(words[len(self.registers.result) :])))
        return Write(self.registers["answer"].address + bool(words[0] & Status.TURN), [word])

    def _decode(self, words: list[int]) -> Best:
        best = self.registers.best(words[: len(self.registers.result)])
        self._is_idle |= best.done
        ended = best.reached or best.converged
        if self._settings and not ended and best.iterations < self._settings.iterations:
            return best._replace(done=False)  # it was stopped
        return best

    def _exchange(self, accesses: Sequence[Access]) -> list[int]:
        try:
            return self.transport.exchange(accesses)
        except FaultError:
            self._forget_run()
            raise

    def _forget_run(self) -> None:
        self._settings = self._unsent = self._steps = None
        self._foreign_run, self._feeder = False, None

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(Error):
                self.stop()
            raise

    def _awaited(self) -> list[Access]:
        """The status comes first, so if it is done or paused, the rest is of one iteration."""
        point = [self._read("point")] if self.registers.host_answers else []
        return [self._result(wait=True), *point]

    def _result(self, wait: bool = False) -> Read:
        return Read(self.registers.result.start, len(self.registers.result), wait)

    def _read(self, name: str) -> Read:
        return Read(self.registers[name].address, self.registers[name].words)

    def _write(self, name: str, word: int) -> Write:
        return Write(self.registers[name].address, [int(word)])


def value_at(objective: Objective, point: Floats) -> float:
    value = objective(point)
    try:
        return float(value)
    except TypeError, ValueError:
        raise Error(f"the objective must return one number, not {value!r}") from None


def _writes(words: Mapping[int, int], written: Mapping[int, int]) -> list[Write]:
    changed = {at: word for at, word in words.items() if written.get(at) != word}
    return [Write(*burst) for burst in bursts(changed)]


def _at_rest(words: list[int]) -> bool:
    return bool(words[0] & (Status.DONE | Status.PAUSED))
