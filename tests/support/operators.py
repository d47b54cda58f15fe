"""Operands that find faults in float operators, and ways to stream them through one."""

import ctypes

import numpy as np
from amaranth import ClockDomain, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from spso.hdl.export.verilog import to_verilog
from spso.sim.verilator import library
from spso.spec.binary32 import to_floats, to_words
from spso.spec.operations import Kind

_SUBNORMALS = [1, 2, 3, 0x400000, 0x7FFFFF]
_NORMALS = [0x800000, 0x800001, 0x3F000000, 0x3F7FFFFF, 0x3F800000, 0x3FC00000, 0x7F7FFFFF]
EDGES = np.array([0, *_SUBNORMALS, *_NORMALS, 0x7F800000, 0x7F800001, 0x7FC00000], np.uint32)
EDGES = np.concatenate([EDGES, EDGES | 1 << 31])

# Each clock's results are stored side by side.
_HARNESS = """
extern "C" void run(long clocks, const uint32_t* operands, int count, uint32_t* results) {
    Vtop top;
    for (long i = 0; i < clocks; i++, operands += 3, results += count) {
        top.a = operands[0], top.b = operands[1], top.c = operands[2];
        top.clk = 0, top.eval();
        memcpy(results, &top.results, 4 * count);
        top.clk = 1, top.eval();
    }
}
"""


def hard_fractions(rng, count):
    """Random bits, with runs of zeros or ones at either end: ties, long carries, subnormals."""
    bits = rng.integers(0, 1 << 23, count)
    for _ in range(2):
        low = (1 << rng.integers(0, 24, count)) - 1
        bits = np.choose(
            rng.integers(0, 6, count),
            [bits, bits, bits & ~low, bits | low, bits & low, bits | ~low],
        )
    return bits & 0x7FFFFF


def hard_pairs(count, seed=0):
    """Pairs whose sums cancel, and whose products and quotients underflow and overflow."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return np.choose(rng.integers(0, len(options), count), options)

    def near(reach):
        return rng.integers(-reach, reach + 1, count)

    def anywhere():
        return pick(rng.integers(0, 256, count), 127 + near(26), near(26), near(2), 254 + near(2))

    first = anywhere().clip(0, 255)
    sums = first + near(1), first + near(28)
    products = 115 - first + near(16), 381 - first + near(2)
    second = pick(anywhere(), anywhere(), *sums, *products, first + 138 + near(16)).clip(0, 255)
    fraction = hard_fractions(rng, count)
    other = pick(*(hard_fractions(rng, count) for _ in range(3)), fraction + near(2) & 0x7FFFFF)
    pairs = [
        rng.integers(0, 2, count) << 31 | field << 23 | bits
        for field, bits in [(first, fraction), (second, other)]
    ]
    edge = rng.random((2, count)) < 0.1
    return to_floats(np.where(edge, rng.choice(EDGES, (2, count)), pairs))


def hard_operands(op, count, seed=0):
    """One array for each operand of `op`."""
    floats = iter(hard_pairs(count, seed))
    rng = np.random.default_rng(seed + 1)
    return [next(floats) if kind is Kind.FLOAT else rng.random(count) < 0.5 for kind in op.operands]


def patterns(values):
    """The bits of floats, NaN payloads included, or of truths."""
    values = np.asarray(values)
    return values.astype(np.uint32) if values.dtype == bool else values.view(np.uint32)


def simulate(operator, *operands):
    """The results for operands given on consecutive clocks, in Amaranth's simulator."""
    rows = np.stack([patterns(operand) for operand in operands], axis=1).tolist()
    results = []

    async def bench(ctx):
        for row in rows + rows[:1] * operator.latency:
            for port, word in zip(operator.operands, row, strict=True):
                ctx.set(port, word)
            results.append(ctx.get(operator.result))
            await ctx.tick()

    simulator = Simulator(clocked(operator))
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return _values(operator, results[operator.latency :])


class Alone(wiring.Component):
    """An operator as the top of a design, generated as it is inside one."""

    def __init__(self, operator):
        self.operator = operator
        super().__init__(operator.signature)

    def elaborate(self, platform):
        m = Module()
        m.submodules.operator = self.operator
        wiring.connect(m, wiring.flipped(self), self.operator)
        return m


class Bank(wiring.Component):
    """Operators side by side on the same operands, so that Verilator compiles only once."""

    def __init__(self, operators):
        self.operators = list(operators)
        ports = {"a": In(32), "b": In(32), "c": In(32), "results": Out(32 * len(self.operators))}
        super().__init__(ports)
        self._run = library(to_verilog(self, "bank"), "bank", _HARNESS).run

    def elaborate(self, platform):
        m = Module()
        m.d.sync += Signal(name="keeps_the_clock").eq(1)
        for index, operator in enumerate(self.operators):
            m.submodules += operator
            shared = zip(operator.operands, (self.a, self.b, self.c), strict=False)
            m.d.comb += [port.eq(operand) for port, operand in shared]
            m.d.comb += self.results.word_select(index, 32).eq(operator.result)
        return m

    def stream(self, *operands):
        """Each operator's results for operands given on consecutive clocks, in Verilator."""
        count = len(operands[0])
        clocks = count + max(operator.latency for operator in self.operators)
        inputs = np.zeros((clocks, 3), np.uint32)
        for column, operand in enumerate(operands):
            inputs[:count, column] = patterns(operand)
        outputs = np.empty((clocks, len(self.operators)), np.uint32)
        self._run(ctypes.c_long(clocks), inputs.ctypes, len(self.operators), outputs.ctypes)
        return [
            _values(operator, column[operator.latency :][:count].copy())
            for operator, column in zip(self.operators, outputs.T, strict=True)
        ]


def stream(operator, *operands):
    """As `simulate`, in Verilator: a second or two to compile, then millions a second."""
    return Bank([operator]).stream(*operands)[0]


def assert_same_bits(actual, expected, *operands):
    """Any NaN equals any other."""
    actual, expected = (x if x.dtype == bool else to_words(x) for x in (actual, expected))
    wrong = np.flatnonzero(actual != expected)
    examples = [
        " ".join(f"{patterns(operand)[i]:08x}" for operand in operands)
        + f" gave {int(actual[i]):08x}, not {int(expected[i]):08x}"
        for i in wrong[:5]
    ]
    assert not examples, f"{len(wrong)} of {len(actual)} differ: {examples}"


def _values(operator, words):
    return to_floats(words) if operator.op.result is Kind.FLOAT else np.array(words, bool)


def clocked(component):
    m = Module()
    m.domains.sync = ClockDomain()
    m.submodules.component = component
    return m
