"""Numbers as spreadsheets write them, with either decimal mark and grouped thousands."""

import re

MARKS = {"point": ".", "comma": ","}
_SIGN = "[-+\N{MINUS SIGN}]"
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPING = {"point": f",{_SPACES}", "comma": f".{_SPACES}"}
_NUMBER = {
    name: re.compile(
        rf"{_SIGN}?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{_GROUPING[name]}]\d{{3}})+)"
        rf"([{mark}]\d*)?([eE]{_SIGN}?\d+|[dD]{_SIGN}\d+)?"  # Fortran writes 1.5D+03
    )
    for name, mark in MARKS.items()
}
_PLAIN = {m: str.maketrans(f"{MARKS[m]}dD\N{MINUS SIGN}", ".ee-", _GROUPING[m]) for m in MARKS}
_VALUE = re.compile(r"\W*\d(?!/)|(n/?a|nan|null|none|[+-]?inf\w*|#.+)$", re.I)


def number(cell: str, decimal: str) -> float | None:
    return float(cell.translate(_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(cell) else None


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def is_value(cell: str) -> bool:
    """Whether it is a measurement, even a mistyped or a missing one, and not a heading or unit."""
    return bool(_VALUE.match(cell))
