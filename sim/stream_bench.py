"""The cocotb bench for stream ports: it stalls both at random, and checks every engine's cycles."""

import os
import pickle
import random
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cocotb

from spso.golden.swarm import Kept
from spso.hdl.schedule import CLEARING, Plan, Schedule
from spso.sim.bench import FOLDER, bits_of
from spso.sim.checker import Checker, Mismatch
from spso.sim.driver import Driver
from spso.sim.expectation import Expectation
from spso.sim.harness import Watch
from spso.spec.machine import Machine
from spso.spec.packets import Ending, packet, unpacked
from spso.spec.registers import RegisterMap
from spso.spec.settings import Settings
from spso.spec.solver import Best

_UNIT = "queue"
_PATIENCE = 2000  # cycles in which no engine runs and no word moves


class BadPacket(NamedTuple):
    words: Sequence[int]
    flaw: Ending


@dataclass(frozen=True)
class StreamJob:
    machine: Machine
    settings: Settings  # for the registers
    instances: Sequence[Settings | BadPacket]  # They differ from `settings` only in their data.
    watches: list[Watch]
    stalls: tuple[float, float]  # the share of the cycles, on the way in and on the way out


@dataclass
class StreamReport:
    cycles: int = 0
    mismatches: list[Mismatch] = field(default_factory=list)
    results: list[tuple[Best, Ending]] = field(default_factory=list)
    most_at_once: int = 0  # of the engines that were running


@cocotb.test()
async def every_cycle(dut: Any) -> None:
    folder = Path(os.environ[FOLDER])
    report = await _StreamBench(dut, pickle.loads((folder / "job").read_bytes())).run()
    (folder / "report").write_bytes(pickle.dumps(report))


class _StreamBench:
    """Which engine takes an instance, and when, depends on the stalls, and is read from the core.

    From that start on, the golden model and the schedule give every value and its cycle.
    """

    def __init__(self, dut: Any, job: StreamJob) -> None:
        self._dut, self._job, self._random = dut, job, random.Random(0)
        graph = job.machine.search.graph
        assert graph
        self._graph, self._plan = graph, Plan(job.machine, job.settings)
        self._report = StreamReport()
        self._to_send = deque[int]()
        for each in job.instances:
            *words, last = each.words if isinstance(each, BadPacket) else packet(graph, each.data)
            self._to_send += [*words, last | 1 << 32]
        self._unstarted = deque(
            (number, each)
            for number, each in enumerate(job.instances)
            if isinstance(each, Settings)
        )
        self._running: dict[int, Iterator[None]] = {}  # by engine
        self._due: dict[int, Best] = {}  # by instance
        self._kept: dict[int, Kept | None] = {}  # by track
        self._received: list[int] = []
        self._is_offering, self._offered = False, None  # on the way in, and on the way out

    async def run(self) -> StreamReport:
        job, report = self._job, self._report
        driver = Driver(self._dut, RegisterMap(job.machine))
        await driver.power_up()
        await driver.write(driver.registers.words(job.settings))
        await driver.set_intake(True)
        quiet = 0
        while len(report.results) < len(job.instances) and not report.mismatches:
            report.cycles += 1
            self._check_engines()
            moved = self._send() | self._receive()
            quiet = 0 if moved or self._running else quiet + 1
            if quiet > _PATIENCE + self._graph.layout.size:
                self._complain(f"the result of instance {len(report.results)} never came")
            await driver.middle
        return report

    def _check_engines(self) -> None:
        for engine, checks in list(self._running.items()):
            if next(checks, True):
                del self._running[engine]
        started = int(self._dut.started.value)
        for engine in (each for each in range(started.bit_length()) if started >> each & 1):
            if engine in self._running or not self._unstarted:
                self._complain(f"engine {engine} started out of turn")
            else:
                self._running[engine] = self._checks(engine, *self._unstarted.popleft())
        self._report.most_at_once = max(self._report.most_at_once, len(self._running))

    def _checks(self, engine: int, number: int, settings: Settings) -> Iterator[None]:
        """Each step checks one cycle, from the one after the start."""
        job, track = self._job, number % (settings.warm or 1)
        schedule = Schedule(self._plan, settings.rows(self._graph))
        expectation = Expectation(schedule, settings, self._kept.get(track))
        checker = Checker(job.watches, job.machine.search)
        for cycle, dues in enumerate(expectation, 1):
            if cycle >= CLEARING:  # Until then, the run before may still be seen.
                bits = str(self._dut.watched.value)
                width = len(bits) // job.machine.instances
                own = bits[len(bits) - (engine + 1) * width :][:width]
                self._report.mismatches += [
                    found._replace(text=f"instance {number}, {found.text}")
                    for found in checker.check(cycle, own, dues)
                ]
            yield
        self._due[number], self._kept[track] = expectation.best, expectation.kept

    def _send(self) -> bool:
        dut = self._dut
        self._is_offering |= bool(self._to_send) and self._random.random() >= self._job.stalls[0]
        dut.core__packets__valid.value = self._is_offering
        junk = self._random.getrandbits(33)
        dut.core__packets__payload.value = self._to_send[0] if self._is_offering else junk
        if taken := self._is_offering and dut.core__packets__ready.value == 1:
            self._to_send.popleft()
            self._is_offering = False
        return taken

    def _receive(self) -> bool:
        dut, is_ready = self._dut, self._random.random() >= self._job.stalls[1]
        dut.core__results__ready.value = is_ready
        offered = int(dut.core__results__payload.value) if dut.core__results__valid.value else None
        if self._offered not in (None, offered):
            self._complain("a word of a result changed before it was taken")
        self._offered = None if is_ready else offered
        if is_ready and offered is not None:
            is_last, word = divmod(offered, 1 << 32)
            self._received.append(word)
            if is_last:
                self._compare(*unpacked(self._job.machine.search, self._received))
                self._received.clear()
        return offered is not None

    def _compare(self, best: Best, ending: Ending) -> None:
        number = len(self._report.results)
        self._report.results.append((best, ending))
        if isinstance(instance := self._job.instances[number], BadPacket):
            if (ending, best.iterations) != (instance.flaw, 0):
                self._complain(f"instance {number}: expected {instance.flaw!r}, got {ending!r}")
        elif (due := self._due.pop(number, None)) is None or bits_of(best) != bits_of(due):
            self._complain(f"instance {number}: expected {due}, got {best}")

    def _complain(self, text: str) -> None:
        self._report.mismatches.append(Mismatch(self._report.cycles, _UNIT, text))
