"""Reads a problem's run-time data from a file."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from spso.datafiles.headings import Headings
from spso.datafiles.sheet import Sheet
from spso.problem import Problem
from spso.support.archives import opened_archive
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.support.outputs import as_path

Arrays = dict[str, np.ndarray]


def read_data(
    path: StrPath,
    problem: Problem,
    *,
    columns: Mapping[str, str | int] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    skip: int = 0,
    tell: Callable[[str], object] = lambda _: None,
) -> Arrays:
    """The checked arrays of a CSV or `.npz` file, for `run(data=...)`.

    A column is found by its data's name, or by the heading or number that `columns` gives for it.
    The first `skip` lines are ignored. `tell` is told what was taken from where.
    """
    path, headings, remark = as_path(path), _headings(path, problem, columns), ""
    try:
        if path.suffix.lower() == ".npz":
            data, titles = _read_archive(path, headings)
        else:
            sheet = Sheet(path, headings, decimal, skip)
            data, titles, remark = sheet.arrays(), sheet.titles, sheet.remark
        headings.check_none_is_missed(titles)
        problem.chip_data(data)
    except (OSError, Error) as error:
        raise _blamed(path, error, remark) from error
    places = headings.places(titles)
    origins = (_origin(n, data, [titles[i] for i in places.get(n, ())]) for n in headings.tables)
    tell(", ".join(origins) + remark)
    return data


def read_instances(
    path: StrPath,
    problem: Problem,
    each: str,
    *,
    columns: Mapping[str, str | int] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    skip: int = 0,
) -> dict[str, Arrays | Error]:
    """The arrays for each value in the column `each` of a long table, or why they are unusable."""
    path, headings = as_path(path), _headings(path, problem, columns)
    try:
        if path.suffix.lower() == ".npz":
            raise Error("--each needs a table as text; give an .npz for each instance instead")
        table = Sheet(path, headings, decimal, skip, each)
        key = headings.place_of(each, table.titles)
        headings.check_none_is_missed([t * (i != key) for i, t in enumerate(table.titles)])
        sheets = table.instances()
    except (OSError, Error) as error:
        raise _blamed(path, error) from error

    def read(sheet: Sheet) -> Arrays | Error:
        try:
            problem.chip_data(arrays := sheet.arrays())
        except Error as error:
            return _blamed(path, error, sheet.remark)
        return arrays

    return {name: read(sheet) for name, sheet in sheets.items()}


def _headings(path: StrPath, problem: Problem, columns: Mapping[str, str | int] | None) -> Headings:
    if not isinstance(problem, Problem):
        raise Error("read_data takes a path and a Problem; of a Design, give design.problem")
    headings = Headings(problem.tables, columns or {})
    if not problem.tables:
        raise Error(f"this problem has no data to read from {path}; see Problem's data=")
    return headings


def _blamed(path: Path, error: OSError | Error, remark: str = "") -> Error:
    if isinstance(error, OSError) and path.is_dir():
        return Error(f"{path} is a folder; give its files, as in {path / '*.csv'}")
    if isinstance(error, OSError):
        return Error(f"cannot read {path}: {error.strerror or error}")
    return Error(f"{path}: {error}{remark}".replace(f"{path}: {path}", str(path)))


def _read_archive(path: Path, headings: Headings) -> tuple[Arrays, list[str]]:
    with opened_archive(path, "arrays of numbers from numpy.savez") as archive:
        titles = list(archive)
        if not (places := headings.places(titles)):
            raise headings.none_among(titles, "arrays")
        if split := [name for name, found in places.items() if len(found) > 1]:
            raise Error(f"several arrays are named after {split[0]!r}; stack them")
        return {name: archive[titles[place]] for name, [place] in places.items()}, titles


def _origin(name: str, data: Arrays, titles: list[str]) -> str:
    if name not in data:
        return f"{name} unchanged"
    size = " x ".join(map(str, data[name].shape)) if data[name].size > 1 else data[name].item()
    source = "" if titles == [name] else f" from {', '.join(map(repr, titles))}"
    return f"{name}{source} ({size}{' values' * (data[name].size > 1)})"
