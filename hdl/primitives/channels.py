"""What the three units say to one another. Each channel is a `valid` pulse with a payload."""

from collections.abc import Mapping
from typing import Annotated, Any, Protocol

from amaranth import Signal
from amaranth.lib import stream

from spso.hdl.primitives.payload import Payload
from spso.hdl.primitives.ports import Port
from spso.spec.machine import Machine
from spso.spec.warm import AGE_BITS

Flag = Annotated[Signal, 1]
Word = Annotated[Signal, 32]
Coordinate = Annotated[Signal, lambda machine: range(machine.search.variables)]
RoundIndex = Annotated[Signal, lambda machine: range(machine.rounds)]
Member = Annotated[Signal, lambda machine: range(machine.group_size)]  # a part within its group
Local = Annotated[Signal, lambda machine: range(machine.slots_per_round)]  # within its round
Slot = Annotated[Signal, lambda machine: range(machine.slots)]  # round * slots_per_round + local
# Of a coordinate of a particle in a part's RAMs: coordinate * slots + slot.
Address = Annotated[Signal, lambda machine: range(machine.search.variables * machine.slots)]


class Channel[Carried](Port, Protocol):
    valid: Signal

    @property
    def payload(self) -> Carried: ...


def channel(payload: type[Payload], machine: Machine, **more: Any) -> stream.Signature:
    return stream.Signature(payload.layout(machine, **more), always_ready=True)


class Beat(Payload):
    """Which coordinate of which particle every part moves next. It is held for the whole beat."""

    seeding: Flag  # the generators are being seeded, and nothing moves
    first: Flag  # the first iteration
    parity: Flag  # of the iteration
    peeking: Flag  # nothing is launched, and the beat points at what the host traces
    padding: Flag  # beyond the particles of this round
    first_row: Flag
    last_row: Flag
    round: RoundIndex
    local: Local
    slot: Slot
    coordinate: Coordinate
    row_address: Address  # that of slot 0
    address: Address
    # In the first iteration of a warm run, and the coordinate that a shift moves into this one.
    resumed: Annotated[Signal, lambda machine: int(machine.warm)]
    source: Annotated[Signal, lambda machine: range(machine.search.variables * machine.warm)]
    source_address: Annotated[
        Signal, lambda machine: range(machine.search.variables * machine.slots * machine.warm)
    ]


class Warmth(Payload):
    """How a run began. It stands from before the first launch until the next start."""

    warm: Annotated[Signal, lambda machine: int(machine.warm)]
    age: Annotated[Signal, lambda machine: AGE_BITS * machine.warm]
    # All earlier runs together had an odd number of iterations, which inverts the marks' parity.
    flip: Annotated[Signal, lambda machine: int(machine.warm)]


class Point(Payload):
    """A coordinate of a moved particle. `probe` comes `fold` clocks after the rest."""

    live: Flag
    x: Word
    probing: Annotated[Signal, lambda machine: 1 if machine.search.traits.probes else 0]
    probe: Annotated[Signal, lambda machine: 32 if machine.search.traits.probes else 0]


class Score(Payload):
    """The score of a particle, or of its probe. Scores of padding are not passed on."""

    value: Word
    violation: Annotated[Signal, lambda machine: 32 * machine.search.constrained]
    of_probe: Flag
    closing: Flag  # the last of its round
    first: Flag
    parity: Flag
    round: RoundIndex
    local: Local
    slot: Slot


class Mark(Payload):
    """Which of a particle's two places in RAM holds `p`. If it has `improved`, that is `x` too."""

    best: Flag
    improved: Flag


class NewMark(Payload):
    """The outcome of comparing a particle's score with its best, for the iteration of `parity`."""

    slot: Slot
    parity: Flag
    mark: Annotated[Mark, Mark.layout]


class SwarmState(Payload):
    """Where the owner of `g` is stored, and any allowance. A method adds fields of its own."""

    owner_member: Member
    owner_slot: Slot
    allowance: Annotated[Signal, lambda machine: 31 * machine.search.relaxes]
    strict: Annotated[Signal, lambda machine: int(machine.search.relaxes)]  # until it scatters


class NewState(Payload):
    """The state of a swarm for its next move."""

    round: RoundIndex
    state: SwarmState


def swarm_states(machine: Machine, fields: Mapping[str, Any]) -> stream.Signature:
    return channel(NewState, machine, state=SwarmState.layout(machine, **fields))


class NewBest(Payload):
    """A coordinate of a swarm's new `g`."""

    coordinate: Coordinate
    round: RoundIndex
    g: Word


class SwarmWord(Payload):
    """A swarm's random word, for the move after the iteration of `parity`."""

    round: RoundIndex
    parity: Flag
    word: Word


class Readback(Payload):
    """Which word of a part's positions the detection unit wants, to copy it to a best."""

    place: Flag
    address: Address
