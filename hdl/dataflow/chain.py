"""One link of a multiplexer that takes two inputs for each LUT."""

from typing import Any

from amaranth import Instance, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.sharing import GENERAL, shared_instance


class ChainLink(wiring.Component):
    """Passes `carried` on, or if it is `selected`, lets that choose between two words.

    It is synthesised on its own, or ABC would trade the chain for a tree of twice the size.
    """

    selected: Signal
    carried: Signal
    first: Signal
    second: Signal
    result: Signal

    def __init__(self, width: int) -> None:
        words = dict.fromkeys(("carried", "first", "second"), In(width))
        super().__init__({"selected": In(1), **words, "result": Out(width)})

    def elaborate(self, platform: Any) -> Module | Instance:
        width, label = len(self.result), f"{GENERAL}link"
        if instance := shared_instance(
            self, (ChainLink, width), label, lambda: ChainLink(width), False
        ):
            return instance
        m = Module()
        chosen = (self.carried & self.second) | (~self.carried & self.first)
        m.d.comb += self.result.eq(Mux(self.selected, chosen, self.carried))
        return m
