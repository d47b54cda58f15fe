"""Reads a problem's run-time data from a file."""

import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spso.datafiles.headings import Headings
from spso.datafiles.sheet import Sheet
from spso.paths import as_path
from spso.problem import Problem
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.tracing.tables import Table, run_data

Arrays = dict[str, NDArray[np.float64]]

_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".numbers", ".mat", ".npy", ".h5", ".json", ".parquet"}


def read_data(
    path: StrPath,
    problem: Problem,
    *,
    columns: Mapping[str, str] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    tell: Callable[[str], object] = lambda _: None,
) -> Arrays:
    """The arrays in a CSV or `.npz` file, checked and ready for `run(data=...)`.

    A column is found by the name of the objective's parameter, or by the heading that `columns`
    gives for that name. `tell` gets a line that says what was taken from where.
    """
    if not isinstance(problem, Problem):
        raise Error("read_data takes a path and a Problem; of a Design, give design.problem")
    if not isinstance(columns, Mapping | None):
        raise Error('columns must map names to headings, as in columns={"t": "Time"}')
    path, tables = as_path(path), {table.name: table for table in problem.tables}
    if not tables:
        raise Error(f"this problem has no data to read from {path}; give Problem some as data=")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise Error(f"cannot read {path}: save it as CSV, or with numpy.savez as .npz")
    headings, remark = Headings(tables, columns or {}), ""
    try:
        if path.suffix.lower() == ".npz":
            data, titles = _read_archive(path, headings)
        else:
            sheet = Sheet(path, headings, decimal)
            data, titles = sheet.arrays(), sheet.titles
            remark = f"; row {sheet.units.number} is taken for units" if sheet.units else ""
        places = headings.places(titles)
        _check_nothing_is_missed(tables, data, headings.unused(titles))
        run_data(problem.tables, data)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from error
    except Error as error:
        raise Error(f"{path}: {error}") from error
    origins = (_origin(name, data, [titles[i] for i in places.get(name, ())]) for name in tables)
    tell(", ".join(origins) + remark)
    return data


def _read_archive(path: Path, headings: Headings) -> tuple[Arrays, list[str]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            titles = archive.files
            places = headings.places(titles)
            if not places:
                raise headings.none_among(titles, "arrays")
            if split := [name for name, found in places.items() if len(found) > 1]:
                raise Error(f"several arrays are named after {split[0]!r}; stack them into one")
            data = {name: archive[titles[place]] for name, [place] in places.items()}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise Error("it is damaged, or is not arrays of numbers from numpy.savez") from error
    return data, titles


def _check_nothing_is_missed(tables: Mapping[str, Table], data: Arrays, unused: list[str]) -> None:
    """A misspelt heading would pair new rows with the problem's old ones."""
    given = {tables[name].rows for name in data} - {1}
    for name, table in tables.items():
        if unused and name not in data and table.field and table.rows in given:
            raise Error(
                f"nothing is named {name!r}, and {unused[0]!r} is not used; give "
                f'--columns "{name}={unused[0]}" if they are the same, or else remove {unused[0]!r}'
            )


def _origin(name: str, data: Arrays, titles: list[str]) -> str:
    if name not in data:
        return f"{name} unchanged"
    size = " x ".join(map(str, data[name].shape)) if data[name].size > 1 else data[name].item()
    source = "" if titles in ([name], []) else f" from {', '.join(map(repr, titles))}"
    return f"{name}{source} ({size}{' values' * (data[name].size > 1)})"
