"""An evaluator for long loops: several copies of them between one prologue and one epilogue."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value

from spso.hdl.evaluators.data import DataSpace, DataWords
from spso.hdl.evaluators.interface import Evaluator, Feed, Timing
from spso.hdl.evaluators.pipeline.evaluator import SCORE_SIZE, give_scores
from spso.hdl.evaluators.pipeline.pipeline import Outputs, Pipeline, planned
from spso.hdl.evaluators.pipeline.sections import sections
from spso.hdl.evaluators.pipeline.sources import Inlet
from spso.hdl.evaluators.pipeline.timeline import Admission, Position
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import following, forward_writes, registered
from spso.hdl.primitives.ports import WritePort, write_port
from spso.hdl.primitives.ram import Ram, ram_size
from spso.hdl.primitives.size import Size
from spso.spec.graph import Graph, Rows, kind
from spso.spec.integers import ceiling, index_width

_HOPS = 2  # These registers lie between two sections, which may be far apart on the chip.


class Replication(NamedTuple):
    """How the loops are built."""

    copies: int
    pace: int  # It divides the feed's.
    batches: int  # A batch is admitted only when the one this many before it has given its scores.


class _Stream(NamedTuple):
    """Words for one lane after another."""

    valid: Value
    words: Mapping[str, Value]


class ReplicatedEvaluator(Evaluator):
    """Deals batches out to the copies of the loops in turn.

    The prologue and the epilogue go at the feed's pace, and so can share their operators far more
    than the loops do. Between the sections, each value waits in a RAM with a word for each lane.
    Each copy takes writes of data a clock after the one before it. After a reset, the first batch
    goes to the first copy.
    """

    def __init__(
        self, graph: Graph, feed: Feed, data_words: DataWords, replication: Replication
    ) -> None:
        self._MustUse__silence = True  # Planning builds evaluators only to ask about them.
        super().__init__(feed, graph.layout.size)
        self._graph, self._data_words, self.replication = graph, data_words, replication
        graphs, inner = sections(graph), replace(feed, variables=1, lead=0, transit=0)
        assert graphs and feed.pace % replication.pace == 0
        self._prologue = planned(graphs.prologue, feed)
        self._loops = planned(graphs.loops, replace(inner, pace=replication.pace))
        self._epilogue = planned(graphs.epilogue, inner)

    def timing(self, rows: Mapping[str, int]) -> Timing:
        interval = self._prologue.timing(rows).interval
        if not self._dedicated:
            interval = max(interval, self._loops.shape.interval(rows, self.replication.copies))
        return Timing(interval, self._latency(rows))

    @property
    def size(self) -> Size:
        copies, shape = self.replication.copies, self._loops.shape
        given, results = (_width(each.shape.graph) for each in (self._prologue, self._loops))
        address = index_width(self.feed.lanes) + 4
        writer = Size(luts=1.5 * address, ffs=address)
        data = Size(ffs=33 + index_width(self._graph.layout.size)) * bool(self._graph.fields)
        copy = self._loops.size + writer + data + Size(luts=0.7 * results, ffs=given + results)
        copy = sum((self._buffer_size(self._loops, each) for each in self._loops.inlets), copy)
        once = self._prologue.size + self._epilogue.size + SCORE_SIZE * len(self._graph.outputs)
        once += writer * 3 + Size(ffs=2 * given + results) + Admission.size(shape)
        buffers = (self._buffer_size(self._epilogue, each) for each in self._epilogue.inlets)
        return sum(buffers, once + copy * copies)

    def elaborate(self, platform: Any) -> Module:
        m, copies, lanes = Module(), self.replication.copies, self.feed.lanes
        m.submodules.prologue = prologue = Module()
        data = self._data_space(prologue, self.data)
        prepared = self._prologue.build(prologue, self.admit, data, self.point.x)
        ready = prepared.ready
        if not self._dedicated:
            ready &= Admission(m, self._loops.shape, data.lengths).ready(self.admit, copies)
        m.d.comb += self.ready.eq(ready)

        given, taker = _hop(m, _stream(prepared)), Signal(range(copies))
        with m.If(delayed(m, prepared.at.due & (prepared.at.lane == lanes - 1), 1, reset=True)):
            m.d.sync += taker.eq(following(taker, copies))
        results, port = [], self.data
        for index in range(copies):
            m.submodules[f"loops{index}"] = copy = Module()
            # Writes pass from copy to copy. If all took them together, synthesis would merge their
            # data registers and the operators' registers behind those, across the whole chip.
            port = self._passed_on(copy, port)
            dealt = given._replace(valid=given.valid & (taker == index))
            results.append(self._copy(copy, dealt, port))
        merged = {
            name: reduce(or_, (Mux(each.valid, each.words[name], 0) for each in results))
            for name in results[0].words
        }
        found = _hop(m, _Stream(Cat(each.valid for each in results).any(), merged))

        m.submodules.epilogue = epilogue = Module()
        writers = [_Writer(epilogue, each, lanes) for each in (found, _hop(m, given))]
        first = found.valid & (writers[0].lane == 0)
        give_scores(m, self._section(epilogue, self._epilogue, first, self.data, writers), self)
        return m

    def _passed_on(self, m: Module, port: WritePort) -> WritePort:
        later: Any = write_port(self._graph.layout.size).create()
        forward_writes(m, port, later, 1)
        return later

    def _copy(self, m: Module, given: _Stream, port: WritePort) -> _Stream:
        """One copy of the loops. It starts when the slower prologue has given the last lane."""
        writer = _Writer(m, _hop(m, given), self.feed.lanes)
        last = writer.stream.valid & writer.last
        return _hop(m, _stream(self._section(m, self._loops, last, port, [writer])))

    def _section(
        self, m: Module, pipeline: Pipeline, start: Value, port: WritePort, writers: list[_Writer]
    ) -> Outputs:
        """A pipeline that admits a batch on the clock after `start`, and its inlets' buffers."""

        def read(inlet: Inlet, at: Position) -> Value:
            writer = next(each for each in writers if inlet.name in each.stream.words)
            word, bits = writer.stream.words[inlet.name], self._bank_bits(pipeline, inlet)
            written, reading = Signal(bits, init=min(bits, 1)), Signal(bits)
            m.d.sync += written.eq(written + (writer.stream.valid & writer.last))
            m.d.sync += reading.eq(reading + at.begins)
            words = 1 << len(at.lane) + bits
            ram = Ram(m, f"inlet{inlet.step}", len(word), words, self.feed.depth)
            ram.write(writer.stream.valid, Cat(writer.lane, written), word)
            return ram.read(Cat(at.lane, reading))

        admit = delayed(m, start, 1, reset=True)
        return pipeline.build(m, admit, self._data_space(m, port), read=read)

    def _data_space(self, m: Module, port: WritePort) -> DataSpace:
        return DataSpace(m, port, self._graph, self._data_words, self.feed.depth)

    @property
    def _handing_on(self) -> int:
        """From the prologue's first result until a copy admits the batch."""
        return (self.feed.lanes - 1) * self.feed.pace + _HOPS + 1

    def _latency(self, rows: Mapping[str, int]) -> int:
        pipelines = self._prologue, self._loops, self._epilogue
        return sum(each.timing(rows).latency for each in pipelines) + self._handing_on + _HOPS + 2

    @cached_property
    def _dedicated(self) -> bool:
        """Whether each batch in flight has its own copy, which is free when its scores are out."""
        return self.replication.batches <= self.replication.copies and all(
            self._latency(rows) >= self._loops.timing(rows).interval for rows in self._extremes()
        )

    def _extremes(self) -> Iterator[dict[str, int]]:
        """The run-time lengths at their shortest, and then each in turn at its longest."""
        yield (shortest := dict.fromkeys(self._graph.layout.lengths, 1))
        yield from (shortest | {name: self._graph.capacity(Rows(name))} for name in shortest)

    def _bank_bits(self, pipeline: Pipeline, inlet: Inlet) -> int:
        """An inlet's buffer has a bank for each batch that can be in it at once."""
        copies, _, batches = self.replication
        shortest, times = next(self._extremes()), pipeline.timetable
        spacing = self.timing(shortest).interval
        if pipeline is self._loops:
            banks = inlet.banks(times, self._handing_on, copies * spacing)
            return index_width(min(banks, ceiling(batches, copies)))
        if inlet.name in self._loops.shape.graph.outputs:
            return index_width(min(inlet.banks(times, 1, spacing), batches))
        # The value goes round the loops, and each of those may last as long as `copies` batches.
        waiting = self._handing_on + self._loops.timing(shortest).latency + _HOPS + 1
        banks = inlet.banks(times, waiting, spacing) + copies * len(self._loops.shape.loops)
        return index_width(min(banks, batches))

    def _buffer_size(self, pipeline: Pipeline, inlet: Inlet) -> Size:
        bits = self._bank_bits(pipeline, inlet)
        width = pipeline.timetable.flow.steps[inlet.step].width
        words = 1 << index_width(self.feed.lanes) + bits
        return ram_size(width, words, depth=self.feed.depth) + Size(luts=2, ffs=2) * bits


class _Writer:
    """Counts the lanes of a stream."""

    def __init__(self, m: Module, stream: _Stream, lanes: int) -> None:
        self.stream, self.lane = stream, Signal(range(lanes))
        self.last = self.lane == lanes - 1
        with m.If(stream.valid):
            m.d.sync += self.lane.eq(following(self.lane, lanes))


def _stream(outputs: Outputs) -> _Stream:
    return _Stream(outputs.at.due, outputs.words)


def _hop(m: Module, stream: _Stream) -> _Stream:
    """The stream a clock later."""
    words = {name: registered(m, word) for name, word in stream.words.items()}
    return _Stream(delayed(m, stream.valid, 1, reset=True), words)


def _width(graph: Graph) -> int:
    return sum(kind(graph.nodes[index]).value for index in graph.outputs.values())
