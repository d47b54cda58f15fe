"""Delay lines, in flip-flops or in RAM, whichever is smaller."""

from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

from amaranth import Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from spso.hdl.primitives.attributes import IN_BLOCK_RAM
from spso.hdl.primitives.dry_run import is_dry
from spso.hdl.primitives.logic import following
from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth

LUT_RAM_WORDS, LUT_RAM_WIDTH, LUT_RAM_LUTS = 16, 4, 6
BLOCK_RAM_BITS, BLOCK_RAM_WIDTH = 18 * 1024, 36
# What a block is worth in LUTs and flip-flops. A RAM is then used for what one ring cannot hold.
_BLOCK_RAM_COST, _DSP_COST = 100, 150
_SCARCE_COST = 400  # What a block RAM is worth beyond that, where they run out first.


class _Line(NamedTuple):
    """`rings` circular buffers in a row, each a delay of `words + 1`, then flip-flops."""

    size: Size
    rings: int = 0
    words: int = 0
    block: bool = False


def delayed(
    m: Module,
    value: Any,
    cycles: int,
    *,
    reset: bool = False,
    depth: Depth = Depth.DEEP,
    saves_brams: bool = False,
) -> Any:
    """`value`, a value or a view, `cycles` clocks later. Unless that is 0, it is a register.

    With `reset`, a reset clears all that is on its way. `Depth.SHALLOW` does without LUT RAM, which
    an iCE40 does not have. With `saves_brams`, only a very long line takes a block RAM.
    Call this outside any `m.If`.
    """
    if cycles < 0:
        raise ValueError(f"a delay of {cycles} cycles would look into the future")
    if cycles == 0:
        return value
    if is_dry(m):
        return Signal(value.shape(), name="delayed")
    bits = Value.cast(value)
    line = _cheapest(len(bits), cycles, reset, depth, saves_brams)
    if line.rings:
        bits = _rings(m, bits, line)
        if reset:
            bits = Mux(_refilled(m, line.rings * (line.words + 1)), bits, 0)
    for _ in range(cycles - line.rings * (line.words + 1)):
        stage = Signal(len(bits), name="delay", reset_less=not reset)
        m.d.sync += stage.eq(bits)
        bits = stage
    result = Signal(value.shape(), name="delayed")
    m.d.comb += Value.cast(result).eq(bits)
    return result


def delay_size(
    width: int,
    cycles: int,
    *,
    reset: bool = False,
    depth: Depth = Depth.DEEP,
    saves_brams: bool = False,
) -> Size:
    """The size of what `delayed` builds."""
    return _cheapest(width, cycles, reset, depth, saves_brams).size


def cost(size: Size) -> float:
    """One figure to choose between circuits by: LUTs and flip-flops are equally scarce."""
    return size.luts + size.ffs + _BLOCK_RAM_COST * size.brams + _DSP_COST * size.dsps


@lru_cache(maxsize=4096)
def _cheapest(width: int, cycles: int, reset: bool, depth: Depth, saves_brams: bool) -> _Line:
    lines = [_Line(Size(ffs=width * cycles))]
    stored = cycles - reset  # a last register masks what a RAM kept through a reset
    if stored < 4 or width == 0:
        return lines[0]
    count_bits = cycles.bit_length()
    mask = Size(luts=count_bits + 3, ffs=count_bits + 1 + width) * reset
    if depth > Depth.SHALLOW:
        rings = ceil(stored / (LUT_RAM_WORDS + 1))
        ring = Size(luts=LUT_RAM_LUTS * ceil(width / LUT_RAM_WIDTH), ffs=width)
        size = ring * rings + Size(luts=4, ffs=4 + width * (stored % rings))
        lines.append(_Line(size + mask, rings, stored // rings - 1))
    blocks = max(ceil(width / BLOCK_RAM_WIDTH), ceil(width * stored / BLOCK_RAM_BITS))
    size = Size(luts=count_bits + 3, ffs=2 * count_bits + width, brams=blocks)
    lines.append(_Line(size + mask, 1, stored - 1, block=True))
    return min(
        lines, key=lambda line: cost(line.size) + _SCARCE_COST * saves_brams * line.size.brams
    )


def _rings(m: Module, bits: Value, line: _Line) -> Value:
    place = Signal(range(line.words), reset_less=True)
    m.d.sync += place.eq(following(place, line.words))
    written = place
    if line.block:  # it cannot read the word that it writes
        written = Signal.like(place, init=line.words - 1)
        m.d.sync += written.eq(place)
    for _ in range(line.rings):
        attrs = IN_BLOCK_RAM if line.block else {}
        ring = Memory(shape=len(bits), depth=line.words, init=[], attrs=attrs)
        m.submodules += ring
        write, read = ring.write_port(), ring.read_port()
        m.d.comb += [write.en.eq(1), write.addr.eq(written), write.data.eq(bits)]
        m.d.comb += read.addr.eq(place)
        bits = delayed(m, read.data, int(line.block))  # a block RAM is too slow to feed logic
    return bits


def _refilled(m: Module, cycles: int) -> Signal:
    """High from `cycles` clocks after a reset."""
    age, refilled = Signal(range(cycles)), Signal()
    m.d.sync += age.eq(age + 1)
    with m.If(age == cycles - 1):
        m.d.sync += refilled.eq(1)
    return refilled
