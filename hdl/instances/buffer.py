"""The second copy of the data, which can be written while the engines run on theirs."""

from collections.abc import Mapping
from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.instances.walker import Walker
from spso.hdl.primitives.banks import BankedRam, banked_size, pipelined_latency
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.ports import WritePort, write_port
from spso.hdl.primitives.ram import ram_size
from spso.hdl.primitives.size import Size
from spso.spec.graph import Graph, Rows
from spso.spec.machine import Depth, Machine
from spso.spec.settings import Settings

# Clocks for a word to reach the farthest table of an evaluator, and for that to be ready to use it.
_SETTLING = 8


class DataBuffer(wiring.Component):
    """Holds what is `written`, and from each `start` sends the rows in use to `copy`.

    Nothing may be written while it is `reading`, and no batch launched while it is `loading`. That
    is mostly over before the engine has seeded its generators.
    """

    written: WritePort
    start: Signal
    stop: Signal
    reading: Signal
    loading: Signal
    copy: WritePort

    def __init__(self, machine: Machine, defaults: Settings) -> None:
        graph = machine.search.graph
        assert graph
        self._graph, self._depth, self._defaults = graph, machine.depth, defaults
        self.lengths = {
            name: Signal(graph.capacity(Rows(name)).bit_length(), init=rows, reset_less=True)
            for name, rows in defaults.rows(graph).items()
        }
        super().__init__(
            {
                "written": In(write_port(graph.layout.size)),
                "start": In(1),
                "stop": In(1),
                "reading": Out(1),
                "loading": Out(1),
                "copy": Out(write_port(graph.layout.size)),
            }
        )

    @staticmethod
    def clocks(graph: Graph, depth: Depth, rows: Mapping[str, int]) -> int:
        """From `start` to the first clock without `loading`."""
        return Walker.clocks(graph, rows) + _latency(graph, depth) + _SETTLING + 2

    @staticmethod
    def size(graph: Graph, depth: Depth) -> Size:
        words = _words(graph)
        ram = banked_size(32, words, depth, _latency(graph, depth))
        if depth == Depth.SHALLOW:
            ram = ram_size(32, words, depth=depth)
        return ram + Walker.size(graph) + Size(luts=15, ffs=40) * (1 + len(graph.layout.lengths))

    def elaborate(self, platform: Any) -> Module:
        m, graph, written = Module(), self._graph, self.written
        words, latency = _words(graph), _latency(graph, self._depth)
        image = [0] * graph.layout.size
        for address, column in self._defaults.data_words(graph).items():
            image[address : address + len(column)] = column
        ram = BankedRam(m, "data", 32, words, self._depth, image[:words])
        ram.write(written.en & (written.addr < words), written.addr, written.data)

        m.submodules.walker = walker = Walker(graph, self.lengths)
        m.d.comb += [
            walker.start.eq(self.start),
            walker.stop.eq(self.stop),
            walker.step.eq(1),
            self.reading.eq(walker.busy),
            self.copy.en.eq(delayed(m, walker.valid, latency, reset=True)),
            self.copy.addr.eq(delayed(m, walker.address, latency)),
        ]
        word = ram.read(walker.address, latency)
        for name, length in self.lengths.items():
            address = graph.layout.lengths[name]
            with m.If(written.en & (written.addr == address)):
                m.d.sync += length.eq(written.data)
            word = Mux(delayed(m, walker.address == address, latency), length, word)
        m.d.comb += self.copy.data.eq(word)

        linger = latency + _SETTLING
        left = Signal(range(linger + 1))
        m.d.sync += left.eq(Mux(walker.busy, linger, left - left.any()))
        m.d.sync += self.loading.eq(walker.busy | left.any())
        return m


def _words(graph: Graph) -> int:
    """The lengths come last in the data space, and are kept in registers."""
    return graph.layout.size - len(graph.layout.lengths)


def _latency(graph: Graph, depth: Depth) -> int:
    return pipelined_latency(_words(graph), depth)
