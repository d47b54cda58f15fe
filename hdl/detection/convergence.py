"""The stop on `tol`, as `spec.convergence` defines it."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.rank import is_feasible, key_width
from spso.hdl.primitives.logic import registered
from spso.spec.convergence import AGREEING_ITERATIONS, FRACTION_BITS, QUIET_ITERATIONS, SLACK_BITS
from spso.spec.machine import Machine

_BIAS = 127


class Convergence(wiring.Component):
    """`met` tells, a clock after `publish`, whether that iteration ends the run.

    `key`, the overall best's, `witness` and `relaxing` stand still from a clock before `publish`.
    """

    tol: Signal
    key: Signal
    witness: Signal
    relaxing: Signal
    publish: Signal
    met: Signal

    def __init__(self, machine: Machine) -> None:
        self._machine, width = machine, key_width(machine)
        members = {"tol": In(32), "key": In(width), "witness": In(width), "publish": In(1)}
        super().__init__(members | {"relaxing": In(1), "met": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        exponent = self.tol[FRACTION_BITS:]  # with the sign, so that a negative `tol` is off
        enabled = registered(m, (exponent != 0) & (exponent < _BIAS))
        # Exponents from 96 to 126 differ in five bits, and a constant needs no carry chain.
        places = range(_BIAS - FRACTION_BITS, _BIAS)
        above = Cat(exponent[:5].matches(*range(place % 32 + 1, 32)) for place in places)
        ignored = registered(m, Mux(exponent[5:7].all(), above, 0))

        def is_small(difference: Value, slack: int = 0) -> Value:
            unresolved = difference[slack:FRACTION_BITS] & ~ignored[: FRACTION_BITS - slack]
            return Cat(unresolved, difference[FRACTION_BITS:]) == 0

        last, known = registered(m, self.key, en=self.publish), Signal()
        agrees = is_small(registered(m, (self.witness - self.key)[: len(self.key)]), SLACK_BITS)
        counts = known & enabled & ~self.relaxing & is_feasible(self._machine, self.key)
        is_quiet = registered(m, counts & is_small(self.key ^ last))

        quiet, agreeing = Signal(range(QUIET_ITERATIONS)), Signal(range(AGREEING_ITERATIONS))
        confirmed = agrees & (agreeing == AGREEING_ITERATIONS - 1)
        m.d.sync += self.met.eq(is_quiet & (confirmed | (quiet == QUIET_ITERATIONS - 1)))
        with m.If(self.publish):
            m.d.sync += [
                known.eq(1),
                quiet.eq(Mux(is_quiet, quiet + 1, 0)),
                agreeing.eq(Mux(is_quiet & agrees, agreeing + 1, 0)),
            ]
        return m
