"""One coordinate's move as a graph: a method's own step, within what all methods share.

An input named `lower_for_x` is the lower bound, read for one use: a second read costs less than a
long delay.
"""

from collections.abc import Callable
from typing import NamedTuple

from spso.hdl.dataflow.formula import Formula, Term
from spso.hdl.swarm.factors import FactorTable
from spso.spec.graph import Graph
from spso.spec.machine import Machine

_SLOW_BEAT = 16  # from here up, a value that waits for a whole move needs only a register or two


class Move(NamedTuple):
    """The next `x` is `base + step`, within the bounds."""

    base: Term
    step: Term
    # Whether `step` is already `of_box()` in a scatter, which saves a subtractor.
    scatters: bool = False
    perturbation: Term | None = None  # from the new `x` to its probe
    gradient_step: Term | None = None  # only for the bench to check
    leaps: Term | None = None  # a truth: this coordinate's base is a scatter's, and its `v` is 0
    from_zero: Term | None = None  # a truth: a scatter's base is 0, and not the lower bound


class Terms:
    """The inputs of a move. Only those that it uses are built."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.formula = Formula()
        self.names: set[str] = set()

    def __getitem__(self, name: str) -> Term:
        """A float. A part supplies `x`, `v`, `p`, `g`, `p_a`, `p_b`, `f` and `f_probe`, as far as
        the method's traits say that it has them. Any other must come from the method's `control`.
        """
        self.names.add(name)
        return self.formula.number(name)

    def truth(self, name: str) -> Term:
        """`scatter`, or one from the method's `control`."""
        return self.formula.truth(name)

    def coefficient(self, key: str) -> Term:
        """This coordinate's draw of a coefficient."""
        return self.factor(key, FactorTable.of(self._machine.search.method, key))

    def factor(self, name: str, table: FactorTable) -> Term:
        """A float that the method's `control` looks up in `table`."""
        return self.formula.number(name, table.choices)

    def of_box(self) -> Term:
        """The input `fraction` of the width of the box."""
        width = self.bound("upper", "width") - self.bound("lower", "width")
        return width.short_multiply(self["fraction"])

    def difference(self, ahead: Term, behind: Term, weight: Term | float, boxed: Term) -> Term:
        """`weight*(ahead - behind)`, or `of_box()` where `boxed`. The two share a subtractor."""
        ahead = boxed.choose(self.bound("upper", "width"), ahead)
        gap = ahead - boxed.choose(self.bound("lower", "width"), behind)
        return boxed.choose(gap.short_multiply(self["fraction"]), gap * weight)

    def if_whole(self, rounded: Term, plain: Term) -> Term:
        """The first for a coordinate that is a whole number, and the second for any other."""
        is_mixed = not all(self._machine.search.integrality)
        return self.truth("whole").choose(rounded, plain) if is_mixed else rounded

    def bound(self, side: str, use: str) -> Term:
        return self[f"{side}_for_{use}" if self._machine.beat < _SLOW_BEAT else side]


def move_graph(machine: Machine, method: Callable[[Terms], Move]) -> Graph:
    """Outputs: `x`, and `v`, `probe` and `gradient_step` where the method has them."""
    t = Terms(machine)
    move = method(t)
    step = move.step if move.scatters else t.truth("scatter").choose(t.of_box(), move.step)
    base, perturbation = _base(t, machine, move), move.perturbation
    if machine.search.integrality:
        base, step = t.if_whole(base.rint(), base), t.if_whole((step + t["rounding"]).floor(), step)
        if perturbation is not None:
            perturbation = t.if_whole(perturbation.rint(), perturbation)
    x, clamped = _clamp(t, base + step, "x")

    outputs = {"gradient_step": move.gradient_step, "x": x}
    if machine.search.traits.has_velocity and ("v" in t.names or machine.traceable):
        # A wall turns a particle back at half speed.
        kept = ~_or_leaps(t.truth("scatter"), move) & (~clamped | step.is_finite())
        outputs["v"] = kept.choose(clamped.choose(step * -0.5, step), 0.0)
    if perturbation is not None:
        outputs["probe"], _ = _clamp(t, x + perturbation, "probe")
    return t.formula.graph({name: term for name, term in outputs.items() if term is not None})


def _base(t: Terms, machine: Machine, move: Move) -> Term:
    """The method's own, unless the coordinate starts afresh or from the last run's."""
    origin = t.bound("lower", "base")
    origin = origin if move.from_zero is None else move.from_zero.choose(0.0, origin)
    origin = t.truth("started").choose(t["start"], origin)
    if not machine.warm:
        return _or_leaps(t.truth("scatter"), move).choose(origin, move.base)
    # The kept point joins the base at once, and so needs no delay line.
    kept = t.truth("from_g").choose(t["g"], t["p" if machine.search.traits.keeps_bests else "x"])
    return _or_leaps(t.truth("afresh"), move).choose(
        origin, t.truth("resumed").choose(kept, move.base)
    )


def _or_leaps(truth: Term, move: Move) -> Term:
    return truth if move.leaps is None else truth | move.leaps


def _clamp(t: Terms, y: Term, use: str) -> tuple[Term, Term]:
    """`y` within the bounds, and whether it was outside. NaN goes to the lower one."""
    lower, upper = t.bound("lower", use), t.bound("upper", use)
    not_below, above = lower <= y, upper < y
    return not_below.choose(above.choose(upper, y), lower), above | ~not_below
