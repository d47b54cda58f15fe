"""Steps on scalars and vectors of float64, in which truths are 0 and 1.

A step is an elementwise function of NumPy's by name, or one of these:

| Name     | Operands           | Detail            | Value                                       |
|----------|--------------------|-------------------|---------------------------------------------|
| input    |                    |                   | The point `x`                               |
| data     |                    | name, column      | A column of run-time data                   |
| constant |                    | float64 bytes     |                                             |
| count    |                    | number, terms     | The number, plus `factor * rows` for each   |
|          |                    |                   | term `(name, factor)`                       |
| arange   |                    |                   | 0, 1, 2, ...                                |
| slice    | vector             | first index       |                                             |
| item     | vector             | index             | A negative one counts from a run-time end   |
| take     | vector             | indices           |                                             |
| repeat   | scalar             |                   |                                             |
| join     | scalars or vectors |                   | One after the other                         |
| reduce   | vector             | a binary function | Or "sum": `add`, with rounding compensated  |
| scan     | vector             | a binary function |                                             |
| carry    | initial, following |                   | As the graph's `Carry`                      |
| lookup   | table, index       |                   | As the graph's `Lookup`                     |
| call     | its arrays' lanes  | JSON              | A library's function: see library.py        |
| result   | call               | number of a lane  |                                             |
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spso.spec.ordering import components

Doubles = NDArray[np.float64]

STRUCTURAL = {"input", "data", "constant", "count", "arange", "slice", "item", "take", "repeat"}
STRUCTURAL |= {"join", "reduce", "scan", "carry", "lookup", "call", "result"}


class Step(NamedTuple):
    name: str
    operands: tuple[int, ...] = ()
    length: Any = None  # an `Extent`, or None for a scalar
    detail: Any = None
    line: str = ""  # "file:number", where the user's code first asked for it

    @property
    def values(self) -> Doubles:
        """The elements of a constant."""
        return np.frombuffer(self.detail)


def constant(values: ArrayLike, line: str = "") -> Step:
    array = np.asarray(values, np.float64)
    return Step("constant", (), array.size if array.size > 1 else None, array.tobytes(), line)


@dataclass(frozen=True, eq=False)
class Program:
    """Steps, each after its operands unless it is a `carry`, and their named scalar results.

    The outputs are those of the graph. `derived` names the steps that the host works out for the
    chip, by the fields of the graph that take them.
    """

    steps: Sequence[Step]
    outputs: Mapping[str, int]
    derived: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def order(self) -> list[list[int]]:
        """The steps that are needed, alone or by recurrence, each after its operands."""
        return components([step.operands for step in self.steps], self.outputs.values())

    @cached_property
    def readers(self) -> Counter[int]:
        """How often each step is read, by another or as an output."""
        read = (operand for step in self.steps for operand in step.operands)
        return Counter([*read, *self.outputs.values()])

    @cached_property
    def varying(self) -> set[int]:
        """The steps that depend on `x`."""
        return self.downstream(lambda step: step.name == "input")

    @cached_property
    def of_run(self) -> set[int]:
        """The steps that depend on a run's data, or on its lengths."""
        return self.downstream(
            lambda step: step.name in ("data", "count") or not isinstance(step.length or 1, int)
        )

    @cached_property
    def looked_up(self) -> set[int]:
        """The steps that are read at random."""
        return {step.operands[0] for step in self.steps if step.name == "lookup"}

    @cached_property
    def last_readers(self) -> dict[int, int]:
        """For each operand of a varying step, the first member of the last such to read it."""
        return {
            operand: members[0]
            for members in self.order
            if members[0] in self.varying
            for place in members
            for operand in self.steps[place].operands
            if operand not in self.outputs.values()
        }

    def downstream(self, is_source: Callable[[Step], bool]) -> set[int]:
        """These steps, and all that depend on them."""
        found: set[int] = set()
        for members in self.order:
            steps = [self.steps[place] for place in members]
            if any(is_source(step) or not found.isdisjoint(step.operands) for step in steps):
                found.update(members)
        return found

    def upstream(self, places: Iterable[int]) -> set[int]:
        """These steps, and all that they depend on."""
        found = set(places)
        for members in reversed(self.order):
            if not found.isdisjoint(members):
                found.update(operand for place in members for operand in self.steps[place].operands)
        return found

    def pruned(self) -> Program:
        """Only the steps that are needed, in an order that depends on nothing but their form."""
        places = {old: new for new, old in enumerate(p for each in self.order for p in each)}
        steps = [self.steps[old] for old in places]
        return Program(
            [step._replace(operands=tuple(places[o] for o in step.operands)) for step in steps],
            {name: places[old] for name, old in self.outputs.items()},
        )
