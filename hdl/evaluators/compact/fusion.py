"""Which nodes of a graph share a loop, and which vectors must outlive theirs."""

from collections import defaultdict
from typing import NamedTuple

from spso.hdl.evaluators.order import streamed, streaming_order
from spso.spec.graph import Apply, Carry, Extent, Graph, Item, Lookup, Reduce, Rows, Scan


class Group(NamedTuple):
    """Nodes that are worked out together: element by element, or once if there is no extent."""

    extent: Extent | None
    members: list[int]


class Fusion(NamedTuple):
    groups: list[Group]  # each after those that it reads
    kept: set[int]  # computed vectors that are read outside their own group


def fuse(graph: Graph) -> Fusion:
    """Makes as few loops as the reductions allow, and leaves out what no output needs.

    Work goes in rounds: scalars first, then one loop for each extent. A reduction takes the first
    round that it can. Everything else waits until it is needed, so that little has to be kept.
    """
    nodes = graph.nodes
    order = streaming_order(graph)
    needed = sorted(place for component in order for place in component.members)
    users: dict[int, list[int]] = {place: [] for place in needed}
    for place in needed:
        for operand in streamed(nodes[place]):
            users[operand].append(place)
    carried = {node.extent for node in nodes if isinstance(node, Carry)}
    sweeps = {place: _sweep(graph, place, carried) for place in needed}

    def is_total(place: int) -> bool:
        return sweeps[place] is not None and nodes[place].extent is None

    def wait(operand: int, user: int) -> bool:
        """Whether the operand's loop has to end first."""
        return sweeps[operand] is not None and (
            is_total(operand) or sweeps[user] != sweeps[operand]
        )

    rounds: dict[int, int] = {}
    for members, reads in order:
        earliest = (rounds[operand] + wait(operand, members[0]) for operand in reads)
        rounds |= dict.fromkeys(members, max(earliest, default=0))
    for members, _ in reversed(order):
        outside = {user for place in members for user in users[place]}.difference(members)
        if outside and not is_total(members[0]):
            latest = min(rounds[user] - wait(members[0], user) for user in outside)
            rounds |= dict.fromkeys(members, latest)

    groups: defaultdict[tuple[int, Extent | None], list[int]] = defaultdict(list)
    for place in needed:
        groups[rounds[place], sweeps[place]].append(place)
    keys = sorted(groups, key=lambda key: (key[0], key[1] is not None))
    kept = {
        place
        for place in needed
        if sweeps[place] is not None and not is_total(place)
        if any(rounds[user] != rounds[place] for user in users[place])
    }
    return Fusion([Group(key[1], groups[key]) for key in keys], kept)


def _sweep(graph: Graph, place: int, carried: set[Extent]) -> Extent | None:
    """The extent of the loop that a node takes part in, if it does."""
    match node := graph.nodes[place]:
        case Apply() | Scan() | Carry() | Lookup():
            return node.extent
        case Reduce():
            return graph.nodes[node.vector].extent
        case Item() if node.index < 0:  # It is the last element that a loop this long passes.
            extent = graph.nodes[node.vector].extent
            assert isinstance(extent, Rows)
            return Rows(extent.name, extent.offset + node.index + 1)
        case Item() if node.index + 1 in carried:  # A loop's final value needs no history.
            vector = graph.nodes[node.vector]
            computed = _sweep(graph, node.vector, carried) is not None
            return vector.extent if computed and vector.extent == node.index + 1 else None
        case _:
            return None
