import ast

import numpy as np
import pytest

from spso import Error, Method, Uniform
from spso.spec.methods import BUILT_IN
from tests.support.cases import ROOT


def test_the_command_lines_form_is_read_and_written():
    method = Method("sp1", a=0.25, phi1=[2, 1, 0.5], c=Uniform(0.01, 0.5))
    assert Method.parse("SP1: a=0.25, phi1=[2,1,0.5], c=0.01..0.5") == method
    assert Method.parse(str(method)) == method


def test_a_list_is_drawn_from_evenly():
    _, counts = np.unique(Method("pso", phi1=[2, 1, 0.5]).table("phi1"), return_counts=True)
    assert sorted(counts) == [85, 85, 86]


def test_a_uniform_draw_has_the_mean_and_the_range():
    table = Method("pso", phi1=Uniform(1, 3)).table("phi1")
    assert table.mean() == 2
    assert 1 < table.min() < 1.01


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sp1:c=0", "c must be above 0"),
        ("sp1:c=-1..1", "0 <= low < high"),
        ("pso:omega=nan", "finite number"),
        ("pso:omega=1e40", r"2\*\*100"),
        ("pso:omega=fast", "write it like"),
        ("salp:k=1.5", "whole number"),
    ],
)
def test_a_bad_coefficient_is_named(text, cause):
    with pytest.raises(Error, match=cause):
        Method.parse(text)


def test_only_its_traits_spell_out_a_methods_name():
    """Everything else asks the traits, so a user's own method is treated like a built-in one."""
    for layer in ("spec", "golden", "hdl", "sim", "boards"):
        for path in (ROOT / layer).rglob("*.py"):
            nodes = ast.walk(ast.parse(path.read_text()))
            words = {node.value for node in nodes if isinstance(node, ast.Constant)}
            assert not words & BUILT_IN.keys() or path.parent == ROOT / "spec/methods", path
