"""What a method works from when it updates the state of a swarm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from amaranth import Module

from spso.hdl.primitives.timeline import Timed


def combined(logic: Callable[..., Any], *operands: Timed) -> Timed:
    """`logic` of values that stand still, as soon as all are there."""
    return Timed(logic(*(each.value for each in operands)), max(each.cycle for each in operands))


@dataclass(frozen=True)
class SwarmUpdate:
    """A swarm's outcome in this iteration. Each value stands still until the update is over."""

    m: Module
    last: Timed  # its state, with the method's fields; meaningless in the first iteration
    scattered: Timed  # it started afresh, as in the first iteration
    key: Timed  # of its best new score: lower is better, and neighbouring floats differ by 1
    wins: Timed  # that score's point becomes `g`
    owner_improved: Timed  # the particle that owned `g` improved its `p`

    def stage(self, logic: Callable[..., Any], *operands: Timed) -> Timed:
        """`logic` of the operands' values, in a register."""
        return combined(logic, *operands).registered(self.m)
