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
    evaluator: str
    fold: int  # above 1, each part shares its operators over that many clocks
    clock_mhz: float
    cycles_per_iteration: int
    evaluations_per_second: float
    luts: int
    ffs: int
    dsps: int
    brams: int
    fits: bool

    @classmethod
    def of(cls, choice: "Choice", clock_mhz: float | None) -> "Info":
        """Estimates. The cycles are exact."""
        machine, size, clock_mhz = choice.machine, choice.size, clock_mhz or choice.board.clock_mhz
        return cls(
            board=choice.board.name,
            parts=machine.built_parts,
            evaluator=machine.evaluator,
            fold=machine.fold,
            clock_mhz=clock_mhz,
            cycles_per_iteration=choice.period,
            evaluations_per_second=machine.search.mean_evaluations
            * clock_mhz
            * 1e6
            / choice.period,
            luts=round(size.luts),
            ffs=round(size.ffs),
            dsps=round(size.dsps),
            brams=round(size.brams),
            fits=choice.load <= 1,
        )


@dataclass(frozen=True)
class Build(Info):
    """The same after place-and-route. The bitstream runs at `clock_mhz`."""

    bitstream: Path
    fmax_mhz: float

    @classmethod
    def measured(cls, estimate: Info, figures: Mapping[str, Any]) -> "Build":
        """`estimate`, which is for the built clock, with the tools' figures in place of its own."""
        known = {**vars(estimate), **figures, "fits": True}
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
