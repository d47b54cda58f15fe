"""The elements of traced arrays.

A cell is a float64. A constant is itself, and anything else is a NaN whose payload names a step and
an index in it. So NumPy does all the indexing, reshaping and joining, with its own rules for views,
and an array of the user's can hold cells just as it is. A complex element is two cells.

Inside a loop, the index `TRIP` stands for the element of the trip that is under way.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.spec import limits
from spso.tracing.tape import Sources, Tape, Unroll

Cells = Any  # an array of float64, or of complex128 where a function says so
Integers = NDArray[np.int64]

_INDEX_BITS = limits.ELEMENTS.bit_length()
_TAG_SHIFT = 50
_TAG = 0x7FFC << 48  # a quiet NaN with a bit that no computed NaN has
TRIP = (1 << _INDEX_BITS) - 1


def codes(cells: Cells) -> Integers:
    """Their bits. Consecutive elements of a step have consecutive codes."""
    return cells.view(np.int64)


def are_traced(cells: Cells) -> NDArray[np.bool_]:
    return codes(cells) >> _TAG_SHIFT == _TAG >> _TAG_SHIFT


def parts(cells: Cells) -> list[Cells]:
    """Views of the real cells, and of the imaginary ones if there are any."""
    return [cells.real, cells.imag] if cells.dtype.kind == "c" else [cells]


def is_constant(cells: Cells) -> bool:
    if not cells.ndim and cells.dtype.kind == "f":
        return codes(cells).item() >> _TAG_SHIFT != _TAG >> _TAG_SHIFT
    return not any(are_traced(part).any() for part in parts(cells))


def places(cells: Cells) -> Integers:
    """The step of each cell, or -1 for a constant."""
    return np.where(are_traced(cells), codes(cells) - _TAG >> _INDEX_BITS, -1)


def indices(cells: Cells) -> Integers:
    return codes(cells) & TRIP


def are_in_trip(cells: Cells) -> NDArray[np.bool_]:
    return are_traced(cells) & (indices(cells) == TRIP)


def steps_in(cells: Cells) -> list[int]:
    found = np.unique([places(part) for part in parts(cells)])
    return found[found >= 0].tolist()


def sources(tape: Tape, cells: Cells) -> Sources:
    return tape.all_sources(steps_in(cells))


def of_step(tape: Tape, place: int) -> Cells:
    """Every element of a step."""
    step = tape.steps[place]
    if step.name == "constant":
        return step.values.reshape(step.length or ()).copy()
    return element(place, np.arange(step.length) if step.length else 0)


def of_scalar(tape: Tape, place: int) -> Cells:
    """The result of an operation on scalars. If that is a vector, they were of a loop's trip."""
    return element(place, TRIP) if tape.steps[place].length else of_step(tape, place)


def element(place: Any, index: Any) -> Cells:
    return np.asarray(_TAG + (place << _INDEX_BITS) + index, np.int64).view(np.float64)


def step_of(tape: Tape, cell: Cells) -> int:
    """The step that gives one cell: a scalar, or the vector of all trips of the open loop."""
    code = np.asarray(cell).view(np.int64).item()
    if code >> _TAG_SHIFT != _TAG >> _TAG_SHIFT:
        return tape.constant(cell)
    place, index = divmod(code - _TAG, TRIP + 1)
    if index != TRIP:
        return tape.item(place, index)
    if tape.loop is None or tape.steps[place].length != tape.loop.trips:
        tape.fail(Unroll())  # the value has left its loop by a way that we did not see
    return place


def values(tape: Tape, cells: Cells) -> Cells:
    """What real cells hold on this trace's data. They must not depend on `x`, nor on a trip."""
    found, steps = cells.copy(), places(cells)
    for place in steps_in(cells):
        found[steps == place] = tape.value(place)[indices(cells)[steps == place]]
    return found
