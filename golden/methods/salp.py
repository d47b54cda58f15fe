"""The multi-swarm salp algorithm (Martinez-Rios and Murillo-Suarez). `g` is a swarm's food."""

import numpy as np

from spso.golden.random import Draw
from spso.golden.scores import Ranks
from spso.golden.swarm import HALF, Swarms
from spso.spec import draws
from spso.spec.binary32 import Floats
from spso.spec.methods.salp import C1_EXPONENTS, elite_size


class Salp(Swarms):
    def move(self, draw: Draw) -> tuple[Floats, Floats]:
        elapsed = len(C1_EXPONENTS) * self.iteration // self.settings.iterations
        c1 = np.float32(2.0 ** C1_EXPONENTS[elapsed])
        leads = 2 * self.index < self.search.particles
        [previous] = self.peers(draw)
        lead = self.of_box(draw.signs() * draw.uniform() * (c1 * HALF))
        follow = HALF * (previous - self.x)
        return np.where(leads, self.g, self.x), np.where(leads, lead, follow)

    def update(self, f: Floats, ranks: Ranks) -> None:
        super().update(f, ranks)
        self.exchanged = np.zeros_like(self.exchanged)
        elite = elite_size(self.method.count("k"), self.search.swarms, self.search.variables)
        if elite and self.iteration % self.method.count("cni") == 0:
            self._cross(elite)

    def _cross(self, elite: int) -> None:
        """Each swarm outside the elite takes the tail of its food from one inside it."""
        word = self.generators.swarm_word
        order = self.g_rank.argsort(axis=1, kind="stable")
        donor = np.take_along_axis(order, draws.FIRST_PICK.below(word, elite), axis=1)
        cut = 1 + draws.SECOND_PICK.below(word, self.search.variables - 1)
        self.exchanged = (self.coordinate >= cut) & (order.argsort(axis=1) >= elite)
        self.g = np.where(self.exchanged, np.take_along_axis(self.g, donor[np.newaxis], 2), self.g)
