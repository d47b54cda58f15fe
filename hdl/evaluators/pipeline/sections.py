"""Cuts an objective around its long loops, so that each section can go at its own pace."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from spso.hdl.evaluators.order import streaming_order
from spso.spec.graph import Graph, Input, Rows, kind


class Sections(NamedTuple):
    """Three graphs. Each output of one is a scalar `Input`, of the same name, of a later one."""

    prologue: Graph  # what is done once for each point, before the loops
    loops: Graph
    epilogue: Graph


@lru_cache(maxsize=16)
def sections(graph: Graph) -> Sections | None:
    """None if no loop is longer than the point, or if a vector would have to cross a cut."""
    nodes, order = graph.nodes, streaming_order(graph)
    inputs = (graph.capacity(node.extent or 1) for node in nodes if isinstance(node, Input))
    variables = max(inputs, default=1)  # A constant objective has none.

    def is_long(index: int) -> bool:
        extent = nodes[index].extent or 1
        return isinstance(extent, Rows) or extent > variables

    varying: set[int] = set()  # These depend on the point.
    later: set[int] = set()  # These depend on a long vector.
    for members, reads in order:
        if isinstance(nodes[members[0]], Input) or varying.intersection(reads):
            varying.update(members)
        if is_long(members[0]) or later.intersection(reads):
            later.update(members)
    looping: set[int] = set()
    for members, reads in reversed(order):
        on_vectors = any(nodes[index].extent for index in (*members, *reads))
        if members[0] in looping or (on_vectors and members[0] in later):
            looping.update(members, later.intersection(reads))

    def reads_of(section: set[int]) -> set[int]:
        return {index for members, reads in order if members[0] in section for index in reads}

    early = varying - later
    into_loops = reads_of(looping) & early
    into_epilogue = reads_of(later - looping).union(graph.outputs.values()) & (early | looping)
    if not into_loops or any(nodes[index].extent for index in into_loops):
        return None

    def cut(inputs: set[int], outputs: set[int] | None = None) -> Graph:
        given = (Input(f"v{i}", kind=kind(n)) if i in inputs else n for i, n in enumerate(nodes))
        named = {f"v{index}": index for index in sorted(outputs)} if outputs else graph.outputs
        return replace(graph, nodes=tuple(given), outputs=named)

    return Sections(
        cut(set(), into_loops | into_epilogue & early),
        cut(into_loops, into_epilogue & looping),
        cut(into_epilogue),
    )
