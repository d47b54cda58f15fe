"""Simplifications of a program that keep its value in exact arithmetic."""

from collections.abc import Iterator

import numpy as np

from spso.program.reference import Reference
from spso.program.steps import Program, Step, constant
from spso.spec.graph import Rows

# Where one ulp of an operand can become a jump, as in `floor(x / 41)` or `x / 41 >= 1` at 41.
_THRESHOLDS = {"floor", "ceil", "rint", "trunc", "floor_divide", "remainder", "fmod", "sign"}
_THRESHOLDS |= {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_THRESHOLDS |= {"heaviside", "copysign", "lookup", "logical_and", "logical_or", "logical_not"}
_THRESHOLDS |= {"logical_xor"}
_CHAINS = {"add": "add", "subtract": "add", "multiply": "multiply"}
_CHAINS |= {"minimum": "minimum", "maximum": "maximum"}
_SAFE_FACTORS = 2.0**-120, 2.0**120


def simplified(program: Program) -> Program:
    for rewrite in _folded, _accumulations_reduced, _factors_gathered:
        program = rewrite(program).pruned()
    return program


def before_thresholds(program: Program) -> set[int]:
    """The steps whose rounding must stay as NumPy's, since a comparison may rest on it."""
    places = [program.outputs["violation"]] if "violation" in program.outputs else []
    for step in program.steps:
        places += step.operands[: len(step.operands) if step.name in _THRESHOLDS else 0]
        places += step.operands[:1] if step.name == "where" else ()
    return program.upstream(places)


def _folded(program: Program) -> Program:
    """Works out the steps that depend neither on `x` nor on the data, such as a loop's times."""

    def changes(step: Step) -> bool:
        counts_rows = step.name == "count" and bool(step.detail[1])
        return step.name in ("input", "data") or counts_rows or isinstance(step.length, Rows)

    fixed = set(range(len(program.steps))) - program.downstream(changes)
    known = Reference(Program(program.steps, {str(place): place for place in fixed}), {}).known
    steps = [
        constant(known[place], step.line) if place in fixed and step.name != "call" else step
        for place, step in enumerate(program.steps)
    ]
    return Program(steps, program.outputs)


def _accumulations_reduced(program: Program) -> Program:
    """Turns a loop's `total += term` into a reduction, unless the loop itself reads the total."""
    steps = list(program.steps)

    def add(step: Step) -> int:
        steps.append(step)
        return len(steps) - 1

    for place, step in enumerate(program.steps):
        found = _accumulation(program, step)
        if found is None:
            continue
        initial, chain, ((join, total), *others) = found
        like = program.steps[step.operands[0]]
        for other_join, term in others:
            name = chain if other_join == join else "subtract"
            total = add(like._replace(name=name, operands=(total, term)))
        reduced = add(Step("reduce", (total,), None, chain, like.line))
        steps[place] = Step(join, (initial, reduced), line=like.line)
    return Program(steps, program.outputs)


def _accumulation(program: Program, last: Step) -> tuple[int, str, list[tuple[str, int]]] | None:
    """If a step is the last value of an accumulation: its start, its function, and its terms."""
    if last.name != "item":
        return None
    steps, end = program.steps, last.operands[0]
    chain = _CHAINS.get(steps[end].name)
    if chain is None or program.readers[end] != 2 or last.detail not in (-1, _last(steps[end])):
        return None
    pending: list[tuple[int, list[tuple[str, int]]]] = [(end, [])]
    while pending:
        place, terms = pending.pop()
        step = steps[place]
        if step.name == "carry" and step.operands[1] == end:
            return (step.operands[0], chain, terms) if steps[terms[0][1]].length else None
        if _CHAINS.get(step.name) == chain:
            orders = [step.operands, step.operands[::-1]][: 1 + (step.name != "subtract")]
            pending += [
                (total, [(step.name, term), *terms])
                for total, term in orders
                if program.readers[total] == 1
            ]
    return None


def _last(vector: Step) -> int:
    return vector.length - 1 if isinstance(vector.length, int) else -1


def _factors_gathered(program: Program) -> Program:
    """Makes one factor of the constants in `x * h * c**2 / wave**5`.

    That saves multipliers, and keeps a product of physical constants within float32's range.
    """
    steps, kept = list(program.steps), before_thresholds(program)
    for place in reversed(range(len(steps))):
        links = list(_scalings(program, place))
        if len(links) < 2 or place in kept:
            continue
        with np.errstate(all="ignore"):
            factor = np.prod(np.broadcast_arrays(*(factor for _, factor in links)), axis=0)
        if _SAFE_FACTORS[0] < np.abs(factor).max() < _SAFE_FACTORS[1]:
            steps.append(constant(factor, steps[place].line))
            operands = links[-1][0], len(steps) - 1
            steps[place] = steps[place]._replace(name="multiply", operands=operands)
    return Program(steps, program.outputs)


def _scalings(program: Program, place: int) -> Iterator[tuple[int, np.ndarray]]:
    """The operand and the constant factor of a step, and so on while nothing else reads that."""
    while (step := program.steps[place]).name in ("multiply", "divide"):
        place, other = step.operands
        if step.name == "multiply" and program.steps[place].name == "constant":
            place, other = other, place
        if program.steps[other].name != "constant":
            return
        factor = program.steps[other].values
        with np.errstate(all="ignore"):
            factor = factor if step.name == "multiply" else 1 / factor
        yield place, factor
        if program.readers[place] > 1:
            return
