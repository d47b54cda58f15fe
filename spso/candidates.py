"""The machines that are worth planning, each with bounds that take no planning to find."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from spso.hdl.evaluators.catalog import usable_lanes
from spso.hdl.evaluators.order import streaming_order
from spso.hdl.evaluators.pipeline.pipeline import fewest_lanes, least_size
from spso.hdl.evaluators.pipeline.sections import sections
from spso.hdl.primitives.size import Size
from spso.spec import limits
from spso.spec.graph import Apply, Graph, Lookup, length
from spso.spec.integers import ceiling
from spso.spec.machine import Machine

FOLDS = (1, 2, 3, 4, 7, 8, 16)
_COMPACT_FOLDS = (1, 2, 16)  # That evaluator is so slow that it usually hides the slowest move.
_LOOP_FOLDS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32)  # One of them will suit a carried path.
_FEED_RATIOS = (1, 2, 4, 8, 16)  # How much more a part may be folded than the loops that it feeds.
_PART_LUTS, _MOVE_LUTS = 1200, 1500  # Every part is larger than this; only the second is folded.


class Candidate(NamedTuple):
    cycles: int  # An iteration takes at least this many.
    machine: Machine


class Candidates:
    """Variants of a `base` machine, which gives the parts, the evaluator and the depth.

    Those whose operators alone would take more than the `room` are left out.
    """

    def __init__(self, base: Machine, rows: Mapping[str, int], room: Size) -> None:
        self._base, self._rows, self._room = base, rows, room
        self._points = base.slots * base.points_per_particle  # of a part, in an iteration

    def plain(self) -> Iterator[Candidate]:
        """Those that differ only in how far they are folded."""
        base = self._base
        for fold in FOLDS if base.evaluator == "pipeline" else _COMPACT_FOLDS:
            machine = replace(base, fold=fold)
            if self._fits(machine):
                yield Candidate(self._cycles(machine), machine)

    def tuned(self, *, replicating: bool) -> Iterator[Candidate]:
        """Pipelines that are fitted to the objective's loops, or to the chip's DSP blocks.

        Only if `replicating` may a part have more than one copy of the loops.
        """
        base, graph = self._base, self._base.search.graph
        if graph is None or base.evaluator != "pipeline":
            return
        carried = fewest_lanes(graph, base.depth, 1, sharing=False)
        folds = _LOOP_FOLDS if carried > max(FOLDS) else FOLDS
        # Copies are a better use of operators than folding, once a round's points fill the loop.
        filling = ceiling(carried + carried // 4, self._points // base.rounds)
        for fold in folds:
            for together in self._rounds_per_batch(ceiling(filling, fold)):
                machine = replace(base, fold=fold, rounds_per_batch=together)
                yield from self._if_it_fits(machine)
                for feed_fold in (fold * each for each in _FEED_RATIOS if sections(graph)):
                    # Fewer parts that are folded less would do the same work in less room.
                    wasteful = replicating and feed_fold > 1 and base.parts > 1
                    if feed_fold <= max(folds) and not wasteful:
                        apart = replace(machine, fold=feed_fold, loop_fold=fold)
                        most = limits.PARTS if replicating and fold <= filling else 1
                        yield from self._copies(apart, most)

    def _rounds_per_batch(self, enough: int) -> Iterator[int]:
        rounds = self._base.rounds
        for together in (each for each in range(1, rounds + 1) if rounds % each == 0):
            yield together
            if together >= enough:
                return

    def _copies(self, machine: Machine, most: int) -> Iterator[Candidate]:
        """Ever more, for as long as they fit and gain time."""
        before = None
        for copies in range(1, most + 1):
            found = next(self._if_it_fits(replace(machine, loop_copies=copies)), None)
            if found is None or found.cycles == before:
                return
            before = found.cycles
            yield found

    def _if_it_fits(self, machine: Machine) -> Iterator[Candidate]:
        """With as many DSP blocks as it may be able to have."""
        options = (replace(machine, dsps_saved=saved) for saved in range(limits.DSPS_SAVED + 1))
        if fitting := next(filter(self._fits, options), None):
            yield Candidate(self._cycles(fitting), fitting)

    def _fits(self, machine: Machine) -> bool:
        part = Size(luts=_PART_LUTS + _MOVE_LUTS / machine.beat) + least_evaluator(machine)
        size = part * self._base.built_parts
        return size.luts <= self._room.luts and size.dsps <= self._room.dsps

    def _cycles(self, machine: Machine) -> int:
        search, graph, rounds = machine.search, machine.search.graph, self._base.rounds
        moving = self._points * search.variables * machine.fold
        if graph is None:
            return moving
        rows, operations = _work(graph, tuple(self._rows.items()))
        if machine.evaluator == "compact":
            return max(moving, self._points * operations)
        copies = machine.loop_copies or 1
        pace = machine.loop_fold if machine.loop_copies else machine.fold
        lanes = usable_lanes(machine).start
        padded = max(self._points, lanes * rounds // machine.rounds_per_batch)
        # A batch's points are all moved before a copy of the loops begins on them.
        feeding = lanes * search.variables * machine.fold * (machine.loop_copies > 0)
        return max(moving, padded // copies * pace * rows, feeding + lanes * pace * rows)


def least_evaluator(machine: Machine) -> Size:
    """No evaluator of this machine is smaller."""
    graph, depth, saved = machine.search.graph, machine.depth, machine.dsps_saved
    if graph is None or machine.evaluator != "pipeline":
        return Size()
    if machine.loop_copies and (graphs := sections(graph)):
        loops = least_size(graphs.loops, depth, machine.loop_fold, saved)
        return least_size(graphs.prologue, depth, machine.fold, saved) + loops * machine.loop_copies
    return least_size(graph, depth, machine.fold, saved)


@lru_cache(maxsize=16)
def _work(graph: Graph, rows: tuple[tuple[str, int], ...]) -> tuple[int, int]:
    """The rows of the longest loop, and the operations for one point."""
    nodes = [graph.nodes[index] for members, _ in streaming_order(graph) for index in members]
    lengths = [length(node.extent or 1, dict(rows)) for node in nodes]
    computed = (isinstance(node, Apply | Lookup) for node in nodes)
    return max(lengths), sum(n for n, counts in zip(lengths, computed, strict=True) if counts)
