"""The four schemes of PSO with simultaneous perturbation (Maeda and Matsushita)."""

from spso.spec.draws import Bits
from spso.spec.methods.coefficients import Coefficient
from spso.spec.methods.pso import ATTRACTION, FLIGHT
from spso.spec.methods.traits import Probes, Traits

_GRADIENT = {
    "a": Coefficient(2.0**-12, Bits("particle", 8, 8)),  # the gain of a gradient step
    "c": Coefficient(2.0**-8, Bits("particle", 16, 8), positive=True),  # the size of a perturbation
}

SP1 = Traits("sp1", ATTRACTION | _GRADIENT, probes=Probes.ALL, has_velocity=True)
SP2 = Traits("sp2", FLIGHT | _GRADIENT, probes=Probes.OWNER, has_velocity=True)
SP3 = Traits("sp3", FLIGHT | _GRADIENT, probes=Probes.COIN, has_velocity=True)
SP4 = Traits("sp4", FLIGHT | _GRADIENT, probes=Probes.COIN_OR_OWNER, has_velocity=True)
