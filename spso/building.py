"""`Design.build`: a bitstream and its manifest, in a folder that may hold other things too."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from spso import manifest
from spso.boards import build as tools
from spso.boards.flow import ROUTING_LOG, SYNTHESIS_LOG
from spso.paths import check_writable
from spso.planning import Choice
from spso.reports import Build, Info
from spso.support.errors import CheckError, Error
from spso.support.files import cache_folder
from spso.support.progress import task

_BITSTREAMS = [tools.BITSTREAM + suffix for suffix in (".bit", ".bin", ".fs")]
_PRODUCTS = [manifest.MANIFEST, *_BITSTREAMS, SYNTHESIS_LOG, ROUTING_LOG, tools.CRITICAL_PATH]


def build(choice: Choice, keywords: Mapping[str, Any], out: Path) -> Build:
    """`keywords` are those of the design that made this choice."""
    check_writable(out, folder=True)
    lock = _lock(out)
    with task(f"Waiting for another build in {out}"):
        held = lock.acquire()
    with held:
        return _build(choice, keywords, out)


def _lock(out: Path) -> FileLock:
    name = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:24]
    return FileLock(cache_folder("folders") / f"{name}.lock")


def _build(choice: Choice, keywords: Mapping[str, Any], out: Path) -> Build:
    used = manifest.is_ours(out)
    if not used and (foreign := [name for name in _PRODUCTS if (out / name).exists()]):
        raise Error(
            f"a build would overwrite {out / foreign[0]}, which spso did not write; "
            "move it, or choose another folder"
        )
    try:
        choice.check_fit()
        if not used:
            manifest.write_unfinished(out)
        routed = tools.build(choice.machine, choice.defaults, choice.board, keywords["clock"], out)
    except CheckError:
        if used:  # an earlier build would be taken for this one
            manifest.write_unfinished(out)
            for name in _BITSTREAMS:
                (out / name).unlink(missing_ok=True)
        raise
    built = Build.measured(Info.of(choice, routed.clock_mhz), vars(routed))
    manifest.write(keywords, choice.machine, built)
    return built
