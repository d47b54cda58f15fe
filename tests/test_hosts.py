"""Other systems, imitated on Linux by hiding what they lack."""

import os
import platform
import subprocess
import sys
import termios
from pathlib import Path

import pytest
import serial

import spso
from spso.hdl.top import Top
from spso.sim import tools
from spso.sim.port import SimulatedBoard
from tests.support import cores
from tests.support.commands import facts

# The libraries are loaded first: each has its own code for Windows, which cannot run here.
AS_ON_WINDOWS = """
import os, platform, signal, subprocess, sys
import click, filelock, loky, numba, rich.console, serial.tools.list_ports
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"]))
del signal.SIGHUP, signal.SIGKILL, signal.SIGALRM
del os.killpg, os.getpgid, os.setsid, os.fork, os.openpty, os.ttyname, os.mkfifo
subprocess.Popen.kill = subprocess.Popen.terminate
platform.system = lambda: "Windows"
"""
COMMAND = "from spso.cli import main; main()"


def on_windows(*words, code=COMMAND, status=0):
    command = [sys.executable, "-c", AS_ON_WINDOWS + code, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_windows_runs_the_golden_model_and_exports(tmp_path):
    assert "reached the target" in on_windows("run", "paper")
    on_windows("export", "paper", "--parts", 1, "--out", tmp_path)
    assert (tmp_path / "spso.v").exists()


@pytest.mark.slow
def test_windows_drives_a_real_port():
    design = cores.line_fit()
    code = "from tests.support.cores import line_fit; print(line_fit().check(sys.argv[1], runs=2))"
    with SimulatedBoard(Top(design.machine, design.settings())) as board:
        assert "runs=2" in on_windows(board.path, code=code)


@pytest.mark.slow
def test_windows_builds_and_simulates_the_bitstream(tmp_path):
    on_windows("build", "paper", "--board", "ulx3s-25f", "--parts", 1, "--out", tmp_path)
    assert "reached the target" in on_windows("run", tmp_path, "--on", "bitstream")


@pytest.mark.parametrize("words", [pytest.param("sim", marks=pytest.mark.slow), "run --on sim"])
def test_windows_is_told_to_simulate_in_wsl(words):
    assert "use spso in WSL" in on_windows(*words.split(), "paper", "--parts", 1, status=2)


def test_a_python_without_cocotb_is_told_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "cocotb", None)
    with pytest.raises(spso.Error, match=r"needs cocotb.*3\.14"):
        spso.load("paper").simulate()


@pytest.fixture
def arm(monkeypatch):
    """Without an Icarus of its own. Any Verilator is still found."""
    usable = tools._usable
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(
        tools, "_usable", lambda t, path: t.program != "iverilog" and usable(t, path)
    )


@pytest.mark.slow
def test_arm_simulates_with_verilator(arm):
    found = facts("sim", "sphere", "--dim", 2, "--method", "pso", "--particles", 4)
    assert (found["simulator"], found["mismatches"]) == ("verilator", 0)


def test_arm_uses_an_icarus_of_its_own_and_installs_none(arm, monkeypatch):
    assert tools.default_simulator() == "verilator"
    with pytest.raises(spso.Error, match="conda-forge has no iverilog for aarch64"):
        tools.environment("icarus")
    monkeypatch.setattr(tools, "_usable", lambda tool, path: True)
    assert tools.default_simulator() == "icarus"
    assert tools.environment("icarus") == dict(os.environ)


def test_macos_takes_the_rate_of_the_port_sim(monkeypatch):
    def refuse(port, rate):
        raise ValueError(f"a pseudo-terminal cannot have the rate {rate}")

    for name in dir(termios):
        if name[0] == "B" and name[1:].isdigit() and int(name[1:]) > 230_400:
            monkeypatch.delattr(termios, name)
    monkeypatch.setattr(serial.Serial, "BAUDRATE_CONSTANTS", {})
    monkeypatch.setattr(serial.Serial, "_set_special_baudrate", refuse)
    with cores.line_fit().connect("sim") as board:
        assert board.run(iterations=2).nit == 2
