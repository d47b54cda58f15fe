"""The files that commands write. None ever replaces a file of the user's.

A file is ours if its bytes are ones that we once wrote. We know those by their SHA-256, which
names an empty file in the user's state folder. So an output is still ours after a move or a copy,
and is the user's after an edit.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from platformdirs import user_state_path

from spso.support.errors import Error
from spso.support.files import StrPath, blaming, replacing

_unsaved_records: set[str] = set()  # where the state folder cannot be written


class ForeignFileError(Error):
    """An output's name is taken by a file of the user's."""


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"a file's name must be a string or a Path, not {path!r}")
    return Path(path)


def check_folder(folder: StrPath) -> None:
    """Raises `Error` unless files can be made there. It leaves nothing behind."""
    folder = as_path(folder)
    with blaming(folder):
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not nearest.is_dir():
            raise Error(f"cannot write {folder}: {nearest} is a file, not a folder")
        TemporaryFile(dir=nearest).close()


def claim(path: StrPath, is_ours: Callable[[Path], bool] | None = None) -> None:
    """Raises the `Error` that `writing` would, so that it can be known before a long job.

    `is_ours` may vouch for a file that is not on record: one from another computer, or from a
    release that kept no records. `writing` then replaces it.
    """
    path = as_path(path)
    check_folder(path.parent)
    with blaming(path):
        if _is_free(path):
            return
        if not (is_ours and is_ours(path)):
            raise _foreign(path)
        _record(_digest(path))


def was_written_here(path: Path) -> bool:
    """Whether we ever wrote to this name. What is there now and not on record is then an edit."""
    return _is_on_record(_name_digest(path))


@contextmanager
def writing(path: StrPath) -> Iterator[Path]:
    """Yields a scratch path to write, which becomes `path` if the block ends well."""
    path = as_path(path)
    with replacing(path) as draft:
        yield draft
        digest = _digest(draft)
        if not _is_free(path) and _digest(path) != digest:
            raise _foreign(path)
        _record(digest)
        _record(_name_digest(path))


def _is_free(path: Path) -> bool:
    if not path.exists():
        return True
    if not path.is_file():
        raise Error(f"cannot write {path}: it is a folder or a device; name a file")
    return path.stat().st_size == 0 or _is_on_record(_digest(path))


def _foreign(path: Path) -> ForeignFileError:
    return ForeignFileError(
        f"this would overwrite {path}, which spso did not write, or which has changed since; "
        "move or delete it, or choose another name"
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _name_digest(path: Path) -> str:
    return "name-" + hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()


def _records() -> Path:
    return user_state_path("spso") / "written"


def _is_on_record(digest: str) -> bool:
    with suppress(OSError):
        if (_records() / digest).exists():
            return True
    return digest in _unsaved_records


def _record(digest: str) -> None:
    try:
        _records().mkdir(parents=True, exist_ok=True)
        (_records() / digest).touch()
    except OSError:
        _unsaved_records.add(digest)
