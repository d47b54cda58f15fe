"""Arithmetic on arrays of cells, which finds the vectors in them.

A cell is one element of a traced array, packed in a complex number: a constant is itself, and
anything else has an imaginary part that names a step and an index in it. So NumPy does all the
indexing, reshaping and joining, with its own rules for views, and mixes in constants unaided.
Consecutive elements of one step are a *run*; an operation along runs is one step on vectors.
"""

from collections.abc import Sequence
from functools import reduce as fold
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.spec import limits
from spso.tracing.blame import mistake
from spso.tracing.tape import POINT, Step, Tape

Cells = NDArray[np.complex128]

_STRIDE = 2 * limits.ELEMENTS  # between steps, so that no run crosses from one to the next
_SHORTEST_TABLE = 5  # fewer constants are cheaper one by one
_ROWS_PREFERENCE = 8  # an axis of run-time data stays the vector against one this much longer
_IDENTITIES = {"add": 0.0, "multiply": 1.0}


def of_step(tape: Tape, place: int) -> Cells:
    step = tape.steps[place]
    if step.name == "constant":
        return (step.values if step.length else step.values[0, ...]).astype(complex)
    first = (place + 1) * _STRIDE
    return np.arange(first, first + step.length) * 1j if step.length else np.array(first * 1j)


def is_constant(cells: Cells) -> bool:
    return not (cells.imag.any() if cells.ndim else cells.item().imag)


def sources(tape: Tape, cells: Cells) -> int:
    """The inputs that any of the cells depends on."""
    places = np.unique(cells.imag[cells.imag != 0] // _STRIDE).astype(int) - 1
    return fold(int.__or__, (tape.sources[place] for place in places), 0)


def scalar(tape: Tape, cell: complex) -> int:
    """The step that gives one cell."""
    if not cell.imag:
        return tape.constant(cell.real)
    place, index = divmod(int(cell.imag), _STRIDE)
    return tape.item(place - 1, index)


def elementwise(tape: Tape, name: str, operands: Sequence[Cells]) -> Cells:
    """NumPy's function `name` of broadcast operands."""
    if not any(operand.ndim for operand in operands):
        return _on_scalars(tape, name, [operand.item() for operand in operands])
    operands = np.broadcast_arrays(*operands)
    if operands[0].size > limits.ELEMENTS:
        advice = f"the limit is {limits.ELEMENTS:,} elements; check how it broadcasts"
        tape.fail(mistake(f"an array of shape {operands[0].shape} is too large: {advice}"))
    result = np.empty(operands[0].shape, complex)
    axis = _vector_axis(tape, operands, name)
    if axis is None:
        flat = zip(*(operand.ravel().tolist() for operand in operands), strict=True)
        result.flat[:] = [_on_scalars(tape, name, cells) for cells in flat]
        return result
    written, *read = (np.moveaxis(cells, axis, -1) for cells in (result, *operands))
    for index in np.ndindex(written.shape[:-1]):
        lanes = [cells[index] for cells in read]
        if any(lane[0].imag for lane in lanes):
            written[index] = of_step(tape, tape.apply(name, [_vector(tape, v) for v in lanes]))
        else:
            written[index] = _folded(name, [np.real(lane) for lane in lanes])
    return result


def reduce(tape: Tape, name: str, cells: Cells, axes: Sequence[int]) -> Cells:
    """Combines along each of `axes`, left to right, and leaves them with length 1."""
    vector_axis = _vector_axis(tape, [cells])
    for axis in sorted(axes, key=lambda axis: axis != vector_axis):
        lanes = np.moveaxis(cells, axis, -1)
        if lanes.shape[-1] > 1 and _are_runs(lanes).all():
            result = np.empty(lanes.shape[:-1], complex)
            for index in np.ndindex(result.shape):
                step = Step("reduce", (_vector(tape, lanes[index]),), None, name)
                result[index] = of_step(tape, tape.add(step))
        else:
            terms = [lanes[..., index] for index in range(lanes.shape[-1])]
            if name in _IDENTITIES:  # so that the first term has the form of the others
                terms.insert(0, np.full(lanes.shape[:-1], _IDENTITIES[name], complex))
            if not terms:
                raise ValueError(f"the {name} of an empty array does not exist")
            result = fold(lambda a, b: elementwise(tape, name, [a, b]), terms)
        cells = np.expand_dims(result, axis)
    return cells


def scan(tape: Tape, name: str, cells: Cells, axis: int) -> Cells:
    """Every partial result of `reduce`."""
    result = cells.copy()
    lanes = np.moveaxis(result, axis, -1)
    length = lanes.shape[-1]
    if length > 1 and _are_runs(lanes).all():
        for index in np.ndindex(lanes.shape[:-1]):
            step = Step("scan", (_vector(tape, lanes[index]),), length, name)
            lanes[index] = of_step(tape, tape.add(step))
    else:
        for index in range(1, length):
            lanes[..., index] = elementwise(tape, name, [lanes[..., index - 1], lanes[..., index]])
    return result


def _on_scalars(tape: Tape, name: str, cells: Sequence[complex]) -> Cells:
    if any(cell.imag for cell in cells):
        return of_step(tape, tape.apply(name, [scalar(tape, cell) for cell in cells]))
    return np.array(_folded(name, [cell.real for cell in cells]), complex)


def _folded(name: str, constants: Sequence[Any]) -> Any:
    return getattr(np, name)(*constants)


def _vector(tape: Tape, lane: Cells) -> int:
    """The step for a run, for constants, or for one cell repeated."""
    first = lane[0].imag
    if not first:
        return tape.constant(lane.real)
    if lane[1].imag == first:
        return scalar(tape, lane[0])
    place, start = divmod(int(first), _STRIDE)
    return tape.slice(place - 1, start, len(lane))


def _are_runs(lanes: Cells) -> NDArray[np.bool_]:
    return np.asarray((np.diff(lanes.imag) == 1).all(axis=-1))


def _vector_axis(tape: Tape, operands: Sequence[Cells], name: str = "") -> int | None:
    """The best axis along which every lane of every operand is a `_vector`, if there is one."""
    weights = {}
    for axis, length in enumerate(operands[0].shape):
        if length < 2 or not operands[0].size:
            continue
        lanes = [np.moveaxis(operand, axis, -1) for operand in operands]
        runs = [_are_runs(lane) for lane in lanes]
        flat = [(lane.imag == lane.imag[..., :1]).all(axis=-1) for lane in lanes]
        if not all((run | same).all() for run, same in zip(runs, flat, strict=True)):
            continue
        if name == "power" and _are_small_powers(lanes[1]):
            continue
        heads = np.concatenate([lane[..., 0][run] for lane, run in zip(lanes, runs, strict=True)])
        if len(heads) or length >= _SHORTEST_TABLE:
            has_rows = operands[0].ndim > 1 and sources(tape, heads) & ~POINT
            weights[axis] = length * (_ROWS_PREFERENCE if has_rows else 1)
    return max(weights, key=weights.__getitem__, default=None)


def _are_small_powers(exponents: Cells) -> bool:
    """Whether they differ along the lanes, and products would serve better than exp and log."""
    values = exponents.real
    return is_constant(exponents) and bool(
        np.isin(values, np.arange(-16, 17)).all() and np.diff(values).any()
    )
