"""How a move reads the personal bests of other particles, which other parts of its group may hold.

All particles of a swarm look the same distance ahead. So on each beat every part reads one word
for each peer, and exactly one part of the group wants it.
"""

from collections.abc import Sequence
from typing import Annotated, Any

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.channels import (
    Channel,
    Flag,
    Local,
    Member,
    RoundIndex,
    SwarmWord,
    channel,
)
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.dry_run import TimedComponent
from spso.hdl.primitives.logic import below, narrowed, select
from spso.hdl.primitives.payload import Payload
from spso.hdl.primitives.ram import Ram
from spso.hdl.primitives.timeline import Timed, Timeline
from spso.hdl.swarm.beat import PartBeat
from spso.hdl.swarm.positions import Positions
from spso.spec import draws
from spso.spec.integers import index_width
from spso.spec.machine import Machine
from spso.spec.methods.traits import Peers

_NAMES = {Peers.NONE: (), Peers.PREVIOUS: ("p_a",), Peers.RANDOM_PAIR: ("p_a", "p_b")}


def peer_names(machine: Machine) -> Sequence[str]:
    """The inputs of the move that are other particles' bests."""
    return _NAMES[machine.search.traits.peers]


OFFER = data.StructLayout({"p": 32, "improved": 1})


class Distance(Payload):
    """From a particle to its peer: `locals * group_size + members` particles on, with wrapping."""

    members: Member
    locals: Local


class NewDistances(Payload):
    """For the move after the iteration of `parity`."""

    round: RoundIndex
    parity: Flag
    distances: Annotated[
        Any, lambda machine: data.ArrayLayout(Distance.layout(machine), len(peer_names(machine)))
    ]


def distances_channel(machine: Machine) -> stream.Signature:
    return channel(NewDistances, machine)


class PairDraw(TimedComponent[None]):
    """Turns each swarm word of a group into the distances of a `RANDOM_PAIR`."""

    words: Channel[SwarmWord]
    drawn: Channel[NewDistances]

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        members = {"words": In(channel(SwarmWord, machine))}
        super().__init__(members | {"drawn": Out(distances_channel(machine))})

    def build(self, m: Module) -> None:
        machine, given, drawn = self._machine, self.words.payload, self.drawn.payload
        count, line = machine.search.particles, Timeline(m, 1, machine.depth)
        word = Timed(given.word, 0).registered(m)
        first = line.stage(lambda word: below(word, draws.FIRST_PICK, count), word)
        beyond = line.stage(lambda word: below(word, draws.SECOND_PICK, count - 1), word)
        picks = first.registered(m), line.stage(lambda a, b: a + b + 1, first, beyond)

        # A table divides each number by the size of the group.
        quotients = (divmod(pick % count, machine.group_size) for pick in range(2 * count))
        words = [q << index_width(machine.group_size) | r for q, r in quotients]
        table = Ram(m, "distances", Distance.layout(machine), len(words), machine.depth, words)
        distances = [line.read(table, pick) for pick in picks]
        latency = distances[0].cycle
        m.d.comb += [
            self.drawn.valid.eq(delayed(m, self.words.valid, latency, reset=True)),
            drawn.round.eq(delayed(m, given.round, latency)),
            drawn.parity.eq(delayed(m, given.parity, latency)),
            drawn.distances.eq(Cat(distance.value for distance in distances)),
        ]
        line.close()


class PeerReader:
    """One part's side. It drives `offered[i]` with the `i`th peer's word for whoever wants it, and
    takes its own from `offers`, which has that of every member of the group.
    """

    def __init__(
        self,
        line: Timeline,
        beat: PartBeat,
        machine: Machine,
        positions: Positions,
        drawn: Channel[NewDistances],
        offered: Any,
        offers: Any,
    ) -> None:
        self._line, self._beat, self._machine, self._positions = line, beat, machine, positions
        self._offered, self._offers = offered, offers
        if machine.search.traits.peers is Peers.RANDOM_PAIR:
            new = drawn.payload
            table = Ram(line.m, "distances", new.distances.shape(), 2 * machine.rounds, line.depth)
            table.write(drawn.valid, Cat(~new.parity, new.round), new.distances)
            address = Timed(Cat(beat.parity.value, beat.round.value), beat.cycle)
            self._distances = line.read(table, address, latency=1)
        else:  # the particle before is all but one ahead
            last: Any = {"members": machine.group_size - 1, "locals": machine.slots_per_round - 1}
            self._distances = Timed([Distance.layout(machine).const(last)], beat.cycle)
        self._located: dict[int, tuple[Timed, Timed]] = {}

    def read(self, peer: int, due: int) -> Value:
        """That peer's `p`."""
        cycle = due - (self._machine.group_size > 1)  # the way to another part takes a clock
        word = self._positions.p_of(*self._locate(peer), cycle)
        return self._crossed(peer, "p", Timed(word, cycle)).value

    def improved(self, peer: int) -> Timed:
        """Whether that peer's last point became its `p`."""
        mark, _ = self._locate(peer)
        return self._crossed(peer, "improved", mark.map(lambda mark: mark.improved))

    def _crossed(self, peer: int, name: str, offer: Timed) -> Timed:
        line, size, member = self._line, self._machine.group_size, self._beat.member
        line.m.d.comb += self._offered[peer][name].eq(offer.value)
        offers = [self._offers[(member + ahead) % size][peer][name] for ahead in range(size)]
        members = self._distances.map(lambda distances: Value.cast(distances[peer].members))
        chosen = select(line.at(members, offer.cycle), offers)
        return Timed(chosen, offer.cycle).registered(line.m, size > 1)

    def _locate(self, peer: int) -> tuple[Timed, Timed]:
        """The mark and the address that the part `distance.members` before this one wants."""
        line, beat, machine = self._line, self._beat, self._machine
        count = machine.slots_per_round

        def unwrapped(distance: Distance, local: Value) -> Value:
            return local + distance.locals + (beat.member < distance.members)

        def wrapped(ahead: Value, local: Value, slot: Value) -> Value:
            return narrowed(slot - local + Mux(ahead >= count, ahead - count, ahead), machine.slots)

        def address(row: Value, slot: Value) -> Value:
            return narrowed(row + slot, machine.search.variables * machine.slots)

        if peer not in self._located:
            distance = self._distances.map(lambda distances: distances[peer])
            ahead = line.stage(unwrapped, distance, beat.local)
            slot = line.stage(wrapped, ahead, beat.local, beat.slot)
            where = line.stage(address, beat.row_address, slot)
            self._located[peer] = self._positions.mark(slot), where
        return self._located[peer]
