import random

import pytest
from amaranth import ClockDomain, Module, Signal, signed
from amaranth.lib import data
from amaranth.sim import Simulator

from spso.hdl.primitives.delay import delay_size, delayed
from spso.spec.machine import Depth


@pytest.mark.parametrize("depth", [Depth.SHALLOW, Depth.DEEP])
@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize("width", [1, 32])
def test_a_value_arrives_on_its_cycle_unless_a_reset_clears_it(width, reset, depth):
    m = Module()
    m.domains.sync = sync = ClockDomain()
    value = Signal(width)
    lengths = [0, 1, 3, 4, 5, 16, 17, 18, 19, 34, 35, 37, 65, 130]
    taps = {n: delayed(m, value, n, reset=reset, depth=depth) for n in lengths}
    draw = random.Random(0)
    values = [draw.getrandbits(width) for _ in range(300)]
    reset_at = 150

    async def bench(ctx):
        for now, word in enumerate(values):
            ctx.set(value, word)
            ctx.set(sync.rst, now == reset_at)
            for n, tap in taps.items():
                if now >= n:
                    cleared = reset and now - n <= reset_at < now
                    assert ctx.get(tap) == (0 if cleared else values[now - n]), (n, now)
            await ctx.tick()

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("shape", [signed(9), data.StructLayout({"a": 3, "b": 30})])
def test_the_shape_is_kept(shape):
    m = Module()
    assert delayed(m, Signal(shape), 2).shape() == shape
    Simulator(m)


def test_long_lines_go_in_ram():
    assert delay_size(32, 2).ffs == 64
    assert delay_size(32, 17).ffs < 64
    assert delay_size(32, 400).brams == 1
