"""Particle swarm optimization."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from spso.hdl.dataflow.formula import Term
from spso.hdl.methods.interface import MethodLogic
from spso.hdl.primitives.timeline import Timed
from spso.hdl.swarm.control import Control, Source
from spso.hdl.swarm.factors import FactorTable
from spso.hdl.swarm.move import Move, Terms

# The roles that every method built on this one has. With STILL, only a step of the box is left.
STILL, FLY = 0, 1


class Weights(NamedTuple):
    """The factors of a further role, which are not drawn."""

    omega: float
    phi2: float
    phi1: float


class Pso(MethodLogic):
    """The step is `chi*((drive + phi2*(g - here)) + phi1*(ahead - behind))`.

    Other methods choose other operands, and add roles with other factors.
    """

    def move(self, t: Terms) -> Move:
        k = self.factors(t)
        x, p = t["x"], t["p"]
        return Move(x, self.velocity(t, k, x, p, x), scatters=True)

    def control(self, c: Control) -> Mapping[str, Source]:
        flies = c.stage(lambda scatter: ~scatter, c.scatter)  # FLY or STILL
        return {**self.look_ups(c, flies), "boxed": c.scatter}

    def further_roles(self) -> Sequence[Weights]:
        """Those after FLY."""
        return ()

    @cached_property
    def tables(self) -> Mapping[str, FactorTable]:
        method, further = self.method, self.further_roles()

        def table(key: str) -> FactorTable:
            fixed = (getattr(weights, key) for weights in further)
            return FactorTable.of(method, key, 0, method.table(key), *fixed)

        tables = {"phi1": table("phi1"), "phi2": table("phi2")}
        if (method.table("chi") != 1).any():
            tables["chi"] = FactorTable.of(
                method, "chi", 1, method.table("chi"), *[1] * len(further)
            )
        return tables | ({"omega": table("omega")} if "omega" in method else {})

    def factors(self, t: Terms) -> dict[str, Term]:
        return {name: t.factor(name, table) for name, table in self.tables.items()}

    def look_ups(self, c: Control, role: Timed) -> dict[str, Source]:
        return {name: c.look_up(name, table, role) for name, table in self.tables.items()}

    def drive(self, t: Terms, k: Mapping[str, Term]) -> Term:
        return k["omega"] * t["v"]

    def velocity(
        self, t: Terms, k: Mapping[str, Term], here: Term, ahead: Term, behind: Term
    ) -> Term:
        """Where the truth `boxed` holds, a fraction of the box takes the last term's place."""
        social = k["phi2"] * (t["g"] - here)
        v = (self.drive(t, k) + social) + t.difference(ahead, behind, k["phi1"], t.truth("boxed"))
        return k["chi"] * v if "chi" in k else v
