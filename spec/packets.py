"""An instance and its result as words, on stream ports and in a host's queue.

docs/streams.md describes them.
"""

from collections.abc import Mapping, Sequence
from enum import IntFlag, auto
from typing import NamedTuple

import numpy as np

from spso.spec.binary32 import Floats, to_floats, to_words
from spso.spec.graph import Extent, Graph, length
from spso.spec.integers import index_width
from spso.spec.machine import Depth, Machine, Search
from spso.spec.solver import Best

COUNT_BITS = 12  # The queue counts words and instances modulo 2 to this power.
ITERATION_BITS, FLAG_BITS = 24, 8  # of a result's first word
# In a host's ring, an instance is bursts of changes. A header has these, and a bit for the last.
BURST_ADDRESS_BITS, BURST_LENGTH_BITS = 22, 9
CONSUMED_AT, FINISHED_AT = 8, 20  # The counts in `progress` begin at these bits.

_MOST_SLOTS = 128


class Ending(IntFlag):
    """The flags of a result. The last three are flaws of its packet, which was then not run."""

    REACHED = auto()
    CONVERGED = auto()
    SHORT = auto()
    LONG = auto()
    BAD_ROWS = auto()


class QueueShape(NamedTuple):
    """A result is a summary, any count of probes, the point, its value, and any violation."""

    head_words: int  # before the point
    result_words: int
    slots: int  # for results; a power of two
    ring_words: int  # likewise

    @classmethod
    def of(cls, machine: Machine, hosted: bool) -> QueueShape:
        """With room for the engines to run ahead of a slow instance, and of a slow host."""
        search = machine.search
        head = 1 + 2 * search.traits.probes.by_coin
        words = head + search.variables + 1 + search.constrained
        ring = 512 if machine.depth == Depth.SHALLOW else 2048
        room = ring // (2 if hosted else 4) // words if machine.instances > 1 else 1
        slots = min(1 << max(room.bit_length() - 1, 0), _MOST_SLOTS)
        return cls(head, words, max(slots, 2 << index_width(machine.instances)), ring)

    @property
    def all_result_words(self) -> int:
        return self.slots * self.result_words


class Segment(NamedTuple):
    """A run-time length, or a field row by row."""

    name: str
    address: int  # in the data space
    columns: int = 1
    stride: int = 1  # from one column to the next, there
    rows: Extent = 1


def segments(graph: Graph) -> list[Segment]:
    """The lengths come first, since they tell where the fields end."""
    layout = graph.layout
    lengths = [Segment(name, address) for name, address in layout.lengths.items()]
    return lengths + [
        Segment(
            field.name,
            layout.columns[field.name, 0],
            field.columns,
            1 << index_width(field.capacity),
            field.rows or 1,
        )
        for field in graph.fields
    ]


def packet_words(graph: Graph, rows: Mapping[str, int]) -> int:
    return sum(each.columns * length(each.rows, rows) for each in segments(graph))


def packet(graph: Graph, data: Mapping[str, Floats]) -> list[int]:
    """An instance, as the stream ports take it."""
    rows = graph.rows(data)
    words = [to_words(np.ravel(data[field.name])) for field in graph.fields]
    return [rows[name] for name in graph.layout.lengths] + np.concatenate(words).tolist()


def packed(search: Search, best: Best) -> list[int]:
    """A result, as the stream ports give it."""
    ending = Ending.REACHED * best.reached | Ending.CONVERGED * best.converged
    probes = best.evaluations - best.iterations * search.fixed_evaluations
    counts = [probes % 2**32, probes >> 32] * search.traits.probes.by_coin
    floats = [*best.x, best.value, *[best.violation] * search.constrained]
    summary = best.iterations % (1 << ITERATION_BITS) | ending << ITERATION_BITS
    return [summary, *counts, *to_words(floats).tolist()]


def unpacked(search: Search, words: Sequence[int]) -> tuple[Best, Ending]:
    """A result, and its flags."""
    flags, iterations = divmod(words[0], 1 << ITERATION_BITS)
    head = len(words) - search.variables - 1 - search.constrained
    probes = sum(word << 32 * place for place, word in enumerate(words[1:head]))
    floats, ending = to_floats(words[head:]), Ending(flags)
    best = Best(
        x=floats[: search.variables],
        value=float(floats[search.variables]) + 0.0,
        violation=float(floats[-1]) if search.constrained else 0.0,
        iterations=iterations,
        evaluations=iterations * search.fixed_evaluations + probes,
        reached=Ending.REACHED in ending,
        done=True,
        converged=Ending.CONVERGED in ending,
    )
    return best, ending
