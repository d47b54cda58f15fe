"""A problem as JSON data: its bounds, starts, run-time data and graph, but none of its code."""

from typing import Any

import numpy as np

from spso.bounds import SuggestedStarts
from spso.problem import Problem
from spso.spec import schema
from spso.spec.schema import Json
from spso.tracing.tables import Table


def encode_problem(problem: Problem) -> Json:
    return {
        "bounds": np.transpose([problem.lower, problem.upper]).tolist(),
        "maximize": problem.maximize,
        "x0": None if problem.x0 is None else np.asarray(problem.x0).tolist(),
        "x0_is_suggested": isinstance(problem.x0, SuggestedStarts),
        "tables": [_encode_table(table) for table in problem.tables],
        "graph": problem.graph and schema.encode_graph(problem.graph),
    }


def decode_problem(saved: Json) -> Problem:
    x0 = SuggestedStarts(map(tuple, saved["x0"])) if saved["x0_is_suggested"] else saved["x0"]
    problem = Problem(None, saved["bounds"], x0=x0, maximize=saved["maximize"])
    problem.graph = saved["graph"] and schema.decode_graph(saved["graph"])
    problem.tables = [_decode_table(table) for table in saved["tables"]]
    return problem


def encode_number(value: Any) -> float | str:
    """JSON has no NaN or infinity, so those are text. `float` reads either form."""
    return float(value) if np.isfinite(value) else str(value)


def _encode_table(table: Table) -> Json:
    return {
        "name": table.name,
        "shape": list(table.values.shape),
        "axis": table.axis,
        "values": [encode_number(value) for value in table.values.flat],
        "field": table.field and schema.encode_field(table.field),
        "fewest": table.fewest,
        "reason": table.reason,
        "constant": table.constant,
    }


def _decode_table(saved: Json) -> Table:
    return Table(
        name=saved["name"],
        values=np.reshape([float(value) for value in saved["values"]], saved["shape"]),
        axis=saved["axis"],
        field=saved["field"] and schema.decode_field(saved["field"]),
        fewest=saved["fewest"],
        reason=saved["reason"],
        constant=saved["constant"],
    )
