"""What a study found: its trials, their statistics, and its files."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy  # whose `stats` loads only if methods are compared, since that takes a second
from numpy.typing import NDArray

from spso.studies.cell import Runs
from spso.studies.tables import Table
from spso.support.archives import opened_archive
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.support.outputs import as_path, claim, was_written_here, writing

FORMAT_VERSION = 1
ARCHIVE = "results.npz"

Key = tuple[str, str]  # problem, method


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`runs[problem, method]` has the trials, and `settings[problem, method]` how they were run.

    A trial without a feasible, finite point counts as the worst infinity in every statistic.
    """

    runs: Mapping[Key, Runs]
    settings: Mapping[Key, Mapping[str, Any]]

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for problem, _ in self.runs))

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for _, method in self.runs))

    def methods_on(self, problem: str) -> list[str]:
        return [method for other, method in self.runs if other == problem]

    def values(self, problem: str, method: str) -> NDArray[np.float64]:
        """The final value of each trial."""
        return self.runs[problem, method].curve[:, -1].astype(float)

    def compare(self, problem: str, first: str, second: str) -> tuple[float, float]:
        """How often a trial of `first` beats one of `second`, with ties as a half, and the
        two-sided p-value of Wilcoxon's rank-sum test.
        """
        ours, theirs = self.runs[problem, first].rank, self.runs[problem, second].rank
        wins, chance = np.array(scipy.stats.mannwhitneyu(theirs, ours), float)
        all_tied = np.ptp(np.concatenate([ours, theirs])) == 0
        return float(wins) / ours.size / theirs.size, 1.0 if all_tied else float(chance)

    def leader(self, problem: str) -> str:
        """The method whose trials have the best mean rank among all on this problem."""
        methods = self.methods_on(problem)
        if len(methods) == 1:
            return methods[0]
        ranks = scipy.stats.rankdata([self.runs[problem, method].rank for method in methods])
        return methods[int(ranks.reshape(len(methods), -1).mean(axis=1).argmin())]

    @np.errstate(invalid="ignore")
    def summary(self) -> Table:
        rows = []
        leaders = {problem: self.leader(problem) for problem in self.problems}
        for (problem, method), runs in self.runs.items():
            values, leader = self.values(problem, method), leaders[problem]
            best, worst = values[runs.rank.argmin()], values[runs.rank.argmax()]
            deviation = values.std(ddof=1) if len(values) > 1 else np.nan
            spread = map(float, (best, np.median(values), worst, values.mean(), deviation))
            counts = round(float(runs.nfev.mean())), int((~runs.success).sum())
            p = None if method == leader else self.compare(problem, method, leader)[1]
            rows.append((problem, method, *spread, *counts, p))
        title = (
            "Final values; p is Wilcoxon's rank-sum test against the best method, which has none"
        )
        figures = "best", "median", "worst", "mean", "std"
        return Table(title, ("problem", "method", *figures, "nfev", "failed", "p"), rows)

    def tests(self) -> Table:
        rows = [
            (problem, *pair, *self.compare(problem, *pair))
            for problem in self.problems
            for pair in combinations(self.methods_on(problem), 2)
        ]
        columns = "problem", "first", "second", "first_wins", "p"
        return Table("Wilcoxon's rank-sum tests, two-sided and uncorrected", columns, rows)

    def trials(self) -> Table:
        names = "seed", "fun", "maxcv", "success", "nit", "nfev"
        width = max(runs.x.shape[1] for runs in self.runs.values())
        rows = [
            (*key, *facts, *x, *[None] * (width - len(x)))
            for key, runs in self.runs.items()
            for x, *facts in zip(*(getattr(runs, n).tolist() for n in ("x", *names)), strict=True)
        ]
        columns = "problem", "method", *names, *(f"x{index}" for index in range(width))
        return Table("Every trial", columns, rows)

    def plot(self, path: StrPath, *, mean: bool = False) -> None:
        """Draws each method's median and quartiles, or its mean, against evaluations."""
        from spso.studies.plots import plot_convergence

        plot_convergence(self.runs, path, mean)

    def save(self, folder: StrPath) -> None:
        """Writes summary.csv, tests.csv, trials.csv, convergence.png and what `load` reads."""
        claim_folder(folder)
        cells = json.dumps([[*key, self.settings[key]] for key in self.runs])
        arrays = {
            f"{name}_{number}": column
            for number, runs in enumerate(self.runs.values())
            for name, column in runs._asdict().items()
        }
        with writing(Path(folder, ARCHIVE)) as draft:
            np.savez(draft, version=FORMAT_VERSION, cells=cells, **arrays)
        for name, table in _TABLES.items():
            table(self).save(Path(folder, name))
        self.plot(Path(folder, _PLOT))

    @classmethod
    def load(cls, folder: StrPath) -> Study:
        path = Path(folder, ARCHIVE)
        runs, settings = {}, {}
        with opened_archive(path, "a study that spso wrote") as arrays:
            if (version := int(arrays["version"])) > FORMAT_VERSION:
                raise Error(f"{path} is a study of format {version}: upgrade spso to read it")
            for number, (*names, described) in enumerate(json.loads(str(arrays["cells"]))):
                runs[*names] = Runs(*(arrays[f"{name}_{number}"] for name in Runs._fields))
                settings[*names] = described
        return cls(runs, settings)

    def __repr__(self) -> str:
        return str(self.summary())


_TABLES = {"summary.csv": Study.summary, "tests.csv": Study.tests, "trials.csv": Study.trials}
_PLOT = "convergence.png"


def claim_folder(folder: StrPath) -> None:
    """Raises `Error` unless a study can be saved there."""
    folder = as_path(folder)

    def is_ours(path: Path) -> bool:
        """Files that are not on record are ours if the archive beside them gives them again."""
        with suppress(Error), TemporaryDirectory(prefix="spso-") as scratch:
            earlier, again = Study.load(folder), Path(scratch, path.name)
            if path.name == ARCHIVE:
                return not was_written_here(path)
            if path.name == _PLOT:
                earlier.plot(again)
            else:
                _TABLES[path.name](earlier).save(again)
            return again.read_bytes() == path.read_bytes()
        return False

    for name in (ARCHIVE, *_TABLES, _PLOT):
        claim(folder / name, is_ours)
