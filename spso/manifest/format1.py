"""The migration of a manifest from format 1 to format 2.

Format 1 stored Python's class and field names, and its cores report a hash of their `repr`. All of
that is restated here as it was, so that nothing in this file follows the rest of the code.
"""

import hashlib
from typing import Any, TypedDict

import msgspec

Json = dict[str, Any]

# Each class of node: its tag in format 2, and its fields in the order of its `repr`.
_NODES = {
    "Input": ("input", "name extent kind choices"),
    "Data": ("data", "name column extent"),
    "Constant": ("constant", "words extent"),
    "Count": ("count", "rows extent"),
    "Apply": ("apply", "op operands extent"),
    "Slice": ("slice", "vector start extent"),
    "Item": ("item", "vector index extent"),
    "Reduce": ("reduce", "op vector extent"),
    "Scan": ("scan", "op vector extent"),
}

_HYBRID_DEFAULTS = {"phi1": [2, 1, 0.5, 0.5], "phi2": [2, 1, 0.5, 0.5]}


class _Table(TypedDict):
    """The identity does not cover a table, so its types are checked."""

    name: str
    shape: list[int]
    axis: int
    values: list[float | str]
    field: Json | None
    fewest: int
    reason: str
    constant: bool


def migrated(saved: Json) -> Json:
    """The format 2 of a finished build, without a checksum. `ValueError` if it was edited."""
    design, machine = dict(saved["design"]), dict(saved["machine"])
    machine["least_group_size"] = machine.pop("least_spread", 1)
    seating = _seating(design, machine)
    if _identity(design, machine, seating) != saved["bitstream"]["identity"]:
        raise ValueError("it was edited")
    coefficients = design.pop("coefficients")
    if design["method"] == "hybrid":  # What was left at its default takes today's.
        coefficients = {k: v for k, v in coefficients.items() if v != _HYBRID_DEFAULTS.get(k)}
    design["method"] = {"name": design["method"], "coefficients": coefficients}
    design["problem"] = _problem(design["problem"])
    contract = {
        "revisions": {"method": 1, "operations": 1, "registers": 1},
        "group_size": seating[0],
        "groups": seating[1],
        "traceable": machine["traceable"],
        "warm": False,
        "tol": False,
        "wide_bounds": False,
        "instances": 1,
        "host_answers": design["problem"]["graph"] is None,
    }
    bitstream = saved["bitstream"] | {"contract": contract}
    return saved | {"version": 2, "bitstream": bitstream, "machine": machine, "design": design}


def _problem(saved: Json) -> Json:
    graph = saved["graph"] and {
        "nodes": [_node(*node) for node in saved["graph"]["nodes"]],
        "outputs": saved["graph"]["outputs"],
        "fields": [_field(field) for field in saved["graph"]["fields"]],
    }
    tables = [
        {**table, "field": _field(table["field"])}
        for table in msgspec.convert(saved["tables"], list[_Table])
    ]
    read = {table["name"]: table["field"] for table in tables if table["field"] is not None}
    if read != {field["name"]: field for field in (graph["fields"] if graph else ())}:
        raise ValueError("it was edited")
    return saved | {
        "graph": graph,
        "program": None,
        "check": True,
        "tables": [*map(_table, tables)],
    }


def _table(saved: Json) -> Json:
    field = saved.pop("field")
    if field is None and not saved["constant"]:  # the graph does not read it, so any rows will do
        return saved | {"kind": "f", "length": saved["name"], "capacity": 8192}
    if field and isinstance(field["rows"], dict):
        return saved | {"kind": "f", "length": field["rows"]["rows"], "capacity": field["capacity"]}
    return saved | {"kind": "f", "length": None, "capacity": 0}


def _node(kind: str, fields: Json) -> list[Any]:
    tag, names = _NODES[kind]
    kept = [name for name in names.split() if name not in ("extent", "kind", "choices")]
    return [tag, *(_extent(fields[name]) for name in ("extent", *kept))]


def _field(saved: Json | None) -> Json | None:
    return saved and saved | {"rows": _extent(saved["rows"])}


def _extent(value: Any) -> Any:
    return {"rows": value["name"], "offset": value["offset"]} if isinstance(value, dict) else value


def _seating(design: Json, machine: Json) -> tuple[int, int]:
    """The parts in a group, and the groups."""
    parts, particles, swarms = machine["parts"], design["particles"], design["swarms"]
    choices = []
    for size in range(machine["least_group_size"], min(parts, particles, 64) + 1):
        if particles % size == 0 or design["method"] not in ("hybrid", "salp"):
            rounds = -(-swarms // (parts // size))
            groups = -(-swarms // rounds)
            choices.append((rounds * -(-particles // size), groups * size, size, groups))
    return min(choices)[2:]


def _identity(design: Json, machine: Json, seating: tuple[int, int]) -> int:
    problem = design["problem"]
    coefficients = tuple(
        (key, _shown(value, "Uniform")) for key, value in design["coefficients"].items()
    )
    search = _instance(
        "Search",
        graph=problem["graph"] and _shown_graph(problem["graph"]),
        variables=len(problem["bounds"]),
        maximize=problem["maximize"],
        method=_instance("Method", name=design["method"], coefficients=coefficients),
        particles=design["particles"],
        swarms=design["swarms"],
    )
    structure = 1, search, seating, machine["traceable"], problem["graph"] is None
    return int.from_bytes(hashlib.sha256(repr(structure).encode()).digest()[:4])


class _Repr(str):
    """Text that is its own `repr`."""

    __repr__ = str.__str__


def _shown_graph(graph: Json) -> _Repr:
    nodes = []
    for kind, saved in graph["nodes"]:
        fields = {name: _shown(saved[name], "Rows") for name in _NODES[kind][1].split()}
        if "op" in fields:
            fields["op"] = _Repr(f"<Op.{saved['op'].upper()}: {saved['op']!r}>")
        if "kind" in fields:
            fields["kind"] = _Repr(f"<Kind.FLOAT: {saved['kind']}>")
        nodes.append(_instance(kind, **fields))
    data = [
        _instance("Field", **field | {"rows": _shown(field["rows"], "Rows")})
        for field in graph["fields"]
    ]
    return _instance("Graph", nodes=tuple(nodes), outputs=graph["outputs"], fields=tuple(data))


def _shown(value: Any, kind: str) -> Any:
    """A list was a tuple, and a mapping an instance of `kind`."""
    if isinstance(value, dict):
        return _instance(kind, **value)
    return tuple(value) if isinstance(value, list) else value


def _instance(kind: str, /, **fields: Any) -> _Repr:
    return _Repr(f"{kind}({', '.join(f'{name}={value!r}' for name, value in fields.items())})")
