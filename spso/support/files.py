"""Files that appear whole or not at all, and the cache of slow products."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from spso.support.errors import Error

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path to write, which replaces `path` if the block ends well.

    It is for names that no user would choose. Outputs go through `outputs.writing`.
    """
    with blaming(path):
        target = Path(os.path.realpath(path))  # a symbolic link stays one
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".spso-", dir=target.parent) as scratch:
            draft = Path(scratch, path.name)
            yield draft
            draft.replace(target)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror or error}") from error


def cache_folder(name: str) -> Path:
    folder = user_cache_path("spso") / name
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(name: str, key: str, fill: Callable[[Path], object]) -> Path:
    """The folder that `fill` made for `key`. Only a finished one is ever reused."""
    entry = cache_folder(name) / hashlib.sha256(key.encode()).hexdigest()[:24]
    finished = entry / ".finished"
    if not finished.exists():
        from filelock import FileLock  # slow to import, and a run seldom needs it

        with blaming(entry):
            lock = FileLock(entry.with_suffix(".lock")).acquire()
        with lock:
            if not finished.exists():  # another command may have made it while we waited
                shutil.rmtree(entry, ignore_errors=True)
                entry.mkdir()
                fill(entry)
                finished.touch()
    return entry
