"""From a function to a program that agrees with it, at every number of rows that it allows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from spso.program.reference import Reference
from spso.program.steps import Doubles, Program
from spso.program.tables import Arrays, Table, default_capacity, matrices
from spso.spec import limits
from spso.spec.graph import Rows
from spso.support.errors import Error
from spso.tracing import rows
from spso.tracing.blame import Namespace, blamed, defined, mistake
from spso.tracing.function import UserFunction
from spso.tracing.patching import exclusive, watching
from spso.tracing.recording import Recording, record
from spso.tracing.sampling import Sample, difference, sample
from spso.tracing.tape import DataNeeded, LengthRead, Setting, Style, Tape, Unroll

_FEWEST_SAMPLES = 24
_SAMPLED_WORK = 2_000_000  # elements, over all the points at which the real function is called
_RULE = (
    "the function must not draw random numbers, keep state between calls or mix the rows of a batch"
)
_NO_SOURCE = (
    "; without its source, nor can it rely on an exception or share an array that it updates"
)


class Trace(NamedTuple):
    program: Program
    tables: list[Table]
    witness: Sample  # a call of the real function, by which to tell later that it is still the same


def trace(function: UserFunction, points: Doubles, capacity: int | None, precompute: bool) -> Trace:
    """The program is checked against the real function at as many `points` as is quick."""
    with exclusive():
        return _Tracer(function, points, capacity, precompute).trace()


class _Tracer:
    def __init__(
        self, function: UserFunction, points: Doubles, capacity: int | None, precompute: bool
    ) -> None:
        self._function, self._points, self._precompute = function, points, precompute
        self._where = defined(function.fun)
        self._tables = {name: Table.of(name, value) for name, value in function.values.items()}
        self._capacities = [capacity or default_capacity(t.rows) for t in self._tables.values()]
        self._visited: dict[int, Namespace] = {}
        self._samples: list[Sample] = []

    def trace(self) -> Trace:
        witness = self._first_sample()
        errors: list[Error] = []
        for style in Style:
            try:
                recording = self._checked_recording(style)
            except (Error, Unroll) as error:
                errors += [error] if isinstance(error, Error) else []
                if not self._tape.rewrote:
                    break
            else:
                program = self._with_run_time_rows(recording)
                outputs = {n: p for n, p in program.outputs.items() if n in ("value", "violation")}
                return Trace(Program(program.steps, outputs).pruned(), self._all_tables, witness)
        raise errors[0]

    @property
    def _all_tables(self) -> list[Table]:
        return list(self._tables.values())

    def _named(self, bits: int) -> list[str]:
        return [name for bit, name in enumerate(self._tables) if bits >> bit & 1]

    def _change(self, names: list[str], **changes: Any) -> None:
        self._tables |= {name: replace(self._tables[name], **changes) for name in names}

    def _sample(self, count: int) -> None:
        for index in range(len(self._samples), min(count, len(self._points))):
            x, company = self._points[index], self._points[index - 1]
            self._samples.append(sample(self._function, x, company, {}))

    def _first_sample(self) -> Sample:
        """The first call that works. It shows which modules the function runs through."""
        for count in range(1, len(self._points) + 1):
            with watching(self._visited):
                self._sample(count)
            if self._samples[-1].error is None:
                return self._samples[-1]
        error: Any = self._samples[0].error
        raise blamed(error, f" at all {len(self._points)} points tried; give an x0 where it works")

    def _data(self, arrays: Arrays) -> dict[str, Doubles]:
        own = {name: table.values for name, table in self._tables.items()}
        return matrices(self._all_tables, own | arrays)

    def _record(self, setting: Setting) -> Recording:
        self._tape = Tape(setting)
        variables, visited = self._points.shape[1], self._visited.values()
        return record(self._tape, self._function, variables, self._all_tables, visited)

    def _checked_recording(self, style: Style) -> Recording:
        arguments = sum(1 << bit for bit, n in enumerate(self._tables) if n in self._function.args)
        setting = Setting(self._data({}), self._capacities, arguments, self._precompute, style)
        while True:
            try:
                recording = self._record(setting)
                break
            except DataNeeded as needed:
                self._make_constant(needed)
        if any((step.length or 0) > limits.ROWS for step in recording.program.steps):
            limit = f"more than {limits.ROWS:,} elements along one axis; thin or average them"
            raise mistake(f"the objective works on {limit}", self._where)
        reference = Reference(recording.program, setting.data)
        self._sample(max(_SAMPLED_WORK // reference.work, _FEWEST_SAMPLES))
        if found := difference(self._function, reference, self._samples, {}):
            raise mistake(f"{found}; {_RULE}{_NO_SOURCE * (not self._tape.rewrote)}", self._where)
        return recording

    def _make_constant(self, needed: DataNeeded) -> None:
        """One of `args` that Python itself needs becomes a constant. One of `data` never does."""
        names = self._named(needed.tables)
        if declared := [name for name in names if name not in self._function.args]:
            advice = "if it need not change between runs, give it in args instead"
            why = needed.why.replace("on x", "on data")
            raise mistake(f"{declared[0]!r} is run-time data, but {why}; or {advice}", needed.where)
        self._change(names, constant=True, reason=f"{needed.where} needs its value while tracing")

    def _with_run_time_rows(self, recording: Recording) -> Program:
        """Lets each group of tables change its rows, if that changes nothing but lengths."""
        program, first = recording.program, self._tape
        self._change(
            [name for name, table in self._tables.items() if not table.constant],
            reason="the objective takes its elements one by one",
        )
        candidates = self._candidates(recording, first)
        changes = {bits: self._follow(program, first, bits) for bits in rows.groups(candidates)}
        # Tables that one loop indexes side by side need not meet in any step.
        for count in {table.rows for table in self._all_tables}:
            alike = [b for b, c in changes.items() if c is None and self._rows(b) == {count}]
            if len(alike) > 1 and (found := self._follow(program, first, sum(alike))) is not None:
                changes[sum(alike)] = found
        followed = {self._named(b)[0]: (b, c) for b, c in changes.items() if c is not None}
        clashing = rows.clashing({name: found for name, (_, found) in followed.items()})
        kept: list[rows.Changes] = []
        for name, (bits, found) in followed.items():
            trial = rows.with_changes(program, [*kept, found])
            if name not in clashing and (least := self._fewest(trial, bits)) is not None:
                kept.append(found)
                room = self._capacities[bits.bit_length() - 1]
                self._change(self._named(bits), length=name, capacity=room, fewest=least)
        return rows.with_changes(program, kept)

    def _candidates(self, recording: Recording, tape: Tape) -> list[int]:
        """Sets of tables that meet row by row. A table that is only indexed is in none."""
        steps, found = recording.program.steps, []
        for step, follows in zip(steps, recording.follows, strict=True):
            found += [follows] if step.name != "data" else []
            if step.name not in ("item", "data"):
                found += [recording.follows[o] for o in step.operands if steps[o].name == "data"]
        indexed = {step.detail[0] for step in steps if step.name == "data"}
        counted = tape.all_sources(range(len(tape.steps))).rows
        for bit, table in enumerate(self._all_tables):
            is_free = table.name not in indexed or counted >> bit & 1
            found += [1 << bit] if is_free and table.rows > 1 and not table.constant else []
        return found

    def _rows(self, bits: int) -> set[int]:
        return {self._tables[name].rows for name in self._named(bits)}

    def _resized(self, bits: int, count: int) -> Arrays:
        return {name: self._tables[name].resized(count) for name in self._named(bits)}

    def _follow(self, program: Program, first: Tape, bits: int) -> rows.Changes | None:
        names, room = self._named(bits), self._capacities[bits.bit_length() - 1]
        given = self._tables[names[0]].rows
        if room < given:
            raise Error(f"capacity={room} is less than the {given} rows of {names[0]!r}; raise it")
        other = max(room, given + 1)
        reason = "the objective depends on that number of rows in more than the lengths of its sums"
        changed, where = None, _pinned_at(first.pinned, bits)
        try:
            if where is None and len(self._rows(bits)) == 1:
                data = self._data(self._resized(bits, other))
                longer = self._record(replace(first.setting, data=data, lengths=first.lengths_read))
                changed = rows.following(program, longer.program, names[0], given, other - given)
        except LengthRead as read:
            where = read.where
        except Error, DataNeeded, Unroll:
            reason = "the objective cannot be traced with more rows"
        self._change(names, reason=f"{where} takes that length as a constant" if where else reason)
        return changed

    def _fewest(self, program: Program, bits: int) -> int | None:
        """The least number of rows from which on the real function agrees; None if none does."""
        name = self._named(bits)[0]
        given, least = self._tables[name].rows, rows.fewest(program.steps, name)
        if not any(isinstance(step.length, Rows) or step.name == "count" for step in program.steps):
            least = min(least, given)
        found = given
        counts = {least, least + 1, least + 2, (least + given) // 2, given - 1}
        for count in [given + 1, *sorted((n for n in counts if least <= n < given), reverse=True)]:
            if not self._agrees(program, self._resized(bits, count)):
                return None if count > given else found
            found = min(count, given)
        return found

    def _agrees(self, program: Program, arrays: Arrays) -> bool:
        points = [each.x for each in self._samples if each.error is None][:2]
        try:
            samples = [sample(self._function, x, points[0], arrays) for x in points]
            reference = Reference(program, self._data(arrays))
            is_defined = any(each.error is None for each in samples)
            return is_defined and not difference(self._function, reference, samples, arrays)
        except Error, ValueError, IndexError:  # the last two are the program's, on too few rows
            return False


def _pinned_at(pinned: Mapping[int, str], bits: int) -> str | None:
    return next((where for tables, where in pinned.items() if tables & bits), None)
