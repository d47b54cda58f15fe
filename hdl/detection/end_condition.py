"""Counts iterations, and decides after each whether the run ends, pauses or goes on."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.arithmetic.fields import Float
from spso.hdl.detection.rank import ordered, score_layout
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.ram import spare_stage
from spso.spec.machine import Machine


class EndCondition(wiring.Component):
    """A clock after `publish`, it pulses `finish`, or `proceed` unless it pauses until `resume`."""

    LATENCY = 2  # from `publish` until the engine is done

    publish: Signal
    key: Signal
    target: Signal
    iterations: Signal
    stepping: Signal
    resume: Signal
    iteration: Signal
    finish: Signal
    reached: Signal
    proceed: Signal
    paused: Signal

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        super().__init__(
            {
                "publish": In(1),
                "key": In(score_layout(machine)["key"].shape),
                "target": In(32),
                "iterations": In(32),
                "stepping": In(1),
                "resume": In(1),
                "iteration": Out(32, init=1),  # the one under way
                "finish": Out(1),
                "reached": Out(1),
                "proceed": Out(1),
                "paused": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        target = Cat(self.target[:31], self.target[31] ^ self._machine.search.maximize)
        goal = registered(m, ordered(target), spare_stage(self._machine.depth))
        near_enough = registered(m, self.key <= goal) & registered(m, ~Float(target).nan)
        published = Signal()
        m.d.sync += published.eq(self.publish)
        with m.If(self.publish):
            m.d.sync += self.iteration.eq(self.iteration + 1)

        last = registered(m, self.iteration >= self.iterations)  # still of the one just published
        m.d.comb += [
            self.reached.eq(published & near_enough),
            self.finish.eq(published & (near_enough | last)),
        ]
        goes_on = published & ~self.finish
        m.d.comb += self.proceed.eq((goes_on & ~self.stepping) | (self.paused & self.resume))
        m.d.sync += self.paused.eq((goes_on & self.stepping) | (self.paused & ~self.resume))
        return m
