"""How far `salp`'s leaders step, which shrinks as the run goes on."""

from amaranth import Cat, Module, Mux, Signal, Value

from spso.hdl.primitives.logic import following
from spso.hdl.primitives.ram import Ram
from spso.spec.integers import index_width
from spso.spec.machine import Machine
from spso.spec.methods import SALP_REACH


def reach(
    m: Module, machine: Machine, iteration: Value, iterations: Value, changes: Value
) -> Value:
    """`-log2(c1/2)` after this iteration, from a serial divider, 12 clocks after it `changes`."""
    digits = index_width(len(SALP_REACH))
    step = Signal(range(digits + 1))
    rest, quotient = Signal(32, reset_less=True), Signal(digits, reset_less=True)
    reduced = Cat(0, rest) - iterations
    fits = reduced >= 0
    m.d.sync += [
        step.eq(Mux(changes, 0, following(step, digits + 1))),
        rest.eq(Mux(step == 0, iteration, Mux(fits, reduced, rest << 1))),
        quotient.eq(Cat(fits, quotient)),
    ]
    shrinks = [1 - exponent for exponent in SALP_REACH]
    table = Ram(m, "reach", range(max(shrinks) + 1), len(shrinks), machine.depth, init=shrinks)
    return table.read(quotient, en=step == 0)
