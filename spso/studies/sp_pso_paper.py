"""The experiments of Maeda and Matsushita's SP-PSO paper: its section 4, and its figure 14."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from spso.design import Design
from spso.problem import Problem
from spso.problems import builtin
from spso.spec.methods import Method
from spso.spec.methods.coefficients import Uniform
from spso.studies.cell import Cell
from spso.studies.results import Study
from spso.studies.study import cell, run_study
from spso.studies.tables import Table
from spso.support.files import StrPath

VARIABLES, PARTICLES = 10, 30
FPGA_TRIALS = 1000
FPGA_ITERATIONS = 75  # after which the paper's machine had finished


class Setting(NamedTuple):
    """The ranges, and Rastrigin's omega and pulls, are the paper's. The rest was fitted."""

    half_width: float
    omega: float
    phi1: float  # the upper limits of uniform draws
    phi2: float
    a: float


SETTINGS = {
    "rastrigin": Setting(5, 0.9, 2, 1, 2**-12),
    "rosenbrock": Setting(2, 0.8, 1, 1, 2**-18),
    "2n-minima": Setting(5, 0.9, 2, 1, 2**-11),
}


def reproduce(
    out: StrPath,
    *,
    trials: int = 50,
    evaluations: int = 15_000,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Table]:
    """Runs both experiments, and writes their studies, plots and tables to `out`."""
    cells = [each for name in SETTINGS for each in _comparison(name, evaluations)]
    comparison = run_study(cells, trials, Path(out, "section-4"), jobs, scheduler)
    comparison.plot(Path(out, "section-4.png"), mean=True)

    paper = builtin("paper")
    design = Design(Problem(**paper.arguments), **paper.design, **paper.run)
    machine = [cell("paper", "sp1, 3 particles", design)]
    fpga = run_study(machine, FPGA_TRIALS, Path(out, "figure-14"), jobs, scheduler)
    fpga.plot(Path(out, "figure-14.png"))

    tables = {"section-4": comparison.summary(), "figure-14": _finishes(fpga)}
    for name, table in tables.items():
        table.save(Path(out, f"{name}.csv"))
    return tables


def _comparison(name: str, evaluations: int) -> list[Cell]:
    setting = SETTINGS[name]
    problem = Problem(builtin(name).fun, [(-setting.half_width, setting.half_width)] * VARIABLES)
    pulls = {"phi1": Uniform(0, setting.phi1), "phi2": Uniform(0, setting.phi2)}
    gradient = {"a": setting.a, "c": Uniform(0.01, 0.5)}
    methods = {
        "pso": Method("pso", omega=setting.omega, **pulls),
        "sp1": Method("sp1", **pulls, **gradient),
        **{s: Method(s, omega=setting.omega, **pulls, **gradient) for s in ("sp2", "sp3", "sp4")},
        "pso, omega 0.7": Method("pso", omega=0.7, **pulls),  # a control that the paper lacks
    }
    return [
        cell(name, label, Design(problem, method=method, particles=PARTICLES), evaluations)
        for label, method in methods.items()
    ]


def _finishes(study: Study) -> Table:
    [(key, runs)] = study.runs.items()
    reached = runs.fun <= study.settings[key]["target"]
    in_time = reached & (runs.nit <= FPGA_ITERATIONS)
    columns = "trials", f"finished by iteration {FPGA_ITERATIONS}", "finished", "median iterations"
    row = len(reached), int(in_time.sum()), int(reached.sum()), float(np.median(runs.nit))
    return Table("The FPGA experiment, on the golden model", columns, [row])
