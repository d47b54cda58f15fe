"""The operation graph: a flat list of scalar and vector nodes, each after its operands.

A node refers to another by its place in the list. A vector has one axis, which stays an axis: its
length costs time, not operators. Everything that changes bits is settled before a graph is made.

A loop is vectors too. Element `n` of each is its value on trip `n`, and a `Carry` hands a value on
from one trip to the next. Only a `Carry` may refer to a later node.
"""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property

from spso.spec.integers import index_width
from spso.spec.operations import Kind, Op
from spso.spec.ordering import components


@dataclass(frozen=True)
class Rows:
    """A length known at run time: the rows of the data called `name`, plus `offset`."""

    name: str
    offset: int = 0


Extent = int | Rows


@dataclass(frozen=True)
class Input:
    """A value that comes with each point. An objective has one: the vector `x`."""

    name: str
    extent: Extent | None = None
    kind: Kind = Kind.FLOAT
    choices: frozenset[int] | None = None  # the only patterns it takes, if they are few


@dataclass(frozen=True)
class Data:
    """One column of run-time data: a scalar if the field has no rows."""

    name: str
    column: int = 0
    extent: Extent | None = None


@dataclass(frozen=True)
class Constant:
    """A float32 pattern, or with `extent` a table of them."""

    words: tuple[int, ...]
    extent: int | None = None


@dataclass(frozen=True)
class Count:
    """A run-time length, as a float."""

    rows: Rows
    extent: None = None


@dataclass(frozen=True)
class Apply:
    """An elementwise operation. Vector operands have its extent; scalar ones are broadcast."""

    op: Op
    operands: tuple[int, ...]
    extent: Extent | None = None


@dataclass(frozen=True)
class Slice:
    """`extent` consecutive elements of a float vector, from `start`."""

    vector: int
    start: int
    extent: Extent


@dataclass(frozen=True)
class Item:
    """One element of a float vector. Only a run-time length is indexed from its end."""

    vector: int
    index: int
    extent: None = None


@dataclass(frozen=True)
class Reduce:
    """`((v[0] op v[1]) op v[2]) ...` for add, multiply, minimum or maximum. `v` is never empty."""

    op: Op
    vector: int
    extent: None = None


@dataclass(frozen=True)
class Scan:
    """Every partial result of a `Reduce`."""

    op: Op
    vector: int
    extent: Extent


@dataclass(frozen=True)
class Carry:
    """A loop's carried float: the scalar `initial`, and then `following` one element late.

    `following` is a vector of the same extent. Where it depends on this node, every node on the way
    is an `Apply`, a `Lookup` or a `Carry` of that extent, and together they are a *recurrence*.
    """

    initial: int
    following: int
    extent: Extent


@dataclass(frozen=True)
class Lookup:
    """`table[int(index)]`, elementwise in `index`. NaN unless `0 <= index < len(table)`.

    `table` is a vector `Constant` or `Data`, of any extent. It is read at random, not in order.
    """

    table: int
    index: int
    extent: Extent | None = None


Node = Input | Data | Constant | Count | Apply | Slice | Item | Reduce | Scan | Carry | Lookup


def operands(node: Node) -> tuple[int, ...]:
    match node:
        case Apply():
            return node.operands
        case Slice() | Item() | Reduce() | Scan():
            return (node.vector,)
        case Carry():
            return node.initial, node.following
        case Lookup():
            return node.table, node.index
        case _:
            return ()


def with_operands(node: Node, places: Sequence[int]) -> Node:
    match node:
        case Apply():
            return replace(node, operands=tuple(places))
        case Slice() | Item() | Reduce() | Scan():
            return replace(node, vector=places[0])
        case Carry():
            return replace(node, initial=places[0], following=places[1])
        case Lookup():
            return replace(node, table=places[0], index=places[1])
        case _:
            return node


def kind(node: Node) -> Kind:
    match node:
        case Apply():
            return node.op.result
        case Input():
            return node.kind
        case _:
            return Kind.FLOAT


@dataclass(frozen=True)
class Field:
    """Run-time data of one name: `columns` scalars, or as many vectors of up to `capacity` rows.

    `rows` is the length of those vectors. Fields that the objective combines row by row share one
    `Rows`. It is a fixed number if the graph depends on it in any other way. A name that starts
    with `#` is that of values which the host works out from the user's data.
    """

    name: str
    columns: int = 1
    rows: Extent | None = None
    capacity: int = 1


@dataclass(frozen=True)
class DataLayout:
    """Where run-time data lies in a core's data space, in words."""

    lengths: Mapping[str, int]  # the integer register behind each `Rows.name`
    columns: Mapping[tuple[str, int], int]  # aligned to the power of two that holds the capacity
    size: int


@dataclass(frozen=True)
class Graph:
    """Nodes and their named scalar results.

    An objective has the output `value`, which is minimised. With constraints it also has
    `violation`: +0 where all are met, NaN where one is NaN, and otherwise the largest.
    """

    nodes: tuple[Node, ...]
    outputs: Mapping[str, int]
    fields: tuple[Field, ...] = ()

    def __hash__(self) -> int:
        """Planning looks graphs up thousands of times, so this leaves the nodes unread."""
        return hash((len(self.nodes), *sorted(self.outputs.values())))

    def capacity(self, extent: Extent) -> int:
        """The most elements that a vector of this extent has."""
        if isinstance(extent, int):
            return extent
        rooms = ((f.rows, f.capacity) for f in self.fields)
        return extent.offset + next(
            room - rows.offset
            for rows, room in rooms
            if isinstance(rows, Rows) and rows.name == extent.name
        )

    def rows(self, data: Mapping[str, Sized]) -> dict[str, int]:
        """The value of each run-time length, given the rows of each field."""
        extents = ((f.rows, len(data[f.name])) for f in self.fields)
        return {rows.name: n - rows.offset for rows, n in extents if isinstance(rows, Rows)}

    @cached_property
    def order(self) -> list[list[int]]:
        """The nodes that the outputs need, alone or by recurrence, each after its operands."""
        reads = [operands(node) for node in self.nodes]
        return components(reads, self.outputs.values())

    @cached_property
    def layout(self) -> DataLayout:
        names = dict.fromkeys(f.rows.name for f in self.fields if isinstance(f.rows, Rows))
        columns: dict[tuple[str, int], int] = {}
        end = 0
        for entry in sorted(self.fields, key=lambda f: -f.capacity):  # largest first stays aligned
            for column in range(entry.columns):
                columns[entry.name, column] = end
                end += 1 << index_width(entry.capacity)
        return DataLayout(
            {name: end + i for i, name in enumerate(names)}, columns, end + len(names)
        )


def length(extent: Extent, rows: Mapping[str, int]) -> int:
    """The number of elements in one run."""
    return extent if isinstance(extent, int) else rows[extent.name] + extent.offset


def fewest(graph: Graph, name: str) -> int:
    """The least number of rows at which every vector has the elements that are read of it."""
    needs = []
    for node in graph.nodes:
        needs.append((node.rows if isinstance(node, Count) else node.extent, 1))
        if isinstance(node, Item):
            needs.append((graph.nodes[node.vector].extent, max(node.index + 1, -node.index)))
        elif isinstance(node, Slice) and isinstance(node.extent, int):
            needs.append((graph.nodes[node.vector].extent, node.start + node.extent))
    return max(n - rows.offset for rows, n in needs if isinstance(rows, Rows) and rows.name == name)


class GraphBuilder:
    """Collects nodes, each distinct one once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._places: dict[Node, int] = {}

    def add(self, node: Node) -> int:
        place = self._places.setdefault(node, len(self.nodes))
        if place == len(self.nodes):
            self.nodes.append(node)
        return place
