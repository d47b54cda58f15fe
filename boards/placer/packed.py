"""A netlist that nextpnr has packed, in the JSON form that it writes and reads."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

_REMARKS = {"src", "hdlname", "module_not_derived", "force_downto", "abc9_carry"}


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
    def cells(self) -> dict[str, Any]:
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
            if (source := self._drivers.get(net)) and self.cells[source.cell]["type"] != "DCCA":
                yield source, sink

    def chains(self) -> Iterator[list[str]]:
        """The cells in the order of their carries. One without any is a chain by itself."""
        feeds = {name: self.driver(name, "FCI") for name in self.cells}
        following = {feed.cell: name for name, feed in feeds.items() if feed}
        for first in (name for name, feed in feeds.items() if feed is None):
            chain = [first]
            while chain[-1] in following:
                chain.append(following[chain[-1]])
            yield chain

    def write(self, path: Path, bels: Mapping[str, str], routes: Mapping[Pin, str]) -> None:
        """For `nextpnr --no-pack`, with these cells constrained to their places, and these routes.

        As constraints they are checked, and bound only after nextpnr has learnt which LUTs' inputs
        its router must not exchange. A finished placement that it loads gets neither.
        """
        for name, cell in self.cells.items():
            if name in bels:
                cell["attributes"]["BEL"] = bels[name]
            # Loading would drop an empty port, and with it the constant that it is tied to.
            ports = cell["connections"]
            ports |= {port: ["x"] for port, nets in ports.items() if not nets}
        # With a full chip's routes, nextpnr nears the 4 GB that its sandbox can address.
        for each in *self.cells.values(), *self.module["netnames"].values():
            each["attributes"] = {k: v for k, v in each["attributes"].items() if k not in _REMARKS}
        by_net = {self.net(*driver): route for driver, route in routes.items()}
        for net in self.module["netnames"].values():
            if route := by_net.pop(net["bits"][0], None):
                net["attributes"]["ROUTING"] = route
        kept = "arch", "synth"  # the other settings would override the router's command line
        settings = {
            key: text for key, text in self.module["settings"].items() if key.startswith(kept)
        }
        path.write_text(json.dumps({"modules": {"top": self.module | {"settings": settings}}}))

    @cached_property
    def _drivers(self) -> dict[int | None, Pin]:
        return {net: pin for pin, net in self._pins("output")}

    def _pins(self, direction: str) -> Iterator[tuple[Pin, int]]:
        for name, cell in self.cells.items():
            directions = cell["port_directions"]
            for port, nets in cell["connections"].items():
                if nets and directions[port] == direction:
                    yield Pin(name, port), nets[0]
