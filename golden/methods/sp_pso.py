"""The four schemes of PSO with simultaneous perturbation (Maeda and Matsushita)."""

import numpy as np

from spso.golden.methods.pso import Pso
from spso.golden.random import Draw
from spso.golden.swarm import ONE, finite_or_zero
from spso.spec.binary32 import Floats


class SpPso(Pso):
    """A particle that probes takes a gradient step in its next move."""

    def perturbation(self, draw: Draw) -> Floats:
        self.cs = np.where(self.whole, ONE, self.coefficient("c", draw)) * draw.signs()
        return self.cs

    def move(self, draw: Draw) -> tuple[Floats, Floats]:
        gradient = finite_or_zero((self.f_probe - self.f) / self.cs)
        self.gradient_step = -self.coefficient("a", draw) * gradient
        if "omega" not in self.method:  # scheme 1: the gradient step takes the momentum's place
            return self.x, self.velocity(self.gradient_step, draw)
        drive = np.where(self.probing, self.gradient_step, self.momentum(draw))
        return self.x, self.velocity(drive, draw, only_drive=self.probing)
