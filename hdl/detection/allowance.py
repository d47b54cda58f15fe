"""The allowance for violations, as `spec.allowance` defines it."""

from typing import Annotated, Any

from amaranth import Const, Module, Mux, Signal, Value

from spso.hdl.detection.rank import RankedScore, encode
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.payload import Payload
from spso.hdl.primitives.timeline import Timed
from spso.spec import allowance
from spso.spec.machine import Machine

RANKING = 2  # the clocks that `relaxed` takes


class PlainScore(Payload):
    """What is kept of a personal best whose rank can change."""

    value: Annotated[Signal, 32]
    violation: Annotated[Signal, 32]


def relaxed(m: Module, machine: Machine, score: Any, allowed: Value, live: Value) -> RankedScore:
    """A score, with the key that it has under this allowance."""
    is_forgiven = registered(m, score.violation[:31] <= allowed)
    value, violation, live = (registered(m, each) for each in (score.value, score.violation, live))
    return registered(m, encode(m, machine, value, violation, live, is_forgiven))


def strictly(m: Module, machine: Machine, score: RankedScore) -> RankedScore:
    """A score with its true key."""
    return encode(m, machine, score.value, score.violation, ~score.key.all())


def next_state(
    m: Module, machine: Machine, last: Timed, outcome: Any, iterations: Value
) -> dict[str, Timed]:
    """The swarm's fields for its next iteration. `outcome` is that of its last particle's part."""
    variables, least = machine.search.variables, allowance.least(machine.search.constraint_tol)
    shrinkage: Value = Const(allowance.shrinkage(variables, 1))
    for bits in range(1, len(iterations)):
        slower = allowance.shrinkage(variables, 1 << bits)
        if slower != allowance.shrinkage(variables, 1 << bits - 1):
            shrinkage = Mux(iterations[bits:].any(), slower, shrinkage)

    shrunk = last.map(lambda last: last.allowance - registered(m, shrinkage)).registered(m)
    ends = shrunk.map(lambda shrunk: shrunk < least).registered(m)
    strict = last.map(lambda last: ~outcome.first & (last.strict ^ outcome.scattered))
    first = Mux(strict.value, 0, outcome.last_violation)
    bits = ends.map(lambda ends: Mux(outcome.scattered, first, Mux(ends, 0, shrunk.value)))
    return {"allowance": bits, "strict": strict}
