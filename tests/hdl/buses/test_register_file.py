"""The register file alone, against the register map, with the test as its engine."""

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.sim import Simulator

import spso
from spso.hdl.buses.register_file import RegisterFile
from spso.hdl.primitives.logic import at_most
from spso.spec.machine import Depth, Machine
from spso.spec.registers import Access, RegisterMap
from tests.support.cores import access, simulate


def slopes(x, y):
    return np.sum((np.diff(y) - x[0]) ** 2) + y[2] * x[1] * x[2]


@pytest.fixture(scope="module")
def design():
    problem = spso.Problem(slopes, [(-1, 1)] * 3, data={"y": np.arange(5.0)})
    return spso.Design(problem, method="sp3", particles=5, swarms=3)


def register_file(design, hosted=False):
    registers = RegisterMap(Machine(design.search, 3, "compact", Depth.DEEP), hosted)
    return registers, RegisterFile(registers, design.settings())


def with_prompt_reads(file):
    m = Module()
    m.submodules.file = file
    m.d.sync += [port.valid.eq(port.en) for port in (file.results.best, file.results.trace)]
    return m


@pytest.mark.parametrize("hosted", [False, True])
def test_every_address_allows_just_what_the_map_says(design, hosted):
    registers, file = register_file(design, hosted)
    allowed = {
        register.address + i: register.access
        for register in registers.registers.values()
        for i in range(register.words)
    }
    harmless = {registers["data"].address + registers.lengths["y"].offset: 5}
    harmless[registers["step"].address] = 0

    async def bench(ctx):
        for address in range(2**registers.address_width):
            rights = allowed.get(address, Access(0))
            assert (await access(ctx, file.bus, address) is not None) == (Access.READ in rights)
            for busy in (0, 1):
                ctx.set(file.control.busy, busy)
                accepted = await access(ctx, file.bus, address, harmless.get(address, 0))
                due = Access.WRITE in rights and not (busy and Access.IDLE in rights)
                assert (accepted is not None) == due, (address, busy)

    simulate(with_prompt_reads(file), bench)


def test_settings_are_locked_from_the_clock_of_a_start(design):
    registers, file = register_file(design)

    async def bench(ctx):
        ctx.set(file.start, 1)  # the engine is busy only from the next clock
        assert await access(ctx, file.bus, registers["seed"].address, 1) is None

    simulate(file, bench)


def test_counts_out_of_range_are_refused_and_reach_no_table(design):
    registers, file = register_file(design)
    length = registers.lengths["y"]
    assert length.least == 3
    rows = registers["data"].address + length.offset
    taken = []

    async def table(ctx):
        async for _, _, en, word in ctx.tick().sample(
            file.settings.data.en, file.settings.data.data
        ):
            taken.extend([word] * en)

    async def accepted(ctx, address, words):
        return [word for word in words if await access(ctx, file.bus, address, word) is not None]

    async def bench(ctx):
        counts = [0, 2, 3, length.most, length.most + 1, 2**20 + 4, 2**32 - 1]
        assert await accepted(ctx, rows, counts) == taken == [3, length.most]
        assert await accepted(ctx, registers["start_count"].address, [0, 15, 16, 2**31]) == [0, 15]
        assert ctx.get(file.settings.start_count) == 15
        selects = await accepted(ctx, registers["trace_select"].address, range(64))
        assert selects == sorted(registers.trace_selects())

    simulate(with_prompt_reads(file), bench, processes=[table])


def test_at_most_agrees_with_python():
    m, value = Module(), Signal(4)

    async def bench(ctx):
        for limit, number in np.ndindex(20, 16):
            ctx.set(value, number)
            assert ctx.get(at_most(value, limit)) == (number <= limit)

    simulator = Simulator(m)
    simulator.add_testbench(bench)
    simulator.run()
