"""What is due on each cycle: values from the golden model, cycles from the schedule."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from spso.golden.search import Trials
from spso.golden.swarm import Flags, Kept
from spso.hdl.schedule import CLEARING, Round, Schedule
from spso.hdl.swarm.warm import WarmStart
from spso.spec.binary32 import Floats, to_words
from spso.spec.settings import Settings
from spso.spec.solver import Best


class Due(NamedTuple):
    """One value. Its place is None along the axes that it does not have."""

    name: str
    copy: int  # which part's, or group's
    value: int | None  # None: valid, but with no meaning
    iteration: int
    swarm: int | None = None
    particle: int | None = None
    coordinate: int | None = None


def stand_in(points: Floats) -> Floats:
    """The objective with which the bench answers for one outside the core."""
    with np.errstate(over="ignore"):
        return np.square(points).cumsum(axis=-1)[..., -1]


class Expectation:
    """Iterating gives what is due on cycle 1, 2, ... until done.

    Then `best` is the result, and `kept` is what it leaves for a warm start.
    """

    best: Best
    kept: Kept | None

    def __init__(self, schedule: Schedule, settings: Settings, kept: Kept | None = None) -> None:
        self._schedule, self._machine = schedule, schedule.machine
        self._trials = Trials(self._machine.search, settings, [settings.seed], kept)
        self._swarms = self._trials.swarms
        self._due: dict[int, list[Due]] = defaultdict(list)
        self._record: int | None = None  # the rank of the overall best
        if recalled := self._swarms.kept:
            first = CLEARING - 1 + WarmStart.latency(self._machine)
            for coordinate, word in enumerate(to_words(recalled.g[:, 0, 0, 0]).tolist()):
                self._due[first + coordinate].append(Due("g", 0, word, 1, 0, None, coordinate))

    def __iter__(self) -> Iterator[list[Due]]:
        timetable, cycle = self._schedule.rounds(), 1
        while True:
            rounds = list(islice(timetable, self._machine.rounds))
            yield from self._until(cycle, rounds[0].launches[0])
            cycle = rounds[0].launches[0]
            self._iterate(rounds)
            shown = self._schedule.done(rounds[-1].outcome)
            self._due[shown].append(Due("progress", 0, 0, rounds[0].iteration))
            self.best = self._trials.best()
            if self.best.done:
                break
        self.kept = self._trials.kept
        self._due[shown].append(Due("done", 0, 0, rounds[0].iteration))
        if self._machine.overlaps:  # the swarms begin one more iteration, which never shows
            self._iterate(list(islice(timetable, self._machine.rounds)))
        yield from self._until(cycle, shown + 1)

    def _until(self, cycle: int, end: int) -> Iterator[list[Due]]:
        return (self._due.pop(each, []) for each in range(cycle, end))

    def _iterate(self, rounds: list[Round]) -> None:
        trials, swarms, search = self._trials, self._swarms, self._machine.search
        probed = swarms.probing[0].copy()
        points = trials.ask()
        if search.graph is None:
            values, violations = search.minimised(stand_in(points)), None
        else:
            values, violations = trials.score(points)
        trials.tell(values, violations)
        shape = swarms.f.shape
        violation = None if violations is None else violations[: swarms.f.size].reshape(shape)
        violation = np.zeros(shape, np.float32) if violation is None else violation

        moved = {name: getattr(swarms, name) for name in ("x", "v", "probe", "gradient_step")}
        words = {name: to_words(np.moveaxis(a[:, 0], 0, -1)).tolist() for name, a in moved.items()}
        scored = {"f": swarms.f, "f_probe": swarms.f_probe, "violation": violation}
        words |= {name: to_words(array[0]).tolist() for name, array in scored.items()}
        for round_ in rounds:
            for part, local in product(
                range(self._machine.built_parts), range(self._machine.slots_per_round)
            ):
                self._particle(round_, part, local, words, probed)
            self._bests(round_)
        if swarms.exchanged.any():
            self._exchange(rounds[-1])

    def _particle(self, round_: Round, part: int, local: int, words: Any, probed: Flags) -> None:
        machine, schedule, swarms, due = self._machine, self._schedule, self._swarms, self._due
        plan, search = schedule.plan, machine.search
        group, member = divmod(part, machine.group_size)
        swarm, particle = round_.round * machine.groups + group, local * machine.group_size + member
        live = swarm < search.swarms and particle < search.particles
        probing = live and swarms.probing[0, swarm, particle]
        batch, lane = divmod(local, plan.batching.lanes)
        launch, place = round_.launches[batch], (round_.iteration, swarm, particle)

        for probe, known in enumerate([live, probing][: machine.points_per_particle]):
            cycle = launch + schedule.score(lane, probe)
            value = words["f_probe" if probe else "f"][swarm][particle] if known else None
            due[cycle].append(Due("f_probe" if probe else "f", part, value, *place))
            if search.constrained:
                excess = words["violation"][swarm][particle] if live and not probe else None
                due[cycle].append(Due("violation", part, excess, *place))
        if not live:
            return
        improved = int(swarms.improved[0, swarm, particle])
        cycle = launch + schedule.score(lane) + plan.detection.mark
        due[cycle].append(Due("improved", part, improved, *place))

        x, ready = words["x"][swarm][particle], plan.part.ready
        streams = [("x", plan.part.point, x), ("point", plan.feed.lead, x)]
        if probing:
            streams.append(
                ("probe", plan.feed.lead + machine.fold, words["probe"][swarm][particle])
            )
        if "v" in ready:
            streams.append(("v", ready["v"], words["v"][swarm][particle]))
        if "gradient_step" in ready:
            steps = words["gradient_step"][swarm][particle]
            steps = steps if probed[swarm, particle] else [None] * len(x)
            streams.append(("gradient step", ready["gradient_step"], steps))
        row = plan.feed.lanes * machine.fold
        for name, latency, values in streams:
            first = launch + lane * machine.beat + latency
            for coordinate, value in enumerate(values):
                due[first + coordinate * row].append(Due(name, part, value, *place, coordinate))

    def _bests(self, round_: Round) -> None:
        machine, timing, search = self._machine, self._schedule.plan.detection, self._machine.search
        first, entries = round_.round * machine.groups, self._trials.entries
        for group, swarm in enumerate(range(first, min(first + machine.groups, search.swarms))):
            if self._swarms.g_improved[0, swarm, 0]:
                owner = int(self._swarms.owner[0, swarm, 0])
                start = round_.outcome + timing.group_best
                point = to_words(entries.points[:, 0, swarm, owner]).tolist()
                self._stream("g", group, point, start, round_, (swarm, owner))

        ranks = entries.ranks[0, first : first + machine.groups]
        if self._record is None or ranks.min() < self._record:
            self._record = int(ranks.min())
            group, particle = divmod(int(ranks.argmin()), search.particles)
            swarm = first + group
            value = search.minimised(float(entries.values[0, swarm, particle])) + 0.0
            violation = 0 if entries.violations is None else entries.violations[0, swarm, particle]
            start = round_.outcome + timing.overall_best
            values = to_words([*entries.points[:, 0, swarm, particle], value, violation]).tolist()
            self._stream("overall best", 0, values, start, round_, (swarm, particle))

    def _stream(
        self, name: str, copy: int, values: Any, start: int, round_: Round, place: tuple[int, int]
    ) -> None:
        for coordinate, value in enumerate(values):
            self._due[start + coordinate].append(
                Due(name, copy, value, round_.iteration, *place, coordinate)
            )

    def _exchange(self, last: Round) -> None:
        """An exchange writes a coordinate on each clock, swarm by swarm, up to its end."""
        search, swarms = self._machine.search, self._swarms
        first = last.outcome + self._schedule.plan.detection.published
        first -= search.swarms * search.variables
        for coordinate, swarm in zip(*np.nonzero(swarms.exchanged[:, 0, :, 0]), strict=True):
            gene, group = (
                int(to_words(swarms.g[coordinate, 0, swarm, 0])),
                swarm % self._machine.groups,
            )
            due = Due("g", int(group), gene, last.iteration, int(swarm), None, int(coordinate))
            self._due[first + int(swarm * search.variables + coordinate)].append(due)
