"""Scalar statements in straight runs and in loops: what the compiler's passes hand on."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from spso.hdl.dataflow.lookup import FloatTable
from spso.spec.graph import Extent, length
from spso.spec.operations import Op

SHARED = 0  # the store of the run-time data and the constants, which all lanes read
POINT = 1  # the store of a lane's coordinates


class Place(NamedTuple):
    """A word of a store. Except for `SHARED`, each lane has its own copy of a store."""

    store: int
    offset: int = 0
    indexed: bool = False  # whether the loop's index is added to the offset


class Statement(NamedTuple):
    op: Op | FloatTable
    operands: tuple[Place, ...]
    result: Place


class Loop(NamedTuple):
    """Takes `stride` elements on each trip, while that many are left."""

    extent: Extent
    stride: int
    after: int = 0  # if it takes what another loop left over, that loop's stride

    def trips(self, rows: Mapping[str, int]) -> int:
        elements = length(self.extent, rows)
        return (elements % self.after if self.after else elements) // self.stride


class Block(NamedTuple):
    statements: list[Statement]
    loop: Loop | None = None


class Code(NamedTuple):
    """Blocks in the order in which they run. The last one is straight."""

    blocks: list[Block]
    outputs: tuple[Place, ...]  # the value, and the violation if there is one
    stores: list[int]  # the size of each
    constants: dict[int, int]  # words by their offsets in `SHARED`, where they follow the data

    def statements(self) -> Iterator[Statement]:
        return (statement for block in self.blocks for statement in block.statements)
