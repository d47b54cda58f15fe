"""The four schemes of PSO with simultaneous perturbation (Maeda and Matsushita).

The paper has the gradient in its simultaneous-perturbation unit. Here it is part of the move, so
that a small machine needs only one adder.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

from amaranth import Cat, Mux, Value

from spso.hdl.dataflow.formula import Term
from spso.hdl.methods.pso import FLY, STILL, Pso, Weights
from spso.hdl.swarm.control import Control, Source
from spso.hdl.swarm.factors import FactorTable
from spso.hdl.swarm.move import Move, Terms
from spso.spec import draws
from spso.spec.binary32 import is_power_of_two

_DESCEND = FLY + 1  # the role of a particle that takes the gradient step alone


class SpPso(Pso):
    """A particle that probes takes a gradient step in its next move.

    Scheme 1 has no `omega`: there the gradient step always takes the momentum's place.
    """

    def move(self, t: Terms) -> Move:
        move, k = super().move(t), self.factors(t)
        return move._replace(perturbation=k["c"], gradient_step=self._gradient_step(t, k))

    def drive(self, t: Terms, k: Mapping[str, Term]) -> Term:
        descent = self._gradient_step(t, k)
        if "omega" not in k:
            return descent
        return t.truth("probed").choose(descent, super().drive(t, k))

    def _gradient_step(self, t: Terms, k: Mapping[str, Term]) -> Term:
        """`-a * (f(x + c*s) - f(x)) / (c*s)`, with a gradient of 0 where that is not finite."""
        f = t["f"]
        rise = t["f_probe"] - f
        gradient = rise * k["per_last_c"] if "per_last_c" in k else rise / k["last_c"]
        return k["minus_a"] * gradient.is_finite().choose(gradient, 0.0)

    def further_roles(self) -> Sequence[Weights]:
        return [Weights(0, 0, 0)] if "omega" in self.method else []

    @cached_property
    def tables(self) -> Mapping[str, FactorTable]:
        """In those of `c`, the sign of the perturbation takes the place of a role.

        A whole number is perturbed by 1, in two more roles.
        """
        method, a, c = self.method, self.method.table("a"), self.method.table("c")
        units = (1, -1) if self.search.integrality else ()
        signed = FactorTable.of(method, "c", c, -c, *units)
        tables = {
            **super().tables,
            "minus_a": FactorTable.of(method, "a", 0, *[-a] * (1 + len(self.further_roles()))),
            "c": signed,
        }
        if all(map(is_power_of_two, signed.choices)):
            return tables | {"per_last_c": FactorTable.of(method, "c", 1 / c, -1 / c, *units)}
        return tables | {"last_c": signed}

    def control(self, c: Control) -> Mapping[str, Source]:
        """Draws the next probe, and recalls the last one, whose value the gradient step needs."""
        sign, size = c.bits(draws.SIGN), c.drawn(self.tables["c"])
        probe = c.stage(Cat, c.probing, sign, size)
        probes = c.per_coordinate("probes", len(probe.value))
        probes.keep(probe)
        probed, last_sign = probes.last.map(lambda w: w[0]), probes.last.map(lambda w: w[1])
        last_size = probes.last.map(lambda w: w[2:])

        def role(scatter: Value, probed: Value) -> Value:
            return Mux(scatter, STILL, Mux(probed, _DESCEND, FLY))

        sources = {**super().control(c), "probed": probed}
        if "omega" in self.method:
            sources |= self.look_ups(c, c.stage(role, c.scatter, probed))
        if self.search.integrality:
            sign, last_sign = (c.stage(Cat, each, c.whole) for each in (sign, last_sign))
        sources["c"] = c.look_up("c", self.tables["c"], sign)
        for name in self.tables.keys() & {"last_c", "per_last_c"}:
            sources[name] = c.look_up(name, self.tables[name], last_sign, last_size)
        return sources
