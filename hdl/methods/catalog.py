"""Which hardware a method has."""

from spso.hdl.methods.hybrid import Hybrid
from spso.hdl.methods.interface import MethodLogic
from spso.hdl.methods.pso import Pso
from spso.hdl.methods.salp import Salp
from spso.hdl.methods.sp_pso import SpPso
from spso.spec.machine import Machine
from spso.spec.methods import hybrid, pso, salp, sp_pso
from spso.spec.methods.traits import Traits

_LOGIC: dict[Traits, type[MethodLogic]] = {
    hybrid.HYBRID: Hybrid,
    pso.PSO: Pso,
    **dict.fromkeys((sp_pso.SP1, sp_pso.SP2, sp_pso.SP3, sp_pso.SP4), SpPso),
    salp.SALP: Salp,
}


def logic_of(machine: Machine) -> MethodLogic:
    method = machine.search.method
    kind = method.half("hardware", MethodLogic, method.hardware or _LOGIC.get(method.traits))
    return kind(machine)
