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
from spso.spec.binary32 import Floats, to_floats, to_words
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
from spso.spec.operations import Kind, Op

Array = NDArray[Any]

_BLOCK_WORDS = 1 << 16  # of the longest vector, so that a few of them stay in the cache
_FEWEST_POINTS = 16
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
    plan = _plan(graph, graph.rows(data))
    points = len(next(iter(inputs.values())))
    results = {
        name: np.empty(points, np.float32 if kind(graph.nodes[place]) is Kind.FLOAT else bool)
        for name, place in graph.outputs.items()
    }
    with np.errstate(all="ignore"):
        for start in range(0, points, plan.block):
            block = slice(start, start + plan.block)
            given = {name: array[block] for name, array in inputs.items()}
            values = plan.run(given, data, None if owners is None else owners[block])
            for name, place in graph.outputs.items():
                results[name][block] = values[place]
    return {
        name: result if result.dtype == bool else to_floats(to_words(result))
        for name, result in results.items()
    }


class _Task(NamedTuple):
    place: int
    function: Callable[..., Any]
    operands: tuple[int, ...]
    freed: list[int]  # the values that nothing later reads


class _Plan:
    """A graph at given lengths, as a list of calls."""

    def __init__(self, graph: Graph, rows: Mapping[str, int]) -> None:
        self.rows = rows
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

    def run(
        self, inputs: Mapping[str, Array], data: Mapping[str, Floats], owners: Array | None
    ) -> list[Any]:
        values = self.constants.copy()
        for place, node in self.sources:
            if isinstance(node, Input):
                dtype = np.float32 if node.kind is Kind.FLOAT else bool
                values[place] = np.ascontiguousarray(inputs[node.name].T, dtype)
            else:
                column = np.asarray(data[node.name], np.float32)[:, node.column]
                if column.ndim == 2 and owners is not None:
                    values[place] = (column if node.extent else column[0]).take(owners, axis=-1)
                else:
                    values[place] = column[0, ...] if node.extent is None else column[:, None]
        read = values.__getitem__
        for place, function, arguments, freed in self.tasks:
            values[place] = function(*map(read, arguments))
            for dead in freed:
                values[dead] = None
        return values


_plans: dict[int, _Plan] = {}  # by identity: hashing a graph takes as long as evaluating it


def _plan(graph: Graph, rows: Mapping[str, int]) -> _Plan:
    plan = _plans.get(id(graph))
    if plan is None:
        weakref.finalize(graph, _plans.pop, id(graph), None)
    if plan is None or plan.rows != rows:
        plan = _plans[id(graph)] = _Plan(graph, rows)
    return plan


def _recurrence(graph: Graph, members: list[int], rows: Mapping[str, int]) -> Recurrence:
    nodes = {place: graph.nodes[place] for place in members}
    return Recurrence(
        {place: operands(node) for place, node in nodes.items()},
        {place: _function(node, rows) for place, node in nodes.items() if type(node) is not Carry},
        trips=length(nodes[members[0]].extent or 1, rows),
        names={place: node.op if isinstance(node, Apply) else "" for place, node in nodes.items()},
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
    return _ARITHMETIC[op].reduce(np.ascontiguousarray(vector), axis=0, initial=None)


def _scan(op: Op, vector: Array) -> Array:
    if op in _ARITHMETIC:
        return _ARITHMETIC[op].accumulate(vector, axis=0)
    reach = 1
    while reach < len(vector):
        vector = np.concatenate([vector[:reach], apply(op, vector[:-reach], vector[reach:])])
        reach *= 2
    return vector
