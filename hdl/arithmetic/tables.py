"""Read-only tables, and the quadratic interpolation that the elementary functions share."""

from typing import Any

import numpy as np
from amaranth import C, Cat, Elaboratable, Module, Signal, Value
from amaranth.lib.memory import Memory
from numpy.typing import NDArray

from spso.hdl.arithmetic.operator import Later, Stages
from spso.hdl.arithmetic.product import product
from spso.hdl.arithmetic.wide import times
from spso.spec.machine import Depth
from spso.spec.quadratics import (
    BEND_BITS,
    DROP_BITS,
    GUARD_BITS,
    LEVEL_BITS,
    OFFSET_BITS,
    POINT,
    SQUARE_CUTS,
    Quadratics,
)


def look_up(s: Stages, row: Value, *columns: tuple[NDArray[Any], int]) -> list[Later]:
    """A row of one table, given as its columns and their widths, one unconditional cut from now.

    A block RAM is slow: from `Depth.DEEP` on, a register must come next.
    """
    words, fields = 0, []
    for column, width in columns:
        words |= (column.astype(np.int64) & (1 << width) - 1) << len(Cat(fields))
        fields.append(Signal(width, name="column"))
    s.add(lambda: _Rom(np.asarray(words).tolist(), row, Cat(fields)))
    return [Later(field, 1) for field in fields]


def interpolate(outer: Stages, table: Quadratics, argument: Value) -> Value:
    """The table's value at `Cat(offset, row)`. It ends on a carry chain."""
    s = outer.scope(row=argument[OFFSET_BITS:])
    s.t = Cat(argument[: OFFSET_BITS - 1], ~argument[OFFSET_BITS - 1]).as_signed()
    coarse = s.t.shift_right(SQUARE_CUTS[0])
    s.square = product(s, coarse, coarse)
    s.cut()
    columns = (table.level, LEVEL_BITS), (table.drop, DROP_BITS), (table.bend >> 1, BEND_BITS - 1)
    s.level, s.drop, s.bend = look_up(s, s.row, *columns)
    s.cut()
    s.cut(Depth.DEEP)  # no one register can be near both a row of RAMs and one of multipliers
    s.linear = times(s, s.drop.as_signed(), s.t)
    s.curve = times(s, Cat(1, s.bend), s.square[SQUARE_CUTS[1] : -1])
    s.cut()
    s.cut()
    line = Cat(C(0, GUARD_BITS), s.level) - s.linear.shift_right(table.drop_shift)
    curve = s.curve[table.bend_shift :]
    return (line - curve if table.concave else line + curve)[: POINT + 1]


class _Rom(Elaboratable):
    def __init__(self, words: list[int], address: Value, data: Value) -> None:
        self.words, self.address, self.data = words, address, data

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        rom = Memory(shape=len(self.data), depth=len(self.words), init=self.words)
        m.submodules.rom, port = rom, rom.read_port()
        m.d.comb += [port.addr.eq(self.address), self.data.eq(port.data)]
        return m
