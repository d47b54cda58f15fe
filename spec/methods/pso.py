"""Particle swarm optimization with a constriction factor and an inertia weight."""

from spso.spec.draws import Bits
from spso.spec.methods.coefficients import Coefficient
from spso.spec.methods.traits import Traits

ATTRACTION = {
    "chi": Coefficient(1.0, Bits("particle", 0, 8)),
    "phi1": Coefficient((2.0, 1.0, 0.5, 0.5), Bits("coordinate", 24, 8)),
    "phi2": Coefficient((2.0, 1.0, 0.5, 0.5), Bits("coordinate", 16, 8)),
}
FLIGHT = {"omega": Coefficient(0.5, Bits("coordinate", 8, 8)), **ATTRACTION}

PSO = Traits("pso", FLIGHT, has_velocity=True)
