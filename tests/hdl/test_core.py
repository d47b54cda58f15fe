"""The core on its word bus, against the golden model."""

import numpy as np

import spso
from spso.exporting import bench_objective
from spso.golden.search import Model, Trials
from spso.hdl.core import Core
from spso.spec.binary32 import to_floats, to_words
from spso.spec.registers import Command, Status
from tests.support import cores
from tests.support.cores import access, bits, simulate


class Host:
    def __init__(self, ctx, core):
        self.ctx, self.bus, self.map = ctx, core.bus, core.registers

    async def write(self, name, word, offset=0):
        assert await access(self.ctx, self.bus, self.map[name].address + offset, word) is not None

    async def read(self, name):
        register = self.map[name]
        return await self._read(range(register.address, register.address + register.words))

    async def wait(self, flags):
        while not (status := (await self.read("status"))[0]) & flags:
            pass
        return status

    async def best(self):
        return self.map.best(await self._read(self.map.result))

    async def frame(self):
        windows = []
        for select in self.map.trace_selects():
            await self.write("trace_select", select)
            windows.append(await self.read("trace"))
        return self.map.frame(windows)

    async def _read(self, addresses):
        return [await access(self.ctx, self.bus, address) for address in addresses]


def test_steps_frames_snapshots_and_exact_time():
    problem = spso.Problem(lambda x: x[0] * x[1], [(-1, 2)] * 2, x0=[0.5, 0.25])
    design = spso.Design(problem, method="pso", particles=3, swarms=2, seed=3, clock=25)
    design = design.replace(iterations=4)
    core, model = design.core(), Model(design.search)
    model.begin(design.settings())
    expected = [(bits(model.step()), model.frame()) for _ in range(4)]
    assert len({tuple(best[0]) for best, _ in expected}) == 4  # each iteration has a new best

    async def bench(ctx):
        host = Host(ctx, core)
        await host.write("command", Command.START | Command.STEPPING)
        assert await access(ctx, core.bus, host.map["step"].address, 2) is None  # not yet paused
        await host.wait(Status.PAUSED)
        await host.write("hold", 1)
        await host.write("step", 2)
        await host.wait(Status.PAUSED)
        await host.write("step", 2)  # as a retry would
        await host.write("step", 3)
        await host.wait(Status.PAUSED)
        assert bits(await host.best()) == expected[0][0]
        await host.write("hold", 0)
        assert bits(await host.best()) == expected[2][0]
        for found, due in zip(await host.frame(), expected[2][1], strict=True):
            np.testing.assert_array_equal(to_words(found), to_words(due))

        await host.write("hold", 1)
        await host.write("command", Command.STOP)
        assert not (await host.best()).done  # the held result was not the final one
        assert ctx.get(core.done) and ctx.get(core.interrupt)
        await host.write("command", Command.ACKNOWLEDGE)  # of this run only

        ctx.set(core.start, 1)  # leaves both stepping and holding
        await ctx.tick()
        ctx.set(core.start, 0)
        assert not ctx.get(core.interrupt)
        await ctx.tick().repeat(design.cycles(4) - 2)
        assert ctx.get(core.busy) and not ctx.get(core.done)
        await ctx.tick()
        assert ctx.get(core.done) and ctx.get(core.interrupt)
        assert bits(await host.best()) == expected[3][0]

        # A stop while the first best is being stored: nothing is published after `done`.
        await host.write("command", Command.START)
        assert not ctx.get(core.interrupt)
        await ctx.tick().repeat(design.cycles(1) - 8)
        await host.write("command", Command.STOP)
        best = await host.best()
        assert best.done and best.iterations == 0 and np.isnan(best.value)

    simulate(core, bench)


def test_a_restart_does_not_count_the_last_runs_probes():
    problem = spso.Problem(lambda x: x[0], [(-1, 2)])
    design = spso.Design(problem, method="sp4", particles=2, iterations=1, clock=25)
    core, expected = design.core(), bits(Model(design.search).solve(design.settings()))

    async def start(ctx):
        ctx.set(core.start, 1)
        await ctx.tick()
        ctx.set(core.start, 0)

    async def bench(ctx):
        await start(ctx)
        first_coin = 0
        while not ctx.get(core.engine.swarm.parts[0].probe_counted):
            await ctx.tick()
            first_coin += 1
        await start(ctx)
        await ctx.tick().repeat(first_coin - 1)
        await start(ctx)  # with that coin on its way
        await ctx.tick().until(core.done)
        assert bits(await Host(ctx, core).best()) == expected

    simulate(core, bench)


def test_a_host_answers_despite_repeated_writes_and_restarts():
    design = cores.outside().replace(iterations=2)
    core, settings = Core(design.machine, design.settings(), hosted=True), design.settings()
    first_points = to_words(Trials(design.search, settings, [settings.seed]).ask()).tolist()

    async def answer(host, turn):
        assert bool(await host.wait(Status.ASKING) & Status.TURN) == turn
        point = await host.read("point")
        (value,) = to_words(bench_objective(to_floats([point])))
        await host.write("answer", 0, 1 - turn)  # a late copy of the last answer
        await host.write("answer", value, turn)
        return point

    async def bench(ctx):
        host = Host(ctx, core)
        await host.write("command", Command.START)
        await ctx.tick().until(core.engine.outside.points.valid)
        for delay in (1, 2, 4, 12):  # in the middle of a point, and with one waiting
            await ctx.tick().repeat(delay)
            ctx.set(core.start, 1)
            await ctx.tick()
            ctx.set(core.start, 0)
            assert [await answer(host, 0), await answer(host, 1)] == first_points[:2]
        for count in range(2, 6):
            await answer(host, count % 2)
        await host.wait(Status.DONE)
        expected = Model(design.search, bench_objective).solve(settings)
        assert bits(await host.best()) == bits(expected)

    simulate(core, bench)


def test_a_start_ends_a_pause_at_once():
    problem = spso.Problem(lambda x: x[0], [(-1, 2)])
    core = spso.Design(problem, method="pso", particles=1, clock=25).core()

    async def bench(ctx):
        await Host(ctx, core).write("command", Command.START | Command.STEPPING)
        await ctx.tick().until(core.engine.control.paused)
        ctx.set(core.start, 1)
        for _ in range(8):
            await ctx.tick()
            ctx.set(core.start, 0)
            assert not ctx.get(core.engine.control.paused)

    simulate(core, bench)
