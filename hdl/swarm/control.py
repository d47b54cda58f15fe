"""The integer logic beside a move, which decides its truths and factors."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from amaranth import Cat, Const, Mux, Signal, Value

from spso.hdl.primitives.channels import Channel, NewState, SwarmState
from spso.hdl.primitives.logic import below, bits, select
from spso.hdl.primitives.ram import Ram
from spso.hdl.primitives.timeline import Timed, Timeline
from spso.hdl.swarm import fraction
from spso.hdl.swarm.beat import PartBeat
from spso.hdl.swarm.factors import FactorTable
from spso.hdl.swarm.generator import Generators
from spso.hdl.swarm.peers import PeerReader
from spso.spec import draws, warm
from spso.spec.binary32 import to_words
from spso.spec.integers import index_width
from spso.spec.machine import Machine
from spso.spec.methods.traits import Probes

# An input of the move: a value to be delayed, or a function that gives it on the cycle it is due.
Source = Timed | Callable[[int], Value]

_NOTHING = Timed(Const(0, 0), 0)
_SMALL_TABLE = 32  # words that logic can look up within a clock


class Kept(NamedTuple):
    """What a particle remembers: the value from its `last` move, and where to `keep` the next."""

    last: Timed
    keep: Callable[[Timed], None]


class Readers(NamedTuple):
    """What a part reads for a method's control, if that asks."""

    peers: PeerReader
    bound: Callable[[str, int], Timed]


class Control:
    """What a method knows of the coordinate that a part is moving. Only what it uses is built.

    Every value is `Timed`. `stage` lines its operands up, and the move starts as soon as all of its
    inputs can be there, so a method never counts clocks.
    """

    def __init__(
        self,
        line: Timeline,
        beat: PartBeat,
        machine: Machine,
        generators: Generators,
        readers: Readers,
        states: Channel[NewState],
        improved: Timed,
        start_count: Signal,
        age: Value,
    ) -> None:
        self._line, self._beat, self._machine = line, beat, machine
        self._generators, self._states, self._age = generators, states, age
        self._readers = readers
        self.coordinate = beat.coordinate
        self.index = beat.index  # of the particle in its swarm
        self.first = beat.first  # the first iteration, in which nothing kept means anything yet
        self.improved = improved  # the particle's last point became its `p`
        self.started = self.stage(  # it takes a starting point that the user gave
            lambda first, resumed, number: first & ~resumed.any() & (number < start_count),
            *(beat.first, beat.resumed, beat.number),
        )

    def stage(self, logic: Callable[..., Any], *operands: Timed) -> Timed:
        """`logic` of the operands' values, in a register."""
        return self._line.stage(logic, *operands)

    def bits(self, field: draws.Bits) -> Timed:
        return self._word(field).map(lambda word: bits(word, field)) if field.width else _NOTHING

    def below(self, field: draws.Bits, limit: int) -> Timed:
        """A draw from `range(limit)`."""
        return self.stage(lambda word: below(word, field, limit), self._word(field))

    def state(self, name: str) -> Timed:
        """A field that the method's `swarm_state` or `iteration_state` names."""
        return self._state.map(lambda state: state[name])

    @cached_property
    def scatter(self) -> Timed:
        """The swarm starts afresh: at first, and whenever its state has a `scatter` that is set."""
        if "scatter" not in dict(self._states.payload.state.shape()):
            return self.first
        return self.stage(lambda again, first: again | first, self.state("scatter"), self.first)

    @cached_property
    def owns(self) -> Timed:
        """The particle's `p` is the swarm's `g`. At first, particle 0 counts as the owner."""
        beat = self._beat

        def owns(state: SwarmState, first: Value, local: Value, slot: Value) -> Value:
            named = (state.owner_member == beat.member) & (state.owner_slot == slot)
            return Mux(first, (local == 0) & (beat.member == 0), named)

        return self.stage(owns, self._state, beat.first, beat.local, beat.slot)

    @cached_property
    def probing(self) -> Timed:
        """The particle evaluates a probe beside its new point."""
        probes = self._machine.search.traits.probes
        reasons = [self.first.map(lambda _: Const(probes is Probes.ALL))]
        reasons += [self.owns] if probes.by_owner else []
        reasons += [self.bits(draws.COIN)] if probes.by_coin else []
        return self.stage(lambda *reasons: Cat(reasons).any(), *reasons)

    @cached_property
    def warm_truths(self) -> dict[str, Timed]:
        """Those by which the move chooses the origin of a warm start."""
        resumed, index = self._beat.resumed, self.index
        return {
            "resumed": resumed,
            "afresh": self.stage(
                lambda scatter, resumed: scatter & ~resumed, self.scatter, resumed
            ),
            "from_g": self.stage(lambda index: _scouts(index) | (index == 0), index),
        }

    @cached_property
    def whole(self) -> Timed:
        """The coordinate is a whole number."""
        marked = self._machine.search.integrality
        if len(set(marked)) < 2:
            return self.first.map(lambda _: Const(any(marked)))
        mask = Cat(Const(each, 1) for each in marked)
        return self.stage(lambda coordinate: mask.bit_select(coordinate, 1), self.coordinate)

    def rounding(self) -> dict[str, Source]:
        """The inputs with which a move rounds the step of a whole number."""
        offsets = FactorTable("", [to_words(draws.ROUNDING_OFFSETS).tolist()])
        offset = self.look_up("rounding", offsets, drawn=self.bits(draws.ROUNDING))
        return {"whole": self.whole, "rounding": offset}

    def peer_improved(self, peer: int) -> Timed:
        """The last point of peer `a` (0) or `b` (1) became its `p`. Ask once for each."""
        return self._readers.peers.improved(peer)

    def bound(self, side: str, bits: int) -> Timed:
        """So many top bits of the `lower` or `upper` bound. Ask once for each."""
        return self._readers.bound(side, bits)

    def per_coordinate(self, name: str, shape: Any) -> Kept:
        """A RAM with a word for each coordinate of each particle."""
        words = self._machine.search.variables * self._machine.slots
        return self._kept(name, shape, words, self._beat.address, self._beat.writing)

    def per_particle(self, name: str, shape: Any) -> Kept:
        """A RAM with a word for each particle, which is written at its last coordinate."""
        beat = self._beat
        ends = beat.pulse(beat.writing, beat.last_row)
        return self._kept(name, shape, self._machine.slots, beat.slot, ends)

    def drawn(self, table: FactorTable) -> Timed:
        """The random bits that choose among the values of a table's coefficient."""
        byte = self._machine.search.traits.coefficients[table.coefficient].byte
        width = len(table.words[0]).bit_length() - 1
        return self.bits(draws.Bits(byte.word, byte.start, width)) if byte else _NOTHING

    def look_up(
        self, name: str, table: FactorTable, role: Timed = _NOTHING, drawn: Timed | None = None
    ) -> Source:
        """The factor for this role, and for this move's draw unless another is given."""
        line, index = self._line, (drawn or self.drawn(table), role)
        words = [word for row in table.words for word in row]

        def source(due: int) -> Value:
            rom = Ram(line.m, f"{name}_table", 32, len(words), line.depth, words, constant=True)
            latency = 1 if len(words) <= _SMALL_TABLE else rom.latency
            return rom.read(Cat(line.at(each, due - latency) for each in index), latency)

        return source

    def fraction(
        self,
        digits: Timed | None = None,
        shrink: Timed = _NOTHING,
        sign: Timed = _NOTHING,
        *,
        scatters: bool = False,
    ) -> Source:
        """The input `fraction`: `digits * 2**-16 * 2**-shrink`, negative with `sign`.

        The digits are uniformly random by default, as they are in any scatter. A scatter has no
        shrink and no sign, unless the method says that its own hold for `scatters` too.
        """
        uniform = self.bits(draws.UNIFORM)

        def begin(scatter: Value, stays: Value, uniform: Value, scout: Value, *own: Value) -> Value:
            shared, digits, shrink, sign = own
            return fraction.unnormalised(
                Mux(stays, 0, digits if scatters else Mux(scatter, uniform, digits)),
                Mux(shared, scout[1:], shrink),
                Mux(shared, scout[:1].any(), sign.any()),
            )

        def source(due: int) -> Value:
            stays, scout = self._warm_step if self._machine.warm else (self.started, _NOTHING)
            shared = self._beat.resumed.map(Value.any) if scatters else self.scatter
            operands = self.scatter, stays, uniform, scout, shared, digits or uniform, shrink, sign
            number = self._line.stage(begin, *operands, due=due - fraction.LATENCY)
            return self._line.at(fraction.to_float(self._line, number), due)

        return source

    @cached_property
    def _warm_step(self) -> tuple[Timed, Timed]:
        """Whether a scatter leaves the particle at its origin, and its step's sign and shrink."""

        def stays(started: Value, resumed: Value, index: Value) -> Value:
            return started | (resumed & ~_scouts(index))

        def shrink(index: Value) -> Value:
            turn = (index[warm.SCOUT_BITS :] ^ self._age)[: index_width(len(warm.SHRINKS))]
            return select(turn, warm.SHRINKS)

        def step(resumed: Value, sign: Value, shrink: Value) -> Value:
            return Mux(resumed, Cat(sign, shrink), 0)

        resumed, index = self._beat.resumed, self.index
        return (
            self.stage(stays, self.started, resumed, index),
            self.stage(step, resumed, self.bits(draws.SIGN), self.stage(shrink, index)),
        )

    @cached_property
    def _state(self) -> Timed:
        line, new = self._line, self._states.payload
        table = Ram(line.m, "swarm_states", new.state.shape(), self._machine.rounds, line.depth)
        table.write(self._states.valid, new.round, new.state)
        return line.read(table, self._beat.round, latency=1)

    def _word(self, field: draws.Bits) -> Timed:
        assert field.word != "swarm", "only one part of a group has the swarm word"
        return getattr(self._generators, field.word)

    def _kept(self, name: str, shape: Any, words: int, address: Timed, valid: Timed) -> Kept:
        line = self._line
        ram = Ram(line.m, name, shape, words, line.depth)
        return Kept(line.read(ram, address), lambda new: line.write(ram, valid, address, new))


def _scouts(index: Value) -> Value:
    return index[: warm.SCOUT_BITS] == warm.SCOUT
