"""Lets a host be the outside objective, one point at a time."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.ports import OutsidePort, WritePort, outside_objective, write_port
from spso.hdl.primitives.ram import Ram, ram_size
from spso.hdl.primitives.size import Size
from spso.spec.machine import Machine

# Clocks after a restart by which the engine has abandoned its batch and cannot have a new one.
_SETTLING = 4


class Mailbox(wiring.Component):
    """Keeps a point until it is answered. `x` is its `coordinate`, within two clocks.

    An answer counts only while `asking`, and only in the word of `turn`, which alternates: so one
    that comes twice is not taken for the next. After `restart`, the points that are left of the
    last run are answered here, since the engine waits for their values only to discard them.
    """

    outside: OutsidePort
    restart: Signal
    asking: Signal
    turn: Signal
    coordinate: Signal
    x: Signal
    answer: WritePort

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        super().__init__(
            {
                "outside": In(outside_objective()),
                "restart": In(1),
                "asking": Out(1),
                "turn": Out(1),
                "coordinate": In(range(machine.search.variables)),
                "x": Out(32),
                "answer": In(write_port(2)),
            }
        )

    @staticmethod
    def size(machine: Machine) -> Size:
        return Size(luts=20, ffs=45) + ram_size(32, machine.search.variables)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        points, values = self.outside.points, self.outside.values
        variables = self._machine.search.variables
        filled, value = Signal(range(variables)), Signal(32, reset_less=True)
        point = Ram(m, "point", 32, variables, self._machine.depth)
        point.write(points.valid & points.ready, filled, points.payload.data)
        m.d.comb += [self.x.eq(point.read(self.coordinate)), values.payload.eq(value)]
        settling = Signal(_SETTLING)
        m.d.sync += settling.eq(Cat(self.restart, settling))

        with m.FSM() as fsm:
            with m.State("collect"):
                with m.If(points.valid):
                    m.d.sync += filled.eq(filled + 1)
                    with m.If(points.payload.last):
                        m.next = "ask"
                with m.If(self.restart):
                    m.next = "flush"
            with m.State("ask"):
                m.d.sync += [filled.eq(0), value.eq(self.answer.data)]
                with m.If(self.answer.en & (self.answer.addr == self.turn)):
                    m.d.sync += self.turn.eq(~self.turn)
                    m.next = "reply"
                with m.If(self.restart):
                    m.next = "flush"
            with m.State("reply"):
                with m.If(values.ready):
                    m.next = "collect"
                with m.If(self.restart):
                    m.next = "flush"
            with m.State("flush"):
                m.d.sync += [filled.eq(0), self.turn.eq(0)]
                with m.If(~(self.restart | settling.any() | points.valid | values.ready)):
                    m.next = "collect"
        m.d.comb += [
            self.asking.eq(fsm.ongoing("ask")),
            points.ready.eq(fsm.ongoing("collect") | fsm.ongoing("flush")),
            values.valid.eq(fsm.ongoing("reply") | fsm.ongoing("flush")),
        ]
        return m
