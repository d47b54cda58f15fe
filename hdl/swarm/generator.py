"""The random generators of a part's particles, as `spec.draws` lays them out."""

from functools import cached_property
from typing import Any

from amaranth import Cat, Mux, Signal, Value

from spso.hdl.primitives.ram import Ram
from spso.hdl.primitives.timeline import Timed, Timeline
from spso.hdl.swarm.beat import PartBeat
from spso.spec import draws


class Generators:
    """Steps the generator of the beat's particle, and gives its three random words.

    `swarm` means something only at particle 0's first coordinate. A particle's state can be read
    again `loop` clocks after it was read.
    """

    def __init__(self, line: Timeline, beat: PartBeat, seed: Signal, slots: int) -> None:
        self._line, self._beat, self._slots = line, beat, slots
        states = Ram(line.m, "generators", 64, slots, line.depth)
        loads_seed = Timed(beat.seeding.value & beat.first_row.value, beat.cycle)

        def load(state: Value, loads_seed: Value, number: Value) -> Value:
            s0 = Mux(loads_seed, seed, state[:32])
            s1 = Mux(loads_seed, draws.SEED_TAG | number, state[32:])
            return Cat(s0, s1, (s0 + s1)[:32])

        loaded = line.stage(load, line.read(states, beat.slot), loads_seed, beat.number)
        s0, s1, output = (Timed(loaded.value.word_select(i, 32), loaded.cycle) for i in range(3))
        seeding = line.at(beat.seeding, loaded.cycle)
        advanced = Timed(_advance(Mux(seeding, output.value, s0.value), s1.value), loaded.cycle)
        line.write(states, beat.drawing, beat.slot, advanced)
        self.coordinate, self.swarm, self._s1 = output, s0, s1
        self.loop = advanced.cycle + 1 - beat.cycle

    @cached_property
    def particle(self) -> Timed:
        line, beat = self._line, self._beat
        words = Ram(line.m, "particle_words", 32, self._slots, line.depth)
        line.write(words, beat.pulse(beat.drawing, beat.last_row), beat.slot, self._s1)
        return line.read(words, beat.slot)


def _advance(s0: Any, s1: Any) -> Value:
    mixed = s0 ^ s1
    first = s0.rotate_left(draws.ROTATE_A) ^ mixed ^ mixed.shift_left(draws.SHIFT_B)[:32]
    return Cat(first, mixed.rotate_left(draws.ROTATE_C))
