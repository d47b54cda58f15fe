"""From a graph to scalar steps."""

from collections.abc import Callable
from math import inf

from spso.hdl.evaluators.compact.code import POINT, SHARED, Block, Code, Loop, Place, Step
from spso.hdl.evaluators.compact.fusion import Group, fuse
from spso.spec.binary32 import to_word
from spso.spec.graph import (
    Apply,
    Constant,
    Count,
    Data,
    Graph,
    Input,
    Item,
    Reduce,
    Scan,
    Slice,
    operands,
)
from spso.spec.operations import Op

_IDENTITIES = {Op.ADD: -0.0, Op.MULTIPLY: 1.0, Op.MINIMUM: inf, Op.MAXIMUM: -inf}
_WIDEST_STRIDE = 8
_UNROLLED_STEPS = 4096  # a larger graph is not made larger still
_SHORT_VECTOR = 3  # elements that cost less as steps than the loop around them does


def lower(graph: Graph, variables: int, stall: Callable[[Op], float]) -> Code:
    """`stall(op)` is how many other steps fit between a step and one that needs its result."""
    return _Lowering(graph, variables, stall).code()


class _Lowering:
    def __init__(self, graph: Graph, variables: int, stall: Callable[[Op], float]) -> None:
        self.graph, self.stall = graph, stall
        self.groups, self.kept = fuse(graph)
        self.widest = min(max(_UNROLLED_STEPS // len(graph.nodes), 1), _WIDEST_STRIDE)
        self.blocks = [Block([])]
        self.stores = [graph.layout.size, variables]
        self.constants: dict[int, int] = {}
        self.tables: dict[tuple[int, ...], Place] = {}
        self.places: dict[int, Place] = {}  # of a scalar, or of a stored vector's first element

    def code(self) -> Code:
        for group in self.groups:
            if group.extent is None:
                for member in group.members:
                    self.places[member] = self.single(member)
            else:
                self.sweep(group)
        names = [name for name in ("value", "violation") if name in self.graph.outputs]
        outputs = tuple(self.places[self.graph.outputs[name]] for name in names)
        return Code(self.blocks, outputs, self.stores, self.constants)

    def single(self, member: int) -> Place:
        """A node that needs no loop."""
        match node := self.graph.nodes[member]:
            case Apply():
                return self.step(node.op, tuple(self.places[each] for each in node.operands))
            case Input():
                return Place(POINT)
            case Data():
                return Place(SHARED, self.graph.layout.columns[node.name, node.column])
            case Constant():
                return self.table(node.words)
            case Count():
                # Read as a float, the integer n is the subnormal n * 2**-149.
                count = Place(SHARED, self.graph.layout.lengths[node.rows.name])
                for scale in (2.0**127, 2.0**22):
                    count = self.step(Op.MULTIPLY, (count, self.number(scale)))
                if node.rows.offset:
                    count = self.step(Op.ADD, (count, self.number(node.rows.offset)))
                return count
            case Slice(vector, index) | Item(vector, index):
                return self.element(vector, index)
            case _:
                raise AssertionError(f"{node} belongs in a loop")

    def sweep(self, group: Group) -> None:
        """A loop over as many elements at a time as keep the operators busy, then the rest."""
        extent = group.extent
        assert extent is not None
        stride = min(self.stride(group), self.graph.capacity(extent))
        looping = not isinstance(extent, int) or extent >= max(
            2 * stride, min(_SHORT_VECTOR, self.widest) + 1
        )
        totals: dict[int, Place] = {}
        for member in group.members:
            node = self.graph.nodes[member]
            if member in self.kept:
                lead_in = isinstance(node, Scan)  # the word before a scan holds its identity
                store = self.store(self.graph.capacity(extent) + lead_in)
                self.places[member] = Place(store, int(lead_in))
                if isinstance(node, Scan):
                    self.start(node.op, Place(store))
            elif looping and not isinstance(node, Apply):
                totals[member] = self.start(node.op if isinstance(node, Reduce | Scan) else Op.ADD)

        loops = [Loop(extent, stride)] if looping else []
        if not isinstance(extent, int) and stride > 1:
            loops.append(Loop(extent, 1, after=stride))
        for loop in loops:
            self.blocks.append(Block([], loop))
            self.elements(group, range(loop.stride), totals, indexed=True)
            self.blocks.append(Block([]))
        if isinstance(extent, int) and (rest := extent % stride if looping else extent):
            self.elements(group, range(extent - rest, extent), totals, indexed=False)
        self.places |= totals

    def stride(self, group: Group) -> int:
        """Enough elements for a trip's work to be a few times the stalls in its longest chain."""
        chains: dict[int, float] = {}
        for member in group.members:
            node = self.graph.nodes[member]
            before = max(chains.get(operand, 0) for operand in operands(node))
            chains[member] = before + self.stall(getattr(node, "op", Op.ADD))
        return min(1 + int(3 * max(chains.values()) / len(chains)), self.widest)

    def elements(
        self, group: Group, indices: range, totals: dict[int, Place], indexed: bool
    ) -> None:
        """The steps for some elements of a group. A loop leaves each total where it found it."""
        made: dict[int, list[Place]] = {}

        def read(member: int) -> list[Place]:
            if member in made:
                return made[member]
            if self.graph.nodes[member].extent is None:
                return [self.places[member]] * len(indices)
            return [self.element(member, index, indexed) for index in indices]

        for member in group.members:
            node = self.graph.nodes[member]
            results: list[Place | None] = [None] * len(indices)
            total = totals.get(member)
            if member in self.kept:
                results = list(read(member))
                total = self.element(member, indices[0] - 1, indexed)
            elif indexed:
                results[-1] = total
            match node:
                case Apply():
                    rows = zip(zip(*map(read, node.operands), strict=True), results, strict=True)
                    made[member] = [self.step(node.op, *row) for row in rows]
                case Reduce() | Scan():
                    made[member] = []
                    for term, result in zip(read(node.vector), results, strict=True):
                        total = self.step(node.op, (total, term), result) if total else term
                        made[member].append(total)
                    if member not in self.kept:
                        totals[member] = made[member][-1]
                case Item():
                    self.step(Op.ADD, (read(node.vector)[-1], self.number(-0.0)), total)

    def step(self, op: Op, sources: tuple[Place, ...], result: Place | None = None) -> Place:
        result = result or Place(self.store(1))
        self.blocks[-1].steps.append(Step(op, sources, result))
        return result

    def start(self, op: Op, result: Place | None = None) -> Place:
        """Sets a total to the value that `op` ignores."""
        identity = self.number(_IDENTITIES[op])
        return self.step(op, (identity, identity), result)

    def element(self, vector: int, index: int, indexed: bool = False) -> Place:
        first = self.places[vector]
        return Place(first.store, first.offset + index, indexed)

    def store(self, size: int) -> int:
        self.stores.append(size)
        return len(self.stores) - 1

    def number(self, value: float) -> Place:
        return self.table((to_word(value),))

    def table(self, words: tuple[int, ...]) -> Place:
        if words not in self.tables:
            self.tables[words] = Place(SHARED, self.stores[SHARED])
            self.constants.update(enumerate(words, self.stores[SHARED]))
            self.stores[SHARED] += len(words)
        return self.tables[words]
