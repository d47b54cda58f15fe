"""The particles' random generators, as `spec.draws` lays them out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spso.spec import draws
from spso.spec.binary32 import Floats, Words


class Draw(NamedTuple):
    """The random words of one move."""

    coordinate: Words  # (coordinate, trial, swarm, particle)
    particle: Words  # (trial, swarm, particle)
    swarm: Words  # (trial, swarm, 1)

    def bits(self, field: draws.Bits) -> Words:
        return field.of(getattr(self, field.word))

    def below(self, field: draws.Bits, limit: int) -> Words:
        """A draw from `range(limit)`."""
        return field.below(getattr(self, field.word), limit)

    def uniform(self) -> Floats:
        """In [0, 1), for each coordinate."""
        scale = np.float32(2.0**-draws.UNIFORM.width)
        return self.bits(draws.UNIFORM).astype(np.float32) * scale

    def signs(self) -> Floats:
        """+1 or -1, for each coordinate."""
        return np.float32(1) - 2 * self.bits(draws.SIGN).astype(np.float32)


def advance(s0: Words, s1: Words) -> tuple[Words, Words]:
    """One step of the xoroshiro64 engine."""
    mixed = s0 ^ s1
    rotated = _rotate(s0, draws.ROTATE_A)
    return rotated ^ mixed ^ (mixed << np.uint32(draws.SHIFT_B)), _rotate(mixed, draws.ROTATE_C)


def _rotate(word: Words, left: int) -> Words:
    return (word << np.uint32(left)) | (word >> np.uint32(32 - left))


class Generators:
    """One generator for each particle of each swarm of each trial."""

    def __init__(self, seeds: ArrayLike, swarms: int, particles: int) -> None:
        numbers = np.arange(swarms * particles, dtype=np.uint32).reshape(swarms, particles)
        s0, s1 = np.broadcast_arrays(
            np.asarray(seeds, np.uint32).reshape(-1, 1, 1), numbers | draws.SEED_TAG
        )
        self.swarm_word = s0[..., :1]
        for _ in range(draws.SEEDING_STEPS):
            self._particle_word = s1
            s0, s1 = advance(s0 + s1, s1)
        self._s0, self._s1 = s0, s1

    def draw(self, variables: int) -> Draw:
        words, of_particle, of_swarm = [], self._particle_word, self.swarm_word
        self.swarm_word = self._s0[..., :1]
        for _ in range(variables):
            words.append(self._s0 + self._s1)
            self._particle_word = self._s1
            self._s0, self._s1 = advance(self._s0, self._s1)
        return Draw(np.stack(words), of_particle, of_swarm)
