"""A flow's timetable, registers and multiplexers: all that is needed to build it or to size it."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from random import Random
from typing import NamedTuple

from spso.hdl.dataflow.flow import COMMUTATIVE, Flow, Operation, Output, Pick, Use
from spso.hdl.dataflow.phases import phases_size
from spso.hdl.dataflow.timetable import Timetable
from spso.hdl.dataflow.units import Unit, multiplexer_luts, own_unit, share
from spso.hdl.primitives.delay import cost
from spso.hdl.primitives.size import Size

_EFFORT = 600  # All the plans that are tried schedule about this many operations together.
_MOST_TRIALS = 24
_INTERVAL_COST = 300  # An interval of latency is worth this many LUTs and flip-flops.


class Tap(NamedTuple):
    """Where a value stands: `stage` registers down the line of a step."""

    step: int
    stage: int


class MuxInput(NamedTuple):
    """An input of the multiplexer in front of a unit, and when a step selects it."""

    step: int
    phase: int
    tap: Tap
    pick: Pick


@dataclass
class Register:
    """Holds results of one shared unit, each of which is last read before the next comes."""

    step: int  # The first of those results names the register.
    loads: set[int] = field(default_factory=set)  # It loads on these phases.
    busy: int = 0  # This has a bit set for each phase on which it holds a value.


class CircuitPlan:
    def __init__(self, timetable: Timetable) -> None:
        self.timetable, self.flow = timetable, timetable.flow
        self.units = list(dict.fromkeys(timetable.units.values()))
        self.registers: dict[int, Register] = {}  # Only steps that share one are listed.
        for unit in self.units:
            self._share_registers(unit)
        self._taps = {
            reader: self._tap(index, stage)
            for index, readers in enumerate(timetable.users)
            for reader, stage in zip(readers, timetable.stages(index), strict=True)
        }

    def tap(self, user: int, use: Use) -> Tap:
        """Where a step finds an operand. Two taps are equal if they are the same wires."""
        return self._taps[user, use]

    def varies_whole(self, tap: Tap) -> bool:
        """Whether none of a value's bits are constant."""
        return self.timetable.widths[tap.step] == 32

    def phase(self, cycle: int) -> int:
        return cycle % self.flow.interval

    def load_phase(self, index: int) -> int:
        """The phase on which a step's line moves on."""
        return self.phase(self.timetable.ready(index) + self.timetable.holds[index] - 1)

    def ports(self, unit: Unit) -> list[list[MuxInput]]:
        """What each operand of a unit selects. Where their order is free, that is least."""
        ports: list[list[MuxInput]] = [[] for _ in unit.need.op.operands]
        commutes = unit.need.op in COMMUTATIVE and unit.need.choices == (None, None)

        def new_inputs(entries: list[list[MuxInput]]) -> int:
            pairs = zip(ports, entries, strict=True)
            return sum(len({t.tap for t in new} - {t.tap for t in old}) for old, new in pairs)

        for index in sorted(unit.steps):
            entries = self._mux_inputs(index)
            entries = min(entries, entries[::-1], key=new_inputs) if commutes else entries
            for port, new in zip(ports, entries, strict=True):
                port += new
        return ports

    @cached_property
    def size(self) -> Size:
        sizes = [unit.operator_size for unit in self.units]
        strobes: set[frozenset[int]] = set()
        for index in range(len(self.flow.steps)):
            register = self.registers.get(index)
            if any(self.timetable.stages(index)) and (register is None or register.step == index):
                sizes.append(self.timetable.line_size(index))
                strobes.add(frozenset(register.loads if register else {self.load_phase(index)}))
        for unit in self.units:
            for port in self.ports(unit):
                selects: dict[Tap, set[int]] = defaultdict(set)
                for entry in port:
                    selects[entry.tap].add(entry.phase)
                strobes.update(map(frozenset, selects.values() if len(selects) > 1 else ()))
                sizes.append(self._multiplexer_size(list(selects), unit.staged))
        return sum(sizes, phases_size(self.flow.interval, len(strobes)))

    @property
    def latency(self) -> int:
        steps = enumerate(self.flow.steps)
        return max(self.timetable.start(i) for i, step in steps if isinstance(step, Output))

    def _mux_inputs(self, index: int) -> list[list[MuxInput]]:
        step, phase = self.flow.steps[index], self.phase(self.timetable.start(index))
        assert isinstance(step, Operation)
        return [
            [MuxInput(index, phase, self.tap(index, p.value), p) for p in port]
            for port in step.ports
        ]

    def _multiplexer_size(self, taps: list[Tap], staged: bool) -> Size:
        widths = sorted((self.timetable.widths[tap.step] for tap in taps), reverse=True)
        # The bits that vary in exactly the widest `count` inputs have a multiplexer of that many.
        spans = enumerate((wide - narrow for wide, narrow in pairwise([*widths, 0])), 1)
        luts = sum(bits * max(len(taps) > 1, multiplexer_luts(count)) for count, bits in spans)
        return Size(luts=luts, ffs=max(widths) * staged)

    def _share_registers(self, unit: Unit) -> None:
        registers: list[Register] = []
        for index in sorted(unit.steps if unit.shared else (), key=self.timetable.ready):
            if max(self.timetable.stages(index)) != 1:
                continue
            first, last = self.timetable.ready(index) + 1, max(self.timetable.reads(index))
            readers = [self.flow.steps[user] for user, _ in self.timetable.users[index]]
            if any(isinstance(reader, Output) and reader.held for reader in readers):
                last = first + self.flow.interval - 1
            busy = sum(1 << self.phase(cycle) for cycle in range(first, last + 1))
            register = next((each for each in registers if not each.busy & busy), None)
            if register is None:
                registers.append(register := Register(index))
            register.busy |= busy
            register.loads.add(self.load_phase(index))
            self.registers[index] = register

    def _tap(self, index: int, stage: int) -> Tap:
        if stage == 0 and index in self.timetable.units:
            return Tap(self.timetable.units[index].steps[0], 0)
        return Tap(self.registers[index].step if index in self.registers else index, stage)


def plan(flow: Flow) -> CircuitPlan:
    """The best of a few plans, and always the same one. Every step must lead to a result."""
    operations = [i for i, step in enumerate(flow.steps) if isinstance(step, Operation)]
    alone = {i: own_unit(flow, i) for i in operations}
    remaining = _remaining_latencies(flow, alone)
    trials = min(_EFFORT // (len(operations) + 1), _MOST_TRIALS if flow.interval > 1 else 2)
    plans = []
    for trial in range(max(trials, 1)):
        draw = Random(trial)
        urgency = [cycles * (1 + draw.random() * trial / 8) for cycles in remaining]
        # The costliest go first, so that cheaper operations can use the phases that they leave.
        order = sorted(operations, key=lambda i: (-_price_class(alone[i]), -urgency[i]))
        units = (own_unit(flow, i, merged=trial % 3 != 1) for i in order)
        timetable = _scheduled(flow, share(units, flow.interval), urgency)
        if trial % 2 == 0:
            timetable.postpone()
        timetable.relax(+1, -1, +1)
        plans.append(CircuitPlan(timetable))
    return min(plans, key=lambda p: cost(p.size) + _INTERVAL_COST * p.latency / flow.interval)


def _scheduled(flow: Flow, units: list[Unit], urgency: list[float]) -> Timetable:
    """Operations get operators of their own, until every loop comes round in time."""
    while (timetable := Timetable(flow, units, urgency)).overdue:
        leaving = timetable.hindrances()
        units = [own_unit(flow, index) for index in sorted(leaving)] + [
            reduce(Unit.joined, staying)
            for unit in units
            if (staying := [own_unit(flow, i) for i in unit.steps if i not in leaving])
        ]
    return timetable


def _price_class(unit: Unit) -> int:
    return int(cost(unit.operator_size)).bit_length()


def _remaining_latencies(flow: Flow, units: dict[int, Unit]) -> list[int]:
    """For each step, the longest way from its start to a result."""
    remaining = [0] * len(flow.steps)
    for index in reversed(range(len(flow.steps))):
        remaining[index] += units[index].latency if index in units else 0
        for use in flow.steps[index].operands:
            if use.step < index:
                remaining[use.step] = max(remaining[use.step], remaining[index] + use.lag)
    return remaining
