"""Runs the stages from an objective to its graph."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spso.spec import limits
from spso.spec.graph import Apply, Field, Graph, Reduce, Rows, Scan, fewest
from spso.support.errors import Error
from spso.tracing import cells, reference, rows
from spso.tracing.array import Traced, cells_of, is_truth
from spso.tracing.blame import Namespace, blamed, defined, failed_library, mistake
from spso.tracing.lowering import lowered
from spso.tracing.objective import Objective
from spso.tracing.reference import Doubles, Sample
from spso.tracing.rolling import rolled
from spso.tracing.standins import standing_in, watching
from spso.tracing.tables import LOOSE_VALUES, Table, default_capacity
from spso.tracing.tape import POINT, DataNeeded, LengthRead, Program, Step, Tape, active

_POINTS_CHECKED = 4


def trace(objective: Objective, points: Doubles, capacity: int | None) -> tuple[Graph, list[Table]]:
    """The graph, checked against the real function at the first few `points` where that works."""
    tracer = _Tracer(objective, points.shape[1])
    with np.errstate(all="ignore"):
        samples = tracer.sample(points)
        with standing_in(objective.functions, tracer.visited.values()):
            program = tracer.first_trace()
            tracer.check(program, samples)
            program = tracer.with_run_time_rows(program, capacity)
    graph = tracer.graph(program)
    tables = [
        replace(table, fewest=fewest(graph, table.field.rows.name))
        if table.field and isinstance(table.field.rows, Rows)
        else table
        for table in tracer.tables.values()
    ]
    return graph, tables


class _Tracer:
    def __init__(self, objective: Objective, variables: int) -> None:
        self.objective, self.variables = objective, variables
        self.where = defined(objective.fun)
        self.tables = {name: Table.of(name, value) for name, value in objective.values.items()}
        self.visited: dict[int, Namespace] = {}
        self.lengths_read: list[object] = []

    def _change(self, name: str, **changes: Any) -> None:
        self.tables[name] = replace(self.tables[name], **changes)

    def sample(self, points: Doubles) -> list[Sample]:
        samples: list[Sample] = []
        undefined = Exception()
        for x, company in zip(points, np.roll(points, -1, axis=0), strict=True):
            values = {name: self.objective.real(name) for name in self.tables}
            try:
                with contextlib.nullcontext() if samples else watching(self.visited):
                    outputs = self.objective(x, values, company)
            except Error:
                raise
            except Exception as error:
                if not isinstance(error, ArithmeticError) and "math domain" not in str(error):
                    raise blamed(error) from error
                undefined = error
                continue
            real = {
                name: np.nan if np.imag(v) else float(np.real(v)) for name, v in outputs.items()
            }
            samples.append(Sample(x, real))
            if len(samples) == _POINTS_CHECKED:
                break
        if not samples:
            raise blamed(
                undefined, f" at all {len(points)} points tried; give an x0 where it works"
            )
        return samples

    def first_trace(self) -> Program:
        """The steps at the data's own shapes. Data that Python itself needs become constants."""
        while True:
            tape = Tape()
            try:
                program = self._record(tape, {})
            except DataNeeded as needed:
                for index, name in enumerate(self.tables):
                    if needed.sources & _source(index):
                        reason = f"{needed.where} needs its value while tracing"
                        self._change(name, constant=True, reason=reason)
            else:
                self.lengths_read = tape.lengths_read
                return program

    def _record(self, tape: Tape, other_rows: Mapping[str, int]) -> Program:
        token = active.set(tape)
        try:
            x = Traced(cells.of_step(tape, tape.add(Step("input", (), self.variables), POINT)))
            values = {
                name: self._argument(tape, table, other_rows.get(name, table.rows), _source(index))
                for index, (name, table) in enumerate(self.tables.items())
            }
            outputs = self.objective(x, values)
            places = {name: cells.scalar(tape, cells_of(v).item()) for name, v in outputs.items()}
            if tape.failure is None:
                return rolled(tape, places)
        except Exception as error:
            if tape.failure is None and not isinstance(error, Error):
                raise blamed(error, _advice(failed_library(error))) from error
            tape.failure = tape.failure or error
        finally:
            active.reset(token)
        raise tape.failure from None

    def _argument(self, tape: Tape, table: Table, count: int, source: int) -> Any:
        if table.constant:
            return self.objective.real(table.name)
        length = count if table.rows > 1 else None
        steps = [Step("data", (), length, (table.name, column)) for column in range(table.columns)]
        matrix = np.stack([cells.of_step(tape, tape.add(step, source)) for step in steps], axis=-1)
        shape = table.shape(count)
        array = np.empty(shape, complex)
        array.flat[table.matrix(np.arange(array.size).reshape(shape)).ravel()] = matrix.ravel()
        return Traced(array, is_truth(self.objective.real(table.name)))

    def check(self, program: Program, samples: Sequence[Sample]) -> None:
        if any((step.length or 0) > limits.ROWS for step in program.steps):
            limit = f"more than {limits.ROWS:,} elements along one axis; thin or average them"
            raise mistake(f"the objective works on {limit}", self.where)
        data = {name: table.matrix(table.values) for name, table in self.tables.items()}
        if difference := reference.difference(program, samples, data, self.objective.maximize):
            raise mistake(difference, self.where)

    def with_run_time_rows(self, program: Program, capacity: int | None) -> Program:
        """Gives each table its field, and the steps the lengths that follow its rows."""
        steps = program.steps.copy()
        read = {step.detail[0] for step in steps if step.name == "data"}
        groups = rows.combined_by_row(program)
        for name, table in self.tables.items():
            if name not in read:
                continue
            field = Field(name, table.columns, table.rows, table.rows)
            loose = table.values.size <= LOOSE_VALUES and not any(name in g for g in groups)
            if loose or table.rows == 1:
                field = Field(name, table.values.size)
            self._change(name, field=field, reason="the objective takes its elements one by one")
        for group in groups:
            names = [name for name in self.tables if name in group]
            for place, step in self._follow(program, names, capacity).items():
                steps[place] = step
        return program._replace(steps=steps)

    def _follow(self, program: Program, names: list[str], capacity: int | None) -> dict[int, Step]:
        given = self.tables[names[0]].rows
        room = capacity or default_capacity(given)
        if room < given:
            raise Error(f"capacity={room} is less than the {given} rows of {names[0]!r}; raise it")
        other = max(room, given + 1)
        reason = "the objective depends on that number of rows in more than the lengths of its sums"
        changed = None
        try:
            if all(self.tables[name].rows == given for name in names):
                longer = self._record(Tape(self.lengths_read), dict.fromkeys(names, other))
                changed = rows.following(program, longer, names[0], given, other - given)
        except LengthRead as read:
            reason = (
                f"{read.where} takes that length as a constant (np.mean and np.zeros_like do not)"
            )
        except (Error, DataNeeded):
            reason = "the objective cannot be traced with more rows"
        for name in names:
            if changed is None:
                self._change(name, reason=reason)
            else:
                self._change(
                    name, field=Field(name, self.tables[name].columns, Rows(names[0]), room)
                )
        return changed or {}

    def graph(self, program: Program) -> Graph:
        fields = {name: table.field for name, table in self.tables.items() if table.field}
        graph = lowered(program, fields, {name: self.tables[name].columns for name in fields})
        count = sum(isinstance(node, Apply | Reduce | Scan) for node in graph.nodes)
        if count > limits.OPERATIONS:
            limit = (
                f"the limit is {limits.OPERATIONS:,}; shorten its loops, or work on whole arrays"
            )
            raise mistake(f"the objective has {count:,} operations, but {limit}", self.where)
        return graph


def _source(index: int) -> int:
    """The bit in `Tape.sources` of the table at `index`."""
    return POINT << (index + 1)


def _advice(library: str | None) -> str:
    if library is None:
        return " (while tracing; see docs/objectives.md)"
    return f" (this call of {library} cannot be traced; write it in NumPy, or use spso.Optimizer)"
