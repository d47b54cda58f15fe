"""Hardware for a graph of scalars."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.dataflow.circuit import Circuit
from spso.hdl.dataflow.flow import Flow, Output, Pick, Request, Selection, Use, either
from spso.hdl.dataflow.plan import CircuitPlan, plan
from spso.hdl.primitives.size import Size
from spso.spec.graph import Apply, Constant, Graph, Input, kind, operands
from spso.spec.machine import Depth
from spso.spec.operations import Op

_SHARED = Op.ADD, Op.SUBTRACT, Op.MULTIPLY
_LONG_INTERVAL = 7  # from which a shared operator's multiplexer makes the selections before it


class Datapath(wiring.Component):
    """Works out a graph of scalar inputs, constants and operations once in every `interval` clocks.

    `start` pulses on cycle 0 of a set of inputs. `inputs[name]` is wanted on cycle `due[name]`, as
    late as can be; `outputs[name]` stands on cycle `ready[name]`, as early as can be. Both stay for
    `interval` clocks. An input that no output needs is due on cycle 0.

    With an interval of 1 there is an operator for each node. With more, nodes share operators, and
    starts must be whole intervals apart unless the last output has passed.
    """

    start: Signal

    def __init__(self, graph: Graph, depth: Depth, interval: int = 1) -> None:
        self._MustUse__silence = True  # Planning builds datapaths only to ask about them.
        self.interval = interval
        self._plan, self._requests, self._results = _planned(graph, depth, interval)
        inputs = {node.name: node.kind.value for node in graph.nodes if isinstance(node, Input)}
        outputs = {name: kind(graph.nodes[node]).value for name, node in graph.outputs.items()}
        super().__init__(
            {
                "start": In(1),
                **{f"in_{name}": In(width) for name, width in inputs.items()},
                **{f"out_{name}": Out(width) for name, width in outputs.items()},
            }
        )
        self.inputs: dict[str, Signal] = {name: getattr(self, f"in_{name}") for name in inputs}
        self.outputs: dict[str, Signal] = {name: getattr(self, f"out_{name}") for name in outputs}
        times = self._plan.timetable
        self.due = dict.fromkeys(inputs, 0) | {n: times.ready(i) for n, i in self._requests.items()}
        self.ready = {name: times.start(step) for name, step in self._results.items()}

    @property
    def size(self) -> Size:
        return self._plan.size

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        circuit = Circuit(m, self._plan, self.start)
        for name, step in self._requests.items():
            m.d.comb += circuit.source(step).eq(self.inputs[name])
        for name, step in self._results.items():
            m.d.comb += self.outputs[name].eq(*circuit.operands(step))
        return m


@lru_cache(maxsize=64)
def _planned(
    graph: Graph, depth: Depth, interval: int
) -> tuple[CircuitPlan, dict[str, int], dict[str, int]]:
    """The plan, and the steps of its inputs and of its outputs."""
    flow = Flow(depth, interval)
    uses: dict[int, Use] = {}
    requests: dict[str, int] = {}
    fused = _fusible(graph) if interval >= _LONG_INTERVAL else set()

    def port(index: int) -> Selection:
        if index not in fused:
            return (Pick(uses[index]),)
        truth, yes, no = operands(graph.nodes[index])
        return either(uses[truth], port(yes), port(no))

    for index in _needed(graph):
        match node := graph.nodes[index]:
            case Input(extent=None):
                uses[index] = flow.add(Request(width=node.kind.value, choices=node.choices))
                requests[node.name] = uses[index].step
            case Constant(extent=None):
                uses[index] = flow.constant(*node.words)
            case Apply(extent=None) if index in fused:
                continue
            case Apply(extent=None) if node.op in _SHARED:
                uses[index] = flow.operate(node.op, *map(port, node.operands))
            case Apply(extent=None):
                uses[index] = flow.apply(node.op, *(uses[operand] for operand in node.operands))
            case _:
                raise ValueError(f"a datapath takes scalars and operations on them, not {node}")
    results = {
        name: flow.add(Output(operands=(uses[node],), held=True)).step
        for name, node in graph.outputs.items()
    }
    return plan(flow), requests, results


def _needed(graph: Graph) -> list[int]:
    return sorted(index for members in graph.order for index in members)


def _fusible(graph: Graph) -> set[int]:
    """The selections that only feed a shared operator, whose multiplexer can make them."""
    users: dict[int, list[int]] = defaultdict(list)
    found: set[int] = set()
    takers: set[int] = set()
    for index in reversed(_needed(graph)):
        node = graph.nodes[index]
        op = node.op if isinstance(node, Apply) else None
        alone = len(users[index]) == 1 and index not in graph.outputs.values()
        if op == Op.WHERE and alone and users[index][0] in takers:
            found.add(index)
        if op in _SHARED or index in found:
            takers.add(index)
        for operand in operands(node):
            users[operand].append(index)
    return found
