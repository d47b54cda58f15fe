"""Generates each kind of operator once, however often a design uses it.

Amaranth elaborates every instance anew, which is most of the time that a full chip's Verilog takes.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from amaranth import ClockSignal, Instance
from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue] - not in the stubs
from amaranth.lib import wiring

GENERAL = "general_"  # begins the label of a module that can be synthesised once, on its own


class SharedModules:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._modules: dict[Hashable, tuple[str, Callable[[], wiring.Component]]] = {}

    def name(self, key: Hashable, label: str, make: Callable[[], wiring.Component]) -> str:
        new = f"{self._prefix}.{label}{len(self._modules)}", make
        return self._modules.setdefault(key, new)[0]

    def rtlil(self) -> str:
        """Their definitions. Call it after the `sharing` block."""
        modules = self._modules.values()
        return "".join(rtlil.convert(make(), name, emit_src=False) for name, make in modules)


_current: ContextVar[SharedModules | None] = ContextVar("shared modules", default=None)


@contextmanager
def sharing(prefix: str) -> Iterator[SharedModules]:
    """What is elaborated in this block refers to shared modules, named `prefix.*`."""
    modules = SharedModules(prefix)
    token = _current.set(modules)
    try:
        yield modules
    finally:
        _current.reset(token)


def shared_instance(
    component: wiring.Component,
    key: Hashable,
    label: str,
    make: Callable[[], wiring.Component],
    clocked: bool = True,
) -> Instance | None:
    """Within `sharing`, a stand-in for a component with no reset. `make` gives its like."""
    modules = _current.get()
    if modules is None:
        return None
    ports = [
        ("i" if member.flow == wiring.In else "o", name, getattr(component, name))
        for name, member in component.signature.members.items()
    ]
    clock = ("i", "clk", ClockSignal()), ("i", "rst", 0)
    return Instance(modules.name(key, label, make), *clock * clocked, *ports)
