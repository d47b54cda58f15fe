"""The evaluator that takes any graph: one operator of each kind, run by a program in RAM."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spso.hdl.dataflow.lookup import TableReader
from spso.hdl.evaluators.compact.program import compiled
from spso.hdl.evaluators.compact.sequencer import ProgramSequencer, sequencer_size
from spso.hdl.evaluators.compact.units import ports_of, units
from spso.hdl.evaluators.data import DataSpace, DataWords
from spso.hdl.evaluators.interface import Evaluator, Feed, Timing
from spso.hdl.evaluators.scores import canonical
from spso.hdl.primitives.banks import BankedRam, banked_size
from spso.hdl.primitives.delay import delay_size, delayed
from spso.hdl.primitives.logic import following
from spso.hdl.primitives.size import Size
from spso.spec.graph import Graph, Input
from spso.spec.integers import index_width
from spso.spec.machine import Depth
from spso.spec.operations import Op

# The most lanes, and the words that their registers may take: at the shallowest depth, and above.
_SMALL, _LARGE = (16, 512), (64, 4096)
_START = 2  # clocks from a batch's last coordinate to the first fetch


class CompactEvaluator(Evaluator):
    """Applies each instruction to all lanes in turn, which hides the operators' latency.

    One memory holds the data, the constants and every lane's registers, with a copy for each
    operand. Its one write port takes a batch's coordinates first and the results after them. The
    next batch is admitted so that it arrives just as the last result has been written.
    """

    def __init__(self, graph: Graph, feed: Feed, data_words: DataWords) -> None:
        self._MustUse__silence = True  # Planning builds evaluators only to ask about them.
        super().__init__(feed, graph.layout.size)
        self._graph, self._data_words = graph, data_words
        self.program = compiled(graph, feed.variables, feed.lanes, feed.depth)
        # Even the shortest program must not let a batch in before the last one's time is up.
        self._linger = max(feed.pace - feed.lead - _START - 1, 0)

    @staticmethod
    def lanes(graph: Graph, depth: Depth, pace: int) -> range:
        most, words = _SMALL if depth == Depth.SHALLOW else _LARGE
        inputs = (graph.capacity(n.extent or 1) for n in graph.nodes if isinstance(n, Input))
        program = compiled(graph, max(inputs, default=1), most, depth)
        if program.shared <= words // 2:  # The data and the constants can fit in too.
            words -= program.shared
        return range(1, min(max(words // program.frame.size, 1), most) + 1)

    def timing(self, rows: Mapping[str, int]) -> Timing:
        feed, stages = self.feed, self.program.stages
        last_coordinate = feed.lead + (feed.variables * feed.lanes - 1) * feed.pace
        emit = last_coordinate + _START + self.program.cycles(rows)
        *_, early = self._release()
        return Timing(emit - early + self._linger + 1, emit + 2 * (stages.read + stages.cut))

    @property
    def size(self) -> Size:
        program, depth, (read, cut) = self.program, self.feed.depth, self.program.stages
        operators, outputs = program.units.values(), len(program.code.outputs)
        address, code = index_width(program.words), program.controls.emit.bit_length()
        size = sum((unit.size for unit in operators), sequencer_size(program, self.feed.pace))
        for width in self._port_widths().values():
            size += banked_size(width, program.words, depth, read)
        size += banked_size(program.layout.size, len(program.instructions), depth, read)
        for earlier, later in pairwise([cut, *self._arrivals()]):
            size += delay_size(code, later - earlier, reset=True, depth=depth)
            size += delay_size(address, later - earlier, depth=depth) + Size(luts=0.7 * address)
        write = 33 + address
        collecting = Size(luts=3 * address + 15, ffs=address + self.feed.lanes.bit_length() + 2)
        results = Size(luts=sum(0.65 * len(unit.result) + 2 for unit in operators))
        writing = Size(luts=write * (1 + bool(self._graph.fields)))
        stages = Size(ffs=2 * write + address + len(operators) + 32 * outputs) * cut
        return size + collecting + results + writing + stages + Size(luts=12) * outputs

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        program, feed, cut = self.program, self.feed, self.program.stages.cut
        image = [0] * program.shared
        for address, words in self._data_words.items():
            image[address : address + len(words)] = words
        for address, word in program.code.constants.items():
            image[address] = word

        space = DataSpace(m, self.data, self._graph, self._data_words, feed.depth)
        m.submodules.sequencer = sequencer = ProgramSequencer(
            program, space.lengths, feed.pace, feed.depth
        )
        coordinate_address, last_coordinate = self._collect(m)
        m.d.sync += sequencer.start.eq(last_coordinate)
        counter, age, _ = self._release()
        released = sequencer.running & (sequencer.counter == counter) & (sequencer.age == age)
        with m.If(delayed(m, released, self._linger, reset=True, depth=feed.depth)):
            m.d.sync += self.ready.eq(1)
        with m.If(self.admit):
            m.d.sync += self.ready.eq(0)

        copies, operands = [], {}
        for port, width in self._port_widths().items():
            copies.append(BankedRam(m, f"operand_{port}", width, program.words, feed.depth, image))
            operands[port] = copies[-1].read(sequencer.sources[port], program.stages.read)

        valid, address, word = self._execute(m, sequencer, operands, space)
        address = Mux(self.point.valid, coordinate_address, address)
        word = Mux(self.point.valid, self.point.x, word)
        valid |= self.point.valid
        if size := self._graph.layout.size:  # Data wins over a batch that a stop left running.
            address = Mux(self.data.en, self.data.addr, address)
            word = Mux(self.data.en, self.data.data, word)
            valid = Mux(self.data.en, self.data.addr < size, valid)
        write = [delayed(m, part, cut) for part in (valid, address, word)]
        for copy in copies:
            copy.write(*write)

        emitting = sequencer.code == program.controls.emit
        m.d.comb += self.score.valid.eq(delayed(m, emitting, program.stages.read + cut, reset=True))
        outputs = (self.score.value, self.score.violation)[: len(program.code.outputs)]
        for port, output in enumerate(outputs):
            m.d.comb += output.eq(delayed(m, canonical(operands[port]), cut))
        return m

    def _collect(self, m: Module) -> tuple[Value, Value]:
        """Where the coordinate at the input belongs, and whether it completes its batch."""
        program, feed = self.program, self.feed
        back = (feed.lanes - 1) * program.frame.size
        address = Signal(range(program.words), init=program.shared)
        lane = Signal(range(feed.lanes))
        last = address == program.shared + back + feed.variables - 1
        statement = Mux(lane == feed.lanes - 1, 1 - back, program.frame.size)
        with m.If(self.point.valid):
            m.d.sync += lane.eq(following(lane, feed.lanes))
            m.d.sync += address.eq(Mux(last, program.shared, address + statement))
        return address, self.point.valid & last

    def _execute(
        self,
        m: Module,
        sequencer: ProgramSequencer,
        operands: Mapping[int, Value],
        space: DataSpace,
    ) -> tuple[Value, Value, Value]:
        """Every operator works on every clock. Returns the write of the one result that is due."""
        program, depth, (read, cut) = self.program, self.feed.depth, self.program.stages
        subtract = delayed(m, sequencer.subtract, read)
        operators = units(program.code, depth)  # The program's own are shared between evaluators.
        for op, unit in operators.items():
            m.submodules[str(op)] = unit
            if isinstance(unit, TableReader):
                space.serve(unit)
            values = [operands[port] for port in ports_of(op)]
            if op == Op.ADD:
                values[1] = Cat(values[1][:31], values[1][31] ^ subtract)
            m.d.comb += [sink.eq(value) for sink, value in zip(unit.operands, values, strict=True)]

        # The code and the destination travel beside the operators, the code a decoder ahead.
        code, destination = sequencer.code, delayed(m, sequencer.result, cut)
        valid, address, word = Const(0), Const(0), Const(0)
        for earlier, later in pairwise([cut, *self._arrivals()]):
            code = delayed(m, code, later - earlier, reset=True, depth=depth)
            destination = delayed(m, destination, later - earlier, depth=depth)
            any_due = Const(0)
            for number, unit in enumerate(operators.values(), 1):
                if read + unit.latency == later:
                    due = delayed(m, code == number, cut, reset=True)
                    word |= Mux(due, unit.result, 0)
                    any_due |= due
            valid |= any_due
            address |= Mux(any_due, destination, 0)
        return delayed(m, valid, cut, reset=True), delayed(m, address, cut), delayed(m, word, cut)

    def _arrivals(self) -> list[int]:
        """The distinct times from an instruction's addresses to its result."""
        program = self.program
        return sorted({program.stages.read + unit.latency for unit in program.units.values()})

    def _port_widths(self) -> dict[int, int]:
        ports = {port for op in self.program.units for port in ports_of(op)}
        ports |= set(range(len(self.program.code.outputs)))
        return {port: 1 if port == 2 else 32 for port in sorted(ports)}

    def _release(self) -> tuple[int, int, int]:
        """The point of the program from which a batch would find the write port free."""
        feed = self.feed
        return self.program.before_emit(feed.lead + 1 - feed.lanes - self.program.stages.read)
