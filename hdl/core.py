"""The whole optimizer, as a component for any Amaranth design."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.register_file import RegisterFile
from spso.hdl.buses.word import WordBus, word_bus
from spso.hdl.engine import Engine
from spso.hdl.instances.buffer import DataBuffer
from spso.hdl.primitives.logic import forward_writes, registered
from spso.hdl.primitives.ports import OutsidePort, outside_objective
from spso.hdl.primitives.size import Size
from spso.spec.machine import Machine
from spso.spec.registers import RegisterMap
from spso.spec.settings import Settings


class Core(wiring.Component):
    """An engine behind the `registers` of its machine.

    Settings power up as `defaults`, keep their values through a reset, and cannot be written while
    `busy`. A pulse on `start` begins a run, busy or not. `done` is high from its end to the next
    start, and `interrupt` from its end until it is acknowledged.

    An objective outside the core is on the streams of `outside`, unless the core is `hosted`.
    """

    bus: WordBus
    start: Signal
    busy: Signal
    done: Signal
    interrupt: Signal
    outside: OutsidePort

    def __init__(self, machine: Machine, defaults: Settings, *, hosted: bool = False) -> None:
        self.registers = RegisterMap(machine, hosted)
        self.engine = Engine(machine, defaults)
        self._register_file = RegisterFile(self.registers, defaults)
        self._buffer = DataBuffer(machine, defaults) if machine.buffers_data else None
        members = {
            "bus": In(word_bus(self.registers.address_width)),
            "start": In(1),
            "busy": Out(1),
            "done": Out(1),
            "interrupt": Out(1),
        }
        if machine.search.graph is None and not hosted:
            members["outside"] = Out(outside_objective())
        super().__init__(members)

    @property
    def size(self) -> Size:
        return self.engine.plan.size + self._register_file.size

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.engine = engine = self.engine
        m.submodules.registers = file = self._register_file
        wiring.connect(m, wiring.flipped(self.bus), file.bus)
        wiring.connect(m, file.settings, engine.settings)
        wiring.connect(m, file.control, engine.control)
        wiring.connect(m, file.results, engine.results)
        if buffer := self._buffer:
            m.submodules.buffer = buffer
            forward_writes(m, file.settings.data, buffer.written, 0)
            forward_writes(m, buffer.copy, engine.settings.data, 0)
            m.d.comb += [
                buffer.start.eq(file.control.start),
                buffer.stop.eq(file.control.stop),
                file.data_in_use.eq(buffer.reading),
                engine.control.loading.eq(registered(m, buffer.loading)),
            ]
        if self.registers.host_answers:
            wiring.connect(m, engine.outside, file.outside)
        elif "outside" in self.signature.members:
            wiring.connect(m, engine.outside, wiring.flipped(self.outside))
        m.d.comb += [
            file.start.eq(self.start),
            self.busy.eq(engine.control.busy),
            self.done.eq(engine.control.done),
            self.interrupt.eq(file.interrupt),
        ]
        return m
