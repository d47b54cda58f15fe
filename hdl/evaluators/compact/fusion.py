"""Which nodes of a graph share a loop, and which vectors must outlive theirs."""

from collections import defaultdict
from typing import NamedTuple

from spso.spec.graph import Apply, Extent, Graph, Item, Reduce, Rows, Scan, operands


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
    users = _users(graph)
    needed = sorted(users)
    sweeps = {place: _sweep(graph, place) for place in needed}

    def is_total(place: int) -> bool:
        return sweeps[place] is not None and nodes[place].extent is None

    def wait(operand: int, user: int) -> bool:
        """Whether the operand's loop has to end first."""
        return sweeps[operand] is not None and (
            is_total(operand) or sweeps[user] != sweeps[operand]
        )

    rounds: dict[int, int] = {}
    for place in needed:
        earliest = (rounds[operand] + wait(operand, place) for operand in operands(nodes[place]))
        rounds[place] = max(earliest, default=0)
    for place in reversed(needed):
        if users[place] and not is_total(place):
            rounds[place] = min(rounds[user] - wait(place, user) for user in users[place])

    groups: defaultdict[tuple[int, Extent | None], list[int]] = defaultdict(list)
    for place in needed:
        groups[rounds[place], sweeps[place]].append(place)
    order = sorted(groups, key=lambda key: (key[0], key[1] is not None))
    kept = {
        place
        for place in needed
        if sweeps[place] is not None and not is_total(place)
        if any(rounds[user] != rounds[place] for user in users[place])
    }
    return Fusion([Group(key[1], groups[key]) for key in order], kept)


def _users(graph: Graph) -> dict[int, list[int]]:
    """The nodes that the outputs need, each with those that read it."""
    users: dict[int, list[int]] = {place: [] for place in graph.outputs.values()}
    for place in reversed(range(len(graph.nodes))):
        if place in users:
            for operand in operands(graph.nodes[place]):
                users.setdefault(operand, []).append(place)
    return users


def _sweep(graph: Graph, place: int) -> Extent | None:
    """The extent of the loop that a node takes part in, if it does."""
    match node := graph.nodes[place]:
        case Apply() | Scan():
            return node.extent
        case Reduce():
            return graph.nodes[node.vector].extent
        case Item() if node.index < 0:  # it is the last element that a loop this long passes
            extent = graph.nodes[node.vector].extent
            assert isinstance(extent, Rows)
            return Rows(extent.name, extent.offset + node.index + 1)
        case _:
            return None
