"""The order of scores, as an unsigned key: lower is better."""

from typing import Annotated, Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spso.hdl.arithmetic.fields import Float
from spso.hdl.primitives.payload import Payload
from spso.spec.machine import Machine


def key_width(machine: Machine) -> int:
    return 32 + machine.search.constrained


class RankedScore(Payload):
    """A key, and what else it takes to recover the score.

    Feasible points rank by value, infeasible ones after them by violation, and all others as all
    ones. Without constraints the key holds the value itself, unless that is an infinity or NaN.
    """

    key: Annotated[Signal, key_width]
    value: Annotated[Signal, lambda machine: 32 * machine.search.constrained]
    violation: Annotated[Signal, lambda machine: 32 * machine.search.constrained]
    sign: Annotated[Signal, lambda machine: 1 - machine.search.constrained]
    nan: Annotated[Signal, lambda machine: 1 - machine.search.constrained]


def ordered(value: Value) -> Value:
    """A float's place among the unsigned integers. -0 is +0."""
    negative = value[31] & value[:31].any()
    return Cat(value[:31] ^ negative.replicate(31), ~negative)


def is_feasible(machine: Machine, key: Value) -> Value:
    """Whether a key is that of a finite value at a point that meets the constraints."""
    return ~key[32] if machine.search.constrained else ~key[23:].all()


def encode(
    m: Module, machine: Machine, value: Value, violation: Value, live: Value, forgiven: Any = 0
) -> RankedScore:
    """A violation that is `forgiven` counts as none, unless it is NaN."""
    score = RankedScore.signal(machine)
    key, last = ordered(value), Float(value).special | ~live
    if machine.search.constrained:
        key = Mux(Mux(forgiven, 0, violation.any()), Cat(violation, 1), key)
        last |= violation[22:31].all()  # a NaN, which is canonical here
        m.d.comb += [score.value.eq(value), score.violation.eq(violation)]
    else:
        m.d.comb += [score.sign.eq(value[31]), score.nan.eq(value[22])]
    m.d.comb += score.key.eq(Mux(last, -1, key))
    return score


def decode(machine: Machine, score: RankedScore) -> tuple[Value, Value]:
    """The value in the user's sense, with zero as +0, and the violation."""
    if machine.search.constrained:
        value, violation = score.value, score.violation
    else:
        key, violation = score.key, Const(0, 32)
        finite = Cat(key[:31] ^ (~key[31]).replicate(31), ~key[31])
        value = Mux(
            key[23:].all(), Cat(Const(0, 22), score.nan, Const(0xFF, 8), score.sign), finite
        )
    if machine.search.maximize or machine.search.constrained:
        signed = value[:31].any() & ~value[22:31].all()
        value = Cat(value[:31], (value[31] ^ machine.search.maximize) & signed)
    return value, violation
