"""Reads the .npz files of `numpy.savez`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.lib.npyio import NpzFile

from spso.support.errors import Error
from spso.support.files import StrPath


@contextmanager
def opened_archive(path: StrPath, expected: str) -> Iterator[Mapping[str, Any]]:
    """Its arrays, none of them unpickled. The block should only take them out.

    Damage can raise almost anything in `zipfile`, its decompressors and NumPy's header parser, so
    every exception is put down to the file.
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    try:
        with file, NpzFile(file) as archive:
            yield archive
    except Error:
        raise
    except Exception as error:
        raise Error(f"{path} is damaged, or is not {expected}") from error
