"""Traces the body of a `for` once for all its trips, and unrolls the loop where that cannot be.

The first pass shows what the body changes. Those values are then replaced by carried ones, and the
body runs again, until a pass finds nothing new.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spso.spec import limits
from spso.tracing import cells as cell_math
from spso.tracing.array import (
    Traced,
    cells_of,
    is_python_scalar,
    items_of,
    kind_of,
    varies,
    widest,
    wrapped,
)
from spso.tracing.blame import here
from spso.tracing.cells import Cells, codes, parts
from spso.tracing.control.iterables import Indexed, indexed
from spso.tracing.control.state import (
    MISSING,
    Changes,
    Slot,
    State,
    Unlike,
    are_identical,
    combined,
    is_number,
)
from spso.tracing.control.trips import LONGEST_LAG, OpenLoop
from spso.tracing.control.truths import both
from spso.tracing.tape import LengthRead, Sources, Style, Tape, Unroll, active

_FEWEST_TRIPS = 4  # a shorter loop is unrolled
_MOST_PASSES = 2 * LONGEST_LAG
_MOST_CARRIED = 512  # elements of one value

Body = Callable[[Any], None]


class _NothingTraced(Exception):
    """The loop works on constants alone, so Python does best to run it."""


def loop(
    items: Any, body: Body, exits: Callable[[], Any] = bool, reaches: Sequence[Any] = ()
) -> None:
    """`for item in items: body(item)`, until `exits()` is certain.

    `reaches` has what a body of our own uses; a user's body is searched for that.
    """
    tape, unrolled = active.get(), iter(items)
    found = indexed(items) if tape and tape.setting.style is Style.LOOPS else None
    if tape and found and found.count >= _FEWEST_TRIPS:
        if tape.loop and found.count > tape.loop.trips:
            tape.loop.give_up()  # only one of two nested loops can stay, so let it be the longer
        site = here(), body.__code__
        # Data at the limit is traced with one row more too, to see what follows its length.
        if not tape.loop and site not in tape.unrolled and found.count <= limits.ROWS + 1:
            try:
                if _Tracing(tape, found, 0, body, reaches).run():
                    return
                # The first trip may be special, as where it finds `previous` to be None.
                body(next(unrolled))
                if _is_certain(exits()) or _Tracing(tape, found, 1, body, reaches).run():
                    return
                tape.unrolled.add(site)
            except _NothingTraced:
                pass
    for item in unrolled:
        body(item)
        if _is_certain(exits()):
            return


def _is_certain(truth: Any) -> bool:
    return not varies(truth) and bool(truth)


class _Tracing:
    """One attempt to keep a loop, from the trip `first` on."""

    def __init__(self, tape: Tape, items: Indexed, first: int, body: Body, reaches: Any) -> None:
        self._tape, self._items, self._first, self._body = tape, items, first, body
        self._start = len(tape.steps)
        self._state = State([body, *reaches])
        self._loop = OpenLoop(tape, self._state, items.count - first, items.follows)
        self._entry: Changes = {}  # what a trip starts with, where that is not as before the loop
        self._tails: Changes = {}  # the last items of each list that the loop extends

    def run(self) -> bool:
        """Whether the loop is kept. If not, all is as it was before."""
        tape = self._tape
        path, failure, raised, effects = tape.path, tape.failure, tape.raised, tape.effects
        tape.loop, tape.rewrote = self._loop, True
        try:
            for _ in range(_MOST_PASSES):
                tape.path, tape.raised, tape.effects = True, [], []
                left = self._pass()
                if tape.failure is not failure:
                    raise Unroll
                if not self._loop.has_learnt:
                    self._close(left)
                    tape.loop = None
                    self._finish(left)
                    for each in tape.raised:
                        anywhere = np.any(Traced(self._series(each.condition), "b"))
                        raised.append(each._replace(condition=both(path, anywhere)))
                    effects += tape.effects
                    return True
            raise Unroll
        except Exception as exception:
            self._state.restore()
            if isinstance(exception, _NothingTraced) or isinstance(tape.failure, LengthRead):
                raise
            tape.failure = failure
            return False
        finally:
            tape.loop, tape.path, tape.raised, tape.effects = None, path, raised, effects

    def _pass(self) -> Changes:
        """Runs the body, undoes it, learns from it, and returns what it left."""
        state, loop = self._state, self._loop
        hidden = Traced(loop.pending)
        lists = {slot: (*state.original(slot), hidden, *tail) for slot, tail in self._tails.items()}
        entered = {slot: combined(_copied, value) for slot, value in self._entry.items()} | lists
        state.apply(entered)
        loop.grown = {slot.holder: len(items) for slot, items in lists.items()}
        loop.begin_pass()
        masked = {s: v for s, v in state.changes().items() if isinstance(v, np.ndarray)}
        trip = loop.trip + self._first if self._first else loop.trip
        self._body(self._items.item(trip))
        loop.end_pass()

        changed = {slot: state.original(slot) for slot in entered} | state.changes()
        changed = {slot: new for slot, new in changed.items() if not loop.is_shadowed(slot.holder)}
        left = {}
        for slot, new in changed.items():
            old = entered.get(slot, state.original(slot))
            if isinstance(state.holders[slot.holder], list) and len(new) != len(old):
                if not are_identical(new[:-1], old):
                    loop.give_up()
                if slot not in self._tails:
                    self._tails[slot], loop.has_learnt = old[-LONGEST_LAG:], True
                new = new[-1 - len(self._tails[slot]) :]
            elif slot in self._tails:
                loop.give_up()
            left[slot] = combined(_copied, new)
        state.restore()
        for slot, new in left.items():
            self._learn(slot, new, masked.get(slot))
        return left

    def _learn(self, slot: Slot, new: Any, masked: Any) -> None:
        if slot in self._tails:
            self._tails[slot] = combined(self._widened, self._tails[slot], new[1:])
            return
        old = self._entry.get(slot, self._state.original(slot)) if masked is None else masked
        if old is MISSING and slot in self._loop.sometimes_set and slot not in self._entry:
            old = combined(_zeroed, new)  # the last trip that sets it need not be the last of all
            self._loop.has_learnt = True
        if old is MISSING:
            return
        holder = self._state.holders[slot.holder]
        if isinstance(holder, np.ndarray) and holder.dtype.char not in "dD":
            self._loop.give_up()
        try:
            self._entry[slot] = combined(self._widened, old, new)
        except Unlike:  # it cannot be carried, which does no harm unless the body reads it
            if isinstance(holder, np.ndarray | list | deque):
                raise
            self._entry[slot], self._loop.has_learnt = MISSING, True

    def _widened(self, old: Any, new: Any) -> Any:
        """`old`, with a carried cell wherever a trip changes it."""
        loop, kind = self._loop, widest(kind_of(old), kind_of(new))
        python = is_python_scalar(old) and is_python_scalar(new)
        before, after = cells_of(old), cells_of(new)
        if before.shape != after.shape and (before.ndim or loop.are_carried(before.real)):
            raise Unlike
        dtype = complex if kind == "c" else float
        before, after = np.broadcast_to(before, after.shape).astype(dtype), after.astype(dtype)
        for cells, following in zip(parts(before), parts(after), strict=True):
            differ = np.argwhere((codes(cells) != codes(following)) & ~loop.are_carried(cells))
            if len(differ) > _MOST_CARRIED:
                raise Unlike
            for index in map(tuple, differ):
                cells[index], loop.has_learnt = loop.carry(cells[(*index, ...)]), True
        loop.has_learnt |= kind != kind_of(old) or python != is_python_scalar(old)
        return wrapped(before, kind, python)

    def _close(self, left: Changes) -> None:
        """Joins each carried value to its next, and finds what they all truly depend on."""
        tape, loop = self._tape, self._loop
        results = loop.close_stores()

        def close(old: Any, new: Any) -> None:
            after = cells_of(new).astype(cells_of(old).dtype)
            for cells, following in zip(parts(cells_of(old)), parts(after), strict=True):
                for index in map(tuple, np.argwhere(loop.are_carried(cells))):
                    loop.close(cells[(*index, ...)], following[(*index, ...)])

        def note(value: Any) -> None:
            results.extend(part[cell_math.are_in_trip(part)] for part in parts(cells_of(value)))

        for slot, new in left.items():
            if slot in self._tails:
                combined(close, self._tails[slot], new[1:])
            elif self._entry.get(slot, MISSING) is not MISSING:
                combined(close, self._entry[slot], new)
            combined(note, new)
        self._settle_sources()
        sources = cell_math.sources(tape, np.concatenate([[], *map(np.ravel, results)]))
        if sources.pending or 4 * loop.choices > len(tape.steps) - self._start:
            loop.give_up()
        if sources == Sources() and not tape.raised:
            raise _NothingTraced

    def _settle_sources(self) -> None:
        tape = self._tape
        places = [p for p in range(self._start, len(tape.steps)) if tape.steps[p].operands]
        for place in places:
            tape.sources[place] = Sources(rows=tape.sources[place].rows)
        before = None
        while before != (before := [tape.sources[place] for place in places]):
            for place in places:
                tape.sources[place] |= tape.all_sources(tape.steps[place].operands)

    def _finish(self, left: Changes) -> None:
        """Leaves the state as the last trip does."""
        for slot, new in left.items():
            if slot in self._tails:
                value = (*self._state.original(slot), *self._on_each_trip(new[-1]))
            elif slot in self._loop.sometimes_set and self._entry.get(slot, MISSING) is MISSING:
                value = MISSING
            else:
                value = combined(self._on_last_trip, new)
            self._state.apply({slot: value})
        self._loop.finish_stores()

    def _series(self, value: Any) -> Cells:
        cells = cells_of(value)
        found = np.empty((self._loop.trips, *cells.shape), cells.dtype)
        for into, part in zip(parts(found), parts(cells), strict=True):
            into[...] = self._loop.series(part)
        return found

    def _on_last_trip(self, value: Any) -> Any:
        if cell_math.is_constant(cells_of(value)):
            return value
        cells = cells_of(value).copy()
        for part in parts(cells):
            inside = cell_math.are_in_trip(part)
            part[inside] = self._loop.series(part[inside])[-1]
        return wrapped(cells, kind_of(value), is_python_scalar(value))

    def _on_each_trip(self, item: Any) -> list[Any]:
        if is_number(item):
            return items_of(Traced(self._series(item), kind_of(item)))
        series: list[Traced] = []
        combined(lambda leaf: series.append(Traced(self._series(leaf), kind_of(leaf))), item)
        trips = (iter(leaves) for leaves in zip(*series, strict=True))
        return [combined(lambda _, leaves=leaves: next(leaves), item) for leaves in trips]


def _zeroed(value: Any) -> Any:
    return wrapped(np.zeros_like(cells_of(value)), kind_of(value), is_python_scalar(value))


def _copied(value: Any) -> Any:
    """A trip may write to an array, which must not change our record of it."""
    return value.copy() if isinstance(value, Traced | np.ndarray) and value.ndim else value
