"""Chooses the machine for a search: its parts, evaluator, depth and folding."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from spso.boards.catalog import Board
from spso.hdl.evaluators.pipeline.evaluator import PipelineEvaluator
from spso.hdl.primitives.size import Size
from spso.hdl.schedule import Plan, Schedule
from spso.spec.machine import Depth, EvaluatorName, Machine, Search
from spso.spec.settings import Settings
from spso.support.errors import CheckError, Error

FOLDS = (1, 2, 3, 4, 8, 16)
_SHELL = Size(luts=520, ffs=400, brams=1)  # the registers and the link
_PACKING = {Depth.MEDIUM: 1.045, Depth.DEEP: 0.95}  # by the board's depth: Gowin; ECP5, trimmed
_LUT_CELLS, _LONE_FLIP_FLOPS = 0.94, 0.35
_MOST_FLIP_FLOPS = 0.85  # of a chip's: neighbours must share their resets and enables
_ERROR = 1.15  # an estimate may be this much too high
_PATIENCE = 1.25  # a smaller machine is preferred if it is at most this much slower
_CHECK_EFFORT = 20_000  # cycles times parts
_RESOURCES = {"luts": "LUTs", "ffs": "flip-flops", "dsps": "multipliers", "brams": "block RAMs"}


@dataclass(frozen=True)
class Choice:
    """A machine, and what it would cost on a board."""

    machine: Machine
    defaults: Settings
    board: Board

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.machine, self.defaults)

    @cached_property
    def size(self) -> Size:
        size = self.plan.size + _SHELL
        if self.board.depth == Depth.SHALLOW:  # an iCE40 cell is a LUT with a flip-flop behind it
            return replace(size, luts=_LUT_CELLS * size.luts + _LONE_FLIP_FLOPS * size.ffs)
        return replace(size, luts=_PACKING[min(self.board.depth, Depth.DEEP)] * size.luts)

    def schedule(self, settings: Settings) -> Schedule:
        graph = self.machine.search.graph
        return Schedule(self.plan, settings.rows(graph) if graph else {})

    @cached_property
    def period(self) -> int:
        return self.schedule(self.defaults).cycles_per_iteration

    @property
    def iterations_to_check(self) -> int:
        """As many as Icarus checks in several seconds, within reason."""
        return min(max(_CHECK_EFFORT // (self.period * self.machine.built_parts), 2), 20)

    @cached_property
    def loads(self) -> dict[str, float]:
        """The share of each usable resource that it takes."""
        capacity = self.board.capacity
        share = self.board.usable
        usable = Size(luts=share, ffs=min(share, _MOST_FLIP_FLOPS), dsps=1, brams=1)
        return {
            name: getattr(self.size, name) / (getattr(capacity, name) * getattr(usable, name))
            for name in _RESOURCES
        }

    @property
    def load(self) -> float:
        return max(self.loads.values())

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
            raise CheckError(
                f"this design needs about {needed:,.0f} {_RESOURCES[name]} and the "
                f"{self.board.name} has {there:,.0f}: use fewer {fewer}, or a larger board"
            )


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
) -> Choice:
    """The fastest machine with `parts` that fits, or the smallest if that may; else the fastest.

    If it `shrinks`, it takes as many of them as fit; if `fastest`, however many are fastest.
    """
    depth = board.depth if clock_mhz is None else _depth_for(clock_mhz, board)
    evaluators = _evaluators(search, evaluator)

    def with_parts(count: int) -> Choice:
        machine = Machine(search, count, evaluators[0], depth)
        machines = [machine, *machine.with_larger_groups()] if fastest else [machine]
        patience = 1 if fastest else _PATIENCE
        plains = (Choice(each, defaults, board) for each in machines)
        return _best_of([v for each in plains for v in _variants(each, evaluators)], patience)

    if not fastest:
        choice = with_parts(parts)
        while shrinks and choice.load > 1 and choice.machine.parts > 1:
            choice = with_parts(choice.machine.parts - 1)
        return choice

    best = with_parts(1)
    for count in range(2, min(parts, search.swarms * search.particles) + 1):
        if Machine(search, count, evaluators[0], depth).built_parts == count:
            choice = with_parts(count)
            if choice.loads["luts"] > 1:  # the RAMs, though, may fit again with other seats
                break
            if choice.load <= 1 and (best.load > 1 or choice.period < best.period):
                best = choice
    return best


def _variants(plain: Choice, evaluators: list[EvaluatorName]) -> Iterator[Choice]:
    """Ever smaller and slower ones, for as long as they may be better."""

    def variant(**changes: Any) -> Choice:
        return replace(plain, machine=replace(plain.machine, **changes))

    fastest = None
    for evaluator in evaluators:
        # The compact evaluator is so slow that it usually hides the slowest move.
        for fold in FOLDS if evaluator == "pipeline" else (*FOLDS[:2], FOLDS[-1]):
            choice = variant(evaluator=evaluator, fold=fold)
            if fastest and choice.period > _PATIENCE * fastest:
                return
            yield choice
            if choice.load <= 1:
                fastest = min(fastest or choice.period, choice.period)
    if not fastest:
        yield from (variant(evaluator=each, fold=FOLDS[-1], traceable=False) for each in evaluators)


def _best_of(choices: list[Choice], patience: float) -> Choice:
    if fitting := [choice for choice in choices if choice.load <= 1]:
        limit = patience * min(choice.period for choice in fitting)
        return min((each for each in fitting if each.period <= limit), key=lambda c: c.size.luts)
    smallest = min(choices, key=lambda choice: choice.load)
    return choices[0] if smallest.excess else smallest  # for simulation or another vendor's chip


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
