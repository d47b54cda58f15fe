"""The evaluator for an objective outside the core: the user's logic, a measurement, or the host."""

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from spso.hdl.evaluators.interface import Evaluator, Feed, Timing
from spso.hdl.evaluators.scores import canonical
from spso.hdl.primitives.attributes import UNCHECKED
from spso.hdl.primitives.logic import following
from spso.hdl.primitives.ports import OutsidePort, outside_objective
from spso.hdl.primitives.ram import ram_size
from spso.hdl.primitives.size import Size
from spso.spec.integers import index_width
from spso.spec.machine import Depth

_MOST_LANES = 32
_READ = 2  # clocks from an address to its word in a register
_ROUND_TRIP = _READ + 1  # until a prompt outside has answered


class ExternalEvaluator(Evaluator):
    """Collects a batch, sends its live points out one by one, and returns their values as scores.

    Both streams follow AXI4-Stream. A value is taken from the clock on which the last coordinate of
    its point is offered, at any latency. The next point does not wait for it.

    The outside is not reset between runs, so pulse `abandon` instead of resetting this. It drops
    the batch, finishes a half-sent point and discards the values still owed; then `ready` rises.
    """

    abandon: Signal
    outside: OutsidePort

    def __init__(self, feed: Feed, maximize: bool) -> None:
        self._MustUse__silence = True  # Planning builds evaluators only to ask about them.
        super().__init__(feed, 0, {"abandon": In(1), "outside": Out(outside_objective())})
        self._maximize = maximize
        self._words = max(feed.variables << index_width(feed.lanes), 2)

    @staticmethod
    def lanes(graph: None, depth: Depth, pace: int) -> range:
        return range(1, _MOST_LANES + 1)

    def timing(self, rows: Mapping[str, int]) -> Timing:
        """For an outside that never stalls, and answers on the clock after a last coordinate."""
        feed = self.feed
        coordinates = feed.variables * feed.lanes
        collected = feed.lead + (coordinates - 1) * feed.pace + 1
        answered = collected + coordinates + _ROUND_TRIP + 1
        latency = answered + _READ + 1
        return Timing(latency + (feed.lanes - 1) * feed.pace + 1, latency)

    @property
    def size(self) -> Size:
        control = Size(luts=110 + 2 * self.feed.lanes, ffs=63 + self.feed.lanes)
        return control + ram_size(32, self._words)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        feed, points, values = self.feed, self.outside.points, self.outside.values

        # A value replaces the first coordinate of a point that has already gone out.
        attrs = UNCHECKED  # Unlike a `Ram`, this has a reader that can stall.
        m.submodules.batch = batch = Memory(shape=32, depth=self._words, init=[], attrs=attrs)
        write, read = batch.write_port(), batch.read_port()
        lane, coordinate = Signal(range(feed.lanes)), Signal(range(feed.variables))
        last_lane, last_coordinate = lane == feed.lanes - 1, coordinate == feed.variables - 1
        next_lane = lane.eq(following(lane, feed.lanes))
        next_coordinate = coordinate.eq(following(coordinate, feed.variables))
        live = Signal(feed.lanes, reset_less=True)  # It rotates, so that bit 0 belongs to `lane`.
        answer = Signal(range(feed.lanes))  # This counts the live lanes only.
        pause = Signal(range(feed.pace))
        fetching, returning, dropped = Signal(), Signal(), Signal()

        # Dead lanes pass through these stages too, so that time does not depend on them.
        advance = ~points.valid | points.ready
        under_way = Signal(_ROUND_TRIP)
        fetched, fetched_last, half_sent = Signal(), Signal(reset_less=True), Signal()
        offer = fetched & (half_sent | ~(dropped | self.abandon))
        word = Signal(32, reset_less=True)
        m.d.comb += [read.en.eq(advance), points.payload.data.eq(word)]
        with m.If(advance):
            m.d.sync += [
                under_way.eq(Cat(fetching, under_way)),
                fetched.eq(fetching & live[0]),
                fetched_last.eq(last_coordinate),
                word.eq(read.data),
                points.valid.eq(offer),
                points.payload.last.eq(fetched_last),
            ]
            with m.If(offer):
                m.d.sync += half_sent.eq(~fetched_last)

        owed = Signal(range(feed.lanes + 1))
        taken = values.valid & values.ready
        m.d.sync += owed.eq(owed + (advance & offer & fetched_last) - taken)
        m.d.comb += [
            values.ready.eq(owed != 0),
            write.en.eq(taken),
            write.addr.eq(answer),
            write.data.eq(values.payload),
            read.addr.eq(Cat(lane, coordinate)),
        ]
        with m.If(taken):
            m.d.sync += answer.eq(answer + 1)

        due, score = Signal(_READ), Signal(32, reset_less=True)
        m.d.sync += [
            Cat(due, self.score.valid).eq(Cat(returning, due)),
            score.eq(canonical(word ^ self._maximize << 31)),
        ]
        m.d.comb += self.score.value.eq(score)

        with m.FSM():
            with m.State("idle"):
                m.d.sync += [lane.eq(0), coordinate.eq(0), answer.eq(0), pause.eq(0)]
                with m.If(self.admit & ~self.abandon):
                    m.d.sync += self.ready.eq(0)
                    m.next = "collect"
            with m.State("collect"):
                m.d.comb += [
                    write.en.eq(self.point.valid),
                    write.addr.eq(Cat(lane, coordinate)),
                    write.data.eq(self.point.x),
                ]
                with m.If(self.point.valid):
                    m.d.sync += [next_lane, live.eq(Cat(live[1:], self.point.live))]
                    with m.If(last_lane):
                        m.d.sync += next_coordinate
                        with m.If(last_coordinate):
                            m.d.sync += fetching.eq(1)
                            m.next = "exchange"
                with m.If(self.abandon):
                    m.d.sync += fetching.eq(0)
                    m.next = "finish"
            with m.State("exchange"):
                with m.If(fetching & advance):
                    m.d.sync += next_coordinate
                    with m.If(last_coordinate):
                        m.d.sync += [next_lane, live.eq(live.rotate_right(1))]
                        m.d.sync += fetching.eq(~(last_lane | dropped))
                with m.If(self.abandon):
                    m.d.sync += dropped.eq(1)
                with m.If(~fetching & (under_way == 0) & (owed == 0)):
                    m.d.sync += answer.eq(0)
                    with m.If(dropped | self.abandon):
                        m.next = "finish"
                    with m.Else():
                        m.next = "return"
            with m.State("return"):
                m.d.comb += [read.addr.eq(answer), returning.eq(pause == 0)]
                m.d.sync += pause.eq(following(pause, feed.pace))
                with m.If(returning):
                    m.d.sync += [next_lane, live.eq(live.rotate_right(1))]
                    m.d.sync += answer.eq(answer + live[0])
                with m.If(returning & last_lane | self.abandon):
                    m.next = "finish"
            with m.State("finish"):
                with m.If(due == 0):
                    m.d.sync += [self.ready.eq(1), dropped.eq(0)]
                    m.next = "idle"
        with m.If(self.abandon):
            m.d.sync += [due.eq(0), self.score.valid.eq(0)]
        return m
