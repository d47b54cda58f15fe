"""One coordinate's move as a graph, with only the terms that the method needs.

Every move is `base + (drive + phi2*(g - here)) + phi1*(ahead - behind)`; a particle's role chooses
the operands, and a factor of 0 drops a term. An input named `lower_for_x` is the lower bound, read
for one use: a second read costs less than a long delay.
"""

from spso.hdl.dataflow.formula import Formula, Term
from spso.hdl.perturbation.unit import gradient_step
from spso.hdl.swarm.coefficients import factors
from spso.spec.graph import Graph
from spso.spec.machine import Machine

_SLOW_BEAT = 16  # from here up, a value that waits for a whole move needs only a register or two


def move_graph(machine: Machine) -> Graph:
    """Outputs: `x`; `v` if it is kept; `probe` and `step` if the method estimates gradients."""
    return _Move(machine).graph()


class _Move:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._method = machine, machine.search.method
        self._formula = formula = Formula()
        self._number, self._truth = formula.number, formula.truth
        self._factors = {
            name: formula.number(name, factor.choices)
            for name, factor in factors(machine.search).items()
        }
        self._outputs: dict[str, Term] = {}

    def graph(self) -> Graph:
        base, v = self._salp() if self._method.name == "salp" else self._flight()
        origin = self._truth("started").choose(self._number("start"), self._bound("lower", "base"))
        x, clamped = self._clamp(self._truth("scatter").choose(origin, base) + v, "x")
        self._outputs["x"] = x
        if keeps_velocity(self._machine):
            # A wall turns a particle back at half speed.
            kept = ~self._truth("scatter") & (~clamped | v.is_finite())
            self._outputs["v"] = kept.choose(clamped.choose(v * -0.5, v), 0.0)
        if self._method.probes:
            self._outputs["probe"], _ = self._clamp(x + self._factors["c"], "probe")
        return self._formula.graph(self._outputs)

    def _flight(self) -> tuple[Term, Term]:
        x, p = self._number("x"), self._number("p")
        here, ahead, behind = x, p, x
        if self._method.name == "hybrid":
            flies = self._truth("flies")
            here = flies.choose(x, p)  # a probe starts from `g`, which is the prober's `p`
            ahead = flies.choose(p, self._number("p_a"))
            behind = flies.choose(here, self._number("p_b"))
        social = self._factors["phi2"] * (self._number("g") - here)
        v = (self._drive() + social) + self._pull(ahead, behind, self._factors["phi1"])
        return here, self._factors["chi"] * v if "chi" in self._factors else v

    def _salp(self) -> tuple[Term, Term]:
        x = self._number("x")
        base = self._truth("spreading").choose(self._number("g"), x)
        return base, self._pull(self._number("p_a"), x, 0.5)

    def _drive(self) -> Term:
        """Momentum, or the gradient step."""
        if not self._method.probes:
            return self._factors["omega"] * self._number("v")
        step = gradient_step(self._number("f"), self._number("f_probe"), self._factors)
        self._outputs["step"] = step
        if "omega" not in self._factors:
            return step
        return self._truth("steps").choose(step, self._factors["omega"] * self._number("v"))

    def _pull(self, ahead: Term, behind: Term, weight: Term | float) -> Term:
        """`weight*(ahead - behind)`, or a fraction of the box: the two share one subtraction."""
        spreading = self._truth("spreading")
        ahead = spreading.choose(self._bound("upper", "width"), ahead)
        gap = ahead - spreading.choose(self._bound("lower", "width"), behind)
        return spreading.choose(gap.short_multiply(self._number("fraction")), gap * weight)

    def _clamp(self, y: Term, use: str) -> tuple[Term, Term]:
        """`y` within the bounds, and whether it was outside. NaN goes to the lower one."""
        lower, upper = self._bound("lower", use), self._bound("upper", use)
        not_below, above = lower <= y, upper < y
        return not_below.choose(above.choose(upper, y), lower), above | ~not_below

    def _bound(self, name: str, use: str) -> Term:
        return self._number(f"{name}_for_{use}" if self._machine.beat < _SLOW_BEAT else name)


def keeps_velocity(machine: Machine) -> bool:
    method = machine.search.method
    return "omega" in method or (method.probes and machine.traceable)
