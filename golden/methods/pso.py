"""Particle swarm optimization."""

import numpy as np

from spso.golden.random import Draw
from spso.golden.swarm import ONE, ZERO, Flags, Swarms
from spso.spec.binary32 import Floats


class Pso(Swarms):
    def move(self, draw: Draw) -> tuple[Floats, Floats]:
        return self.x, self.velocity(self.momentum(draw), draw)

    def momentum(self, draw: Draw) -> Floats:
        return self.coefficient("omega", draw) * self.v

    def velocity(self, drive: Floats, draw: Draw, only_drive: Flags | None = None) -> Floats:
        """`chi*(drive + phi2*(g - x) + phi1*(p - x))`, or just `drive` where `only_drive`."""
        chi, phi1, phi2 = (self.coefficient(key, draw) for key in ("chi", "phi1", "phi2"))
        if only_drive is not None:
            chi = np.where(only_drive, ONE, chi)
            phi1, phi2 = np.where(only_drive, ZERO, phi1), np.where(only_drive, ZERO, phi2)
        return chi * ((drive + phi2 * (self.g - self.x)) + phi1 * (self.p - self.x))
