"""A table, for the terminal and for a spreadsheet."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from spso.support.files import StrPath
from spso.support.outputs import writing

# What a spreadsheet would take for a formula, a number or a date.
_NOT_PLAIN_TEXT = re.compile(r"[\s=+\-@]|\d[\d\s.,:/eE+\-%]*$")


@dataclass(frozen=True)
class Table:
    """Rows of text, Python numbers, and None for an empty cell."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def records(self) -> list[dict[str, Any]]:
        """The rows by column name, as `pandas.DataFrame` takes them."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def save(self, path: StrPath) -> None:
        """Writes CSV. An apostrophe leads any text that a spreadsheet would otherwise interpret."""
        with writing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(map(_guarded, row) for row in (self.columns, *self.rows))

    def __str__(self) -> str:
        """Never squeezed to a terminal's width, which would cut digits off."""
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name, *cells in zip(self.columns, *self.rows, strict=True):
            is_text = all(isinstance(cell, str) for cell in cells)
            table.add_column(Text(name), justify="left" if is_text else "right")
        for row in self.rows:
            table.add_row(*(Text(_shown(cell)) for cell in row))
        console = Console(width=1 << 16, color_system=None, force_jupyter=False)
        with console.capture() as capture:
            console.print(table)
        return "\n".join([self.title, *map(str.rstrip, capture.get().splitlines())])


def _guarded(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _NOT_PLAIN_TEXT.match(cell) else cell


def _shown(cell: Any) -> str:
    return "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
