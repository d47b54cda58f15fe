"""What a particle does in this move: the truths and factors that steer the move's graph."""

from typing import Any

from amaranth import Cat, Const, Mux, Signal, Value

from spso.hdl.primitives.logic import below, bits, select
from spso.hdl.primitives.ram import Ram, read_latency
from spso.hdl.swarm.beat import Beat, beat_latency
from spso.hdl.swarm.coefficients import FactorTable, Role, factors
from spso.hdl.swarm.generator import Draw
from spso.hdl.swarm.timeline import Timed, Timeline
from spso.spec import draws
from spso.spec.integers import ceiling
from spso.spec.machine import Machine
from spso.spec.methods import MOVES, Move

_NORMALISING_STEPS = ((8, 4), (2, 1))
_SMALL_TABLE = 32


def role_latencies(machine: Machine) -> dict[str, int]:
    """The first cycle on which each input that `Roles` supplies can be due."""
    read = read_latency(machine.depth)
    guided = 2 if machine.search.method.name == "hybrid" else 0  # its kinds wait for `scatter`
    decided = beat_latency(machine) + max(read, guided) + 2
    truths = dict.fromkeys(("scatter", "started", "spreading", "flies", "steps"), decided)
    tables = dict.fromkeys(factors(machine.search), decided + read)
    return truths | tables | {"fraction": decided + len(_NORMALISING_STEPS) + 2}


class Roles:
    """Decides from the random words, the swarm's guidance and what the particle did last."""

    def __init__(
        self,
        line: Timeline,
        beat: Beat,
        draw: Draw,
        guidance: Timed,
        improved: Timed,
        machine: Machine,
        member: int,
        start_count: Signal,
    ) -> None:
        self._line, self._beat, self._draw, self._machine = line, beat, draw, machine
        self._factors = factors(machine.search)
        told, name = guidance.value, machine.search.method.name

        def owns(told: Any, first: Value, local: Value, slot: Value) -> Value:
            named = (told.owner_member == member) & (told.owner_slot == slot)
            return Mux(first, (local == 0) & (member == 0), named)

        def starts(first: Value, number: Value) -> Value:
            return first & (number < start_count)

        self._owner = line.stage(owns, guidance, beat.first, beat.local, beat.slot)
        self._shrink = Timed(told.shrink, guidance.cycle)
        self._reverse = line.stage(lambda t, first: t.reverse.any() & ~first, guidance, beat.first)
        self.scatter = line.stage(lambda t, first: t.scatter.any() | first, guidance, beat.first)
        self._sign = self._field(draw.coordinate, draws.SIGN)
        self.probing = Timed(Const(0, 0), beat.cycle)
        self._given = {
            "scatter": self.scatter,
            "spreading": self.scatter,
            "started": line.stage(starts, beat.first, beat.number),
            "flies": line.stage(lambda scatter: ~scatter, self.scatter),
        }
        self._role = self._given["flies"]  # Role.FLY or Role.STILL
        self._indices: dict[str, tuple[Timed, Timed]] = {}
        if name == "hybrid":
            self._hybrid(improved)
        elif name == "salp":
            self._salp()
        elif machine.search.method.probes:
            self._perturbing()

    def supply(self, name: str, due: int) -> Any:
        """The input of that name, on the cycle on which it is due."""
        if name in self._factors:
            return self._look_up(name, self._factors[name], due)
        return self._line.at(self._given[name], due) if name != "fraction" else self._fraction(due)

    def _hybrid(self, improved: Timed) -> None:
        line, particle = self._line, self._draw.particle
        variables = self._machine.search.variables
        signs = Ram(line.m, "signs", 1, variables * self._machine.slots, line.depth)
        last_sign = line.read(signs, self._beat.address)
        self._sign = line.stage(
            lambda reverse, last, new: Mux(reverse, ~last, new),
            self._reverse,
            last_sign,
            self._sign,
        )
        line.write(signs, self._beat.writing, self._beat.address, self._sign)

        def role(kind: Value, improved: Value, spreading: Value, chosen: Value, at: Value) -> Value:
            rests = spreading | ((kind == Move.LONE) & (chosen != at))
            return Mux(rests, Role.STILL, Cat(improved | (kind == Move.FLIGHT), kind))

        spreading = line.stage(lambda scatter, owner: scatter | owner, self.scatter, self._owner)
        chosen = line.stage(lambda word: below(word, draws.LONE_COORDINATE, variables), particle)
        kind = self._kind(improved)
        self._role = line.stage(role, kind, improved, spreading, chosen, self._beat.coordinate)
        flies = Timed(self._role.value == Role.FLY, self._role.cycle)
        self._given |= {"spreading": spreading, "flies": flies}

    def _kind(self, improved: Timed) -> Timed:
        """A drawn kind of move, or the particle's habit: the last kind that improved its `p`."""
        line, beat = self._line, self._beat
        width = max(Move).bit_length()

        def choose(last: Value, improved: Value, word: Value, scatter: Value) -> Value:
            habit = Mux(improved, last[:width], last[width:])
            drawn = select(bits(word, draws.MOVE_KIND), [Const(kind, width) for kind in MOVES])
            return Cat(Mux(bits(word, draws.REPEAT) & ~scatter, habit, drawn), habit)

        kinds = Ram(line.m, "kinds", 2 * width, self._machine.slots, line.depth)
        last = line.read(kinds, beat.slot)
        chosen = line.stage(choose, last, improved, self._draw.particle, self.scatter)
        line.write(kinds, beat.pulse(beat.writing, beat.last_row), beat.slot, chosen)
        return Timed(chosen.value[:width], chosen.cycle)

    def _salp(self) -> None:
        leaders = ceiling(self._machine.search.particles, 2)
        self._given["spreading"] = self._line.stage(
            lambda scatter, index: scatter | (index < leaders), self.scatter, self._beat.index
        )

    def _perturbing(self) -> None:
        """Chooses the next probe, and recalls the last one, whose value the gradient step needs."""
        line, beat, name = self._line, self._beat, self._machine.search.method.name

        def probes(owner: Value, word: Value) -> Value:
            heads = bits(word, draws.COIN)
            return {"sp1": Const(1), "sp2": owner, "sp3": heads, "sp4": heads | owner}[name]

        self.probing = line.stage(probes, self._owner, self._draw.particle)
        size = self._drawn(self._factors["c"])
        probe = line.stage(Cat, self.probing, self._sign, size)
        words = self._machine.search.variables * self._machine.slots
        probes_made = Ram(line.m, "probes", len(probe.value), words, line.depth)
        last = line.read(probes_made, beat.address)
        line.write(probes_made, beat.writing, beat.address, probe)

        probed, last_sign, last_size = (
            Timed(part, last.cycle) for part in (last.value[0], last.value[1], last.value[2:])
        )
        self._indices["c"] = self._sign, size
        self._indices["per_c"] = self._indices["last_c"] = last_sign, last_size
        if name != "sp1":
            self._given["steps"] = probed
            self._role = line.stage(
                lambda scatter, probed: Mux(scatter, Role.STILL, Mux(probed, Role.STEP, Role.FLY)),
                self.scatter,
                probed,
            )

    def _field(self, word: Timed, field: draws.Bits) -> Timed:
        return Timed(bits(word.value, field), word.cycle)

    def _drawn(self, factor: FactorTable) -> Timed:
        """The random bits that choose among a coefficient's values."""
        by_coordinate = factor.drawn in draws.COORDINATE_COEFFICIENTS
        field = (draws.COORDINATE_COEFFICIENTS | draws.PARTICLE_COEFFICIENTS)[factor.drawn]
        width = len(factor.words[0]).bit_length() - 1
        word = self._draw.coordinate if by_coordinate else self._draw.particle
        return self._field(word, field._replace(width=width))

    def _look_up(self, name: str, factor: FactorTable, due: int) -> Value:
        line = self._line
        role, drawn = self._indices.get(name) or (self._role, self._drawn(factor))
        words = [word for row in factor.words for word in row]
        table = Ram(line.m, f"{name}_table", 32, len(words), line.depth, words, constant=True)
        latency = 1 if len(words) <= _SMALL_TABLE else table.latency
        return table.read(Cat(line.at(drawn, due - latency), line.at(role, due - latency)), latency)

    def _fraction(self, due: int) -> Value:
        """The float that scales the box: uniform for a scatter, else signed and shrunk."""
        line, uniform = self._line, self._field(self._draw.coordinate, draws.UNIFORM)
        width, name = len(uniform.value), self._machine.search.method.name
        steered = name in ("hybrid", "salp")

        def begin(
            uniform: Value, scatter: Value, started: Value, sign: Value, shrink: Value
        ) -> Value:
            digits = Mux(scatter, uniform, 1 << width - 1) if name == "hybrid" else uniform
            exponent = 126 - Mux(scatter, 0, shrink)
            return Cat(Mux(started, 0, digits), exponent[:7], sign & ~scatter & steered)

        start = due - len(_NORMALISING_STEPS) - 1
        operands = uniform, self.scatter, self._given["started"], self._sign, self._shrink
        number = line.stage(begin, *operands, due=start)
        for steps in _NORMALISING_STEPS:
            number = line.stage(lambda value, steps=steps: _normalise(value, width, steps), number)
        return line.stage(lambda value: _pack(value, width), number).value


def _normalise(number: Value, width: int, steps: tuple[int, ...]) -> Value:
    """Shifts out leading zeros of the low `width` bits, and appends each step that was taken."""
    digits, rest = number[:width], number[width:]
    for step in steps:
        empty = digits[-step:] == 0
        digits, rest = Mux(empty, digits.shift_left(step)[:width], digits), Cat(rest, empty)
    return Cat(digits, rest)


def _pack(number: Value, width: int) -> Value:
    digits, exponent, sign = number[:width], number[width : width + 7], number[width + 7]
    zeros = number[width + 8 :][::-1]
    biased = Mux(digits[-1], (exponent - zeros)[:7], 0)
    return Cat(Const(0, 24 - width), digits[:-1], biased, Const(0, 1), sign)
