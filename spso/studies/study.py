"""Problems x methods x trials."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from spso.design import Design
from spso.loading import load
from spso.problem import Problem
from spso.spec.machine import Search
from spso.spec.methods import Method
from spso.studies.batches import run_cells
from spso.studies.cell import Cell
from spso.studies.results import Study, claim_folder
from spso.support.errors import Error
from spso.support.files import StrPath

MOST_TRIALS = 100_000
MOST_JOBS = 1024

Subject = Problem | Design | StrPath
Variant = Method | str | Mapping[str, Any]


def study(
    problems: Subject | Iterable[Subject] | Mapping[str, Subject],
    methods: Method | str | Iterable[Method | str] | Mapping[str, Variant] | None = None,
    *,
    trials: int = 25,
    evaluations: int | None = None,
    out: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **changes: Any,
) -> Study:
    """Runs every method on every problem. Trial `i` is `design.run(seed=seed + i)`, bit for bit.

    A problem is a `Problem`, a `Design` or what `load` takes; a mapping gives them names. A mapping
    of methods may also hold changes to the design: `{"eight": {"method": "salp", "swarms": 8}}`.
    `changes` (`particles`, `iterations`, `seed`...) apply to all. `evaluations` gives each method
    as many iterations as that budget allows.

    The results go to the folder `out`, where the same call resumes after an interruption. `jobs`
    processes share the work, by default one for each core, or else the Dask cluster at `scheduler`.
    """
    if evaluations is not None and changes.get("iterations") is not None:
        raise Error("give iterations or evaluations, not both")
    subjects = _named(problems, "problem")
    variants = _named(methods, "method") if methods is not None else {"": {}}
    cells = []
    for name, subject in subjects.items():
        base = _design(subject)
        for label, variant in variants.items():
            own = variant if isinstance(variant, Mapping) else {"method": variant}
            design = base.replace(**{**changes, **own})
            cells.append(cell(name, label or design.method.name, design, evaluations))
    return run_study(cells, trials, out, jobs, scheduler)


def cell(problem: str, method: str, design: Design, evaluations: int | None = None) -> Cell:
    if design.search.graph is None:
        raise Error(f"{problem} has no objective to study: give its Problem a function")
    iterations = None if evaluations is None else _affordable(design.search, evaluations)
    return Cell(
        problem, method, design.search, design.settings(iterations=iterations), design.problem
    )


def run_study(
    cells: Sequence[Cell], trials: int, out: StrPath | None, jobs: int | None, scheduler: str | None
) -> Study:
    _check_count("trials", trials, MOST_TRIALS)
    if jobs is not None:
        _check_count("jobs", jobs, MOST_JOBS)
    if max(each.settings.seed for each in cells) + trials > 2**32:
        raise Error("seed + trials may be at most 2**32, since each trial takes the next seed")
    if out is not None:
        claim_folder(out)
    kept = None if out is None else Path(out, "batches")
    keys = [(each.problem, each.method) for each in cells]
    found = Study(
        dict(zip(keys, run_cells(cells, trials, kept, jobs, scheduler), strict=True)),
        dict(zip(keys, map(Cell.describe, cells), strict=True)),
    )
    if out is not None:
        found.save(out)
    return found


def _affordable(search: Search, evaluations: int) -> int:
    """The iterations within a budget. Where a coin decides who probes, it holds on average."""
    _check_count("evaluations", evaluations, 2**63)
    method, cost = search.method, search.mean_evaluations
    if evaluations < cost:
        raise Error(f"one iteration of {method} takes {cost:g} evaluations: allow at least that")
    return int(evaluations // cost)


def _named(items: Any, kind: str) -> dict[str, Any]:
    if isinstance(items, Mapping):
        pairs = [(str(name), item) for name, item in items.items()]
    else:
        items = [items] if isinstance(items, str) or not isinstance(items, Iterable) else items
        pairs = [
            (str(item) if isinstance(item, str | PathLike | Method) else f"{kind} {number}", item)
            for number, item in enumerate(items, 1)
        ]
    if not pairs:
        raise Error(f"a study needs at least one {kind}")
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise Error(f"the {kind} {repeated[0]} is given twice; leave one out")
    return dict(pairs)


def _design(subject: Any) -> Design:
    if isinstance(subject, str | PathLike):
        return load(subject)
    return subject if isinstance(subject, Design) else Design(subject)


def _check_count(name: str, value: Any, most: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or not 1 <= int(value) <= most:
        raise Error(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
