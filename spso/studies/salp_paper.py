"""The experiments of Martinez-Rios and Murillo-Suarez's salp paper: its tables 1, 2 and 3."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from spso.design import Design
from spso.problem import Problem
from spso.problems import builtin
from spso.spec.methods import Method
from spso.studies.results import Study
from spso.studies.study import cell, run_study
from spso.studies.tables import Table
from spso.support.files import StrPath

FUNCTIONS = tuple(f"f{number}" for number in range(1, 20))
NOISY = "f7"
SALPS = 30
SIGNIFICANT = 0.05

# By name: the method, its swarms, and how many times the iterations it gets.
_SWARM_COUNTS = {f"{swarms} with 1": (Method("salp", k=1), swarms, 1) for swarms in range(2, 11)}
_FINALISTS = {
    f"{swarms} with {k}": (Method("salp", k=k), swarms, 1)
    for swarms, k in ((7, 3), (8, 3), (10, 2), (10, 3))
}
_EQUALLED = "8 with 3"  # the finalist whose evaluations the long runs match
_RIVALS = {
    "salp": (Method("salp"), 1, 1),
    "pso": (Method("pso"), 1, 1),
    "salp x8": (Method("salp"), 1, 8),
    "pso x8": (Method("pso"), 1, 8),
}


def reproduce(
    out: StrPath,
    *,
    trials: int = 30,
    iterations: int = 500,
    functions: Sequence[str] = FUNCTIONS,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Table]:
    """Runs the experiments, and writes their study, a plot and the tables to `out`."""
    cells = []
    for name in dict.fromkeys(functions):
        entry = builtin(name)
        base = Design(Problem(**entry.arguments), particles=SALPS)
        for label, (method, swarms, stretch) in (_SWARM_COUNTS | _FINALISTS | _RIVALS).items():
            design = base.replace(method=method, swarms=swarms, iterations=stretch * iterations)
            cells.append(replace(cell(name, label, design), noise=float(entry.alias == NOISY)))
    study = run_study(cells, trials, Path(out, "study"), jobs, scheduler)

    shown = {key: runs for key, runs in study.runs.items() if key[1] in (_EQUALLED, *_RIVALS)}
    replace(study, runs=shown).plot(Path(out, "convergence.png"))
    tables = {
        "table-1": _normalised_table(
            study, "Table 1: swarms, crossed with the best", _SWARM_COUNTS
        ),
        "table-2": _normalised_table(study, "Table 2: swarms with K best", _RIVALS | _FINALISTS),
        "table-3": _significance(study),
    }
    for name, table in tables.items():
        table.save(Path(out, f"{name}.csv"))
    return tables


def _normalised(study: Study, methods: Sequence[str]) -> NDArray[np.float64]:
    """Mean final values by function and method, from 0 for the best method to 1 for the worst."""
    means = np.array(
        [[study.values(f, method).mean() for method in methods] for f in study.problems]
    )
    spans = np.ptp(means, axis=1, keepdims=True)
    return (means - means.min(axis=1, keepdims=True)) / np.where(spans > 0, spans, 1)


def _normalised_table(study: Study, title: str, methods: Iterable[str]) -> Table:
    scores = _normalised(study, list(methods))
    names = *study.problems, "mean"
    rows = zip(names, np.vstack([scores, scores.mean(axis=0)]).tolist(), strict=True)
    title += "; means, from 0 for the best to 1 for the worst"
    return Table(title, ("function", *methods), [(name, *row) for name, row in rows])


def _significance(study: Study) -> Table:
    """The paper's test over the functions, and a count of rank-sum tests on each."""
    methods = [*_RIVALS, *_FINALISTS]
    scores = dict(zip(methods, _normalised(study, methods).T, strict=True))
    rows = []
    for ours in _FINALISTS:
        for rival in _RIVALS:
            gaps = scores[ours] - scores[rival]
            test: Any = gaps.any() and stats.wilcoxon(gaps[gaps != 0], alternative="less")
            p = test.pvalue if test else 1
            tests = [study.compare(function, ours, rival) for function in study.problems]
            signs = [np.sign(wins - 0.5) * (chance < SIGNIFICANT) for wins, chance in tests]
            rows.append((ours, rival, float(p), *(signs.count(sign) for sign in (1, 0, -1))))
    title = "Table 3: Wilcoxon's signed-rank p that the swarms are no better; functions by outcome"
    return Table(title, ("swarms", "against", "p", "won", "undecided", "lost"), rows)
