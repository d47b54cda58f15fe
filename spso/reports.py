"""What planning, simulating and building a design report."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spso.running import Result
from spso.support.errors import CheckError

if TYPE_CHECKING:
    from spso.planning import Choice


@dataclass(frozen=True)
class Info:
    """A design's speed and size on its board, link included."""

    board: str
    parts: int
    instances: int  # each with those parts
    evaluator: str
    fold: int  # above 1, each part shares its operators over that many clocks
    clock_mhz: float
    cycles_per_iteration: int
    evaluations_per_second: float  # of all instances
    luts: int
    ffs: int
    dsps: int
    brams: int
    fits: bool

    @classmethod
    def of(cls, choice: Choice, clock_mhz: float | None) -> Info:
        """Estimates. The cycles are exact."""
        size = {name: round(amount) for name, amount in vars(choice.size).items()}
        speed = _speed(choice, clock_mhz or choice.board.clock_mhz, choice.period)
        return cls(**speed, **size, fits=choice.load <= 1)


@dataclass(frozen=True)
class Alternative:
    """The same search on other hardware: that of `design.replace(**changes)`."""

    changes: dict[str, Any]
    info: Info


@dataclass(frozen=True)
class Alternatives:
    """What else fits the board."""

    smallest: Alternative | None  # None if nothing fits
    fastest: Alternative | None
    # With parts="auto", so many swarms, or else so many instances, take at most 5% more time.
    swarms: int
    instances: int


def _speed(choice: Choice, clock_mhz: float, cycles_per_iteration: int) -> dict[str, Any]:
    machine = choice.machine
    iterations_per_second = machine.instances * clock_mhz * 1e6 / cycles_per_iteration
    return {
        "board": choice.board.name,
        "parts": machine.built_parts,
        "instances": machine.instances,
        "evaluator": machine.evaluator,
        "fold": machine.fold,
        "clock_mhz": clock_mhz,
        "cycles_per_iteration": cycles_per_iteration,
        "evaluations_per_second": machine.search.mean_evaluations * iterations_per_second,
    }


@dataclass(frozen=True)
class Build(Info):
    """The same after place-and-route. The bitstream runs at `clock_mhz`."""

    bitstream: Path
    fmax_mhz: float

    @classmethod
    def measured(cls, choice: Choice, figures: Mapping[str, Any]) -> Build:
        """From the tools' figures. If the cycles are among them, nothing has to be planned."""
        cycles = figures.get("cycles_per_iteration") or choice.period
        known = {**figures, **_speed(choice, figures["clock_mhz"], cycles), "fits": True}
        return cls(**{field.name: known[field.name] for field in fields(cls)})


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Simulation(Result):
    """The result as the simulated hardware gave it."""

    cycles: int  # from start to done, as predicted
    cycles_checked: int
    mismatches: int


class MismatchError(CheckError):
    """The hardware differed from the golden model. The message says where."""

    def __init__(self, mismatches: list[str], cycle: int) -> None:
        super().__init__(f"mismatch at {mismatches[0]}")
        self.mismatches, self.cycle = mismatches, cycle


@dataclass
class Check:
    """What a core did in `Design.check`, without a wrong bit."""

    runs: int = 0
    iterations: int = 0
    evaluations: int = 0
