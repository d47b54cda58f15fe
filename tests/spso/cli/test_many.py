"""`spso run` with several files, or one long table."""

import csv

import numpy as np
import pytest

import spso
from tests.support.commands import FIT, facts, invoke

QUICK = "--particles", 8, "--iterations", 20
TABLE = "Cell,t,y\na,0,1\n=b,0,2\na,1,3\n=b,1,1\nc,0,oops\n=b,2,0\nd,0,0\nd,1,1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = {"long.csv": TABLE, "a.csv": "t,y\n0,1\n1,3\n", "bare.csv": "cell,t,y\n"}
    for name, text in {"fit.py": FIT, **tables}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def rows(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_long_table_gives_a_row_for_each_value_and_a_bad_one_is_named(folder):
    words = "run", "fit.py", *QUICK, "--data", "long.csv", "--each", "cell", "--out", "results.csv"
    shown = invoke(*words, status=1).output
    assert "c: failed: long.csv: row 6, column 3 (y) is 'oops'" in shown
    found = rows(folder)
    assert [row["name"] for row in found] == ["a", "'=b", "c", "d"]
    assert [row["success"] for row in found] == ["True", "True", "False", "True"]
    due = spso.load("fit.py", particles=8).run(iterations=20, data={"t": [0, 1, 2], "y": [2, 1, 0]})
    assert [np.float32(found[1][key]) for key in ("x0", "x1", "fun")] == [*due.x, due.fun]


def test_several_files_give_the_results_of_their_own_runs():
    files = "--data", "a.csv", "--data", "absent.csv", "--data", "a.csv"
    results = facts("run", "fit.py", *QUICK, *files, status=1)["results"]
    assert [each["name"] for each in results] == ["a.csv", "absent.csv", "a.csv"]
    assert results[2]["x"] == facts("run", "fit.py", *QUICK, "--data", "a.csv")["x"]
    warm = facts("run", "fit.py", *QUICK, *files, "--warm", status=1)["results"]
    assert warm[2]["fun"] < warm[0]["fun"] == results[0]["fun"]


def test_the_files_of_a_pattern_are_instances(folder):
    (folder / "b.csv").write_text("t,y\n0,2\n1,1\n")
    invoke("run", "fit.py", *QUICK, "--data", "a.csv", "b.csv", "--out", "results.csv")
    assert [row["name"] for row in rows(folder)] == ["a.csv", "b.csv"]


def test_an_instance_that_lacks_some_data_is_named_once(folder):
    (folder / "b.csv").write_text("t\n" + "1\n" * len(spso.load("fit.py").problem.data["y"]))
    shown = invoke("run", "fit.py", *QUICK, "--data", "a.csv", "b.csv", "b.csv").output
    assert shown.count("b.csv: t, y unchanged") == 1


def test_ctrl_c_keeps_those_that_are_done(folder, monkeypatch):
    results = iter([spso.Result.of] * 2)

    def result(best):
        if sound := next(results, None):
            return sound(best)
        raise KeyboardInterrupt

    monkeypatch.setattr(spso.Result, "of", result)
    invoke("run", "fit.py", *QUICK, *["--data", "a.csv"] * 4, "--out", "results.csv", status=130)
    assert len(rows(folder)) == 2


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["run", "--each", "cell"], "give their files"),
        (["run", "--data", "bare.csv", "--each", "cell"], "no rows below its header"),
        (["run", "--data", "."], "is a folder; give its files"),
        (["run", "--data", "a.csv", "a.csv", "--data", "a.csv", "--warm"], "after one --data"),
        (["run", "--data", "long.csv", "--each", "id"], "no column is named 'id'"),
        (["run", "--data", "a.csv", "--out", "a.csv"], "both name"),
        (["run", "--data", "a.csv", "--out", "long.csv"], "would overwrite"),
        (["run", "--data", "a.csv", "--data", "a.csv", "--plot", "p.png"], "show one run"),
        (["info", "--data", "a.csv", "--data", "a.csv"], "only `spso run`"),
    ],
)
def test_mistakes_are_named(folder, words, complaint):
    assert complaint in invoke(words[0], "fit.py", *words[1:], status=2).output
    assert (folder / "long.csv").read_text() == TABLE


@pytest.mark.slow
def test_yosys_counts_the_cells_for_a_xilinx_part():
    found = facts("info", "fit.py", "--particles", 4, "--clock", 25, "--xilinx")
    assert found["luts"] / 4 < found["xilinx"]["luts"] < found["luts"]
    assert found["xilinx"]["dsps"] > 0
