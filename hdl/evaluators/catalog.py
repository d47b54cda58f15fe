# amaranth: UnusedElaboratable=no
"""The evaluator that a machine has."""

from spso.hdl.evaluators.compact.evaluator import CompactEvaluator
from spso.hdl.evaluators.external import ExternalEvaluator
from spso.hdl.evaluators.interface import Evaluator, Feed
from spso.hdl.evaluators.pipeline.evaluator import PipelineEvaluator
from spso.hdl.evaluators.pipeline.replicated import ReplicatedEvaluator, Replication
from spso.hdl.evaluators.pipeline.sections import sections
from spso.spec.machine import Machine
from spso.spec.settings import Settings


def usable_lanes(machine: Machine) -> range:
    """How many lanes a batch may have."""
    graph, depth, fold = machine.search.graph, machine.depth, machine.fold
    if graph is None:
        return ExternalEvaluator.lanes(graph, depth, fold)
    if machine.evaluator == "compact":
        return CompactEvaluator.lanes(graph, depth, fold)
    points = machine.rounds_per_batch * machine.slots_per_round * machine.points_per_particle
    if not machine.loop_copies:
        return PipelineEvaluator.lanes(graph, depth, fold, points)
    graphs = sections(graph)
    assert graphs
    paces = (graphs.prologue, fold), (graphs.loops, machine.loop_fold)
    return min((PipelineEvaluator.lanes(g, depth, pace, points) for g, pace in paces), key=len)


def new_evaluator(machine: Machine, defaults: Settings, feed: Feed, batches: int) -> Evaluator:
    """For a part that has so many `batches` in an iteration."""
    graph = machine.search.graph
    if graph is None:
        return ExternalEvaluator(feed, machine.search.maximize)
    words = defaults.data_words(graph)
    if machine.evaluator == "compact":
        return CompactEvaluator(graph, feed, words)
    if not machine.loop_copies:
        return PipelineEvaluator(graph, feed, words)
    replication = Replication(machine.loop_copies, machine.loop_fold, batches)
    return ReplicatedEvaluator(graph, feed, words, replication)
