"""The factors of a move, as tables that a particle's role and its random bits index."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spso.spec.binary32 import to_words
from spso.spec.methods import Method


class FactorTable(NamedTuple):
    """`words[role][draw]`. The draw is the low bits of the random byte of `coefficient`.

    A role is a small number by which a method tells its kinds of move apart. A factor of 0 drops a
    term, and a table of powers of two needs no multiplier.
    """

    coefficient: str
    words: list[list[int]]

    @classmethod
    def of(cls, method: Method, coefficient: str, *roles: ArrayLike) -> FactorTable:
        """A role has one number, or one for each of the coefficient's values: by default those."""
        values = method.table(coefficient)
        rows = (np.broadcast_to(row, values.shape) for row in roles or [values])
        return cls(coefficient, [to_words(row).tolist() for row in rows])

    @property
    def choices(self) -> set[int]:
        return {word for row in self.words for word in row}
