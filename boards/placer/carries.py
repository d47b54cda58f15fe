"""Trims the ends of carry chains.

nextpnr gives every chain a slice to bring a carry in, even a constant, and one to bring it out,
even if nothing reads it. Those are 4% of a design.
"""

from collections.abc import Iterator
from typing import Any

from spso.boards.placer.packed import Packed

_ADDED = "$nextpnr_CCU2C_"  # begins the names of those slices' LUTs
_CONSTANTS = {"$PACKER_GND": 0, "$PACKER_VCC": 1}
_INPUTS = "ABCD"


def trim_carries(packed: Packed) -> Packed:
    cells = dict(packed.cells)
    read = {source for source, _ in packed.connections()}
    for chain in (chain for chain in packed.chains() if len(chain) > 1):
        if chain[-2].startswith(_ADDED) and not any((lut, "F") in read for lut in chain[-2:]):
            del cells[chain[-2]], cells[chain[-1]]
        feed = packed.driver(chain[0], "A")
        if chain[0].startswith(_ADDED) and feed and feed.cell in _CONSTANTS:
            first = chain[2]
            if not (packed.net(first, "C") or packed.net(first, "D")):
                del cells[chain[0]], cells[chain[1]]
                cells[first], total = _without_carry_in(cells[first], _CONSTANTS[feed.cell])
                if (first, "F") in read:
                    cells[f"{first}$SUM"] = total
    return Packed(packed.module | {"cells": cells})


def _without_carry_in(cell: dict[str, Any], carry: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """A chain's first LUT as two: one that makes its carry out, and a plain one for its sum.

    Where its table has a 1 it passes the carry on; elsewhere it gives the entry for C = D = 0.
    """
    ports, table = cell["connections"], int(cell["parameters"]["INITVAL"], 2)
    tied_high = sum(1 << bit for bit, port in enumerate(_INPUTS) if not ports[port])
    rows = [row | tied_high for row in range(16)]
    carries = (carry if table >> row & 1 else table >> (row & 3) & 1 for row in rows[:4])
    sums = (table >> row & 1 ^ carry for row in rows)
    maker = {
        "parameters": cell["parameters"] | {"INITVAL": _table(carries)},
        "connections": ports | {"FCI": [], "F": []},
    }
    total = {
        "parameters": {"INITVAL": _table(sums)},
        "attributes": {},
        "connections": {port: ports[port] for port in (*_INPUTS, "F")},
    }
    return cell | maker, cell | total


def _table(entries: Iterator[int]) -> str:
    return f"{sum(entry << row for row, entry in enumerate(entries)):016b}"
