"""A netlist that nextpnr has packed, in the JSON form that it writes and reads."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

_REMARKS = {"src", "hdlname", "module_not_derived", "force_downto", "abc9_carry"}

Cell = dict[str, Any]


class Pin(NamedTuple):
    cell: str
    port: str


@dataclass(frozen=True)
class Packed:
    module: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Packed:
        return cls(json.loads(path.read_bytes())["modules"]["top"])

    @property
    def device(self) -> str:
        return self.module["settings"]["arch.type"].upper().replace("_", "-")

    @property
    def grade(self) -> str:
        """Of speed. The 5G chips have one of their own."""
        return "5G" if "5G" in self.device else self.module["settings"]["arch.speed"]

    @property
    def cells(self) -> dict[str, Cell]:
        return self.module["cells"]

    def fixed_bel(self, cell: str) -> str | None:
        attributes = self.cells[cell]["attributes"]
        return attributes.get("BEL") or attributes.get("NEXTPNR_BEL")

    def net(self, cell: str, port: str) -> int | None:
        return next(iter(self.cells[cell]["connections"].get(port, ())), None)

    def driver(self, cell: str, port: str) -> Pin | None:
        return self._drivers.get(self.net(cell, port))

    def connections(self) -> Iterator[tuple[Pin, Pin]]:
        """From a driver to a sink, for all nets but the clocks, which have their own wires."""
        for sink, net in self._pins("input"):
            if (source := self._drivers.get(net)) and not self.is_clock(source):
                yield source, sink

    def is_clock(self, driver: Pin) -> bool:
        return self.cells[driver.cell]["type"] == "DCCA"

    def chains(self) -> Iterator[list[str]]:
        """The cells in the order of their carries. One without any is a chain by itself."""
        feeds = {name: self.driver(name, "FCI") for name in self.cells}
        following = {feed.cell: name for name, feed in feeds.items() if feed}
        for first in (name for name, feed in feeds.items() if feed is None):
            chain = [first]
            while chain[-1] in following:
                chain.append(following[chain[-1]])
            yield chain

    def write(self, path: Path, bels: Mapping[str, str], is_cut: Callable[[Cell], bool]) -> None:
        """For `nextpnr --no-pack`, with these cells constrained to their places, which it checks.

        A cell that `is_cut` gets inputs that nothing drives, but for the clock. nextpnr then sets
        it up as if they were connected, and routes none of them.
        """
        nets = self.module["netnames"]
        clocks = {net for net, pin in self._drivers.items() if self.is_clock(pin)}
        undriven = 1 + max(bit for net in nets.values() for bit in net["bits"] if bit != "x")
        cells, routed = {}, set[Any](clocks)
        for name, cell in self.cells.items():
            # Loading would drop an empty port, and with it the constant that it is tied to.
            ports = {port: bits or ["x"] for port, bits in cell["connections"].items()}
            if is_cut(cell):
                inputs = (port for port, way in cell["port_directions"].items() if way == "input")
                fed = {port: net for port in inputs if (net := self.net(name, port))}
                ports |= {port: [undriven + net] for port, net in fed.items() if net not in clocks}
            else:
                routed.update(net for [net] in ports.values())
            attributes = {k: v for k, v in cell["attributes"].items() if k not in _REMARKS}
            attributes |= {"BEL": bels[name]} if name in bels else {}
            cells[name] = cell | {"connections": ports, "attributes": attributes}
        kept = "arch", "synth"  # the other settings would override the router's command line
        settings = {k: text for k, text in self.module["settings"].items() if k.startswith(kept)}
        nets = {name: net for name, net in nets.items() if routed.intersection(net["bits"])}
        module = self.module | {"cells": cells, "netnames": nets, "settings": settings}
        path.write_text(json.dumps({"modules": {"top": module}}))

    @cached_property
    def _drivers(self) -> dict[int | None, Pin]:
        return {net: pin for pin, net in self._pins("output")}

    def _pins(self, direction: str) -> Iterator[tuple[Pin, int]]:
        for name, cell in self.cells.items():
            directions = cell["port_directions"]
            for port, nets in cell["connections"].items():
                if nets and directions[port] == direction:
                    yield Pin(name, port), nets[0]
