"""The allowance for violations, as `spec.allowance` defines it."""

import numpy as np

from spso.golden import scores
from spso.golden.swarm import ZERO, Flags, Swarms
from spso.spec import allowance
from spso.spec.binary32 import Floats


class Allowance:
    """Ranks the scores of these swarms. `value` and `violation` are those of each `p`."""

    def __init__(self, swarms: Swarms, constraint_tol: float) -> None:
        self._swarms, self._least = swarms, allowance.least(constraint_tol)
        shrinkage = allowance.shrinkage(swarms.search.variables, swarms.settings.iterations)
        self._shrinkage = np.array(shrinkage)
        self.value = self.violation = np.zeros_like(swarms.f)
        self.bits = np.zeros_like(swarms.g_rank)
        self._strict = np.ones_like(swarms.scatters)
        swarms.ranks_anew = True

    @property
    def in_force(self) -> Flags:
        """Which swarms have an allowance in this iteration, or may be about to get one."""
        return self._swarms.scatters | (self.bits > 0)

    def rank(self, value: Floats, violation: Floats) -> scores.Ranks:
        allowed = np.where(self._swarms.scatters, 0, self.bits)
        is_forgiven = (_bits(violation) <= allowed) & ~np.isnan(violation)
        return scores.rank(value, np.where(is_forgiven, ZERO, violation))

    def update(self, f: Floats, violation: Floats) -> None:
        """Takes the place of the swarms' own `update`, once their `p_rank` is up to date."""
        swarms, scattered = self._swarms, self._swarms.scatters
        swarms.update(f, self.rank(f, violation))
        self.value = np.where(swarms.improved, f, self.value)
        self.violation = np.where(swarms.improved, violation, self.violation)

        self._strict = self._strict ^ scattered
        shrunk = self.bits - self._shrinkage
        first = np.where(self._strict, 0, _bits(violation[..., -1:]))
        self.bits = np.where(scattered, first, np.where(shrunk < self._least, 0, shrunk))


def _bits(violation: Floats) -> scores.Ranks:
    return abs(violation).view(np.int32).astype(np.int64)
