"""From a graph to scalar statements."""

from collections.abc import Callable
from itertools import product
from math import inf

from spso.hdl.dataflow.lookup import FloatTable
from spso.hdl.evaluators.compact.code import POINT, SHARED, Block, Code, Loop, Place, Statement
from spso.hdl.evaluators.compact.fusion import Group, fuse
from spso.hdl.evaluators.order import streamed
from spso.spec.binary32 import to_word
from spso.spec.graph import (
    Apply,
    Carry,
    Constant,
    Count,
    Data,
    Graph,
    Input,
    Item,
    Lookup,
    Reduce,
    Scan,
    Slice,
)
from spso.spec.operations import Op

_IDENTITIES = {Op.ADD: -0.0, Op.MULTIPLY: 1.0, Op.MINIMUM: inf, Op.MAXIMUM: -inf}
_WIDEST_STRIDE = 8
_UNROLLED_STATEMENTS = 4096  # A graph that is larger than this is not unrolled further.
_SHORT_VECTOR = 3  # So few elements are quicker unrolled than in a loop.


def lower(graph: Graph, variables: int, stall: Callable[[Op], float]) -> Code:
    """`stall(op)` is how many statements fit between one of `op` and a reader of its result."""
    return _Lowering(graph, variables, stall).code()


def _redirect(statements: list[Statement], value: Place, place: Place) -> bool:
    """Has `value` made directly in `place`, unless what is there now is needed after that."""
    maker = next(index for index, statement in enumerate(statements) if statement.result == value)
    if any(place in statement.operands for statement in statements[maker + 1 :]):
        return False
    statements[maker] = statements[maker]._replace(result=place)
    for index, statement in enumerate(statements[maker + 1 :], maker + 1):
        operands = tuple(place if each == value else each for each in statement.operands)
        statements[index] = statement._replace(operands=operands)
    return True


class _Lowering:
    def __init__(self, graph: Graph, variables: int, stall: Callable[[Op], float]) -> None:
        self.graph, self.stall = graph, stall
        self.groups, self.kept = fuse(graph)
        self.widest = min(max(_UNROLLED_STATEMENTS // len(graph.nodes), 1), _WIDEST_STRIDE)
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
                return self.statement(node.op, tuple(self.places[each] for each in node.operands))
            case Lookup(table, index):
                return self.statement(FloatTable.of(self.graph, table), (self.places[index],))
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
                    count = self.statement(Op.MULTIPLY, (count, self.number(scale)))
                if node.rows.offset:
                    count = self.statement(Op.ADD, (count, self.number(node.rows.offset)))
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
        running: dict[int, Place] = {}  # each total so far, and each carry's next element
        for member in group.members:
            node = self.graph.nodes[member]
            if member in self.kept:
                lead_in = isinstance(node, Scan)  # The word before a scan holds its identity.
                store = self.store(self.graph.capacity(extent) + lead_in)
                self.places[member] = Place(store, int(lead_in))
                if isinstance(node, Scan):
                    self.start(node.op, Place(store))
            elif looping and isinstance(node, Reduce | Scan | Item):
                running[member] = self.start(Op.ADD if isinstance(node, Item) else node.op)
            if isinstance(node, Carry):
                initial = self.places[node.initial]
                running[member] = self.copy(initial) if looping else initial

        loops = [Loop(extent, stride)] if looping else []
        if not isinstance(extent, int) and stride > 1:
            loops.append(Loop(extent, 1, after=stride))
        for loop in loops:
            self.blocks.append(Block([], loop))
            self.elements(group, range(loop.stride), running, indexed=True)
            self.blocks.append(Block([]))
        if isinstance(extent, int) and (rest := extent % stride if looping else extent):
            self.elements(group, range(extent - rest, extent), running, indexed=False)
        self.places |= {m: place for m, place in running.items() if m not in self.kept}

    def carries(self, group: Group) -> dict[int, Carry]:
        nodes = {member: self.graph.nodes[member] for member in group.members}
        return {member: node for member, node in nodes.items() if isinstance(node, Carry)}

    def stride(self, group: Group) -> int:
        """Enough elements for a trip's work to be a few times the stalls in its longest chain."""
        chains: dict[int, float] = {}
        for member in group.members:
            node = self.graph.nodes[member]
            before = max(chains.get(operand, 0) for operand in streamed(node))
            chains[member] = before + self.stall(getattr(node, "op", Op.ADD))
        # With two elements a trip, carried values seldom have to be copied.
        fewest = 2 if self.carries(group) else 1
        return min(max(1 + int(3 * max(chains.values()) / len(chains)), fewest), self.widest)

    def elements(
        self, group: Group, indices: range, running: dict[int, Place], indexed: bool
    ) -> None:
        """The code for some elements of a group. A loop leaves `running` where it found it."""
        made: dict[tuple[int, int], Place] = {}  # by node and element
        carries, first, last = self.carries(group), indices[0], indices[-1]
        first_temporary = len(self.stores)

        def read(member: int, index: int) -> Place:
            if (member, index) in made:
                return made[member, index]
            if self.graph.nodes[member].extent is None:
                return self.places[member]
            return self.element(member, index, indexed)

        def make(member: int, index: int) -> Place:
            kept = self.element(member, index, indexed) if member in self.kept else None
            result = kept or (running.get(member) if indexed and index == last else None)
            match node := self.graph.nodes[member]:
                case Apply(op, operands):
                    return self.statement(op, tuple(read(each, index) for each in operands), result)
                case Lookup(table, place):
                    return self.statement(
                        FloatTable.of(self.graph, table), (read(place, index),), result
                    )
                case Carry(_, following):
                    value = running[member] if index == first else read(following, index - 1)
                    return self.copy(value, kept) if kept else value
                case Reduce(op, vector) | Scan(op, vector):
                    before = self.element(member, index - 1, indexed) if kept else None
                    total = before or made.get((member, index - 1)) or running.get(member)
                    term = read(vector, index)
                    return self.statement(op, (total, term), result) if total else term
                case _:
                    assert isinstance(node, Item)
                    value = read(node.vector, index)
                    return self.copy(value, result) if result else value

        # Without carries, all elements of a node come together, which fills the operators' latency.
        by_element = ((member, index) for index in indices for member in group.members)
        for member, index in by_element if carries else product(group.members, indices):
            made[member, index] = make(member, index)
        if indexed:
            values = {running[m]: read(node.following, last) for m, node in carries.items()}
            self.hand_on(values, first_temporary)
        else:
            running |= {member: made[member, last] for member in group.members}

    def hand_on(self, values: dict[Place, Place], first_temporary: int) -> None:
        """Ends a trip by putting these values in their places, all at once.

        The stores from `first_temporary` on hold values of this trip alone.
        """
        statements = self.blocks[-1].statements
        values = {
            to: self.copy(value) if value in values else value for to, value in values.items()
        }
        for place in list(values):
            value = values.pop(place)
            if value.store >= first_temporary and _redirect(statements, value, place):
                values = {to: place if each == value else each for to, each in values.items()}
            else:
                self.copy(value, place)

    def copy(self, value: Place, result: Place | None = None) -> Place:
        return self.statement(Op.ADD, (value, self.number(-0.0)), result)

    def statement(
        self, op: Op | FloatTable, sources: tuple[Place, ...], result: Place | None = None
    ) -> Place:
        result = result or Place(self.store(1))
        self.blocks[-1].statements.append(Statement(op, sources, result))
        return result

    def start(self, op: Op, result: Place | None = None) -> Place:
        """Sets a total to the value that `op` ignores."""
        identity = self.number(_IDENTITIES[op])
        return self.statement(op, (identity, identity), result)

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
