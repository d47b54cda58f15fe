"""Keeps track of the cycle on which each value of a beat exists, and inserts the delays."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from amaranth import Module, Signal, Value

from spso.hdl.primitives.delay import cost, delay_size, delayed
from spso.hdl.primitives.logic import following, registered
from spso.hdl.primitives.ram import Ram, read_latency
from spso.spec.integers import ceiling
from spso.spec.machine import Depth, Machine


@dataclass(frozen=True, eq=False)
class Timed:
    """A value that holds for one beat from `cycle`, counted from the launch of that beat.

    A `pulse` is high for one clock only, and a reset clears it.
    """

    value: Any
    cycle: int
    pulse: bool = False


class _Port(NamedTuple):
    """A read port that several readers use in turn."""

    address: Signal
    word: Any
    phases: set[int]


def read_ports(dues: Sequence[int], machine: Machine) -> int:
    """How many ports, and so copies, a RAM needs for words that are due on these cycles."""
    if read_latency(machine.depth) == 1:  # there is no register to hold a word in
        return len(dues)
    return max(Counter(due % machine.beat for due in dues).values(), default=0)


class Timeline:
    """The pipeline of one particle part. Call `close` when all taps have been asked for."""

    def __init__(self, m: Module, beat: int, depth: Depth) -> None:
        self.m, self.depth = m, depth
        self._beat = beat
        self._taps: dict[Timed, dict[int, Any]] = {}
        self._turns: dict[Ram, list[_Port]] = defaultdict(list)
        self._phase = Signal(range(beat))
        m.d.sync += self._phase.eq(following(self._phase, beat))

    def tick(self, cycle: int) -> Value:
        """High on `cycle` of every beat."""
        return self._phase == cycle % self._beat

    def at(self, timed: Timed, cycle: int) -> Any:
        if cycle == timed.cycle or not len(Value.cast(timed.value)):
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
        return Timed(registered(self.m, result), cycle + 1)

    def read(
        self, ram: Ram, address: Timed, due: int | None = None, latency: int | None = None
    ) -> Timed:
        """The word at `address`, as early as possible or on the cycle `due`."""
        latency = latency or ram.latency
        cycle = address.cycle if due is None else due - latency
        if self._beat == 1 or latency == 1:
            word = ram.read(self.at(address, cycle), latency, en=self.tick(cycle))
        else:
            word = self._read_in_turn(ram, self.at(address, cycle), cycle)
        return Timed(word, cycle + latency)

    def write(self, ram: Ram, valid: Timed, address: Timed, word: Timed) -> None:
        cycle = max(valid.cycle, address.cycle, word.cycle)
        ram.write(self.at(valid, cycle), self.at(address, cycle), self.at(word, cycle))

    def close(self) -> None:
        for timed, taps in self._taps.items():
            value, cycle = timed.value, timed.cycle
            for later in sorted(taps):
                value, cycle = self._carry(value, cycle, later, timed.pulse), later
                self.m.d.comb += taps[later].eq(value)

    def _read_in_turn(self, ram: Ram, address: Value, cycle: int) -> Any:
        """Each port is a copy of the RAM, so readers share one if they need it on other clocks."""
        phase, ports = cycle % self._beat, self._turns[ram]
        port = next((port for port in ports if phase not in port.phases), None)
        if port is None:
            shared = Signal(len(address), name="address")
            ports.append(port := _Port(shared, ram.read(shared, latency=1), set()))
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
