"""An operation graph in NumPy, with the bits that the hardware gives.

Points are the last axis of every value, so that an element of a vector is one contiguous row.
"""

import weakref
from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso.golden.arithmetic import FUNCTIONS, apply
from spso.golden.recurrence import Recurrence, delayed, look_up
from spso.golden.replay.pointwise import Pointwise
from spso.golden.replay.symbols import take
from spso.spec.binary32 import Floats, to_floats
from spso.spec.graph import (
    Apply,
    Carry,
    Constant,
    Count,
    Data,
    Graph,
    Input,
    Item,
    Lookup,
    Node,
    Reduce,
    Scan,
    Slice,
    kind,
    length,
    operands,
)
from spso.spec.operations import CANONICAL_NAN, Kind, Op

Array = NDArray[Any]

_BLOCK_WORDS = 1 << 16  # of the longest vector, so that a few of them stay in the cache
_FEWEST_POINTS = 16
_MOST_PLANS = 16  # of one graph
_OWNERS = "#owners"
_DTYPES = {Kind.FLOAT: np.float32, Kind.TRUTH: np.bool_}
_NAN = to_floats(CANONICAL_NAN)
_ARITHMETIC = {Op.ADD: np.add, Op.SUBTRACT: np.subtract, Op.MULTIPLY: np.multiply}


def evaluate(
    graph: Graph,
    inputs: Mapping[str, Array],
    data: Mapping[str, Floats],
    owners: Array | None = None,
) -> dict[str, Array]:
    """Each output at `n` points. An input is `(n,)` or `(n, extent)`; `data` is a run's.

    A field may have a third axis, for instances. `owners` then has the instance of each point.
    """
    return Evaluator(graph, data)(inputs, owners)


class Evaluator:
    """`evaluate`, for many calls on the same data."""

    def __init__(self, graph: Graph, data: Mapping[str, Floats]) -> None:
        self._arguments = graph, data
        self._plan = _plan(graph, graph.rows(data))
        self._columns = {
            place: np.asarray(data[node.name], np.float32)[:, node.column]
            for place, node in self._plan.sources
            if isinstance(node, Data)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluator, self._arguments

    def __call__(
        self, inputs: Mapping[str, Array], owners: Array | None = None
    ) -> dict[str, Array]:
        plan, points = self._plan, len(next(iter(inputs.values())))
        if 0 < points <= plan.block:
            given = {
                name: inputs[name].T.astype(dtype, "C", copy=False) for name, dtype in plan.inputs
            }
            return plan.run(
                given if owners is None else given | {_OWNERS: owners}, self._columns, points
            )
        results = {name: np.empty(points, dtype) for name, dtype in plan.dtypes.items()}
        for start in range(0, points, plan.block):
            block = slice(start, start + plan.block)
            given = {name: array[block] for name, array in inputs.items()}
            for name, values in self(given, None if owners is None else owners[block]).items():
                results[name][block] = values
        return results


class _Task(NamedTuple):
    place: int
    function: Callable[..., Any]
    operands: tuple[int, ...]
    freed: list[int]  # the values that nothing later reads


class _Plan:
    """A graph at given lengths, as a list of calls."""

    def __init__(self, graph: Graph, rows: Mapping[str, int]) -> None:
        self.outputs = list(graph.outputs.items())
        self.dtypes = {name: _DTYPES[kind(graph.nodes[place])] for name, place in self.outputs}
        self.constants: list[Any] = [None] * len(graph.nodes)
        self.sources: list[tuple[int, Input | Data]] = []
        self.tasks: list[_Task] = []
        last_reader: dict[int, _Task] = {}
        for members in graph.order:
            place, node = members[0], graph.nodes[members[0]]
            if len(members) > 1 or place in operands(node):
                loop = _recurrence(graph, members, rows)
                self.tasks.append(_Task(place, loop, loop.inputs, []))
                last_reader |= dict.fromkeys(loop.inputs, self.tasks[-1])
                # Every member is taken out of the result, which stands in the first one's place.
                self.tasks += [_Task(m, itemgetter(m), (place,), []) for m in reversed(members)]
                continue
            match node:
                case Input() | Data():
                    self.sources.append((place, node))
                case Constant(words, extent):
                    self.constants[place] = to_floats(words).reshape((-1, 1) if extent else ())
                case Count(count):
                    self.constants[place] = np.array(length(count, rows), np.float32)
                case _:
                    self.tasks.append(_Task(place, _function(node, rows), operands(node), []))
                    last_reader |= dict.fromkeys(operands(node), self.tasks[-1])
        for place in last_reader.keys() - graph.outputs.values():
            last_reader[place].freed.append(place)
        longest = max(length(node.extent or 1, rows) for node in graph.nodes)
        self.block = max(_BLOCK_WORDS // max(longest, 8), _FEWEST_POINTS)
        self.inputs = [(n.name, _DTYPES[n.kind]) for _, n in self.sources if isinstance(n, Input)]
        self.run = Pointwise(self._outputs)

    @np.errstate(all="ignore")
    def _outputs(self, arrays: Mapping[Any, Array], points: int) -> dict[str, Array]:
        """`arrays` has the inputs by their names, and the columns of data by their places."""
        values = self.constants.copy()
        for place, node in self.sources:
            if isinstance(node, Input):
                values[place] = arrays[node.name]
            elif (column := arrays[place]).ndim == 2:
                values[place] = take(column if node.extent else column[0], arrays[_OWNERS])
            else:
                values[place] = column[0, ...] if node.extent is None else column[:, None]
        read = values.__getitem__
        for place, function, arguments, freed in self.tasks:
            values[place] = function(*map(read, arguments))
            for dead in freed:
                values[dead] = None
        outputs = {name: np.broadcast_to(values[place], points) for name, place in self.outputs}
        return {
            name: value.copy() if value.dtype == bool else np.where(np.isnan(value), _NAN, value)
            for name, value in outputs.items()
        }


# By the graph's identity, since comparing graphs takes as long as evaluating them.
_plans: dict[int, dict[tuple[int, ...], _Plan]] = {}


def _plan(graph: Graph, rows: Mapping[str, int]) -> _Plan:
    if id(graph) not in _plans:
        weakref.finalize(graph, _plans.pop, id(graph), None)
    plans, lengths = _plans.setdefault(id(graph), {}), tuple(rows.values())
    if len(plans) >= _MOST_PLANS:
        plans.clear()
    return plans.get(lengths) or plans.setdefault(lengths, _Plan(graph, rows))


def _recurrence(graph: Graph, members: list[int], rows: Mapping[str, int]) -> Recurrence:
    nodes = {place: graph.nodes[place] for place in members}
    return Recurrence(
        {place: operands(node) for place, node in nodes.items()},
        {place: _function(node, rows) for place, node in nodes.items() if type(node) is not Carry},
        trips=length(nodes[members[0]].extent or 1, rows),
    )


def _function(node: Node, rows: Mapping[str, int]) -> Callable[..., Array]:
    match node:
        case Apply(op):
            return FUNCTIONS[op]
        case Slice(_, start, extent):
            return itemgetter(slice(start, start + length(extent, rows)))
        case Item(_, index):
            return itemgetter(index)
        case Carry():
            return delayed
        case Lookup():
            return look_up
        case Reduce(op):
            return partial(_reduce, op)
        case _:
            assert isinstance(node, Scan)
            return partial(_scan, node.op)


def _reduce(op: Op, vector: Array) -> Array:
    if op not in _ARITHMETIC:  # these are associative, so neighbours may meet in a tree
        while len(vector) > 1:
            paired = len(vector) & ~1
            vector = np.concatenate([apply(op, vector[:paired:2], vector[1::2]), vector[paired:]])
        return vector[0]
    if vector.shape[1] == 1:  # NumPy would add a contiguous axis pairwise
        return _scan(op, vector)[-1]
    return _ARITHMETIC[op].reduce(vector.astype(np.float32, "C", copy=False), axis=0, initial=None)


def _scan(op: Op, vector: Array) -> Array:
    if op in _ARITHMETIC:
        return _ARITHMETIC[op].accumulate(vector, axis=0)
    reach = 1
    while reach < len(vector):
        vector = np.concatenate([vector[:reach], apply(op, vector[:-reach], vector[reach:])])
        reach *= 2
    return vector
