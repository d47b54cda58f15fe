"""What the three units say to one another. Each channel is a `valid` pulse with a payload."""

from typing import Any

from amaranth.lib import data, stream

from spso.spec.machine import Machine
from spso.spec.methods import FINEST_PROBE, SALP_REACH


def channel(**fields: Any) -> stream.Signature:
    return stream.Signature(data.StructLayout(fields), always_ready=True)


def beats(machine: Machine) -> stream.Signature:
    """Which coordinate of which particle every part moves next. It is held for the whole beat."""
    return channel(
        stirring=1,  # the generators are being seeded, and nothing moves
        first=1,  # the first iteration
        parity=1,  # of the iteration
        padding=1,  # beyond the particles of this round
        first_row=1,
        last_row=1,
        round=range(machine.rounds),
        local=range(machine.slots_per_round),
        slot=range(machine.slots),
        coordinate=range(machine.search.variables),
        row=range(machine.search.variables * machine.slots),  # coordinate * slots
        address=range(machine.search.variables * machine.slots),  # row + slot
    )


def points(machine: Machine) -> stream.Signature:
    """A coordinate of a moved particle. `probe` comes `fold` clocks after the rest."""
    probes = machine.search.method.probes
    return channel(live=1, x=32, probing=int(probes), probe=32 * probes)


def scores(machine: Machine) -> stream.Signature:
    """The score of a particle, or of its probe. Scores of padding are not passed on."""
    return channel(
        value=32,
        violation=32 * machine.search.constrained,
        of_probe=1,
        closing=1,  # the last of its round
        first=1,
        parity=1,
        round=range(machine.rounds),
        local=range(machine.slots_per_round),
        slot=range(machine.slots),
    )


# A particle has two places for positions. Its best is in place `best`; if it has just `improved`,
# so is its position.
MARK = data.StructLayout({"best": 1, "improved": 1})


def marks(machine: Machine) -> stream.Signature:
    """The outcome of comparing a particle's score with its best, for the iteration of `parity`."""
    return channel(slot=range(machine.slots), parity=1, mark=MARK)


def guidance(machine: Machine) -> data.StructLayout:
    """How a swarm moves next, beyond its bests."""
    name = machine.search.method.name
    hybrid = name == "hybrid"
    return data.StructLayout(
        {
            "owner_member": range(machine.group_size),
            "owner_slot": range(machine.slots),
            "scatter": int(hybrid),
            "reverse": int(hybrid),
            # A probe or a leader's step is scaled by 2**-shrink.
            "shrink": range({"hybrid": FINEST_PROBE, "salp": 2 - min(SALP_REACH)}.get(name, 1)),
        }
    )


def advice(machine: Machine) -> stream.Signature:
    return channel(round=range(machine.rounds), guidance=guidance(machine))


def group_bests(machine: Machine) -> stream.Signature:
    """A coordinate of a swarm's new `g`."""
    return channel(coordinate=range(machine.search.variables), round=range(machine.rounds), g=32)


def swarm_words(machine: Machine) -> stream.Signature:
    """A swarm's random word, for the move after the iteration of `parity`."""
    return channel(round=range(machine.rounds), parity=1, word=32)


def recall(machine: Machine) -> data.StructLayout:
    """Where a part holds a coordinate of a personal best."""
    return data.StructLayout(
        {"place": 1, "address": range(machine.search.variables * machine.slots)}
    )
