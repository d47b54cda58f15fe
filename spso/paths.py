"""Checks of output paths, made before the long work whose result they are for."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile

from spso.support.errors import Error


def as_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise Error(f"a file's name must be a string or a Path, not {path!r}")
    return Path(path)


def check_writable(path: str | PathLike[str], *, folder: bool = False) -> None:
    """Raises `Error` unless a file, or a `folder`, can be made there. It leaves nothing behind."""
    path = as_path(path)
    try:
        if not folder and path.exists() and not path.is_file():
            raise Error(f"cannot write {path}: it is a folder or a device; name a file")
        home = path if folder else path.parent
        nearest = next(each for each in (home, *home.parents) if each.exists())
        if not nearest.is_dir():
            raise Error(f"cannot write {path}: {nearest} is a file, not a folder")
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from error
