import numpy as np

from spso.golden.evaluate import evaluate
from spso.spec.binary32 import to_words
from spso.spec.graph import Apply, Carry, Constant, Graph, Input, Item, Lookup
from spso.spec.operations import Op
from spso.spec.ordering import components


def test_components_come_after_those_that_they_read():
    reads = [(), (0, 3), (1,), (2, 5), (3,), (0,), (6,)]
    assert components(reads, [4]) == [[0], [5], [1, 2, 3], [4]]


def test_a_recurrence_two_trips_deep():
    nodes = (
        Input("x", 9),
        Item(0, 0),
        Carry(1, 5, 9),
        Carry(1, 2, 9),
        Apply(Op.MULTIPLY, (0, 2), 9),
        Apply(Op.SUBTRACT, (4, 3), 9),
        Carry(1, 5, 9),
        Item(6, 8),
        Item(5, 8),
    )
    x = np.random.default_rng(0).uniform(-2, 2, (5, 9)).astype(np.float32)
    last = before = x[:, 0]
    for column in x.T:
        last, before = column * last - before, last
    found = evaluate(Graph(nodes, {"last": 8, "before": 7}), {"x": x}, {})
    assert np.array_equal(found["last"], last)
    assert np.array_equal(found["before"], before)


def test_a_look_up_cuts_its_index_and_gives_nan_outside():
    table = Constant(tuple(to_words([5, 6, 7]).tolist()), 3)
    graph = Graph((Input("i"), table, Lookup(1, 0)), {"value": 2})
    index = np.array([-0.0, 0.9, 1, 2.99, 3, -1e-40, np.nan, np.inf], np.float32)
    found = evaluate(graph, {"i": index}, {})["value"]
    assert np.array_equal(found, [5, 5, 6, 7, *[np.nan] * 4], equal_nan=True)
    assert found.dtype == np.float32
