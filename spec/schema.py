"""The one stored form of graphs, methods and machines, as plain JSON data.

Manifests hold it, and a core's identity and a study's fingerprint are digests of it. Every tag and
key is spelt out here, so classes and fields can be renamed freely; an operation is stored as its
`Op` value. A new node kind, or a new key that may be absent, leaves `VERSION` as it is. Any other
change raises it, and needs a migration in `spso/manifest/`.
"""

import hashlib
import json
from typing import Annotated, Any

import msgspec

from spso.spec import graph as g
from spso.spec import limits, operations
from spso.spec.draws import Bits
from spso.spec.graph import Extent, Field, Graph, Node, Rows
from spso.spec.machine import Depth, EvaluatorName, Machine, Search
from spso.spec.methods import Method
from spso.spec.methods.coefficients import Coefficient, Uniform, Values
from spso.spec.methods.traits import Peers, Probes, Traits
from spso.spec.operations import Op

VERSION = 1

Json = dict[str, Any]

_Count = Annotated[int, msgspec.Meta(ge=1, le=limits.PARTS)]

# Each stored key of a machine: its field, and the values that it may have. A key that an older
# manifest lacks takes the field's default.
_MACHINE_KEYS: dict[str, tuple[str, Any]] = {
    "parts": ("parts", _Count),
    "evaluator": ("evaluator", EvaluatorName),
    "depth": ("depth", Depth),
    "fold": ("fold", _Count),
    "traceable": ("traceable", bool),
    "least_group_size": ("least_group_size", _Count),
    "rounds_per_batch": ("rounds_per_batch", Annotated[int, msgspec.Meta(ge=1, le=limits.SWARMS)]),
    "loop_copies": ("loop_copies", Annotated[int, msgspec.Meta(ge=0, le=limits.PARTS)]),
    "loop_fold": ("loop_fold", _Count),
    "dsps_saved": ("dsps_saved", Annotated[int, msgspec.Meta(ge=0, le=limits.DSPS_SAVED)]),
    "saves_brams": ("saves_brams", bool),
    "warm": ("warm", bool),
    "tol": ("has_tol", bool),
    "wide_bounds": ("wide_bounds", bool),
    "instances": ("instances", Annotated[int, msgspec.Meta(ge=1, le=limits.INSTANCES)]),
    "streams": ("streams", bool),
}
# The same for those traits of a user's own method that are plain values.
_TRAIT_KEYS = {
    "revision": "revision",
    "has_velocity": "has_velocity",
    "keeps_bests": "keeps_bests",
    "synchronous": "synchronous",
    "uses_run_length": "uses_run_length",
    "any_scale": "any_scale",
}


def digest(data: object) -> str:
    """The SHA-256 of JSON data, whatever the order of its keys."""
    text = json.dumps(data, sort_keys=True, separators=(",", ":"), default=_python_number)
    return hashlib.sha256(text.encode()).hexdigest()


def revisions(search: Search) -> Json:
    """Of the rules that turn a search and its settings into bits."""
    return {"method": search.method.revision, "operations": operations.REVISION}


def encode_search(search: Search) -> Json:
    return {
        "schema": VERSION,
        "graph": search.graph and encode_graph(search.graph),
        "variables": search.variables,
        "maximize": search.maximize,
        "method": encode_method(search.method),
        "particles": search.particles,
        "swarms": search.swarms,
        "integrality": list(search.integrality),
        "constraint_tol": search.constraint_tol,
    }


def encode_machine(machine: Machine) -> Json:
    """Without its search."""
    return {key: getattr(machine, field) for key, (field, _) in _MACHINE_KEYS.items()}


def decode_machine(saved: Json, search: Search) -> Machine:
    fields = {
        field: msgspec.convert(saved[key], kind)
        for key, (field, kind) in _MACHINE_KEYS.items()
        if key in saved
    }
    machine = Machine(search, **fields)
    if (machine.evaluator == "external") != (search.graph is None):
        raise ValueError(f"the {machine.evaluator} evaluator does not suit its objective")
    if machine.has_queue and not search.has_data:
        raise ValueError("it has instances, but no data for them to differ in")
    return machine


def encode_method(method: Method) -> Json:
    """A user's own method comes with its traits, but never with its code."""
    coefficients = {key: _encode_values(values) for key, values in method.coefficients}
    own = {} if method.is_built_in else {"traits": _encode_traits(method.traits)}
    return {"name": method.name, "coefficients": coefficients, **own}


def decode_method(saved: Json) -> Method:
    base = saved["name"]
    if "traits" in saved:
        base = Method.define(_decode_traits(base, saved["traits"]), model=None)
    return Method(base, **{key: _decode_values(v) for key, v in saved["coefficients"].items()})


def encode_graph(graph: Graph) -> Json:
    return {
        "nodes": [_encode_node(node) for node in graph.nodes],
        "outputs": dict(graph.outputs),
        "fields": [encode_field(field) for field in graph.fields],
    }


def decode_graph(saved: Json) -> Graph:
    nodes = tuple(map(_decode_node, saved["nodes"]))
    return Graph(nodes, saved["outputs"], tuple(map(decode_field, saved["fields"])))


def encode_field(field: Field) -> Json:
    return {
        "name": field.name,
        "columns": field.columns,
        "rows": encode_extent(field.rows),
        "capacity": field.capacity,
    }


def decode_field(saved: Json) -> Field:
    return Field(saved["name"], saved["columns"], decode_extent(saved["rows"]), saved["capacity"])


def _encode_traits(traits: Traits) -> Json:
    coefficients = {
        key: {
            "default": _encode_values(each.default),
            "byte": each.byte and [each.byte.word, each.byte.start],
            "positive": each.positive,
        }
        for key, each in traits.coefficients.items()
    }
    return {
        "coefficients": coefficients,
        "probes": traits.probes.value,
        "peers": traits.peers.value,
        **{key: getattr(traits, field) for key, field in _TRAIT_KEYS.items()},
    }


def _decode_traits(name: str, saved: Json) -> Traits:
    coefficients = {
        key: Coefficient(
            _decode_values(each["default"]),
            each["byte"] and Bits(*each["byte"], width=8),
            each["positive"],
        )
        for key, each in saved["coefficients"].items()
    }
    plain = {field: saved[key] for key, field in _TRAIT_KEYS.items() if key in saved}
    probes, peers = Probes(saved["probes"]), Peers(saved["peers"])
    return Traits(name, coefficients, probes=probes, peers=peers, **plain)


def _encode_values(values: Values) -> Any:
    return {"low": values.low, "high": values.high} if isinstance(values, Uniform) else values


def _decode_values(saved: Any) -> Any:
    return Uniform(saved["low"], saved["high"]) if isinstance(saved, dict) else saved


def _encode_node(node: Node) -> list[Any]:
    """A tag, the extent, and what else the node has. An objective's input is always floats."""
    extent = encode_extent(node.extent)
    match node:
        case g.Input():
            return ["input", extent, node.name]
        case g.Data():
            return ["data", extent, node.name, node.column]
        case g.Constant():
            return ["constant", extent, list(node.words)]
        case g.Count():
            return ["count", extent, encode_extent(node.rows)]
        case g.Apply():
            return ["apply", extent, node.op.value, list(node.operands)]
        case g.Slice():
            return ["slice", extent, node.vector, node.start]
        case g.Item():
            return ["item", extent, node.vector, node.index]
        case g.Reduce():
            return ["reduce", extent, node.op.value, node.vector]
        case g.Scan():
            return ["scan", extent, node.op.value, node.vector]
        case g.Carry():
            return ["carry", extent, node.initial, node.following]
        case g.Lookup():
            return ["lookup", extent, node.table, node.index]


def _decode_node(saved: list[Any]) -> Node:
    tag, extent, *rest = saved
    extent = decode_extent(extent)
    match tag, *rest:
        case "input", name:
            return g.Input(name, extent)
        case "data", name, column:
            return g.Data(name, column, extent)
        case "constant", words:
            return g.Constant(tuple(words), extent)
        case "count", rows:
            return g.Count(decode_extent(rows))
        case "apply", op, operands:
            return g.Apply(Op(op), tuple(operands), extent)
        case "slice", vector, start:
            return g.Slice(vector, start, extent)
        case "item", vector, index:
            return g.Item(vector, index)
        case "reduce", op, vector:
            return g.Reduce(Op(op), vector)
        case "scan", op, vector:
            return g.Scan(Op(op), vector, extent)
        case "carry", initial, following:
            return g.Carry(initial, following, extent)
        case "lookup", table, index:
            return g.Lookup(table, index, extent)
    raise ValueError(f"{tag!r} with {len(rest)} values is no kind of node")


def encode_extent(extent: Extent | None) -> Any:
    return {"rows": extent.name, "offset": extent.offset} if isinstance(extent, Rows) else extent


def decode_extent(saved: Any) -> Any:
    return Rows(saved["rows"], saved["offset"]) if isinstance(saved, dict) else saved


def _python_number(number: Any) -> Any:
    """A NumPy scalar has the digest of the number that it equals."""
    return number.item()
