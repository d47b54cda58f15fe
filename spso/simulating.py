"""`Design.simulate`."""

from dataclasses import replace
from pathlib import Path

from spso import running
from spso.paths import check_writable
from spso.planning import Choice
from spso.reports import MismatchError, Simulation
from spso.sim import simulation
from spso.spec.settings import Settings
from spso.support.files import StrPath


def simulate(
    choice: Choice,
    settings: Settings,
    simulator: str,
    trace: StrPath | bool | None,
    waves: StrPath | None,
) -> Simulation:
    search = choice.machine.search
    if trace:
        running.check_trace(search, settings, trace)
    if waves is not None:
        check_writable(waves)
    # The bench writes the settings to the registers, so one compiled core serves them all.
    defaults = replace(choice.defaults, seed=0, iterations=1, target=None)
    report = simulation.simulate(
        choice.machine,
        defaults,
        settings,
        simulator,
        keep_frames=bool(trace),
        waves=None if waves is None else Path(waves),
    )
    if report.best is None or report.mismatches:
        raise MismatchError([str(mismatch) for mismatch in report.mismatches], report.cycles)
    kept = running.keep_trace(report.frames, search, settings, trace)
    return Simulation(
        **vars(running.Result.of(report.best, report.history, kept)),
        cycles=choice.schedule(settings).cycles(report.best.iterations),
        cycles_checked=report.cycles,
        mismatches=len(report.mismatches),
    )
