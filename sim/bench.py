"""The cocotb bench: writes a run's settings, starts the core, and checks every cycle until done."""

import os
import pickle
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import cocotb
import numpy as np

from spso.hdl.schedule import CLEARING, Plan, Schedule
from spso.sim.checker import Checker, Mismatch
from spso.sim.driver import Driver
from spso.sim.expectation import Expectation, stand_in
from spso.sim.harness import Watch
from spso.sim.waves import figure_values
from spso.spec.binary32 import to_floats, to_word, to_words
from spso.spec.machine import Machine
from spso.spec.registers import RegisterMap
from spso.spec.settings import Settings
from spso.spec.solver import Best, Frame

FOLDER = "SPSO_BENCH"  # the environment variable that names the folder of `job` and `report`


@dataclass(frozen=True)
class Job:
    machine: Machine
    runs: Sequence[Settings]  # one after another, so that the later ones can be warm
    watches: list[Watch]
    keeps_frames: bool
    shows_figure: bool


@dataclass
class Report:
    cycles: int = 0  # checked, up to done or the first mismatch
    mismatches: list[Mismatch] = field(default_factory=list)
    best: Best | None = None  # as read from the registers
    history: list[float] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)


@cocotb.test()
async def every_cycle(dut: Any) -> None:
    folder = Path(os.environ[FOLDER])
    reports = await _Bench(dut, pickle.loads((folder / "job").read_bytes())).run()
    (folder / "report").write_bytes(pickle.dumps(reports))


class _Bench:
    def __init__(self, dut: Any, job: Job) -> None:
        self._dut, self._job = dut, job
        self._registers = RegisterMap(job.machine)
        self._driver = Driver(dut, self._registers)

    async def run(self) -> list[Report]:
        """A report for each run, up to the first with a mismatch."""
        job, graph, registers = self._job, self._job.machine.search.graph, self._registers
        plan, reports, kept = Plan(job.machine, job.runs[0]), list[Report](), None
        if graph is None:
            cocotb.start_soon(self._answer())
        await self._driver.power_up()
        for settings, following in zip_longest(job.runs, job.runs[1:]):
            schedule = Schedule(plan, settings.rows(graph) if graph else {})
            expectation = Expectation(schedule, settings, kept)
            await self._start(settings)
            early = (
                registers.data_words(following) if following and job.machine.buffers_data else {}
            )
            writing = cocotb.start_soon(self._driver.write(early))  # This run must not see it.
            reports.append(await self._check(expectation, CLEARING if reports else 1))
            if reports[-1].mismatches:
                break
            await writing
            await self._read_result(reports[-1], expectation.best)
            kept = expectation.kept
        return reports

    async def _check(self, expectation: Expectation, first: int) -> Report:
        """Before the cycle `first`, the run before may still be seen."""
        job, watched = self._job, self._dut.watched
        checker, report = Checker(job.watches, job.machine.search), Report()
        for cycle, dues in enumerate(expectation, 1):
            report.cycles = cycle
            if cycle >= first:
                report.mismatches = checker.check(cycle, str(watched.value), dues)
            if report.mismatches:
                return report
            if any(due.name == "progress" for due in dues):
                self._record(report, checker)
            await self._driver.middle
        return report

    async def _read_result(self, report: Report, due: Best) -> None:
        report.best = self._registers.best(
            [await self._driver.access(a) for a in self._registers.result]
        )
        if bits_of(report.best) != bits_of(due):
            text = f"result: expected {due}, got {report.best}"
            report.mismatches = [Mismatch(report.cycles, "detection", text)]

    async def _start(self, settings: Settings) -> None:
        await self._driver.write(self._registers.words(settings))
        self._dut.core__start.value = 1
        await self._driver.middle
        self._dut.core__start.value = 0

    async def _answer(self) -> None:
        """Plays an outside objective that never stalls, and answers on the next clock."""
        dut, point, answers = self._dut, [], deque[int]()
        dut.core__outside__points__ready.value = 1
        while True:
            dut.core__outside__values__valid.value = bool(answers)
            dut.core__outside__values__payload.value = answers[0] if answers else 0
            if answers and dut.core__outside__values__ready.value == 1:
                answers.popleft()
            if dut.core__outside__points__valid.value == 1:
                last, coordinate = divmod(int(dut.core__outside__points__payload.value), 1 << 32)
                point.append(coordinate)
                if last:
                    answers.append(int(to_words(stand_in(to_floats(point)))))
                    point.clear()
            await self._driver.middle

    def _record(self, report: Report, checker: Checker) -> None:
        frame = checker.frame(len(report.history) + 1)
        report.history.append(checker.value)
        if self._job.keeps_frames:
            report.frames.append(frame)
        if self._job.shows_figure:
            for name, value in figure_values(frame, checker.value, len(report.history)).items():
                self._dut[name].value = value


def bits_of(best: Best) -> tuple[Any, ...]:
    return (
        to_words(np.asarray(best.x)).tolist(),
        to_word(best.value),
        to_word(best.violation),
        *best[3:],
    )
