"""A problem as JSON data: bounds, starts, run-time data, graph and program, but no code."""

from pathlib import PurePath
from typing import Any

import numpy as np

from spso.bounds import SuggestedStarts
from spso.problem import Problem, checked_constraint_tol
from spso.program.composites import ELEMENTWISE
from spso.program.recovery import recovered
from spso.program.steps import STRUCTURAL, Program, Step, constant
from spso.program.tables import Table
from spso.spec import schema
from spso.spec.schema import Json

_TABLE_KEYS = "name", "axis", "kind", "length", "capacity", "fewest", "reason", "constant"


def encode_problem(problem: Problem) -> Json:
    return {
        "bounds": problem.box.tolist(),
        "check": problem.check,
        "integrality": list(problem.integrality),
        "constraint_tol": problem.constraint_tol,
        "maximize": problem.maximize,
        "x0": None if problem.x0 is None else np.asarray(problem.x0).tolist(),
        "x0_is_suggested": isinstance(problem.x0, SuggestedStarts),
        "tables": [_encode_table(table) for table in problem.tables],
        "graph": problem.graph and schema.encode_graph(problem.graph),
        "program": problem.program and _encode_program(problem.program),
    }


def decode_problem(saved: Json) -> Problem:
    x0 = SuggestedStarts(map(tuple, saved["x0"])) if saved["x0_is_suggested"] else saved["x0"]
    options = {name: saved[name] for name in ("maximize", "check")}
    problem = Problem(
        None, saved["bounds"], x0=x0, integrality=saved.get("integrality") or None, **options
    )
    if saved.get("constraint_tol"):
        problem.constraint_tol = checked_constraint_tol(saved["constraint_tol"])
    problem.graph = saved["graph"] and schema.decode_graph(saved["graph"])
    problem.tables = [_decode_table(table) for table in saved["tables"]]
    if saved["program"]:
        problem.program = _decode_program(saved["program"])
    elif problem.graph:
        problem.program = recovered(problem.graph, problem.tables)
    return problem


def encode_number(value: Any) -> float | str:
    """JSON has no NaN or infinity, so those are text. `float` reads either form."""
    return float(value) if np.isfinite(value) else str(value)


def _encode_numbers(values: np.ndarray) -> list[float | str]:
    """A complex number is two."""
    return [encode_number(value) for value in np.ravel(values).view(float).tolist()]


def _encode_table(table: Table) -> Json:
    plain = {key: getattr(table, key) for key in _TABLE_KEYS}
    return plain | {"shape": list(table.values.shape), "values": _encode_numbers(table.values)}


def _decode_table(saved: Json) -> Table:
    values = np.array(saved["values"], float).view(complex if saved["kind"] == "c" else float)
    return Table(values=values.reshape(saved["shape"]), **{key: saved[key] for key in _TABLE_KEYS})


def _encode_program(program: Program) -> Json:
    lines = {line: n for n, line in enumerate(dict.fromkeys(step.line for step in program.steps))}
    steps = [
        [
            step.name,
            step.operands,
            schema.encode_extent(step.length),
            _encode_numbers(step.values) if step.name == "constant" else step.detail,
            lines[step.line],
        ]
        for step in program.steps
    ]
    # A folder may be handed on, and need not tell where its author keeps files.
    names = [PurePath(line).name for line in lines]
    return {"steps": steps, "lines": names, "outputs": program.outputs, "derived": program.derived}


def _decode_program(saved: Json) -> Program:
    steps = [
        constant(np.array(detail, float), saved["lines"][line])
        if name == "constant"
        else Step(name, tuple(operands), schema.decode_extent(length), detail, saved["lines"][line])
        for name, operands, length, detail, line in saved["steps"]
    ]
    if unknown := {step.name for step in steps} - STRUCTURAL - ELEMENTWISE.keys():
        raise ValueError(f"it has a step {min(unknown)!r}")
    return Program(steps, saved["outputs"], saved["derived"])
