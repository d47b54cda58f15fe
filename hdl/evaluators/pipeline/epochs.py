"""Splits a graph where its timing depends on a run-time length.

Within an epoch everything is a fixed number of cycles apart. An epoch ends with a loop over
run-time rows, whose last elements belong to the next one.
"""

from collections import defaultdict

from spso.hdl.dataflow.flow import needed_nodes
from spso.spec.graph import Count, Graph, Input, Item, Node, Reduce, Rows, Scan, operands


class Epochs:
    """The epochs in which each node is worked out.

    What follows from the point in a fixed length has one `home`, and is kept for later epochs. A
    vector of run-time length is too long to keep, and is worked out again wherever it is needed.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.loops: list[str] = []  # the length that ends each epoch but the last
        self.steady: set[int] = set()  # the same for every point and every element
        self.homes: dict[int, int] = {}
        soonest: dict[int, int] = {}
        needed = needed_nodes(graph)
        for index in needed:
            node = graph.nodes[index]
            soonest[index] = max((soonest[each] for each in operands(node)), default=0)
            if rows := self.ended_loop(node):
                if rows.name not in self.loops[soonest[index] :]:
                    self.loops.append(rows.name)
                soonest[index] = self.homes[index] = self.loops.index(rows.name, soonest[index]) + 1
            elif self._is_steady(node):
                self.steady.add(index)
                self.homes[index] = 0
            elif isinstance(node, Input) or self._follows_home(node):
                self.homes[index] = soonest[index]
        self.last = len(self.loops)
        wanted: dict[int, set[int]] = defaultdict(set)
        wanted.update({index: {self.last} for index in graph.outputs.values()})
        for index in reversed(needed):
            if index in self.homes:
                wanted[index] = {self.homes[index]}
            back = bool(self.ended_loop(graph.nodes[index]))
            for operand in operands(graph.nodes[index]):
                wanted[operand].update(epoch - back for epoch in wanted[index])
        self.work = [(index, epoch) for index in needed for epoch in sorted(wanted[index])]

    def ended_loop(self, node: Node) -> Rows | None:
        """The run-time length whose end a node has to wait for."""
        from_end = isinstance(node, Reduce) or (isinstance(node, Item) and node.index < 0)
        extent = self._graph.nodes[operands(node)[0]].extent if from_end else None
        return extent if isinstance(extent, Rows) else None

    def _is_steady(self, node: Node) -> bool:
        if isinstance(node, Input | Reduce | Scan):
            return False
        if operands(node) or isinstance(node, Count):
            return self.steady.issuperset(operands(node))
        return node.extent is None

    def _follows_home(self, node: Node) -> bool:
        settled = any(each in self.homes and each not in self.steady for each in operands(node))
        return settled and not isinstance(node.extent, Rows)
