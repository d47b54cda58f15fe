import dataclasses
import json
from typing import get_args

import numpy as np

from spso.spec import graph as g
from spso.spec import schema
from spso.spec.machine import Depth, Machine, Search
from spso.spec.methods import Method, Uniform
from spso.spec.operations import Op

ROWS, STORED_ROWS = g.Rows("t", -1), {"rows": "t", "offset": -1}
NODES = [
    (g.Input("x", 2), ["input", 2, "x"]),
    (g.Data("t", 3, ROWS), ["data", STORED_ROWS, "t", 3]),
    (g.Constant((5, 6), 2), ["constant", 2, [5, 6]]),
    (g.Count(ROWS), ["count", None, STORED_ROWS]),
    (g.Apply(Op.LESS_EQUAL, (0, 2), 2), ["apply", 2, "less_equal", [0, 2]]),
    (g.Slice(1, 4, 7), ["slice", 7, 1, 4]),
    (g.Item(1, -2), ["item", None, 1, -2]),
    (g.Reduce(Op.ADD, 5), ["reduce", None, "add", 5]),
    (g.Scan(Op.MAXIMUM, 5, 7), ["scan", 7, "maximum", 5]),
    (g.Carry(6, 10, ROWS), ["carry", STORED_ROWS, 6, 10]),
    (g.Lookup(2, 9, ROWS), ["lookup", STORED_ROWS, 2, 9]),
]
GRAPH = g.Graph(tuple(node for node, _ in NODES), {"value": 7}, (g.Field("t", 4, ROWS, 256),))
METHOD = Method("sp2", c=Uniform(0.25, 0.5), phi1=[2, 1])
SEARCH = Search(GRAPH, 2, False, METHOD, 6, 2)


def stored(data):
    return json.loads(json.dumps(data))


def test_every_kind_of_node_has_its_stored_form():
    assert {type(node) for node in GRAPH.nodes} == set(get_args(g.Node))
    saved = {
        "nodes": [form for _, form in NODES],
        "outputs": {"value": 7},
        "fields": [{"name": "t", "columns": 4, "rows": STORED_ROWS, "capacity": 256}],
    }
    assert stored(schema.encode_graph(GRAPH)) == saved
    assert schema.decode_graph(saved) == GRAPH


def test_no_stored_operation_has_lost_its_name():
    names = (
        "add subtract multiply divide sqrt negative absolute copysign minimum maximum floor rint "
        "exp log sin cos arctan less less_equal equal isfinite logical_and logical_or logical_not "
        "where"
    )
    assert set(names.split()) <= {op.value for op in Op}


def test_a_method_returns():
    saved = stored(schema.encode_method(METHOD))
    assert (saved["name"], saved["coefficients"]["c"]) == ("sp2", {"low": 0.25, "high": 0.5})
    assert schema.decode_method(saved) == METHOD


def test_every_field_of_a_machine_is_stored():
    saved = {
        "parts": 3,
        "evaluator": "compact",
        "depth": 70,
        "fold": 4,
        "traceable": False,
        "least_group_size": 2,
    }
    machine = schema.decode_machine(saved, SEARCH)
    encoded = stored(schema.encode_machine(machine))
    assert (machine.parts, machine.depth) == (3, Depth.MEDIUM)
    assert saved.items() <= encoded.items()
    assert len(encoded) == len(dataclasses.fields(Machine)) - 1  # the search is stored apart


def test_a_digest_depends_on_values_alone():
    assert schema.digest({"a": np.int64(1), "b": (2,)}) == schema.digest({"b": [2], "a": 1})
    assert schema.digest({"a": 1}) != schema.digest({"a": 2})
