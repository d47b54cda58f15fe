"""A table of measurements in a text file, as spreadsheets and instruments save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np
from clevercsv import Detector
from numpy.typing import NDArray

from spso.datafiles.headings import Headings
from spso.datafiles.numerals import MARKS, number
from spso.spec import limits
from spso.support.errors import Error
from spso.tracing.tables import Table

LARGEST_FILE = 2**27  # bytes
_PREAMBLE, _SAMPLE = 500, 12  # lines: above the header at most, and to learn the dialect from
_COMMENT = re.compile(r"\s*(%|//|#(?![A-Z/0]+[!?]|N/A|#+[,;\t]))")  # not a cell like #DIV/0!
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|avg|median|min|max|std\w*):?", re.I)
_GAP = re.compile(r"n/?a|nan|null|none|[+-]?inf\w*|#.+", re.I)


class _Row(NamedTuple):
    number: int  # in the file, from 1
    cells: list[str]

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


class _Block:
    """The rows from one line of a file on, in the dialect of the first few."""

    def __init__(self, lines: list[str], start: int) -> None:
        self.lines, self.start = lines, start
        self.first = _COMMENT.sub("", lines[start], 1) if _COMMENT.match(lines[start]) else None
        sample = [line.strip(" \n") for line in self._lines(start + 4 * _SAMPLE) if line.strip()]
        present = [mark for mark in ",;\t|" if mark in sample[0]] or [" "]
        dialect = Detector().detect("\n".join(sample[:_SAMPLE]), delimiters=present)
        self.delimiter = (
            dialect and dialect.delimiter in present and dialect.delimiter
        ) or present[0]

    def _lines(self, end: int | None = None) -> Iterator[str]:
        yield self.first or self.lines[self.start]  # numpy.savetxt writes its header as a comment
        for line in islice(self.lines, self.start + 1, end):
            yield "\n" if _COMMENT.match(line) else line

    def __iter__(self) -> Iterator[_Row]:
        """Those that are not blank."""
        lines = (line.strip(" \n") + "\n" for line in self._lines())
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        first = self.start + 1
        try:
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]):
                    is_spaced_header = self.delimiter == " " and first == self.start + 1
                    yield _Row(first, _headings(cells) if is_spaced_header else cells)
                first = self.start + reader.line_num + 1
        except csv.Error as error:
            raise Error(f"row {first} is not CSV: {error}") from error


class Sheet:
    """The header is the line that names the most of the data. What is above it is skipped."""

    def __init__(self, path: Path, headings: Headings, decimal: str | None) -> None:
        if decimal is not None and decimal not in MARKS:
            raise Error(f"decimal is {' or '.join(MARKS)}, not {decimal!r}")
        self.headings = headings
        block = self._find_header(_lines(path))
        header, *self.rows = islice(block, limits.ROWS + 3)
        self.titles, self.delimiter = header.cells, block.delimiter
        self.places = headings.places(self.titles)
        self.used = sorted(place for places in self.places.values() for place in places)
        if len(self.rows) > limits.ROWS + 1:
            raise Error(f"it has more than {limits.ROWS:,} rows; thin or average them")
        # Instruments put a row of units below the header.
        self.units = (
            self.rows.pop(0) if self.rows and all(map(_is_unit, self.rows[0].cells)) else None
        )
        for row in self.rows:
            self._check(row)
        self.decimal = decimal or self._decimal()

    def _find_header(self, lines: list[str]) -> _Block:
        def merit(block: _Block) -> tuple[int, bool]:
            header, *below = [*islice(block, 3)] or [_Row(0, [])]
            places = self.headings.places(header.cells).values()
            return len(places), any(all(_is_number(r.cell(p[0])) for p in places) for r in below)

        starts = [i for i, line in enumerate(lines[:_PREAMBLE]) if re.search(r"\w", line)]
        blocks = [_Block(lines, i) for i in starts if self.headings.are_mentioned(lines[i])]
        if blocks and merit(best := max(blocks, key=merit))[0]:
            return best
        if not starts:
            raise Error("it is empty")
        # For the message, the header is the last line of words above the numbers.
        is_data = [bool(re.match(r"[\W\d]*\d[\W\deE]*$", lines[i])) for i in starts]
        if True not in is_data[1:] or is_data[0]:
            names = ",".join(self.headings.wanted.values())
            raise Error(f"no line names its columns; above the numbers, add one like {names}")
        header = next(iter(_Block(lines, starts[is_data.index(True) - 1])))
        raise self.headings.none_among(header.cells, "columns")

    def _check(self, row: _Row) -> None:
        width = len(self.titles)
        if any("\n" in cell and cell.count(self.delimiter) >= width - 1 for cell in row.cells):
            raise Error(f"row {row.number} opens a quotation that swallows later rows; close it")
        if any(row.cells[width:]) or (self.delimiter == " " and len(row.cells) != width):
            advice = "separate them with semicolons, and use the same number in every row"
            if self.delimiter == " ":
                advice = "fill every cell, and write headings without spaces or in quotes"
            if self.delimiter == ",":
                advice = "if the numbers have decimal commas, save it with semicolons between them"
            raise Error(
                f"row {row.number} has {len(row.cells)} cells, but the header has {width}; {advice}"
            )
        if _SUMMARY.fullmatch(label := next(filter(None, row.cells))):
            raise Error(f"row {row.number} is a summary ({label!r}), not a measurement; remove it")

    def _decimal(self) -> str:
        """The mark with which the most cells are numbers, unless the other gives other numbers."""
        cells = [(row, place) for row in self.rows for place in self.used]
        readings = {mark: [number(row.cell(p), mark) for row, p in cells] for mark in MARKS}
        point, comma = readings.values()
        if point.count(None) != comma.count(None):
            return min(MARKS, key=lambda mark: readings[mark].count(None))
        for (row, place), one, other in zip(cells, point, comma, strict=True):
            is_in_doubt = self.delimiter == ";" or "," in row.cell(place)
            if is_in_doubt and one is not None and other is not None and one != other:
                raise Error(
                    f"{self._where(row, place)} is {row.cell(place)!r}, which may be {one:g} or "
                    f"{other:g}; give --decimal point or --decimal comma"
                )
        return "point"

    def arrays(self) -> dict[str, NDArray[np.float64]]:
        tables = self.headings.tables
        return {name: self._shaped(tables[name], self._matrix(name)) for name in self.places}

    def _matrix(self, name: str) -> NDArray[np.float64]:
        """Its columns, down to the last cell in them or in those that are combined with them."""
        tables, places = self.headings.tables, self.places[name]
        mates = [
            place
            for other, found in self.places.items()
            if _length(tables[other]) == _length(tables[name])
            for place in found
        ]
        filled = [i for i, row in enumerate(self.rows) if any(map(row.cell, mates))]
        if not filled:
            raise Error(f"there are no numbers below {self.titles[places[0]]!r}")
        rows = self.rows[: filled[-1] + 1]
        return np.array([[self._value(row, place) for place in places] for row in rows])

    def _value(self, row: _Row, place: int) -> float:
        cell = row.cell(place)
        if (value := number(cell, self.decimal)) is not None:
            return value
        fault = f"is {cell[:40]!r}, not a number" if cell else "is empty"
        if _is_number(cell):
            fault = f"is {cell!r}, but the file's decimal mark is a {self.decimal}"
        raise Error(f"{self._where(row, place)} {fault}; correct it, or remove the row")

    def _shaped(self, table: Table, matrix: NDArray[np.float64]) -> NDArray[np.float64]:
        rows, columns = matrix.shape
        titles = [self.titles[place] for place in self.places[table.name]]
        is_one_row = columns == table.values.size and (columns == 1 or len(set(titles)) > 1)
        if is_one_row and (rows == 1 or table.rows == 1):
            if (matrix != matrix[0]).any():
                raise Error(f"{table.name!r} takes one row, but {titles[0]!r} has several values")
            return matrix[0].reshape(table.values.shape)
        if columns != table.columns:
            advice = f"name them {table.name}[0] to {table.name}[{table.columns - 1}]"
            raise Error(
                f"{table.name!r} takes {table.columns} of the columns, but it matches "
                f"{', '.join(map(repr, titles))}; {advice if table.columns > 1 else 'keep one'}"
            )
        others = np.delete(table.values.shape, table.axis)
        return np.moveaxis(matrix.reshape(rows, *others), 0, table.axis)

    def _where(self, row: _Row, place: int) -> str:
        return f"row {row.number}, column {place + 1} ({self.titles[place]})"


def _lines(path: Path) -> list[str]:
    with path.open("rb") as file:  # once, since it may be a pipe
        raw = file.read(LARGEST_FILE + 1)
    if len(raw) > LARGEST_FILE:
        raise Error(f"it is larger than {LARGEST_FILE >> 20} MB; keep the columns that are used")
    text = io.TextIOWrapper(io.BytesIO(raw), chardet.detect(raw)["encoding"], errors="replace")
    return [line.replace("\0", "") for line in text]  # loggers pad with them


def _headings(words: list[str]) -> list[str]:
    """Between spaces, a unit belongs to the word before it, and a label like "Data:" to none."""
    if words[0].endswith(":") and not words[-1].endswith(":"):
        words = words[1:]
    headings = words[:1]
    for word in words[1:]:
        if re.fullmatch(r"\(.*\)|\[.*\]", word):
            headings[-1] += f" {word}"
        else:
            headings.append(word)
    return headings


def _length(table: Table) -> object:
    """The same for tables that are combined row by row."""
    return (table.field and table.field.rows) or table.name


def _is_number(cell: str) -> bool:
    return any(number(cell, mark) is not None for mark in MARKS)


def _is_unit(cell: str) -> bool:
    return not _GAP.fullmatch(cell) and not re.match(r"\W*\d(?!/)", cell)
