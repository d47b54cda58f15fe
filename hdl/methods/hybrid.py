"""The default method: difference moves, leaps in scale, a search around `g`, and restarts."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from amaranth import Cat, Const, Mux, Value

from spso.hdl.detection.rank import key_width
from spso.hdl.detection.update import SwarmUpdate, combined
from spso.hdl.methods.pso import Pso
from spso.hdl.primitives.logic import at_most, following, select
from spso.hdl.primitives.size import Size
from spso.hdl.primitives.timeline import Timed
from spso.hdl.swarm.control import Control, Source
from spso.hdl.swarm.factors import FactorTable
from spso.hdl.swarm.move import Move, Terms
from spso.spec import draws, wide
from spso.spec.machine import Machine
from spso.spec.methods import hybrid
from spso.spec.methods.hybrid import Kind

_KIND_WIDTH = max(Kind).bit_length()
_SIZE_WIDTH = 8 - wide.SIZE_SHIFT
_HALF = 1 << draws.UNIFORM.width - 1  # as the digits of a fraction


class Hybrid(Pso):
    """PSO's arithmetic, on personal bests and with the factors of a drawn kind of move."""

    group_area = Size(luts=130, ffs=100)

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.part_area = Size(luts=90, ffs=70) + Size(luts=40, ffs=50) * self.machine.wide_bounds
        # The owner's step is 2**-(shrink + 1) of the box. With `reverse` it retries the other way.
        self.swarm_state = {"scatter": 1, "reverse": 1, "shrink": range(hybrid.FINEST_STEP)}
        # The key of `g` after its last real gain, and the iterations since.
        stalled = range(hybrid.STALL_ITERATIONS + 1)
        self.private_state = {"milestone": key_width(machine), "stalled": stalled}

    def move(self, t: Terms) -> Move:
        p = t["p"]  # the owner steps from `g`, which is its `p`
        step = self.velocity(t, self.factors(t), p, t["p_a"], t["p_b"])
        from_zero = t.truth("from_zero") if self.machine.wide_bounds else None
        return Move(p, step, scatters=True, leaps=t.truth("leaps"), from_zero=from_zero)

    @cached_property
    def tables(self) -> Mapping[str, FactorTable]:
        """A role is a `Kind`. One more bit gives `omega` its momentum, or reverses `phi1`."""
        method = self.method

        def rows(key: str, others: Sequence[float]) -> list[Any]:
            return [method.table(key) if kind is Kind.FLIGHT else others[kind] for kind in Kind]

        w, pull, weight = zip(*hybrid.mix(self.search.variables).factors, strict=True)
        weights = rows("phi1", weight)
        roles = {
            "omega": [0] * len(Kind) + rows("omega", w),
            "phi2": rows("phi2", pull),
            "phi1": weights + [0 - row for row in weights],
        }
        if (method.table("chi") != 1).any():
            roles["chi"] = rows("chi", [1] * len(Kind))
        return {key: FactorTable.of(method, key, *each) for key, each in roles.items()}

    def control(self, c: Control) -> Mapping[str, Source]:
        def leaps_of(kind: Value, chosen: Value, placed: Value) -> Value:
            return (kind == Kind.LEAP) & chosen & ~placed

        def role_of(kind: Value, chosen: Value, placed: Value, crosses: Value) -> Value:
            rests = placed | Mux(chosen, kind == Kind.LEAP, kind == Kind.LONE)
            return Mux(rests | ((kind == Kind.FLIGHT) & ~crosses), Kind.REST, kind)

        placed = c.stage(lambda scatter, owns: scatter | owns, c.scatter, c.owns)
        drawn = c.below(hybrid.CHOSEN_COORDINATE, self.search.variables)
        facts = self._kind(c), c.stage(lambda a, b: a == b, drawn, c.coordinate), placed
        leaps, role = c.stage(leaps_of, *facts), c.stage(role_of, *facts, c.bits(hybrid.CROSSOVER))
        reverses = c.stage(lambda a, b: b & ~a, c.peer_improved(0), c.peer_improved(1))
        roles = {"omega": c.stage(Cat, role, c.improved), "phi1": c.stage(Cat, role, reverses)}
        return {
            **{key: c.look_up(key, t, roles.get(key, role)) for key, t in self.tables.items()},
            **self._fraction(c),
            "boxed": c.stage(lambda placed, leaps: placed | leaps, placed, leaps),
            "leaps": leaps,
        }

    def _fraction(self, c: Control) -> Mapping[str, Source]:
        """That of a scatter, of the owner's step, or else of a leap; and whether it starts at 0."""

        def scale(scatter: Value, whole: Value, leap: Value, scattered: Value | int = 0) -> Value:
            return Mux(scatter, scattered, Mux(whole, 0, leap))

        def signed(steps: Value, own: Value, drawn: Value | int = 0) -> Value:
            return Mux(steps, own, drawn)

        steps = c.stage(lambda owns, scatter: owns & ~scatter, c.owns, c.scatter)
        scales, signs = [c.scatter, c.whole, c.bits(hybrid.LEAP_SHRINK)], [steps, self._sign(c)]
        origin = {}
        if self.machine.wide_bounds:
            shrink, from_zero = self._near_zero(c)
            scales.append(shrink)
            signs.append(c.stage(lambda signed, sign: signed & sign, from_zero, c.bits(draws.SIGN)))
            origin = {"from_zero": from_zero}
        digits = c.stage(lambda steps, u: Mux(steps, _HALF, u), steps, c.bits(draws.UNIFORM))
        shrink = c.stage(Mux, steps, c.state("shrink"), c.stage(scale, *scales))
        fraction = c.fraction(digits, shrink, c.stage(signed, *signs), scatters=True)
        return {"fraction": fraction, **origin}

    def _near_zero(self, c: Control) -> tuple[Timed, Timed]:
        """How far a scatter shrinks in a wide interval, and whether it starts at 0."""

        def is_near_zero(lower: Value, upper: Value, scatter: Value, index: Value) -> Value:
            is_far = [~at_most(bound[:-1], wide.WIDE_SIZE - 1) for bound in (lower, upper)]
            is_small = [at_most(bound[:-1], wide.SMALL_SIZE - 1) for bound in (lower, upper)]
            is_wide = Cat(is_far).any() & (lower[-1] | is_small[0]) & (~upper[-1] | is_small[1])
            return is_wide & (index[: hybrid.SPREAD_BITS].any() | ~scatter)

        def larger(lower: Value, upper: Value) -> Value:
            return Mux(lower[:-1] > upper[:-1], lower[:-1], upper[:-1])

        def to_magnitude(size: Value, magnitude: Value, near: Value) -> Value:
            excess = (size - (hybrid.UNIT_SIZE + magnitude))[:_SIZE_WIDTH]
            shrink = Mux(excess[-1], hybrid.MOST_SHRINK, excess[:-1] << wide.SIZE_SHIFT)
            return Mux(near, shrink[:7], 0)

        lower, upper = (c.bound(side, 1 + _SIZE_WIDTH) for side in ("lower", "upper"))
        near = c.stage(is_near_zero, lower, upper, c.scatter, c.index)
        size = c.stage(larger, lower, upper)
        shrink = c.stage(to_magnitude, size, c.bits(hybrid.MAGNITUDE), near)
        return shrink, c.stage(lambda near, lower: near & lower[-1], near, lower)

    def _kind(self, c: Control) -> Timed:
        """A drawn kind of move, or the last kind that improved the particle's `p`."""

        def choose(
            last: Value, improved: Value, draw: Value, repeat: Value, scatter: Value
        ) -> Value:
            good = Mux(improved, last[:_KIND_WIDTH], last[_KIND_WIDTH:])
            drawn = select(draw, [Const(kind, _KIND_WIDTH) for kind in mix.kinds])
            return Cat(Mux(at_most(repeat, hybrid.REPEATS - 1) & ~scatter, good, drawn), good)

        mix = hybrid.mix(self.search.variables)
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
