"""The methods and their coefficients."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral, Real
from typing import Any

import numpy as np

from spso.spec.binary32 import Floats
from spso.support.errors import Error

LEVELS = 256  # a draw is one random byte
COEFFICIENT_RANGE = 2.0**-100, 2.0**100


@dataclass(frozen=True)
class Uniform:
    """A coefficient drawn evenly from 256 levels between `low` and `high`."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low}..{self.high}"


Coefficient = float | tuple[float, ...] | Uniform

_PULLS = {"chi": 1.0, "phi1": (2.0, 1.0, 0.5, 0.5), "phi2": (2.0, 1.0, 0.5, 0.5)}
_PSO = {"omega": 0.5, **_PULLS}
_GRADIENT = {"a": 2.0**-12, "c": 2.0**-8}
DEFAULTS: Mapping[str, Mapping[str, Coefficient]] = {
    "hybrid": _PSO,
    "pso": _PSO,
    "sp1": _PULLS | _GRADIENT,
    "sp2": _PSO | _GRADIENT,
    "sp3": _PSO | _GRADIENT,
    "sp4": _PSO | _GRADIENT,
    "salp": {"cni": 10, "k": 3},
}
# Raise a method's when a seed gives other bits with it: older bitstreams are then refused.
REVISIONS = {"hybrid": 1, "pso": 1, "sp1": 1, "sp2": 1, "sp3": 1, "sp4": 1, "salp": 1}
_COUNTS = {"cni", "k"}

# hybrid: a probe is the width of the box times 2**-k, for k up to this.
FINEST_PROBE = 24
# hybrid: a swarm restarts when its best has gained no more than STALL_ULPS in STALL_ITERATIONS.
STALL_ULPS, STALL_ITERATIONS = 16, 48
# salp: log2 of c1 = 2*exp(-(4l/L)^2), rounded, for each 256th of a run.
SALP_REACH = tuple(round(1 - (4 * (i + 0.5) / 256) ** 2 * 1.4426950408889634) for i in range(256))


class Move(IntEnum):
    """hybrid's kinds of move. All but the first add a difference of two personal bests to `p`."""

    FLIGHT = 0  # PSO's
    LONG = 1  # the whole difference
    LONE = 2  # the whole difference, from `g`, in one coordinate
    SHORT = 3  # half of it


# hybrid: the kinds that a particle draws from.
MOVES = (Move.FLIGHT,) + (Move.LONG,) * 3 + (Move.LONE,) * 4 + (Move.SHORT,) * 8


def difference_pull(variables: int) -> float:
    """How far a long or short move goes toward `g`. With many variables, haste traps the swarm."""
    return 0.5 if variables <= 8 else 0.25


@dataclass(frozen=True, init=False)
class Method:
    """A method and its coefficients, which are fixed when hardware is built.

    A coefficient is a number, a list to draw from, or a `Uniform`. Powers of two need no
    multiplier. For example: `Method("sp1", a=0.25, phi1=[2, 1, 0.5], c=Uniform(0.01, 0.5))`.
    """

    name: str
    coefficients: tuple[tuple[str, Coefficient], ...]

    def __init__(self, name: str, **coefficients: float | Sequence[float] | Uniform) -> None:
        if not isinstance(name, str) or name.lower() not in DEFAULTS:
            raise Error(f"there is no method {name!r}; choose from {', '.join(DEFAULTS)}")
        name = name.lower()
        chosen = dict(DEFAULTS[name])
        for key, value in coefficients.items():
            if key.lower() not in chosen:
                raise Error(f"{name} has no coefficient {key!r}; it has {', '.join(chosen)}")
            chosen[key.lower()] = _checked(key.lower(), value)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "coefficients", tuple(chosen.items()))

    @classmethod
    def parse(cls, text: str) -> "Method":
        """Reads the command line's form: `sp1:a=0.25,phi1=2,1,0.5,c=0.01..0.5`."""
        name, _, rest = text.replace(" ", "").partition(":")
        lists: dict[str, list[str]] = {}
        key = ""
        for item in filter(None, rest.replace(":", ",").split(",")):
            if "=" in item:
                key, _, item = item.partition("=")
                lists[key] = []
            lists.setdefault(key, []).append(item.strip("[]"))
        try:
            return cls(name, **{key: _read(items) for key, items in lists.items()})
        except ValueError:
            example = "sp1:a=0.25,phi1=2,1,0.5,c=0.01..0.5"
            raise Error(f"cannot read the method {text!r}; write it like {example}") from None

    def __str__(self) -> str:
        changed = [
            f"{key}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
            for key, value in self.coefficients
            if value != DEFAULTS[self.name][key]
        ]
        return f"{self.name}:{','.join(changed)}" if changed else self.name

    def __contains__(self, key: str) -> bool:
        return key in DEFAULTS[self.name]

    def count(self, key: str) -> int:
        """The value of a whole-number coefficient."""
        value = dict(self.coefficients)[key]
        assert isinstance(value, int)
        return value

    def table(self, key: str) -> Floats:
        """A coefficient's values: a power of two of them, which low random bits choose from."""
        value = dict(self.coefficients)[key]
        if isinstance(value, Uniform):
            steps = (np.arange(LEVELS) + 0.5) / LEVELS
            return (value.low + (value.high - value.low) * steps).astype(np.float32)
        values = np.array(value, np.float32, ndmin=1)
        return values if len(values).bit_count() == 1 else np.resize(values, LEVELS)

    @property
    def revision(self) -> int:
        return REVISIONS[self.name]

    @property
    def probes(self) -> bool:
        """Whether it estimates gradients by simultaneous perturbation."""
        return "c" in self

    @property
    def tosses(self) -> bool:
        """Whether a coin decides which particles probe."""
        return self.name in ("sp3", "sp4")

    @property
    def reads_others(self) -> bool:
        """Whether a particle's move reads other particles than the best."""
        return self.name in ("hybrid", "salp")

    def fixed_evaluations(self, particles: int) -> int:
        """A swarm's evaluations in an iteration, not counting probes if the method `tosses`."""
        return particles + {"sp1": particles, "sp2": 1}.get(self.name, 0)


def _read(items: list[str]) -> float | list[float] | Uniform:
    if len(items) > 1:
        return [float(item) for item in items]
    low, dots, high = items[0].partition("..")
    return Uniform(float(low), float(high)) if dots else float(low)


def _checked(key: str, value: Any) -> Coefficient:
    if key in _COUNTS:
        whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
        if not whole or not 1 <= int(value) < 2**16:
            raise Error(f"{key} must be a whole number from 1 to 65535, not {value!r}")
        return int(value)
    if isinstance(value, Uniform):
        low, high = _number(key, value.low), _number(key, value.high)
        if low >= high or (key == "c" and low < 0):
            raise Error(f"{key} needs a range with {'0 <= ' * (key == 'c')}low < high, not {value}")
        return Uniform(low, high)
    if isinstance(value, list | tuple | np.ndarray):
        if not 1 <= len(value) <= LEVELS:
            raise Error(f"{key} needs 1 to {LEVELS} values to draw from, not {len(value)}")
        checked = tuple(_number(key, item) for item in value)
    else:
        checked = _number(key, value)
    if key == "c" and np.min(checked) <= 0:
        raise Error(f"c is the size of a perturbation and must be above 0, not {value!r}")
    return checked


def _number(key: str, value: Any) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise Error(f"{key} must be a finite number, a list of them or a Uniform, not {value!r}")
    smallest, largest = COEFFICIENT_RANGE
    if value != 0 and not smallest <= abs(float(value)) <= largest:
        raise Error(f"{key} must be 0 or between 2**-100 and 2**100 in size, not {value!r}")
    return float(value) + 0.0
