"""Splits a graph where its timing depends on a run-time length.

Within an epoch everything is a fixed number of cycles apart. An epoch ends with a loop over
run-time rows, whose last elements belong to the next one.
"""

from collections import defaultdict

from spso.hdl.evaluators.order import Component, streaming_order
from spso.spec.graph import Carry, Count, Graph, Input, Item, Node, Reduce, Rows, Scan, operands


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
        order = streaming_order(graph)
        for component in order:
            members, reads = component
            index, node = members[0], graph.nodes[members[0]]
            soonest |= dict.fromkeys(members, max((soonest[each] for each in reads), default=0))
            if rows := self.ended_loop(node):
                if rows.name not in self.loops[soonest[index] :]:
                    self.loops.append(rows.name)
                soonest[index] = self.homes[index] = self.loops.index(rows.name, soonest[index]) + 1
            elif self._is_steady(component):
                self.steady.add(index)
                self.homes[index] = 0
            elif isinstance(node, Input) or self._follows_home(component):
                self.homes |= dict.fromkeys(members, soonest[index])
        self.last = len(self.loops)
        wanted: dict[int, set[int]] = defaultdict(set)
        wanted.update({index: {self.last} for index in graph.outputs.values()})
        for members, reads in reversed(order):
            epochs = {epoch for index in members for epoch in wanted[index]}
            epochs = {self.homes[members[0]]} if members[0] in self.homes else epochs
            wanted |= dict.fromkeys(members, epochs)
            back = bool(self.ended_loop(graph.nodes[members[0]]))
            for operand in reads:
                wanted[operand].update(epoch - back for epoch in epochs)
        needed = (index for component in order for index in component.members)
        self.work = [(index, epoch) for index in needed for epoch in sorted(wanted[index])]

    def ended_loop(self, node: Node) -> Rows | None:
        """The run-time length whose end a node has to wait for."""
        from_end = isinstance(node, Reduce) or (isinstance(node, Item) and node.index < 0)
        extent = self._graph.nodes[operands(node)[0]].extent if from_end else None
        return extent if isinstance(extent, Rows) else None

    def _is_steady(self, component: Component) -> bool:
        nodes = [self._graph.nodes[index] for index in component.members]
        if any(isinstance(node, Input | Reduce | Scan | Carry) for node in nodes):
            return False
        if component.reads or isinstance(nodes[0], Count):
            return self.steady.issuperset(component.reads)
        return nodes[0].extent is None

    def _follows_home(self, component: Component) -> bool:
        settled = any(each in self.homes and each not in self.steady for each in component.reads)
        return settled and not isinstance(self._graph.nodes[component.members[0]].extent, Rows)
