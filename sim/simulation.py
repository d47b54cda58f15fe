"""Checks a machine against the golden model on every clock cycle."""

import pickle
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle

from spso.golden.methods.catalog import model_of
from spso.hdl.core import Core
from spso.hdl.export.verilog import to_verilog
from spso.sim.bench import FOLDER, Job, Report
from spso.sim.cosimulation import WAVES, cosimulate
from spso.sim.harness import Harness, Watch
from spso.sim.stream_bench import BadPacket, StreamJob, StreamReport
from spso.sim.waves import figure_names, write_layout
from spso.spec.machine import Machine
from spso.spec.settings import Settings
from spso.support.errors import Error
from spso.support.outputs import writing
from spso.support.progress import task

_TOP = "bench"
_WAVE_FORMATS = {"icarus": (".vcd", ".fst"), "verilator": (".vcd",)}


def simulate(
    machine: Machine,
    defaults: Settings,
    runs: Sequence[Settings],
    simulator: str = "icarus",
    *,
    keep_frames: bool = False,
    waves: Path | None = None,
) -> list[Report]:
    """Makes these runs on a core that powers up with `defaults`, up to any mismatch."""
    _check_simulator(simulator)
    suffix = waves.suffix.lower() if waves else None
    if waves and suffix not in _WAVE_FORMATS[simulator]:
        raise Error(f"{simulator} writes waves as {' or '.join(_WAVE_FORMATS[simulator])}: {waves}")

    verilog, watches = _harnessed(machine, defaults, figure_names(machine.search) if waves else ())
    job = Job(machine, runs, watches, keep_frames, waves is not None)
    return _report("spso.sim.bench", job, verilog, simulator, waves)


def simulate_stream(
    machine: Machine,
    settings: Settings,
    instances: Sequence[Settings | BadPacket],
    simulator: str = "icarus",
    stalls: tuple[float, float] = (0.5, 0.5),
) -> StreamReport:
    """Sends instances through the stream ports, which stall on these shares of the cycles."""
    _check_simulator(simulator)
    machine = replace(machine, streams=True)
    defaults = replace(settings, seed=0, iterations=1, target=None, tol=None, warm=0, shift=0)
    verilog, watches = _harnessed(machine, defaults, ())
    job = StreamJob(machine, settings, instances, watches, stalls)
    return _report("spso.sim.stream_bench", job, verilog, simulator, None)


def _check_simulator(simulator: str) -> None:
    if simulator not in _WAVE_FORMATS:
        raise Error(f"there is no simulator {simulator!r}; choose {' or '.join(_WAVE_FORMATS)}")


def _harnessed(
    machine: Machine, defaults: Settings, shown: Iterable[str]
) -> tuple[str, list[Watch]]:
    model_of(machine.search.method)  # the bench needs it, and would fail far less clearly
    with task("Generating the Verilog"):
        harness = Harness(Core(machine, defaults), shown)
        return to_verilog(harness, _TOP), harness.watches


def _report(
    bench: str, job: Job | StreamJob, verilog: str, simulator: str, waves: Path | None
) -> Any:
    suffix = waves.suffix.lower() if waves else None
    with TemporaryDirectory(prefix="spso-") as scratch:
        folder = Path(scratch)
        # A user's own method may be defined in a script, which the bench cannot import.
        (folder / "job").write_bytes(cloudpickle.dumps(job))
        cosimulate(verilog, _TOP, bench, simulator, folder, {FOLDER: scratch}, suffix)
        if waves:
            with writing(waves) as draft:
                shutil.move(folder / f"{WAVES}{suffix}", draft)
            write_layout(waves, _TOP, job.machine.search)
        return pickle.loads((folder / "report").read_bytes())
