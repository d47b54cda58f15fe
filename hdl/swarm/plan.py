"""The swarm unit's timing and size, from dry runs of its circuits."""

from dataclasses import replace
from functools import lru_cache

from spso.hdl.methods.catalog import logic_of
from spso.hdl.primitives.size import Size
from spso.hdl.swarm.particle_part import ParticlePart
from spso.hdl.swarm.peers import PairDraw, peer_names
from spso.hdl.swarm.sequencer import Batching, Sequencer
from spso.spec.machine import Depth, Machine
from spso.spec.methods.traits import Peers

# Logic that hardly depends on the problem, as measured after synthesis for an ECP5.
_SEQUENCER = Size(luts=100, ffs=100)
_PART = Size(luts=345, ffs=300)  # the generator, the addresses and the fraction of the box
_PART_STAGES = Size(luts=200, ffs=350)  # their spare stages and delay lines
_TRACE = Size(luts=90, ffs=32)
_PROBES = Size(luts=90, ffs=60)
_WARM_PART, _WARM_START = Size(luts=40, ffs=50), Size(luts=110, ffs=60)
_PAIR_DRAW = Size(luts=60, ffs=70)


class SwarmPlan:
    def __init__(self, machine: Machine) -> None:
        logic = logic_of(machine)
        sent, shared = _shared(replace(machine, fold=1, traceable=True))
        part = ParticlePart(logic, 0, sent)
        self.timing, rams = part.dry_run()

        each = part.move.size + rams + _PART + logic.part_area
        each += _PART_STAGES * (machine.depth > Depth.SHALLOW) + _TRACE * machine.traceable
        each += _PROBES * bool(machine.search.traits.probes) + _WARM_PART * machine.warm
        if machine.group_size > 1:  # a multiplexer for each peer
            each += Size(luts=22.4 * (machine.group_size - 1), ffs=32) * len(peer_names(machine))
        self.size = shared + each * machine.built_parts


@lru_cache(maxsize=256)
def _shared(machine: Machine) -> tuple[int, Size]:
    """The sequencer's latency, and the size of all that is outside the parts."""
    sent, size = Sequencer(machine, Batching(lanes=1, batches=1)).dry_run()
    if machine.search.traits.peers is Peers.RANDOM_PAIR:
        size += (_PAIR_DRAW + PairDraw(machine).dry_run()[1]) * machine.groups
    return sent, size + _SEQUENCER + _WARM_START * machine.warm


def swarm_plan(machine: Machine) -> SwarmPlan:
    """Machines that differ only in their evaluator share one."""
    return _cached(machine.without_evaluator())


_cached = lru_cache(maxsize=256)(SwarmPlan)
