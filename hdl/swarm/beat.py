"""The sequencer's beat as one part sees it."""

from typing import Any

from amaranth import Module

from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import narrowed, registered, times
from spso.hdl.primitives.ram import spare_stage
from spso.hdl.swarm.sequencer import token_latency
from spso.hdl.swarm.timeline import Timed
from spso.spec.machine import Machine


def beat_latency(machine: Machine) -> int:
    """Clocks from the launch of a batch until a part has its first beat."""
    return token_latency(machine) + spare_stage(machine.depth)


class Beat:
    """The fields of `channels.beats`, each to be delayed on its own, and what follows from them."""

    def __init__(self, m: Module, channel: Any, machine: Machine, part: int) -> None:
        self.cycle, stage = beat_latency(machine), spare_stage(machine.depth)
        sent, search = channel.payload, machine.search
        group, member = divmod(part, machine.group_size)

        def local(value: Any, keep: bool = False) -> Timed:
            return Timed(registered(m, value, stage, keep=keep), self.cycle)

        self.stirring, self.first = local(sent.stirring, keep=True), local(sent.first)
        self.first_row, self.last_row = local(sent.first_row), local(sent.last_row)
        self.parity, self.round = local(sent.parity), local(sent.round)
        self.local, self.row = local(sent.local), local(sent.row)
        self.slot, self.address = local(sent.slot, keep=True), local(sent.address, keep=True)
        self.coordinate = local(sent.coordinate, keep=True)

        # A particle's index in its swarm, and its number through all the swarms.
        index = times(self.local.value, machine.group_size) + member
        swarm = times(self.round.value, machine.groups) + group
        self.index = Timed(
            narrowed(index, machine.slots_per_round * machine.group_size), self.cycle
        )
        number = narrowed(times(swarm, search.particles) + index, search.swarms * search.particles)
        self.number = Timed(registered(m, number), self.cycle + 1)

        live = ~sent.padding & (sent.local < machine.particles_of(part))
        self.live = local(live & (sent.round < machine.rounds_of(part)))
        valid = delayed(m, channel.valid, stage, reset=True)
        self.drawing = Timed(valid & self.live.value, self.cycle, pulse=True)
        self.moving = Timed(valid & ~self.stirring.value, self.cycle, pulse=True)  # padding too
        self.writing = self.pulse(self.moving, self.live)

    def pulse(self, valid: Timed, condition: Timed) -> Timed:
        return Timed(valid.value & condition.value, self.cycle, pulse=True)
