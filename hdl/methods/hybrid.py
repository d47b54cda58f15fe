"""The default method: difference moves, PSO moves, a local search around `g`, and restarts."""

from collections.abc import Mapping, Sequence
from typing import Any

from amaranth import Cat, Const, Mux, Value

from spso.hdl.detection.rank import key_width
from spso.hdl.detection.update import SwarmUpdate, combined
from spso.hdl.methods.pso import FLY, STILL, Pso, Weights
from spso.hdl.primitives.logic import following, select
from spso.hdl.primitives.size import Size
from spso.hdl.primitives.timeline import Timed
from spso.hdl.swarm.control import Control, Source
from spso.hdl.swarm.move import Move, Terms
from spso.spec import draws
from spso.spec.machine import Machine
from spso.spec.methods import hybrid
from spso.spec.methods.hybrid import Kind

_KIND_WIDTH = max(Kind).bit_length()
_HALF = Timed(Const(1 << draws.UNIFORM.width - 1), 0)  # as the digits of a fraction


class Hybrid(Pso):
    """A role is twice the `Kind` of move, plus 1 if it has momentum."""

    part_area, group_area = Size(luts=50, ffs=40), Size(luts=130, ffs=100)

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        # The owner's step is 2**-(shrink + 1) of the box. With `reverse` it retries the other way.
        self.swarm_state = {"scatter": 1, "reverse": 1, "shrink": range(hybrid.FINEST_STEP)}
        # The key of `g` after its last real gain, and the iterations since.
        stalled = range(hybrid.STALL_ITERATIONS + 1)
        self.private_state = {"milestone": key_width(machine), "stalled": stalled}

    def move(self, t: Terms) -> Move:
        k = self.factors(t)
        x, p, flies = t["x"], t["p"], t.truth("flies")
        here = flies.choose(x, p)  # the owner steps from `g`, which is its `p`
        ahead, behind = flies.choose(p, t["p_a"]), flies.choose(here, t["p_b"])
        return Move(here, self.velocity(t, k, here, ahead, behind), scatters=True)

    def further_roles(self) -> Sequence[Weights]:
        pull = hybrid.difference_pull(self.search.variables)
        kinds = {Kind.LONG: (pull, 1), Kind.LONE: (1, 1), Kind.SHORT: (pull, 0.5)}
        return [Weights(omega, *kinds[kind]) for kind in sorted(kinds) for omega in (0, 1)]

    def control(self, c: Control) -> Mapping[str, Source]:
        def role_of(kind: Value, improved: Value, boxed: Value, chosen: Value, at: Value) -> Value:
            rests = boxed | ((kind == Kind.LONE) & (chosen != at))
            return Mux(rests, STILL, Cat(improved | (kind == Kind.FLIGHT), kind))

        boxed = c.stage(lambda scatter, owns: scatter | owns, c.scatter, c.owns)
        chosen = c.below(hybrid.LONE_COORDINATE, self.search.variables)
        role = c.stage(role_of, self._kind(c), c.improved, boxed, chosen, c.coordinate)
        return {
            **self.look_ups(c, role),
            "boxed": boxed,
            "flies": role.map(lambda role: role == FLY),
            "fraction": c.fraction(_HALF, c.state("shrink"), self._sign(c)),
        }

    def _kind(self, c: Control) -> Timed:
        """A drawn kind of move, or the last kind that improved the particle's `p`."""

        def choose(
            last: Value, improved: Value, draw: Value, repeat: Value, scatter: Value
        ) -> Value:
            good = Mux(improved, last[:_KIND_WIDTH], last[_KIND_WIDTH:])
            drawn = select(draw, [Const(kind, _KIND_WIDTH) for kind in hybrid.KINDS])
            return Cat(Mux(repeat & ~scatter, good, drawn), good)

        kinds = c.per_particle("kinds", 2 * _KIND_WIDTH)
        drawn = c.bits(hybrid.KIND), c.bits(hybrid.REPEAT)
        both = c.stage(choose, kinds.last, c.improved, *drawn, c.scatter)
        kinds.keep(both)
        return both.map(lambda both: both[:_KIND_WIDTH])

    def _sign(self, c: Control) -> Timed:
        """A drawn sign, or the opposite of this coordinate's last."""
        signs = c.per_coordinate("signs", 1)
        reverses = c.stage(lambda reverse, first: reverse & ~first, c.state("reverse"), c.first)
        sign = c.stage(Mux, reverses, signs.last.map(lambda last: ~last), c.bits(draws.SIGN))
        signs.keep(sign)
        return sign

    def update(self, swarm: SwarmUpdate) -> Mapping[str, Timed]:
        def gains(scattered: Value, wins: Value, gain: Value) -> Value:
            return scattered | (wins & (gain > hybrid.STALL_ULPS))

        def shrink(last: Any, scattered: Value, success: Value) -> Value:
            coarser = Mux(last.shrink == 0, 0, last.shrink - 1)
            failed = Mux(last.reverse, following(last.shrink, hybrid.FINEST_STEP), last.shrink)
            return Mux(scattered, 0, Mux(success, coarser, failed))

        def reverse(last: Any, scattered: Value, success: Value) -> Value:
            return ~scattered & ~success & ~last.reverse

        last, stalls = swarm.last, hybrid.STALL_ITERATIONS - 1
        gain = swarm.stage(lambda last, key: (last.milestone - key)[: len(key)], last, swarm.key)
        gained = swarm.stage(gains, swarm.scattered, swarm.wins, gain)
        return {
            "shrink": combined(shrink, last, swarm.scattered, swarm.owner_improved),
            "reverse": combined(reverse, last, swarm.scattered, swarm.owner_improved),
            "scatter": gained.map(lambda gained: ~gained & (last.value.stalled == stalls)),
            "milestone": gained.map(
                lambda gained: Mux(gained, swarm.key.value, last.value.milestone)
            ),
            "stalled": gained.map(lambda gained: Mux(gained, 0, last.value.stalled + 1)),
        }
