"""The built-in problems."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from spso.bounds import SuggestedStarts
from spso.problems import classic
from spso.problems.compositions import COMPOSITIONS, HALF_WIDTH
from spso.spec import limits
from spso.spec.methods import Method
from spso.support.errors import Error


@dataclass(frozen=True)
class Builtin:
    """`Problem(**builtin.arguments)` is the problem; `design` and `run` are its keywords."""

    name: str
    description: str
    fun: Callable[..., Any]
    half_width: float
    alias: str = ""  # its number in the salp paper
    dim: int = 10
    dims: range = range(1, limits.VARIABLES + 1)
    minimum_per_variable: float = 0.0
    x0: SuggestedStarts | None = None
    design: Mapping[str, Any] = field(default_factory=dict)
    run: Mapping[str, Any] = field(default_factory=dict)

    @property
    def arguments(self) -> dict[str, Any]:
        bounds = [(-self.half_width, self.half_width)] * self.dim
        return {"fun": self.fun, "bounds": bounds, "x0": self.x0}

    @property
    def minimum(self) -> float:
        return self.minimum_per_variable * self.dim


_PULLS = [2.0**-k for k in range(-1, 7)]
_BLENDS = (
    "ten spheres",
    "ten Griewank functions",
    "ten Rastrigin functions",
    "five kinds of function, the best Ackley's",
    "five kinds of function, the best Rastrigin's",
    "the same five, the best in the narrowest basin",
)
_ALL = (
    Builtin(
        "paper",
        "the SP-PSO paper's FPGA experiment: a polynomial with nine minima",
        classic.paper,
        5.5,
        dim=2,
        x0=SuggestedStarts([(2.401, 2.551), (-4.238, 4.026), (-3.506, 1.753)]),
        design={
            "method": Method("sp1", a=0.25, c=2.0**-8, chi=1, phi1=_PULLS, phi2=_PULLS),
            "particles": 3,
            "parts": 3,
        },
        run={"target": 2.0**-16, "iterations": 200},
    ),
    Builtin(
        "2n-minima",
        "a quartic with two minima in each variable",
        classic.two_n_minima,
        5,
        minimum_per_variable=-78.33233140754282,
    ),
    Builtin("sphere", "the sum of squares", classic.sphere, 100, "f1"),
    Builtin("schwefel-2.22", "sum plus product of magnitudes", classic.schwefel_2_22, 10, "f2"),
    Builtin("schwefel-1.2", "the squares of the partial sums", classic.schwefel_1_2, 100, "f3"),
    Builtin("schwefel-2.21", "the largest magnitude", classic.schwefel_2_21, 100, "f4"),
    Builtin(
        "rosenbrock",
        "a narrow curved valley",
        classic.rosenbrock,
        30,
        "f5",
        dims=range(2, limits.VARIABLES + 1),
    ),
    Builtin("step", "a sphere of flat steps", classic.step, 100, "f6"),
    Builtin("quartic", "weighted fourth powers, without the noise", classic.quartic, 1.28, "f7"),
    Builtin(
        "schwefel-2.26",
        "deep minima far apart, the best near a corner",
        classic.schwefel_2_26,
        500,
        "f8",
        minimum_per_variable=-418.9828872724338,
    ),
    Builtin("rastrigin", "a bowl with a grid of local minima", classic.rastrigin, 5.12, "f9"),
    Builtin("ackley", "a funnel in a rippled plain", classic.ackley, 32, "f10"),
    Builtin("griewank", "a wide bowl with a product of ripples", classic.griewank, 600, "f11"),
    Builtin("penalised-1", "ripples inside steep walls", classic.penalised_1, 50, "f12"),
    Builtin("penalised-2", "finer ripples inside steep walls", classic.penalised_2, 50, "f13"),
    *(
        Builtin(f"cf{n}", f"a blend of {blend}", fun, HALF_WIDTH, f"f{13 + n}", dims=range(2, 51))
        for n, (fun, blend) in enumerate(zip(COMPOSITIONS, _BLENDS, strict=True), 1)
    ),
)

BUILTINS: Mapping[str, Builtin] = {entry.name: entry for entry in _ALL}
NAMES: Mapping[str, Builtin] = {**BUILTINS, **{entry.alias: entry for entry in _ALL if entry.alias}}


def builtin(name: str, dim: int | None = None) -> Builtin:
    """The problem of that name or number, in `dim` variables."""
    entry = NAMES.get(name.lower())
    if entry is None:
        raise Error(f"there is no built-in problem {name!r}; choose from {', '.join(BUILTINS)}")
    if dim is None or dim == entry.dim:
        return entry
    if not isinstance(dim, Integral) or dim not in entry.dims:
        raise Error(f"{entry.name} takes dim from {entry.dims[0]} to {entry.dims[-1]}, not {dim!r}")
    return replace(entry, dim=int(dim), x0=None)
