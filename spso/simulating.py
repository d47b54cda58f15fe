"""`Design.simulate`."""

from dataclasses import replace
from pathlib import Path

from spso.planning import Choice
from spso.reports import MismatchError, Simulation
from spso.running import Run
from spso.sim import simulation
from spso.sim.tools import default_simulator
from spso.sim.waves import is_our_waves
from spso.spec.registers import RegisterMap
from spso.support.files import StrPath
from spso.support.outputs import claim


def simulate(choice: Choice, run: Run, simulator: str | None, waves: StrPath | None) -> Simulation:
    RegisterMap(choice.machine).check(run.settings)
    if waves is not None:
        claim(waves, is_our_waves)
    # The bench writes the settings to the registers, so one compiled core serves them all.
    defaults = replace(choice.defaults, seed=0, iterations=1, target=None, tol=None)
    [report] = simulation.simulate(
        choice.machine,
        defaults,
        [run.settings],
        default_simulator() if simulator is None else simulator,
        keep_frames=bool(run.trace),
        waves=None if waves is None else Path(waves),
    )
    if report.best is None or report.mismatches:
        raise MismatchError([str(mismatch) for mismatch in report.mismatches], report.cycles)
    simulated = Simulation(
        **vars(run.result(report.best, report.history, report.frames)),
        cycles=choice.schedule(run.settings).cycles(report.best.iterations),
        cycles_checked=report.cycles,
        mismatches=len(report.mismatches),
    )
    return run.saved(simulated)
