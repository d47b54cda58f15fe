"""The fastest evaluator: an operator for each node, and an element of a vector on each clock."""

from collections.abc import Mapping
from functools import lru_cache
from math import ceil
from typing import Any

from amaranth import Module

from spso.hdl.dataflow.circuit import Circuit
from spso.hdl.dataflow.plan import CircuitPlan, plan
from spso.hdl.dataflow.recurrences import shortest_period
from spso.hdl.evaluators.data import DataSpace, DataWords
from spso.hdl.evaluators.interface import Evaluator, Feed, Timing
from spso.hdl.evaluators.pipeline.epochs import Epochs
from spso.hdl.evaluators.pipeline.sources import Wiring
from spso.hdl.evaluators.pipeline.streams import Streams
from spso.hdl.evaluators.pipeline.timeline import BatchTimeline, Sweep, timeline_size
from spso.hdl.evaluators.scores import canonical
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.size import Size
from spso.spec.graph import Apply, Graph, Lookup, Reduce, Scan
from spso.spec.machine import Depth

MOST_OPERATIONS = 1000  # several times what the largest supported chip holds
MOST_LANES = 1 << 16


class PipelineEvaluator(Evaluator):
    """Takes a batch in the time of the graph's longest loop, lanes innermost.

    At a pace above 1, up to that many nodes share an operator, and batches in flight together must
    be admitted a multiple of the pace apart. Data is written with no batch in flight, at least
    four clocks before the next, and one more for each further run-time length.
    """

    def __init__(self, graph: Graph, feed: Feed, data_words: DataWords) -> None:
        self._MustUse__silence = True  # planning builds evaluators only to ask about them
        if feed.lanes < (fewest := _fewest_lanes(graph, feed.depth, feed.pace, sharing=False)):
            raise ValueError(f"the pipeline needs {fewest} lanes or more, not {feed.lanes}")
        super().__init__(feed, graph.layout.size)
        self._graph, self._data_words = graph, data_words
        self._streams, self._plan = _planned(graph, feed)
        times = self._plan.timetable
        self._scores = Sweep(len(self._streams.rhythm.loops), times.start(self._streams.result))
        self._sweeps = [sweep for each in self._streams.sources for sweep in each.sweeps(times)]
        self._sweeps.append(self._scores)

    @staticmethod
    def obstacle(graph: Graph) -> str | None:
        """Why there can be no pipeline for this graph, if there cannot."""
        count = sum(isinstance(node, Apply | Reduce | Scan | Lookup) for node in graph.nodes)
        if count <= MOST_OPERATIONS:  # some are built more than once
            nodes = (graph.nodes[index] for index, _ in Epochs(graph).work)
            count = sum(isinstance(node, Apply | Reduce | Scan | Lookup) for node in nodes)
        if count <= MOST_OPERATIONS:
            return None
        return f"it has {count:,} operations, and a pipeline takes at most {MOST_OPERATIONS:,}"

    @staticmethod
    def lanes(graph: Graph, depth: Depth, pace: int) -> range:
        """A row of lanes has to last as long as the longest way round a loop."""
        return range(_fewest_lanes(graph, depth, pace, sharing=True), MOST_LANES + 1)

    def timing(self, rows: Mapping[str, int]) -> Timing:
        return self._streams.rhythm.timing(self._scores.cycle + 1, rows)

    @property
    def size(self) -> Size:
        sources = (source.size(self._plan.timetable) for source in self._streams.sources)
        scores = Size(luts=12, ffs=32) * len(self._graph.outputs)
        control = timeline_size(self._streams.rhythm, self._sweeps)
        return sum(sources, self._plan.size + scores + control)

    def elaborate(self, platform: Any) -> Module:
        m, graph, streams = Module(), self._graph, self._streams
        data = DataSpace(m, self.data, graph, self._data_words, self.feed.depth)
        circuit = Circuit(m, self._plan, self.admit)
        timeline = BatchTimeline(
            m, streams.rhythm, self._sweeps, self.admit, circuit.phases, data.lengths
        )
        wiring = Wiring(m, self.point.x, data, circuit, timeline.positions)
        for reader in circuit.readers:
            data.serve(reader)
        for source in streams.sources:
            m.d.comb += circuit.source(source.step).eq(source.build(self._plan.timetable, wiring))
        for name, word in zip(graph.outputs, circuit.operands(streams.result), strict=True):
            m.d.comb += getattr(self.score, name).eq(registered(m, canonical(word)))
        m.d.sync += self.score.valid.eq(timeline.positions[self._scores].due)
        m.d.comb += self.ready.eq(timeline.ready)
        return m


@lru_cache(maxsize=256)
def _fewest_lanes(graph: Graph, depth: Depth, pace: int, *, sharing: bool) -> int:
    flow = Streams(graph, Feed(variables=1, lanes=1, pace=pace, lead=0, depth=depth)).flow
    return ceil(shortest_period(flow, sharing=sharing) / pace)


@lru_cache(maxsize=64)
def _planned(graph: Graph, feed: Feed) -> tuple[Streams, CircuitPlan]:
    streams = Streams(graph, feed)
    return streams, plan(streams.flow)
