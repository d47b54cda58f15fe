"""What a method of one's own is written with. docs/own-method.md is its manual."""

from spso.golden.random import Draw
from spso.golden.swarm import Swarms
from spso.hdl.detection.update import SwarmUpdate, combined
from spso.hdl.methods.interface import MethodLogic
from spso.hdl.primitives.size import Size
from spso.hdl.primitives.timeline import Timed
from spso.hdl.swarm.control import Control
from spso.hdl.swarm.factors import FactorTable
from spso.hdl.swarm.move import Move, Terms
from spso.spec.draws import Bits
from spso.spec.methods.coefficients import Coefficient
from spso.spec.methods.traits import Peers, Probes, Traits

__all__ = [
    "Bits",
    "Coefficient",
    "Control",
    "Draw",
    "FactorTable",
    "MethodLogic",
    "Move",
    "Peers",
    "Probes",
    "Size",
    "SwarmUpdate",
    "Swarms",
    "Terms",
    "Timed",
    "Traits",
    "combined",
]
