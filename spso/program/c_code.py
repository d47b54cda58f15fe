"""The host's part of a program as C99, so that an exported core's driver does it in double too."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spso.program.reference import Reference
from spso.program.steps import Program, Step
from spso.program.tables import Table, matrices
from spso.spec.graph import Rows
from spso.support.errors import Error

_SAME = "sqrt floor ceil rint trunc exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
_SAME += " cbrt erf erfc fabs"
_FORMULAS = {
    **{name: f"{name}({{0}})" for name in _SAME.split()},
    **{f"arc{name}": f"a{name}({{0}})" for name in "sin cos tan sinh cosh tanh".split()},  # noqa: SIM905
    **{name: f"{name}({{0}}, {{1}})" for name in ("hypot", "fmod", "fmin", "fmax", "copysign")},
    **dict.fromkeys(["power", "float_power"], "pow({0}, {1})"),
    **dict.fromkeys(["positive", "conjugate"], "{0}"),
    **dict.fromkeys(["radians", "deg2rad"], f"{{0}} * {math.pi / 180!r}"),
    **dict.fromkeys(["degrees", "rad2deg"], f"{{0}} * {180 / math.pi!r}"),
    **dict.fromkeys(["add", "sum"], "{0} + {1}"),
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "absolute": "fabs({0})",
    "square": "{0} * {0}",
    "reciprocal": "1 / {0}",
    "arctan2": "atan2({0}, {1})",
    "minimum": "{1} < {0} || isnan({1}) ? {1} : {0}",
    "maximum": "{1} > {0} || isnan({1}) ? {1} : {0}",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : fabs({0})",
    "heaviside": "{0} == 0 ? {1} : {0} > 0 ? 1 : {0} < 0 ? 0 : {0}",
    "remainder": "fmod({0}, {1}) + (fmod({0}, {1}) * {1} < 0 ? {1} : 0)",
    "floor_divide": "rint(({0} - fmod({0}, {1})) / {1}) - (fmod({0}, {1}) * {1} < 0)",
    "logaddexp": "{0} == {1} ? {0} + log(2.0) : fmax({0}, {1}) + log1p(exp(-fabs({0} - {1})))",
    "where": "{0} != 0 ? {1} : {2}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "logical_and": "{0} != 0 && {1} != 0",
    "logical_or": "{0} != 0 || {1} != 0",
    "logical_xor": "({0} != 0) != ({1} != 0)",
    "logical_not": "{0} == 0",
    "isfinite": "isfinite({0}) != 0",
    "isnan": "isnan({0}) != 0",
    "isinf": "isinf({0}) != 0",
}
_HARMLESS = 1e-5  # of a derived value's size: what rounding the data to float may change it by
_REMEDY = (
    "work it out beforehand and give the result as data, or make the Problem with precompute=False "
    "to have the core do it in float32"
)


class Parameter(NamedTuple):
    """A table, given row by row as `in{n}`, and if it has a run-time length, `rows{n}` of that."""

    table: Table
    columns: int
    rows: str | None  # the name of that length's parameter, if this is the first table to have it


class Preparation(NamedTuple):
    """Tables that have to be set together, and how the values that derive from them are found."""

    parameters: list[Parameter]
    takes_floats: bool  # whether the problem's own data loses nothing as floats
    statements: list[str]
    # For each field of the graph: its rows and columns, and its value at `row` and `column`.
    fields: dict[str, tuple[str, int, str]]
    lengths: dict[str, str]  # the parameter that has each run-time length


def refuse_without_host(program: Program | None, what: str) -> None:
    if program and program.derived:
        place = min(program.derived.values())
        raise Error(
            f"{program.steps[place].line}: the host works this out from the run-time data, in "
            f"float64, but {what} has no driver to do that; {_REMEDY}"
        )


def preparations(
    program: Program, tables: Sequence[Table], fields: Sequence[str]
) -> list[Preparation]:
    groups: list[tuple[set[str], list[str]]] = []  # tables, and the derived fields that read them
    for field, place in program.derived.items():
        names, derived = _tables_read(program, place, tables), [field]
        for other in [group for group in groups if group[0] & names]:
            groups.remove(other)
            names, derived = names | other[0], other[1] + derived
        groups.append((names, derived))
    return [
        _Writer(program, [t for t in tables if t.name in names], tables).prepared(derived, fields)
        for names, derived in groups
    ]


def _tables_read(program: Program, place: int, tables: Sequence[Table]) -> set[str]:
    """One that is only counted brings its length."""
    steps = [program.steps[each] for each in program.upstream([place])]
    names = {step.detail[0] for step in steps if step.name == "data"}
    lengths = {step.length.name for step in steps if isinstance(step.length, Rows)}
    lengths |= {name for step in steps if step.name == "count" for name, _ in step.detail[1]}
    return names | lengths - {table.length for table in tables if table.name in names}


class _Writer:
    def __init__(self, program: Program, tables: list[Table], every: Sequence[Table]) -> None:
        self._program, self._tables, self._every = program, tables, every
        self._lengths: dict[str, str] = {}
        self._parameters: list[Parameter] = []
        for number, table in enumerate(tables):
            is_new = table.length is not None and table.length not in self._lengths
            rows = self._lengths.setdefault(table.length or "", f"rows{number}") if is_new else None
            self._parameters.append(Parameter(table, table.matrix(table.values).shape[1], rows))

    def prepared(self, derived: list[str], on_chip: Sequence[str]) -> Preparation:
        program = self._program
        needed = program.upstream(program.derived[field] for field in derived)
        order = [members for members in program.order if members[0] in needed]
        fields = {
            field: (
                self._length(program.derived[field]),
                1,
                self._value(program.derived[field], "row"),
            )
            for field in derived
            if field in on_chip
        }
        for number, (table, columns, _) in enumerate(self._parameters):
            if table.name in on_chip:
                rows = self._lengths[table.length] if table.length else f"{table.rows}u"
                fields[table.name] = rows, columns, f"in{number}[row * {columns}u + column]"
        statements = [line for members in order for line in self._statements(members)]
        return Preparation(
            self._parameters, self._survives(derived), statements, fields, self._lengths
        )

    def _survives(self, derived: list[str]) -> bool:
        exact = matrices(self._every, {table.name: table.values for table in self._every})
        with np.errstate(all="ignore"):
            rounded = {name: each.astype(np.float32).astype(float) for name, each in exact.items()}
            one, other = (Reference(self._program, data).known for data in (exact, rounded))
            return all(
                np.allclose(one[p], other[p], 0, _HARMLESS * np.nanmax(abs(one[p])), equal_nan=True)
                for p in map(self._program.derived.__getitem__, derived)
            )

    def _statements(self, members: list[int]) -> Iterator[str]:
        steps = self._program.steps
        place, step = members[0], steps[members[0]]
        if step.name in ("call", "result"):
            name = re.findall(r"[\w.]+", step.detail)[0]
            raise Error(f"{step.line}: a C driver cannot call {name} on run-time data; {_REMEDY}")
        if step.name in ("constant", "take"):
            numbers = (
                map(_literal, step.values) if step.name == "constant" else map(str, step.detail)
            )
            kind, name = ("double", "v") if step.name == "constant" else ("uint32_t", "at")
            yield f"static const {kind} {name}{place}[] = {{{', '.join(numbers)}}};"
        if step.name in ("constant", "data"):
            return
        for member in members:
            room = self._room(steps[member])
            yield f"{'static ' * (room > 1)}double v{member}[{room}];"
        if step.name == "join":
            yield f"uint32_t end{place} = 0;"
            for piece in step.operands:
                yield f"{self._for(piece)} v{place}[end{place}++] = {self._value(piece)};"
        elif step.name == "reduce":
            total, term = f"v{place}[0]", self._value(step.operands[0])
            combined = _FORMULAS[step.detail].format(total, term)
            yield f"{self._for(step.operands[0])} {total} = i ? ({combined}) : {term};"
        else:
            carried_first = sorted(members, key=lambda member: steps[member].name != "carry")
            body = " ".join(f"v{member}[i] = {self._formula(member)};" for member in carried_first)
            yield f"{self._for(place)} {{ {body} }}"

    def _formula(self, place: int) -> str:
        step = self._program.steps[place]
        values = [self._value(operand) for operand in step.operands]
        match step.name:
            case "count":
                terms = (f" + {n}.0 * {self._lengths[name]}" for name, n in step.detail[1])
                return f"{step.detail[0]}.0{''.join(terms)}"
            case "arange":
                return "i"
            case "repeat":
                return values[0]
            case "slice" | "item":
                first = (
                    step.detail
                    if step.detail >= 0
                    else f"{self._length(step.operands[0])} - {-step.detail}"
                )
                return self._value(step.operands[0], f"({first}u + i)")
            case "take":
                return self._value(step.operands[0], f"at{place}[i]")
            case "scan":
                combined = _FORMULAS[step.detail].format(f"v{place}[i - 1]", values[0])
                return f"i ? ({combined}) : {values[0]}"
            case "carry":
                return f"i ? {self._value(step.operands[1], '(i - 1)')} : {values[0]}"
            case "lookup":
                table, index = step.operands[0], values[1]
                inside = f"{index} >= 0 && {index} < {self._length(table)}"
                return f"{inside} ? {self._value(table, f'(uint32_t){index}')} : (double)NAN"
            case name:
                return _FORMULAS[name].format(*values)

    def _value(self, place: int, index: str = "i") -> str:
        step = self._program.steps[place]
        index = index if step.length else "0"
        if step.name != "data":
            return f"v{place}[{index}]"
        number = [table.name for table in self._tables].index(step.detail[0])
        return (
            f"(double)in{number}[{index} * {self._parameters[number].columns}u + {step.detail[1]}u]"
        )

    def _for(self, place: int) -> str:
        return f"for (uint32_t i = 0; i < {self._length(place)}; i++)"

    def _length(self, place: int) -> str:
        extent = self._program.steps[place].length or 1
        if isinstance(extent, int):
            return f"{extent}u"
        rows = self._lengths[extent.name]
        return (
            f"({rows} {'-+'[extent.offset > 0]} {abs(extent.offset)}u)" if extent.offset else rows
        )

    def _room(self, step: Step) -> int:
        if not isinstance(step.length, Rows):
            return step.length or 1
        room = next(table.capacity for table in self._every if table.name == step.length.name)
        return room + step.length.offset


def _literal(value: float) -> str:
    return repr(float(value)).replace("inf", "INFINITY").replace("nan", "NAN")
