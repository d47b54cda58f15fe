"""The core as the bench sees it: all that passes between its units, gathered in one word."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.core import Core
from spso.hdl.engine import Engine
from spso.hdl.primitives.ports import Port

SWARM, PERTURBATION, DETECTION = "swarm", "simultaneous-perturbation", "detection"


class Watch(NamedTuple):
    """A valid flag at bit `offset` of the word, with `width` bits of payload above it."""

    unit: str
    name: str
    copy: int  # which part's, or group's
    offset: int
    width: int


class Harness(wiring.Component):
    """A core, with its ports as plain signals, and `watched` laid out as `watches` says.

    Each further engine follows the first in that word, and `started` has a bit for each.
    The inputs named by `shown` do nothing but appear in the waveforms.
    """

    core: Port
    watched: Signal
    started: Signal

    def __init__(self, core: Core, shown: Iterable[str] = ()) -> None:
        self._core = core
        self.watches: list[Watch] = []
        self._bits: list[Any] = []
        for engine in core.engines:
            self._choose(engine)
        members = {"core": Out(core.signature), "watched": Out(len(Cat(self._bits)))}
        members["started"] = Out(len(core.engines))
        super().__init__(members | {name: In(32) for name in shown})

    def _choose(self, engine: Engine) -> None:
        machine = engine.plan.machine

        def watch(unit: str, name: str, index: int, valid: Any, payload: Any = ()) -> None:
            if engine is self._core.engine:
                offset = len(Cat(self._bits))
                self.watches.append(Watch(unit, name, index, offset, len(Cat(payload))))
            self._bits += [Value.cast(valid), Cat(payload)]

        for index, part in enumerate(engine.swarm.parts):
            point, given = part.point, engine.perturbation.evaluators[index].point
            step = part.gradient_step
            scores, marks = engine.perturbation.scores[index], engine.detection.marks[index]
            watch(SWARM, "x", index, point.valid & point.payload.live, point.payload.x)
            watch(SWARM, "v", index, part.v.valid, part.v.payload)
            watch(PERTURBATION, "gradient step", index, step.valid, step.payload)
            watch(PERTURBATION, "point", index, given.valid & given.live, given.x)
            watch(PERTURBATION, "f", index, scores.valid, scores.payload.value)
            if machine.search.constrained:
                watch(PERTURBATION, "violation", index, scores.valid, scores.payload.violation)
            watch(DETECTION, "improved", index, marks.valid, marks.payload.mark.improved)
        for index, best in enumerate(engine.swarm.group_bests):
            live = best.payload.round < machine.rounds_of(index * machine.group_size)
            watch(DETECTION, "g", index, best.valid & live, best.payload.g)
        stored = engine.detection.overall.stored
        watch(DETECTION, "overall best", 0, stored.valid, stored.payload)
        watch(DETECTION, "progress", 0, engine.control.progress)
        watch(DETECTION, "done", 0, engine.control.done)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = self._core
        wiring.connect(m, wiring.flipped(self.core), self._core)
        m.d.comb += self.watched.eq(Cat(self._bits))
        m.d.comb += self.started.eq(Cat(engine.control.start for engine in self._core.engines))
        return m
