"""Many instances of one search in step, each with data of its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso.golden.evaluate import Evaluator
from spso.golden.search import Trials
from spso.spec.graph import Data, Graph, Lookup
from spso.spec.machine import Search
from spso.spec.settings import Settings
from spso.spec.solver import Best

_COORDINATES = 1 << 15  # of a batch: enough to hide NumPy's overhead, and few enough for the cache
_STRAGGLERS = 1 / 8  # When only this share goes on, it is sooner done again in a batch of its own.


def batch_size(search: Search) -> int:
    return max(_COORDINATES // (search.swarms * search.particles * search.variables), 1)


def solve_in_step(search: Search, instances: Sequence[Settings]) -> Iterator[tuple[int, Best]]:
    """The number and the result of each as it ends. They may differ only in their data."""
    graph, settings = search.graph, instances[0]
    assert graph
    trials = Trials(search, settings, [settings.seed] * len(instances), replay=True)
    groups, running = _groups(graph, instances), np.ones(len(instances), bool)
    while running.any():
        points, owners = trials.ask(), trials.owners
        scores = {name: np.full(len(points), np.nan, np.float32) for name in graph.outputs}
        for group in groups:
            wanted = np.flatnonzero((running & (group.places >= 0))[owners])
            if wanted.size:
                x = points if wanted.size == len(points) else points.T[:, wanted].T
                found = group.evaluator({"x": x}, group.places[owners[wanted]])
                for name, values in found.items():
                    scores[name][wanted] = values
        trials.tell(scores["value"], scores.get("violation"))

        iteration = trials.swarms.iteration
        ended = running & (trials.ended | (iteration == settings.iterations))
        yield from ((number, trials.best(number)) for number in np.flatnonzero(ended).tolist())
        running &= ~ended
        if 0 < running.mean() <= _STRAGGLERS and iteration < settings.iterations / 2:
            rest = np.flatnonzero(running).tolist()
            again = solve_in_step(search, [instances[number] for number in rest])
            yield from ((rest[number], best) for number, best in again)
            return


class _Group(NamedTuple):
    """Instances whose points can be evaluated together."""

    places: NDArray[np.intp]  # of each instance along the last axis of the data; -1 for the others
    evaluator: Evaluator  # A field that is the same for all lacks that axis.


def _groups(graph: Graph, instances: Sequence[Settings]) -> list[_Group]:
    """They share their lengths, and any table that is read at random."""
    tables = [graph.nodes[node.table] for node in graph.nodes if isinstance(node, Lookup)]
    shared = sorted({table.name for table in tables if isinstance(table, Data)})
    members: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for number, each in enumerate(instances):
        key = *each.rows(graph).values(), *(each.data[name].tobytes() for name in shared)
        members[key].append(number)

    groups = []
    for numbers in members.values():
        places, data = np.full(len(instances), -1), {}
        places[numbers] = range(len(numbers))
        for field in graph.fields:
            stack = np.stack([instances[number].data[field.name] for number in numbers], axis=-1)
            words = stack.view(np.uint32)
            data[field.name] = stack[..., 0] if (words == words[..., :1]).all() else stack
        groups.append(_Group(places, Evaluator(graph, data)))
    return groups
