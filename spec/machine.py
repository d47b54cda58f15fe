"""Everything that is fixed when hardware is built."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

from spso.spec import limits
from spso.spec.binary32 import Floats
from spso.spec.graph import Graph
from spso.spec.integers import ceiling
from spso.spec.methods import Method
from spso.spec.methods.traits import Traits

EvaluatorName = Literal["pipeline", "compact", "external"]


# By the most variables that each serves. A swarm must span the variables with room to spare, or it
# flattens before it has converged. Parts share a swarm evenly, so the numbers have many divisors.
_PARTICLES = {10: 48, 15: 72, 20: 96, 26: 144, 32: 192}
_MOST_PARTICLES = 240


def default_particles(variables: int) -> int:
    return next((n for most, n in _PARTICLES.items() if variables <= most), _MOST_PARTICLES)


class Depth(IntEnum):
    """How finely operators are pipelined. The number is the clock, in MHz, aimed at on an ECP5."""

    SHALLOW = 30
    MEDIUM = 70
    DEEP = 115
    DEEPEST = 150


@dataclass(frozen=True)
class Search:
    """All that decides the bits of a run, beside its settings."""

    graph: Graph | None  # None if the objective is outside the core
    variables: int
    maximize: bool  # a graph's `value` is already negated; an outside objective's is not
    method: Method
    particles: int  # in each swarm
    swarms: int
    integrality: tuple[bool, ...] = ()  # which variables are whole numbers; empty if none is
    constraint_tol: float = 0.0  # within which its equalities are met; 0 if it has none

    @property
    def relaxes(self) -> bool:
        """Whether swarms have an allowance, which needs a `g` that is always the best `p`."""
        return self.constraint_tol > 0 and self.traits.keeps_bests and not self.traits.synchronous

    @property
    def constrained(self) -> bool:
        return self.graph is not None and "violation" in self.graph.outputs

    @property
    def has_data(self) -> bool:
        return self.graph is not None and bool(self.graph.fields)

    @property
    def traits(self) -> Traits:
        return self.method.traits

    @property
    def fixed_evaluations(self) -> int:
        """Of all swarms in an iteration, not counting probes if a coin has a say."""
        return self.swarms * self.traits.fixed_evaluations(self.particles)

    @property
    def mean_evaluations(self) -> float:
        """Of all swarms in an average iteration."""
        return self.swarms * self.traits.mean_evaluations(self.particles)

    def minimised[Number: (float, Floats)](self, value: Number) -> Number:
        """From the user's sense to the one that is minimised, or back."""
        return -value if self.maximize else value


class Location(NamedTuple):
    """Where a particle is stored."""

    part: int
    slot: int


@dataclass(frozen=True)
class Machine:
    """A search and the hardware that carries it out.

    The parts form `groups` of `group_size`. A group works on one swarm at a time, so an iteration
    is `rounds` rounds, in each of which a part moves `slots_per_round` particles.
    """

    search: Search
    parts: int  # as asked for; `built_parts` leaves out those that would get no particle
    evaluator: EvaluatorName
    depth: Depth
    fold: int = 1  # clocks for each value that a part hands on; above 1 it shares operators
    traceable: bool = True  # whether the host can read the particles between steps
    least_group_size: int = 1  # see `with_larger_groups`
    rounds_per_batch: int = 1  # It divides `rounds`. Several swarms can fill a long loop's lanes.
    loop_copies: int = 0  # Unless 0, each pipeline has its long loops apart, in so many copies.
    loop_fold: int = 1  # Those copies' own `fold`, which divides the machine's.
    dsps_saved: int = 0  # The DSP blocks that each multiplier of a pipeline trades for LUTs.
    saves_brams: bool = False  # It spends LUTs and a few clocks on using fewer block RAMs.
    warm: bool = False  # It can start warm, and has a buffer for data that is not too large.
    has_tol: bool = False  # It can end a run on `tol`.
    wide_bounds: bool = False  # It has its method's logic for the intervals of `spec.wide`.
    instances: int = 1  # Each has an engine of its own, to which all of the above applies.
    streams: bool = False  # It has a queue even for one instance.

    @cached_property
    def group_size(self) -> int:
        """The parts that share a swarm: as many as give the shortest iteration, and no more."""
        search = self.search

        def cost(size: int) -> tuple[int, int, int]:
            rounds = ceiling(search.swarms, self.parts // size)
            groups = ceiling(search.swarms, rounds)
            return rounds * ceiling(search.particles, size), groups * size, size

        return min(self._group_sizes, key=cost)

    @property
    def _group_sizes(self) -> list[int]:
        particles = self.search.particles
        usable = range(self.least_group_size, min(self.parts, particles) + 1)
        # Every part must find its particle's peers in a different part.
        return [n for n in usable if particles % n == 0 or not self.search.traits.peers]

    def with_larger_groups(self) -> list[Machine]:
        """A machine on which swarms overlap, if here each has a group that idles as it drains."""
        wider = replace(self, least_group_size=self.group_size + 1)
        return [wider] if self.rounds == 1 < self.search.swarms and wider._group_sizes else []

    def without_evaluator(self) -> Machine:
        """With defaults in the fields that no particle part and no detection logic depends on."""
        neutral = {"rounds_per_batch": 1, "loop_copies": 0, "loop_fold": 1, "dsps_saved": 0}
        return replace(self, evaluator="pipeline", instances=1, streams=False, **neutral)

    @property
    def rounds(self) -> int:
        return ceiling(self.search.swarms, self.parts // self.group_size)

    @property
    def groups(self) -> int:
        return ceiling(self.search.swarms, self.rounds)

    @property
    def built_parts(self) -> int:
        return self.groups * self.group_size

    @property
    def slots_per_round(self) -> int:
        """The particles of one swarm that a part has room for."""
        return ceiling(self.search.particles, self.group_size)

    @property
    def slots(self) -> int:
        """The particles that a part has room for."""
        return self.rounds * self.slots_per_round

    @property
    def points_per_particle(self) -> int:
        """The lanes of an evaluator that a particle takes: its point's, then its probe's."""
        return 2 if self.search.traits.probes else 1

    @property
    def beat(self) -> int:
        """The clocks that a part spends on each coordinate."""
        return self.fold * self.points_per_particle

    @property
    def overlaps(self) -> bool:
        """Whether a swarm may move on before the others have finished the iteration.

        Not if the extra evaluations at the end of a run could be seen from outside.
        """
        return self.search.graph is not None and not self.search.traits.synchronous

    @property
    def buffers_data(self) -> bool:
        """Whether data can be written during a run. Each start then copies it to the engine."""
        words = self.search.graph.layout.size if self.search.graph else 0
        is_small = 0 < words <= limits.BUFFERED_WORDS[self.depth > Depth.SHALLOW]
        return self.has_queue or (self.warm and is_small)

    @property
    def has_queue(self) -> bool:
        """Whether instances can be given to it ahead of time."""
        return self.instances > 1 or self.streams

    @property
    def refuses_wide_bounds(self) -> bool:
        """Whether its method has logic for them, which it was built without."""
        return self.search.traits.any_scale and not self.wide_bounds

    def rounds_of(self, part: int) -> int:
        """The rounds in which a part has a swarm."""
        return len(range(part // self.group_size, self.search.swarms, self.groups))

    def particles_of(self, part: int) -> int:
        """The particles that a part has of each of its swarms."""
        return len(range(part % self.group_size, self.search.particles, self.group_size))

    def locate(self, swarm: int, particle: int) -> Location:
        round_, group = divmod(swarm, self.groups)
        local, member = divmod(particle, self.group_size)
        return Location(group * self.group_size + member, round_ * self.slots_per_round + local)
