"""Steps through a program, and turns each instruction into addresses for every lane."""

from collections.abc import Mapping
from typing import Any

from amaranth import Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.evaluators.compact.program import INDEXED, LANED, Program
from spso.hdl.primitives.banks import BankedRam
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import narrowed, select
from spso.hdl.primitives.size import Size
from spso.spec.integers import index_width
from spso.spec.machine import Depth


class ProgramSequencer(wiring.Component):
    """Runs the program once for each pulse of `start`, from the next clock on.

    `counter` and `age` are the instruction being fetched and the clocks spent on it. The other
    outputs follow `stages.read + stages.cut` clocks later, a lane on each clock, or one every
    `pace` clocks for `emit`. In between, `code` is 0.
    """

    start: Signal
    running: Signal
    counter: Signal
    age: Signal
    code: Signal
    subtract: Signal
    sources: list[Signal]
    result: Signal

    def __init__(
        self, program: Program, lengths: Mapping[str, Value], pace: int, depth: Depth
    ) -> None:
        self._program, self._lengths, self._pace, self._depth = program, lengths, pace, depth
        super().__init__(
            {
                "start": In(1),
                "running": Out(1),
                "counter": Out(range(len(program.instructions))),
                "age": Out(program.layout["last"].width),
                "code": Out(range(program.controls.emit + 1)),
                "subtract": Out(1),
                "sources": Out(range(program.words)).array(3),
                "result": Out(range(program.words)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        program = self._program
        words = program.encoded()
        listing = BankedRam(m, "program", program.layout, len(words), self._depth, words)
        instruction = listing.read(self.counter, program.stages.read)

        # While an instruction is fetched the last one still shows, but none is that short.
        over = self.running & (self.age == instruction.last)
        emitting = instruction.code == program.controls.emit
        m.d.sync += self.age.eq(Mux(over | self.start, 0, self.age + 1))
        with m.If(over):
            m.d.sync += self.running.eq(~emitting)
            m.d.sync += self.counter.eq(self.counter + ~emitting)
        index = self._loop(m, instruction) if program.extents else Const(0)
        with m.If(self.start):
            m.d.sync += [self.running.eq(1), self.counter.eq(0)]

        arriving = delayed(m, self.start | over & ~emitting, program.stages.read, reset=True)
        self._sweep(m, instruction, arriving, emitting, index)
        return m

    def _loop(self, m: Module, instruction: Any) -> Value:
        """Carries out `begin` and `repeat`, and returns the index of a trip's first element."""
        controls, longest = self._program.controls, self._program.longest
        count = signed(longest.bit_length() + 1)
        extents = [
            extent if isinstance(extent, int) else self._lengths[extent.name] + extent.offset
            for extent in self._program.extents
        ]
        extent, left, rest = (Signal(count, name=n, reset_less=True) for n in ("n", "left", "rest"))
        index = Signal(range(longest), reset_less=True)
        taken = Signal(range(longest + 1), reset_less=True)
        beginning, repeating = Signal(), Signal()  # on the last clock of such an instruction
        fetched = self.running & (self.age == self._program.stages.read)
        m.d.sync += [
            beginning.eq(fetched & (instruction.code == controls.begin)),
            repeating.eq(fetched & (instruction.code == controls.repeat)),
            extent.eq(select(narrowed(instruction.a, len(extents)), extents)),
            rest.eq(left - instruction.b),
        ]
        with m.If(beginning):
            m.d.sync += [left.eq(extent), taken.eq(0)]
        with m.If(repeating & ~rest[-1]):
            m.d.sync += [left.eq(rest), index.eq(taken), taken.eq(taken + instruction.b)]
            m.d.sync += self.counter.eq(instruction.a)
        return index

    def _sweep(
        self, m: Module, instruction: Any, arriving: Value, emitting: Value, index: Value
    ) -> None:
        """Goes through the lanes, from the clock after `arriving`."""
        program, cut = self._program, self._program.stages.cut
        first, size = program.shared, program.frame.size
        frame = Signal(range(program.words), reset_less=True)
        element = Signal(range(program.words), reset_less=True)  # always `frame + index`
        sweeping, pause = Signal(), Signal(range(self._pace), reset_less=True)
        due = sweeping & (pause == 0)
        m.d.sync += pause.eq(Mux(emitting & (pause != self._pace - 1), pause + 1, 0))
        with m.If(pause == 0):
            m.d.sync += [frame.eq(frame + size), element.eq(element + size)]
            with m.If(frame == program.words - size):
                m.d.sync += sweeping.eq(0)
        with m.If(arriving):
            m.d.sync += [sweeping.eq(1), pause.eq(0), frame.eq(first), element.eq(first + index)]

        def address(base: Value, laned: Value, indexed: Value) -> Value:
            offset = Mux(indexed, Mux(laned, element, index), Mux(laned, frame, 0))
            return delayed(m, (base + offset)[: len(frame)], cut)

        for source, name in zip(self.sources, "abc", strict=True):
            mode = instruction[f"{name}_mode"]
            laned, indexed = (mode & LANED).any(), (mode & INDEXED).any()
            m.d.comb += source.eq(address(instruction[name], laned, indexed))
        code = Mux(due & (instruction.code <= program.controls.emit), instruction.code, 0)
        m.d.comb += [
            self.result.eq(address(instruction.result, Const(1), instruction.result_indexed.any())),
            self.subtract.eq(delayed(m, instruction.subtract, cut)),
            self.code.eq(delayed(m, code, cut, reset=True)),
        ]


def sequencer_size(program: Program, pace: int) -> Size:
    """Without the table of instructions."""
    fields = program.layout
    address, index = index_width(program.words), program.longest.bit_length()
    counters = len(program.instructions).bit_length() + fields["last"].width + pace.bit_length()
    addresses = 1 + sum(fields[name].width > 0 for name in "abc")
    size = Size(luts=2.5 * counters + 2 * address + 15, ffs=counters + address + 8)
    size += Size(luts=1.5 * address, ffs=program.stages.cut * address) * addresses
    if program.extents:
        size += Size(luts=6 * index + (2 + addresses) * address, ffs=5 * index + address)
    return size
