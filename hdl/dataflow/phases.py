"""The phase of an interval, as strobes."""

from collections.abc import Iterable

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spso.hdl.dataflow.flow import FIRST_FOLDED_CYCLE
from spso.hdl.primitives.logic import following
from spso.hdl.primitives.size import Size
from spso.spec.integers import index_width


class Phases:
    """Counts cycles modulo `interval` from the last `start`, which is cycle 0."""

    def __init__(self, m: Module, interval: int, start: Value) -> None:
        self._m, self._interval = m, interval
        self._strobes = {frozenset(range(interval)): Value.cast(Const(1))}
        self._count = Signal(range(interval), name="phase", reset_less=True)
        if interval > 1:
            later = following(self._count, interval)
            m.d.sync += self._count.eq(Mux(start, FIRST_FOLDED_CYCLE - 1, later))

    def on(self, cycles: Iterable[int]) -> Value:
        """High on these cycles of every interval, from `FIRST_FOLDED_CYCLE` on.

        Call this outside any `m.If`.
        """
        before = frozenset((cycle - 1) % self._interval for cycle in cycles)
        if before not in self._strobes:
            strobe = Signal(name="strobe", reset_less=True)
            self._m.d.sync += strobe.eq(Cat(self._count == phase for phase in sorted(before)).any())
            self._strobes[before] = strobe
        return self._strobes[before]


def phases_size(interval: int, strobes: int) -> Size:
    bits = index_width(interval)
    return Size(luts=bits + strobes * (1 + bits // 5), ffs=bits + strobes) * (interval > 1)
