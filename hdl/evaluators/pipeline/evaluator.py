"""The fastest evaluator: an operator for each node, and an element of a vector on each clock."""

from collections.abc import Mapping
from typing import Any

from amaranth import Module

from spso.hdl.evaluators.data import DataSpace, DataWords
from spso.hdl.evaluators.interface import Evaluator, Feed, Timing
from spso.hdl.evaluators.pipeline.epochs import Epochs
from spso.hdl.evaluators.pipeline.pipeline import Outputs, fewest_lanes, planned
from spso.hdl.evaluators.scores import canonical
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.size import Size
from spso.spec.graph import Apply, Graph, Lookup, Reduce, Scan
from spso.spec.machine import Depth

MOST_OPERATIONS = 1000  # This is several times what the largest supported chip holds.
MOST_LANES = 1 << 16
SCORE_SIZE = Size(luts=12, ffs=32)


class PipelineEvaluator(Evaluator):
    """The whole graph as one `Pipeline`.

    Data is written with no batch in flight, at least four clocks before the next, and one more for
    each further run-time length.
    """

    def __init__(self, graph: Graph, feed: Feed, data_words: DataWords) -> None:
        self._MustUse__silence = True  # Planning builds evaluators only to ask about them.
        self._graph, self._data_words, self._pipeline = graph, data_words, planned(graph, feed)
        super().__init__(feed, graph.layout.size)

    @staticmethod
    def obstacle(graph: Graph) -> str | None:
        """Why there can be no pipeline for this graph, if there cannot."""
        count = sum(isinstance(node, Apply | Reduce | Scan | Lookup) for node in graph.nodes)
        if count <= MOST_OPERATIONS:  # Some nodes are built more than once.
            nodes = (graph.nodes[index] for index, _ in Epochs(graph).work)
            count = sum(isinstance(node, Apply | Reduce | Scan | Lookup) for node in nodes)
        if count <= MOST_OPERATIONS:
            return None
        return f"it has {count:,} operations, and a pipeline takes at most {MOST_OPERATIONS:,}"

    @staticmethod
    def lanes(graph: Graph, depth: Depth, pace: int, points: int = 0) -> range:
        """Enough for loops to share operators, or just the `points` at hand if those will do."""
        needed, ample = (fewest_lanes(graph, depth, pace, sharing=each) for each in (False, True))
        return range(points if needed <= points < ample else ample, MOST_LANES + 1)

    def timing(self, rows: Mapping[str, int]) -> Timing:
        interval, latency = self._pipeline.timing(rows)
        return Timing(interval, latency + 1)

    @property
    def size(self) -> Size:
        return self._pipeline.size + SCORE_SIZE * len(self._graph.outputs)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        data = DataSpace(m, self.data, self._graph, self._data_words, self.feed.depth)
        outputs = self._pipeline.build(m, self.admit, data, self.point.x)
        give_scores(m, outputs, self)
        m.d.comb += self.ready.eq(outputs.ready)
        return m


def give_scores(m: Module, outputs: Outputs, evaluator: Evaluator) -> None:
    """A pipeline's outputs are the evaluator's scores a clock later."""
    for name, word in outputs.words.items():
        m.d.comb += getattr(evaluator.score, name).eq(registered(m, canonical(word)))
    m.d.sync += evaluator.score.valid.eq(outputs.at.due)
