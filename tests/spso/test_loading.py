import sys

import numpy as np
import pytest

import spso
from tests.support.commands import FIT


def test_a_builtin_brings_its_presets_and_takes_overrides():
    paper = spso.load("paper")
    assert (paper.method.name, paper.particles, paper.parts, paper.target) == ("sp1", 3, 3, 2**-16)
    assert spso.load("paper", target=None).run().nit == 200
    other = spso.load("F9", dim=3, method="pso:omega=0.25", swarms=2)
    assert (other.problem.variables, str(other.method), other.swarms) == (3, "pso:omega=0.25", 2)


def test_the_papers_parts_shrink_to_the_board_unless_they_are_asked_for():
    assert spso.load("paper", board="icebreaker").machine.parts == 1
    assert spso.load("paper", board="icebreaker", parts=3).machine.parts == 3


def test_each_file_imports_its_own_neighbours(tmp_path):
    before = sys.path.copy()
    for centre in 1, 2:
        folder = tmp_path / f"mesures é {centre}"
        folder.mkdir()
        (folder / "model.py").write_text(f"def f(x):\n    return (x[0] - {centre}) ** 2\n")
        (folder / "my fit.py").write_text(
            "import spso\nfrom model import f\n"
            "problem = spso.Problem(f, [(-4, 4)])\ndesign = spso.Design(problem, particles=7)\n"
            "assert __name__ != '__main__'\n"
        )
        design = spso.load(folder / "my fit.py")
        assert design.particles == 7
        assert design.problem.evaluate([[centre]]) == 0
    assert sys.path == before


def test_data_becomes_the_designs_own(tmp_path):
    (tmp_path / "fit.py").write_text(FIT)
    (tmp_path / "new.csv").write_text("t,y\n0,3\n1,2\n2,1\n")
    design = spso.load(tmp_path / "fit.py", data=tmp_path / "new.csv", iterations=150)
    np.testing.assert_allclose(design.run().x, [-1, 3], atol=1e-3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\nif x:\nx", r"bad\.py:3: IndentationError"),
        ("\nimport no_such_module", r"bad\.py:2: ModuleNotFoundError: No module named"),
        ("import numpy\nnumpy.loadtxt('absent.csv')", r"bad\.py:2: FileNotFoundError"),
        ("def f():\n    return 1 / 0\n\nf()", r"bad\.py:2: ZeroDivisionError"),
        ("import sys\nsys.exit(0)", r"bad\.py:2: the file exits"),
        ("import spso\nspso.Problem(sum, [(1, 0)])", r"bad\.py:2: bounds\[0\]"),
        ("import spso\nspso.Problem(sum, bonds=1)", r"bad\.py:2: a Problem .*'bonds'; .* bounds"),
        (
            "import spso\ndef f(x):\n    while x[0] > 0: x = x - 1\n    return x[0]\n"
            "spso.Problem(f, [(-1, 1)])",
            r"^[^:]*bad\.py:3: .*while",
        ),
        ("import spso\np = spso.Problem(sum, [(0, 1)])", "add the line `problem = p`"),
        ("problem = 3", "defines no `problem` or `design`"),
        ("\0", r"bad\.py"),
    ],
)
def test_a_broken_file_gets_one_line(tmp_path, source, message):
    (tmp_path / "bad.py").write_text(source)
    with pytest.raises(spso.Error, match=message) as refusal:
        spso.load(tmp_path / "bad.py")
    assert "\n" not in str(refusal.value)


def test_what_is_no_problem_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fit.py").write_text(FIT)
    (tmp_path / "a.csv").touch()
    for name, options, message in [
        ("rastrign", {}, "did you mean rastrigin"),
        ("fit", {}, r"did you mean fit\.py"),
        ("absent.py", {}, "no file or folder"),
        ("a.csv", {}, r"name a \.py file"),
        (".", {}, r"has no spso\.json"),
        ("fit.py", {"dim": 3}, "dim is for built-in problems"),
        ("paper", {"particle": 3}, "no option 'particle'"),
        (3, {}, "takes a built-in"),
    ]:
        with pytest.raises(spso.Error, match=message):
            spso.load(name, **options)
