"""Serves a register map on the word bus."""

from functools import reduce
from operator import or_
from typing import Any

from amaranth import C, Module, Mux, Signal, Value

from spso.hdl.buses.word import WordBus
from spso.hdl.primitives.logic import at_most
from spso.spec.registers import Access, RegisterMap


class Decoder:
    """Decodes `bus` in `m`. Say what each register does, then call `finish`.

    An access takes four clocks: find its register, accept or refuse it, carry it out, acknowledge.
    A read through a port takes as many more as the port needs.
    """

    def __init__(self, m: Module, bus: WordBus, registers: RegisterMap) -> None:
        self._m, self._bus, self._registers = m, bus, registers
        self._writing, self._reading = Signal(name="writing"), Signal(name="reading")
        self._objections: list[Value] = []
        self._delays: list[Value] = []
        self._words: list[Value] = []
        self._ports: dict[str, Any] = {}
        self._selected: dict[str, Signal] = {}
        for name, register in registers.registers.items():
            width = register.index_width
            inside = at_most(self.index(name), register.words - 1)
            self._selected[name] = selected = Signal(name=f"at_{name}", reset_less=True)
            m.d.sync += selected.eq((bus.addr[width:] == register.address >> width) & inside)

    def index(self, name: str) -> Value:
        """Which word of a table is addressed."""
        return self._bus.addr[: self._registers[name].index_width]

    def written(self, name: str) -> Value:
        """Pulses for an accepted write."""
        return self._writing & self._selected[name]

    def stored(self, name: str, width: int, init: int = 0) -> Signal:
        """A register that keeps what was last written, through a reset too."""
        register = Signal(width, name=name, init=init, reset_less=True)
        with self._m.If(self.written(name)):
            self._m.d.sync += register.eq(self._bus.w_data)
        if Access.READ in self._registers[name].access:
            self.shows(name, register)
        return register

    def refuses(self, name: str, condition: Value) -> None:
        objection = Signal(name=f"bad_{name}", reset_less=True)
        self._m.d.sync += objection.eq(condition)
        self._objections.append(objection & self._selected[name] & self._bus.write)

    def postpones(self, name: str, condition: Value) -> None:
        """An access waits for as long as `condition` holds."""
        self._delays.append(self._selected[name] & condition)

    def shows(self, name: str, word: Value) -> None:
        """A read returns `word` as it is two clocks after the address came."""
        self._words.append(Mux(self._selected[name], word, 0))

    def reads_through(self, name: str, port: Any) -> None:
        self._m.d.comb += [
            port.en.eq(self._reading & self._selected[name]),
            Value.cast(port.addr)[: len(self.index(name))].eq(self.index(name)),
        ]
        self.shows(name, port.data)
        self._ports[name] = port

    def finish(self, locked: Value) -> None:
        """`locked` refuses writes to settings."""
        m, bus = self._m, self._bus
        writable = self._among(Access.WRITE) & ~(self._among(Access.IDLE) & locked)
        allowed = Mux(bus.write, writable, self._among(Access.READ)) & ~_any(self._objections)
        pending, refused = Signal(), Signal()
        judging = pending & ~_any(self._delays)
        m.d.sync += [
            pending.eq(bus.en | pending & ~judging),
            self._writing.eq(judging & allowed & bus.write),
            self._reading.eq(judging & allowed & ~bus.write),
            refused.eq(judging & ~allowed),
        ]

        slow = _any([self._selected[name] for name in self._ports])
        read = self._reading & ~slow | _any([port.valid for port in self._ports.values()])
        word, loading = Signal(32, reset_less=True), Signal()
        m.d.sync += [
            bus.ack.eq(read | self._writing | refused),
            bus.error.eq(refused | bus.error & ~judging),
            loading.eq((judging & allowed & ~bus.write | loading) & ~read),
        ]
        with m.If(loading):
            m.d.sync += word.eq(_any(self._words))
        m.d.comb += bus.r_data.eq(word)

    def _among(self, access: Access) -> Value:
        registers = self._registers
        return _any([at for name, at in self._selected.items() if access in registers[name].access])


def _any(values: list[Any]) -> Value:
    return reduce(or_, values, C(0))
