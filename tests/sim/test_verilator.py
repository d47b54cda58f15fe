import pytest

from spso.sim import verilator
from spso.support import files
from spso.support.processes import ToolError

VERILOG = "module double(input [7:0] a, output [8:0] y); assign y = a + a; endmodule"
HARNESS = 'extern "C" int twice(int a) { Vtop top; top.a = a; top.eval(); return top.y; }'


@pytest.fixture
def odd_cache(monkeypatch, tmp_path):
    assert verilator._toolchain().runtime.is_dir()  # from the real cache
    monkeypatch.setattr(files, "user_cache_path", lambda name: tmp_path / "mon modèle")


def test_a_model_is_compiled_once_in_any_folder(odd_cache, monkeypatch):
    assert verilator.library(VERILOG, "double", HARNESS).twice(200) == 400
    monkeypatch.delattr(verilator, "run")
    assert verilator.library(VERILOG, "double", HARNESS).twice(3) == 6


def test_a_failure_shows_the_tools_words(odd_cache):
    with pytest.raises(ToolError, match="syntax error"):
        verilator.library(VERILOG.replace(";", ""), "double", HARNESS)
