"""What the rest of spso needs to know of a method, as plain data."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum

from spso.spec.methods.coefficients import Coefficient
from spso.support.errors import Error

_NAME = re.compile(r"[a-z][a-z0-9_]*")  # it goes into Verilog, C and the command line


class Probes(Enum):
    """Which particles evaluate a second point near their own, to estimate a gradient."""

    NONE = "none"
    ALL = "all"
    OWNER = "owner"  # the one whose personal best is `g`
    COIN = "coin"  # each on the toss of a coin
    COIN_OR_OWNER = "coin or owner"

    def __bool__(self) -> bool:
        return self is not Probes.NONE

    @property
    def by_coin(self) -> bool:
        return self in (Probes.COIN, Probes.COIN_OR_OWNER)

    @property
    def by_owner(self) -> bool:
        return self in (Probes.OWNER, Probes.COIN_OR_OWNER)


class Peers(Enum):
    """Whose personal bests the move of particle `i` reads, beside its own and `g`.

    Distances are the same for a whole swarm, so that no two parts want the same RAM at once.
    """

    NONE = "none"
    PREVIOUS = "previous"  # `p_a` is that of `i - 1`
    RANDOM_PAIR = "random pair"  # `p_a` and `p_b` are of `i + r1` and `i + r1 + r2`, with r2 > 0

    def __bool__(self) -> bool:
        return self is not Peers.NONE


@dataclass(frozen=True)
class Traits:
    """A method, less its equations. A host drives a board from these alone."""

    name: str
    coefficients: Mapping[str, Coefficient] = field(hash=False)
    _: KW_ONLY
    revision: int = 1  # part of a core's identity: raise it whenever a seed's bits change
    probes: Probes = Probes.NONE
    peers: Peers = Peers.NONE
    has_velocity: bool = False  # a move's step is kept as `v`, which is otherwise 0
    keeps_bests: bool = True  # without, `p` is always the latest `x`
    synchronous: bool = False  # no swarm moves on before all have finished the iteration
    uses_run_length: bool = False  # `iterations` changes every move, not only when the run ends
    any_scale: bool = False  # it finds answers however small they are beside the bounds

    def __post_init__(self) -> None:
        for name in (self.name, *self.coefficients):
            if not isinstance(name, str) or not _NAME.fullmatch(name):
                raise Error(f"name a method and its coefficients like my_de2, not {name!r}")
        for key, kind in (("revision", int), ("probes", Probes), ("peers", Peers)):
            if not isinstance(value := getattr(self, key), kind):
                raise Error(f"{key} must be of the type {kind.__name__}, not {value!r}")
        for key, coefficient in self.coefficients.items():
            if not isinstance(coefficient, Coefficient):
                raise Error(f"{key} must be given as Coefficient({coefficient!r})")

    def fixed_evaluations(self, particles: int) -> int:
        """A swarm's evaluations in an iteration, not counting probes if a coin has a say."""
        return particles + {Probes.ALL: particles, Probes.OWNER: 1}.get(self.probes, 0)

    def mean_evaluations(self, particles: int) -> float:
        """A swarm's evaluations in an average iteration."""
        by_coin = (particles + self.probes.by_owner) / 2 if self.probes.by_coin else 0
        return self.fixed_evaluations(particles) + by_coin
