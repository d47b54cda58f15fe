"""Finds which lengths follow the rows of the data, by comparing traces at two numbers of rows."""

from spso.spec.graph import Rows
from spso.tracing.tape import Program, Step


def combined_by_row(program: Program) -> list[set[str]]:
    """The data that are used as vectors, in groups that meet element by element."""
    groups: list[set[str]] = []
    names: list[set[str]] = []  # for each step, the data that its elements line up with
    for step in program.steps:
        met = set[str]().union(*(names[operand] for operand in step.operands))
        if met and step.name != "item":
            joined = met.union(*(group for group in groups if group & met))
            groups = [group for group in groups if not group & met] + [joined]
        own = {step.detail[0]} if step.name == "data" else met
        names.append(own if step.length else set())
    return groups


def following(
    program: Program, longer: Program, name: str, rows: int, added: int
) -> dict[int, Step] | None:
    """The steps that change with the rows of `name`, or None if more than lengths would change.

    `program` was traced with `rows` rows, and `longer` with `added` more.
    """
    if len(program.steps) != len(longer.steps) or program.outputs != longer.outputs:
        return None
    changed: dict[int, Step] = {}
    for place, (step, other) in enumerate(zip(program.steps, longer.steps, strict=True)):
        if step == other:
            continue
        if step.length and other == step._replace(length=step.length + added):
            changed[place] = step._replace(length=Rows(name, step.length - rows))
        elif step.name not in ("count", "item") or other != step._replace(
            detail=step.detail + added
        ):
            return None
        elif step.name == "count":
            changed[place] = step._replace(detail=Rows(name, step.detail - rows))
        else:
            vector = program.steps[step.operands[0]]
            changed[place] = step._replace(detail=step.detail - vector.length)
    return changed
