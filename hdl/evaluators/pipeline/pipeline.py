"""A graph as scheduled operators, with the counters and memories that feed them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from math import ceil
from typing import NamedTuple

from amaranth import Module, Value

from spso.hdl.dataflow.circuit import Circuit
from spso.hdl.dataflow.flow import Flow
from spso.hdl.dataflow.plan import plan
from spso.hdl.dataflow.recurrences import shortest_period
from spso.hdl.dataflow.units import fully_shared_size
from spso.hdl.evaluators.data import DataSpace
from spso.hdl.evaluators.interface import Feed, Timing
from spso.hdl.evaluators.pipeline.sources import Inlet, Wiring
from spso.hdl.evaluators.pipeline.streams import Streams
from spso.hdl.evaluators.pipeline.timeline import (
    Admission,
    BatchTimeline,
    Position,
    Sweep,
    timeline_size,
)
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.size import Size
from spso.spec.graph import Graph
from spso.spec.machine import Depth


class Outputs(NamedTuple):
    """A pipeline's results for one lane after another, and its readiness for the next batch."""

    ready: Value
    at: Position
    words: dict[str, Value]


class Pipeline:
    """Takes a batch in the time of the graph's longest loop, lanes innermost.

    A vector `Input` is the point, which arrives as the feed says. A scalar one is read from outside
    at each of the `inlets`. At a pace above 1, up to that many nodes share an operator, and batches
    in flight together must be admitted a multiple of the pace apart.
    """

    def __init__(self, graph: Graph, feed: Feed) -> None:
        if feed.lanes < (fewest := fewest_lanes(graph, feed.depth, feed.pace, sharing=False)):
            raise ValueError(f"the pipeline needs {fewest} lanes or more, not {feed.lanes}")
        # The timetable's cycle 0 is the one on which `admit` has arrived.
        arrived = replace(feed, lead=feed.lead - feed.transit, transit=0)
        self._transit = feed.transit
        self._streams = streams = Streams(graph, arrived)
        self._plan, self.shape = plan(streams.flow), streams.shape
        self.timetable = times = self._plan.timetable
        self.inlets = [source for source in streams.sources if isinstance(source, Inlet)]
        self._results = Sweep(len(self.shape.loops), times.start(streams.result))
        self._sweeps = [sweep for source in streams.sources for sweep in source.sweeps(times)]
        self._sweeps.append(self._results)

    def timing(self, rows: Mapping[str, int]) -> Timing:
        return self.shape.timing(self._transit + self._results.cycle, rows)

    @cached_property
    def size(self) -> Size:
        sources = (source.size(self.timetable) for source in self._streams.sources)
        return sum(sources, self._plan.size + timeline_size(self.shape, self._sweeps))

    def build(
        self,
        m: Module,
        admit: Value,
        data: DataSpace,
        x: Value | None = None,
        read: Callable[[Inlet, Position], Value] | None = None,
    ) -> Outputs:
        """Builds it in `m`, with the point `x`, or with a way to `read` its inlets."""
        arrived = delayed(m, admit, self._transit, reset=True)
        circuit = Circuit(m, self._plan, arrived)
        admission = Admission(m, self.shape, data.lengths)
        ready = admission.ready(admit)
        timeline = BatchTimeline(m, self.shape, self._sweeps, arrived, circuit.phases, admission)
        wiring = Wiring(m, x, read, data, circuit, timeline.positions)
        for reader in circuit.readers:
            data.serve(reader)
        for source in self._streams.sources:
            m.d.comb += circuit.source(source.step).eq(source.build(self.timetable, wiring))
        words = zip(self.shape.graph.outputs, circuit.operands(self._streams.result), strict=True)
        return Outputs(ready, timeline.positions[self._results], dict(words))


@lru_cache(maxsize=256)
def planned(graph: Graph, feed: Feed) -> Pipeline:
    return Pipeline(graph, feed)


@lru_cache(maxsize=256)
def fewest_lanes(graph: Graph, depth: Depth, pace: int, *, sharing: bool) -> int:
    """A row of lanes has to last as long as the longest way round a loop.

    With fewer lanes than `sharing` asks for, some operations on that way cannot share operators.
    """
    return ceil(shortest_period(_flow(graph, depth, pace), sharing=sharing) / pace)


@lru_cache(maxsize=1024)
def least_size(graph: Graph, depth: Depth, pace: int, dsps_saved: int) -> Size:
    """No pipeline of the graph is smaller, with any number of lanes."""
    return fully_shared_size(replace(_flow(graph, depth, 1), interval=pace, dsps_saved=dsps_saved))


@lru_cache(maxsize=64)
def _flow(graph: Graph, depth: Depth, pace: int) -> Flow:
    return Streams(graph, Feed(variables=1, lanes=1, pace=pace, lead=0, depth=depth)).flow
