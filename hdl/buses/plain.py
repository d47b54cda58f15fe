"""Plain ports to the word bus, for a design with no CPU."""

from typing import Any, Protocol

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.word import WordBus, word_bus
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.ports import Port
from spso.spec.registers import Command, RegisterMap, Status


class SetPort(Port, Protocol):
    valid: Signal
    address: Signal
    data: Signal
    ready: Signal
    error: Signal


def _set_port(registers: RegisterMap) -> wiring.Signature:
    setting = {"valid": Out(1), "address": Out(registers.address_width), "data": Out(32)}
    return wiring.Signature(setting | {"ready": In(1), "error": In(1)})


class SettingsBridge(wiring.Component):
    """Only `set`, for a core whose runs all come through its stream ports. It never waits."""

    set: SetPort
    bus: WordBus

    def __init__(self, registers: RegisterMap) -> None:
        bus = word_bus(registers.address_width)
        super().__init__({"set": In(_set_port(registers)), "bus": Out(bus)})

    def elaborate(self, platform: Any) -> Module:
        m, bus, asked = Module(), self.bus, Signal()
        m.d.sync += [bus.en.eq(self.set.valid & ~asked), asked.eq(self.set.valid & ~bus.ack)]
        m.d.comb += [
            bus.write.eq(1),
            bus.addr.eq(registered(m, self.set.address)),
            bus.w_data.eq(registered(m, self.set.data)),
            self.set.ready.eq(bus.ack),
            self.set.error.eq(bus.ack & bus.error),
        ]
        return m


class PlainBridge(wiring.Component):
    """Does on the bus what a driver would.

    A pulse on `start` takes `seed` and begins a run, busy or not; one on `stop` ends it early. The
    result is on its ports while `done` is high, with coordinate 0 in the low bits of `x`.

    `set` writes any other setting at its word address: hold it `valid` until `ready`, which comes
    with `error`. It goes ahead of a start, and waits while a run is under way, unless it is of
    data that the core buffers.
    """

    start: Signal
    seed: Signal
    stop: Signal
    busy: Signal
    done: Signal
    reached: Signal
    converged: Signal
    iteration: Signal
    x: Signal
    value: Signal
    violation: Signal
    set: SetPort
    bus: WordBus
    ended: Signal

    def __init__(self, registers: RegisterMap) -> None:
        self._registers = registers
        super().__init__(
            {
                "start": In(1),
                "seed": In(32),
                "stop": In(1),
                "busy": Out(1),
                "done": Out(1),
                "reached": Out(1),
                "converged": Out(1),
                "iteration": Out(32),
                "x": Out(32 * registers.machine.search.variables),
                "value": Out(32),
                "violation": Out(32),
                "set": In(_set_port(registers)),
                "bus": Out(word_bus(registers.address_width)),
                "ended": In(1),  # the core's `done`
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus, registers = self.bus, self._registers
        command, status = registers["command"].address, registers["status"].address
        seed, word = Signal(32, reset_less=True), Signal(32, reset_less=True)
        starting, stopping, running = Signal(), Signal(), Signal()

        result = Signal(32 * len(registers.result), reset_less=True)
        shift = Signal()
        with m.If(shift):
            m.d.sync += result.eq(Cat(result[32:], bus.r_data))
        best = Cat(self.x, self.value, self.violation)
        m.d.comb += [
            self.reached.eq((result[:32] & Status.REACHED).any()),
            self.converged.eq((result[:32] & Status.CONVERGED).any()),
            self.iteration.eq(result[32:64]),
            best.eq(result[-len(best) :]),
            self.busy.eq(starting | running),
            self.set.error.eq(self.set.ready & bus.error),
            bus.w_data.eq(word),
        ]
        m.d.sync += [bus.en.eq(0), shift.eq(0)]

        def access(state: str, address: Value | int, data: Value | int | None = None) -> None:
            m.d.sync += [bus.en.eq(1), bus.addr.eq(address), bus.write.eq(data is not None)]
            if data is not None:
                m.d.sync += word.eq(data)
            m.next = state

        with m.FSM():
            with m.State("idle"):
                with m.If(self.set.valid):
                    access("set", self.set.address, self.set.data)
                with m.Elif(starting):
                    m.d.sync += [starting.eq(0), running.eq(1)]
                    access("seed", registers["seed"].address, seed)
            with m.State("set"), m.If(bus.ack):
                m.d.comb += self.set.ready.eq(1)
                with m.If(running):
                    m.next = "run"
                with m.Else():
                    m.next = "idle"
            with m.State("seed"), m.If(bus.ack):
                access("command", command, Command.START)
            with m.State("command"), m.If(bus.ack):
                m.next = "run"
            with m.State("run"):
                with m.If(self.ended):
                    access("read", status)
                with m.Elif(starting | stopping):
                    access("command", command, Command.STOP)
                if registers.machine.buffers_data:
                    width = registers["data"].index_width
                    of_data = self.set.address[width:] == registers["data"].address >> width
                    with m.If(self.set.valid & of_data & ~(self.ended | starting | stopping)):
                        access("set", self.set.address, self.set.data)
            with m.State("read"), m.If(bus.ack):
                m.d.sync += shift.eq(1)
                with m.If(bus.addr == registers.result[-1]):
                    m.next = "finish"
                with m.Else():
                    access("read", bus.addr + 1)
            with m.State("finish"):
                m.d.sync += [running.eq(0), self.done.eq(~starting)]
                m.next = "idle"

        m.d.sync += stopping.eq(Mux(self.start, 0, self.busy & (stopping | self.stop)))
        with m.If(self.start):
            m.d.sync += [seed.eq(self.seed), starting.eq(1), self.done.eq(0)]
        return m
