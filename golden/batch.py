"""Many instances of one search in step, each with data of its own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso.golden.evaluate import Evaluator
from spso.golden.search import Trials
from spso.golden.swarm import Flags
from spso.spec.graph import Data, Graph, Lookup
from spso.spec.machine import Search
from spso.spec.settings import Settings
from spso.spec.solver import Best

_COORDINATES = 1 << 14  # of a batch: enough to hide NumPy's overhead, and few enough for the cache
_STRAGGLERS = 1 / 8  # When only this share goes on, it is sooner done again in a batch of its own.


def batch_size(search: Search) -> int:
    return max(_COORDINATES // (search.swarms * search.particles * search.variables), 1)


def solve_in_step(search: Search, instances: Sequence[Settings]) -> Iterator[tuple[int, Best]]:
    """The number and the result of each as it ends. They may differ only in their data."""
    graph, settings = search.graph, instances[0]
    assert graph
    trials = Trials(search, settings, [settings.seed] * len(instances), replay=True)
    groups, running = _groups(graph, instances), np.ones(len(instances), bool)
    shares: list[_Share] = []
    while running.any():
        points = trials.ask()
        if not shares or search.traits.probes:
            shares = [share for group in groups for share in group.share(trials.owners, running)]
        scores = {name: np.full(len(points), np.nan, np.float32) for name in graph.outputs}
        for evaluator, wanted, places in shares:
            for name, values in evaluator({"x": points.T[:, wanted].T}, places).items():
                scores[name][wanted] = values
        trials.tell(scores["value"], scores.get("violation"))

        iteration = trials.swarms.iteration
        ended = running & (trials.ended | (iteration == settings.iterations))
        if not ended.any():
            continue
        yield from ((number, trials.best(number)) for number in np.flatnonzero(ended).tolist())
        running, shares = running & ~ended, []
        if 0 < running.mean() <= _STRAGGLERS and iteration < settings.iterations / 2:
            rest = np.flatnonzero(running).tolist()
            again = solve_in_step(search, [instances[number] for number in rest])
            yield from ((rest[number], best) for number, best in again)
            return


class _Share(NamedTuple):
    """The points of an iteration that one group evaluates, and their instances within it."""

    evaluator: Evaluator
    wanted: NDArray[np.intp] | slice
    places: NDArray[np.intp]


class _Group(NamedTuple):
    """Instances whose points can be evaluated together."""

    places: NDArray[np.intp]  # of each instance along the last axis of the data; -1 for the others
    evaluator: Evaluator

    def share(self, owners: NDArray[np.intp], running: Flags) -> Iterator[_Share]:
        wanted = np.flatnonzero((running & (self.places >= 0))[owners])
        if wanted.size:
            is_span = wanted[-1] - wanted[0] == wanted.size - 1
            chosen = slice(wanted[0], wanted[-1] + 1) if is_span else wanted
            yield _Share(self.evaluator, chosen, self.places[owners[wanted]])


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
        places = np.full(len(instances), -1)
        places[numbers] = range(len(numbers))
        data = stacked([instances[number].data for number in numbers])
        groups.append(_Group(places, Evaluator(graph, data)))
    return groups


def stacked[Name](instances: Sequence[Mapping[Name, Any]]) -> dict[Name, Any]:
    """Each array with a last axis for the instances, unless it has the same bits in all."""
    together = dict(instances[0])
    for name, first in together.items():
        arrays = [each[name] for each in instances]
        if any(each is not first and each.tobytes() != first.tobytes() for each in arrays):
            together[name] = np.moveaxis(np.array(arrays), 0, -1).copy()
    return together
