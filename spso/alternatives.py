"""What else a board has room for: a smaller design, a faster one, or more work in the same time."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any

from spso.configuration import Configuration
from spso.planning import NEGLIGIBLE_SLOWDOWN, UNDERESTIMATE, Choice
from spso.reports import Alternative, Alternatives, Info
from spso.spec import limits
from spso.support.garbage import uncollected

_SAME_TIME = 1.05 / NEGLIGIBLE_SLOWDOWN  # 5% longer, even if a smaller machine is preferred


@uncollected()
def alternatives(design: Configuration) -> Alternatives:
    """Every figure is that of a machine which has been planned."""
    choice, fits = design.choice, design.choice.load <= 1
    given, instances = design.keywords(), choice.machine.instances

    def alternative(other: Choice, **changes: Any) -> Alternative | None:
        changes |= {"instances": instances} if design.instances == "auto" else {}
        changes = {name: value for name, value in changes.items() if given[name] != value}
        changes = {} if other.machine == choice.machine else changes
        return Alternative(changes, Info.of(other, design.clock)) if other.load <= 1 else None

    fastest = choice
    if design.parts != "auto":
        fastest = Configuration(**given | {"parts": "auto", "instances": instances}).choice
    smallest = replace(choice.planner, instances=instances).most_folded()
    if smallest is None or (fits and choice.size.luts <= smallest.size.luts):
        smallest = choice
    has_room = fits and design.search.has_data
    return Alternatives(
        smallest=alternative(smallest, parts=1, luts=ceil(smallest.size.luts * UNDERESTIMATE)),
        fastest=alternative(fastest, parts="auto"),
        swarms=_most_swarms(choice, fastest) if fits else design.swarms,
        instances=_most_instances(choice) if has_room else instances,
    )


def _most_swarms(choice: Choice, fastest: Choice) -> int:
    """On as many of its own parts as fit side by side, or on those of the fastest design."""
    planner, parts, search = choice.planner, choice.machine.built_parts, choice.machine.search
    most = min(limits.SWARMS, limits.COORDINATES // (search.particles * search.variables))

    def is_as_fast(swarms: int, parts: int) -> bool:
        wider = replace(planner, search=replace(search, swarms=swarms))
        return wider.can_reach(_SAME_TIME * choice.period, parts)

    room = min(int(1 / choice.load_of_engines), most // search.swarms, limits.PARTS // parts)
    counts = range(room if search.graph else 1, 1, -1)
    copies = next((n for n in counts if is_as_fast(n * search.swarms, n * parts)), 1)
    found = copies * _largest(
        lambda each: is_as_fast(copies * each, copies * parts), search.swarms, most // copies
    )
    if (copies, parts) == (1, fastest.machine.built_parts):
        return found
    return _largest(lambda swarms: is_as_fast(swarms, fastest.machine.built_parts), found, most)


def _most_instances(choice: Choice) -> int:
    planner, machine = choice.planner, choice.machine
    most = planner.repeated(choice).machine.instances
    wider = replace(planner, instances=most)
    is_as_fast = most > machine.instances and wider.can_reach(
        _SAME_TIME * choice.period, machine.built_parts
    )
    return most if is_as_fast else machine.instances


def _largest(holds: Callable[[int], bool], known: int, most: int) -> int:
    """By ever longer steps, and then by halving. Where it has gaps, a larger one may be missed."""
    step, beyond = 1, most + 1
    while beyond - known > 1:
        trial = min(known + step, (known + beyond) // 2)
        known, beyond = (trial, beyond) if holds(trial) else (known, trial)
        step *= 2
    return known
