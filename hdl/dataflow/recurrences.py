"""How long the loops of a flow take to come round."""

from bisect import bisect_left
from collections.abc import Mapping
from math import ceil

from spso.hdl.dataflow.flow import Flow, Operation
from spso.hdl.dataflow.units import is_staged, own_unit
from spso.spec.operations import Op
from spso.spec.ordering import components

_USUAL_WAIT = 0.25  # A loop's operation waits about this part of an interval for a shared operator.


def shortest_period(flow: Flow, *, sharing: bool) -> int:
    """The fewest cycles from one trip of every loop to the next.

    Without `sharing` it is exact, for operators of their own. With it, there is also time for the
    multiplexers in front of shared operators, and for the usual waits for them.
    """
    reads = [[use.step for use in step.operands] for step in flow.steps]
    periods = [1]
    for members in components(reads, range(len(reads))):
        if len(members) > 1:
            latencies = {index: float(own_unit(flow, index).latency) for index in members}
            shared = [i for i in members if sharing and _may_share(flow, i)]
            waits = _USUAL_WAIT * (flow.interval - 1) * (len(shared) > 1)
            for index in shared:
                latencies[index] += is_staged(flow.depth, flow.interval) + waits
            periods.append(_period(flow, latencies))
    return max(periods)


def _may_share(flow: Flow, index: int) -> bool:
    step = flow.steps[index]
    return isinstance(step, Operation) and step.op != Op.WHERE


def _period(flow: Flow, latencies: Mapping[int, float]) -> int:
    """The greatest latency for each trip over the cycles of one recurrence, by bisection."""
    edges = [
        (use.step, index, use.lag < 0)
        for index in latencies
        for use in flow.steps[index].operands
        if use.step in latencies
    ]

    def suffices(period: int) -> bool:
        """Whether the start times settle, as in the Bellman-Ford algorithm."""
        starts = dict.fromkeys(latencies, 0.0)
        for _ in range(sum(carried for *_, carried in edges) + 2):
            before = dict(starts)
            for source, user, carried in edges:
                due = starts[source] + latencies[source] - period * carried
                starts[user] = max(starts[user], due)
            if starts == before:
                return True
        return False

    return bisect_left(range(ceil(sum(latencies.values())) + 1), True, key=suffices)
