"""When the detection unit does what, in clocks from the outcome of a round."""

from spso.hdl.detection import hybrid
from spso.hdl.detection.crossover import crossover_latency
from spso.hdl.detection.end_condition import EndCondition
from spso.hdl.detection.tournament import tournament_latency
from spso.hdl.primitives.ram import read_latency, spare_stage
from spso.hdl.swarm.beat import beat_latency
from spso.spec.machine import Machine

RESULT_WORDS = 2  # after `x`: the value and the violation


class DetectionTiming:
    def __init__(self, machine: Machine) -> None:
        read, stage = read_latency(machine.depth), spare_stage(machine.depth)
        steers = machine.search.method.name == "hybrid"
        self.group_winner = max(tournament_latency(machine.group_size), read * (machine.rounds > 1))
        self.advice = self.group_winner + 1 + (hybrid.LATENCY if steers else 1)
        self.overall_winner = self.group_winner + tournament_latency(machine.groups)
        self.recall = self.overall_winner + 1  # the winners' first coordinates are asked for
        self.group_best = self.recall + 3 * stage + read  # and arrive
        self.overall_best = self.group_best + stage
        self.stored = self.overall_best + machine.search.variables + RESULT_WORDS
        # The round can start again just in time to read these; the copy of `g` stays ahead of it.
        self.settled = max(self.advice, self.group_best) - beat_latency(machine)
        self.published = self.stored + crossover_latency(machine)  # after an iteration's last round
        self.spacing = self.stored + EndCondition.LATENCY  # the least time between two outcomes
