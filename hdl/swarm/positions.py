"""Positions and personal bests, which share one RAM so that neither is ever copied."""

from amaranth import Cat, Mux, Value

from spso.hdl.primitives.channels import Channel, Mark, NewMark
from spso.hdl.primitives.ram import Ram
from spso.hdl.primitives.timeline import Timed, Timeline
from spso.hdl.swarm.beat import PartBeat
from spso.spec.machine import Machine


class Positions:
    """Each particle has two places. An improvement swaps their meaning; a move overwrites the one
    that is not the best, so other particles can read every `p` for the whole iteration.

    So an iteration that is begun after a run's last leaves every `p` for a warm start. The first
    iteration writes place 0, and in a warm one only after it has read that coordinate.

    Where `x_for_p` is given and high, `p` gives the position instead.
    """

    def __init__(
        self,
        line: Timeline,
        beat: PartBeat,
        machine: Machine,
        marks: Channel[NewMark],
        flip: Value,
        x_for_p: Timed | None,
    ) -> None:
        self._line, self._beat, self._saves_brams = line, beat, machine.saves_brams
        words = machine.search.variables * machine.slots
        self.ram = Ram(line.m, "positions", 32, 2 * words, line.depth)
        # By parity, since new marks arrive while the old ones are still being read.
        self._marks = Ram(line.m, "marks", Mark.layout(machine), 2 * machine.slots, line.depth)
        new = marks.payload
        self._marks.write(marks.valid, Cat(~new.parity ^ flip, new.slot), new.mark)
        self._flip = flip
        mark = self.mark(beat.slot)
        self.improved = mark.map(lambda mark: mark.improved)  # the last point became `p`
        self._best = mark.map(lambda mark: mark.best)
        self._current = mark.map(lambda mark: mark.best ^ ~mark.improved)
        self._p_place = self._best
        if x_for_p:
            place = Mux(line.at(x_for_p, mark.cycle), self._current.value, self._best.value)
            self._p_place = Timed(place, mark.cycle)

    def x(self, due: int) -> Value:
        return self._read(self._current, self._beat.source_address, due)

    def p(self, due: int) -> Value:
        return self._read(self._p_place, self._beat.source_address, due)

    def p_of(self, mark: Timed, address: Timed, due: int) -> Value:
        """A coordinate of another particle's best."""
        return self._read(mark.map(lambda mark: mark.best), address, due)

    def write(self, x: Timed) -> None:
        line, beat = self._line, self._beat
        place = line.stage(lambda best, first: ~best & ~first, self._best, beat.first)
        address = Cat(line.at(place, x.cycle), line.at(beat.address, x.cycle))
        self.ram.write(line.at(beat.writing, x.cycle), address, x.value)

    def mark(self, slot: Timed) -> Timed:
        parity = self._line.at(self._beat.parity, slot.cycle) ^ self._flip
        return self._line.read(self._marks, Timed(Cat(parity, slot.value), slot.cycle))

    def _read(self, place: Timed, address: Timed, due: int) -> Value:
        line, cycle = self._line, due - self.ram.latency
        if self._saves_brams:
            cycle = line.free_cycle(self.ram, cycle)
        word = Timed(Cat(line.at(place, cycle), line.at(address, cycle)), cycle)
        return line.at(line.read(self.ram, word), due)
