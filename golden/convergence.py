"""The stop on `tol`, as `spec.convergence` defines it."""

import numpy as np

from spso.golden.scores import INFEASIBLE, INVALID, Ranks
from spso.golden.swarm import Flags
from spso.spec import convergence as rule


class Convergence:
    """Follows each trial's overall best. Without a `tol`, none is ever `met`."""

    def __init__(self, tol: float | None, trials: int) -> None:
        self._bits = rule.resolution_bits(tol) if tol else None
        self._last = np.full(trials, INVALID)
        self._quiet = self._agreeing = np.zeros(trials, np.int64)
        self.met = np.zeros(trials, bool)

    def update(self, best: Ranks, witness: Ranks, settled: Flags | bool = True) -> None:
        """An iteration is not `settled`, and so not quiet, while there is an allowance."""
        if (bits := self._bits) is None:
            return
        quiet = (best >> bits == self._last >> bits) & (best < INFEASIBLE) & settled
        agrees = (witness - best) >> min(bits + rule.SLACK_BITS, rule.FRACTION_BITS) == 0
        self._last = best
        self._quiet = np.where(quiet, self._quiet + 1, 0)
        self._agreeing = np.where(quiet & agrees, self._agreeing + 1, 0)
        confirmed = self._agreeing >= rule.AGREEING_ITERATIONS
        self.met = confirmed | (self._quiet >= rule.QUIET_ITERATIONS)
