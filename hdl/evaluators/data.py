"""The run-time data and the tables of constants, as an evaluator holds them."""

from collections.abc import Mapping, Sequence

from amaranth import Module, Signal, Value

from spso.hdl.dataflow.lookup import FloatTable, TableReader
from spso.hdl.primitives.banks import BankedRam
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.ports import WritePort
from spso.hdl.primitives.ram import Ram
from spso.spec.graph import Constant, Data, Graph, Rows
from spso.spec.integers import index_width
from spso.spec.machine import Depth

DataWords = Mapping[int, Sequence[int]]  # the runs of words at power-up, by their first addresses


class DataSpace:
    """Registers and memories in `m` that follow the writes on an evaluator's data `port`."""

    def __init__(
        self, m: Module, port: WritePort, graph: Graph, words: DataWords, depth: Depth
    ) -> None:
        self._m, self._port, self._graph, self._words, self._depth = m, port, graph, words, depth
        self._memories = 0
        self.lengths = {
            name: self.register(address, graph.capacity(Rows(name)).bit_length())
            for name, address in graph.layout.lengths.items()
        }

    def register(self, address: int, width: int = 32) -> Signal:
        word = Signal(width, init=self._words[address][0], reset_less=True, name=f"data{address}")
        with self._m.If(self._port.en & (self._port.addr == address)):
            self._m.d.sync += word.eq(self._port.data)
        return word

    def read(self, table: FloatTable, row: Value) -> Value:
        """The word at `row` after the table's latency, from a copy of the table for this reader."""
        m, node, depth, port = self._m, self._graph.nodes[table.node], self._depth, self._port
        self._memories += 1
        name, memory = f"table{self._memories}", BankedRam if table.banked else Ram
        if isinstance(node, Constant):
            return memory(m, name, 32, table.words, depth, node.words).read(
                row, table.latency(depth)
            )
        assert isinstance(node, Data)
        address = self._graph.layout.columns[node.name, node.column]
        bits = index_width(self._graph.capacity(node.extent or 1))
        ram = memory(m, name, 32, table.words, depth, self._words[address][: table.words])
        write = port.en & (port.addr[bits:] == address >> bits), port.addr[:bits], port.data
        # The blocks of a banked table lie all over the chip.
        ram.write(*(delayed(m, part, int(table.banked)) for part in write))
        return ram.read(row, table.latency(depth))

    def serve(self, reader: TableReader) -> None:
        """Gives a look-up its table and the table's length."""
        extent = self._graph.nodes[reader.table.node].extent or 1
        length = self.lengths[extent.name] + extent.offset if isinstance(extent, Rows) else extent
        self._m.d.comb += reader.length.eq(length)
        self._m.d.comb += reader.word.eq(self.read(reader.table, reader.row))
