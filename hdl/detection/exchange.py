"""How swarms may pass coordinates of their bests to one another between iterations."""

from typing import Annotated

from amaranth import Signal
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.rank import key_width
from spso.hdl.primitives.channels import Channel, NewBest, RoundIndex, SwarmWord, channel
from spso.hdl.primitives.dry_run import TimedComponent
from spso.hdl.primitives.payload import Payload
from spso.spec.machine import Machine


class NewKey(Payload):
    """The key of a swarm's new `g`."""

    round: RoundIndex
    key: Annotated[Signal, key_width]


class Exchange(TimedComponent[int]):
    """Runs once after every iteration; its timing is the clocks from `start` to `done`.

    Each list has a channel for each group. What it writes to `replacements` comes back through
    `group_bests`. The last `swarms * variables` clocks before `done` are for those writes: one for
    each coordinate, swarm by swarm.
    """

    start: Signal
    done: Signal
    keys: list[Channel[NewKey]]
    words: list[Channel[SwarmWord]]
    group_bests: list[Channel[NewBest]]
    replacements: list[Channel[NewBest]]

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        super().__init__(
            {
                "start": In(1),
                "done": Out(1),
                "keys": In(channel(NewKey, machine)).array(machine.groups),
                "words": In(channel(SwarmWord, machine)).array(machine.groups),
                "group_bests": In(channel(NewBest, machine)).array(machine.groups),
                "replacements": Out(channel(NewBest, machine)).array(machine.groups),
            }
        )
