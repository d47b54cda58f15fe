"""Indices that are traced: look-ups in tables, searches, and the elements of a loop's trip."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from spso.spec.integers import index_width
from spso.tracing import cells as cell_math
from spso.tracing import vectors
from spso.tracing.array import (
    FUNCTIONS,
    INTEGER,
    REARRANGEMENTS,
    Special,
    Traced,
    array,
    call,
    cells_of,
    concrete,
    is_in_trip,
    kind_of,
    length,
    refuse,
    sources_of,
    varies,
    wrapped,
)
from spso.tracing.cells import Cells
from spso.tracing.control.exceptions import may_raise
from spso.tracing.forms.basic import traces
from spso.tracing.forms.complexes import joined
from spso.tracing.tape import Tape, Unroll, current_tape

_MASK = "a mask cannot depend on x; keep every element and write np.where(mask, values, 0)"
_MOST_CHOICES = 1024  # elements of a table that depends on x, each of which takes a multiplexer
_MOST_CHOICES_IN_A_LOOP = 128


class _Selection:
    """An index in two parts: a `view` by its plain entries, and `picks` on its first axes."""

    def __init__(self, table: Traced, index: Any) -> None:
        entries = _entries(table, index)
        plain = [slice(None) if _is_array(entry) else entry for entry in entries]
        kept = [entry for entry in entries if not isinstance(entry, int | np.integer)]
        axes = [axis for axis, entry in enumerate(kept) if _is_array(entry)]
        self.view = np.moveaxis(table.cells[(*plain, ...)], axes, range(len(axes)))
        cells = np.broadcast_arrays(*(cells_of(kept[axis]) for axis in axes))
        self.picks = [Traced(each, "i") for each in cells]
        self.shape: tuple[int, ...] = cells[0].shape if cells else ()
        self.rest = self.view.shape[len(axes) :]
        # NumPy puts the picks' axes first, unless the picks stand side by side.
        places = [i for i, e in enumerate(entries) if e is not None and not isinstance(e, slice)]
        self._first = axes[0] if axes and places[-1] - places[0] == len(places) - 1 else 0

    def arranged(self, cells: Cells) -> Cells:
        """From the axes `(*shape, *rest)` to NumPy's."""
        count = len(self.shape)
        return np.moveaxis(cells, range(count), range(self._first, self._first + count))

    def on_each_trip(self, element: tuple[int, ...]) -> tuple[Any, ...] | None:
        """The values of one element of each pick, if they are a known function of the trip."""
        if not is_in_trip(self.picks) or not sources_of(self.picks).is_known:
            return None
        loop = current_tape().loop
        return tuple(loop.values(pick.cells[(*element, ...)]) for pick in self.picks)


def _is_array(entry: Any) -> bool:
    return isinstance(entry, Traced | np.ndarray | list)


def _entries(table: Traced, index: Any) -> list[Any]:
    """One for each axis, and the `None`s. Only what cannot be worked out now stays traced."""
    entries = []
    for entry in _all(index):
        if isinstance(entry, slice) and is_in_trip(entry):
            entries.append(_window(entry))
        elif isinstance(entry, slice) or (sources_of(entry).is_known and not is_in_trip(entry)):
            entry = concrete(entry, INTEGER)
            entries += np.nonzero(entry) if _is_array(entry) and kind_of(entry) == "b" else [entry]
        elif kind_of(entry) == "b":
            refuse(_MASK, entry)
        else:
            entries.append(array(entry))
    dots = next((i for i, entry in enumerate(entries) if entry is ...), len(entries))
    missing = table.ndim - sum(entry is not None and entry is not ... for entry in entries)
    return [*entries[:dots], *[slice(None)] * missing, *entries[dots + 1 :]]


def _window(entry: slice) -> Any:
    """A slice that moves with the trip, as in `u[n - 3 : n]`, as an array of indices."""
    tape, step = current_tape(), entry.step or 1
    ends = [entry.start, entry.stop]
    if any(end is None for end in ends) or varies(step) or not sources_of(ends).is_known:
        tape.fail(Unroll())
    start, stop = (tape.loop.values(cells_of(end)) for end in ends)
    if np.ptp(stop - start) or min(start.min(), stop.min()) < 0:
        tape.fail(Unroll())
    return array(entry.start + np.arange(0, stop[0] - start[0], step))


def _get_item(table: Any, index: Any) -> Any:
    table, tape = array(table), current_tape()
    is_masked = any(
        varies(e) and not isinstance(e, slice) and kind_of(e) == "b" for e in _all(index)
    )
    hosted = Special.on_host(np.ndarray.__getitem__, (table, index), {}) if is_masked else None
    if hosted is not None:
        return hosted
    if sources_of(index).is_known and not is_in_trip(index):
        return table[concrete(index, INTEGER)]
    if table.kind == "c":
        return joined(table.real[index], table.imag[index])
    selection = _Selection(table, index)
    cells = np.empty(selection.shape + selection.rest)
    if selection.on_each_trip((0,) * len(selection.shape)) is None:
        cells = _looked_up(selection.view, selection.picks)
    else:
        for element in np.ndindex(selection.shape):
            found = tape.loop.read(selection.view, selection.on_each_trip(element))
            picks = [pick[element] for pick in selection.picks]
            cells[element] = _looked_up(selection.view, picks) if found is None else found
        cells.flags.writeable = False  # in NumPy this may be a view, and a write would go through
    return wrapped(selection.arranged(cells), table.kind)


def _all(index: Any) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def _set_item(target: Traced, index: Any, value: Any) -> None:
    tape = current_tape()
    if sources_of(index).is_known and not is_in_trip(index):
        target[concrete(index, INTEGER)] = value
    elif isinstance(index, Traced) and index.kind == "b" and not cells_of(value).ndim:
        mask = array(index)[(..., *[None] * (target.ndim - index.ndim))]
        array(target)[...] = call(np.where, mask, value, array(target))
    elif target.kind == "c":
        target.real[index], target.imag[index] = array(value).real, array(value).imag
    else:
        selection = _Selection(target, index)
        cells = np.empty(selection.shape + selection.rest)
        selection.arranged(cells)[...] = cells_of(value)
        for element in np.ndindex(selection.shape):
            picks = selection.on_each_trip(element)
            if picks is None or not tape.loop.write(selection.view, picks, cells[(*element, ...)]):
                picks = [pick[element] for pick in selection.picks]
                _select_into(selection.view, picks, Traced(cells[(*element, ...)]))


def _select_into(view: Cells, picks: Sequence[Any], value: Any) -> None:
    """Writes to every element, each of which keeps its value unless it is the one picked."""
    _check_size(view.size, picks)
    chosen = np.True_
    for axis, (index, inside) in enumerate(_normalised(view, picks)):
        places = np.arange(view.shape[axis]).reshape(-1, *[1] * (view.ndim - axis - 1))
        chosen = chosen & (index == places)
        may_raise(IndexError("index out of range"), ~inside)
    view[...] = cells_of(call(np.where, chosen, value, Traced(view)))


def _normalised(view: Cells, picks: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Each pick counted from the start of its axis, and whether it is within that."""
    tape, found = current_tape(), []
    for axis, pick in enumerate(picks):
        size = length(Traced(view), axis) if len(picks) == 1 else view.shape[axis]
        spans = [_span(tape, place) for place in cell_math.steps_in(cells_of(pick))]
        numbers = cells_of(pick)[~cell_math.are_traced(cells_of(pick))]
        lowest = min([*(low for low, _ in spans), *numbers])
        highest = max([*(high for _, high in spans), *numbers])
        if lowest < 0:
            pick = call(np.where, pick < 0, pick + size, pick)
        is_safe = lowest >= 0 and not varies(size) and highest < size
        found.append((pick, np.True_ if is_safe else (pick >= 0) & (pick < size)))
    return found


def _span(tape: Tape, place: int, depth: int = 6) -> tuple[float, float]:
    """Limits of a step's values, as after `np.clip`, which spare an index its checks."""
    step = tape.steps[place]
    if step.name == "constant":
        return step.values.min(), step.values.max()
    if depth and step.name in ("minimum", "maximum", "trunc", "floor", "rint", "ceil"):
        spans = np.array([_span(tape, operand, depth - 1) for operand in step.operands])
        return tuple(getattr(np, step.name)(*spans))
    if depth and step.name in ("item", "slice"):
        return _span(tape, step.operands[0], depth - 1)
    return (0, math.inf) if step.name in ("absolute", "arange") else (-math.inf, math.inf)


def _looked_up(view: Cells, picks: Sequence[Any]) -> Cells:
    """`view[picks]` with Python's checks, on the axes of the picks and then the rest."""
    tape, count = current_tape(), len(picks)
    sources = sources_of(picks)
    may_be_constant = not sources.point and not sources.values & ~tape.setting.arguments
    if may_be_constant and cell_math.sources(tape, view).point and not is_in_trip(picks):
        refuse(INTEGER, picks)  # constant indices cost nothing
    axes = list(range(count))
    if count > 1 and vectors.follows(tape, view, 0):  # so that the data's columns stay whole
        axes.reverse()
    normalised = _normalised(view, picks)
    flat, inside = normalised[axes[0]]
    for axis in axes[1:]:
        flat, inside = flat * view.shape[axis] + normalised[axis][0], inside & normalised[axis][1]
    if count > 1 and varies(inside):
        flat = call(np.where, inside, flat, np.nan)
    tables = np.moveaxis(view, axes, range(count)).reshape(-1, *view.shape[count:])
    found = np.empty(cells_of(flat).shape + tables.shape[1:])
    for rest in np.ndindex(tables.shape[1:]):
        found[(..., *rest)] = cells_of(element(Traced(tables[(slice(None), *rest)]), flat))
    may_raise(IndexError("index out of range"), ~np.all(inside), Traced(found))
    return found


def element(table: Any, index: Any) -> Any:
    """`table[index]` for a vector and whole indices from 0 up. It is NaN outside the table."""
    tape, lane = current_tape(), cells_of(table)
    if len(lane) > 1 and not sources_of(table).point and not is_in_trip(table):
        step = vectors.whole(tape, lane)
        return wrapped(vectors.elementwise(tape, "lookup", [cells_of(index)], step))
    _check_size(len(lane), index)

    def among(first: int, end: int) -> Any:
        if end - first == 1:
            return table[first]
        middle = (first + end) // 2
        return call(np.where, index < middle, among(first, middle), among(middle, end))

    return call(np.where, (index >= 0) & (index < len(lane)), among(0, len(lane)), np.nan)


def _check_size(size: int, index: Any) -> None:
    if size > (_MOST_CHOICES_IN_A_LOOP if is_in_trip(index) else _MOST_CHOICES):
        limit = f"an array that depends on x can have at most {_MOST_CHOICES:,} elements"
        refuse(f"with a computed index, {limit}; this one has {size:,}", index)


def _count_below(knots: Any, x: Any, side: str) -> Any:
    """`np.searchsorted`, as a binary search that reads the table once for each bit."""
    tape, cells = current_tape(), cells_of(knots)
    tables = vectors.follows(tape, cells, 0)
    compare = np.less if side == "left" else np.less_equal
    count: Any = np.zeros(cells_of(x).shape)
    for bit in reversed(range((tape.capacity(tables) if tables else len(cells)).bit_length())):
        probed = count + (2**bit - 1)
        count = call(np.where, compare(element(knots, probed), x), count + 2**bit, count)
    return count


def _segment(knots: Any, x: Any) -> Any:
    """The index of the last knot that is not above `x`, or else 0."""
    tape, cells = current_tape(), cells_of(knots)
    if not varies(knots) and np.allclose(np.diff(cells), step := cells[1] - cells[0], 1e-9, 0):
        return np.clip(np.floor((x - cells[0]) * (1 / step)), 0, len(cells) - 2)
    tables = vectors.follows(tape, cells, 0)
    index: Any = np.zeros(cells_of(x).shape)
    for bit in reversed(range(index_width(tape.capacity(tables) if tables else len(cells) - 1))):
        probed = index + 2**bit
        index = call(np.where, element(knots, probed) <= x, probed, index)
    return index


@traces(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    return wrapped(cells_of(_count_below(array(a), array(v), side)), "i")


@traces(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = array(x), array(xp), array(fp)
    if fp.kind == "c":
        return joined(_interp(x, xp, fp.real), _interp(x, xp, fp.imag))
    index = _segment(xp, x)
    if current_tape().setting.precompute and not sources_of((xp, fp)).point:
        slope = element(np.diff(fp) / np.diff(xp), index)
    else:
        rise, run = (element(each, index + 1) - element(each, index) for each in (fp, xp))
        slope = rise / run
    inside = element(fp, index) + slope * (x - element(xp, index))
    inside = call(np.where, x >= xp[-1], fp[-1], inside)
    if right is not None:
        inside = call(np.where, x > xp[-1], right, inside)
    return call(np.where, x < xp[0], fp[0] if left is None else left, inside)


@traces(np.take)
def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    if not varies(indices):
        return REARRANGEMENTS[np.take](a, indices, axis)
    a = array(a).ravel() if axis is None else array(a)
    return a[(*[slice(None)] * ((axis or 0) % a.ndim), indices)]


FUNCTIONS[np.digitize] = lambda x, bins: _searchsorted(bins, x, "right")
Special.get_item, Special.set_item = _get_item, _set_item
