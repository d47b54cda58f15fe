"""The default method: difference moves, leaps in scale, a search around `g`, and restarts."""

from enum import IntEnum
from typing import NamedTuple

from spso.spec.draws import Bits
from spso.spec.methods.coefficients import Coefficient
from spso.spec.methods.pso import FLIGHT
from spso.spec.methods.traits import Peers, Traits

_HALVES = {key: Coefficient(0.5, FLIGHT[key].byte) for key in ("phi1", "phi2")}
HYBRID = Traits(
    "hybrid",
    FLIGHT | _HALVES,
    revision=2,
    peers=Peers.RANDOM_PAIR,
    has_velocity=True,
    any_scale=True,
)

KIND = Bits("particle", 8, 5)  # an index into a mix's `kinds`
REPEAT = Bits("particle", 13, 3)  # below REPEATS, the last kind that improved `p` is taken instead
MAGNITUDE = Bits("particle", 16, 2)  # of a point that is scattered near zero
CHOSEN_COORDINATE = Bits("particle", 20, 12)
CROSSOVER = Bits("coordinate", 6, 1)  # 1 if a flight moves this coordinate
LEAP_SHRINK = Bits("coordinate", 8, 7)

REPEATS = 6
# The owner of `g` steps by the width of the box times 2**-k, for k from 1 to this.
FINEST_STEP = 24
# A swarm restarts when its best has gained no more than STALL_ULPS in STALL_ITERATIONS.
STALL_ULPS, STALL_ITERATIONS = 16, 48

# A scatter covers only `2**-shrink` of a wide interval, next to zero. `shrink` is four times the
# interval's size less UNIT_SIZE (2**-7) and MAGNITUDE, or MOST_SHRINK if that is less.
SPREAD_BITS = 2  # A particle whose index ends in so many zeros is spread over all of it even so.
UNIT_SIZE = 30
MOST_SHRINK = 124


class Kind(IntEnum):
    """The kinds of move. Each steps from `p` by `w*v + pull*(g - p) + F*(p_a - p_b)`."""

    REST = 0  # of a coordinate that the move leaves alone; it is never drawn
    SHORT = 1
    SWIFT = 2
    GREEDY = 3
    LONG = 4
    LONE = 5  # in one coordinate
    FLIGHT = 6  # in half of the coordinates, with the method's coefficients
    LEAP = 7  # to `g`, but for one coordinate, which takes a random order of magnitude


class Factors(NamedTuple):
    w: float  # if the last point improved `p`; otherwise it is 0
    pull: float
    F: float


class Mix(NamedTuple):
    kinds: tuple[Kind, ...]
    factors: tuple[Factors, ...]  # by kind; a flight's stand in for its coefficients


def mix(variables: int) -> Mix:
    """The pull that makes a small fit quick would flatten a swarm in many variables."""
    is_small = variables <= 6
    shares = (6, 12, 3, 5, 4, 1, 1) if is_small else (15, 4, 0, 2, 5, 5, 1)
    factors = {
        Kind.SHORT: Factors(0.5, 0.25, 0.5),
        Kind.SWIFT: Factors(1, 0.5 if is_small else 0.25, 0.5),
        Kind.GREEDY: Factors(0.5, 1, 0.5),
        Kind.LONG: Factors(0.5, 1, 1),
        Kind.LONE: Factors(1, 1, 1),
        Kind.LEAP: Factors(0, 1, 0),
    }
    kinds = tuple(Kind(kind) for kind, share in enumerate(shares, 1) for _ in range(share))
    return Mix(kinds, tuple(factors.get(kind, Factors(0, 0, 0)) for kind in Kind))
