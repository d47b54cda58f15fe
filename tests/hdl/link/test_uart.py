"""The UART against an ideal line, at clocks that are no multiple of the rate."""

import numpy as np
import pytest
from amaranth.sim import Simulator

from spso.hdl.link.uart import UartReceiver, UartTransmitter
from spso.spec.link import PHASE_BITS, bit_step
from spso.support.errors import Error

BAUD = 3e6
CLOCKS = [12e6, 12.1e6, 13.5e6, 17e6, 50e6]
MESSAGE = [0x00, 0xFF, 0x55, 0xAA, 0x80, 0x7F, 0x01, 0xFE, 0xA5, 0x33]
BITS = [bit for byte in MESSAGE for bit in (0, *(byte >> i & 1 for i in range(8)), 1)]


def simulate(component, bench):
    simulator = Simulator(component)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("speed", [0.98, 1.02])
def test_receives_back_to_back_bytes_from_a_sender_that_is_2_percent_off(clock, speed):
    uart, received = UartReceiver(), []
    line = [1, *BITS, 1, 1]

    async def bench(ctx):
        ctx.set(uart.bit_step, bit_step(clock, BAUD))
        for time in np.arange(0, len(line), speed * BAUD / clock):
            ctx.set(uart.rx, line[int(time)])
            await ctx.tick()
            if ctx.get(uart.byte_valid):
                received.append(ctx.get(uart.byte))

    simulate(uart, bench)
    assert received == MESSAGE


@pytest.mark.parametrize("clock", CLOCKS)
def test_every_bit_is_sent_within_a_clock_of_its_time(clock):
    uart, line = UartTransmitter(), []

    async def bench(ctx):
        ctx.set(uart.bit_step, bit_step(clock, BAUD))
        unsent = list(MESSAGE)
        for _ in range(int((len(BITS) + 3) * clock / BAUD)):
            ctx.set(uart.valid, bool(unsent))
            ctx.set(uart.bit, unsent[0] >> ctx.get(uart.index) & 1 if unsent else 0)
            await ctx.tick()
            line.append(ctx.get(uart.tx))
            if ctx.get(uart.byte_sent):
                unsent.pop(0)

    simulate(uart, bench)
    edges, due = np.flatnonzero(np.diff(line)), np.flatnonzero(np.diff([1, *BITS])) * clock / BAUD
    assert np.abs(edges - edges[0] - due).max() < 1.05


@pytest.mark.parametrize(
    ("clock", "best", "baud"),
    [
        (110e6, 12e6, 12e6),
        (47e6, 12e6, 3e6),
        (12e6, 3e6, 3e6),
        (8e6, 3e6, 1e6),
        (2e8, 115200, 115200),
    ],
)
def test_the_rate_is_the_best_that_the_clock_allows(clock, best, baud):
    assert bit_step(clock, best) * clock / 2**PHASE_BITS == pytest.approx(baud, rel=0.01)


def test_too_slow_a_clock_is_refused():
    with pytest.raises(Error, match="from 4 to"):
        bit_step(3e6, 3_000_000)
