"""A table in a text file, as spreadsheets and instruments save it."""

import copy
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np

from spso.datafiles.headings import Headings
from spso.datafiles.numerals import MARKS, is_number, is_value, number
from spso.spec import limits
from spso.support.errors import Error

_MOST_BYTES = 2**27
_PREAMBLE = 500  # lines above the table, at most
_COMMENT = re.compile(r"\s*(%|//|#(?![A-Z/0]+[!?]|N/A|#+[,;\t]))")  # not a cell like #DIV/0!
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|avg|median|min|max|std\w*):?", re.I)


class _Row(NamedTuple):
    number: int  # in the file, from 1
    cells: list[str]

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


class Sheet:
    """The header is the line that names the most of the data. Without one, the titles are the
    columns' numbers, and the first row is the first with numbers where the last has them.

    With `each`, the heading or number of a column, it holds the rows of several instances.
    """

    def __init__(
        self,
        path: Path,
        headings: Headings,
        decimal: str | None,
        skip: int,
        each: str | None = None,
    ) -> None:
        if decimal not in (None, *MARKS):
            raise Error(f"decimal is point or comma, not {decimal!r}")
        lines = [line * (index >= skip) for index, line in enumerate(_lines(path))]
        if not (filled := [i for i, line in enumerate(lines) if re.search(r"\w", line)]):
            raise Error("it is empty")
        last = lines[next((i for i in filled[::-1] if not _COMMENT.match(lines[i])), filled[-1])]
        last = re.sub(r"(?<=\d),(?=\d)", ".", last) if decimal == "comma" else last
        self.delimiter, cells = max(_splits(last), key=lambda s: sum(map(is_number, s[1])))
        self.titles = [str(place) * is_number(cell) for place, cell in enumerate(cells, 1)]
        self.headings, self.remark = headings, ""
        headings.take_numbers(len(cells))
        header = self._find_header(lines, filled[:_PREAMBLE])
        self.places = headings.places(self.titles)
        self.used = sorted({place for places in self.places.values() for place in places})

        body = ("" if self._is_comment(line) else line for line in lines[header:])
        most = limits.ROWS if each is None else len(lines)
        rows = [*islice(_rows(body, self.delimiter, header + 1), most + _PREAMBLE + 1)]
        numeric = {*self.used, *(p for p, cell in enumerate(cells) if is_number(cell))}
        if not header:
            rows = rows[self._first_row(rows, set(self.used) if skip else numeric) :]
        elif rows and not any(is_value(rows[0].cell(place)) for place in numeric):
            self.remark = f"; row {rows.pop(0).number} is taken for units"
        if len(rows) > most:
            raise Error(f"it has more than {limits.ROWS:,} rows; thin or average them")
        self.rows, top = rows, header or rows[0].number
        # Where blanks line the columns up, a row of another length is shifted.
        is_tabbed = self.delimiter == "\t" and any("\t\t" in line for line in lines[top - 1 :])
        self._check_rows(bool(header), is_tabbed or self.delimiter == " ")
        self.decimal = decimal or self._decimal()
        self._key = None if each is None else headings.place_of(each, self.titles)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: self._shaped(name, self._matrix(name)) for name in self.places}

    def instances(self) -> dict[str, Sheet]:
        """A sheet for each value in the column `each`, in the order of their first rows."""
        assert self._key is not None
        sheets: dict[str, Sheet] = {}
        for row in self.rows:
            if not (name := row.cell(self._key)):
                where = self._where(row, self._key)
                raise Error(f"{where} is empty; write the instance's name on every row")
            if name not in sheets:
                sheets[name] = copy.copy(self)
                sheets[name].rows = []
            sheets[name].rows.append(row)
        if not sheets:
            raise Error("there are no rows below its header")
        return sheets

    def _find_header(self, lines: list[str], candidates: list[int]) -> int:
        """Its row's number, or 0. A row of numbers is never a header."""
        best, header, seen = (len(self.headings.by_number), True), 0, {}
        for rank, index in enumerate(candidates, 1):
            mark = _COMMENT.match(lines[index])  # numpy.savetxt writes its header as a comment
            for delimiter, cells in _splits(lines[index][mark.end() if mark else 0 :]):
                if all(map(is_value, filter(None, cells))):
                    continue
                cells = _spaced_headings(cells) if delimiter == " " else cells
                seen.setdefault(len(cells), cells)
                places = [found[0] for found in self.headings.places(cells).values()]
                below = _rows((lines[i] for i in candidates[rank : rank + 2]), delimiter)
                merit = len(places), any(all(is_number(r.cell(p)) for p in places) for r in below)
                if merit > best and max(places) < len(cells):
                    best, header, self.delimiter, self.titles = merit, index + 1, delimiter, cells
        if not best[0]:
            raise self.headings.none_among(seen.get(len(self.titles), []), "columns")
        return header

    def _is_comment(self, line: str) -> bool:
        """A row whose label begins like a comment is still a row."""
        if not (mark := _COMMENT.match(line)) or 0 in self.used:
            return bool(mark)
        row = next(_rows([line], self.delimiter))
        enough = all if line[mark.end() :][:1] == " " else any
        return not enough(is_value(row.cell(place)) for place in self.used)

    def _first_row(self, rows: list[_Row], numeric: set[int]) -> int:
        for index, row in enumerate(rows[:_PREAMBLE]):
            if all(is_number(row.cell(p)) for p in (*self.used, *filter(row.cell, numeric))):
                if index and any(is_value(rows[index - 1].cell(place)) for place in numeric):
                    above = rows[index - 1].number
                    raise Error(
                        f"row {above} is only partly numbers; correct it, or --skip {above}"
                    )
                return index
        raise Error(f"no row has numbers in columns {', '.join(str(p + 1) for p in self.used)}")

    def _check_rows(self, has_header: bool, is_aligned: bool) -> None:
        width = len(self.titles)
        has_labels = not any(is_number(row.cells[0]) for row in self.rows[:_PREAMBLE])
        for row, cells in self.rows:
            if any("\n" in cell and cell.count(self.delimiter) >= width - 1 for cell in cells):
                raise Error(f"row {row} opens a quotation that swallows later rows")
            if (has_header and any(cells[width:])) or (is_aligned and len(cells) != width):
                raise Error(
                    f"row {row} has {len(cells)} cells, but the header has {width}; write headings "
                    "without spaces, one tab between cells, and semicolons with decimal commas"
                )
            if _SUMMARY.fullmatch(label := next(filter(None, cells))):
                raise Error(f"row {row} is a summary ({label!r}), not a measurement; remove it")
            if 0 not in self.used and _COMMENT.match(cells[0]) and (" " in label or not has_labels):
                raise Error(f"row {row} may be a comment or data; remove it, or its {label[0]}")

    def _decimal(self) -> str:
        """The mark with which the most cells are numbers, unless the other gives other numbers."""
        cells = [row.cell(place) for row in self.rows for place in self.used]
        if self.delimiter != ";" and "," not in "".join(cells):
            return "point"
        point, comma = ([number(cell, mark) for cell in cells] for mark in MARKS)
        if point.count(None) != comma.count(None):
            return "point" if point.count(None) < comma.count(None) else "comma"
        for cell, one, other in zip(cells, point, comma, strict=True):
            if one != other and None not in (one, other):
                raise Error(f"{cell!r} may be {one:g} or {other:g}; give --decimal point or comma")
        return "point"

    def _matrix(self, name: str) -> np.ndarray:
        places, rows, decimal = self.places[name], self.rows[:], self.decimal
        while rows and not any(map(rows[-1].cell, places)):
            rows.pop()
        if not rows:
            raise Error(f"there are no numbers below {self.titles[places[0]]!r}")
        if len(rows) < len(self.rows) and self.headings.tables[name].rows > 1:
            self.remark += f"; {self._where(self.rows[len(rows)], places[0])} is empty"
        matrix = np.array([[number(r.cell(p), decimal) for r in rows] for p in places], float).T
        for index, column in np.argwhere(np.isnan(matrix)):
            cell = rows[index].cell(place := places[column])
            fault = f"{cell[:40]!r}, not a number with a decimal {decimal}" if cell else "empty"
            raise Error(f"{self._where(rows[index], place)} is {fault}; correct or remove it")
        return matrix

    def _shaped(self, name: str, matrix: np.ndarray) -> np.ndarray:
        table, (rows, columns) = self.headings.tables[name], matrix.shape
        titles = [self.titles[place] for place in self.places[name]]
        is_one_row = columns == table.values.size and (columns == 1 or len(set(titles)) > 1)
        if is_one_row and (rows == 1 or table.rows == 1):
            if (matrix != matrix[0]).any():
                raise Error(f"{name!r} takes one row, but {titles[0]!r} has several values")
            return matrix[0].reshape(table.values.shape)
        if columns != table.columns:
            advice = f"name them {name}[0] to {name}[{table.columns - 1}]"
            raise Error(
                f"{name!r} cannot be read, since it matches {str(titles)[1:-1]}; "
                f"{advice if table.columns > 1 else 'keep one'}, or give --columns {name}=NUMBER"
            )
        others = np.delete(table.values.shape, table.axis)
        return np.moveaxis(matrix.reshape(rows, *others), 0, table.axis)

    def _where(self, row: _Row, place: int) -> str:
        return f"row {row.number}, column {place + 1} ({self.titles[place]})"


def _lines(path: Path) -> list[str]:
    with path.open("rb") as file:  # once, since it may be a pipe
        raw = file.read(_MOST_BYTES + 1)
    if len(raw) > _MOST_BYTES:
        raise Error(f"it is larger than {_MOST_BYTES >> 20} MB")
    text = io.TextIOWrapper(io.BytesIO(raw), chardet.detect(raw)["encoding"], errors="replace")
    lines = re.sub(r"\n\0+\Z", "", text.read()).split("\n")  # loggers pad their files
    if hole := next((row for row, line in enumerate(lines, 1) if "\0" in line), None):
        raise Error(f"row {hole} holds zero bytes: it is damaged, or is neither CSV nor .npz")
    return lines


def _rows(lines: Iterable[str], delimiter: str, first: int = 1) -> Iterator[_Row]:
    lines = (line.strip(" ") + "\n" for line in lines)
    reader, row = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield _Row(row, cells)
            row = first + reader.line_num
    except csv.Error as error:
        raise Error(f"row {row} is not CSV: {error}") from error


def _splits(line: str) -> list[tuple[str, list[str]]]:
    """The cells of a line by each delimiter in it, the likeliest first."""
    delimiters = [mark for mark in "\t;|," if mark in line] or [" "]
    return [(mark, row.cells) for mark in delimiters for row in _rows([line], mark)]


def _spaced_headings(words: list[str]) -> list[str]:
    """Between spaces, a unit belongs to the word before it, and a label like "Data:" to none."""
    text = "\n".join(words[words[0].endswith(":") and not words[-1].endswith(":") :])
    return re.sub(r"\n(\(.*\)|\[.*\])$", r" \1", text, flags=re.M).split("\n")
