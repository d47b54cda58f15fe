"""Tables that stay fast when they span many block RAMs.

Left to itself, synthesis stacks wide block RAMs behind a multiplexer, for which their slow outputs
leave no time. So a deep table is cut into narrow columns, each at most two blocks deep. A deeper
one is cut into banks as well, and takes one more clock to choose between them.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from amaranth import Cat, Module, Shape, Signal, Value

from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import narrowed, registered, select
from spso.hdl.primitives.ram import Ram, ram_size, read_latency
from spso.hdl.primitives.size import Size
from spso.spec.integers import index_width
from spso.spec.machine import Depth

_BANK_WORDS = 4096
_NEIGHBOURS = 4  # banks that share a register on the way out, and a multiplexer on the way back
_COLUMN_BITS = 9 * _BANK_WORDS


def banked_latency(words: int, depth: Depth) -> int:
    return read_latency(depth) + (len(_banks(words, depth)) > 1)


def pipelined_latency(words: int, depth: Depth) -> int:
    """With a clock more to reach distant banks, and one more to come back from them."""
    return banked_latency(words, depth) + 2 * (len(_banks(words, depth)) > 1)


class BankedRam:
    """A `Ram` of any size, read in `latency` clocks: `banked_latency` or more."""

    def __init__(
        self, m: Module, name: str, shape: Any, words: int, depth: Depth, init: Sequence[int]
    ) -> None:
        self._m, self._shape, self._words, self._depth = m, shape, words, depth
        self._banks: list[list[tuple[range, Ram]]] = []
        for rows in _banks(words, depth):
            columns = []
            for bits in _columns(Shape.cast(shape).width, len(rows), depth):
                part = [word % 2**bits.stop >> bits.start for word in init[rows.start : rows.stop]]
                label = f"{name}_{rows.start}_{bits.start}"
                columns.append((bits, Ram(m, label, len(bits), len(rows), depth, part)))
            self._banks.append(columns)

    def write(self, en: Value, address: Value, word: Value) -> None:
        bank, row = self._split(address)
        for number, columns in enumerate(self._banks):
            for bits, ram in columns:
                ram.write(en & (bank == number), row, word[bits.start : bits.stop])

    def read(self, address: Value, latency: int) -> Any:
        m, first = self._m, read_latency(self._depth)
        bank, row = self._split(address)
        distant = int(
            len(self._banks) > 1 and latency >= pipelined_latency(self._words, self._depth)
        )
        bank = delayed(m, bank, distant + first)
        near_bits, options = index_width(_NEIGHBOURS), []
        for start in range(0, len(self._banks), _NEIGHBOURS):
            near_row = registered(m, row, distant, keep=True)
            neighbours = self._banks[start : start + _NEIGHBOURS]
            words = [Cat(ram.read(near_row) for _, ram in columns) for columns in neighbours]
            options.append(delayed(m, select(bank[:near_bits], words), distant))
        chosen = select(delayed(m, bank[near_bits:], distant), options)
        word = Signal(self._shape)
        m.d.comb += Value.cast(word).eq(delayed(m, chosen, latency - first - 2 * distant))
        return word

    def _split(self, address: Value) -> tuple[Value, Value]:
        row = narrowed(address, _BANK_WORDS) if len(self._banks) > 1 else address
        return address[len(row) :], row


def banked_size(width: int, words: int, depth: Depth, latency: int) -> Size:
    banks = _banks(words, depth)
    # `ram_size` counts the registers of a latency of 2.
    size = Size(luts=0.7 * width * (len(banks) - 1), ffs=width * (latency - 2))
    for rows in banks:
        for bits in _columns(width, len(rows), depth):
            size += ram_size(len(bits), len(rows))
    return size


def _banks(words: int, depth: Depth) -> list[range]:
    return list(_pieces(words, words if depth == Depth.SHALLOW else _BANK_WORDS))


def _columns(width: int, words: int, depth: Depth) -> Iterator[range]:
    whole = depth == Depth.SHALLOW or words <= _BANK_WORDS // 4
    return _pieces(width, width if whole else _COLUMN_BITS >> index_width(words))


def _pieces(total: int, most: int) -> Iterator[range]:
    return (range(start, min(start + most, total)) for start in range(0, total, most))
