import dataclasses

import spso
from spso.problems import builtin
from spso.sim.simulation import simulate


def builtin_design(name, dim=None, **options):
    entry = builtin(name, dim)
    return spso.Design(spso.Problem(**entry.arguments), **{**entry.design, **entry.run, **options})


def check_every_cycle(design, simulator="icarus", run=None, **machine):
    """The bench's report on the design's machine, with these fields forced."""
    forced = dataclasses.replace(design.machine, **machine)
    settings = design.settings(**run or {})
    return simulate(forced, design.settings(), [settings], simulator, keep_frames=True)[0]
