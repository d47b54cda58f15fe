"""The best of a few candidates that stand still long enough."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spso.hdl.primitives.logic import registered
from spso.spec.integers import index_width


def tournament_latency(entrants: int) -> int:
    return 2 * index_width(entrants)


def tournament(
    m: Module, candidates: Sequence[Any], order: Callable[[Any], Value]
) -> tuple[Any, Value]:
    """The candidate with the lowest `order`, the first among equals, and its index."""
    width = index_width(len(candidates))
    field = [(candidate, Value.cast(Const(i, width))) for i, candidate in enumerate(candidates)]
    while len(field) > 1:
        winners = []
        for (left, left_index), (right, right_index) in zip(field[::2], field[1::2], strict=False):
            upset = registered(m, order(right) < order(left))
            winner, index = Signal(left.shape(), reset_less=True), Signal(width, reset_less=True)
            m.d.sync += Cat(winner, index).eq(
                Mux(upset, Cat(right, right_index), Cat(left, left_index))
            )
            winners.append((winner, index))
        field = winners + field[2 * len(winners) :]
    return field[0]
