"""Registers for the values of one lane, reused as soon as a value is dead."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from spso.hdl.dataflow.lookup import FloatTable
from spso.hdl.evaluators.compact.code import POINT, SHARED, Code
from spso.hdl.evaluators.compact.scheduling import Issue
from spso.spec.operations import Op


class Span(NamedTuple):
    """A scheduled block, on a time line that counts one trip of each loop."""

    start: int
    end: int
    issues: list[Issue]  # their cycles count from `start`


class Frame(NamedTuple):
    """The registers of one lane. Its coordinates come first and are never reused."""

    bases: dict[int, int]  # the first register of each store
    size: int


def allocate(code: Code, spans: Sequence[Span], delays: Mapping[Op | FloatTable, int]) -> Frame:
    """Linear scan. A store takes the place of a dead one of its own size."""
    births, deaths = _lifetimes(code, spans, delays)
    bases = {SHARED: 0, POINT: 0}
    size = code.stores[POINT]
    taken: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # by size: death, base
    for store in sorted(births, key=births.__getitem__):
        peers = taken[code.stores[store]]
        if peers and peers[0][0] <= births[store]:
            bases[store] = heappop(peers)[1]
        else:
            bases[store] = size
            size += code.stores[store]
        heappush(peers, (deaths[store], bases[store]))
    return Frame(bases, size)


def _lifetimes(
    code: Code, spans: Sequence[Span], delays: Mapping[Op | FloatTable, int]
) -> tuple[dict[int, int], dict[int, int]]:
    """From the first write of each store until it is last read and all its writes are in."""
    births: dict[int, int] = {}
    deaths = [0] * len(code.stores)
    for block, (start, end, issues) in zip(code.blocks, spans, strict=True):
        for cycle, statement in issues:
            now, result = start + cycle, statement.result
            births.setdefault(result.store, start if result.indexed else now)
            deaths[result.store] = max(deaths[result.store], now + delays[statement.op])
            for place in statement.operands:
                # What was there before a loop is needed on every trip.
                again = block.loop and births.get(place.store, start) < start
                deaths[place.store] = max(deaths[place.store], end if again else now)
    for place in code.outputs:
        deaths[place.store] = spans[-1].end + 1
    return births, {store: deaths[store] for store in births}
