"""Steps that each give one value in every interval, and the uses that join them.

A step refers to another by its place in the list: to an earlier one, unless it carries a value
round a loop. Cycles are those of the first value.
"""

from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from spso.hdl.arithmetic.catalog import Choices
from spso.hdl.dataflow.lookup import FloatTable
from spso.spec.machine import Depth
from spso.spec.operations import Op

SIGN = 1 << 31
COMMUTATIVE = Op.ADD, Op.MULTIPLY
FIRST_FOLDED_CYCLE = 2  # The phase of an interval is known only from here on.


class Use(NamedTuple):
    """The value that a step gives `lag` cycles after its first one. A change of sign is free."""

    step: int
    lag: int = 0
    absolute: bool = False
    negative: bool = False

    def later(self, cycles: int) -> Use:
        return self._replace(lag=self.lag + cycles)

    def negated(self) -> Use:
        return self._replace(negative=not self.negative)


class Pick(NamedTuple):
    """A value that is taken if all of some truths hold. A negated truth is its opposite."""

    value: Use
    when: tuple[Use, ...] = ()


Selection = tuple[Pick, ...]  # Exactly one of them holds.


def either(truth: Use, yes: Selection, no: Selection) -> Selection:
    """A selection that is left to the multiplexer in front of an operator."""
    cases = (truth, yes), (truth.negated(), no)
    return tuple(Pick(pick.value, (case, *pick.when)) for case, port in cases for pick in port)


@dataclass(frozen=True, kw_only=True)
class Step:
    earliest: int = 0
    operands: tuple[Use, ...] = ()
    width: int = 32
    choices: Choices = None


@dataclass(frozen=True, kw_only=True)
class Steady(Step):
    """A value that stands from `earliest` on. With one choice it is a constant."""


@dataclass(frozen=True, kw_only=True)
class Arrival(Step):
    """A value that comes on the cycle `earliest`, for one clock."""


@dataclass(frozen=True, kw_only=True)
class Request(Step):
    """A value that comes when it is first needed, and stays for an interval."""


@dataclass(frozen=True, kw_only=True)
class Buffer(Request):
    """A request to a memory, which takes in its operand at once and can answer `gap` later."""

    gap: int


@dataclass(frozen=True, kw_only=True)
class Operation(Step):
    """The work of an operator. Its `operands` are all the uses in its `ports`."""

    op: Op | FloatTable
    ports: tuple[Selection, ...]

    @staticmethod
    def of(op: Op | FloatTable, ports: tuple[Selection, ...]) -> Operation:
        uses = tuple(use for port in ports for value, when in port for use in (value, *when))
        return Operation(op=op, ports=ports, operands=uses, width=op.result.value)


@dataclass(frozen=True, kw_only=True)
class Output(Step):
    """Values that leave together, as soon as they can. One that is `held` stays for an interval."""

    held: bool = False


@dataclass
class Flow:
    depth: Depth
    interval: int
    dsps_saved: int = 0  # These two are the machine's.
    saves_brams: bool = False
    steps: list[Step] = field(default_factory=list)

    def add(self, step: Step) -> Use:
        self.steps.append(step)
        return Use(len(self.steps) - 1)

    def constant(self, word: int) -> Use:
        return self.add(Steady(choices=frozenset({word})))

    def apply(self, op: Op | FloatTable, *operands: Use) -> Use:
        match op:
            case Op.NEGATIVE:
                return operands[0].negated()
            case Op.ABSOLUTE:
                return operands[0]._replace(absolute=True, negative=False)
        return self.operate(op, *((Pick(use),) for use in operands))

    def operate(self, op: Op | FloatTable, *ports: Selection) -> Use:
        if op == Op.SUBTRACT:  # As a sum, it can share any adder.
            op, ports = Op.ADD, (ports[0], tuple(Pick(v.negated(), when) for v, when in ports[1]))
        if op in COMMUTATIVE:  # Known operands go second, to meet at a shared operator's port.
            ports = tuple(sorted(ports, key=lambda port: bool(self.choices(port))))
        return self.add(Operation.of(op, ports))

    def carry(self, first: Use, initial: Use) -> Use:
        """`initial` while `first` holds, and otherwise what `feed_back` is given later."""
        return self.apply(Op.WHERE, first, initial, initial)

    def feed_back(self, carry: Use, following: Use, period: int) -> None:
        """Gives a carry the value that `following` had `period` cycles before."""
        step = self.steps[carry.step]
        assert isinstance(step, Operation)
        earlier = (Pick(following.later(-period)),)
        self.steps[carry.step] = Operation.of(step.op, (*step.ports[:2], earlier))

    def choices(self, port: Selection) -> Choices:
        (use, _), *others = port
        words = None if others else self.steps[use.step].choices
        kept = SIGN - 1 if use.absolute else -1
        return words and frozenset(word & kept ^ SIGN * use.negative for word in words)

    def varying_bits(self, step: int) -> int:
        """How many bits of a step's value are not constant."""
        words = self.steps[step].choices
        if words is None:
            return self.steps[step].width
        return (reduce(int.__or__, words) ^ reduce(int.__and__, words)).bit_count()
