"""The order of an instance's data in a packet. docs/streams.md describes it."""

from collections.abc import Mapping
from typing import NamedTuple

from spso.spec.graph import Extent, Graph, length
from spso.spec.integers import index_width


class Segment(NamedTuple):
    """A run-time length, or a field row by row."""

    name: str
    address: int  # in the data space
    columns: int = 1
    stride: int = 1  # from one column to the next, there
    rows: Extent = 1


def segments(graph: Graph) -> list[Segment]:
    """The lengths come first, since they tell where the fields end."""
    layout = graph.layout
    lengths = [Segment(name, address) for name, address in layout.lengths.items()]
    return lengths + [
        Segment(
            field.name,
            layout.columns[field.name, 0],
            field.columns,
            1 << index_width(field.capacity),
            field.rows or 1,
        )
        for field in graph.fields
    ]


def packet_words(graph: Graph, rows: Mapping[str, int]) -> int:
    return sum(each.columns * length(each.rows, rows) for each in segments(graph))
