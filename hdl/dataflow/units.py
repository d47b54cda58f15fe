"""Which operations share an operator. A unit is one operator and the operations bound to it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from typing import NamedTuple

from spso.hdl.arithmetic.catalog import Choices, operator
from spso.hdl.arithmetic.operator import Operator
from spso.hdl.dataflow.flow import Flow, Operation, Use
from spso.hdl.dataflow.lookup import FloatTable, TableReader
from spso.hdl.primitives.delay import cost
from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth
from spso.spec.operations import Op

SHORTEST_CHAIN, LONGEST_CHAIN = 4, 10  # inputs of a multiplexer whose LUTs are in series
_OPEN_UNITS = 4  # An operation looks at this many units that have a free phase.
_SHARE_WAITING = 0.75  # This share of a shared operator's results needs a register to wait in.
_FACTOR_BITS = 9  # About this many bits differ among the known values of an operand.


class Need(NamedTuple):
    """What an operator has to be able to do: the arguments of the catalog."""

    op: Op | FloatTable
    depth: Depth
    choices: tuple[Choices, ...]
    square: bool
    dsps_saved: int

    def joined(self, other: Need) -> Need:
        choices = tuple(a and b and a | b for a, b in zip(self.choices, other.choices, strict=True))
        return self._replace(choices=choices, square=self.square and other.square)

    def operator(self) -> Operator | TableReader:
        if isinstance(self.op, FloatTable):
            return TableReader(self.op, self.depth)
        return operator(self.op, self.depth, self.choices, self.square, self.dsps_saved)


@dataclass(frozen=True, eq=False)
class Unit:
    """An operator and the steps that it carries out, each on a phase of its own."""

    need: Need
    steps: tuple[int, ...]
    sources: tuple[frozenset[Hashable], ...]  # These guess at each multiplexer's inputs.

    @property
    def shared(self) -> bool:
        return len(self.steps) > 1

    @property
    def staged(self) -> bool:
        return is_staged(self.need.depth, len(self.steps))

    @property
    def latency(self) -> int:
        return _figures(self.need)[0] + self.staged

    @property
    def operator_size(self) -> Size:
        return _figures(self.need)[1]

    @property
    def likely_cost(self) -> float:
        """With multiplexers and registers, before it is known what they will select and hold."""
        if not self.shared:
            return cost(self.operator_size)
        op, total = self.need.op, cost(self.operator_size)
        ports = zip(op.operands, self.need.choices, self.sources, strict=False)
        for kind, choices, sources in ports:
            bits = kind.value if choices is None else _FACTOR_BITS
            total += bits * (multiplexer_luts(len(sources)) + self.staged)
        return total + _SHARE_WAITING * op.result.value * len(self.steps)

    def joined(self, other: Unit) -> Unit:
        sources = tuple(a | b for a, b in zip(self.sources, other.sources, strict=True))
        return Unit(self.need.joined(other.need), self.steps + other.steps, sources)


def is_staged(depth: Depth, operations: int) -> bool:
    """Whether an operator shared by so many has a register behind its multiplexers."""
    return operations > 1 and depth > Depth.SHALLOW


def multiplexer_luts(inputs: int) -> int:
    """For one bit: a LUT takes two inputs, and another joins up to four chains of those."""
    return ceil(inputs / 2) + (inputs > LONGEST_CHAIN) if inputs > 1 else 0


def share(units: Iterable[Unit], interval: int) -> list[Unit]:
    """Joins each unit, in this order, to the earlier one where it costs least, if any."""
    full: list[Unit] = []
    unfilled: dict[Op | FloatTable, list[Unit]] = defaultdict(list)
    for unit in units:
        hosts = unfilled[unit.need.op]
        options: list[tuple[float, Unit | None, Unit]] = [(unit.likely_cost, None, unit)]
        for host in hosts[-_OPEN_UNITS:]:
            joined = host.joined(unit)
            options.append((joined.likely_cost - host.likely_cost, host, joined))
        _, old, new = min(options, key=lambda option: option[0])
        if old:
            hosts.remove(old)
        (full if len(new.steps) == interval else hosts).append(new)
    return full + [unit for hosts in unfilled.values() for unit in hosts]


def own_unit(flow: Flow, index: int, *, merged: bool = False) -> Unit:
    """A unit for one step.

    With `merged`, the guess at its multiplexers assumes that one shared adder makes all sums and
    one shared multiplier all products, so that each kind is a single input.
    """
    step = flow.steps[index]
    assert isinstance(step, Operation)
    choices = (*map(flow.choices, step.ports), None)[: max(2, len(step.ports))]
    square = step.op == Op.MULTIPLY and step.ports[0] == step.ports[1]

    def source(use: Use) -> Hashable:
        maker = flow.steps[use.step]
        if merged and isinstance(maker, Operation) and maker.op in (Op.ADD, Op.MULTIPLY):
            return maker.op
        return use.step, use.lag

    sources = tuple(frozenset(source(pick.value) for pick in port) for port in step.ports)
    saved = flow.dsps_saved * (step.op == Op.MULTIPLY)
    return Unit(Need(step.op, flow.depth, choices, square, saved), (index,), sources)


def fully_shared_size(flow: Flow) -> Size:
    """Of the operators alone, if every one of them were busy on every clock."""
    sizes: dict[Op | FloatTable, list[Size]] = defaultdict(list)
    for index, step in enumerate(flow.steps):
        if isinstance(step, Operation):
            sizes[step.op].append(own_unit(flow, index).operator_size)
    shares = (sum(each, Size()) * (1 / min(flow.interval, len(each))) for each in sizes.values())
    return sum(shares, Size())


@lru_cache(maxsize=4096)
def _figures(need: Need) -> tuple[int, Size]:
    built = need.operator()
    return built.latency, built.size
