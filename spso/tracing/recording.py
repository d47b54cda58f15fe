"""One run of the function on traced arrays."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spso.program.steps import Program, Step
from spso.program.tables import Table
from spso.support.errors import Error
from spso.tracing import cells
from spso.tracing.array import Traced, cells_of, is_python_scalar
from spso.tracing.blame import Namespace, blamed, mistake
from spso.tracing.control import runtime
from spso.tracing.control.branches import SIDE_EFFECT
from spso.tracing.control.exceptions import invalidated
from spso.tracing.control.state import State
from spso.tracing.forms.labelled import Series
from spso.tracing.function import UserFunction
from spso.tracing.patching import standing_in
from spso.tracing.rolling import rolled
from spso.tracing.tape import Sources, Tape, Unroll, active


class Recording(NamedTuple):
    program: Program
    follows: list[int]  # for each step, the tables whose rows its length may follow


def record(
    tape: Tape,
    function: UserFunction,
    variables: int,
    tables: Sequence[Table],
    visited: Iterable[Namespace],
) -> Recording:
    """Whatever happens, the user's state is afterwards as it was before."""
    state = State(function.functions)
    tape.outer_state = set(state.holders)
    token = active.set(tape)
    try:
        with standing_in(state.functions, visited), np.errstate(all="ignore"):
            x = tape.add(Step("input", (), variables), Sources(point=True))
            values = {t.name: _argument(tape, function, t, 1 << n) for n, t in enumerate(tables)}
            outputs = function(Traced(cells.of_step(tape, x)), values, invoke=runtime.call)
            outputs["value"] = invalidated(tape, outputs["value"])
            places = {name: cells.step_of(tape, cells_of(v)) for name, v in outputs.items()}
    except Exception as error:
        tape.failure = tape.failure or _explained(tape, error)
        raise tape.failure from None
    finally:
        active.reset(token)
        state.restore()
    if tape.failure:
        raise tape.failure
    _check_effects(tape, places)
    program, origins = rolled(tape, places)
    if any(step.name == "pending" for step in program.steps):
        raise Unroll
    return Recording(program, [tape.follows[place] for place in origins])


def _argument(tape: Tape, function: UserFunction, table: Table, bit: int) -> Any:
    if table.constant:
        return function.real(table.name)
    rows, columns = tape.setting.data[table.name].shape
    length, follows = (rows, bit) if table.rows > 1 else (None, 0)
    steps = (Step("data", (), length, (table.name, column)) for column in range(columns))
    places = (tape.add(step, Sources(values=bit), follows) for step in steps)
    matrix = np.stack([cells.of_step(tape, place) for place in places], axis=-1)
    array = np.empty(table.shape(rows), table.values.dtype)
    by_row = np.moveaxis(np.atleast_1d(array), table.axis, 0)
    by_row[...] = matrix.view(array.dtype).reshape(by_row.shape)
    value = Traced(array, table.kind, is_python_scalar(function.values[table.name]))
    labels = function.labels(table.name, rows)
    return value if labels is None else Series(value, labels)


def _explained(tape: Tape, error: Exception) -> Exception:
    lost = (why for name, why in tape.lost.items() if repr(name) in str(error))
    if isinstance(error, NameError) and (why := next(lost, None)):
        return why
    if isinstance(error, Error):
        return error
    explained = blamed(error, tracing=True)
    explained.__cause__ = error
    return explained


def _check_effects(tape: Tape, outputs: dict[str, int]) -> None:
    """What a branch leaves in the user's state is a side effect, unless the result needs it."""
    needed = Program(tape.steps, outputs).upstream(outputs.values()) if tape.effects else set()
    for values, line in tape.effects:
        if all(needed.isdisjoint(cells.steps_in(value.cells)) for value in values):
            raise mistake(SIDE_EFFECT.format("changes something outside the function"), line)
