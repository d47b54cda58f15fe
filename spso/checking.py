"""Whether a core is sound: runs on it, each of which must give the golden model's bits."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import count, islice
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spso.boards.host import Host
from spso.boards.transport import Access, Read, Transport
from spso.configuration import Configuration
from spso.golden.trace import Trace, first_difference, show
from spso.golden_host import GoldenHost
from spso.planning import Choice
from spso.ports import identity_on, open_port
from spso.reports import Check
from spso.spec.binary32 import Floats, to_words
from spso.spec.link import ATTENTION
from spso.spec.settings import Settings
from spso.spec.solver import Best, Solver
from spso.support.errors import CheckError, Error
from spso.support.files import StrPath, cached
from spso.support.progress import task
from spso.variations import varied, with_few_rows

MOST_ITERATIONS, MOST_STEPS = 40, 3  # of a run at full speed, and of one that is traced
TRACED_EVERY = 4  # runs
_DATA_WORDS_SENT = 8
# Even a simulated core runs this many clocks while its host waits once.
CLOCKS_PER_WAIT, SPARE_WAITS = 1000, 10


class Effort(NamedTuple):
    runs: int
    cycles: int  # a run takes about this many at most, unless two iterations take more
    coordinates: int  # a swarm with more is not traced
    answers: int  # an outside objective gives at most this many in a run
    all_rows: bool = False  # whether long data is sent whole


ON_A_BOARD = Effort(runs=200, cycles=500_000, coordinates=5000, answers=200, all_rows=True)
# A byte on the link costs a simulated bitstream hundreds of clocks.
ON_A_BITSTREAM = Effort(runs=32, cycles=30_000, coordinates=32, answers=8)
AFTER_A_BUILD = Effort(runs=1, cycles=3000, coordinates=0, answers=2)


def check(design: Configuration, port: StrPath, runs: int | None = None, seed: int = 0) -> Check:
    """Raises `CheckError` at the first difference. `seed` decides the runs."""
    if port == "golden":
        raise Error("the golden model is what a check compares with; name a port, such as 'board'")
    if not isinstance(port, str | PathLike):
        raise Error(f"port must be a serial device's path or a name such as 'board', not {port!r}")
    if runs is not None and not (isinstance(runs, Integral) and int(runs) >= 1):
        raise Error(f"runs must be a whole number from 1, not {runs!r}")
    design.settings(seed=seed)
    effort = ON_A_BITSTREAM if port == "bitstream" else ON_A_BOARD
    effort = effort._replace(runs=runs or effort.runs)
    with ExitStack() as stack:
        identity = identity_on(design, port)
        checker = Checker(design.choice, open_port(design, port, stack), effort, identity)
        return checker.check_runs(seed)


def check_bitstream(choice: Choice, file: Path, clock_mhz: float) -> None:
    """A short check of a file that has just been built, if it is of a chip that is simulated."""
    from spso.sim import bitstream  # Numba takes a second to load

    def simulate(_: Path) -> None:
        netlist = bitstream.load(file, choice.board)
        if not np.isclose(made := netlist.clock_hz / 1e6, clock_mhz):
            raise CheckError(f"its PLL makes {made:g} MHz, not {clock_mhz:g}")
        checker = Checker(choice, bitstream.Bridge(netlist).transport(choice.board), AFTER_A_BUILD)
        checker.check_built_in_run()
        checker.assume_built_in_settings()
        checker.check_runs(seed=0)

    if not bitstream.can_simulate(file):
        return
    try:  # a file that has passed is remembered
        cached("checks", version("spso") + hashlib.sha256(file.read_bytes()).hexdigest(), simulate)
    except Error as error:
        raise CheckError(
            f"the bitstream failed in simulation, and is withheld: {error}. This is a fault of "
            "spso or its tools; please report it, and meanwhile try other parts or another board"
        ) from error


class Checker:
    def __init__(
        self, choice: Choice, transport: Transport, effort: Effort, identity: int | None = None
    ) -> None:
        self._choice, self._effort, self._search = choice, effort, choice.machine.search
        self._watchdog = _Watchdog(transport)
        self._host = Host(self._watchdog, choice.machine, identity=identity)
        self._golden = GoldenHost(self._search, _Answers(limit=None))

    def check_built_in_run(self) -> None:
        """As far as it has come since power-up."""
        self._host.stop()  # The gates of an idle chip are simulated far faster.
        found = self._host.best()
        if found.iterations:
            settings = replace(self._choice.defaults, iterations=found.iterations)
            _compare(found._replace(done=True), self._golden.solve(settings))

    def assume_built_in_settings(self) -> None:
        """All but the first words of data. A large table would take hours to simulate on a UART."""
        registers, defaults = self._host.registers, self._choice.defaults
        sent = set(islice(registers.data_words(defaults), _DATA_WORDS_SENT))
        words = registers.words(defaults)
        self._host.assume({at: word for at, word in words.items() if at not in sent})

    def check_runs(self, seed: int) -> Check:
        total, effort, search = Check(), self._effort, self._search
        coordinates = search.swarms * search.particles * search.variables
        traces = self._choice.machine.traceable and coordinates <= effort.coordinates
        with task("Checking against the golden model", effort.runs) as advance:
            for number, settings in enumerate(islice(self._settings(seed), effort.runs), 1):
                try:
                    best = self._check_run(settings, traces and number % TRACED_EVERY == 0)
                except Error as error:
                    raise CheckError(f"run {number} of {effort.runs} failed: {error}") from error
                total.runs += 1
                total.iterations += best.iterations
                total.evaluations += best.evaluations
                advance()
            if self._choice.machine.has_queue:
                self._check_stream(seed)
        return total

    def _check_stream(self, seed: int) -> None:
        """Single runs use only the first engine. Instances go to the others as that is busy."""
        rng, shared = np.random.default_rng(seed), next(self._settings(seed))
        instances = [
            replace(shared, data=varied(shared, self._choice.machine, rng).data)
            for _ in range(2 * self._choice.machine.instances)
        ]
        cycles = self._choice.schedule(shared).cycles(shared.iterations)
        self._watchdog.waits = (SPARE_WAITS + cycles // CLOCKS_PER_WAIT) * len(instances)
        streams = (each.stream(instances, warm=False) for each in (self._host, self._golden))
        for number, (found, due) in enumerate(zip(*streams, strict=True)):
            try:
                _compare(found, due)
            except CheckError as error:
                raise CheckError(f"instance {number} of a stream failed: {error}") from error

    def _settings(self, seed: int) -> Iterator[Settings]:
        """The first run is the design's own, but for its seed and length."""
        rng, graph, machine = np.random.default_rng(seed), self._search.graph, self._choice.machine
        for number in count():
            settings = replace(self._choice.defaults, warm=0)
            if graph and not self._effort.all_rows:
                settings = with_few_rows(settings, graph)
            settings = replace(settings, seed=int(rng.integers(2**32)), target=None, tol=None)
            if number:
                settings = varied(settings, machine, rng)
            period = self._choice.schedule(settings).cycles_per_iteration
            iterations = int(np.clip(self._effort.cycles // period, 2, MOST_ITERATIONS))
            settings = replace(settings, iterations=iterations)
            if number and rng.random() < 0.25:  # a target that is met on the way, exactly
                sooner = replace(settings, iterations=int(rng.integers(1, iterations)))
                settings = replace(settings, target=self._golden.solve(sooner).value)
            elif number and machine.has_tol and rng.random() < 0.25:
                settings = replace(settings, tol=2.0 ** -int(rng.integers(1, 12)))
            elif number and graph and machine.warm and rng.random() < 0.25:
                settings = replace(settings, warm=1, shift=int(rng.integers(len(settings.lower))))
            yield settings

    def _check_run(self, settings: Settings, traced: bool) -> Best:
        cycles = self._choice.schedule(settings).cycles(settings.iterations)
        self._watchdog.waits = SPARE_WAITS + cycles // CLOCKS_PER_WAIT
        if self._search.graph is None:
            return self._check_outside_run(settings)
        if traced:
            settings = replace(settings, iterations=min(settings.iterations, MOST_STEPS))
            (found, ours), (due, golden) = (
                self._traced(solver, settings) for solver in (self._host, self._golden)
            )
            if difference := first_difference(ours, golden):
                raise CheckError(f"the core and the golden model differ at {difference}")
        else:
            found, due = self._host.solve(settings), self._golden.solve(settings)
        _compare(found, due)
        return found

    def _traced(self, solver: Solver, settings: Settings) -> tuple[Best, Trace]:
        solver.begin(settings)
        steps = [(solver.step(), solver.frame())]
        while not steps[-1][0].done and len(steps) < settings.iterations:
            steps.append((solver.step(), solver.frame()))
        return steps[-1][0], Trace.of([frame for _, frame in steps], self._search, settings)

    def _check_outside_run(self, settings: Settings) -> Best:
        """Each point costs a round trip, so a long run is stopped, and compared up to there."""
        self._host.objective = ours = _Answers(self._effort.answers)
        self._golden.objective = golden = _Answers(limit=None)
        with suppress(_EnoughAnswersError):
            self._host.solve(settings)
        found = self._host.best()
        self._golden.solve(replace(settings, iterations=found.iterations + 1))
        if not set(ours.points) <= set(golden.points):
            raise CheckError("the core asked for a point that the golden model does not")
        if found.iterations:
            due = self._golden.solve(replace(settings, iterations=found.iterations))
            _compare(found._replace(done=True), due)
        return found


def _compare(found: Best, due: Best) -> None:
    for name, ours, golden in zip(Best._fields, found, due, strict=True):
        if isinstance(golden, int):
            ours, golden = [ours], [golden]
        else:
            ours, golden = (list(map(show, to_words(np.ravel(x)).tolist())) for x in (ours, golden))
        for one, other in zip(ours, golden, strict=True):
            if one != other:
                raise CheckError(f"the core's {name} has {one}, where the golden model has {other}")


class _EnoughAnswersError(Exception):
    pass


class _Answers:
    """Stands in for an objective outside the core, and keeps the points that it is asked for."""

    def __init__(self, limit: int | None) -> None:
        self.points: list[bytes] = []
        self._limit = limit

    def __call__(self, x: Floats) -> float:
        self.points.append(x.tobytes())
        if self._limit is not None and len(self.points) > self._limit:
            raise _EnoughAnswersError
        return float(np.abs(x).max())


class _Watchdog:
    """A `Transport` that gives up on a core that has not needed its host after so many `waits`."""

    def __init__(self, transport: Transport) -> None:
        self.waits, self.close = SPARE_WAITS, transport.close
        self._transport = transport

    def exchange(self, accesses: Sequence[Access], claim: bool = False) -> list[int]:
        words = self._transport.exchange(accesses, claim)
        has_waited = any(isinstance(access, Read) and access.wait for access in accesses)
        if has_waited and not words[0] & ATTENTION:
            self.waits -= 1
            if self.waits < 0:
                raise CheckError("the core's run did not end in its time")
        return words
