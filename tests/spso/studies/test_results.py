import csv
import statistics

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import spso
from spso.studies.tables import Table

BOX = [(-5, 5)] * 3
ODD_NAME = "=cmd|'/c x'!A1, [bold] $\\frac$ é"


def bowl(x):
    return np.sum((x - 1) ** 2)


@pytest.fixture(scope="module")
def study():
    problems = {
        "bowl": spso.Problem(bowl, BOX),
        "hill": spso.Problem(lambda x: -bowl(x), BOX[:2], maximize=True),
        "flat": spso.Problem(lambda x: 0.0, BOX),
        ODD_NAME: spso.Problem(bowl, BOX, constraints=lambda x: 1 + (x[0] - 3) ** 2),
    }
    methods = {"_brief": {"iterations": 2}, "long": {"iterations": 30}}
    return spso.study(problems, methods, trials=8, particles=12, jobs=1)


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("problem", "best", "worst"), [("bowl", min, max), ("hill", max, min)])
def test_the_summary_is_in_the_users_sense(study, problem, best, worst):
    brief, long = (row for row in study.summary().records() if row["problem"] == problem)
    values, others = (study.runs[problem, method].fun.tolist() for method in study.methods)
    assert (brief["best"], brief["worst"]) == (best(values), worst(values))
    assert (brief["median"], brief["mean"], brief["std"]) == pytest.approx(
        (statistics.median(values), statistics.mean(values), statistics.stdev(values))
    )
    assert (brief["nfev"], long["nfev"], brief["failed"], long["p"]) == (24, 360, 0, None)
    assert brief["p"] == pytest.approx(stats.mannwhitneyu(values, others).pvalue)
    assert study.compare(problem, "long", "_brief") == (1, brief["p"])


def test_ties_are_no_evidence(study):
    assert study.compare("flat", "long", "_brief") == (0.5, 1)


def test_infeasible_trials_have_no_value_but_are_ranked_by_violation(study):
    row = study.summary().records()[-1]
    assert (row["best"], row["failed"]) == (np.inf, 8)
    assert study.leader(ODD_NAME) == "long"


def test_saved_results_load_and_their_tables_are_exact(study, tmp_path):
    study.save(tmp_path)
    loaded = spso.Study.load(tmp_path)
    assert loaded.settings == study.settings
    assert loaded.trials() == study.trials()
    trials, runs = read(tmp_path / "trials.csv"), study.runs["hill", "long"]
    assert len(trials) == 64
    assert [float(row["x1"]) for row in trials[24:32]] == runs.x[:, 1].tolist()
    assert (trials[24]["x2"], trials[-1]["problem"]) == ("", f"'{ODD_NAME}")
    assert [len(read(tmp_path / f"{name}.csv")) for name in ("summary", "tests")] == [8, 4]
    assert (tmp_path / "convergence.png").read_bytes().startswith(b"\x89PNG")
    assert ODD_NAME in str(study)


def test_curves_are_drawn_against_evaluations(study, tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(
        Figure, "savefig", lambda self, path, **_: (figures.append(self), path.touch())
    )
    study.plot(tmp_path / "mean.png", mean=True)
    axes = figures[0].axes[0]
    evaluations, values = axes.lines[1].get_data()
    assert evaluations.tolist() == list(range(12, 361, 12))
    assert values[-1] == pytest.approx(study.runs["bowl", "long"].fun.mean())
    assert axes.get_yscale() == "log"
    assert [text.get_text() for text in figures[0].legends[0].get_texts()] == ["_brief", "long"]
    with pytest.raises(spso.Error, match="suffix"):
        study.plot(tmp_path / "plot.txt")


def test_a_missing_damaged_or_newer_archive_is_explained(tmp_path):
    with pytest.raises(spso.Error, match="cannot read"):
        spso.Study.load(tmp_path)
    (tmp_path / "results.npz").write_text("nothing")
    with pytest.raises(spso.Error, match="damaged"):
        spso.Study.load(tmp_path)
    np.savez(tmp_path / "results.npz", version=2)
    with pytest.raises(spso.Error, match="upgrade"):
        spso.Study.load(tmp_path)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    risky, plain = ["=1+1", "+1", "-x", "@a", "\t=1", "1e5", "1-2"], ["2n-minima", -1.5, "a=b"]
    Table("", ["cell"], [[cell] for cell in risky + plain]).save(tmp_path / "t.csv")
    cells = [row["cell"] for row in read(tmp_path / "t.csv")]
    assert cells == [f"'{cell}" for cell in risky] + list(map(str, plain))
