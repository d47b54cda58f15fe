"""The loop that is being traced: its trips, its carried values, and the arrays that it fills."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np

from spso.program.steps import Step
from spso.tracing import cells as cell_math
from spso.tracing import vectors
from spso.tracing.array import Traced, array, cells_of, items_of, varies, wrapped
from spso.tracing.cells import TRIP, Cells, Integers, are_in_trip, codes
from spso.tracing.control.state import WHOLE, Slot, State, owner
from spso.tracing.control.truths import selected
from spso.tracing.tape import Sources, Tape, Unroll

LONGEST_LAG = 8  # trips, for an element of a list, or one that is no element of a vector
_LONGEST_DELAY = 256  # trips from a write to an array to the read of it


class _Memory(NamedTuple):
    """The cells of an array that outlives the loop, in one row, and a copy from before it."""

    cells: Cells
    before: Cells


@dataclass
class _Store:
    """Writes to one element on each trip, as in `y[n] = ...`."""

    memory: _Memory
    places: Integers
    value: Cells | None = None  # None until it is written in this pass
    delays: dict[bytes, Cells] = field(default_factory=dict)  # its carries, by their initial cells


class OpenLoop:
    """A body runs in several passes, each for all trips. What one learns serves the next."""

    def __init__(self, tape: Tape, state: State, trips: int, follows: int) -> None:
        self.tape, self.trips, self._state, self._follows = tape, trips, state, follows
        place = tape.add(Step("arange", (), trips), Sources(rows=follows), follows)
        self.trip = Traced(cell_math.element(place, TRIP), "i", python=True)
        self.pending = cell_math.element(tape.add(Step("pending"), Sources(True, pending=True)), 0)
        self.has_learnt = False  # whether this pass found something that it had not allowed for
        self.choices = 0  # elements that this pass has selected among, for want of a stream
        self.grown: dict[int, int] = {}  # by a list's id, its length at the start of this pass
        self.sometimes_set: set[Slot] = set()  # what only one side of a branch gives a first value
        self._carries: set[int] = set()
        self._memories: dict[int, _Memory] = {}
        self._shadows: dict[int, tuple[list[Any], Traced]] = {}  # arrays that stand for lists
        self._stores: dict[tuple[int, bytes], _Store] = {}

    def give_up(self) -> NoReturn:
        self.tape.fail(Unroll())

    def carry(self, initial: Cells) -> Cells:
        """A new carried value. It stays at `initial` unless it is closed."""
        tape = self.tape
        first = cell_math.step_of(tape, initial)
        step = Step(
            "carry", (first, tape.stretched(first, self.trips)), self.trips, len(tape.steps)
        )
        self._carries.add(place := tape.add(step, Sources(True, rows=self._follows), self._follows))
        return cell_math.element(place, TRIP)

    def are_carried(self, cells: Cells) -> Any:
        return np.isin(cell_math.places(cells), list(self._carries)) & are_in_trip(cells)

    def close(self, carried: Cells, following: Cells | int) -> None:
        tape, place = self.tape, int(cell_math.places(carried))
        if not isinstance(following, int):
            following = cell_math.step_of(tape, following)
        if following != place:
            operands = tape.steps[place].operands[0], tape.stretched(following, self.trips)
            tape.steps[place] = tape.steps[place]._replace(operands=operands, detail=None)

    def values(self, cell: Cells) -> Integers:
        """An index on each trip. It must not depend on `x` or on the data's values."""
        values = self.tape.value(cell_math.step_of(self.tape, cell))
        return np.broadcast_to(values, self.trips).astype(np.int64)

    def series(self, cells: Cells) -> Cells:
        """Real cells on every trip, along a new first axis. Constants are worked out."""
        found = np.empty((self.trips, *cells.shape))
        found[...] = cells
        for index in map(tuple, np.argwhere(are_in_trip(cells))):
            place = int(cell_math.places(cells)[index])
            is_constant = self.tape.sources[place] == Sources()
            lane = self.tape.value(place) if is_constant else cell_math.of_step(self.tape, place)
            found[(slice(None), *index)] = lane
        return found

    def begin_pass(self) -> None:
        """Hides what other trips write, so that no read of it can go unnoticed."""
        self.has_learnt, self.choices = False, 0
        for store in self._stores.values():
            store.value, store.memory.cells[store.places] = None, self.pending
        for items, shadow in self._shadows.values():
            items[:] = items_of(shadow)

    def end_pass(self) -> None:
        """Once all is learnt, each store must have been made, and nothing else be written there."""
        for store in () if self.has_learnt else self._stores.values():
            is_hidden = (codes(store.memory.cells[store.places]) == codes(self.pending)).all()
            if store.value is None or not is_hidden:
                self.give_up()

    def read(self, view: Cells, picks: tuple[Integers, ...]) -> Cells | None:
        """`view[picks]` on the trip under way, or None if a vector cannot give that."""
        lanes, memory = view[picks], self._memories.get(id(owner(view)))
        places = _places(view)[picks] if memory else None
        found = np.empty(lanes.shape[1:])
        for index in np.ndindex(found.shape):
            lane = slice(None), *index
            if memory and places is not None and (store := self._store_at(memory, places[lane])):
                found[index] = self._read_store(store, places[lane])
            elif (cell := self._streamed(lanes[lane])) is not None:
                found[index] = cell
            else:
                self.choices += view.size
                return None
        return found

    def write(self, view: Cells, picks: tuple[Integers, ...], value: Cells) -> bool:
        """`view[picks] = value` on every trip. False if the array is the body's own."""
        key = id(owner(view))
        if key not in self._memories:
            if key not in self._state.holders:
                return False
            before = self._state.original(Slot(key, WHOLE))
            self._memories[key] = _Memory(
                _flat(self._state.holders[key]), _flat(before, owner(view))
            )
        memory, places = self._memories[key], _places(view)[picks]
        for index in np.ndindex(value.shape):
            lane = places[(slice(None), *index)]
            if (key, lane.tobytes()) not in self._stores:
                if self._store_at(memory, lane) or len(np.unique(lane)) < self.trips:
                    self.give_up()
                self._stores[key, lane.tobytes()], self.has_learnt = _Store(memory, lane), True
            store, cell = self._stores[key, lane.tobytes()], value[(*index, ...)]
            if varies(self.tape.path):
                kept = Traced(self._read_store(store, lane))
                cell = cells_of(selected(self.tape.path, Traced(cell), kept))
            store.value = cell.copy()
        return True

    def close_stores(self) -> list[Cells]:
        """Closes their carries, and returns the values that they write."""
        values = []
        for store in self._stores.values():
            assert store.value is not None
            values.append(store.value)
            for initials, carried in store.delays.items():
                self.close(carried, store.delays.get(initials[8:], store.value))
        return values

    def finish_stores(self) -> None:
        for store in self._stores.values():
            assert store.value is not None
            store.memory.cells[store.places] = self.series(store.value)
        for items, shadow in self._shadows.values():
            items[:] = items_of(shadow)

    def list_item(self, items: list[Any], index: Any) -> Any:
        """`items[index]`, for a list that the loop may be filling or extending."""
        if id(items) in self._shadows:
            return self._shadows[id(items)][1][index]
        if isinstance(index, Traced) and not index.ndim and id(items) in self._state.holders:
            values, before = (
                self.values(index.cells),
                len(self._state.original(Slot(id(items), WHOLE))),
            )
            if id(items) in self.grown or values.max() >= len(items):
                lag = before - values[0]
                if (np.diff(values) != 1).any() or lag > min(before, LONGEST_LAG):
                    self.give_up()
                return items[self.grown.get(id(items), before) - lag]
        return array(items)[index]

    def shadow(self, items: list[Any]) -> Traced | None:
        """The array that takes the writes to a list, unless the list is the body's own."""
        if id(items) in self._state.holders and id(items) not in self._shadows:
            cells = cells_of(self._state.original(Slot(id(items), WHOLE))).copy()
            self._shadows[id(items)] = items, wrapped(cells)
            self._memories[id(cells)] = _Memory(_flat(cells), _flat(cells.copy()))
        return self._shadows[id(items)][1] if id(items) in self._shadows else None

    def is_shadowed(self, holder: int) -> bool:
        return holder in self._shadows

    def check_length(self, items: Any) -> None:
        """Python may not see the length of a list that the loop extends."""
        if id(items) in self.grown:
            self.give_up()

    def _store_at(self, memory: _Memory, places: Integers) -> _Store | None:
        stores = [
            store
            for store in self._stores.values()
            if store.memory is memory and np.isin(places, store.places).any()
        ]
        return self.give_up() if stores[1:] else stores[0] if stores else None

    def _read_store(self, store: _Store, places: Integers) -> Cells:
        """What this trip, or one a fixed number earlier, has written; or else what was there."""
        writers = np.full(store.memory.cells.shape, self.trips)
        writers[store.places] = trips = np.arange(self.trips)
        lags, before = trips - writers[places], store.memory.before[places]
        lag = int(lags.max())
        if lag == 0 and store.value is not None:
            return store.value if not lags.any() else self.give_up()
        if lag <= 0:
            cell = self._streamed(before)
            return self.give_up() if cell is None else cell
        if lag > _LONGEST_DELAY or (lags[lag:] != lag).any() or (lags[:lag] >= 0).any():
            self.give_up()
        for first in reversed(range(lag)):  # each carry hands on to the one that is a trip later
            if before[first:lag].tobytes() not in store.delays:
                store.delays[before[first:lag].tobytes()] = self.carry(before[first, ...])
        return store.delays[before[:lag].tobytes()]

    def _streamed(self, lane: Cells) -> Cells | None:
        """The cell that is `lane[trip]`, if a vector has it, perhaps a few trips late."""
        tape = self.tape
        if (codes(lane) == codes(lane)[0]).all():
            return lane[0, ...]
        if are_in_trip(lane).any():
            return None
        is_on_host = tape.setting.precompute and not cell_math.sources(tape, lane).point
        if is_on_host or vectors.is_piece(lane):
            return cell_math.element(vectors.vector(tape, lane), TRIP)
        lag = next((n for n in range(1, LONGEST_LAG + 1) if vectors.is_piece(lane[n:])), None)
        if lag is None:
            return None
        place = int(cell_math.places(lane[-1, ...]))
        if codes(lane)[-1] == codes(lane)[-2] or place < 0:
            following = vectors.vector(tape, np.append(lane[lag:], [lane[-1]] * lag))
        elif (start := int(cell_math.indices(lane)[lag])) + self.trips <= tape.steps[place].length:
            following = tape.slice(place, start, self.trips)
        else:  # unrolled, it can still be rolled into vectors
            self.give_up()
        for initial in lane[:lag][::-1]:
            carried = self.carry(np.asarray(initial))
            self.close(carried, following)
            following = int(cell_math.places(carried))
        return cell_math.element(following, TRIP)


def _flat(cells: Cells, like: Cells | None = None) -> Cells:
    """A view of real cells in the order of their memory, or a copy in that of `like`."""
    order = "C" if (cells if like is None else like).flags.c_contiguous else "F"
    return cells.reshape(-1, order=order).view(float)


def _places(view: Cells) -> Integers:
    """Where each cell of a view lies in its owner's `_flat` cells."""
    first = view.ctypes.data - owner(view).ctypes.data
    steps = (np.arange(n) * stride for n, stride in zip(view.shape, view.strides, strict=True))
    return np.asarray(sum(np.ix_(*steps), first)) // view.itemsize
