"""Splits a program between the host, which works in float64 once for each run, and the chip."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from spso.program.reference import Reference
from spso.program.steps import Program, Step
from spso.program.tables import LOOSE_VALUES, Table
from spso.spec.binary32 import Floats
from spso.spec.graph import Field, Graph, Rows
from spso.support.errors import Error

# The chip does these to data exactly and all but free of cost, so they need no host.
_EXACT = {"slice", "item", "negative", "absolute", "logical_not", "logical_and", "logical_or"}
_HOST_ONLY = {"arange", "take", "join", "call", "result"}


def staged(program: Program, precompute: bool) -> Program:
    """The program with its `derived` fields: all that the chip reads and the host can work out."""
    steps = program.steps
    on_chip = program.varying.copy() if precompute else set(range(len(steps)))
    for place, step in enumerate(steps):
        is_exact = step.name in _EXACT and (on_chip - program.varying).issuperset(step.operands)
        if step.name in ("constant", "data") or is_exact or plain_count(step):
            on_chip.add(place)
    tables = program.looked_up - program.varying
    on_chip -= {place for place in tables if steps[place].name not in ("constant", "data")}

    derived: dict[int, None] = {}
    needed = set(program.outputs.values())
    for members in reversed(program.order):
        for place in members if not needed.isdisjoint(members) else ():
            step = steps[place]
            possible = step.name not in _HOST_ONLY and (step.name != "count" or plain_count(step))
            if place in on_chip and possible:
                needed.update(step.operands)
            elif precompute:
                derived[place] = None
            else:
                advice = "work it out beforehand and give it as data, or leave out precompute=False"
                raise Error(f"{step.line}: only a host can do this to run-time data; {advice}")
    return replace(program, derived={f"#{n}": p for n, p in enumerate(sorted(derived), 1)})


def plain_count(step: Step) -> Rows | None:
    """The run-time length that a step counts, if it is just that."""
    if step.name != "count" or [factor for _, factor in step.detail[1]] != [1]:
        return None
    return Rows(step.detail[1][0][0], step.detail[0])


def chip_steps(program: Program) -> list[int]:
    """The steps that become nodes of the graph, in order. The derived ones read nothing."""
    steps = list(program.steps)
    for place in program.derived.values():
        steps[place] = steps[place]._replace(operands=())
    return sorted(place for each in Program(steps, program.outputs).order for place in each)


def fields(program: Program, tables: Sequence[Table]) -> dict[str, Field]:
    """What the chip holds: the tables that it reads, and the derived values."""
    by_name = {table.name: table for table in tables}
    derived = set(program.derived.values())
    steps = [program.steps[place] for place in chip_steps(program) if place not in derived]
    found: dict[str, Field] = {}
    for name, place in program.derived.items():
        extent = program.steps[place].length
        room = by_name[extent.name].capacity + extent.offset if isinstance(extent, Rows) else extent
        found[name] = Field(name, 1, extent, room or 1)

    read = {step.detail[0] for step in steps if step.name == "data"}
    # A length reaches the chip with a field that has it.
    lengths = {e.name for s in steps if isinstance(e := plain_count(s) or s.length, Rows)}
    lengths -= {by_name[name].length for name in read}
    lengths -= {field.rows.name for field in found.values() if isinstance(field.rows, Rows)}
    operands = [program.steps[o] for s in steps if s.name != "item" for o in s.operands]
    whole = {operand.detail[0] for operand in operands if operand.name == "data"}
    own = {t.name: _field(t, t.name in whole) for t in tables if t.name in read | lengths}
    return own | found


def _field(table: Table, is_read_whole: bool) -> Field:
    rows, columns = table.matrix(table.values).shape
    if table.length:
        return Field(table.name, columns, Rows(table.length), table.capacity)
    if rows == 1 or (table.values.size <= LOOSE_VALUES and not is_read_whole):
        return Field(table.name, rows * columns)
    return Field(table.name, columns, rows, rows)


def chip_data(graph: Graph, program: Program, data: Mapping[str, np.ndarray]) -> dict[str, Floats]:
    """`Settings.data`, from each table as rows and columns."""
    known = Reference(program, data).known if program.derived else {}
    rounded = {}
    for field in graph.fields:
        if (place := program.derived.get(field.name)) is None:
            values, what = data[field.name], f"the data {field.name!r} holds"
        else:
            values, what = known[place], f"{program.steps[place].line}: on the run's data this is"
        largest = np.abs(values[np.isfinite(values)]).max(initial=0)
        is_tiny = place is None and 0 < largest < np.finfo(np.float32).smallest_normal
        if largest > np.finfo(np.float32).max or is_tiny:
            raise Error(f"{what} {largest:.3g}, outside float32's range; change its units")
        rounded[field.name] = np.reshape(values, (-1, field.columns)).astype(np.float32)
    return rounded
