"""Pipelined operators, each written once for every depth.

A circuit is a function of its stages, which hold its operands as `s.a`, `s.b` and `s.c`:

    def distance(s: Stages) -> Value:
        s.difference = s.a - s.b
        s.cut(Depth.DEEP)  # a register here at DEEP and DEEPEST
        s.result = abs(s.difference)
        s.cut()  # and here at every depth
        return s.result

Reading `s.name` gives the value as it stands in the current stage, behind as many registers as
there were cuts since it was set. A Python variable is good only until the next cut.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from amaranth import EnableInserter, Instance, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.sharing import GENERAL, shared_instance
from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth
from spso.spec.operations import Op

OPERANDS = "abc"


class Later(NamedTuple):
    """The output of a block with registers of its own, to be read `cuts` cuts from now."""

    value: Value
    cuts: int


@dataclass
class _Pipeline:
    m: Module
    depth: Depth
    stage: int = 0
    blocks: list[Callable[[], Any]] = field(default_factory=list)


class Stages:
    """Named values that keep step with a pipeline as it is written."""

    _pipeline: _Pipeline
    _values: dict[str, tuple[int, list[Signal]]]  # the first stage of each, and a copy per stage

    def __init__(self, pipeline: _Pipeline) -> None:
        vars(self).update(_pipeline=pipeline, _values={})

    @property
    def m(self) -> Module:
        return self._pipeline.m

    @property
    def depth(self) -> Depth:
        return self._pipeline.depth

    def cut(self, least: Depth = Depth.SHALLOW, most: Depth = Depth.DEEPEST) -> None:
        """Ends the stage, at depths from `least` to `most`."""
        self._pipeline.stage += self.within(least, most)

    def within(self, least: Depth, most: Depth = Depth.DEEPEST) -> bool:
        return least <= self.depth <= most

    def scope(self, **values: Any) -> Stages:
        """Fresh names on the same pipeline, for a part of a circuit that has cuts of its own."""
        inner = Stages(self._pipeline)
        for name, value in values.items():
            setattr(inner, name, value)
        return inner

    def add(self, block: Callable[[], Any]) -> None:
        """Adds the submodule that `block` makes. It is called only if hardware is wanted."""
        self._pipeline.blocks.append(block)

    def __setattr__(self, name: str, value: Any) -> None:
        value, cuts = value if isinstance(value, Later) else (Value.cast(value), 0)
        signal = Signal(value.shape(), name=name)
        self.m.d.comb += signal.eq(value)
        self._values[name] = self._pipeline.stage + cuts, [signal]

    def __getattr__(self, name: str) -> Signal:
        if name not in self._values:
            raise AttributeError(name)
        first, copies = self._values[name]
        age = self._pipeline.stage - first
        assert age >= 0, f"{name} is read before it arrives"
        while len(copies) <= age:
            register = Signal(
                copies[0].shape(), name=f"{name}_{first + len(copies)}", reset_less=True
            )
            self.m.d.sync += register.eq(copies[-1])
            copies.append(register)
        return copies[age]


Circuit = Callable[[Stages], Value]


@dataclass(frozen=True)
class Swapped:
    """A circuit with its two operands exchanged."""

    circuit: Circuit

    def __call__(self, s: Stages) -> Value:
        return self.circuit(s.scope(a=s.b, b=s.a))


class Operator(wiring.Component):
    """Takes operands on every clock; the result stands `latency` clocks later.

    There is no valid flag, enable or reset. The result is a register unless the latency is 0.
    It is `general` if synthesis can learn nothing from what feeds it.
    """

    result: Signal

    def __init__(
        self, op: Op, depth: Depth, circuit: Circuit, size: Size, general: bool = False
    ) -> None:
        self._label = f"{GENERAL}{op}" if general else str(op)
        self.op, self.depth, self.circuit, self.size = op, depth, circuit, size
        ports = {name: In(width) for name, width in _operand_widths(op)}
        super().__init__({**ports, "result": Out(op.result.value)})
        self.operands: list[Signal] = [getattr(self, name) for name in ports]
        self._shareable = True
        self._MustUse__silence = True  # Planning builds operators only to ask about them.

    @property
    def latency(self) -> int:
        return count_cuts(self.op, self.depth, self.circuit)

    def enabled_by(self, enable: Value) -> Any:
        """The operator, moving on only with `enable`. `EnableInserter` misses a shared module."""
        self._shareable = False
        return EnableInserter(enable)(self)

    def elaborate(self, platform: Any) -> Module | Instance:
        kind = self.op, self.depth, self.circuit
        like = partial(Operator, *kind, self.size)
        if (
            self._shareable
            and self.latency
            and (instance := shared_instance(self, (kind, self._label), self._label, like))
        ):
            return instance
        pipeline = _Pipeline(Module(), self.depth)
        s = Stages(pipeline).scope(**dict(zip(OPERANDS, self.operands, strict=False)))
        result = self.circuit(s)
        assert pipeline.stage == self.latency, "its outline leaves out something that cuts"
        s.m.d.comb += self.result.eq(result)
        s.m.submodules += [block() for block in pipeline.blocks]
        return s.m


def _operand_widths(op: Op) -> Iterator[tuple[str, int]]:
    return zip(OPERANDS, (kind.value for kind in op.operands), strict=False)


_cuts: dict[Hashable, int] = {}


def count_cuts(op: Op, depth: Depth, circuit: Circuit) -> int:
    """The latency of a circuit. Those of one `outline`, if they have one, are counted once."""
    circuit = circuit.circuit if isinstance(circuit, Swapped) else circuit
    outline = getattr(circuit, "outline", None)
    key = op, depth, outline(depth) if outline else circuit
    if key not in _cuts:
        _cuts[key] = _dry_run(op, depth, circuit)
    return _cuts[key]


def _dry_run(op: Op, depth: Depth, circuit: Circuit) -> int:
    """Writes it into a module that is thrown away."""
    pipeline = _Pipeline(Module(), depth)
    vars(pipeline.m)["_MustUse__silence"] = True
    circuit(Stages(pipeline).scope(**{name: Signal(width) for name, width in _operand_widths(op)}))
    return pipeline.stage
