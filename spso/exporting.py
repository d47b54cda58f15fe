"""Exports a core, with a bench whose expectations come from the golden model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spso.golden.search import Model
from spso.hdl.core import Core
from spso.hdl.export.package import Bench, check_name, export
from spso.hdl.export.top import BRIDGES, Top
from spso.hdl.schedule import Schedule
from spso.problem import Problem
from spso.program import c_code
from spso.spec.binary32 import Floats, to_floats, to_words
from spso.spec.machine import Machine
from spso.spec.packets import packet_words
from spso.spec.settings import Settings
from spso.support.errors import Error
from spso.support.progress import task

_BENCH_EFFORT = 4_000  # cycles times parts: a few seconds of Icarus
_BENCH_ITERATIONS = 10


def export_design(
    problem: Problem, machine: Machine, defaults: Settings, out: Path, bus: str, name: str
) -> list[Path]:
    if bus not in BRIDGES:
        raise Error(f"there is no bus {bus!r}; choose from {', '.join(BRIDGES)}")
    check_name(name)
    if bus == "none":
        c_code.refuse_without_host(problem.program, "a core with no bus")
    setters = []
    if problem.program and problem.graph:
        fields = [field.name for field in problem.graph.fields]
        setters = c_code.preparations(problem.program, problem.tables, fields)
    with task(f"Exporting {name}"):
        core = Core(machine, defaults)
        return export(Top(core, bus), defaults, _bench(core, defaults), out, name, setters)


def bench_objective(points: Floats) -> Floats:
    """What the exported bench answers for an objective outside the core."""
    total = to_words(points).sum(axis=1, dtype=np.uint32)
    return to_floats(to_words(1.0) | (total ^ total >> 9) & 0x7FFFFF)


def _bench(core: Core, defaults: Settings) -> Bench:
    machine = core.registers.machine
    graph = machine.search.graph
    schedule = Schedule(core.engine.plan, defaults.rows(graph) if graph else {})
    parts = machine.built_parts * machine.instances
    affordable = _BENCH_EFFORT // (schedule.cycles_per_iteration * parts)
    settings = replace(defaults, iterations=min(max(affordable, 1), _BENCH_ITERATIONS), warm=0)
    expected = Model(machine.search, None if graph else bench_objective).solve(settings)
    accesses = 20 + len(core.registers.result)
    if graph and machine.has_queue:
        accesses += (machine.instances + 1) * (10 + packet_words(graph, defaults.rows(graph)))
    return Bench(settings, expected, 3 * schedule.cycles(settings.iterations) + 20 * accesses)
