"""The setup and hold times of a routed design, with figures of our own where the router has none.

nextpnr silently leaves out every path through a port that its database lacks. Its SDF file shows
which those are, and has the delay of every wire.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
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
_CHECK = re.compile(rf"\(SETUPHOLD \(posedge (\S+)\) \(posedge (\S+)\) {_SLOWEST} {_SLOWEST}")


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
    graph = _Graph(sdf)
    for cell in graph.second_carries() if reloaded else ():
        graph.delays[cell, "FCO"][cell, "FCI"] = 0
    graph.allow(allowances)
    arrivals, previous = graph.arrivals(dict.fromkeys(graph.clocked, 0.0), max)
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
    fast, slow = _Graph(sdf, _FASTEST), _Graph(sdf)
    soonest, _ = fast.arrivals({pin: fast.wire_to(pin) for pin in fast.clocked}, min)
    return min(
        soonest[pin] - slow.wire_to(clock) - ns
        for pin, clock, ns in slow.holds
        if clock in slow.clocked and pin in soonest
    )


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


class _Graph:
    """Pins, and the delays between them at one `corner`. The design has one clock."""

    def __init__(self, sdf: str, corner: str = _SLOWEST) -> None:
        sdf = sdf.replace("\\", "")
        self.delays: dict[Pin, dict[Pin, float]] = defaultdict(dict)  # by sink, then by source
        self.drivers: dict[Pin, Pin] = {}
        self.ports: dict[str, set[str]] = defaultdict(set)  # those that have a wire
        for source_cell, source_port, cell, port, ps in re.findall(_WIRE + corner, sdf):
            self.drivers[cell, port] = source = source_cell, source_port
            self.delays[cell, port][source] = int(ps) / 1000
            self.ports[cell].add(port)
            self.ports[source_cell].add(source_port)

        self.types: dict[str, str] = {}
        setups: list[tuple[Pin, Pin | None, float]] = []  # each with the driver of its clock
        self.holds: list[tuple[Pin, Pin, float]] = []  # each with its clock's pin
        arc = re.compile(_ARC + corner)
        _, *fields = _HEADING.split(sdf)
        for kind, cell, body in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            self.types[cell] = kind
            for source, sink, ps in arc.findall(body):
                self._at_least((cell, source), (cell, sink), int(ps) / 1000)
            for port, clock, setup, hold in _CHECK.findall(body):
                setups.append(((cell, port), self.drivers.get((cell, clock)), int(setup) / 1000))
                self.holds.append(((cell, port), (cell, clock), int(hold) / 1000))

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

    def wire_to(self, pin: Pin) -> float:
        return self.delays[pin][self.drivers[pin]]

    def arrivals(
        self, edges: dict[Pin, float], pick: Callable[[list[tuple[float, Pin]]], tuple[float, Pin]]
    ) -> tuple[dict[Pin, float], dict[Pin, Pin]]:
        """When the clock's `edges` reach each pin, first or last by `pick`, and from which pin."""
        arrivals, previous = dict(edges), {}
        delays = {sink: sources for sink, sources in self.delays.items() if sink not in arrivals}
        for pin in TopologicalSorter(delays).static_order():
            sources = delays.get(pin, {}).items()
            if times := [(arrivals[each] + ns, each) for each, ns in sources if each in arrivals]:
                arrivals[pin], previous[pin] = pick(times)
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
