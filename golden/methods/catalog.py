"""Which model a method has."""

from spso.golden.methods.hybrid import Hybrid
from spso.golden.methods.pso import Pso
from spso.golden.methods.salp import Salp
from spso.golden.methods.sp_pso import SpPso
from spso.golden.swarm import Swarms
from spso.spec.methods import Method, hybrid, pso, salp, sp_pso
from spso.spec.methods.traits import Traits

_MODELS: dict[Traits, type[Swarms]] = {
    hybrid.HYBRID: Hybrid,
    pso.PSO: Pso,
    **dict.fromkeys((sp_pso.SP1, sp_pso.SP2, sp_pso.SP3, sp_pso.SP4), SpPso),
    salp.SALP: Salp,
}
# These keep all their state in arrays, and after the first iteration take the same path each time.
REPLAYABLE = Hybrid, Pso, SpPso


def model_of(method: Method) -> type[Swarms]:
    return method.half("model", Swarms, method.model or _MODELS.get(method.traits))
