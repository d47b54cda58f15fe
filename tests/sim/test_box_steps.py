"""A user's own method that steps by a share of the box, as a scatter does."""

import numpy as np

import spso
from spso.methods import MethodLogic, Move, Swarms, Traits
from tests.support.designs import check_every_cycle


class Model(Swarms):
    def move(self, draw):
        return self.p, self.of_box(draw.uniform())


class Hardware(MethodLogic):
    def move(self, t):
        return Move(base=t["p"], step=t.of_box())


def test_the_share_is_uniform_and_positive_unless_the_method_says_otherwise():
    upward = spso.Method.define(Traits("upward", {}), Model, Hardware)
    design = spso.Design(spso.Problem(np.sum, [(0, 1)]), method=upward, particles=2, iterations=3)
    assert check_every_cycle(design).mismatches == []
