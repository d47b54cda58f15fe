"""Tracks the maximum power point of a shaded solar string, with no CPU.

    uv run python examples/solar_tracker/tracker.py

Shade gives a string's power several peaks, and a hill climber stays on the nearest. Here the
objective is the string itself: the core proposes a current, and a sensor answers with the power.
"""

from typing import NamedTuple

import numpy as np
from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

import spso
from spso.hdl.arithmetic.convert import Fixed, IntegerAdapter, float_to_integer
from spso.hdl.buses.plain import PlainBridge

CURRENT = Fixed(12, signed=False, fraction_bits=9)  # amperes
POWER = Fixed(16, signed=False, fraction_bits=7)  # watts
RESCAN = 10_000  # measurements; a peak that grows elsewhere does not show at the present one

SEARCH, FOLLOW = 10, 2  # iterations from the even starts, and from the swarm that has the peak

BOUNDS = [(0, 8)]
SWEEP = np.linspace(0.25, 8, 32)[:, None]  # even starts leave no gap for a peak to hide in

problem = spso.Problem(None, BOUNDS, x0=SWEEP, maximize=True)
design = spso.Design(problem, particles=len(SWEEP), iterations=SEARCH, clock=25)


class Tracker(wiring.Component):
    """Each `current` sets the converter, which answers with one `power` once it has settled.

    It searches, then stays at the best current until the power there strays by 1/64. A warm
    start then follows the peak. If the power strays by 1/16, the shade has moved: it searches anew.
    """

    def __init__(self):
        super().__init__(
            {
                "current": Out(stream.Signature(CURRENT.shape)),
                "power": In(stream.Signature(POWER.shape)),
                "searching": Out(1),
            }
        )

    def elaborate(self, platform):
        m = Module()
        depth = design.machine.depth
        m.submodules.core = core = design.core()
        m.submodules.ports = ports = PlainBridge(core.registers)
        m.submodules.adapter = adapter = IntegerAdapter(CURRENT, POWER, depth)
        m.submodules.best_current = best_current = float_to_integer(CURRENT, depth)
        m.submodules.best_power = best_power = float_to_integer(POWER, depth)
        wiring.connect(m, ports.bus, core.bus)
        wiring.connect(m, core.outside, adapter.core)
        m.d.comb += [
            ports.ended.eq(core.done),
            best_current.operands[0].eq(ports.x),
            best_power.operands[0].eq(ports.value),
        ]
        converted = Signal(best_power.latency)
        m.d.sync += converted.eq(converted << 1 | ports.done)
        steady, warm = Signal(range(RESCAN + 1)), Signal()

        def write(setting, word, then):
            with m.State(setting):
                m.d.comb += [
                    ports.set.valid.eq(1),
                    ports.set.address.eq(core.registers[setting].address),
                    ports.set.data.eq(word),
                ]
                with m.If(ports.set.ready):
                    m.next = then

        with m.FSM():
            write("warm", warm, then="iterations")
            write("iterations", Mux(warm, FOLLOW, SEARCH), then="start")
            with m.State("start"):
                m.d.comb += ports.start.eq(1)
                m.d.sync += [ports.seed.eq(ports.seed + 1), steady.eq(Mux(warm, steady, 0))]
                m.next = "search"
            with m.State("search"):
                points = adapter.outside.points
                wiring.connect(m, wiring.flipped(self.power), adapter.outside.values)
                m.d.comb += [
                    self.searching.eq(1),
                    self.current.valid.eq(points.valid),
                    self.current.payload.eq(points.payload.data),
                    points.ready.eq(self.current.ready),
                ]
                with m.If(ports.done & converted.all()):
                    m.next = "hold"
            with m.State("hold"):
                m.d.comb += [self.current.valid.eq(1), self.current.payload.eq(best_current.result)]
                with m.If(self.current.ready):
                    m.next = "watch"
            with m.State("watch"):
                m.d.comb += self.power.ready.eq(1)
                found = best_power.result[: POWER.width]
                stray = abs(self.power.payload - found)
                with m.If(self.power.valid):
                    m.d.sync += steady.eq(steady + 1)
                    m.d.sync += warm.eq((stray <= found >> 4) & (steady != RESCAN))
                    m.next = "hold"
                    with m.If((stray > found >> 6) | (steady == RESCAN)):
                        m.next = "warm"
        return m


def string_power(current, light):
    """Modules in series, each with a bypass diode. `light` is their short-circuit currents."""
    volts = 0
    for short_circuit in light:
        spare = np.maximum(short_circuit - current, 0)
        volts += np.maximum(0.9 * np.log(spare / 1e-9 + 1) - 0.2 * current, -0.5)
    return np.maximum(current * volts, 0)


def peak(light):
    return string_power(np.linspace(0, 8, 8001), light).max()


class Measurement(NamedTuple):
    amperes: float
    watts: float
    searching: bool


def simulate(weather):
    """The measurements of each spell of `weather`, which is a light and how many it lasts."""
    tracker, spells = Tracker(), []

    async def converter(ctx):
        for light, measurements in weather:
            spells.append([])
            for _ in range(measurements):
                ctx.set(tracker.current.ready, 1)
                (code,) = (
                    await ctx.tick().sample(tracker.current.payload).until(tracker.current.valid)
                )
                ctx.set(tracker.current.ready, 0)
                amperes = code / 2**CURRENT.fraction_bits
                watts = float(string_power(amperes, light))
                spells[-1].append(Measurement(amperes, watts, bool(ctx.get(tracker.searching))))
                ctx.set(tracker.power.payload, round(watts * 2**POWER.fraction_bits))
                ctx.set(tracker.power.valid, 1)
                await ctx.tick().until(tracker.power.ready)
                ctx.set(tracker.power.valid, 0)

    simulator = Simulator(tracker)
    simulator.add_clock(1 / 25e6)
    simulator.add_testbench(converter)
    simulator.run()
    return spells


# The second change comes while it is still searching after the first. The next shading has
# peaks of 142, 134 and 116 W, and at last the sun brightens a little.
WEATHER = [((8, 5, 2.5), 325), ((7.5, 7, 6), 160), ((8, 4, 2.7), 495), ((8.4, 4.2, 2.84), 70)]

if __name__ == "__main__":
    for (light, measurements), spell in zip(WEATHER, simulate(WEATHER), strict=True):
        _, watts, searching = spell[-1]
        state = "still searching" if searching else f"holds {watts / peak(light):.2%} of it"
        print(f"{light}: peak {peak(light):.1f} W; after {measurements} measurements, {state}")
