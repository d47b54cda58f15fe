"""The exported core in a LiteX SoC, whose RISC-V CPU steers an arm with the C driver.

    uv run --group litex python examples/litex_soc/soc.py

`Optimizer` and `add_core` are all that another SoC needs. The rest compiles firmware.c with Zig's C
compiler, runs the whole SoC under Verilator, and reads its UART.
"""

import ctypes
import logging
import re
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from litex.build.generic_platform import GenericPlatform, Pins, Subsignal
from litex.build.io import CRG
from litex.gen import LiteXModule
from litex.soc.integration import export
from litex.soc.integration.common import get_mem_data
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.csr_eventmanager import EventManager, EventSourceLevel
from migen import ClockSignal, Instance, ResetSignal

import spso
from spso.sim.verilator import library
from spso.spec.registers import RegisterMap
from spso.support.processes import run

HERE = Path(__file__).resolve().parent
CLOCK_MHZ, MOST_CLOCKS = 50, 2_000_000
design = spso.load(HERE.parent / "arm.py", clock=CLOCK_MHZ)


class Optimizer(LiteXModule):
    """A core that was exported with `bus="wishbone"`. Its address port takes the low bits."""

    def __init__(self, name, address_width):
        self.bus = bus = wishbone.Interface(data_width=32, address_width=32, addressing="word")
        self.ev = EventManager()
        self.ev.done = EventSourceLevel()
        self.ev.finalize()
        self.specials += Instance(
            name,
            i_clk=ClockSignal(),
            i_rst=ResetSignal(),
            i_wb_adr=bus.adr[:address_width],
            **{f"i_wb_{port}": getattr(bus, port) for port in ("cyc", "stb", "we", "sel", "dat_w")},
            **{f"o_wb_{port}": getattr(bus, port) for port in ("dat_r", "ack", "err")},
            o_irq=self.ev.done.trigger,
        )


def add_core(soc, design, name, folder):
    """The CPU must not cache the core's registers, so LiteX puts them among its peripherals."""
    design.export(folder, bus="wishbone", name=name)
    soc.platform.add_source(str(Path(folder, f"{name}.v")))
    width = RegisterMap(design.machine).address_width
    soc.add_module(name, core := Optimizer(name, width))
    soc.bus.add_slave(name, core.bus, SoCRegion(size=4 << width, cached=False))
    soc.irq.add(name)


def new_soc():
    widths = {"valid": 1, "ready": 1, "data": 8}
    uart = [Subsignal(f"{s}_{n}", Pins(w)) for s in ("source", "sink") for n, w in widths.items()]
    platform = GenericPlatform("simulated", [("clk", 0, Pins(1)), ("serial", 0, *uart)], name="soc")
    cpu = {"cpu_type": "vexriscv", "cpu_variant": "minimal", "integrated_rom_size": 0x2000}
    soc = SoCCore(platform, CLOCK_MHZ * 1e6, uart_name="sim", with_timer=False, **cpu)
    soc.crg = CRG(platform.request("clk"))
    add_core(soc, design, "arm", Path.cwd())
    soc.finalize()
    return soc


def firmware(soc):
    """The words of the ROM."""
    headers = [
        export.get_mem_header(soc.mem_regions),
        export.get_soc_header(soc.constants, with_access_functions=False),
        export.get_csr_header(soc.csr_regions, soc.constants, with_access_functions=False),
    ]
    Path("litex.h").write_text("".join(headers))
    Path("regions.ld").write_text(export.get_linker_regions(soc.mem_regions))
    zig, flags = [sys.executable, "-m", "ziglang"], ["-Os", "-Wall", "-Werror", "-I."]
    flags += ["-target", "riscv32-freestanding", "-mcpu=generic_rv32+zicsr"]
    run([*zig, "cc", *flags, "-T", HERE / "firmware.ld", HERE / "firmware.c", "-o", "rom.elf"])
    run([*zig, "objcopy", "-O", "binary", "rom.elf", "rom.bin"])
    return get_mem_data("rom.bin", endianness="little")


def simulate():
    """For each solve, the target pose, the joints and the squared error; and the clocks of all."""
    logging.disable(logging.INFO)  # LiteX describes each step
    with TemporaryDirectory() as folder, chdir(folder):  # LiteX's Verilog reads its ROM from there
        soc = new_soc()
        soc.init_rom("rom", firmware(soc), auto_size=False)
        soc.platform.get_verilog(soc, name="soc").write("soc.v")
        sources = [
            Path(path).read_text() for path in ("soc.v", *(s[0] for s in soc.platform.sources))
        ]
        # Without the date in its comments, a second run finds the model in the cache.
        verilog = re.sub(r"(?m)^//.*", "", "\n".join(sources))
        model = library(verilog, "soc", (HERE / "uart.cpp").read_text())
        text = ctypes.create_string_buffer(1 << 16)
        clocks = model.transcript(text, len(text), MOST_CLOCKS)
    if not text.value.endswith(b"end\n"):
        raise spso.Error(f"the firmware did not come to its end, but said {text.value.decode()!r}")
    words = [[int(word, 16) for word in line.split()] for line in text.value.splitlines()[:-1]]
    return np.uint32(words).view(np.float32), clocks


if __name__ == "__main__":
    solves, clocks = simulate()
    print("       x        y  heading   joints                        error")
    for *values, error in solves:
        print(*(f"{value:8.4f}" for value in values), f"{error:10.1e}")
    print(f"{clocks:,} clocks, or {clocks / CLOCK_MHZ / 1000:.1f} ms at {CLOCK_MHZ} MHz")
