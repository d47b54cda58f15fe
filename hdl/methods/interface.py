"""What the three units ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from amaranth import Module, Value
from amaranth.lib import stream

from spso.hdl.detection.exchange import Exchange
from spso.hdl.detection.update import SwarmUpdate
from spso.hdl.primitives.channels import swarm_states
from spso.hdl.primitives.size import Size
from spso.hdl.primitives.timeline import Timed
from spso.hdl.swarm.control import Control, Source
from spso.hdl.swarm.move import Move, Terms, move_graph
from spso.spec.graph import Graph
from spso.spec.machine import Machine

_NO_FIELDS: Mapping[str, Any] = MappingProxyType({})


class MethodLogic(ABC):
    """The hardware half of a method. Only `move` must be written.

    Each function may be called many times, for real and in dry runs, so it keeps nothing in `self`.
    """

    # Fields by name, with their Amaranth shapes. `update` gives the first two kinds for each swarm,
    # and `per_iteration` the third for all. `Control.state` reads all but the private ones.
    swarm_state: Mapping[str, Any] = _NO_FIELDS  # a bit named `scatter` restarts the swarm
    private_state: Mapping[str, Any] = _NO_FIELDS
    iteration_state: Mapping[str, Any] = _NO_FIELDS

    # For the estimate: its integer logic, less RAMs, in each part, in each group, and once.
    part_area = group_area = shared_area = Size()

    def __init__(self, machine: Machine) -> None:
        self.machine, self.search, self.method = machine, machine.search, machine.search.method

    @abstractmethod
    def move(self, t: Terms) -> Move:
        """The floating-point arithmetic of one coordinate, in the model's order of operations."""

    def control(self, c: Control) -> Mapping[str, Source]:
        """The inputs of `move` that a part does not supply itself, by name."""
        return {}

    def update(self, swarm: SwarmUpdate) -> Mapping[str, Timed]:
        """Every field of `swarm_state` and `private_state`, for the swarm's next move."""
        return {}

    def per_iteration(
        self, m: Module, iteration: Value, iterations: Value, changes: Value
    ) -> Mapping[str, Value]:
        """Every field of `iteration_state`, for the move after `iteration` of `iterations`.

        `changes` pulses a clock before `iteration` does. The fields are read when the first scores
        of that iteration are in. Only a `synchronous` method can have any.
        """
        return {}

    def exchange(self) -> Exchange | None:
        """A new circuit that runs between iterations. Only a `synchronous` method can have one."""
        return None

    @cached_property
    def graph(self) -> Graph:
        return move_graph(self.machine, self.move)

    @cached_property
    def state_channel(self) -> stream.Signature:
        return swarm_states(self.machine, {**self.swarm_state, **self.iteration_state})
