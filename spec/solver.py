"""What every back end offers and reports: the golden model, Verilator and a board alike."""

from typing import NamedTuple, Protocol

import numpy as np

from spso.spec.binary32 import Floats
from spso.spec.settings import Settings


class Best(NamedTuple):
    """The overall best after a whole number of iterations."""

    x: Floats
    value: float  # in the user's sense; not finite if no point was valid
    violation: float  # 0 if feasible
    iterations: int
    evaluations: int
    reached: bool  # the target ended the run
    done: bool
    converged: bool = False  # `tol` ended the run

    @classmethod
    def none(cls, variables: int) -> Best:
        """Before any iteration."""
        return cls(np.full(variables, np.nan, np.float32), np.nan, np.nan, 0, 0, False, False)


class Frame(NamedTuple):
    """The particles after an iteration. Axes: swarm, particle, coordinate."""

    x: Floats  # the points that it evaluated
    v: Floats  # the velocities that they arrived with
    f: Floats  # their values, as minimised; no coordinate axis
    p: Floats
    g: Floats  # no particle axis


class Solver(Protocol):
    def solve(self, settings: Settings) -> Best:
        """Runs to the end at full speed."""
        ...

    def begin(self, settings: Settings) -> None:
        """Forgets everything and prepares a run that goes by `step`."""
        ...

    def step(self) -> Best:
        """Runs one more iteration."""
        ...

    def frame(self) -> Frame:
        """The particles after the last step."""
        ...
