"""The exported module's ports in groups, with the attributes by which Vivado knows interfaces.

Those are `X_INTERFACE_INFO` and `X_INTERFACE_PARAMETER`, of AMD's guide UG994.
"""

from typing import NamedTuple

from amaranth import Shape
from amaranth.lib.wiring import In

from spso.hdl.export.top import Top

_AXI, _AXI_STREAM = "xilinx.com:interface:aximm:1.0", "xilinx.com:interface:axis:1.0"
# By the prefix of their names: what the ports are for, and their interface if Vivado has one.
_GROUPS = {
    "s_axi": ("The registers: AXI4-Lite, with byte addresses", _AXI),
    "wb": ("The registers: Wishbone B4 classic, with word addresses", None),
    "set": ("Writes a setting: hold `set_valid` until `set_ready`", None),
    "irq": ("High from the end of a run until it is acknowledged", None),
    "m_axis_point": ("Points for the objective, a coordinate at a time: AXI4-Stream", _AXI_STREAM),
    "s_axis_value": ("Their values, in order: AXI4-Stream", _AXI_STREAM),
    "s_axis_data": ("A packet for each instance: AXI4-Stream", _AXI_STREAM),
    "m_axis_result": ("A packet for each result, in order: AXI4-Stream", _AXI_STREAM),
    "": ("A pulse on `start` begins a run, whose result stands while `done` is high", None),
}


class Port(NamedTuple):
    name: str
    is_input: bool
    width: int
    info: str | None = None
    parameter: str | None = None


def grouped_ports(top: Top) -> dict[str, list[Port]]:
    """By the comment on each group. The clock and the reset come first."""
    groups: dict[str, list[Port]] = {}
    interfaces: list[str] = []
    for name, member in top.signature.members.items():
        prefix = next(each for each in _GROUPS if not each or f"{name}_".startswith(f"{each}_"))
        comment, interface = _GROUPS[prefix]
        port = Port(name, member.flow is In, Shape.cast(member.shape).width)
        if name == "irq":
            info = "xilinx.com:signal:interrupt:1.0 irq INTERRUPT"
            port = port._replace(info=info, parameter="SENSITIVITY LEVEL_HIGH")
        elif interface:
            port = port._replace(info=f"{interface} {prefix} {name[len(prefix) + 1 :].upper()}")
            if prefix not in interfaces:
                interfaces.append(prefix)
                port = port._replace(parameter="PROTOCOL AXI4LITE" if interface == _AXI else None)
        groups.setdefault(comment, []).append(port)

    clocked = f"ASSOCIATED_BUSIF {':'.join(interfaces)}, " * bool(interfaces)
    clock = Port(
        "clk", True, 1, "xilinx.com:signal:clock:1.0 clk CLK", f"{clocked}ASSOCIATED_RESET rst"
    )
    reset = Port("rst", True, 1, "xilinx.com:signal:reset:1.0 rst RST", "POLARITY ACTIVE_HIGH")
    return {"The only clock, and a synchronous reset that is active high": [clock, reset], **groups}
