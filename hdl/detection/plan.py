"""The detection unit's timing and size, from dry runs of its circuits."""

from dataclasses import replace
from functools import lru_cache

from spso.hdl.detection.end_condition import EndCondition
from spso.hdl.detection.group import GroupBest
from spso.hdl.detection.overall import OverallBest
from spso.hdl.detection.personal import PersonalBests
from spso.hdl.detection.rank import RankedScore
from spso.hdl.methods.catalog import logic_of
from spso.hdl.primitives.ports import RESULT_WORDS
from spso.hdl.primitives.size import Size
from spso.hdl.swarm.particle_part import PartTiming
from spso.spec.machine import Machine
from spso.support.errors import Error

# Logic that hardly depends on the problem, as measured after synthesis for an ECP5.
_PERSONAL = Size(luts=114, ffs=60)
_GROUP = Size(luts=70, ffs=110)
_RELAXED_PERSONAL, _RELAXED_GROUP = Size(luts=300, ffs=480), Size(luts=150, ffs=160)
_SHARED = Size(luts=285, ffs=200)  # the overall best and the end condition
_TOL = Size(luts=115, ffs=180)


class DetectionPlan:
    """Unless a comment says otherwise, cycles count from the outcome of a round."""

    def __init__(self, machine: Machine, part_beat: int, part_readback: int) -> None:
        logic = logic_of(machine)
        personal, personal_rams = PersonalBests(logic, 0).dry_run()
        group, group_rams = GroupBest(logic).dry_run()
        overall, overall_rams = OverallBest(machine, group.winner).dry_run()
        self.progress, end_rams = EndCondition(logic).dry_run()  # from `published`
        exchange = logic.exchange()
        if (exchange or logic.iteration_state) and not machine.search.traits.synchronous:
            name = machine.search.method.name
            raise Error(f"{name} acts between iterations, so its traits must say synchronous=True")
        exchanged, exchange_rams = exchange.dry_run() if exchange else (0, Size())

        self.mark, self.outcome = personal  # from a score
        self.group_winner = group.winner
        fetch, words = group.readback + part_readback, machine.search.variables + RESULT_WORDS
        # The copy waits if it would end the round before a slow method has sent the swarm's state.
        self.stored = max(overall.decided + fetch + overall.stored + words, group.state)
        self.overall_best = self.stored - words  # its first word is stored
        self.group_best = self.overall_best - overall.stored  # a winner's first coordinate arrives
        self.readback = self.group_best - fetch  # and was asked for
        # The round can start again just in time to read these; the copy of `g` stays ahead of it.
        self.settled = max(group.state, self.group_best) - part_beat
        self.published = self.stored + exchanged  # after an iteration's last round
        self.spacing = self.stored + self.progress  # the least time between two outcomes

        score = RankedScore.layout(machine).size
        each = _PERSONAL + personal_rams + Size(ffs=score * (2 + (machine.rounds > 1)))
        each += _RELAXED_PERSONAL * machine.search.relaxes
        matches = Size(luts=2 * score + 30, ffs=score + 10) * (machine.built_parts - 1)
        self.size = each * machine.built_parts + matches
        self.size += (_GROUP + group_rams + logic.group_area) * machine.groups
        self.size += _RELAXED_GROUP * machine.search.relaxes * machine.groups
        self.size += _SHARED + overall_rams + end_rams + exchange_rams + logic.shared_area
        self.size += _TOL * machine.has_tol


def detection_plan(machine: Machine, part: PartTiming) -> DetectionPlan:
    """Machines that differ only in their arithmetic share one."""
    plain = replace(machine.without_evaluator(), fold=1, traceable=True)
    return _cached(plain, part.beat, part.readback)


_cached = lru_cache(maxsize=256)(DetectionPlan)
