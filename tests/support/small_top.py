"""A design with the ports of the real top level, which builds in seconds."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import registered
from spso.spec.link import PHASE_BITS


class SmallTop(wiring.Component):
    def __init__(self, multipliers=0):
        self.multipliers = multipliers
        super().__init__({"rx": In(1), "tx": Out(1), "done": Out(1), "bit_step": In(PHASE_BITS)})

    def stir(self, m, word):
        return word

    def elaborate(self, platform):
        m = Module()
        m.submodules.memory = memory = Memory(shape=16, depth=256, init=range(256))
        write, read = memory.write_port(), memory.read_port()
        phase, history = Signal(PHASE_BITS + 1), Signal(16)
        m.d.comb += [write.addr.eq(phase), write.data.eq(history), write.en.eq(self.rx)]
        m.d.comb += [read.addr.eq(history), self.tx.eq(phase[-1])]
        m.d.sync += [phase.eq(phase[:-1] + self.bit_step), history.eq(Cat(self.rx, history))]
        word = self.stir(m, read.data)
        for _ in range(self.multipliers):
            word, factor = Signal(16), word
            m.d.sync += word.eq((factor * history)[8:])
        m.d.sync += self.done.eq(word.xor())
        return m


class MixedTop(SmallTop):
    """With LUT RAM, many resets and enables, a constant register and two equal ones."""

    def stir(self, m, word):
        copies = [registered(m, word[0], keep=True) for _ in range(2)]
        word = delayed(m, word, 12) + registered(m, Cat(*copies, word[3:], 1))
        for bit in range(12):
            word, last = Signal(16, reset_less=True), word
            with m.If(last[bit + 1]):
                m.d.sync += word.eq(Mux(last[bit], 0, last + last.rotate_left(bit + 1)))
        return word
