"""The order in which the nodes of a graph with cycles can be worked out."""

from collections.abc import Iterable, Sequence

_FINISHED = 1 << 62


def components(reads: Sequence[Sequence[int]], roots: Iterable[int]) -> list[list[int]]:
    """The strongly connected components that `roots` need, each after those that it reads.

    `reads[i]` holds the operands of node `i`. The members of a component are in rising order.
    This is Tarjan's algorithm, without recursion, since an unrolled loop can be very deep.
    """
    found: list[list[int]] = []
    lowest: dict[int, int] = {}  # the earliest place on `open_nodes` that a node can reach
    open_nodes: list[int] = []
    path = [(-1, -1, iter(roots))]
    while path:
        node, place, unvisited = path[-1]
        operand = next((each for each in unvisited if each not in lowest), None)
        if operand is not None:
            lowest[operand] = len(open_nodes)
            path.append((operand, len(open_nodes), iter(reads[operand])))
            open_nodes.append(operand)
            continue
        path.pop()
        if path:
            lowest[node] = min([place, *(lowest[each] for each in reads[node])])
            if lowest[node] == place:
                found.append(sorted(open_nodes[place:]))
                lowest.update(dict.fromkeys(found[-1], _FINISHED))
                del open_nodes[place:]
    return found
