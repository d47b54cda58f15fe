"""Two small designs and a bus master, for the tests of the core, its buses and its export."""

import numpy as np
from amaranth.sim import Simulator

import spso
from spso.spec.binary32 import to_words


def misfit(x, t, y, offset):
    return np.sum((x[0] * t + x[1] * offset - y) ** 2)


def line_fit():
    """Has rows, a scalar, and probes on the toss of a coin."""
    data = {"t": [1.0, 2.0, 3.0], "y": [2.0, 4.0, 7.0], "offset": 1.0}
    problem = spso.Problem(misfit, [(-4, 4)] * 2, data=data)
    return spso.Design(problem, method="sp3", particles=3, evaluator="pipeline", clock=25)


def line_fits(count, most_rows=8):
    """Data for `misfit`, with uneven rows."""
    random = np.random.default_rng(0)
    rows = random.integers(1, most_rows + 1, count)
    rows[0] = 3
    times = (np.arange(1.0, n + 1) / 2 for n in rows)
    return [{"t": t, "y": random.normal(t, 0.3), "offset": random.uniform(0.5, 1)} for t in times]


def outside():
    problem = spso.Problem(None, [(-4, 4)] * 2, maximize=True)
    return spso.Design(problem, method="pso", particles=3, clock=25)


def bits(best):
    """A `Best` in a form that `==` compares exactly."""
    return to_words([*best.x, best.value, best.violation]).tolist(), *best[3:]


def outcome(result):
    """The same for a `Result`, less what only some back ends give."""
    floats = to_words([*result.x, result.fun, result.maxcv]).tolist()
    return floats, result.nit, result.nfev, result.success, result.message


def simulate(component, bench, processes=(), clocks=50_000):
    """Runs `bench` to its end, which must come within `clocks`."""

    async def watchdog(ctx):
        await ctx.delay(clocks * 1e-6)
        raise TimeoutError(f"no end after {clocks} clocks")

    simulator = Simulator(component)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    for process in (watchdog, *processes):
        simulator.add_testbench(process, background=True)
    simulator.run()


async def access(ctx, bus, address, word=None):
    """Reads, or writes `word`, on the word bus. None if it is refused."""
    ctx.set(bus.addr, address)
    ctx.set(bus.write, word is not None)
    ctx.set(bus.w_data, int(word or 0))
    ctx.set(bus.en, 1)
    await ctx.tick()
    ctx.set(bus.en, 0)
    error, data = await ctx.tick().sample(bus.error, bus.r_data).until(bus.ack)
    return None if error else data
