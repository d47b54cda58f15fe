"""The random generators of a part's particles, as `spec.draws` lays them out."""

from typing import Any, NamedTuple

from amaranth import Cat, Mux, Signal, Value

from spso.hdl.primitives.ram import Ram, read_latency
from spso.hdl.swarm.beat import Beat
from spso.hdl.swarm.timeline import Timed, Timeline
from spso.spec import draws
from spso.spec.machine import Depth


class Draw(NamedTuple):
    coordinate: Timed
    particle: Timed
    swarm: Timed  # means something at particle 0's first coordinate


def generator_loop(depth: Depth) -> int:
    """Clocks from reading a particle's state until it can be read again."""
    return read_latency(depth) + 2


def draw(line: Timeline, beat: Beat, seed: Signal, slots: int) -> Draw:
    """Steps the generator of the beat's particle."""
    states = Ram(line.m, "generators", 64, slots, line.depth)
    words = Ram(line.m, "particle_words", 32, slots, line.depth)
    seeding = Timed(beat.stirring.value & beat.first_row.value, beat.cycle)

    def load(state: Value, seeding: Value, number: Value) -> Value:
        s0, s1 = Mux(seeding, seed, state[:32]), Mux(seeding, draws.SEED_TAG | number, state[32:])
        return Cat(s0, s1, (s0 + s1)[:32])

    loaded = line.stage(load, line.read(states, beat.slot), seeding, beat.number)
    s0, s1, output = (Timed(loaded.value.word_select(i, 32), loaded.cycle) for i in range(3))
    stirring = line.at(beat.stirring, loaded.cycle)
    advanced = Timed(_advance(Mux(stirring, output.value, s0.value), s1.value), loaded.cycle)
    line.write(states, beat.drawing, beat.slot, advanced)
    line.write(words, beat.pulse(beat.drawing, beat.last_row), beat.slot, s1)
    return Draw(output, line.read(words, beat.slot), s0)


def _advance(s0: Any, s1: Any) -> Value:
    mixed = s0 ^ s1
    first = s0.rotate_left(draws.ROTATE_A) ^ mixed ^ mixed.shift_left(draws.SHIFT_B)[:32]
    return Cat(first, mixed.rotate_left(draws.ROTATE_C))
