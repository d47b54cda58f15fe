"""Runs a cocotb module against Verilog, on Icarus or Verilator."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from cocotb_tools import config
from cocotb_tools.check_results import get_results
from find_libpython import find_libpython

from spso.sim import verilator
from spso.sim.tools import environment
from spso.support.files import cached
from spso.support.processes import TAIL_LINES, ToolError, run
from spso.support.progress import task

WAVES = "dump"  # with a suffix, the name of the waveforms in the folder of the run


def cosimulate(
    verilog: str,
    top: str,
    module: str,
    simulator: str,
    folder: Path,
    variables: Mapping[str, str],
    waves: str | None = None,
) -> None:
    """Runs the tests of `module` in `folder`, which must pass. `waves` is ".vcd" or ".fst"."""
    env = environment(simulator) | {
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": module,
        "COCOTB_REWRITE_ASSERTION_FILES": "",  # it would import pytest and rewrite NumPy
        "COCOTB_TRUST_INERTIAL_WRITES": str(int(simulator == "verilator")),
        "GPI_USERS": f"{find_libpython()};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(sys.path),
        **variables,
    }
    if simulator == "icarus":
        program = _compile_icarus(verilog, top, waves, env)
        dumper = f"-{waves[1:]}" if waves else "-none"
        command = ["vvp", "-n", "-m", config.lib_entry("vpi", "icarus"), program, dumper]
    else:
        program = verilator.cocotb_program(verilog, top, traced=waves is not None)
        command = [program, *(["--trace", "--trace-file", WAVES + waves] if waves else [])]
    with task(f"Simulating on {simulator}"):
        output = run(command, cwd=folder, env=env)
    results = folder / "results.xml"
    if not results.exists() or get_results(results)[1]:
        tail = "\n".join(output.splitlines()[-2 * TAIL_LINES :])
        raise ToolError(f"the bench {module} did not finish:\n{tail}", output)


def _compile_icarus(verilog: str, top: str, waves: str | None, env: Mapping[str, str]) -> Path:
    source = f"`timescale 1ns/1ps\n{verilog}"
    if waves:
        dump = f'$dumpfile("{WAVES}{waves}"); $dumpvars(0, {top});'
        source += f"module waves; initial begin {dump} end endmodule\n"

    def fill(folder: Path) -> None:
        (folder / "top.v").write_text(source)
        roots = ["-s", top, *(["-s", "waves"] if waves else [])]
        run(["iverilog", "-g2005", *roots, "-o", "top.vvp", "top.v"], cwd=folder, env=env)

    return cached("icarus", run(["vvp", "-V"], env=env) + top + source, fill) / "top.vvp"
