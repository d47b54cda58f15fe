"""What an engine carries from one run to the next, as `spec.warm` describes it."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.channels import Channel, Warmth
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import following
from spso.hdl.primitives.ram import read_latency
from spso.spec.machine import Machine


class WarmStart(wiring.Component):
    """Decides whether a run is warm, and then fetches the overall best for swarm 0.

    While `recalling`, it wants that point's `coordinate`; `recalled` numbers the words as they
    arrive. No batch may be launched while it is `busy`, which a cold run waits for as well.
    """

    wanted: Signal
    starting: Signal  # pulses on the clock after a start
    cleared: Signal  # pulses when nothing of the last run is in flight any more
    progress: Signal
    warmth: Warmth
    recalling: Signal
    coordinate: Signal
    recalled: Channel[Signal]
    busy: Signal

    def __init__(self, machine: Machine) -> None:
        self._machine, coordinates = machine, range(machine.search.variables)
        super().__init__(
            {
                "wanted": In(1),
                "starting": In(1),
                "cleared": In(1),
                "progress": In(1),
                "warmth": Out(Warmth.layout(machine)),
                "recalling": Out(1),
                "coordinate": Out(coordinates),
                "recalled": Out(stream.Signature(coordinates, always_ready=True)),
                "busy": Out(1),
            }
        )

    @staticmethod
    def latency(machine: Machine) -> int:
        """From `cleared` until the first coordinate is `recalled`."""
        return 1 + read_latency(machine.depth)

    def elaborate(self, platform: Any) -> Module:
        m, warmth, variables = Module(), self.warmth, self._machine.search.variables
        has_swarm, odd = Signal(), Signal()
        with m.If(self.progress):
            m.d.sync += [has_swarm.eq(1), odd.eq(~odd)]
        with m.If(self.starting):
            warm = self.wanted & has_swarm
            m.d.sync += [warmth.warm.eq(warm), warmth.age.eq(Mux(warm, warmth.age + 1, 0))]

        # A part reads `g` later after a launch than the last word takes to get there.
        with m.If(self.cleared):
            m.d.sync += [warmth.flip.eq(odd), self.busy.eq(1), self.coordinate.eq(0)]
        with m.Elif(self.busy):
            m.d.sync += self.coordinate.eq(following(self.coordinate, variables))
            m.d.sync += self.busy.eq(self.coordinate != variables - 1)
        reading = self.latency(self._machine) - 1
        m.d.comb += [
            self.recalling.eq(self.busy & warmth.warm),
            self.recalled.valid.eq(delayed(m, self.recalling, reading, reset=True)),
            self.recalled.payload.eq(delayed(m, self.coordinate, reading)),
        ]
        return m
