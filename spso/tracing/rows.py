"""Finds which lengths follow the rows of the data, by comparing traces at two numbers of rows."""

from collections.abc import Iterable, Mapping, Sequence

from spso.program.steps import Program, Step
from spso.spec.graph import Rows

Changes = dict[int, Step]


def groups(masks: Iterable[int]) -> list[int]:
    """Joins the sets of tables that overlap."""
    found: list[int] = []
    for mask in filter(None, set(masks)):
        joined = mask + sum(group & ~mask for group in found if group & mask)
        found = [group for group in found if not group & mask] + [joined]
    return sorted(found)


def following(
    program: Program, longer: Program, name: str, rows: int, added: int
) -> Changes | None:
    """The steps that change with the rows of `name`, or None if more than lengths would change.

    `program` was traced with `rows` rows, and `longer` with `added` more.
    """
    if len(program.steps) != len(longer.steps) or program.outputs != longer.outputs:
        return None
    changed: Changes = {}
    for place, (step, other) in enumerate(zip(program.steps, longer.steps, strict=True)):
        other = other._replace(line=step.line)
        if step == other:
            continue
        if step.length and other == step._replace(length=step.length + added):
            changed[place] = step._replace(length=Rows(name, step.length - rows))
        elif step.name == "item" and other == step._replace(detail=step.detail + added):
            vector = program.steps[step.operands[0]]
            if step.operands[0] not in changed:
                return None
            changed[place] = step._replace(detail=step.detail - vector.length)
        elif step.name == other.name == "count" and not (other.detail[0] - step.detail[0]) % added:
            factor = (other.detail[0] - step.detail[0]) // added
            changed[place] = step._replace(detail=(-factor * rows, ((name, factor),)))
        else:
            return None
    return changed


def clashing(changes: Mapping[str, Changes]) -> set[str]:
    """The run-time lengths that share a vector with another. Only a count can follow several."""
    return {
        name
        for name, own in changes.items()
        for other, theirs in changes.items()
        if other != name and any(own[p].name != "count" for p in own.keys() & theirs.keys())
    }


def with_changes(program: Program, changes: Iterable[Changes]) -> Program:
    steps = list(program.steps)
    for place, step in (pair for each in changes for pair in each.items()):
        if step.name == "count":
            (number, terms), (more, others) = steps[place].detail, step.detail
            step = step._replace(detail=(number + more, terms + others))
        steps[place] = step
    return Program(steps, program.outputs)


def fewest(steps: Sequence[Step], name: str) -> int:
    """The least number of rows at which every vector has the elements that are read of it."""
    needs: list[tuple[object, int]] = [(Rows(name), 1)]
    for step in steps:
        needs.append((step.length, 1))
        vector = steps[step.operands[0]].length if step.operands else None
        if step.name == "item":
            needs.append((vector, max(step.detail + 1, -step.detail)))
        elif step.name == "slice" and isinstance(step.length, int):
            needs.append((vector, step.detail + step.length))
        elif step.name == "take":
            needs.append((vector, max(step.detail) + 1))
    return max(n - rows.offset for rows, n in needs if isinstance(rows, Rows) and rows.name == name)
