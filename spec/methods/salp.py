"""The multi-swarm salp algorithm (Martinez-Rios and Murillo-Suarez)."""

from spso.spec.methods.coefficients import Coefficient
from spso.spec.methods.traits import Peers, Traits

SALP = Traits(
    "salp",
    {"cni": Coefficient(10), "k": Coefficient(3)},  # the swarms cross every cni, with the k best
    peers=Peers.PREVIOUS,
    keeps_bests=False,
    synchronous=True,
    uses_run_length=True,
)

# log2 of c1 = 2*exp(-(4l/L)^2), rounded, for each 256th of a run.
C1_EXPONENTS = tuple(round(1 - (4 * (i + 0.5) / 256) ** 2 * 1.4426950408889634) for i in range(256))


def elite_size(k: int, swarms: int, variables: int) -> int:
    """How many of the best swarms the others cross with; 0 if there is nothing to cross."""
    return min(k, swarms - 1) if variables > 1 else 0
