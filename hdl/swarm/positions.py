"""Positions and personal bests, which share one RAM so that neither is ever copied."""

from typing import Any

from amaranth import Cat, Mux, Value
from amaranth.lib import data

from spso.hdl.primitives.channels import MARK
from spso.hdl.primitives.logic import narrowed
from spso.hdl.primitives.ram import Ram
from spso.hdl.swarm.beat import Beat
from spso.hdl.swarm.timeline import Timed, Timeline
from spso.spec.machine import Machine

LENDING_STAGES = 3  # from a beat to the slot that it lends


def rotation(machine: Machine) -> data.StructLayout:
    """A distance between particles of a swarm: `locals * spread + members`."""
    return data.StructLayout(
        {"members": range(machine.group_size), "locals": range(machine.slots_per_round)}
    )


class Positions:
    """Each particle has two places. An improvement swaps their meaning; a move overwrites the one
    that is not the best, so other particles can read every `p` for the whole iteration.
    """

    def __init__(self, line: Timeline, beat: Beat, machine: Machine, marks: Any) -> None:
        self._line, self._beat, self._machine = line, beat, machine
        self._words = machine.search.variables * machine.slots
        self.ram = Ram(line.m, "positions", 32, 2 * self._words, line.depth)
        # By parity, since new marks arrive while the old ones are still being read.
        self._marks = Ram(line.m, "marks", MARK, 2 * machine.slots, line.depth)
        news = marks.payload
        self._marks.write(marks.valid, Cat(~news.parity, news.slot), news.mark)
        mark = self._mark(beat.slot)
        self._best = Timed(mark.value.best, mark.cycle)
        self.improved = Timed(mark.value.improved, mark.cycle)  # the last point became `p`
        self._current = Timed(mark.value.best ^ ~mark.value.improved, mark.cycle)

    def x(self, due: int) -> Any:
        return self._read(self._current, self._beat.address, due)

    def p(self, due: int) -> Any:
        return self._read(self._best, self._beat.address, due)

    def lend(self, distance: Timed, member: int, due: int) -> Any:
        """The `p` that some part of the group wants: of the particle `distance` beyond its own."""
        line, beat, share = self._line, self._beat, self._machine.slots_per_round

        def ahead(distance: Any, local: Value) -> Value:
            return local + distance.locals + (member < distance.members)

        def slot(ahead: Value, local: Value, slot: Value) -> Value:
            wrapped = Mux(ahead >= share, ahead - share, ahead)
            return narrowed(slot - local + wrapped, self._machine.slots)

        lent = line.stage(slot, line.stage(ahead, distance, beat.local), beat.local, beat.slot)
        mark = self._mark(lent)
        address = line.stage(lambda row, slot: narrowed(row + slot, self._words), beat.row, lent)
        return self._read(Timed(mark.value.best, mark.cycle), address, due)

    def write(self, x: Timed, scatter: Timed) -> None:
        line, beat = self._line, self._beat
        place = line.stage(lambda best, scatter: ~best & ~scatter, self._best, scatter)
        address = Cat(line.at(place, x.cycle), line.at(beat.address, x.cycle))
        self.ram.write(line.at(beat.writing, x.cycle), address, x.value)

    def _mark(self, slot: Timed) -> Timed:
        parity = self._line.at(self._beat.parity, slot.cycle)
        return self._line.read(self._marks, Timed(Cat(parity, slot.value), slot.cycle))

    def _read(self, place: Timed, address: Timed, due: int) -> Any:
        line, cycle = self._line, due - self.ram.latency
        word = Timed(Cat(line.at(place, cycle), line.at(address, cycle)), cycle)
        return line.read(self.ram, word).value
