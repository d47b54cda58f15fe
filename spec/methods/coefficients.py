"""The values that a coefficient can have: one number, a list to draw from, or a range."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from spso.spec.binary32 import Floats
from spso.spec.draws import Bits
from spso.support.errors import Error

LEVELS = 256  # a draw is one random byte
_SMALLEST, _LARGEST = 2.0**-100, 2.0**100


@dataclass(frozen=True)
class Uniform:
    """A coefficient drawn evenly from 256 levels between `low` and `high`."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low}..{self.high}"


Values = float | tuple[float, ...] | Uniform


@dataclass(frozen=True)
class Coefficient:
    """One coefficient of a method. `byte` holds the random bits that choose among its values.

    Without a `byte` it is a single number, and a count from 1 if its default is an `int`.
    """

    default: Values
    byte: Bits | None = None
    positive: bool = False

    def __post_init__(self) -> None:
        if self.byte and (self.byte.width != 8 or self.byte.word == "swarm"):
            raise Error(f"a coefficient takes 8 bits of a coordinate or particle word: {self.byte}")
        object.__setattr__(self, "default", self.checked("a coefficient's default", self.default))

    def checked(self, key: str, value: Any) -> Values:
        """A user's value in its plain form. `key` names it in an error."""
        if self.byte is None and isinstance(self.default, int):
            return _count(key, value)
        if self.byte is None and not isinstance(value, Real):
            raise Error(f"{key} is not drawn at random, so it must be one number, not {value!r}")
        if isinstance(value, Uniform):
            low, high = _number(key, value.low), _number(key, value.high)
            if low >= high or (self.positive and low < 0):
                least = "0 <= " * self.positive
                raise Error(f"{key} needs a range with {least}low < high, not {value}")
            return Uniform(low, high)
        if isinstance(value, list | tuple | np.ndarray):
            if not 1 <= len(value) <= LEVELS:
                raise Error(f"{key} needs 1 to {LEVELS} values to draw from, not {len(value)}")
            checked = tuple(_number(key, item) for item in value)
        else:
            checked = _number(key, value)
        if self.positive and np.min(checked) <= 0:
            raise Error(f"{key} must be above 0, not {value!r}")
        return checked


def levels(values: Values) -> Floats:
    """A power of two of numbers, which the low bits of a random byte choose from."""
    if isinstance(values, Uniform):
        steps = (np.arange(LEVELS) + 0.5) / LEVELS
        return (values.low + (values.high - values.low) * steps).astype(np.float32)
    listed = np.array(values, np.float32, ndmin=1)
    return listed if len(listed).bit_count() == 1 else np.resize(listed, LEVELS)


def _count(key: str, value: Any) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or not 1 <= int(value) < 2**16:
        raise Error(f"{key} must be a whole number from 1 to 65535, not {value!r}")
    return int(value)


def _number(key: str, value: Any) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise Error(f"{key} must be a finite number, a list of them or a Uniform, not {value!r}")
    if value != 0 and not _SMALLEST <= abs(float(value)) <= _LARGEST:
        raise Error(f"{key} must be 0 or between 2**-100 and 2**100 in size, not {value!r}")
    return float(value) + 0.0
