"""The clock on which each statement of a block is issued."""

from bisect import insort
from collections.abc import Mapping
from typing import NamedTuple

from spso.hdl.dataflow.lookup import FloatTable
from spso.hdl.evaluators.compact.code import Statement
from spso.hdl.evaluators.compact.ordering import Dependences
from spso.spec.operations import Op

_LOOKAHEAD = 12  # Look this many statements ahead for each one that fits in a delay.
_MOST_LOOKAHEAD = 128


class Pacing(NamedTuple):
    """What a schedule has to respect. A statement goes through its lanes on consecutive clocks."""

    lanes: int
    hold: int  # the fewest clocks from one statement to the next; at least `lanes`
    delays: Mapping[Op | FloatTable, int]  # from a statement to the first that can read its result


class Issue(NamedTuple):
    cycle: int
    statement: Statement


def schedule(statements: list[Statement], pacing: Pacing) -> list[Issue]:
    """List scheduling, from cycle 0: next is whatever can start first, the oldest of equals.

    Operators differ in latency but share the one write port, which is booked as well. Looking only
    a little past the oldest waiting statement bounds both the time and the values alive at once.
    """
    lookahead = _LOOKAHEAD * max(pacing.delays.values(), default=0) // pacing.hold
    lookahead = min(max(lookahead, 2), _MOST_LOOKAHEAD)
    delays = [pacing.delays[statement.op] for statement in statements]
    sources, readers = Dependences.of(statements)
    missing = [len(each) for each in sources]
    ready = [index for index, count in enumerate(missing) if not count]
    earliest = [0] * len(statements)
    burst = (1 << pacing.lanes) - 1
    now = booked = 0  # bit n: the write port is taken n clocks from now

    def wait(index: int) -> int:
        clocks = max(earliest[index] - now, 0)
        while clash := booked >> (clocks + delays[index]) & burst:
            clocks += clash.bit_length()
        return clocks

    issues: list[Issue] = []
    while ready:
        chosen, least = ready[0], wait(ready[0])
        for index in ready[1:lookahead]:
            if least == 0 or index >= ready[0] + lookahead:
                break
            if earliest[index] - now < least and (clocks := wait(index)) < least:
                chosen, least = index, clocks
        ready.remove(chosen)
        issues.append(Issue(now + least, statements[chosen]))
        for reader in readers[chosen]:
            earliest[reader] = max(earliest[reader], now + least + delays[chosen])
            missing[reader] -= 1
            if not missing[reader]:
                insort(ready, reader)
        booked = (booked | burst << (least + delays[chosen])) >> (least + pacing.hold)
        now += least + pacing.hold
    return issues
