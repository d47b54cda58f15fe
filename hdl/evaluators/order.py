"""A graph as evaluators go through it: element by element, with look-up tables standing aside."""

from typing import NamedTuple

from spso.spec.graph import Graph, Lookup, Node, operands
from spso.spec.ordering import components


class Component(NamedTuple):
    """A recurrence, or a single node that is in none."""

    members: list[int]
    reads: list[int]  # the members' operands outside it


def streamed(node: Node) -> tuple[int, ...]:
    """The operands whose elements a node takes in order."""
    return (node.index,) if isinstance(node, Lookup) else operands(node)


def streaming_order(graph: Graph) -> list[Component]:
    """What the outputs need, each after what it reads, and otherwise in the order of the nodes."""
    reads = [streamed(node) for node in graph.nodes]
    needed = (index for members in components(reads, graph.outputs.values()) for index in members)
    return [
        Component(members, sorted({each for i in members for each in reads[i]} - {*members}))
        for members in components(reads, sorted(needed))
    ]
