"""The size of an engine without synthesis: its operators' own figures, its RAMs, and the rest."""

from spso.hdl.detection.rank import score_layout
from spso.hdl.primitives.ram import ram_size
from spso.hdl.primitives.size import Size
from spso.hdl.schedule import Plan
from spso.hdl.swarm.coefficients import factors
from spso.hdl.swarm.move import keeps_velocity
from spso.hdl.swarm.particle_part import BORROWED
from spso.hdl.swarm.timeline import read_ports
from spso.spec.machine import Depth, Machine

# Logic that hardly depends on the problem, as measured after synthesis for an ECP5.
_PART = Size(luts=520, ffs=480)  # the generator, the roles and the personal bests
_PART_STAGES = Size(luts=130, ffs=420)  # their spare stages and delay lines
_GROUP = Size(luts=70, ffs=110)
_SHARED = Size(luts=400, ffs=300)  # the sequencer, the overall best and the end condition
_BY_METHOD = {  # more for each part, for each group, and once
    "hybrid": (Size(luts=130, ffs=90), Size(luts=190, ffs=170), Size()),
    "salp": (Size(luts=30, ffs=20), Size(), Size(luts=150, ffs=70)),
}


def engine_size(plan: Plan) -> Size:
    machine = plan.machine
    search, score = machine.search, score_layout(machine).size
    for_part, for_group, once = _BY_METHOD.get(search.method.name, (Size(),) * 3)

    part = _PART + for_part + plan.part.datapath.size + plan.evaluator.size + _tables(plan)
    part += _PART_STAGES * (machine.depth > Depth.SHALLOW)
    part += Size(luts=90, ffs=32) * machine.traceable
    part += Size(luts=score - 34, ffs=2 * score - 68) + Size(ffs=score) * (machine.rounds > 1)
    if search.method.probes:
        part += Size(luts=60, ffs=60)
    if machine.group_size > 1:
        loans = len(BORROWED.get(search.method.name, ()))
        part += Size(luts=32 * 0.7 * (machine.group_size - 1), ffs=32) * loans

    group = _GROUP + for_group
    if machine.rounds > 1:
        group += ram_size(score, machine.rounds) * (1 + (search.method.name == "hybrid"))
    if search.elite:
        group += ram_size(32, machine.rounds) * 2 + ram_size(32, machine.rounds * search.variables)
        once += Size(luts=80, ffs=45) * search.elite + Size(luts=150, ffs=200)

    matches = Size(luts=2 * score + 30, ffs=score + 10) * (machine.built_parts - 1)
    once += _SHARED + matches + ram_size(32, 4 * (search.variables + 2), depth=machine.depth)
    return part * machine.built_parts + group * machine.groups + once


def _tables(plan: Plan) -> Size:
    """A part's RAMs."""
    machine, inputs = plan.machine, plan.part.due
    search, slots = machine.search, machine.slots
    words = search.variables * slots
    # Borrowed bests are read a clock early if they have to cross to another part.
    particles = [inputs[name] for name in ("x", "p") if name in inputs]
    particles += [
        inputs[n] - (machine.group_size > 1) for n in BORROWED.get(search.method.name, ())
    ]
    lower, upper = ([inputs[n] for n in inputs if n.startswith(s)] for s in ("lower", "upper"))
    positions = read_ports(particles, machine)
    bounds = read_ports(lower, machine) + read_ports(upper, machine)
    tables = [  # width, words, read ports
        (32, 2 * words, positions + 1),  # and the recall of a best
        (32, words, 1 + keeps_velocity(machine)),  # and the starts
        (32, search.variables, bounds),
        (32, machine.rounds << (search.variables - 1).bit_length(), 1),
        (32, slots, 1 + _scores_kept(machine) + _draws_by_particle(machine)),
        (64, slots, 1),
        (2, 2 * slots, len(particles)),
    ]
    sharers = len(particles + lower + upper) - positions - bounds  # each still has a register
    total = sum((ram_size(*table, depth=machine.depth) for table in tables), Size(ffs=32) * sharers)
    lookups = sum(len(factor.choices) > 32 for factor in factors(search).values())
    return total + Size(ffs=32, brams=1) * lookups


def _scores_kept(machine: Machine) -> int:
    return 2 if machine.search.method.probes else int(machine.traceable)


def _draws_by_particle(machine: Machine) -> bool:
    method = machine.search.method
    drawn = any(key in method and len(method.table(key)) > 1 for key in ("chi", "a", "c"))
    return drawn or method.tosses or method.name == "hybrid"
