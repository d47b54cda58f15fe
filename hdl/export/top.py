"""The exported module: a core behind a bus, with the port names that other tools expect."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

from amaranth import Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.axi_lite import AxiLiteBridge
from spso.hdl.buses.plain import PlainBridge, SettingsBridge
from spso.hdl.buses.wishbone import WishboneBridge
from spso.hdl.core import Core
from spso.spec.registers import RegisterMap

Bus = Literal["axi-lite", "wishbone", "none"]
BRIDGES: dict[Bus, Callable[[RegisterMap], Any]] = {
    "axi-lite": lambda registers: AxiLiteBridge(registers.address_width),
    "wishbone": lambda registers: WishboneBridge(registers.address_width),
    "none": lambda map_: (SettingsBridge if map_.has_stream_ports else PlainBridge)(map_),
}


class Top(wiring.Component):
    """Its ports are flat: `s_axi_awvalid`, `wb_cyc`, `m_axis_point_tdata` and so on."""

    def __init__(self, core: Core, bus: Bus) -> None:
        self.core, self.bus_name = core, bus
        self._bridge = BRIDGES[bus](core.registers)
        self._ports = list(self._inner_ports())
        super().__init__({name: flow(len(signal)) for name, flow, signal in self._ports})

    def _inner_ports(self) -> Iterator[tuple[str, wiring.Flow, Value]]:
        for path, member, signal in self._bridge.signature.flatten(self._bridge):
            if path[0] not in ("bus", "ended"):
                yield "_".join(path), member.flow, signal
        if self.bus_name != "none":
            yield "irq", Out, self.core.interrupt
        if "outside" in self.core.signature.members:
            yield from _stream("m_axis_point", Out, self.core.outside.points)
            yield from _stream("s_axis_value", In, self.core.outside.values)
        if self.core.registers.has_stream_ports:
            yield from _stream("s_axis_data", In, self.core.packets)
            yield from _stream("m_axis_result", Out, self.core.results)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = self.core
        m.submodules.bridge = self._bridge
        wiring.connect(m, self._bridge.bus, self.core.bus)
        if isinstance(self._bridge, PlainBridge):
            m.d.comb += self._bridge.ended.eq(self.core.done)
        for name, flow, inner in self._ports:
            outer = getattr(self, name)
            m.d.comb += outer.eq(inner) if flow is Out else inner.eq(outer)
        return m


def _stream(name: str, flow: wiring.Flow, stream: Any) -> Iterator[tuple[str, wiring.Flow, Value]]:
    yield f"{name}_tvalid", flow, stream.valid
    yield f"{name}_tready", flow.flip(), stream.ready
    if isinstance(stream.payload, Value):
        yield f"{name}_tdata", flow, stream.payload
    else:
        yield f"{name}_tdata", flow, stream.payload.data
        yield f"{name}_tlast", flow, stream.payload.last
