"""A user's own method that steps by a share of the box, as a scatter does."""

import numpy as np

import spso
from spso.methods import MethodLogic, Move, Swarms, Traits
from spso.spec.binary32 import to_word
from spso.spec.registers import Command
from tests.support.cores import access, simulate


class Model(Swarms):
    def move(self, draw):
        return self.p, self.of_box(draw.uniform())


class Hardware(MethodLogic):
    def move(self, t):
        return Move(base=t["p"], step=t.of_box())


def test_the_share_is_uniform_and_positive_unless_the_method_says_otherwise():
    upward = spso.Method.define(Traits("upward", {}), Model, Hardware)
    problem = spso.Problem(np.sum, [(0, 9)], maximize=True, x0=[1])
    design = spso.Design(problem, method=upward, particles=1, iterations=2, clock=25)
    core, due = design.core(), design.run().x
    assert 1 < due[0] < 9

    async def bench(ctx):
        await access(ctx, core.bus, core.registers["command"].address, Command.START)
        await ctx.tick().until(core.done)
        assert await access(ctx, core.bus, core.registers["best"].address) == to_word(due[0])

    simulate(core, bench)
