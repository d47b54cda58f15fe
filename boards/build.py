"""From a machine to a bitstream that met timing, and onto a board."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from spso.boards.catalog import Board
from spso.boards.flow import ROUTING_LOG, SYNTHESIS_LOG, Flow
from spso.boards.pll import Clock
from spso.boards.report import Report
from spso.hdl.top import Top
from spso.spec.link import bit_step
from spso.spec.machine import Machine
from spso.spec.settings import Settings
from spso.support.errors import CheckError, Error
from spso.support.outputs import writing
from spso.support.processes import run
from spso.support.progress import task

BITSTREAM = "spso"  # with the family's suffix
CRITICAL_PATH = "critical-path.txt"
CLOCK_TOLERANCE = 0.1  # how far below the clock asked for the PLL's may be

# Gets a packed bitstream and its clock in MHz, and raises `CheckError` if it is not sound.
Verifier = Callable[[Path, float], None]


@dataclass(frozen=True)
class Build:
    """A bitstream, and its figures after place-and-route."""

    bitstream: Path
    clock_mhz: float
    fmax_mhz: float
    luts: int
    ffs: int
    dsps: int
    brams: int


def build(
    machine: Machine,
    defaults: Settings,
    board: Board,
    clock_mhz: float | None,
    out: Path,
    verify: Verifier,
    seed: int = 1,
) -> Build:
    """Builds the board's top level in `out`, by default at the fastest clock that it meets.

    `seed` is the placer's. If the design does not fit, misses timing or fails `verify`, `out`
    keeps the logs and no bitstream, and `CheckError` is raised.
    """
    return run_flow(Flow(Top(machine, defaults), board, seed), clock_mhz, out, verify)


def run_flow(
    flow: Flow, clock_mhz: float | None, out: Path, verify: Verifier | None = None
) -> Build:
    # Mistakes are found before the minutes that the tools take.
    asked = None if clock_mhz is None else _nearest(flow, clock_mhz)
    with writing(out / SYNTHESIS_LOG) as draft:
        shutil.copy(flow.synthesised / SYNTHESIS_LOG, draft)

    report = Report(flow)
    for suffix in (".bit", ".bin", ".fs"):  # an earlier one would be taken for this design's
        (out / BITSTREAM).with_suffix(suffix).unlink(missing_ok=True)
    _write(out / ROUTING_LOG, report.log)
    _write(out / CRITICAL_PATH, "")
    if not (flow.routed / flow.family.routed).exists():
        raise CheckError(
            f"the design does not fit {flow.board.name}, where it needs "
            f"{report.scarcest(flow.board.capacity)}; use fewer parts, the compact evaluator "
            "or a larger board"
        )
    _write(out / CRITICAL_PATH, report.critical_path)

    clock = _met(flow, report, asked, out)
    packed = flow.pack(clock)
    if verify:
        verify(packed, clock.mhz)
    bitstream = (out / BITSTREAM).with_suffix(flow.family.suffix)
    with writing(bitstream) as draft:
        shutil.copy(packed, draft)
    used = {field: math.ceil(amount) for field, amount in vars(report.size).items()}
    return Build(bitstream, clock.mhz, report.fmax_mhz, **used)


def flash(bitstream: Path, board: Board) -> None:
    """Loads a bitstream with openFPGALoader: into an iCE40's flash, or any other chip's SRAM."""
    check_loader(board)
    with task(f"Loading {bitstream.name} onto {board.name}"):
        run(["openFPGALoader", "--board", str(board.loader), bitstream.resolve()])


def check_loader(board: Board) -> None:
    """Raises the `Error` that would stop `flash`, so that it can be known before a build."""
    if board.loader is None:
        raise Error(
            f"{board.name} has no `loader`; give its Board the name that openFPGALoader uses"
        )
    if not shutil.which("openFPGALoader"):
        raise Error("flashing needs openFPGALoader on PATH; install it with your package manager")


def _write(path: Path, text: str) -> None:
    with writing(path) as draft:
        draft.write_text(text, "utf-8")


def _nearest(flow: Flow, mhz: float) -> Clock:
    """The fastest clock that is not above `mhz`."""
    slowest, ceiling = flow.clocks[0].mhz, flow.family.ceiling_mhz
    clock = _up_to(flow, mhz) if mhz <= ceiling else None
    if clock is None or clock.mhz < mhz * (1 - CLOCK_TOLERANCE):
        raise Error(
            f"{flow.board.name} cannot make a clock of {mhz:g} MHz; choose another from "
            f"{math.ceil(slowest)} to {ceiling:g}, or none to get the fastest that meets timing"
        )
    bit_step(clock.mhz * 1e6, flow.board.baud)
    return clock


def _up_to(flow: Flow, mhz: float) -> Clock | None:
    return next((clock for clock in reversed(flow.clocks) if clock.mhz <= mhz), None)


def _met(flow: Flow, report: Report, asked: Clock | None, out: Path) -> Clock:
    """The clock to pack, which the routed design meets."""
    fmax = report.fmax_mhz
    fastest = _up_to(flow, fmax)
    if not report.holds:
        raise CheckError(
            f"the routed design misses a hold time, at any clock (see {out / ROUTING_LOG}); "
            "use fewer parts or a larger board"
        )
    if fastest is None:
        raise CheckError(
            f"the design meets timing at no clock of {flow.board.name} (see {out / ROUTING_LOG}); "
            "use fewer parts or a larger board"
        )
    if asked and asked.mhz > fmax:
        raise CheckError(
            f"timing is not met at {asked.mhz:g} MHz: the design reaches {fmax:.1f} (see "
            f"{out / CRITICAL_PATH}); leave the clock out to get {fastest.mhz:.4g} MHz, or use "
            "fewer parts"
        )
    return asked or fastest
