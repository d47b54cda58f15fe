"""An order of a block's statements in which few values are alive at once.

A graph may list a simulation's statements first, and only then a sum over all of them. Taken as it
stands, that would keep a value from every statement.
"""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush
from typing import NamedTuple

from spso.hdl.evaluators.compact.code import Place, Statement

_FEW_VALUES = 16  # Saving fewer registers is not worth losing the interleaving of chains.
_FEW_STATEMENTS = 8


class Dependences(NamedTuple):
    """For each statement, those that must come before it and those that must come after.

    A statement follows those whose results it reads. One that overwrites a loop's total or
    carried value also follows all that read the old value.
    """

    sources: list[list[int]]
    readers: list[list[int]]

    @classmethod
    def of(cls, statements: list[Statement]) -> Dependences:
        writers: dict[Place, int] = {}
        earlier_readers: defaultdict[Place, list[int]] = defaultdict(list)
        sources: list[list[int]] = []
        readers: list[list[int]] = [[] for _ in statements]
        for index, statement in enumerate(statements):
            read = {writers[place] for place in statement.operands if place in writers}
            sources.append(sorted(read.union(earlier_readers[statement.result])))
            for place in statement.operands:
                earlier_readers[place].append(index)
            for source in sources[-1]:
                readers[source].append(index)
            writers[statement.result] = index
        return cls(sources, readers)


def ordered(statements: list[Statement]) -> list[Statement]:
    dependences = Dependences.of(statements)
    spare = _peak(range(len(statements)), dependences) - _FEW_VALUES
    if spare > 0 and _peak(order := _eager(dependences), dependences) < spare:
        return [statements[index] for index in order]
    return statements


def _eager(dependences: Dependences) -> list[int]:
    """Brings statements forward wherever a few of them are the end of a value."""
    sources, readers = dependences
    unread = [len(each) for each in readers]
    order: dict[int, int] = {}  # each statement's new place

    def ending(value: int) -> list[int]:
        """The value's remaining readers and all that they still need, if those are few."""
        if value not in order or not 0 < unread[value] <= _FEW_STATEMENTS:
            return []
        needed = [reader for reader in readers[value] if reader not in order]
        for index in needed:
            needed += [each for each in sources[index] if each not in order and each not in needed]
            if len(needed) > _FEW_STATEMENTS:
                return []
        return sorted(needed)

    for first in range(len(sources)):
        due = [] if first in order else [first]
        candidates: list[tuple[int, int]] = []  # the oldest value first
        while due or candidates:
            for index in due:
                order[index] = len(order)
                for source in sources[index]:
                    unread[source] -= 1
                partners = (each for reader in readers[index] for each in sources[reader])
                for value in {*sources[index], *partners}:
                    heappush(candidates, (order.get(value, -1), value))
            due = ending(heappop(candidates)[1]) if candidates else []
    return list(order)


def _peak(order: Iterable[int], dependences: Dependences) -> int:
    """The most results that wait for a reader in the block."""
    unread = [len(each) for each in dependences.readers]
    alive = peak = 0
    for index in order:
        for source in dependences.sources[index]:
            unread[source] -= 1
            alive -= not unread[source]
        alive += bool(unread[index])
        peak = max(peak, alive)
    return peak
