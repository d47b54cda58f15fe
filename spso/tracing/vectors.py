"""Arithmetic on arrays of real cells, which finds the vectors in them.

A *lane* is the cells along one axis, and a *run* is consecutive elements of one step. A lane is cut
into *pieces*: runs, constants, and repeats of one cell. An operation on a piece is one step.
"""

from collections.abc import Sequence
from functools import reduce as fold
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.program import reference
from spso.program.steps import Step
from spso.program.tables import LOOSE_VALUES
from spso.spec import limits
from spso.tracing import cells as cell_math
from spso.tracing.blame import mistake
from spso.tracing.cells import Cells, are_traced, codes, is_constant, of_scalar, of_step, step_of
from spso.tracing.tape import Tape, Unroll

_BREAK, _RUN, _REPEAT, _CONSTANTS = range(4)  # how a cell goes on from the one before it
_SHORTEST_TABLE = 5  # fewer constants are cheaper one by one
_SHORTEST_PIECES = 2.5  # on average, for an axis of several to be worth vectors
_ROWS_PREFERENCE = 8  # an axis of run-time data stays the vector against one this much longer
_SHORT_LOOP = 128  # trips. Such a loop is unrolled if that lets a vector follow the data's rows.
_IDENTITIES = {"add": 0.0, "multiply": 1.0}


def elementwise(
    tape: Tape, name: str, operands: Sequence[Cells], table: int | None = None
) -> Cells:
    """NumPy's function `name` of broadcast operands; or with the step `table`, a look-up in it."""
    if not any(operand.ndim for operand in operands):
        return _on_piece(tape, name, operands, table)
    operands = np.broadcast_arrays(*operands)
    if operands[0].size > limits.ELEMENTS:
        advice = f"the limit is {limits.ELEMENTS:,} elements; check how it broadcasts"
        tape.fail(mistake(f"an array of shape {operands[0].shape} is too large: {advice}"))
    result = np.empty(operands[0].shape)
    axis, cuts = _best_axis(tape, operands, name)
    written, *read = (np.moveaxis(cells, axis, -1) for cells in (result, *operands))
    for index in np.ndindex(written.shape[:-1]):
        for start, end in pairwise(cuts):
            piece = (*index, slice(start, end) if end - start > 1 else start, ...)
            written[piece] = _on_piece(tape, name, [lanes[piece] for lanes in read], table)
    return result


def reduce(tape: Tape, name: str, cells: Cells, axes: Sequence[int]) -> Cells:
    """Combines along each of `axes`, and leaves them with length 1."""
    vector_axis = _best_axis(tape, [cells])[0] if cells.ndim else None
    for axis in sorted(axes, key=lambda axis: axis != vector_axis):
        lanes = np.moveaxis(cells, axis, -1)
        cuts = _cuts(tape, [lanes]) if lanes.size else range(lanes.shape[-1] + 1)
        terms = []
        for start, end in pairwise(cuts):
            terms += _reduced(tape, name, lanes[..., start:end])
        if name in _IDENTITIES and len(terms) != 1:  # so that the first has the form of the others
            terms.insert(0, np.full(lanes.shape[:-1], _IDENTITIES[name]))
        if not terms:
            raise ValueError(f"the {name} of an empty array does not exist")
        cells = np.expand_dims(fold(lambda a, b: elementwise(tape, name, [a, b]), terms), axis)
    return cells.copy()


def scan(tape: Tape, name: str, cells: Cells, axis: int) -> Cells:
    """Every partial result of `reduce`."""
    result = cells.copy()
    lanes = np.moveaxis(result, axis, -1)
    length = lanes.shape[-1]
    if length > 1 and all(is_vector(tape, lane) for lane in lanes.reshape(-1, length)):
        for index in np.ndindex(lanes.shape[:-1]):
            step = Step("scan", (vector(tape, lanes[index]),), length, name)
            lanes[index] = of_step(tape, tape.add(step))
    else:
        for index in range(1, length):
            lanes[..., index] = elementwise(tape, name, [lanes[..., index - 1], lanes[..., index]])
    return result


def is_vector(tape: Tape, lane: Cells) -> bool:
    """Whether the lane is one run, or the host will make it one."""
    return bool((_links(lane) == _RUN).all()) or _is_joined(tape, lane)


def is_piece(lane: Cells) -> bool:
    links = _links(lane)
    return bool(len(links) and links[0] != _BREAK and (links == links[0]).all())


def vector(tape: Tape, lane: Cells) -> int:
    """The step for a piece, which for a repeat is a scalar, or for any lane that the host joins."""
    if is_constant(lane):
        return tape.constant(lane)
    if len(lane) == 1 or (codes(lane) == codes(lane)[0]).all():
        return step_of(tape, lane[0, ...])
    steps, indices = cell_math.places(lane), cell_math.indices(lane)
    if (_links(lane) == _RUN).all():
        return tape.slice(int(steps[0]), int(indices[0]), len(lane))
    cuts = [0, *np.flatnonzero(np.diff(steps)) + 1, len(lane)]
    if len(cuts) == 2:
        cuts = _piece_cuts(_links(lane)[None])
        if len(cuts) > _SHORTEST_TABLE:
            return tape.add(Step("take", (int(steps[0]),), len(lane), tuple(indices.tolist())))
    pieces = [lane[start:end] for start, end in pairwise(cuts)]
    return tape.add(Step("join", tuple(whole(tape, piece) for piece in pieces), len(lane)))


def whole(tape: Tape, lane: Cells) -> int:
    """As `vector`, but with as many elements as the lane has."""
    place = vector(tape, lane)
    return tape.stretched(place, len(lane)) if len(lane) > 1 else place


def follows(tape: Tape, cells: Cells, axis: int) -> int:
    """The tables whose rows the length of an axis may follow."""
    if not cells.size:
        return 0
    lane = np.moveaxis(cell_math.parts(cells)[0], axis, -1)[(0,) * (cells.ndim - 1)]
    steps = cell_math.places(lane)
    steps = steps[1:][(np.diff(steps) == 0) & (np.diff(codes(lane)) != 0) & (steps[1:] >= 0)]
    return fold(int.__or__, (tape.follows[place] for place in np.unique(steps)), 0)


def _on_piece(tape: Tape, name: str, pieces: Sequence[Cells], table: int | None) -> Cells:
    """The function of single cells, or of pieces of one length."""
    if table is None and all(map(is_constant, pieces)):
        return np.asarray(reference.elementwise(name)(*pieces), float)
    step, cells = (vector, of_step) if pieces[0].ndim else (step_of, of_scalar)
    operands = [step(tape, piece) for piece in pieces]
    return cells(tape, tape.apply(name, operands if table is None else [table, *operands]))


def _reduced(tape: Tape, name: str, pieces: Cells) -> list[Cells]:
    """Terms for the same piece of every lane: one for it all, or one for each element."""
    length = pieces.shape[-1]
    lanes = pieces.reshape(-1, length)
    if name not in _IDENTITIES and (codes(lanes) == codes(lanes)[:, :1]).all():
        return [pieces[..., 0]]
    is_long = length >= _SHORTEST_TABLE
    if length == 1 or not all(
        is_constant(lane) or is_vector(tape, lane) or (is_long and is_piece(lane)) for lane in lanes
    ):
        return [pieces[..., index] for index in range(length)]
    result = np.empty(len(lanes))
    for index, lane in enumerate(lanes):
        if is_constant(lane):
            result[index] = getattr(np, name).reduce(lane)
        else:
            step = Step("reduce", (whole(tape, lane),), None, "sum" if name == "add" else name)
            result[index] = of_step(tape, tape.add(step))
    return [result.reshape(pieces.shape[:-1])]


def _links(lanes: Cells) -> NDArray[np.int64]:
    """How each cell but the first goes on from the one before it, along the last axis."""
    traced, steps = are_traced(lanes), np.diff(codes(lanes))
    both = (
        traced[..., 1:] & traced[..., :-1] & (cell_math.indices(lanes)[..., 1:] != cell_math.TRIP)
    )
    neither = ~traced[..., 1:] & ~traced[..., :-1]
    return both * (_RUN * (steps == 1) + _REPEAT * (steps == 0)) + _CONSTANTS * neither


def _piece_cuts(links: NDArray[np.int64]) -> list[int]:
    """Where to cut so that every row of `links` is in pieces, both ends included."""
    ends = links == _BREAK
    ends[:, 1:] |= (links[:, 1:] != links[:, :-1]) & (links[:, :-1] != _BREAK)
    return [0, *(np.flatnonzero(ends.any(axis=0)) + 1).tolist(), links.shape[1] + 1]


def _cuts(tape: Tape, operands: Sequence[Cells]) -> Sequence[int]:
    """The pieces along the last axis that all operands share, or else every element."""
    length = operands[0].shape[-1]
    lanes = np.concatenate([operand.reshape(-1, length) for operand in operands])
    links = _links(lanes)
    for index in np.flatnonzero(((links != links[:, :1]) | (links == _BREAK)).any(axis=1)):
        if not _is_joined(tape, lanes[index]):
            if (links[index] == _BREAK).all():
                return range(length + 1)
            continue
        links[index] = _RUN
    cuts = _piece_cuts(links)
    is_worth = len(cuts) == 2 or length >= _SHORTEST_PIECES * (len(cuts) - 1)
    is_worth |= max(np.diff(cuts)) >= _SHORTEST_TABLE
    return cuts if is_worth else range(length + 1)


def _is_joined(tape: Tape, lane: Cells) -> bool:
    """Whether the host makes one vector of a lane. That of two tables would have no length."""
    is_too_short = len(lane) < _SHORTEST_TABLE
    if is_too_short or not tape.setting.precompute or cell_math.are_in_trip(lane).any():
        return False
    steps = cell_math.places(lane)
    vectors = np.unique(steps[1:][(np.diff(steps) == 0) & (steps[1:] >= 0)]).tolist()
    lengths = {tape.follows[place] for place in vectors if tape.steps[place].length}
    return len(lengths) == 1 and not cell_math.sources(tape, lane).point


def _best_axis(tape: Tape, operands: Sequence[Cells], name: str = "") -> tuple[int, Sequence[int]]:
    """The axis whose pieces are longest, and its cuts."""
    shape = operands[0].shape
    best: tuple[float, int, Sequence[int]] = 0, len(shape) - 1, range(shape[-1] + 1)
    in_trip = tape.loop and any(cell_math.are_in_trip(operand).any() for operand in operands)
    for axis, length in enumerate(shape if operands[0].size else ()):
        if length < 2:
            continue
        has_rows = any(follows(tape, operand, axis) for operand in operands)
        if in_trip:  # a loop has only scalars, so it gives way to a vector that is worth more
            trips = tape.loop.trips
            if length > trips or (has_rows and length > LOOSE_VALUES and trips <= _SHORT_LOOP):
                tape.fail(Unroll())
            continue
        lanes = [np.moveaxis(operand, axis, -1) for operand in operands]
        if name == "power" and _are_small_powers(lanes[1]):
            continue
        if length < _SHORTEST_TABLE and not any((_links(each) == _RUN).any() for each in lanes):
            continue
        cuts = _cuts(tape, lanes)
        weight = length / (len(cuts) - 1)
        if weight > 1 and (weight := weight * (_ROWS_PREFERENCE if has_rows else 1)) > best[0]:
            best = weight, axis, cuts
    return best[1:]


def _are_small_powers(exponents: Any) -> bool:
    """Whether they differ along the lanes, and products would serve better than exp and log."""
    return bool(np.isin(exponents, np.arange(-16, 17)).all() and np.diff(exponents).any())
