"""Keeps track of the cycle on which each value of a pipeline exists, and inserts the delays."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from amaranth import Module, Signal, Value

from spso.hdl.primitives.delay import cost, delay_size, delayed
from spso.hdl.primitives.dry_run import is_dry, tally
from spso.hdl.primitives.logic import following, registered
from spso.hdl.primitives.ram import Ram
from spso.hdl.primitives.size import Size
from spso.spec.integers import ceiling
from spso.spec.machine import Depth


@dataclass(frozen=True, eq=False)
class Timed:
    """A value, and the cycle from which it is there.

    A `pulse` is high for one clock only, and a reset clears it.
    """

    value: Any
    cycle: int
    pulse: bool = False

    def map(self, logic: Callable[[Any], Any]) -> Timed:
        """`logic` of the value, on the same cycle."""
        return Timed(logic(self.value), self.cycle)

    def registered(self, m: Module, clocks: int = 1, *, en: Any = 1, keep: bool = False) -> Timed:
        """The value after 0 or 1 clocks."""
        if self.pulse:
            return Timed(delayed(m, self.value, clocks, reset=True), self.cycle + clocks, True)
        return Timed(registered(m, self.value, clocks, en=en, keep=keep), self.cycle + clocks)


class _Port(NamedTuple):
    """A read port that several readers use on different clocks of the beat."""

    address: Signal
    word: Any
    phases: set[int]


class Timeline:
    """A pipeline that takes new values once in every `beat` clocks, and holds them that long.

    Call `close` when all taps have been asked for. Only a dry run may ask for a value before it
    is there; `shortfall` is then the most clocks by which one was late.
    """

    def __init__(self, m: Module, beat: int, depth: Depth) -> None:
        self.m, self.depth, self.shortfall = m, depth, 0
        self._beat = beat
        self._taps: dict[Timed, dict[int, Any]] = {}
        self._ports: dict[Ram, list[_Port]] = defaultdict(list)
        self._phase = Signal(range(beat))
        m.d.sync += self._phase.eq(following(self._phase, beat))

    def tick(self, cycle: int) -> Value:
        """High on `cycle` of every beat."""
        return self._phase == cycle % self._beat

    def at(self, timed: Timed, cycle: int) -> Any:
        if cycle == timed.cycle or not len(Value.cast(timed.value)):
            return timed.value
        if is_dry(self.m):
            self.shortfall = max(self.shortfall, timed.cycle - cycle)
            return timed.value
        assert cycle > timed.cycle, f"{timed.value!r} is not there before cycle {timed.cycle}"
        taps = self._taps.setdefault(timed, {})
        if cycle not in taps:
            taps[cycle] = Signal(timed.value.shape(), name="tap")
        return taps[cycle]

    def stage(self, logic: Callable[..., Any], *operands: Timed, due: int | None = None) -> Timed:
        """`logic` of the operands in a register, as early as possible or on the cycle `due`."""
        cycle = max(operand.cycle for operand in operands) if due is None else due - 1
        result = logic(*(self.at(operand, cycle) for operand in operands))
        return Timed(result, cycle).registered(self.m)

    def read(
        self, ram: Ram, address: Timed, due: int | None = None, latency: int | None = None
    ) -> Timed:
        """The word at `address`, as early as possible or on the cycle `due`."""
        latency = latency or ram.latency
        cycle = address.cycle if due is None else due - latency
        if self._beat == 1 or latency == 1:
            word = ram.read(self.at(address, cycle), latency, en=self.tick(cycle))
        else:
            word = self._read_shared(ram, self.at(address, cycle), cycle)
        return Timed(word, cycle + latency)

    def free_cycle(self, ram: Ram, cycle: int) -> int:
        """The last cycle up to this one on which a read needs no new port, or else this one."""
        ports, earlier = self._ports[ram], range(cycle, cycle - self._beat, -1)
        free = (each for each in earlier for port in ports if each % self._beat not in port.phases)
        return next(free, cycle)

    def write(self, ram: Ram, valid: Timed, address: Timed, word: Timed) -> None:
        cycle = max(valid.cycle, address.cycle, word.cycle)
        ram.write(self.at(valid, cycle), self.at(address, cycle), self.at(word, cycle))

    def close(self) -> None:
        for timed, taps in self._taps.items():
            value, cycle = timed.value, timed.cycle
            for later in sorted(taps):
                value, cycle = self._carry(value, cycle, later, timed.pulse), later
                self.m.d.comb += taps[later].eq(value)

    def _read_shared(self, ram: Ram, address: Value, cycle: int) -> Any:
        """Each port is a copy of the RAM, so readers share one if they need it on other clocks."""
        phase, ports = cycle % self._beat, self._ports[ram]
        port = next((port for port in ports if phase not in port.phases), None)
        if port is None:
            shared = Signal(len(address), name="address")
            ports.append(port := _Port(shared, ram.read(shared, latency=1), set()))
        else:  # a RAM's size has one register for each port
            tally(self.m, lambda: Size(ffs=len(Value.cast(port.word))))
        with self.m.If(self.tick(cycle) if port.phases else 1):
            self.m.d.comb += port.address.eq(address)
        port.phases.add(phase)
        return registered(self.m, port.word, en=self.tick(cycle + 1))

    def _carry(self, value: Any, start: int, end: int, pulse: bool) -> Any:
        """A plain delay line, or one register for each beat on the way if that is smaller."""
        width, hops = len(Value.cast(value)), ceiling(end - start, self._beat)
        line = delay_size(width, end - start, reset=pulse, depth=self.depth)
        if cost(line) <= width * hops + pulse:
            return delayed(self.m, value, end - start, reset=pulse, depth=self.depth)
        while start < end:
            arrival = min(start + self._beat, end)
            held = Signal(value.shape(), name="held", reset_less=not pulse)
            with self.m.If(self.tick(start if pulse else arrival - 1)):
                self.m.d.sync += held.eq(value)
            value, start = held & self.tick(arrival) if pulse else held, arrival
        return value
