"""Builds what a plan says."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_

from amaranth import Cat, Const, EnableInserter, Module, Mux, Signal, Value

from spso.hdl.dataflow.flow import Steady, Use
from spso.hdl.dataflow.lookup import TableReader
from spso.hdl.dataflow.phases import Phases
from spso.hdl.dataflow.plan import CircuitPlan, Place, Turn
from spso.hdl.dataflow.units import Unit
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
        self._wires: dict[Place, Value] = {}
        for index, step in enumerate(plan.flow.steps):
            if isinstance(step, Steady) and step.choices and len(step.choices) == 1:
                self._wires[Place(index, 0)] = Const(min(step.choices), step.width)
            else:
                self._wires[Place(index, 0)] = Signal(step.width, name=f"step{index}")
        for index in range(len(plan.flow.steps)):
            self._add_line(index)
        for unit in plan.units:
            self._add_unit(unit)

    def source(self, index: int) -> Value:
        return self._wires[Place(index, 0)]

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
            self._wires[Place(index, far)] = value

    def _add_unit(self, unit: Unit) -> None:
        m, first = self._m, unit.steps[0]
        block = unit.need.operator()
        for operand, turns in zip(block.operands, self._plan.ports(unit), strict=True):
            m.d.comb += operand.eq(delayed(m, self._selected(turns), unit.staged))
        m.d.comb += self.source(first).eq(block.result)
        if isinstance(block, TableReader):
            self.readers.append(block)
        elif 1 < self._plan.timetable.holds[first] == self._plan.flow.interval:
            block = block.enabled_by(self.phases.on([self._plan.timetable.start(first)]))
        m.submodules[f"{unit.need.op}{first}"] = block

    def _selected(self, turns: Sequence[Turn]) -> Value:
        """A multiplexer. Turns that differ only in sign share an input for all the other bits."""
        magnitudes, signs = [], []
        for alike in _grouped(turns, lambda turn: turn.place):
            value = self._wires[alike[0].place]
            magnitudes.append((value[:-1], alike))
            for same in _grouped(alike, lambda turn: turn.pick.value._replace(step=0, lag=0)):
                signs.append((_signed(value, same[0].pick.value)[-1], same))
        return Cat(self._multiplexer(magnitudes), self._multiplexer(signs))

    def _multiplexer(self, inputs: Sequence[tuple[Value, list[Turn]]]) -> Value:
        if len(inputs) == 1:
            return inputs[0][0]
        if len(inputs) == 2:
            return Mux(self._select_line(inputs[0][1]), inputs[0][0], inputs[1][0])
        return reduce(or_, (Mux(self._select_line(turns), value, 0) for value, turns in inputs))

    def _select_line(self, turns: Sequence[Turn]) -> Value:
        phases = [turn.phase for turn in turns if not turn.pick.when]
        terms = [self.phases.on(phases)] if phases else []
        for turn in (turn for turn in turns if turn.pick.when):
            truths = [self._read(turn.step, use) for use in turn.pick.when]
            terms.append(Cat(self.phases.on([turn.phase]), *truths).all())
        return reduce(or_, terms)

    def _read(self, index: int, use: Use) -> Value:
        return _signed(self._wires[self._plan.place(index, use)], use)


def _grouped(turns: Iterable[Turn], key: Callable[[Turn], Hashable]) -> Iterable[list[Turn]]:
    groups: dict[Hashable, list[Turn]] = defaultdict(list)
    for turn in turns:
        groups[key(turn)].append(turn)
    return groups.values()


def _signed(value: Value, use: Use) -> Value:
    sign = Const(0) if use.absolute else value[-1]
    return Cat(value[:-1], ~sign if use.negative else sign)
