"""Matches a file's headings to the names of a problem's data."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from spso.support.errors import Error
from spso.tracing.tables import Table

_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\]|/\s*\S+)$")  # as in "t (s)", "t [s]" and "t / s"
_INDEX = re.compile(r"(.+?)[ _.\[(]*(\d+)[\])]?")  # as in "A[0]", "A_0" and "A0"
_MOST_SHOWN = 8


class Headings:
    """`columns` has the heading of each name that is not its own."""

    def __init__(self, tables: Mapping[str, Table], columns: Mapping[str, str]) -> None:
        if unknown := columns.keys() - tables.keys():
            raise Error(f"the problem has no data {min(unknown)!r}; it has {', '.join(tables)}")
        self.tables, self.columns = tables, columns
        self.wanted = {name: columns.get(name, name) for name in tables}

    def are_mentioned(self, line: str) -> bool:
        """A quick test of whether a line could be the header."""
        line = _plain(line)
        words = (re.escape(_plain(heading)) for heading in self.wanted.values())
        return any(re.search(rf"(?<![a-z]){word}(?![a-z])", line) for word in words)

    def places(self, titles: Sequence[str]) -> dict[str, list[int]]:
        """The titles of each name that has any. A title goes to the name that it is closest to."""
        titles = [title.strip() for title in titles]
        found: dict[str, list[int]] = {}
        for form in str, _without_unit, _plain, lambda title: _plain(_without_unit(title)):
            taken = {place for places in found.values() for place in places}
            free = {i: form(title) for i, title in enumerate(titles) if i not in taken}
            for name, heading in self.wanted.items():
                heading = heading if form in (str, _without_unit) else _plain(heading)
                same = [place for place, title in free.items() if title == heading]
                if name not in found and same:
                    found[name] = same
        for name, table in self.tables.items():
            numbered = self._numbered(name, titles)
            if len(numbered) > 1 and len(numbered) in (table.columns, table.values.size):
                found[name] = numbered
        return {name: found[name] for name in self.tables if name in found}

    def _numbered(self, name: str, titles: Sequence[str]) -> list[int]:
        """The columns of a matrix, in the order of their numbers."""
        numbers = {}
        for place, title in enumerate(titles):
            match = _INDEX.fullmatch(title) or _INDEX.fullmatch(_without_unit(title))
            is_own = match and _plain(match[1]) == _plain(self.wanted[name])
            if match and is_own and _without_unit(title) not in self.tables.keys() - {name}:
                numbers[place] = int(match[2])
        return sorted(numbers, key=numbers.__getitem__)

    def unused(self, titles: Sequence[str]) -> list[str]:
        """The titles of no name. A heading that `columns` asked for must be among the others."""
        places = self.places(titles)
        if absent := self.columns.keys() - places.keys():
            raise Error(f"nothing is named {self.columns[min(absent)]!r}; it has {_some(titles)}")
        used = {place for found in places.values() for place in found}
        return [title for place, title in enumerate(titles) if title and place not in used]

    def none_among(self, titles: Sequence[str], kind: str) -> Error:
        names = ", ".join(self.wanted.values())
        if not any(titles):
            return Error(f"it has no {kind} named {names}")
        pairs = ",".join(f"{name}=HEADING" for name in list(self.tables)[:_MOST_SHOWN])
        return Error(
            f"its {kind} are {_some(titles)}, but the objective takes {names}; "
            f"rename them, or give --columns {pairs}"
        )


def _some(titles: Sequence[str]) -> str:
    shown = [repr(title[:40]) for title in titles if title]
    return ", ".join(shown[:_MOST_SHOWN] + ["..."] * (len(shown) > _MOST_SHOWN))


def _without_unit(title: str) -> str:
    return _UNIT.sub("", title)


def _plain(title: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", title).casefold()).strip()
