"""A decoded bitstream does, clock for clock, what Amaranth's simulator does with its source."""

import re
from functools import cache

import numpy as np
import pytest
from amaranth import Cat, Module, Signal
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator

from spso.boards.bitstream.chip import Block, Chip, unpack
from spso.boards.bitstream.decoding import decode, pad
from spso.boards.bitstream.netlist import BlockRam, LutWrite, Multiplier
from spso.boards.catalog import BOARDS, board
from spso.boards.flow import Flow
from spso.hdl.primitives.attributes import IN_BLOCK_RAM
from spso.sim.gates import Gates
from spso.spec.link import bit_step
from spso.support.errors import CheckError
from tests.support.small_top import SmallTop

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable"),
]
WIDTHS = 1, 2, 4, 9, 18, 36


class EveryCell(SmallTop):
    """`tx` is a hash of what all kinds of cell make of the bits on `rx`, from its first 0 on."""

    def elaborate(self, platform):
        m, rng = Module(), np.random.default_rng(0)
        started, history, state = Signal(), Signal(36), Signal(24, init=0x5A5A5A)
        m.d.sync += started.eq(started | ~self.rx)
        with m.If(started):
            m.d.sync += history.eq(Cat(self.rx, history))
        a, b = history[:18], history[18:]
        words = [a * b, a.as_signed() * b.as_signed(), history[:24] - state, a < b, self.bit_step]
        shapes = [(4, 16, {}), *((w, 2**14 // (w - w // 9), IN_BLOCK_RAM) for w in WIDTHS)]
        for width, depth, attrs in shapes:
            init = rng.integers(2**width, size=depth).tolist()
            m.submodules += (memory := Memory(shape=width, depth=depth, init=init, attrs=attrs))
            write, read = memory.write_port(), memory.read_port()
            # A word is read two clocks after it was written, and never on the same one.
            m.d.comb += [write.addr.eq(history), write.data.eq(history[::-1])]
            m.d.comb += [read.addr.eq(history[2:]), read.en.eq(history[30] | history[31])]
            m.d.comb += write.en.eq(history[35] & (write.addr != read.addr))
            words.append(read.data)
        parities = Signal(len(words))
        with m.If(history.any()):
            m.d.sync += parities.eq(Cat(word.xor() for word in words))
            m.d.sync += state.eq((state.rotate_left(1) ^ parities) + 1)
        m.d.sync += self.tx.eq(state.xor())
        return m


@cache
def built(name):
    """The text of a bitstream, and the clock that it was packed for."""
    flow = Flow(EveryCell(), board(name))
    clock = next(clock for clock in flow.clocks if clock.mhz > 61)
    return unpack(flow.pack(clock)), clock.mhz * 1e6


def decoded(text, name="ulx3s-25f"):
    return decode(Chip(text), board(name).new_platform())


def in_amaranth(rx, step):
    top, tx = EveryCell(), []

    async def bench(ctx):
        ctx.set(top.bit_step, step)
        for level in rx.tolist():
            ctx.set(top.rx, level)
            tx.append(ctx.get(top.tx))
            await ctx.tick()

    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return tx


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name == "ulx3s-25f" else pytest.mark.slow)
        for name in BOARDS
        if name.startswith(("ulx3s", "ecpix5"))
    ],
)
def test_the_gates_do_what_their_source_does(name):
    text, clock_hz = built(name)
    netlist = decoded(text, name)
    assert netlist.clock_hz == pytest.approx(clock_hz)
    assert {type(cell) for cell in netlist.cells} >= {BlockRam, LutWrite, Multiplier}
    rams = [cell for cell in netlist.cells if isinstance(cell, BlockRam)]
    assert {port.width for ram in rams for port in ram.ports} >= set(WIDTHS)

    rx = np.concatenate([np.ones(600), np.random.default_rng(1).integers(2, size=2000)])
    rx = rx.astype(np.uint8)  # the shell's reset has ended before its first 0
    due = in_amaranth(rx, bit_step(clock_hz, board(name).baud))
    assert 0.4 < np.mean(due[600:]) < 0.6
    assert Gates(netlist).run(rx)[600:].tolist() == due[600:]


def test_the_ulx3s_pulls_up_both_pins_of_its_esp32_and_drives_neither():
    chip, platform = (
        Chip(built("ulx3s-25f")[0]),
        board("ulx3s-25f").new_platform(),
    )
    esp32 = platform.request("esp32", dir="-")
    assert [pin.io.metadata[0].name for pin in (esp32.en, esp32.gpio0)] == ["F1", "L2"]
    for pin in esp32.en, esp32.gpio0:
        row, column, name = pad(platform, pin, "PIO")
        block = Block(chip.at(row + 1, column), f"{name[:4]}.")  # in the tile below
        assert block["PULLMODE"] == "UP" and block["BASE_TYPE"].startswith("INPUT")


@pytest.mark.parametrize(
    ("pattern", "edit", "complaint"),
    [
        (r"\.device \S+", ".device LFE5U-12F", "is for LFE5U-12F, not LFE5U-25F"),
        (r"word: CLKOP_DIV \d+", "word: CLKOP_DIV 0000001", "a PLL at [0-9.]+ MHz"),
        (r"arc: MUXCLK0 CLK0\n", r"\g<0>enum: CLK0.CLKMUX INV\n", "without a rising clock"),
        (r"arc: MUXLSR0 (LSR.)\n", r"\g<0>enum: \1.SRMODE ASYNC\n", "an asynchronous reset"),
        (r"arc: CLK0 G_HPBX\d+\n", "", "clock"),
    ],
)
def test_what_is_not_modelled_or_not_sound_is_refused(pattern, edit, complaint):
    text, count = re.subn(pattern, edit, built("ulx3s-25f")[0])
    assert count
    with pytest.raises(CheckError, match=complaint):
        decoded(text)
