"""Matches a file's columns to the names of a problem's data."""

import re
import unicodedata
from collections.abc import Mapping

from spso.program.tables import Table
from spso.support.errors import Error

_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\]|/\s*\S+)$")  # as in "t (s)", "t [s]" and "t / s"
_INDEX = re.compile(r"(.+?)[ _.\[(]*(\d+)[\])]?")  # as in "A[0]", "A_0" and "A0"


class Headings:
    """`columns` has the heading or number of each name that is not its own."""

    def __init__(self, tables: list[Table], columns: Mapping[str, str | int]) -> None:
        self.tables, self.columns = {table.name: table for table in tables}, columns
        if not isinstance(columns, Mapping) or columns.keys() - self.tables.keys():
            raise Error(f"columns must map some of {[*self.tables]} to headings or numbers")
        self.wanted = {name: str(columns.get(name, name)) for name in self.tables}
        self.by_number: dict[str, list[int]] = {}

    def take_numbers(self, width: int) -> None:
        """A number up to `width` is a column's, or a matrix's first. Others are headings."""
        for name, choice in list(self.wanted.items()):
            if choice.isdecimal() and 1 <= int(choice) <= width - self.tables[name].columns + 1:
                first = int(self.wanted.pop(name)) - 1
                self.by_number[name] = [*range(first, first + self.tables[name].columns)]

    def places(self, titles: list[str]) -> dict[str, list[int]]:
        """The columns of each name that has any. A title goes to the name that it is closest to."""
        found = dict(self.by_number)
        for form in str, _without_unit, _plain, lambda title: _plain(_without_unit(title)):
            taken = {place for places in found.values() for place in places}
            free = {i: form(title) for i, title in enumerate(titles) if i not in taken}
            for name, heading in self.wanted.items():
                heading = heading if form in (str, _without_unit) else _plain(heading)
                if same := [place for place, title in free.items() if title == heading]:
                    found.setdefault(name, same)
        for name in self.wanted:
            indexed, table = self._indexed(name, titles), self.tables[name]
            if len(indexed) > 1 and len(indexed) in (table.columns, table.values.size):
                found[name] = indexed
        return {name: found[name] for name in self.tables if name in found}

    def place_of(self, choice: str, titles: list[str]) -> int:
        """The column with this heading, or else this number, that names the instances."""
        for form in str, _plain, lambda title: _plain(_without_unit(title)):
            if (
                len(same := [i for i, title in enumerate(titles) if form(title) == form(choice)])
                > 1
            ):
                raise Error(f"several columns are named {choice!r}; give --each its number")
            if same:
                return same[0]
        if choice.isdecimal() and 1 <= int(choice) <= len(titles):
            return int(choice) - 1
        raise Error(f"no column is named {choice!r}, as --each says; it has {_some(titles)}")

    def _indexed(self, name: str, titles: list[str]) -> list[int]:
        """A matrix's columns, in order."""
        indices = {}
        for place, title in enumerate(titles):
            match = _INDEX.fullmatch(title) or _INDEX.fullmatch(_without_unit(title))
            is_own = match and _plain(match[1]) == _plain(self.wanted[name])
            if match and is_own and _without_unit(title) not in self.tables.keys() - {name}:
                indices[place] = int(match[2])
        return sorted(indices, key=indices.__getitem__)

    def check_none_is_missed(self, titles: list[str]) -> None:
        """A misspelt heading would pair new rows with the problem's old ones."""
        places = self.places(titles)
        used = {place for found in places.values() for place in found}
        unused = [title for place, title in enumerate(titles) if title and place not in used]
        lengths = {self.tables[name].rows for name in places} - {1}
        for name, table in self.tables.items():
            choice = self.columns.get(name)
            if name in self.by_number and choice in titles and titles[places[name][0]] != choice:
                raise Error(f"{choice} is both a heading and a column's number; --skip the header")
            if name not in places and choice is not None:
                raise Error(f"nothing is named {self.wanted[name]!r}; it has {_some(titles)}")
            if name not in places and unused and table.rows in lengths:
                raise Error(
                    f"nothing is named {name!r}, and {unused[0]!r} is not used; give "
                    f'--columns "{name}={unused[0]}" if they are the same, or else remove it'
                )

    def none_among(self, titles: list[str], kind: str) -> Error:
        has = f"its {kind} are {_some(titles)}" if titles else f"no line names its {kind}"
        advice = "give --columns NAME=HEADING or NAME=NUMBER"
        return Error(f"{has}, but the objective takes {', '.join(self.wanted.values())}; {advice}")


def _some(titles: list[str]) -> str:
    shown = [repr(title[:40]) for title in titles if title]
    return ", ".join(shown[:8] + ["..."] * (len(shown) > 8))


def _without_unit(title: str) -> str:
    return _UNIT.sub("", title)


def _plain(title: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", title).casefold()).strip()
