"""Compiles Verilog and a C++ harness into a cached library for ctypes.

The compiler is called directly, since make cannot work in a path with spaces. What all models
share, Verilator's runtime and its headers, is compiled only once.
"""

import ctypes
import re
import shutil
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from spso.sim.tools import environment
from spso.support.files import cached
from spso.support.processes import run
from spso.support.progress import task

VERILATOR_FLAGS = [
    *("--cc", "--prefix", "Vtop", "--no-timing", "--default-language", "1364-2005"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),  # of Yosys's widths and cases
    *("-O3", "--x-assign", "fast", "--x-initial", "fast"),
    *("--output-split-cfuncs", "1000"),  # the compiler's time grows faster than a function
]
COMPILER_FLAGS = ["-std=gnu++17", "-fPIC", "-w", "-fcf-protection=none", "-O1"]
# For libraries only: the compiler may be newer than the C++ runtime that Python has loaded.
LINKER_FLAGS = {
    "linux": ["-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs,ALL,-Bsymbolic", "-s"],
    "darwin": ["-undefined", "dynamic_lookup"],
}


def library(verilog: str, top: str, harness: str) -> ctypes.CDLL:
    """The `extern "C"` functions of `harness`, C++ which knows module `top` as `Vtop`."""
    return ctypes.CDLL(str(_toolchain().model(verilog, top, harness)))


def cocotb_program(verilog: str, top: str, traced: bool) -> Path:
    """A simulator in which cocotb sees the ports of `top`."""
    return _toolchain().program(verilog, top, traced)


class _Toolchain:
    def __init__(self) -> None:
        self.env = environment("verilator")
        root = run(["verilator", "--getenv", "VERILATOR_ROOT"], env=self.env)
        include = Path(root.strip().splitlines()[-1], "include")
        settings = (include / "verilated.mk").read_text()
        compiler = re.findall(r"^CXX *= *(.+)", settings, re.MULTILINE)[0].split()
        self.compiler = [*compiler, *COMPILER_FLAGS, f"-I{include}", f"-I{include / 'vltstd'}"]
        self.linker = ["-pthread", *LINKER_FLAGS.get(sys.platform, [])]
        versions = [run([name, "--version"], env=self.env) for name in ("verilator", compiler[0])]
        self.key = repr((versions, VERILATOR_FLAGS, self.compiler, self.linker))

    @cached_property
    def runtime(self) -> Path:
        def fill(folder: Path) -> None:
            (folder / "shared.h").write_text(_including("verilated.h"))
            (folder / "runtime.cpp").write_text(
                _including("verilated.cpp", "verilated_threads.cpp")
            )
            with task("Compiling Verilator's runtime (only this once)"):
                self._compile(folder, "-x", "c++-header", "shared.h", "-o", "shared.h.gch")
                self._compile(folder, "-O0", "-c", "runtime.cpp")

        return cached("verilator", self.key, fill)

    def model(self, verilog: str, top: str, harness: str) -> Path:
        def fill(folder: Path) -> None:
            files = {"top.v": verilog, "harness.cpp": _including("Vtop.h") + harness}
            self._build(folder / "model.so", top, files, [], ["-shared", *self.linker])

        return cached("verilator", repr((self.key, top, harness, verilog)), fill) / "model.so"

    def program(self, verilog: str, top: str, traced: bool) -> Path:
        from cocotb_tools.config import libs_dir, share_dir

        main = (share_dir / "lib" / "verilator" / "verilator.cpp").read_text()
        main = f"#define VM_TRACE {int(traced)}\n{main}"

        def fill_runtime(folder: Path) -> None:
            sources = "verilated_vpi.cpp", "verilated_dpi.cpp", "verilated_vcd_c.cpp"
            (folder / "vpi.cpp").write_text(_including(*sources))
            with task("Compiling Verilator's interface to cocotb (only this once)"):
                self._compile(folder, "-c", "vpi.cpp")

        def fill(folder: Path) -> None:
            public = f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'
            files = {"public.vlt": public, "top.v": verilog, "main.cpp": main}
            flags = ["--vpi", "--timescale", "1ns/1ps", "public.vlt", *["--trace"] * traced]
            vpi = cached("verilator", self.key + "vpi", fill_runtime) / "vpi.o"
            libraries = [vpi, f"-L{libs_dir}", f"-Wl,-rpath,{libs_dir}", "-lcocotbvpi_verilator"]
            self._build(folder / "bench", top, files, flags, [*libraries, "-pthread"])

        return cached("verilator", repr((self.key, top, main, libs_dir, verilog)), fill) / "bench"

    def _build(
        self, product: Path, top: str, files: dict[str, str], flags: list[str], linked: list[Any]
    ) -> None:
        runtime, work = self.runtime, product.parent / "work"
        work.mkdir()
        for name, text in files.items():
            (work / name).write_text(text)
        with task(f"Compiling {top} with Verilator"):
            command = ["verilator", *VERILATOR_FLAGS, *flags, "--Mdir", ".", "--top-module", top]
            run([*command, "top.v"], cwd=work, env=self.env)
            (work / "model.cc").write_text(_in_one_file(work))
            inputs = ["-include", runtime / "shared.h", "model.cc", runtime / "runtime.o"]
            self._compile(work, *inputs, *linked, "-o", product)
        shutil.rmtree(work)

    def _compile(self, folder: Path, *arguments: str | Path) -> None:
        run([*self.compiler, *arguments], cwd=folder, env=self.env)


_toolchain = cache(_Toolchain)


def _in_one_file(folder: Path) -> str:
    """All the sources. Those that run only at power-up are not worth optimizing."""
    names = sorted(path.name for path in folder.glob("*.cpp"))
    once = _including(*(name for name in names if "__Slow" in name))
    often = _including(*(name for name in names if "__Slow" not in name))
    return f'{often}#pragma GCC optimize("O0")\n{once}'


def _including(*names: str) -> str:
    return "".join(f'#include "{name}"\n' for name in names)
