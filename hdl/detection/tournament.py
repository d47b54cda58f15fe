"""The best of a few candidates that stand still long enough."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spso.hdl.primitives.timeline import Timed
from spso.spec.integers import index_width


def tournament(
    m: Module, candidates: Sequence[Any], order: Callable[[Any], Value], cycle: int = 0
) -> tuple[Timed, Value]:
    """The candidate with the lowest `order`, the first among equals, and its index.

    The candidates are there from `cycle`, and the index is there with the winner.
    """
    width = index_width(len(candidates))
    field = [(candidate, Value.cast(Const(i, width))) for i, candidate in enumerate(candidates)]
    while len(field) > 1:
        winners, begins = [], cycle
        for (left, left_index), (right, right_index) in zip(field[::2], field[1::2], strict=False):
            right_wins = Timed(order(right) < order(left), begins).registered(m)
            winner, index = Signal(left.shape(), reset_less=True), Signal(width, reset_less=True)
            m.d.sync += Cat(winner, index).eq(
                Mux(right_wins.value, Cat(right, right_index), Cat(left, left_index))
            )
            winners.append((winner, index))
            cycle = right_wins.cycle + 1
        field = winners + field[2 * len(winners) :]
    [(winner, index)] = field
    return Timed(winner, cycle), index
