"""Random settings around a design's own, which reach more of its arithmetic than those do."""

from dataclasses import replace

import numpy as np

from spso.bounds import nearest_whole, rounded_inward, starts
from spso.spec.graph import Graph, Rows, fewest
from spso.spec.limits import LARGEST_BOUND
from spso.spec.machine import Machine
from spso.spec.settings import Settings
from spso.spec.wide import is_wide

FEW_ROWS = 32
FEW_STARTS = 32  # coordinates; with more, only one particle is given a start
# Powers of two for a box: the usual ones, and those where squares and sums overflow and underflow.
_SCALES = [(0, 0), (-3, 3), (-30, 30), (-76, -58), (56, 68), (-149, -120), (-149, 127)]


def varied(settings: Settings, machine: Machine, rng: np.random.Generator) -> Settings:
    """With other bounds, starts and data."""
    search, ends = machine.search, _bounds(settings, rng).T.astype(float)
    lower, upper = rounded_inward(nearest_whole(ends, search.integrality).T)
    if machine.refuses_wide_bounds:  # only the far half of such an interval is kept
        far, wide = np.where(upper > -lower, upper, lower), is_wide(lower, upper)
        lower, upper = np.where(wide, np.sort([np.trunc(far / 2), far], axis=0), [lower, upper])
    population = search.swarms * search.particles
    given = rng.choice([0, 1, population if population * search.variables <= FEW_STARTS else 1])
    x0 = rng.uniform(lower, upper, (given, search.variables)) if given else None
    settings = replace(
        settings,
        lower=lower,
        upper=upper,
        starts=starts(x0, lower, upper, search.swarms, search.particles),
    )
    if search.graph is None or rng.random() < 0.3:
        return settings
    settings = _with_rows(settings, search.graph, share=rng.choice([1, rng.uniform(0.5, 1)]))
    spread = rng.choice([0.01, 1])
    data = {
        name: (values * rng.normal(1, spread, values.shape)).astype(np.float32)
        for name, values in settings.data.items()
    }
    return replace(settings, data=data)


def with_few_rows(settings: Settings, graph: Graph) -> Settings:
    longest = max(settings.rows(graph).values(), default=1)
    return _with_rows(settings, graph, share=min(FEW_ROWS / longest, 1))


def _with_rows(settings: Settings, graph: Graph, share: float) -> Settings:
    """With that share of each run-time length, or the least that the graph allows."""
    data, counts = dict(settings.data), settings.rows(graph)
    for field in graph.fields:
        if isinstance(field.rows, Rows):
            rows = max(round(share * counts[field.rows.name]), fewest(graph, field.rows.name))
            data[field.name] = data[field.name][: rows + field.rows.offset]
    return replace(settings, data=data)


def _bounds(settings: Settings, rng: np.random.Generator) -> np.ndarray:
    lower, upper = settings.lower.astype(float), settings.upper.astype(float)
    least, most = _SCALES[rng.integers(len(_SCALES))]
    if least == most:  # a part of the design's own box, where its objective is at home
        return np.sort(rng.uniform(lower, upper, (2, len(lower))).T).astype(np.float32)
    ends = rng.uniform(-1, 1, (len(lower), 2)) * 2.0 ** rng.uniform(least, most, (len(lower), 1))
    return np.sort(ends).clip(-LARGEST_BOUND, LARGEST_BOUND).astype(np.float32)
