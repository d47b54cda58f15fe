"""The cocotb side of test_buses.py: exported cores under bus masters from other projects."""

import os
import pickle
import random
from dataclasses import replace
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge, gather
from cocotbext.axi import (
    AxiLiteBus,
    AxiLiteMaster,
    AxiResp,
    AxiStreamBus,
    AxiStreamSink,
    AxiStreamSource,
)
from cocotbext.axi.axil_channels import AxiLiteAWTransaction, AxiLiteWTransaction
from cocotbext.wishbone.driver import WBOp, WishboneMaster

from spso.exporting import bench_objective
from spso.golden.search import Model
from spso.hdl.schedule import Plan, Schedule
from spso.spec.binary32 import to_floats
from spso.spec.registers import Access, Command, RegisterMap, Status, bursts
from tests.support.cores import bits

MACHINE, DEFAULTS, OTHER = pickle.loads(Path(os.environ["CASE"]).read_bytes())
MAP = RegisterMap(MACHINE)
TIMEOUT = {"timeout_time": 300, "timeout_unit": "us"}


def stalls(rate=0.4):
    while True:
        yield random.random() < rate


class RefusedError(Exception):
    pass


class Axi:
    def __init__(self, dut):
        self.master = master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi"), dut.clk, dut.rst)
        writes, reads = master.write_if, master.read_if
        for name in ("aw", "w", "b"):
            getattr(writes, f"{name}_channel").set_pause_generator(stalls())
        for name in ("ar", "r"):
            getattr(reads, f"{name}_channel").set_pause_generator(stalls())

    async def read(self, address, count=1):
        reply = await self.master.read(4 * address, 4 * count)
        if reply.resp != AxiResp.OKAY:
            raise RefusedError
        return np.frombuffer(reply.data, "<u4").tolist()

    async def write(self, address, *words, size=4):
        data = b"".join(int(word).to_bytes(4, "little")[:size] for word in words)
        if (await self.master.write(4 * address, data)).resp != AxiResp.OKAY:
            raise RefusedError


class Wishbone:
    def __init__(self, dut):
        names = {name: name for name in ("cyc", "stb", "we", "adr", "ack")}
        names |= {"datwr": "dat_w", "datrd": "dat_r"}
        self.master = WishboneMaster(dut, "wb", dut.clk, signals_dict=names)

    async def read(self, address, count=1):
        return await self._cycle(address, [None] * count, 0xF)

    async def write(self, address, *words, size=4):
        await self._cycle(address, [int(word) for word in words], 2**size - 1)

    async def _cycle(self, address, words, sel):
        idle = [random.choice([0, 0, 1, 3]) for _ in words]
        operations = [WBOp(address + i, word, idle[i], sel) for i, word in enumerate(words)]
        replies = await self.master.send_cycle(operations)
        if any(reply.ack != 1 for reply in replies):
            raise RefusedError
        return [int(reply.datrd) for reply in replies]


async def refused(access):
    try:
        await access
    except RefusedError:
        return True
    return False


async def reset(dut):
    dut.rst.value = 1
    await ClockCycles(dut.clk, 1)
    dut.rst.value = 0
    await ClockCycles(dut.clk, 1)


async def power_up(dut):
    Clock(dut.clk, 10, "ns").start(start_high=False)
    dut.rst.value = 1
    await ClockCycles(dut.clk, 1)


async def connect(dut):
    await power_up(dut)
    bus = Wishbone(dut) if hasattr(dut, "wb_cyc") else Axi(dut)
    await reset(dut)
    return bus


async def result(bus):
    return MAP.best(await bus.read(MAP.result.start, len(MAP.result)))


def history(settings):
    model = Model(MACHINE.search)
    model.begin(settings)
    return [bits(model.step()) for _ in range(settings.iterations)]


@cocotb.test(**TIMEOUT)
async def solves_undisturbed_by_writes_and_reads(dut):
    bus = await connect(dut)
    assert await bus.read(0) == [MAP.identity]
    for name, word in MAP.scalars(DEFAULTS).items():
        assert await bus.read(MAP[name].address) == [word], name
    for address, words in MAP.writes(OTHER):
        await bus.write(address, *words)
    expected = history(OTHER)

    await bus.write(MAP["command"].address, Command.START)
    for register in MAP.registers.values():
        if Access.IDLE in register.access:
            assert await refused(bus.write(register.address, 1)), register.name
    for address, words in bursts(MAP.data_words(DEFAULTS)):  # for a later run
        await bus.write(address, *words)
    seen = set()
    while not dut.irq.value:
        await bus.write(MAP["hold"].address, 1)
        best = await result(bus)
        await bus.write(MAP["hold"].address, 0)
        if best.iterations:
            seen.add(best.iterations)
            assert bits(best)[:3] == expected[best.iterations - 1][:3]
    assert len(seen) > 1
    assert bits(await result(bus)) == expected[-1]
    await bus.write(MAP["command"].address, Command.ACKNOWLEDGE)
    assert await bus.read(MAP["status"].address) == [Status.DONE]
    assert not dut.irq.value


@cocotb.test(**TIMEOUT)
async def reset_in_mid_run_leaves_a_clean_core(dut):
    bus = await connect(dut)
    for address, words in MAP.writes(DEFAULTS):
        await bus.write(address, *words)
    for delay in (1, random.randrange(20, 100), random.randrange(100, 250)):
        await bus.write(MAP["command"].address, Command.START)
        await ClockCycles(dut.clk, delay)
        await reset(dut)
        assert await bus.read(MAP["status"].address, 2) == [0, 0]
    await bus.write(MAP["command"].address, Command.START)
    await RisingEdge(dut.irq)
    assert bits(await result(bus)) == history(DEFAULTS)[-1]


@cocotb.test(**TIMEOUT)
async def refusals_change_nothing(dut):
    bus = await connect(dut)
    seed = MAP["seed"].address
    await bus.write(seed, 0x12345678)
    assert await refused(bus.write(seed, 0, size=2))
    assert await refused(bus.write(0, 0))
    assert await refused(bus.read(MAP["lower"].address))
    assert await bus.read(0, 2) == [MAP.identity, 0x12345678]


@cocotb.test(**TIMEOUT)
async def axi_reads_and_writes_at_once(dut):
    bus = await connect(dut)

    async def writer():
        for _ in range(10):
            words = [random.getrandbits(32) for _ in range(3)]
            await bus.write(MAP["seed"].address, *words)
            assert await bus.read(MAP["seed"].address, 3) == words

    async def reader():
        for _ in range(40):
            assert await bus.read(0) == [MAP.identity]

    await gather(writer(), reader())


@cocotb.test(**TIMEOUT)
async def axi_write_of_no_bytes_does_nothing(dut):
    bus, seed = await connect(dut), MAP["seed"].address
    await bus.write(seed, 77)
    channels = bus.master.write_if
    await channels.aw_channel.send(AxiLiteAWTransaction(awaddr=4 * seed))
    await channels.w_channel.send(AxiLiteWTransaction(wdata=5, wstrb=0))
    assert int((await channels.b_channel.recv()).bresp) == AxiResp.OKAY
    assert await bus.read(seed) == [77]


@cocotb.test(**TIMEOUT)
async def wishbone_abandoned_access_ends_no_other(dut):
    bus = await connect(dut)
    await bus.write(MAP["seed"].address, 77)
    for clocks in range(1, 6):
        dut.wb_adr.value, dut.wb_cyc.value, dut.wb_stb.value = 0, 1, 1
        await ClockCycles(dut.clk, clocks)
        dut.wb_cyc.value, dut.wb_stb.value = 0, 0
        assert await bus.read(MAP["seed"].address) == [77]


async def pulse(dut, port):
    port.value = 1
    await RisingEdge(dut.clk)
    port.value = 0
    await RisingEdge(dut.clk)


async def set_word(dut, address, word):
    dut.set_valid.value, dut.set_address.value, dut.set_data.value = 1, address, word
    await RisingEdge(dut.clk)
    while not dut.set_ready.value:
        await RisingEdge(dut.clk)
    dut.set_valid.value = 0
    if dut.set_error.value:
        raise RefusedError


async def check_ports(dut, settings):
    """Without settings, of a long run that was stopped."""
    await RisingEdge(dut.done)
    await RisingEdge(dut.clk)
    if settings is None:
        assert 0 < int(dut.iteration.value) < 20
        settings = replace(DEFAULTS, iterations=int(dut.iteration.value))
    found = [int(dut.x.value) >> 32 * i & 0xFFFFFFFF for i in range(2)]
    found += [int(dut.value.value), int(dut.violation.value)]
    due = Model(MACHINE.search, None if MACHINE.search.graph else bench_objective).solve(settings)
    assert (found, int(dut.iteration.value)) == bits(due)[:2]
    assert not dut.busy.value


@cocotb.test(**TIMEOUT)
async def plain_ports_and_streams_under_stalls(dut):
    dut.start.value = dut.stop.value = dut.set_valid.value = 0
    await power_up(dut)
    points = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis_point"), dut.clk, byte_size=32)
    values = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis_value"), dut.clk, byte_size=32)
    await reset(dut)

    async def objective():
        while True:
            point = to_floats([(await points.recv()).tdata])
            await values.send(bench_objective(point).view(np.uint32).tolist())

    cocotb.start_soon(objective())
    dut.seed.value = DEFAULTS.seed
    for point_rate, value_rate in (0, 0), (0.8, 0), (0, 0.9), (0.5, 0.5):
        points.set_pause_generator(stalls(point_rate))
        values.set_pause_generator(stalls(value_rate))
        await pulse(dut, dut.start)
        await ClockCycles(dut.clk, random.randrange(60, 160))
        await pulse(dut, dut.start)  # with points under way
        await check_ports(dut, DEFAULTS)

    await pulse(dut, dut.start)
    late = cocotb.start_soon(set_word(dut, MAP["iterations"].address, 1000))
    await check_ports(dut, DEFAULTS)
    await late
    await pulse(dut, dut.start)
    await ClockCycles(dut.clk, 500)
    await pulse(dut, dut.stop)
    await check_ports(dut, None)

    assert await refused(set_word(dut, MAP["start_count"].address, 4))
    for address, word in MAP.words(OTHER).items():
        await set_word(dut, address, word)
    dut.seed.value = OTHER.seed
    await pulse(dut, dut.start)
    dut.seed.value = 0
    await check_ports(dut, OTHER)


@cocotb.test(**TIMEOUT)
async def plain_data_waits_for_a_start(dut):
    """Writes begin during the buffer's copy, in mid-run, and on the clocks around a run's end."""
    dut.start.value = dut.stop.value = dut.set_valid.value = 0
    dut.seed.value = DEFAULTS.seed
    await power_up(dut)
    await reset(dut)

    async def write(settings, delay):
        await RisingEdge(dut.busy)
        await ClockCycles(dut.clk, delay)
        for address, word in MAP.data_words(settings).items():
            await set_word(dut, address, word)
        return bool(dut.busy.value)

    held, following, within = DEFAULTS, replace(DEFAULTS, data=OTHER.data), []
    end = Schedule(Plan(MACHINE, DEFAULTS), OTHER.rows(MACHINE.search.graph)).cycles(
        DEFAULTS.iterations
    )
    for delay in 2, 12, 16, 40, *range(end - 70, end + 20, 7):
        writer = cocotb.start_soon(write(following, delay))
        await pulse(dut, dut.start)
        await check_ports(dut, held)
        within.append(await writer)
        held, following = following, held
    assert within[0] and not within[-1]
