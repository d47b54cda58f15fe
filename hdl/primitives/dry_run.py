"""Finds a circuit's latencies and RAMs by writing it into a module that is thrown away."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from amaranth import Module
from amaranth.lib import wiring

from spso.hdl.primitives.size import Size

_sizes: WeakKeyDictionary[Module, list[Callable[[], Size]]] = WeakKeyDictionary()


class TimedComponent[Timing](wiring.Component):
    """A component whose timing is whatever its `build` finds it to be."""

    @abstractmethod
    def build(self, m: Module) -> Timing:
        """Writes the logic into `m`, and returns the cycles that others depend on."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        self.build(m)
        return m

    def dry_run(self) -> tuple[Timing, Size]:
        """Its timing, and the size of its RAMs. Planning does this often, so nothing is kept."""
        m = Module()
        self._MustUse__silence = True
        vars(m).update(_MustUse__silence=True, _add_statement=lambda *_, **__: None)
        _sizes[m] = []
        timing = self.build(m)
        return timing, sum((size() for size in _sizes.pop(m)), Size())


def is_dry(m: Module) -> bool:
    return m in _sizes


def tally(m: Module, size: Callable[[], Size]) -> None:
    """In a dry run, counts something whose size is known once the whole circuit is written."""
    _sizes.get(m, []).append(size)
