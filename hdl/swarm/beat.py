"""The sequencer's beat as one part sees it."""

from typing import Any

from amaranth import Module

from spso.hdl.primitives.channels import Beat, Channel
from spso.hdl.primitives.logic import narrowed, select, times
from spso.hdl.primitives.ram import spare_stage
from spso.hdl.primitives.timeline import Timed
from spso.spec.machine import Machine


class PartBeat:
    """The fields of a `Beat`, each to be delayed on its own, and what follows from them.

    The beat arrives `sent` clocks after its launch, and the fields are there on `cycle`.
    """

    def __init__(
        self, m: Module, beats: Channel[Beat], sent: int, machine: Machine, part: int
    ) -> None:
        beat, search, stage = beats.payload, machine.search, spare_stage(machine.depth)
        group, self.member = divmod(part, machine.group_size)

        def near(value: Any, keep: bool = False) -> Timed:
            return Timed(value, sent).registered(m, stage, keep=keep)

        self.seeding, self.first = near(beat.seeding, keep=True), near(beat.first)
        self.first_row, self.last_row = near(beat.first_row), near(beat.last_row)
        self.parity, self.round = near(beat.parity), near(beat.round)
        self.local, self.row_address = near(beat.local), near(beat.row_address)
        self.slot, self.address = near(beat.slot, keep=True), near(beat.address, keep=True)
        self.coordinate = near(beat.coordinate, keep=True)
        self.cycle = self.coordinate.cycle
        self.resumed, self.peeking = near(beat.resumed), near(beat.peeking)
        self.source = near(beat.source) if machine.warm else self.coordinate
        self.source_address = near(beat.source_address, keep=True) if machine.warm else self.address

        # A particle's index in its swarm, and its number through all the swarms.
        among_members = times(self.local.value, machine.group_size)
        room = machine.slots_per_round * machine.group_size
        self.index = Timed(narrowed(among_members + self.member, room), self.cycle)
        # A table takes the place of two products, whose adders in series would limit the clock.
        swarms = range(group, group + machine.rounds * machine.groups, machine.groups)
        first = select(self.round.value, [n * search.particles + self.member for n in swarms])
        number = narrowed(first + among_members, search.swarms * search.particles)
        self.number = Timed(number, self.cycle).registered(m)

        live = ~beat.padding & (beat.local < machine.particles_of(part))
        self.live = near(live & (beat.round < machine.rounds_of(part)))
        valid = Timed(beats.valid, sent, pulse=True).registered(m, stage)
        self.drawing = self.pulse(valid, self.live)  # the generator steps
        self.moving = self.pulse(valid, self.seeding.map(lambda seeding: ~seeding))  # padding too
        self.writing = self.pulse(self.moving, self.live)

    def pulse(self, valid: Timed, condition: Timed) -> Timed:
        return Timed(valid.value & condition.value, self.cycle, pulse=True)
