# amaranth: UnusedElaboratable=no
"""The cycle on which everything happens. Cycle 0 is the one with the `start` pulse."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import count, islice
from typing import NamedTuple

from spso.hdl.detection.plan import detection_plan
from spso.hdl.evaluators.catalog import new_evaluator, usable_lanes
from spso.hdl.evaluators.interface import Feed
from spso.hdl.instances.buffer import DataBuffer
from spso.hdl.primitives.size import Size
from spso.hdl.swarm.plan import swarm_plan
from spso.hdl.swarm.sequencer import Batching
from spso.spec.draws import SEEDING_STEPS
from spso.spec.integers import ceiling
from spso.spec.machine import Machine
from spso.spec.settings import Settings

CLEARING = 3  # from `start` until the units are out of reset
_TRANSIT = 2  # for `admit` to reach evaluators that may be far from the sequencer


class Plan:
    """How a machine batches its particles, and the timing and size of its units."""

    def __init__(self, machine: Machine, defaults: Settings) -> None:
        self.machine = machine
        self.swarm = swarm_plan(machine)
        self.part = self.swarm.timing
        self.detection = detection_plan(machine, self.part)
        self.batching = self._batching()
        lead = self.part.point + bool(machine.search.traits.probes)  # a clock to interleave them
        lanes = self.batching.lanes * machine.rounds_per_batch * machine.points_per_particle
        self.feed = Feed(
            machine.search.variables,
            lanes,
            machine.fold,
            lead,
            machine.depth,
            machine.dsps_saved,
            machine.saves_brams,
            transit=_TRANSIT * (machine.built_parts > 1),
        )
        batches = self.batching.in_iteration(machine)
        self.evaluator = new_evaluator(machine, defaults, self.feed, batches)

    @property
    def size(self) -> Size:
        """An estimate of the whole engine's."""
        evaluators = self.evaluator.size * self.machine.built_parts
        return self.swarm.size + evaluators + self.detection.size

    def _batching(self) -> Batching:
        """The least padding, and for that the smallest batches.

        No batch is padding alone: it might still be waiting for the evaluator when the iteration
        is over, and the host would then trace the particles of the iteration before.
        """
        machine = self.machine
        usable = usable_lanes(machine)
        shortest = ceiling(self.part.generator_loop, machine.beat)
        shortest = max(shortest, ceiling(usable.start, machine.points_per_particle))
        if machine.rounds_per_batch > 1:  # The outcomes of a batch's rounds follow one another.
            spaced = ceiling(self.detection.spacing, machine.beat)
            shortest = ceiling(shortest, machine.rounds_per_batch)
            return Batching(max(shortest, spaced, machine.slots_per_round, 2), 1)
        longest = max(
            shortest,
            min(usable[-1] // machine.points_per_particle, 4 * shortest + machine.slots_per_round),
        )
        # The detection unit needs time between rounds.
        spacing = self.detection.spacing if machine.rounds > 1 else 0
        needed = ceiling(spacing, machine.search.variables * machine.beat)
        sizes = range(shortest, longest + 1)
        options = (Batching(lanes, ceiling(machine.slots_per_round, lanes)) for lanes in sizes)
        options = [option for option in options if option.lanes * option.batches >= needed]
        return min(options, key=self._expense, default=Batching(needed, 1))

    def _expense(self, batching: Batching) -> tuple[int, int]:
        # The compact evaluator hides more of its operators' latency in a larger batch.
        prefers_large = self.machine.evaluator != "pipeline"
        if prefers_large:
            return batching.batches, batching.lanes
        # Copies of a loop take all batches at once if they can, and otherwise at even intervals.
        copies, batches = max(self.machine.loop_copies, 1), batching.in_iteration(self.machine)
        intervals = max(batches, batching.batches - 1 + copies) if batches > copies else copies
        return batching.lanes * intervals, batching.lanes


class Round(NamedTuple):
    iteration: int  # from 1
    round: int
    launches: list[int]  # of its batches
    outcome: int  # its scores are all ranked: the origin of `DetectionPlan`


class Schedule:
    """The cycles of a free-running search, for these run-time lengths and whatever values."""

    def __init__(self, plan: Plan, rows: Mapping[str, int]) -> None:
        self.plan, self.machine = plan, plan.machine
        self.evaluation = plan.evaluator.timing(rows)
        # Before its first batch, an engine fetches the last run's best, and is given its data.
        machine, graph = plan.machine, plan.machine.search.graph
        self._prepared = CLEARING + machine.search.variables * machine.warm
        if graph and machine.buffers_data:
            self._prepared = max(self._prepared, DataBuffer.clocks(graph, machine.depth, rows) + 1)

    def rounds(self) -> Iterator[Round]:
        """Every round in order, as if the run never ended."""
        machine, plan, detection = self.machine, self.plan, self.plan.detection
        lanes, batches = plan.batching.lanes, plan.batching.batches
        together, row = machine.rounds_per_batch, plan.feed.lanes * machine.fold
        interval = max(self.evaluation.interval, machine.search.variables * row)
        last_batch, last_lane = divmod(machine.slots_per_round - 1, lanes)
        closing = self.score(last_lane, machine.points_per_particle - 1) + detection.outcome
        free = CLEARING + machine.rounds * batches * SEEDING_STEPS * lanes * machine.beat
        free = max(free, self._prepared)
        credits = deque([0] * machine.rounds)
        for iteration in count(1):
            for first in range(0, machine.rounds, together):
                free, starts = max(free, *(credits.popleft() for _ in range(together))), []
                for _ in range(batches):
                    starts.append(free + (CLEARING - free) % machine.beat)
                    free = starts[-1] + interval
                for side in range(together):
                    launches = [start + side * lanes * machine.beat for start in starts]
                    outcome = launches[last_batch] + closing
                    yield Round(iteration, first + side, launches, outcome)
                    if machine.overlaps:
                        credits.append(outcome + detection.settled + 1)
                    elif first + side == machine.rounds - 1:
                        credits += [self.done(outcome)] * machine.rounds

    def score(self, lane: int, probe: int = 0) -> int:
        """From a batch's launch to a lane's score, or with `probe` 1 its probe's."""
        return self.evaluation.latency + lane * self.machine.beat + probe * self.machine.fold

    def done(self, outcome: int) -> int:
        """When an iteration's result shows, given the outcome of its last round."""
        return outcome + self.plan.detection.published + self.plan.detection.progress

    def cycles(self, iterations: int) -> int:
        """From start to done. Every iteration takes the same time."""
        rounds = self.machine.rounds
        first, second = islice(self.rounds(), rounds - 1, 2 * rounds, rounds)
        return self.done(first.outcome) + (iterations - 1) * (second.outcome - first.outcome)

    @property
    def cycles_per_iteration(self) -> int:
        return self.cycles(2) - self.cycles(1)
