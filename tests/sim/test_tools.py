import os

import pytest
import rattler

from spso.sim import tools
from spso.support import files
from spso.support.errors import Error


@pytest.fixture
def offline(monkeypatch, tmp_path):
    async def solve(*arguments, **options):
        raise OSError("no route")

    monkeypatch.setattr(rattler, "solve", solve)
    monkeypatch.setattr(files, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setenv("PATH", str(tmp_path))


def put_icarus(folder, version):
    for name in "iverilog", "vvp":
        (folder / name).write_text(f"#!/bin/sh\necho Icarus Verilog version {version}\n")
        (folder / name).chmod(0o755)


def test_a_simulator_on_the_path_is_used(offline, tmp_path):
    put_icarus(tmp_path, "11.0")
    assert tools.environment("icarus") == dict(os.environ)


def test_an_old_one_is_not_and_a_failed_install_is_not_kept(offline, tmp_path):
    put_icarus(tmp_path, "9.7")
    for _ in range(2):
        with pytest.raises(Error, match=r"cannot install iverilog from conda-forge \(no route\)"):
            tools.environment("icarus")


def test_an_unknown_simulator_is_refused():
    with pytest.raises(Error, match="icarus or verilator"):
        tools.environment("questa")
