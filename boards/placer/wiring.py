"""The wires between cells, and how much each one's length matters to the clock.

Delays are in nanoseconds, and are listed for speed grade 6. They only steer the placer and the
router: the result is timed from nextpnr's figures.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from spso.boards.placer.blocks import Blocks
from spso.boards.placer.fabric import Fabric, Integers, Reals
from spso.boards.placer.packed import Cell, Packed, Pin

_CLOCK_TO_OUTPUT = {"TRELLIS_FF": 0.53, "DP16KD": 5.83}
_SETUP = {"LSR": 0.42, "WRE": 0.39}
_RAM_SETUP, _MULTIPLIER = 0.25, 3.93
_LUT, _LUT_TO_CARRY, _CARRY_TO_SUM = 0.24, 0.45, 0.44
_CARRY = 0.036  # of a LUT, which is half a slice
# A wire takes time to leave a cell and to enter one, or less if it stays within a block.
_LEAVING = {"TRELLIS_FF": 0.12, "DP16KD": 0.32, "MULT18X18D": 0.32}
_ENTERING, _ENTERING_BY_TYPE = 0.38, {"CCU2": 0.6, "DP16KD": 0.68, "MULT18X18D": 0.62}
_PER_LOAD, _MOST_LOADS = 0.04, 6  # A net's other sinks slow its first wires.
_DIRECT = {"DI": 0.12} | dict.fromkeys(("FCI", "WD", "WAD0", "WAD1", "WAD2", "WAD3"), 0.0)

_LONG = 0.98  # the wires at this quantile of the paths' delays have an urgency of 1
_SOFTNESS = 0.4  # and a path that is this much longer has e times as much,
_MOST_URGENT = 3  # up to e to this power
MEMORY = 0.9  # without it, paths would take turns at being the longest

# By a cell's type and port, and by its site's name: the columns from there to the pin's switch.
type PinColumns = Mapping[tuple[str, str], Mapping[str, int]]


class _Pace(NamedTuple):
    """A speed grade's delays, as shares of grade 6's."""

    logic: float
    multipliers: float
    rams: float
    wires: float

    def of(self, cell: Cell) -> float:
        return {"MULT18X18D": self.multipliers, "DP16KD": self.rams}.get(cell["type"], self.logic)


# From nextpnr's database, but that a 5G chip's RAMs are timed as grade 8's.
_PACES = {
    "6": _Pace(1, 1, 1, 1),
    "7": _Pace(0.88, 0.89, 0.87, 0.89),
    "8": _Pace(0.76, 0.78, 0.73, 0.79),
    "5G": _Pace(0.6, 0.65, 0.73, 0.72),
}


class Wiring:
    """A wire runs from a `source` cell to a `sink` cell, so a net has one for each of its sinks.

    A placement costs `share * length + urgency * delay`, summed over the `outer` wires, which join
    two blocks.
    """

    def __init__(
        self, packed: Packed, names: Sequence[str], blocks: Blocks, columns: PinColumns
    ) -> None:
        number = {name: index for index, name in enumerate(names)}
        wires, self._pace = list(packed.connections()), _PACES[packed.grade]
        self.source, self.sink = np.array(
            [(number[source.cell], number[sink.cell]) for source, sink in wires], np.int32
        ).T.copy()
        self.outer = np.flatnonzero(blocks.block[self.source] != blocks.block[self.sink])
        # The sinks of a net share much of their way.
        fanouts = Counter(source for source, _ in wires)
        self.share = np.array([fanouts[source] for source, _ in wires], np.float32) ** -0.5
        self.urgency = np.zeros(len(wires), np.float32)
        self._routed = np.array([sink.port not in _DIRECT for _, sink in wires])
        loads = np.minimum([fanouts[source] - 1 for source, _ in wires], _MOST_LOADS)
        self._least = np.array([_least_delay(packed, *wire) for wire in wires])
        self._least = self._pace.wires * (self._least + _PER_LOAD * loads * self._routed)

        # A RAM's or a multiplier's pins lie in several columns, and in others at each kind of site.
        self.skew = np.zeros((len(wires), 2), np.float32)  # from the sink's cell to the source's
        self._hard_pins = [
            (wire, sign, number[pin.cell], by_site)
            for wire, ends in enumerate(wires)
            for pin, sign in zip(ends, (1, -1), strict=True)
            if (by_site := columns.get((packed.cells[pin.cell]["type"], pin.port)))
        ]
        for wire, sign, _, by_site in self._hard_pins:
            self.skew[wire, 0] += sign * sum(by_site.values()) / len(by_site)

        # Each cell has two nodes, its output and its carry; all paths end at one more.
        self._launch = np.full(2 * len(names) + 1, -np.inf, np.float32)
        cells = [packed.cells[name] for name in names]
        paces = np.array([self._pace.of(cell) for cell in cells])
        self._launch[:-1:2] = paces * [_CLOCK_TO_OUTPUT.get(c["type"], -np.inf) for c in cells]
        arcs = [
            (2 * number[source.cell] + (source.port == "FCO"), head, wire, delay)
            for wire, (source, sink) in enumerate(wires)
            for head, delay in _arcs(packed, sink, 2 * number[sink.cell])
        ]
        tails = defaultdict(list)
        for tail, head, _, _ in arcs:
            tails[head].append(tail)
        rank = {node: index for index, node in enumerate(TopologicalSorter(tails).static_order())}
        arcs.sort(key=lambda arc: rank[arc[0]])
        self._arcs = np.array([arc[:3] for arc in arcs], np.int32)
        self._logic = np.array([paces[self.sink[wire]] * ns for *_, wire, ns in arcs], np.float32)

    def lengths(self, places: Reals) -> Reals:
        return np.abs(places[self.source] - places[self.sink] + self.skew).sum(axis=1)

    def seat_pins(self, slots: Integers, fabric: Fabric) -> None:
        """Makes `skew` that of the sites which the cells now have."""
        self.skew[:] = 0
        for wire, sign, cell, by_site in self._hard_pins:
            self.skew[wire, 0] += sign * by_site[fabric.bels[slots[cell]].rpartition("/")[2]]

    def urgency_by_cell(self) -> Reals:
        cells = len(self._launch) // 2
        ends = np.concatenate([self.source, self.sink])
        return np.bincount(ends, np.tile(self.urgency, 2), cells).astype(np.float32)

    def span_delay(self, tiles: Any) -> Any:
        """What that many rows plus columns add, fitted to nextpnr's routes of urgent wires."""
        return self._pace.wires * (0.2 * np.sqrt(tiles) + 0.033 * tiles)

    def delays(self, places: Reals) -> Reals:
        """What the wires of a placement are likely to take."""
        spans = self.span_delay(self.lengths(places))
        return (self._least + spans * self._routed).astype(np.float32)

    def paths(self, delays: Reals) -> Reals:
        """The delay of the longest path through each wire."""
        return _longest_paths(self._launch, self._arcs, self._logic, delays)

    def retime(self, places: Reals, memory: float = MEMORY) -> Reals:
        """Shifts `urgency` toward the longest of this placement's `paths`, and returns those."""
        paths = self.paths(self.delays(places))
        late = np.minimum((paths - np.quantile(paths, _LONG)) / _SOFTNESS, _MOST_URGENT)
        self.urgency += (1 - memory) * (np.exp(late) - self.urgency)
        return paths


def _least_delay(packed: Packed, source: Pin, sink: Pin) -> float:
    if sink.port in _DIRECT:
        return _DIRECT[sink.port]
    cell = packed.cells[sink.cell]
    entering = _ENTERING_BY_TYPE.get(cell["parameters"].get("MODE", cell["type"]), _ENTERING)
    return _LEAVING.get(packed.cells[source.cell]["type"], 0) + entering


def _arcs(packed: Packed, pin: Pin, node: int) -> Iterator[tuple[int, float]]:
    """Where a signal goes from an input of the cell whose output is `node`, and how fast."""
    cell, end = packed.cells[pin.cell], -1
    if cell["type"] == "TRELLIS_COMB" and pin.port in ("A", "B", "C", "D", "FCI"):
        yield node, _CARRY_TO_SUM if pin.port == "FCI" else _LUT
        if packed.net(pin.cell, "FCO"):
            yield node + 1, _CARRY if pin.port == "FCI" else _LUT_TO_CARRY
    elif cell["type"] == "MULT18X18D":
        if pin.port[0] in "AB":
            yield node, _MULTIPLIER
    elif cell["type"] == "DP16KD":
        yield end, _RAM_SETUP
    elif cell["type"] not in ("TRELLIS_IO", "EHXPLLL"):
        yield end, _SETUP.get(pin.port, 0)


@njit(cache=True)
def _longest_paths(launch: Reals, arcs: Any, logic: Reals, wires: Reals) -> Reals:
    """`arcs` are in the order of the signals."""
    before, after = launch.copy(), np.full_like(launch, -np.inf)
    after[-1] = 0
    for arc in range(len(arcs)):
        tail, head, wire = arcs[arc]
        before[head] = max(before[head], before[tail] + wires[wire] + logic[arc])
    paths = np.zeros_like(wires)
    for arc in range(len(arcs) - 1, -1, -1):
        tail, head, wire = arcs[arc]
        rest = wires[wire] + logic[arc] + after[head]
        after[tail] = max(after[tail], rest)
        paths[wire] = max(paths[wire], before[tail] + rest)
    return paths
