"""The default method: difference moves, PSO moves, a local search around `g`, and restarts."""

from enum import IntEnum

from spso.spec.draws import Bits
from spso.spec.methods.pso import FLIGHT
from spso.spec.methods.traits import Peers, Traits

HYBRID = Traits("hybrid", FLIGHT, peers=Peers.RANDOM_PAIR, has_velocity=True)

KIND = Bits("particle", 8, 4)  # an index into KINDS
REPEAT = Bits("particle", 12, 1)  # 1 to repeat the last kind that improved `p` instead
LONE_COORDINATE = Bits("particle", 20, 12)

# The owner of `g` steps by the width of the box times 2**-k, for k from 1 to this.
FINEST_STEP = 24
# A swarm restarts when its best has gained no more than STALL_ULPS in STALL_ITERATIONS.
STALL_ULPS, STALL_ITERATIONS = 16, 48


class Kind(IntEnum):
    """The kinds of move. All but the first add a difference of two personal bests to `p`."""

    FLIGHT = 0  # PSO's
    LONG = 1  # the whole difference
    LONE = 2  # the whole difference, from `g`, in one coordinate
    SHORT = 3  # half of it


KINDS = (Kind.FLIGHT,) + (Kind.LONG,) * 3 + (Kind.LONE,) * 4 + (Kind.SHORT,) * 8


def difference_pull(variables: int) -> float:
    """How far a long or short move goes toward `g`. More would trap a swarm in many variables."""
    return 0.5 if variables <= 8 else 0.25
