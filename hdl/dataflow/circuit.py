"""Builds what a plan says."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from itertools import batched, pairwise
from operator import or_

from amaranth import Cat, Const, EnableInserter, Module, Mux, Signal, Value

from spso.hdl.dataflow.chain import ChainLink
from spso.hdl.dataflow.flow import Steady, Use
from spso.hdl.dataflow.lookup import TableReader
from spso.hdl.dataflow.phases import Phases
from spso.hdl.dataflow.plan import CircuitPlan, MuxInput, Tap
from spso.hdl.dataflow.units import LONGEST_CHAIN, SHORTEST_CHAIN, Unit
from spso.hdl.primitives.delay import delayed


class Circuit:
    """A plan's operators, lines and multiplexers in `m`. `start` marks cycle 0 of an interval.

    The caller drives the `source` of each step that is not an operation or a constant, and gives
    each of the `readers` its table.
    """

    def __init__(self, m: Module, plan: CircuitPlan, start: Value) -> None:
        self._m, self._plan = m, plan
        self.phases = Phases(m, plan.flow.interval, start)
        self.readers: list[TableReader] = []
        self._wires: dict[Tap, Value] = {}
        for index, step in enumerate(plan.flow.steps):
            if isinstance(step, Steady) and step.choices and len(step.choices) == 1:
                self._wires[Tap(index, 0)] = Const(min(step.choices), step.width)
            else:
                self._wires[Tap(index, 0)] = Signal(step.width, name=f"step{index}")
        for index in range(len(plan.flow.steps)):
            self._add_line(index)
        for unit in plan.units:
            self._add_unit(unit)

    def source(self, index: int) -> Value:
        return self._wires[Tap(index, 0)]

    def operands(self, index: int) -> list[Value]:
        """What a step reads on the cycle on which it starts."""
        return [self._read(index, use) for use in self._plan.flow.steps[index].operands]

    def _add_line(self, index: int) -> None:
        plan = self._plan
        stages = sorted({0, *plan.timetable.stages(index)})
        register = plan.registers.get(index)
        if len(stages) == 1 or (register and register.step != index):
            return
        line = Module()
        moves = self.phases.on(register.loads if register else [plan.load_phase(index)])
        self._m.submodules[f"line{index}"] = EnableInserter(moves)(line)
        unit = plan.timetable.units.get(index)
        value = self.source(unit.steps[0] if unit else index)
        for near, far in pairwise(stages):
            value = delayed(
                line, value, far - near, depth=plan.flow.depth, saves_brams=plan.flow.saves_brams
            )
            self._wires[Tap(index, far)] = value

    def _add_unit(self, unit: Unit) -> None:
        m, first = self._m, unit.steps[0]
        block = unit.need.operator()
        for operand, entries in zip(block.operands, self._plan.ports(unit), strict=True):
            m.d.comb += operand.eq(delayed(m, self._selected(entries), unit.staged))
        m.d.comb += self.source(first).eq(block.result)
        if isinstance(block, TableReader):
            self.readers.append(block)
        elif 1 < self._plan.timetable.holds[first] == self._plan.flow.interval:
            block = block.enabled_by(self.phases.on([self._plan.timetable.start(first)]))
        m.submodules[f"{unit.need.op}{first}"] = block

    def _selected(self, entries: Sequence[MuxInput]) -> Value:
        """A multiplexer. Entries that differ only in sign share an input for all the other bits."""
        magnitudes, signs = [], []
        for alike in _grouped(entries, lambda entry: entry.tap):
            value = self._wires[alike[0].tap]
            magnitudes.append((value[:-1], alike))
            for same in _grouped(alike, lambda entry: entry.pick.value._replace(step=0, lag=0)):
                signs.append((_signed(value, same[0].pick.value)[-1], same))
        return Cat(self._multiplexer(magnitudes), self._multiplexer(signs))

    def _multiplexer(self, inputs: Sequence[tuple[Value, list[MuxInput]]]) -> Value:
        if len(inputs) == 1:
            return inputs[0][0]
        if len(inputs) == 2:
            return Mux(self._select_line(inputs[0][1]), inputs[0][0], inputs[1][0])
        # Synthesis does better than a chain with constants, and with the few bits of a factor.
        whole = [each for each in inputs if self._plan.varies_whole(each[1][0].tap)]
        chained = whole if len(whole) >= SHORTEST_CHAIN and len(inputs[0][0]) > 1 else []
        others = (each for each in inputs if not any(each is other for other in chained))
        masked = (Mux(self._select_line(entries), value, 0) for value, entries in others)
        chains = map(self._chain, batched(chained, LONGEST_CHAIN, strict=False))
        return reduce(or_, [*chains, *masked])

    def _chain(self, inputs: Sequence[tuple[Value, list[MuxInput]]]) -> Value:
        """Up to the pair that is selected, it carries the bit that chooses within a pair, or 0."""
        m, width = self._m, len(inputs[0][0])
        # A line that waits for a truth comes late, so it enters near the end, and not in that bit.
        inputs = sorted(inputs, key=lambda each: any(entry.pick.when for entry in each[1]))
        seconds, firsts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
        second = self._select_line([entry for _, entries in seconds for entry in entries])
        carried = second.replicate(width)
        for place, first in enumerate(firsts):
            pair = first, *seconds[place : place + 1]
            selected = self._select_line([entry for _, entries in pair for entry in entries])
            if len(pair) == 1:
                return Mux(selected, pair[0][0], carried)
            m.submodules += (link := ChainLink(width))
            m.d.comb += [link.selected.eq(selected), link.carried.eq(carried)]
            m.d.comb += [link.first.eq(pair[0][0]), link.second.eq(pair[1][0])]
            carried = link.result
        return carried

    def _select_line(self, entries: Sequence[MuxInput]) -> Value:
        phases = [entry.phase for entry in entries if not entry.pick.when]
        terms = [self.phases.on(phases)] if phases else []
        for entry in (entry for entry in entries if entry.pick.when):
            truths = [self._read(entry.step, use) for use in entry.pick.when]
            terms.append(Cat(self.phases.on([entry.phase]), *truths).all())
        return reduce(or_, terms, Const(0))

    def _read(self, index: int, use: Use) -> Value:
        return _signed(self._wires[self._plan.tap(index, use)], use)


def _grouped(
    entries: Iterable[MuxInput], key: Callable[[MuxInput], Hashable]
) -> Iterable[list[MuxInput]]:
    groups: dict[Hashable, list[MuxInput]] = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups.values()


def _signed(value: Value, use: Use) -> Value:
    sign = Const(0) if use.absolute else value[-1]
    return Cat(value[:-1], ~sign if use.negative else sign)
