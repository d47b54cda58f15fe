"""When each step happens: results as soon as they can, the rest so that little has to wait."""

from collections.abc import Sequence
from functools import lru_cache
from heapq import heapify, heappop, heappush
from itertools import pairwise

from spso.hdl.dataflow.flow import (
    FIRST_FOLDED_CYCLE,
    Arrival,
    Buffer,
    Flow,
    Operation,
    Output,
    Request,
    Steady,
    Use,
)
from spso.hdl.dataflow.units import Unit
from spso.hdl.primitives.delay import cost, delay_size
from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth

FOREVER = 1 << 40
_SPARE_PASSES = 3  # Moving a carry changes phases, which can hold up others again.
_MOST_USERS = 16  # A value with more users keeps its line, wherever one of them moves.


class Timetable:
    """A modulo schedule: no unit has two steps on one phase of the interval.

    A value stands where it was made for `holds[step]` cycles. It then moves down a line of
    registers, staying an interval in each, and every user taps the line at its own `stage`.

    It is valid only if nothing is `overdue`: no carry starts before its value has come round.
    """

    def __init__(self, flow: Flow, units: Sequence[Unit], urgency: Sequence[float]) -> None:
        """Of operations that could go next, the one with the greatest `urgency` does."""
        self.flow = flow
        self.units = {step: unit for unit in units for step in unit.steps}
        self.users: list[list[tuple[int, Use]]] = [[] for _ in flow.steps]
        self.widths = [flow.varying_bits(index) for index in range(len(flow.steps))]
        self.holds: list[int] = []
        for index, step in enumerate(flow.steps):
            self.holds.append(self._hold(index))
            for use in step.operands:
                self.users[use.step].append((index, use))
        self._latencies = {step: unit.latency for step, unit in self.units.items()}
        self._starts: dict[int, int] = {}  # of operations and results
        self.overdue = self._schedule(self._order(urgency))

    def start(self, index: int) -> int:
        """The cycle on which a step reads its operands."""
        return self._starts[index] if index in self._starts else self._soonest_start(index)

    def ready(self, index: int) -> int:
        """The cycle on which a step's value appears."""
        if isinstance(self.flow.steps[index], Request) and self.users[index]:
            return min(self.reads(index))
        return self._soonest_ready(index)

    def reads(self, index: int) -> list[int]:
        """The cycles on which a step's users read its first value."""
        return [self.start(user) - use.lag for user, use in self.users[index]]

    def stages(self, index: int) -> list[int]:
        """The stage that each user of a step taps: 0 where the value is made."""
        end = self.ready(index) + self.holds[index]
        return [max(0, (read - end) // self.flow.interval + 1) for read in self.reads(index)]

    def line_size(self, index: int) -> Size:
        """The size of a step's line of registers."""
        taps = frozenset(self.stages(index))
        return _line_size(self.widths[index], taps, self.flow.depth, self.flow.saves_brams)

    def relax(self, *directions: int) -> None:
        """Moves operations to where their lines cost least, in a pass for each direction.

        A pass towards later (+1) or earlier (-1) cycles also takes moves that gain nothing, which
        lets a chain of operations follow one another.
        """
        for direction in directions:
            for index in sorted(self.units, reverse=direction > 0):
                self._move(index, direction)
            for index, step in enumerate(self.flow.steps):
                if isinstance(step, Output):
                    self._starts[index] = self._soonest_start(index)

    def postpone(self) -> None:
        """Moves every operation as late as it can go."""
        for index in sorted(self.units, reverse=True):
            self._starts[index] = self._free_cycle(index, self._latest_start(index), -1)

    def hindrances(self) -> set[int]:
        """Steps whose sharing holds up the most overdue carry, and enough to make up its time."""
        index = max(self.overdue, key=self.overdue.__getitem__)
        missing, path = self.overdue[index], []
        while index in self.units and index not in path:
            path.append(index)
            uses = self.flow.steps[index].operands
            index = max(uses, key=lambda use: self._soonest_ready(use.step) + use.lag).step
        shared = [step for step, unit in self.units.items() if unit.shared]
        if not shared:
            raise ValueError("a loop takes longer than the time that it has to come round")

        def loss(step: int) -> int:
            return self._starts[step] - self._soonest_start(step) + self.units[step].staged

        def gain(step: int) -> float:
            return loss(step) / cost(self.units[step].operator_size)

        chosen: set[int] = set()
        for step in sorted(set(path).intersection(shared) or shared, key=gain, reverse=True):
            if missing > 0:
                chosen.add(step)
                missing -= max(loss(step), 1)
        return chosen

    def _hold(self, index: int) -> int:
        step, unit = self.flow.steps[index], self.units.get(index)
        if unit is None:
            spans = {Steady: FOREVER, Arrival: 1}
            return spans.get(type(step), self.flow.interval)
        if unit.shared:
            return 1
        if all(use.step < index and self.holds[use.step] == FOREVER for use in step.operands):
            return FOREVER
        return self.flow.interval if unit.latency == 1 else 1  # Its one register has an enable.

    def _order(self, urgency: Sequence[float]) -> list[int]:
        """The operations and results, each after those of its operands that are not fed back."""
        steps, order = self.flow.steps, []
        missing = [sum(use.step < i for use in step.operands) for i, step in enumerate(steps)]
        possible = [(-urgency[i], i) for i, count in enumerate(missing) if count == 0]
        heapify(possible)
        while possible:
            _, index = heappop(possible)
            order.append(index)
            for user in (user for user, _ in self.users[index] if user > index):
                missing[user] -= 1
                if missing[user] == 0:
                    heappush(possible, (-urgency[user], user))
        return [index for index in order if isinstance(steps[index], Operation | Output)]

    def _schedule(self, order: Sequence[int]) -> dict[int, int]:
        """List scheduling, again and again with the carries held back until their values come.

        Returns the cycles by which each is still too early. Without shared units this is
        Bellman-Ford, which needs at most a pass for each carry.
        """
        steps = self.flow.steps
        carries = [i for i in order if any(use.step >= i for use in steps[i].operands)]
        floors: dict[int, int] = {}
        late: dict[int, int] = {}
        for _ in range(len(carries) + _SPARE_PASSES):
            self._starts = {}
            for index in order:
                soonest = max(self._soonest_start(index, fed_back=False), floors.get(index, 0))
                self._starts[index] = self._free_cycle(index, soonest, +1)
            late = {i: due for i in carries if (due := self._soonest_start(i)) > self._starts[i]}
            if not late:
                break
            floors |= late
        return {index: due - self._starts[index] for index, due in late.items()}

    def _soonest_start(self, index: int, *, fed_back: bool = True) -> int:
        step = self.flow.steps[index]
        floor = max(step.earliest, FIRST_FOLDED_CYCLE * (self.flow.interval > 1))
        uses = [use for use in step.operands if use.step < index or (fed_back and use.step > index)]
        start = max([floor, *(self._soonest_ready(use.step) + use.lag for use in uses)])
        return start + self._capture(index)

    def _soonest_ready(self, index: int) -> int:
        step = self.flow.steps[index]
        if isinstance(step, Operation):
            return self._starts[index] + self._latencies[index]
        if isinstance(step, Buffer):
            return self._soonest_start(index) + step.gap
        return step.earliest

    def _latest_start(self, index: int) -> int:
        step = self.flow.steps[index]
        deadlines = [
            (self._starts[user] if user in self._starts else self._latest_start(user))
            - self._capture(user)
            - use.lag
            for user, use in self.users[index]
            if user != index
        ]
        return min(deadlines) - (step.gap if isinstance(step, Buffer) else self._latencies[index])

    def _capture(self, index: int) -> int:
        """The cycles until a result that is to be held has reached a register that holds it."""
        step = self.flow.steps[index]
        if not (isinstance(step, Output) and step.held):
            return 0
        hold = self.holds[step.operands[0].step]
        return hold if hold < self.flow.interval else 0

    def _free_cycle(self, index: int, cycle: int, direction: int) -> int:
        """The nearest cycle from this one on which the step's unit is free."""
        others = self.units[index].steps if index in self.units else ()
        interval = self.flow.interval
        taken = {self._starts[i] % interval for i in others if i != index and i in self._starts}
        while cycle % interval in taken:
            cycle += direction
        return cycle

    def _move(self, index: int, direction: int) -> None:
        soonest = self._free_cycle(index, self._soonest_start(index), +1)
        latest = self._free_cycle(index, self._latest_start(index), -1)
        if soonest == latest:
            return
        uses = [
            use
            for use in self.flow.steps[index].operands
            if self.holds[use.step] != FOREVER and len(self.users[use.step]) <= _MOST_USERS
        ]
        touched = {index, *(use.step for use in uses)}
        taps = {read + use.lag for use in uses for read in self.reads(use.step)}
        inside = (self._free_cycle(index, tap, +1) for tap in taps if soonest < tap < latest)

        def waiting(start: int) -> tuple[float, int]:
            self._starts[index] = start
            lines = sum(cost(self.line_size(step)) for step in touched)
            return lines, -direction * start

        self._starts[index] = min({soonest, latest, self._starts[index], *inside}, key=waiting)


@lru_cache(maxsize=4096)
def _line_size(width: int, taps: frozenset[int], depth: Depth, saves_brams: bool) -> Size:
    stretches = (far - near for near, far in pairwise(sorted({0, *taps})))
    sizes = (delay_size(width, each, depth=depth, saves_brams=saves_brams) for each in stretches)
    return sum(sizes, Size())
