"""Tables with one writer and any number of readers."""

from collections.abc import Iterable
from functools import reduce
from math import ceil
from operator import and_, or_
from typing import Any

from amaranth import Module, Shape, Signal, Value
from amaranth.lib.memory import Memory

from spso.hdl.primitives.attributes import IN_BLOCK_RAM, IN_REGISTERS, UNCHECKED
from spso.hdl.primitives.delay import (
    BLOCK_RAM_WIDTH,
    LUT_RAM_LUTS,
    LUT_RAM_WIDTH,
    LUT_RAM_WORDS,
)
from spso.hdl.primitives.dry_run import is_dry, tally
from spso.hdl.primitives.size import Size
from spso.spec.integers import ceiling, index_width
from spso.spec.machine import Depth

_BLOCK_RAM_SHAPES = {36: 512, 18: 1024, 9: 2048, 4: 4096, 2: 8192, 1: 16384}
_MOST_IN_REGISTERS = 2  # words, whose multiplexer takes fewer LUTs than a LUT RAM does
_LOGIC_ROM_BITS = 2048


def read_latency(depth: Depth) -> int:
    """Above the shallowest depth, a block RAM is too slow to feed anything but a register."""
    return 1 if depth == Depth.SHALLOW else 2


def spare_stage(depth: Depth) -> int:
    """1 where a long wire or a multiplexer needs a clock of its own, otherwise 0."""
    return read_latency(depth) - 1


class Ram:
    """A table in `m`. Reading a word on the clock that writes it gives an undefined value.

    That promise spares synthesis about 75 flip-flops of bypass logic on each block RAM.
    """

    def __init__(
        self,
        m: Module,
        name: str,
        shape: Any,
        words: int,
        depth: Depth,
        init: Iterable[int] = (),
        *,
        constant: bool = False,
    ) -> None:
        self._m, self._shape, self._name = m, shape, name
        self.latency = read_latency(depth)
        self._readers, self._written, init = 0, False, list(init)
        # Verilog has no memory without an address, or without data.
        width = max(Shape.cast(shape).width, 1)
        if is_dry(m):
            tally(m, lambda: self._size(width, words, depth, init))
            return
        attrs = UNCHECKED
        if words <= _MOST_IN_REGISTERS:
            attrs = IN_REGISTERS
        elif depth == Depth.SHALLOW and words > 2 and width >= 16 and not constant:
            attrs = IN_BLOCK_RAM  # an iCE40 runs out of cells long before RAMs
        self._memory = Memory(shape=width, depth=_padded(words, depth), init=init, attrs=attrs)
        m.submodules[name] = self._memory

    def write(self, en: Any, addr: Any, data: Any) -> None:
        self._written = True
        if not is_dry(self._m):
            port = self._memory.write_port()
            self._m.d.comb += [port.en.eq(en), port.addr.eq(addr), port.data.eq(data)]

    def read(self, addr: Any, latency: int | None = None, en: Any = 1) -> Any:
        """The word at `addr`, `latency` clocks later. Only a small table is fast enough for 1.

        The word stays until the next read with `en`.
        """
        self._readers += 1
        word = Signal(self._shape, name=f"{self._name}_word", reset_less=True)
        if is_dry(self._m):
            return word
        port = self._memory.read_port()
        self._m.d.comb += [port.addr.eq(addr), port.en.eq(en)]
        domain = {1: self._m.d.comb, 2: self._m.d.sync}[latency or self.latency]
        domain += Value.cast(word).eq(port.data)
        return word

    def _size(self, width: int, words: int, depth: Depth, init: list[int]) -> Size:
        """Synthesis drops the constant bits of a ROM, and makes logic of a small one."""
        if not self._written:
            width = (reduce(or_, init, 0) & ~reduce(and_, init, -1)).bit_count()
            if width * words <= _LOGIC_ROM_BITS:
                return Size(luts=width * ceiling(words, 16), ffs=width) * self._readers
        return ram_size(width, words, self._readers, depth)


def _padded(words: int, depth: Depth) -> int:
    """Yosys cuts a power of two of words into columns, but stacks other numbers of blocks behind a
    multiplexer, for which their slow outputs leave no time. That is worth a block or two more.
    """
    if depth > Depth.SHALLOW and ceiling(words, _BLOCK_RAM_SHAPES[36]) in (3, 6, 7):
        return 1 << index_width(words)
    return max(words, 2)


def ram_size(width: int, words: int, readers: int = 1, depth: Depth = Depth.DEEP) -> Size:
    """The size of a `Ram` as Yosys maps it: for an ECP5, or at the shallowest depth an iCE40."""
    if words == 1:
        return Size(ffs=width * (1 + readers * read_latency(depth))) * (readers > 0)
    if depth == Depth.SHALLOW:
        if words > 2 and (width >= 16 or width * words > 64):
            return Size(brams=ceil(width / 16) * ceil(words / 256)) * readers
        return Size(luts=width * (words - 1) * readers, ffs=width * (words + readers))
    if words <= _MOST_IN_REGISTERS:
        return Size(luts=width * readers, ffs=width * (words + 2 * readers)) * (readers > 0)
    words = _padded(words, depth)
    banks = ceil(words / LUT_RAM_WORDS)
    cells = banks * ceil(width / LUT_RAM_WIDTH)
    if cells <= 16 * ceil(width / BLOCK_RAM_WIDTH):
        return Size(luts=LUT_RAM_LUTS * cells + width * (banks - 1), ffs=2 * width) * readers
    blocks = min(ceil(width / w) * ceil(words / n) for w, n in _BLOCK_RAM_SHAPES.items())
    return Size(luts=width * (blocks > 2 and blocks % 4 > 0), ffs=width, brams=blocks) * readers
