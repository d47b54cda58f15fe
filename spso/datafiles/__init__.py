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
    if not isinstance(problem, Problem):
        raise Error("read_data takes a path and a Problem; of a Design, give design.problem")
    path, headings, remark = as_path(path), Headings(problem.tables, columns or {}), ""
    if not problem.tables:
        raise Error(f"this problem has no data to read from {path}; see Problem's data=")
    try:
        if path.suffix.lower() == ".npz":
            data, titles = _read_archive(path, headings)
        else:
            sheet = Sheet(path, headings, decimal, skip)
            data, titles, remark = sheet.arrays, sheet.titles, sheet.remark
        headings.check_none_is_missed(titles)
        problem.chip_data(data)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from error
    except Error as error:
        raise Error(f"{path}: {error}{remark}".replace(f"{path}: {path}", str(path))) from error
    places = headings.places(titles)
    origins = (_origin(n, data, [titles[i] for i in places.get(n, ())]) for n in headings.tables)
    tell(", ".join(origins) + remark)
    return data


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
