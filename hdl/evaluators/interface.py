"""What every evaluator looks like from outside."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.ports import Port, WritePort, write_port
from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth


@dataclass(frozen=True)
class Feed:
    """How points reach an evaluator.

    A batch is `lanes` points. Its coordinates come lanes innermost, one every `pace` clocks with no
    gap, the first `lead` clocks after the batch was admitted. Only `ready` may use `admit` during
    the first `transit` of those, in which it crosses the chip.
    """

    variables: int
    lanes: int
    pace: int
    lead: int
    depth: Depth
    dsps_saved: int = 0  # These two are the machine's.
    saves_brams: bool = False
    transit: int = 0


class Timing(NamedTuple):
    """An evaluator's cycles, counted from the one on which a batch is admitted."""

    interval: int  # until `ready` is high again; at least the time that its coordinates take
    latency: int  # until the first score; the others follow one every `pace` clocks


class PointPort(Port, Protocol):
    valid: Signal
    live: Signal
    x: Signal


class ScorePort(Port, Protocol):
    valid: Signal
    value: Signal
    violation: Signal


class Evaluator(wiring.Component):
    """Takes batches of points and returns a score for every lane, in order.

    Points come out of a deep pipeline that cannot stall, so flow control is by batch and ahead of
    it: a batch is admitted on a clock with `admit` high, which needs the register `ready`.
    A lane that is not `live` holds no point, and its score means nothing. A NaN score is canonical.
    A reset drops all work in flight and keeps the data.
    """

    admit: Signal
    ready: Signal
    point: PointPort
    score: ScorePort
    data: WritePort

    def __init__(
        self, feed: Feed, data_words: int, members: Mapping[str, wiring.Member] | None = None
    ) -> None:
        self.feed = feed
        point = wiring.Signature({"valid": Out(1), "live": Out(1), "x": Out(32)})
        score = wiring.Signature({"valid": Out(1), "value": Out(32), "violation": Out(32)})
        super().__init__(
            {
                "admit": In(1),
                "ready": Out(1, init=1),
                "point": In(point),
                "score": Out(score),
                "data": In(write_port(data_words)),
                **(members or {}),
            }
        )

    @abstractmethod
    def timing(self, rows: Mapping[str, int]) -> Timing:
        """The exact timing for these run-time lengths, whatever the values are."""

    @property
    @abstractmethod
    def size(self) -> Size: ...

    @abstractmethod
    def elaborate(self, platform: Any) -> Module: ...
