"""A graph compiled for a number of lanes: its instructions, its memory and its exact time."""

from collections.abc import Mapping
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from amaranth.lib import data

from spso.hdl.arithmetic.catalog import operator
from spso.hdl.evaluators.compact.allocation import Span, allocate
from spso.hdl.evaluators.compact.code import SHARED, Loop, Place
from spso.hdl.evaluators.compact.lowering import lower
from spso.hdl.evaluators.compact.ordering import ordered
from spso.hdl.evaluators.compact.scheduling import Issue, Pacing, schedule
from spso.hdl.evaluators.compact.units import ports_of, unit_of, units
from spso.hdl.primitives.banks import banked_latency
from spso.hdl.primitives.ram import read_latency, spare_stage
from spso.spec.graph import Graph
from spso.spec.machine import Depth
from spso.spec.operations import Op

LANED, INDEXED = 1, 2  # the bits of an address mode: what is added to the address


class Instruction(NamedTuple):
    """Applies a unit to every lane, or is one of a program's `Controls`."""

    code: int  # units count from 1
    last: int  # the clocks until the next instruction, less one
    a: int = 0
    a_mode: int = 0
    b: int = 0
    b_mode: int = 0
    c: int = 0
    c_mode: int = 0
    result: int = 0
    result_indexed: int = 0
    subtract: int = 0


class Controls(NamedTuple):
    """The codes that follow those of the units."""

    emit: int  # hand out `a` and `b` as the scores, and halt
    begin: int  # prepare to loop over extent number `a`
    repeat: int  # if `b` elements are left, take them and go to instruction `a`


class OwnStages(NamedTuple):
    """The processor's own registers, around those of its operators."""

    read: int  # from an address to its word, in the program or in the registers
    cut: int  # 1 if a long path is cut: at an address, twice before a write, and at a score

    def delay(self, latency: int) -> int:
        """From a statement on an operator of this latency to one that can read its result."""
        return self.read + latency + 2 * self.cut + 1

    @property
    def fetch(self) -> int:
        """The shortest instruction: the next is fetched only when its length is known."""
        return self.read + 1

    @property
    def control(self) -> int:
        """The length of `begin` and `repeat`, which take a clock to decide."""
        return self.fetch + 1


class Program:
    """Memory holds the data, the constants, and then a frame of registers for each lane."""

    def __init__(self, graph: Graph, variables: int, lanes: int, depth: Depth, read: int) -> None:
        self.lanes, self.stages = lanes, OwnStages(read, spare_stage(depth))
        hold = max(lanes, self.stages.fetch)

        @cache
        def stall(op: Op) -> float:
            return max(self.stages.delay(operator(op, depth).latency) / hold - 1, 0)

        self.code = lower(graph, variables, stall)
        self.units = units(self.code, depth)
        self.controls = Controls(*range(len(self.units) + 1, len(self.units) + 4))
        self.extents = list(dict.fromkeys(b.loop.extent for b in self.code.blocks if b.loop))
        self.longest = max(map(graph.capacity, self.extents), default=0)
        ops = dict.fromkeys([*(op for op in Op if unit_of(op) in self.units), *self.units])
        delays = {op: self.stages.delay(self.units[unit_of(op)].latency) for op in ops}
        self._pacing = Pacing(lanes, hold, delays)

        self._spans: list[Span] = []
        start = 0
        for block in self.code.blocks:
            issues = schedule(ordered(block.statements), self._pacing)
            end = start + self._length(issues, final=block is self.code.blocks[-1])
            self._spans.append(Span(start, end, issues))
            start = end + self.stages.control
        self.frame = allocate(self.code, self._spans, delays)
        self.shared = self.code.stores[SHARED]
        self.words = self.shared + lanes * self.frame.size

    def cycles(self, rows: Mapping[str, int]) -> int:
        """From the first instruction to `emit`."""
        total, control = 0, self.stages.control
        for block, span in zip(self.code.blocks, self._spans, strict=True):
            if loop := block.loop:
                around = 2 if loop.after else 3
                total += loop.trips(rows) * (span.end - span.start + control) + around * control
            else:
                total += span.end - span.start
        return total

    def before_emit(self, cycles: int) -> tuple[int, int, int]:
        """Where the program is `cycles` before `emit`, or as near as it can be known beforehand.

        Returns the instruction, the clock within it, and how long before `emit` that is.
        """
        span = self._spans[-1]
        length = span.end - span.start
        cycles = min(cycles, length)
        starts = [*(issue.cycle for issue in span.issues), length]
        passed = [start for start in starts if start <= length - cycles]
        address = len(self.instructions) - len(starts) + len(passed) - 1
        return address, length - cycles - passed[-1], cycles

    @cached_property
    def instructions(self) -> list[Instruction]:
        codes = {op: code for code, op in enumerate(self.units, 1)}
        listing: list[Instruction] = []
        for block, (start, end, issues) in zip(self.code.blocks, self._spans, strict=True):
            ends = [*(issue.cycle for issue in issues[1:]), end - start]
            body = [
                Instruction(
                    codes[unit_of(statement.op)],
                    until - cycle - 1,
                    *self._operands(statement.operands, ports_of(statement.op)),
                    result=self.frame.bases[statement.result.store] + statement.result.offset,
                    result_indexed=statement.result.indexed,
                    subtract=statement.op == Op.SUBTRACT,
                )
                for (cycle, statement), until in zip(issues, ends, strict=False)
            ]
            listing += self._looped(block.loop, body, len(listing)) if block.loop else body
        outputs = self._operands(self.code.outputs, (0, 1))
        # It lasts until the last results are written, when the next batch may be let in.
        last = self.lanes + self.stages.read - 1
        return [*listing, Instruction(self.controls.emit, last, *outputs)]

    @cached_property
    def layout(self) -> data.StructLayout:
        """Each field is as wide as this program needs, which may be no bits at all."""
        columns = zip(Instruction._fields, zip(*self.instructions, strict=True), strict=True)
        return data.StructLayout({name: max(column).bit_length() for name, column in columns})

    def encoded(self) -> list[int]:
        offsets = [field.offset for _, field in self.layout]
        return [
            sum(value << offset for value, offset in zip(instruction, offsets, strict=True))
            for instruction in self.instructions
        ]

    def _length(self, issues: list[Issue], final: bool) -> int:
        """Until whatever follows a block can read its results and finds the write port free."""
        if not issues:
            return 0
        lanes, hold, delays = self._pacing
        readable = max(cycle + delays[statement.op] for cycle, statement in issues)
        if not final:
            readable += max(lanes - min(delays.values()), 0) - self.stages.control
        return max(issues[-1].cycle + hold, readable)

    def _operands(self, places: tuple[Place, ...], ports: tuple[int, ...]) -> list[int]:
        fields = [0] * 6
        for (store, offset, indexed), port in zip(places, ports, strict=False):
            fields[2 * port] = self.frame.bases[store] + offset
            fields[2 * port + 1] = LANED * (store != SHARED) + INDEXED * indexed
        return fields

    def _looped(self, loop: Loop, body: list[Instruction], address: int) -> list[Instruction]:
        """A loop is entered at its test, by a `repeat` that takes nothing."""
        last = self.stages.control - 1
        begin = Instruction(self.controls.begin, last, a=self.extents.index(loop.extent))
        head = [] if loop.after else [begin]
        top = address + len(head) + 1
        return [
            *head,
            Instruction(self.controls.repeat, last, a=top + len(body)),
            *body,
            Instruction(self.controls.repeat, last, a=top, b=loop.stride),
        ]


@lru_cache(maxsize=8)
def compiled(graph: Graph, variables: int, lanes: int, depth: Depth) -> Program:
    """A program that outgrows the quickest memory is scheduled again, for a slower one."""
    program = Program(graph, variables, lanes, depth, read_latency(depth))
    read = banked_latency(max(program.words, len(program.instructions)), depth)
    return program if read == program.stages.read else Program(graph, variables, lanes, depth, read)
