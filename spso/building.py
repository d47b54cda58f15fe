"""`Design.build`: a bitstream and its manifest, in a folder that may hold other things too."""

import hashlib
import os
from pathlib import Path

from filelock import FileLock

from spso import manifest
from spso.boards import build as tools
from spso.boards import catalog
from spso.boards.flow import ROUTING_LOG, SYNTHESIS_LOG
from spso.design import Design
from spso.paths import check_writable
from spso.reports import Build, Info
from spso.support.errors import CheckError, Error
from spso.support.files import cache_folder
from spso.support.progress import task

_BITSTREAMS = [tools.BITSTREAM + suffix for suffix in (".bit", ".bin", ".fs")]
_PRODUCTS = [manifest.MANIFEST, *_BITSTREAMS, SYNTHESIS_LOG, ROUTING_LOG, tools.CRITICAL_PATH]


def build(design: Design, out: Path, flash: bool) -> Build:
    """A design that was loaded from `out`, and not changed, keeps the bitstream that is there."""
    board = catalog.board(design.board)
    if flash:
        tools.check_loader(board)
    if _is_in(design, out):
        built = manifest.read(out).info()
    else:
        check_writable(out, folder=True)
        lock = _lock(out)
        with task(f"Waiting for another build in {out}"):
            held = lock.acquire()
        with held:
            built = _build(design, out)
    if flash:
        tools.flash(built.bitstream, board)
    return built


def _is_in(design: Design, out: Path) -> bool:
    return (
        isinstance(design, manifest.BuiltDesign)
        and design.is_as_built
        and design.folder.resolve() == out.resolve()
        and design.bitstream == manifest.read(out).bitstream
    )


def _lock(out: Path) -> FileLock:
    name = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:24]
    return FileLock(cache_folder("folders") / f"{name}.lock")


def _build(design: Design, out: Path) -> Build:
    used = manifest.is_ours(out)
    if not used and (foreign := [name for name in _PRODUCTS if (out / name).exists()]):
        raise Error(
            f"a build would overwrite {out / foreign[0]}, which spso did not write; "
            "move it, or choose another folder"
        )
    choice, clock = design.choice, manifest.asked_clock(design)
    try:
        choice.check_fit()
        if not used:
            manifest.write_unfinished(out)
        routed = tools.build(choice.machine, design.settings(), choice.board, clock, out)
    except CheckError:
        if used:  # an earlier build would be taken for this one
            manifest.write_unfinished(out)
            for name in _BITSTREAMS:
                (out / name).unlink(missing_ok=True)
        raise
    built = Build.measured(Info.of(choice, routed.clock_mhz), vars(routed))
    manifest.write(design, built)
    return built
