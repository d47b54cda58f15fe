"""The setup and hold times of a routed design, with figures of our own where the router has none.

nextpnr silently leaves out every path through a port that its database lacks. Its SDF file shows
which those are, and has the delay of every wire.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import product
from typing import NamedTuple

from spso.support.errors import CheckError

SETUP = "setup"  # stands for a port: every path ends here

Pin = tuple[str, str]  # a cell and its port
_END: Pin = "", SETUP

_FASTEST, _SLOWEST = r"\((\d+):\d+:\d+\)", r"\(\d+:\d+:(\d+)\)"
_WIRE = r"\(INTERCONNECT (\S+)/(\S+) (\S+)/(\S+) "
_HEADING = re.compile(r'\(CELLTYPE "(\w+)"\)\s+\(INSTANCE (\S*)\)')
_ARC = r"\(IOPATH (\S+) (\S+) "
_CHECK = r"\(SETUPHOLD \(posedge (\S+)\) \(posedge (\S+)\) "
_SETUP, _HOLD = re.compile(_CHECK + _SLOWEST), re.compile(rf"{_CHECK}\S+ {_SLOWEST}")


class Allowance(NamedTuple):
    """An arc takes at least `ns`, in the cells of a type or name. The other fields are patterns."""

    cell: str
    source: str
    sink: str
    ns: float


class Step(NamedTuple):
    cell: str
    port: str
    arrival_ns: float


def longest_path(
    sdf: str, allowances: Sequence[Allowance], untimed: str, reloaded: bool = False
) -> list[Step]:
    """From a clock edge to the end of a setup time.

    `untimed` is a pattern for the pins, as TYPE.PORT, that need no timing. Any other pin that the
    path of a signal would end or begin at, for want of a delay, raises `CheckError`.

    In an ECP5 netlist that it has `reloaded`, nextpnr takes each LUT of a carry chain for a slice's
    first, which is charged the whole slice's delay. The second ones get their own figure back.
    """
    graph = _Graph(sdf.replace("\\", ""))
    for cell in graph.second_carries() if reloaded else ():
        graph.delays[cell, "FCO"][cell, "FCI"] = 0
    graph.allow(allowances)
    arrivals, previous = graph.arrivals()
    kinds = {f"{graph.types[cell]}.{port}" for cell, port in graph.loose_ends(arrivals)}
    if unknown := {re.sub(r"\[?\d+\]?$", "", k) for k in kinds if not re.fullmatch(untimed, k)}:
        raise untimed_error(unknown)

    path, pin = [], _END
    while pin:
        path.append(Step(*pin, arrivals[pin]))
        pin = previous.get(pin)
    return path[::-1]


def hold_slack(sdf: str) -> float:
    """By how many ns the soonest change at any input outlasts its hold time, with clock skew."""
    sdf = sdf.replace("\\", "")
    graph = _Graph(sdf)
    delays: dict[Pin, dict[Pin, float]] = defaultdict(dict)  # the fastest
    for source_cell, source_port, cell, port, ps in re.findall(_WIRE + _FASTEST, sdf):
        delays[cell, port][source_cell, source_port] = int(ps) / 1000
    holds: list[tuple[Pin, float]] = []  # until when each pin must keep its value
    for _, cell, body in _cells(sdf):
        for source, sink, ps in re.findall(_ARC + _FASTEST, body):
            delays[cell, sink][cell, source] = int(ps) / 1000
        for port, clock, ps in _HOLD.findall(body):
            if (cell, clock) in graph.clocked:
                edge = max(graph.delays[cell, clock].values())
                holds.append(((cell, port), edge + int(ps) / 1000))

    soonest = {pin: min(delays.pop(pin).values()) for pin in graph.clocked}
    for pin in TopologicalSorter(delays).static_order():
        sources = delays.get(pin, {}).items()
        if times := [soonest[each] + ns for each, ns in sources if each in soonest]:
            soonest[pin] = min(times)
    return min(soonest[pin] - until for pin, until in holds if pin in soonest)


def with_wires(sdf: str, wires: Iterable[tuple[tuple[Pin, Pin], int]]) -> str:
    """With more wires: each a source and a sink, and their delay in ps."""
    lines = (
        f"(INTERCONNECT {'/'.join(source)} {'/'.join(sink)} (0:0:{ps}))\n"
        for (source, sink), ps in wires
    )
    return sdf.replace("(INTERCONNECT ", f"{''.join(lines)}(INTERCONNECT ", 1)


def untimed_error(names: Iterable[str]) -> CheckError:
    return CheckError(
        f"nextpnr does not time {', '.join(sorted(names))}, so no clock is known to be safe; "
        "leave such cells out, or give them an allowance in spso.boards.families"
    )


def _cells(sdf: str) -> Iterator[tuple[str, str, str]]:
    """Each cell's type, name and delays."""
    _, *fields = _HEADING.split(sdf)
    return zip(fields[::3], fields[1::3], fields[2::3], strict=True)


class _Graph:
    """Pins, and the delays between them. The design has one clock, whose pins switch at time 0."""

    def __init__(self, sdf: str) -> None:
        self.delays: dict[Pin, dict[Pin, float]] = defaultdict(dict)  # by sink, then by source
        self.drivers: dict[Pin, Pin] = {}
        self.ports: dict[str, set[str]] = defaultdict(set)  # those that have a wire
        for source_cell, source_port, cell, port, ps in re.findall(_WIRE + _SLOWEST, sdf):
            self.drivers[cell, port] = source = source_cell, source_port
            self.delays[cell, port][source] = int(ps) / 1000
            self.ports[cell].add(port)
            self.ports[source_cell].add(source_port)

        self.types: dict[str, str] = {}
        setups: list[tuple[Pin, Pin | None, float]] = []  # each with the driver of its clock
        arc = re.compile(_ARC + _SLOWEST)
        for kind, cell, body in _cells(sdf):
            self.types[cell] = kind
            for source, sink, ps in arc.findall(body):
                self._at_least((cell, source), (cell, sink), int(ps) / 1000)
            for port, clock, ps in _SETUP.findall(body):
                setups.append(((cell, port), self.drivers.get((cell, clock)), int(ps) / 1000))

        [(clock, _)] = Counter(clock for _, clock, _ in setups if clock).most_common(1)
        self.clocked = {pin for pin, driver in self.drivers.items() if driver == clock}
        for pin, own_clock, ns in setups:
            if own_clock == clock:
                self._at_least(pin, _END, ns)

    def second_carries(self) -> Iterator[str]:
        """Every second LUT of each carry chain."""
        following = {
            feed: cell for (cell, port), (feed, _) in self.drivers.items() if port == "FCI"
        }
        for cell in following.keys() - following.values():
            while second := following.get(cell):
                yield second
                cell = following.get(second, "")

    def allow(self, allowances: Sequence[Allowance]) -> None:
        for allowance in allowances:
            matches = re.compile(allowance.cell).fullmatch
            for cell in (c for c, kind in self.types.items() if matches(kind) or matches(c)):
                ports = [*self.ports[cell], SETUP]
                sources = [port for port in ports if re.fullmatch(allowance.source, port)]
                sinks = [port for port in ports if re.fullmatch(allowance.sink, port)]
                for source, sink in product(sources, sinks):
                    end = _END if sink == SETUP else (cell, sink)
                    self._at_least((cell, source), end, allowance.ns)

    def arrivals(self) -> tuple[dict[Pin, float], dict[Pin, Pin]]:
        """When each pin that the clock can change has settled, and the pin that it waits for."""
        arrivals, previous = dict.fromkeys(self.clocked, 0.0), {}
        delays = {sink: sources for sink, sources in self.delays.items() if sink not in arrivals}
        for pin in TopologicalSorter(delays).static_order():
            sources = delays.get(pin, {}).items()
            if times := [(arrivals[each] + ns, each) for each, ns in sources if each in arrivals]:
                arrivals[pin], previous[pin] = max(times)
        return arrivals, previous

    def loose_ends(self, arrivals: dict[Pin, float]) -> Iterator[Pin]:
        """Changing inputs that lead nowhere, and clocked cells' outputs that nothing leads to."""
        leading_on = {source for sources in self.delays.values() for source in sources}
        changing = {pin for pin in self.drivers if pin in arrivals}
        yield from changing - leading_on - self.clocked
        clocked_cells = {cell for cell, _ in self.clocked}
        outputs = set(self.drivers.values())
        yield from (pin for pin in outputs if pin[0] in clocked_cells and pin not in self.delays)

    def _at_least(self, source: Pin, sink: Pin, ns: float) -> None:
        sources = self.delays[sink]
        sources[source] = max(ns, sources.get(source, 0))
