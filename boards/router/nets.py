"""The nets that our router takes, as the wires at their pins."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from spso.boards.placer import Placement
from spso.boards.placer.fabric import Fabric, Integers, Kind
from spso.boards.placer.packed import Cell, Pin
from spso.boards.placer.wiring import PinColumns
from spso.boards.router.chipdb import ChipDb
from spso.boards.router.graph import Exchange, Graph

_HARD = {"DP16KD": (Kind.RAM, "EBR"), "MULT18X18D": (Kind.MULTIPLIER, "MULT18")}
_OURS = {"TRELLIS_COMB", "TRELLIS_FF", "TRELLIS_RAMW", *_HARD}
_MOST_OWN_PIPS = 3
_EXCHANGES = {"LOGIC": Exchange.ANY, "CCU2": Exchange.IN_PAIRS}


class Nets(NamedTuple):
    """Net `n` has the pins from `starts[n]` up to `starts[n + 1]`."""

    starts: Integers
    sources: Integers  # by net
    pins: Integers
    exchanges: Integers  # by pin
    connections: Integers  # by pin: its place among those of the netlist


def is_ours(cell: Cell) -> bool:
    """Whether we route the connections that lead to it."""
    return cell["type"] in _OURS


def nets_of(placement: Placement, connections: Sequence[tuple[Pin, Pin]], chip: ChipDb) -> Nets:
    """They are in the order of their tiles, which suits a CPU's cache."""
    cells = placement.packed.cells

    def wire(pin: Pin) -> int:
        bel = placement.bel(pin.cell)
        return chip.pin_wire(bel, _wire_name(cells[pin.cell]["type"], bel, pin.port))

    sinks: dict[Pin, list[tuple[int, int, int]]] = defaultdict(list)
    for index, (source, sink) in enumerate(connections):
        if is_ours(cell := cells[sink.cell]):
            mode = cell["parameters"].get("MODE", "LOGIC") if cell["type"] == "TRELLIS_COMB" else ""
            sinks[source].append((wire(sink), _EXCHANGES.get(mode, Exchange.NONE), index))
    sources = sorted((wire(source), source) for source in sinks)
    starts = np.cumsum([0, *(len(sinks[each]) for _, each in sources)], dtype=np.int32)
    columns = np.array([sink for _, each in sources for sink in sinks[each]], np.int32).T.copy()
    return Nets(starts, np.array([found for found, _ in sources], np.int32), *columns)


def pin_columns(chip: ChipDb, graph: Graph, fabric: Fabric) -> PinColumns:
    """Found by following each pin's own wires to the switch that many can reach."""
    found: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for cell, (kind, suffix) in _HARD.items():
        sites = {
            bel.rpartition("/")[2]: bel for bel in map(fabric.bels.get, fabric.slots(kind)) if bel
        }
        for site, bel in sites.items():
            for name, wire in chip.pin_wires(bel).items():
                while 0 < graph.starts[2 * wire + 2] - graph.starts[2 * wire] <= _MOST_OWN_PIPS:
                    wire = graph.edges[graph.starts[2 * wire]]["wire"]
                port = name.removeprefix("J").removesuffix(f"_{suffix}")
                found[cell, port][site] = int(graph.x[wire]) - chip.tile_of(bel) % chip.width
    return found


def _wire_name(kind: str, bel: str, port: str) -> str:
    if kind in _HARD:
        return f"J{port}_{_HARD[kind][1]}"
    if kind == "EHXPLLL":
        return f"J{port}_PLL"
    if kind == "TRELLIS_IO":
        return f"JPADDI{bel[-1]}_PIO"
    return _in_slice(bel.rpartition("SLICE")[2], port)


@cache
def _in_slice(site: str, port: str) -> str:
    return f"{_slice_wire(port, site[0], int(site.endswith('1')))}_SLICE"


def _slice_wire(port: str, letter: str, half: int) -> str:
    number = "ABCD".index(letter)
    match port, half:
        case "CE" | "LSR" | "WRE", _:
            return f"{port}{number}"
        case ("FCO", 0) | ("FCI", 1):
            return f"FCI{letter}1"
        case "FCI" | "FCO", _:
            return port if (port, letter) in (("FCI", "A"), ("FCO", "D")) else f"{port}{letter}"
        case "WD", _:
            return f"WD{half}{letter}"
    if port.startswith("W"):  # between a LUT RAM and its write port
        return f"{port}{letter}"
    if port[-1].isdigit():  # the write port takes the inputs of its slice's two LUTs
        port, half = port[0], int(port[1])
    return f"{port}{2 * number + half}"
