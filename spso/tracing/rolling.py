"""Rolls sums and products that Python spelled out term by term back into steps on vectors.

`sum((a * t - y)**2 for t, y in zip(ts, ys))` then costs what `np.sum((a * ts - ys)**2)` does.
Terms of one form are combined in their order, and join the others where the first of them stood.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from spso.program.steps import Program, Step
from spso.tracing.tape import Sources, Tape

_FEWEST_TERMS = 4
_CHAINS = {"add": "add", "subtract": "add", "multiply": "multiply"}
_CHAINS |= {"minimum": "minimum", "maximum": "maximum"}
_REDUCTIONS = {**_CHAINS, "add": "sum"}

Term = tuple[str, int]  # the function that joins it to the chain, and its step


def rolled(tape: Tape, outputs: Mapping[str, int]) -> tuple[Program, list[int]]:
    """The steps that `outputs` need, and the place of each on the tape."""
    roller = _Roller(tape)
    outputs = {name: roller.rewritten(place) for name, place in outputs.items()}
    steps: dict[int, Step] = {}
    pending = list(outputs.values())
    while pending:
        if (place := pending.pop()) not in steps:
            step = tape.steps[place]
            steps[place] = step._replace(operands=tuple(map(roller.rewritten, step.operands)))
            pending += steps[place].operands
    program = Program([steps.get(place, step) for place, step in enumerate(tape.steps)], outputs)
    return program.pruned(), [place for members in program.order for place in members]


class _Roller:
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.readers = Counter(operand for step in tape.steps for operand in step.operands)
        self.results: dict[int, int] = {}
        self.forms: list[int] = []  # equal for steps that differ only in indices and constants
        known: dict[object, int] = {}
        for place, step in enumerate(tape.steps):
            self.forms.append(known.setdefault(self._form(place, step), len(known)))

    def _form(self, place: int, step: Step) -> object:
        if step.length is not None or step.name in ("data", "count", "reduce", "call", "result"):
            return place
        exponent = step.operands[1] if step.name == "power" else None
        if exponent is not None and self.tape.steps[exponent].name != "constant":
            exponent = None
        return step.name, exponent, *(self.forms[operand] for operand in step.operands)

    def rewritten(self, place: int) -> int:
        if place >= len(self.forms):
            return place
        if place not in self.results:
            self.results[place] = self._roll(place)
        return self.results[place]

    def _chain(self, place: int) -> str | None:
        step = self.tape.steps[place]
        return _CHAINS.get(step.name) if step.length is None else None

    def _terms(self, place: int, chain: str) -> list[Term]:
        terms: list[Term] = []
        while self._chain(place) == chain and (not terms or self.readers[place] == 1):
            self.results.setdefault(place, place)  # the part of a chain is not tried again
            step = self.tape.steps[place]
            terms.append((step.name, step.operands[1]))
            place = step.operands[0]
        return [(chain, place), *reversed(terms)]

    def _roll(self, place: int) -> int:
        chain = self._chain(place)
        if chain is None:
            return place
        terms: list[Term | None] = list(self._terms(place, chain))
        groups: dict[tuple[str, int], list[tuple[int, int]]] = {}
        for position, term in enumerate(terms):
            if term and self.tape.sources[term[1]] != Sources():
                groups.setdefault((term[0], self.forms[term[1]]), []).append((position, term[1]))
        for (join, _), group in groups.items():
            for members in group, group[:-1], group[1:]:  # an end may wrap around
                vector = self._gather(tuple(member for _, member in members))
                if vector is not None:
                    for position, _ in members:
                        terms[position] = None
                    terms[members[0][0]] = (
                        join,
                        self.tape.add(Step("reduce", (vector,), None, _REDUCTIONS[chain])),
                    )
                    break
        if None not in terms:
            return place
        (_, total), *rest = filter(None, terms)
        for join, term in rest:
            total = self.tape.apply(join, (total, term))
        return total

    def _gather(self, scalars: tuple[int, ...]) -> int | None:
        """One vector with the values of scalar steps of one form, if their items are runs."""
        tape = self.tape
        if len(scalars) < _FEWEST_TERMS:
            return None
        done: dict[tuple[int, ...], int] = {}
        pending = [scalars]
        while pending:
            places = pending[-1]
            steps = [tape.steps[place] for place in places]
            first = steps[0]
            if len(set(places)) == 1:
                done[places] = places[0]
            elif first.name == "constant":
                done[places] = tape.constant(np.concatenate([step.values for step in steps]))
            elif first.name == "item":
                if any(step.detail != first.detail + i for i, step in enumerate(steps)):
                    return None
                done[places] = tape.slice(first.operands[0], first.detail, len(steps))
            else:
                columns = list(zip(*(step.operands for step in steps), strict=True))
                if missing := [column for column in columns if column not in done]:
                    pending += missing
                    continue
                done[places] = tape.apply(first.name, [done[column] for column in columns])
            pending.pop()
        return done[scalars] if tape.steps[done[scalars]].length else None
