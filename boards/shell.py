"""What a board adds around the top level: its pins, a PLL and the power-up reset."""

from typing import Any

from amaranth import ClockDomain, ClockSignal, Elaboratable, Instance, Module, ResetSignal, Signal
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from spso.boards.families import ECP5, Family
from spso.boards.pll import Clock
from spso.boards.retune import LUT_NAME, ecp5_site

# Synthesis sees each bit of `bit_step` as this black box. It becomes a LUT, for `retune` to fill.
CONSTANT_CELL = "spso_constant"

# The lock flag flickers at first, and an iCE40's RAMs read as zero for some microseconds.
RESET_BITS = 9


class Shell(Elaboratable):
    """`top` has the ports of `hdl.top.Top`."""

    def __init__(self, top: Any, family: Family, clock: Clock) -> None:
        self.top, self.family, self.clock = top, family, clock

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.top = top = self.top
        m.domains.sync = ClockDomain()

        locked, steady = Signal(), Signal()
        self.family.pll(m, platform, self.clock, ClockSignal(), locked)
        m.submodules.steady = FFSynchronizer(locked, steady)
        waited, reset = Signal(RESET_BITS + 1, reset_less=True), Signal(init=1, reset_less=True)
        with m.If(~steady):
            m.d.sync += waited.eq(0)
        with m.Elif(~waited[-1]):
            m.d.sync += waited.eq(waited + 1)
        m.d.sync += reset.eq(~waited[-1])
        m.d.comb += ResetSignal().eq(reset)

        for index, bit in enumerate(top.bit_step):
            ports: list[Any] = [("o", self.family.lut[1], bit)]
            if self.family is ECP5:
                ports.append(("a", "BEL", ecp5_site(index).bel))
            m.submodules[f"{LUT_NAME}{index}"] = Instance(CONSTANT_CELL, *ports)

        uart = platform.request("uart", dir="-")
        m.submodules.rx = rx = io.Buffer(io.Direction.Input, uart.rx)
        m.submodules.tx = tx = io.Buffer(io.Direction.Output, uart.tx)
        m.d.comb += [top.rx.eq(rx.i), tx.o.eq(top.tx)]
        if (port := _led(platform)) is not None:
            m.submodules.led = led = io.Buffer(io.Direction.Output, port)
            m.d.comb += led.o.eq(top.done)
        if ("esp32", 0) in platform.resources:
            # A ULX3S's ESP32 loads a bitstream of its own unless its GPIO0 is high. The two pins
            # changed roles at board 3.1, so both become inputs, which the platform pulls up.
            esp32 = platform.request("esp32", dir="-")
            for pin in esp32.en, esp32.gpio0:
                m.submodules += io.Buffer(io.Direction.Input, io.SingleEndedPort(pin.io))
        return m


def _led(platform: Any) -> Any:
    if ("led", 0) in platform.resources:
        return platform.request("led", dir="-")
    if ("rgb_led", 0) in platform.resources:
        return platform.request("rgb_led", dir="-").g
    return None
