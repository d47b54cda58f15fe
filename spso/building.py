"""`Design.build`: a bitstream and its manifest, in a folder that may hold other things too."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from spso import manifest
from spso.boards import build as tools
from spso.boards.flow import ROUTING_LOG, SYNTHESIS_LOG
from spso.checking import check_bitstream
from spso.manifest import MANIFEST
from spso.planning import Choice
from spso.reports import Build
from spso.support.errors import CheckError
from spso.support.files import cache_folder, replacing
from spso.support.outputs import check_folder, claim, was_written_here
from spso.support.progress import task

_BITSTREAMS = [tools.BITSTREAM + suffix for suffix in (".bit", ".bin", ".fs")]
# Each log, and what shows that the tools wrote it.
_LOGS = {SYNTHESIS_LOG: b"Yosys", ROUTING_LOG: b"Info: ", tools.CRITICAL_PATH: b"Info: "}


def build(choice: Choice, keywords: Mapping[str, Any], out: Path, *, is_source: bool) -> Build:
    """`keywords` are those of the design that made this choice.

    If `out` `is_source` of that design, it may be the only copy, and a failure leaves it whole.
    """
    check_folder(out)
    lock = _lock(out)
    with task(f"Waiting for another build in {out}"):
        held = lock.acquire()
    with held:
        _claim_files(out)
        with _restoring_on_failure(out) if is_source else nullcontext():
            return _build(choice, keywords, out)


def _lock(out: Path) -> FileLock:
    name = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:24]
    return FileLock(cache_folder("folders") / f"{name}.lock")


def _claim_files(out: Path) -> None:
    def is_our_log(path: Path) -> bool:
        is_marked = _LOGS[path.name] in path.read_bytes()
        return is_marked and not was_written_here(path) and manifest.is_ours(out / MANIFEST)

    for name in (MANIFEST, *_BITSTREAMS):
        claim(out / name, manifest.is_ours)
    for name in _LOGS:
        claim(out / name, is_our_log)


@contextmanager
def _restoring_on_failure(out: Path) -> Iterator[None]:
    paths = [out / name for name in (MANIFEST, *_BITSTREAMS)]
    earlier = {path: path.read_bytes() for path in paths if path.exists()}
    try:
        yield
    except BaseException:
        for path, content in earlier.items():
            with replacing(path) as draft:
                draft.write_bytes(content)
        raise


def _build(choice: Choice, keywords: Mapping[str, Any], out: Path) -> Build:
    used = (out / MANIFEST).exists()
    try:
        choice.check_fit()
        if not used:
            manifest.write_unfinished(out)
        clock, verify = keywords["clock"], partial(check_bitstream, choice)
        routed = tools.build(choice.machine, choice.defaults, choice.board, clock, out, verify)
    except CheckError:
        if used:  # an earlier build would be taken for this one
            manifest.write_unfinished(out)
            for name in _BITSTREAMS:
                (out / name).unlink(missing_ok=True)
        raise
    built = Build.measured(choice, vars(routed))
    manifest.write(keywords, choice.machine, built)
    return built
