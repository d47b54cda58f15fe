"""Scalar truths and selections by them. A truth is traced, or a `bool` if it is certain."""

from typing import Any

import numpy as np

from spso.tracing.array import (
    Traced,
    array,
    call,
    cells_of,
    is_in_trip,
    is_python_scalar,
    kind_of,
    sources_of,
    varies,
    widest,
    wrapped,
)
from spso.tracing.cells import codes, parts
from spso.tracing.control.state import Unlike
from spso.tracing.tape import active, current_tape

Truth = Any


def truth(value: Any) -> Truth:
    """What `if` makes of a value."""
    if isinstance(value, list) and (tape := active.get()) and tape.loop:
        tape.loop.check_length(value)
    if not (isinstance(value, Traced) and varies(value)):
        return bool(value)
    sources = sources_of(value)
    can_be_constant = not sources.point and not sources.values & ~current_tape().setting.arguments
    if can_be_constant and not is_in_trip(value):  # then only one of the branches needs hardware
        return bool(value)
    scalar = Traced(value.cells.reshape(()), value.kind)
    return scalar if value.kind == "b" else scalar != 0


def both(a: Truth, b: Truth) -> Truth:
    for one, other in (a, b), (b, a):
        if not varies(one):
            return other if one else False
    return a & b


def either(*truths: Truth) -> Truth:
    found: Truth = False
    for each in truths:
        if not varies(each) and each:
            return True
        if varies(each):
            found = each if found is False else found | each
    return found


def negated(a: Truth) -> Truth:
    return np.logical_not(a) if varies(a) else not a


def selected(condition: Truth, a: Any, b: Any) -> Any:
    """`a if condition else b`, for numbers or arrays. Cells that agree need no multiplexer."""
    python, kind = is_python_scalar(a) and is_python_scalar(b), widest(kind_of(a), kind_of(b))
    one, other = cells_of(a), cells_of(b)
    if one.ndim and other.ndim and one.shape != other.shape:
        raise Unlike
    if kind == "b" and not one.ndim and not other.ndim:
        return wrapped(cells_of(_selected_truth(condition, a, b)), "b", python)
    dtype = complex if kind == "c" else float
    result, other = (each.astype(dtype) for each in np.broadcast_arrays(one, other))
    for new, old in zip(parts(result), parts(other), strict=True):
        differ = codes(new) != codes(old)
        where = ... if differ.all() else differ
        if differ.any():
            new[where] = cells_of(call(np.where, condition, Traced(new[where]), Traced(old[where])))
    return wrapped(result, kind, python)


def _selected_truth(condition: Truth, a: Any, b: Any) -> Truth:
    def known(value: Any, where: bool) -> Truth:
        if not varies(value):
            return bool(value)
        return where if codes(cells_of(value)) == codes(cells_of(condition)) else array(value)

    a, b = known(a, True), known(b, False)
    if codes(cells_of(a)) == codes(cells_of(b)):
        return a
    if a is True:
        return either(condition, b)
    if b is True:
        return either(negated(condition), a)
    return either(both(condition, a), both(negated(condition), b))
