"""Chooses the machine for a search: its parts, evaluator, depth, folding and loops."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from math import ceil, inf
from operator import attrgetter

import numpy as np

from spso.boards.catalog import Board
from spso.candidates import FOLDS, Candidate, Candidates, least_evaluator
from spso.hdl.core import size_with_engines
from spso.hdl.evaluators.pipeline.evaluator import PipelineEvaluator
from spso.hdl.primitives.size import Size
from spso.hdl.schedule import Plan, Schedule
from spso.hdl.swarm.plan import swarm_plan
from spso.spec import limits
from spso.spec.machine import Depth, EvaluatorName, Machine, Search
from spso.spec.settings import Settings
from spso.spec.wide import is_wide
from spso.support.errors import CheckError, Error
from spso.support.garbage import uncollected

_SHELL = Size(luts=520, ffs=400, brams=1)  # the registers and the link
_PACKING = {Depth.MEDIUM: 0.98, Depth.DEEP: 0.95}  # by the board's depth: Gowin; ECP5, trimmed
_LUT_CELLS, _LONE_FLIP_FLOPS = 0.94, 0.35
_MOST_FLIP_FLOPS = 0.85  # of a chip's: neighbours must share their resets and enables
_ERROR = 1.15  # an estimate may be this much too high
# How much slower than the fastest a machine may be, if it is smaller: by default, and when the
# fastest is asked for.
_MOST_SLOWDOWN, NEGLIGIBLE_SLOWDOWN = 1.25, 1.005
UNDERESTIMATE = 1.03  # A budget of LUTs leaves room for an estimate this much too low.
_CHECK_EFFORT = 20_000  # cycles times parts
_RESOURCES = {"luts": "LUTs", "ffs": "flip-flops", "dsps": "multipliers", "brams": "block RAMs"}


@dataclass(frozen=True)
class Choice:
    """A machine, and what it would cost on a board."""

    machine: Machine
    defaults: Settings
    board: Board
    chosen_by: Planner | None = field(default=None, compare=False, repr=False)  # not a build's

    @property
    def planner(self) -> Planner:
        assert self.chosen_by
        return self.chosen_by

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.machine, self.defaults)

    @cached_property
    def size(self) -> Size:
        return _on_board(self.plan.size, self.machine, self.board)

    def schedule(self, settings: Settings) -> Schedule:
        graph = self.machine.search.graph
        return Schedule(self.plan, settings.rows(graph) if graph else {})

    @cached_property
    def period(self) -> int:
        return self.schedule(self.defaults).cycles_per_iteration

    @property
    def throughput(self) -> float:
        """The iterations of all instances in a clock."""
        return self.machine.instances / self.period

    @property
    def iterations_to_check(self) -> int:
        """As many as Icarus checks in several seconds, within reason."""
        return min(max(_CHECK_EFFORT // (self.period * self.machine.built_parts), 2), 20)

    @cached_property
    def loads(self) -> dict[str, float]:
        """The share of each usable resource that it takes."""
        return _loads(self.size, self.board)

    @property
    def load(self) -> float:
        return max(self.loads.values())

    @property
    def load_of_engines(self) -> float:
        """Without what a board needs only once."""
        return max(_loads(self.size + _SHELL * -1, self.board).values())

    @property
    def excess(self) -> str | None:
        """A resource that it overdraws by more than the estimate's error can explain."""
        name = max(self.loads, key=self.loads.__getitem__)
        hopeless = getattr(self.size, name) > _ERROR * getattr(self.board.capacity, name)
        return name if hopeless else None

    def check_fit(self) -> None:
        if name := self.excess:
            needed, there = getattr(self.size, name), getattr(self.board.capacity, name)
            fewer = "parts" if self.machine.built_parts > 1 else "particles, variables or rows"
            fewer = "instances" if self.machine.instances > 1 else fewer
            raise CheckError(
                f"this design needs about {needed:,.0f} {_RESOURCES[name]} and the "
                f"{self.board.name} has {there:,.0f}: use fewer {fewer}, or a larger board"
            )


def _on_board(engine: Size, machine: Machine, board: Board) -> Size:
    size = size_with_engines(machine, engine) + _SHELL
    if board.depth == Depth.SHALLOW:  # An iCE40 cell is a LUT with a flip-flop behind it.
        return replace(size, luts=_LUT_CELLS * size.luts + _LONE_FLIP_FLOPS * size.ffs)
    return replace(size, luts=_PACKING[min(board.depth, Depth.DEEP)] * size.luts)


def _loads(size: Size, board: Board) -> dict[str, float]:
    usable = Size(luts=board.usable, ffs=min(board.usable, _MOST_FLIP_FLOPS), dsps=1, brams=1)
    return {
        name: getattr(size, name) / (getattr(board.capacity, name) * getattr(usable, name))
        for name in _RESOURCES
    }


@uncollected()
def choose(
    search: Search,
    defaults: Settings,
    board: Board,
    parts: int,
    evaluator: str,
    clock_mhz: float | None,
    *,
    fastest: bool = False,
    shrinks: bool = False,
    luts: int | None = None,
    warm: bool = False,
    has_tol: bool = False,
    instances: int | None = 1,
) -> Choice:
    """The best machine with `parts` that fits the board and `luts`; failing that, the nearest.

    If it `shrinks`, it takes as many of them as fit; if `fastest`, however many are fastest.
    With `instances=None`, it has as many of those as solve a stream soonest.
    """
    depth = board.depth if clock_mhz is None else _depth_for(clock_mhz, board)
    budget = luts / UNDERESTIMATE if luts else inf
    evaluators = _evaluators(search, evaluator)
    planner = Planner(
        search, defaults, board, depth, evaluators, budget, warm, has_tol, instances or 1
    )
    counts = [1] if fastest else range(parts, 0, -1) if shrinks else [parts]

    def fitting(instances: int) -> Choice | None:
        each = replace(planner, instances=instances)
        if fastest:
            return each.fastest(parts)
        return next(filter(None, map(each.with_parts, counts)), None)

    found = fitting(instances) if instances else _busiest(planner, fitting)
    choice = found or planner.nearest(counts[-1])
    if choice.size.luts > budget:
        raise Error(
            f"no design fits in {luts:,} LUTs: the smallest may take "
            f"{ceil(choice.size.luts * UNDERESTIMATE):,}"
        )
    return choice


def _busiest(planner: Planner, fitting: Callable[[int], Choice | None]) -> Choice | None:
    """Of the best machine for each number of instances, the first with the most iterations a clock.

    Each that is planned is then repeated as often as it fits, which skips many numbers. Very small
    engines are inefficient, so the search ends well after the peak.
    """
    best, count = None, 1
    while count <= limits.INSTANCES and (choice := fitting(count)):
        choice = planner.repeated(choice)
        if best is None or choice.throughput > NEGLIGIBLE_SLOWDOWN * best.throughput:
            best = choice
        elif _MOST_SLOWDOWN * choice.throughput < best.throughput:
            break
        count = choice.machine.instances + 1
    return best


@dataclass(frozen=True)
class Planner:
    """Plans candidates in the order of their best possible speed, until none is left to win."""

    search: Search
    defaults: Settings
    board: Board
    depth: Depth
    evaluators: list[EvaluatorName]
    luts: float  # the user's budget
    warm: bool
    has_tol: bool
    instances: int

    def fastest(self, most_parts: int) -> Choice | None:
        """With any number of parts, and of copies of the objective's loops."""
        counts = range(1, min(most_parts, self.search.swarms * self.search.particles) + 1)
        return self._best(chain.from_iterable(map(self._all_with, counts)), NEGLIGIBLE_SLOWDOWN)

    def can_reach(self, cycles: float, parts: int) -> bool:
        """Whether one with so many parts, among which `fastest` chooses, fits and is so fast."""
        possible = (each for each in self._all_with(parts) if each.cycles <= cycles)
        choices = (self._fitted(machine) for _, machine in _in_order(possible))
        return any(choice and choice.period <= cycles for choice in choices)

    def _all_with(self, parts: int) -> Iterator[Candidate]:
        machines = (machine for machine in self._machines(parts) if machine.built_parts == parts)
        bases = (each for machine in machines for each in (machine, *machine.with_larger_groups()))
        for source in map(self._candidates, bases):
            yield from chain(source.plain(), source.tuned(replicating=True))

    def with_parts(self, parts: int) -> Choice | None:
        """A plain machine, which trades some speed for size, unless a tuned one is as fast.

        Each part has one copy of the objective.
        """
        slowdown = _MOST_SLOWDOWN if self.luts == inf else NEGLIGIBLE_SLOWDOWN
        sources = [self._candidates(machine) for machine in self._machines(parts)]
        plain = self._best((each for source in sources for each in source.plain()), slowdown)
        tuned = (each for source in sources for each in source.tuned(replicating=False))
        return self._best(tuned, slowdown, plain.period if plain else inf) or plain

    def nearest(self, parts: int) -> Choice:
        """The smallest if it may fit after all. Otherwise the fastest, to simulate or export."""
        smallest = self.smallest(parts)
        hopeless = smallest.excess and self.luts == inf
        return self._choice(self._machines(parts)[0]) if hopeless else smallest

    def smallest(self, parts: int) -> Choice:
        machines = (replace(m, fold=max(FOLDS), traceable=False) for m in self._machines(parts))
        choices = [self._choice(machine) for machine in machines]
        fitting = [choice for choice in choices if not self._lacking(choice.size)]
        nearest = min(choices, key=lambda choice: max(choice.load, choice.size.luts / self.luts))
        return self._preferred(fitting, _MOST_SLOWDOWN) or nearest

    def most_folded(self) -> Choice | None:
        """The smallest of one part that fits with its trace. A budget of its size finds it."""
        plain = (
            each for base in self._machines(parts=1) for each in self._candidates(base).plain()
        )
        choices = (self._fitted(machine) for _, machine in plain if machine.beat >= max(FOLDS))
        return min(filter(None, choices), key=lambda choice: choice.size.luts, default=None)

    def _best(
        self, candidates: Iterable[Candidate], slowdown: float, ceiling: float = inf
    ) -> Choice | None:
        """Of those that fit and take at most `ceiling` cycles."""
        fitting: list[Choice] = []
        for cycles, machine in _in_order(candidates):
            if cycles > ceiling:
                break
            if (choice := self._fitted(machine)) and choice.period <= ceiling:
                fitting.append(choice)
                ceiling = min(ceiling, slowdown * choice.period)
        return self._preferred(fitting, slowdown)

    @staticmethod
    def _preferred(choices: list[Choice], slowdown: float) -> Choice | None:
        """The smallest that is not too much slower than the fastest."""
        limit = slowdown * min((choice.period for choice in choices), default=0)
        quick = (choice for choice in choices if choice.period <= limit)
        return min(quick, key=lambda choice: choice.size.luts, default=None)

    def _fitted(self, machine: Machine) -> Choice | None:
        """The machine if it fits, if need be after trading DSP blocks or block RAMs for LUTs."""
        # The parts take far less time to plan than the evaluator, and may already be too much.
        least = swarm_plan(machine).size + least_evaluator(machine) * machine.built_parts
        choice = self._choice(machine)
        lacking = self._lacking(_on_board(least, machine, self.board)) or self._lacking(choice.size)
        if not lacking:
            return choice
        if lacking - {"dsps", "brams"}:
            return None
        saved = machine.dsps_saved + ("dsps" in lacking)
        can_save = machine.evaluator == "pipeline" and saved <= limits.DSPS_SAVED
        if ("dsps" in lacking and not can_save) or ("brams" in lacking and machine.saves_brams):
            return None
        saves_brams = machine.saves_brams or "brams" in lacking
        return self._fitted(replace(machine, dsps_saved=saved, saves_brams=saves_brams))

    def _machines(self, parts: int) -> list[Machine]:
        wide = self.search.traits.any_scale and is_wide(self.defaults.lower, self.defaults.upper)
        features = {"warm": self.warm, "has_tol": self.has_tol, "wide_bounds": bool(np.any(wide))}
        shared = replace(Machine(self.search, parts, "pipeline", self.depth), **features)
        return [replace(shared, evaluator=e, instances=self.instances) for e in self.evaluators]

    def repeated(self, choice: Choice) -> Choice:
        """With as many of its engines as fit."""
        for instances in range(limits.INSTANCES, choice.machine.instances, -1):
            machine = replace(choice.machine, instances=instances)
            if not self._lacking(_on_board(choice.plan.size, machine, self.board)):
                return self._choice(machine)
        return choice

    def _candidates(self, base: Machine) -> Candidates:
        graph, capacity = self.search.graph, self.board.capacity
        room = replace(capacity, luts=min(capacity.luts, self.luts)) * (1 / self.instances)
        return Candidates(base, self.defaults.rows(graph) if graph else {}, room)

    def _choice(self, machine: Machine) -> Choice:
        return Choice(machine, self.defaults, self.board, self)

    def _lacking(self, size: Size) -> set[str]:
        overdrawn = {name for name, load in _loads(size, self.board).items() if load > 1}
        return overdrawn | ({"luts"} if size.luts > self.luts else set())


def _in_order(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(dict.fromkeys(candidates), key=attrgetter("cycles"))


def _depth_for(clock_mhz: float, board: Board) -> Depth:
    """The shallowest that reaches the clock, given that the board's own depth reaches its own."""
    needed = clock_mhz / board.clock_mhz * board.depth
    deeper = [depth for depth in Depth if depth >= needed and depth <= max(board.depth, needed)]
    return min(deeper, default=Depth.DEEPEST if needed > 1.25 * Depth.DEEP else Depth.DEEP)


def _evaluators(search: Search, wanted: str) -> list[EvaluatorName]:
    if search.graph is None:
        if wanted not in ("auto", "external"):
            raise Error(f"the {wanted} evaluator needs an objective, and this problem has fun=None")
        return ["external"]
    if wanted == "external":
        raise Error("the external evaluator is for a problem with fun=None")
    if wanted == "compact":
        return ["compact"]
    obstacle = PipelineEvaluator.obstacle(search.graph)
    if obstacle and wanted == "pipeline":
        raise Error(f"the pipeline evaluator cannot take this objective ({obstacle}): use compact")
    if wanted == "pipeline":
        return ["pipeline"]
    return ["compact"] if obstacle else ["pipeline", "compact"]
