"""Sets the clock of a design that is already routed.

Two things depend on it: the PLL's dividers, and the LUTs without inputs that hold the UART's
`bit_step`. Neither lies on a timed path, so the routed Fmax holds for whatever is written to them.
Each function takes the folder with the router's output, and the router's command.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

from spso.boards.pll import Clock
from spso.boards.tools import run_tool
from spso.spec.link import PHASE_BITS

LUT_NAME = "bit_step_lut"


class Site(NamedTuple):
    bel: str  # as nextpnr names it
    tile: str  # and as the configuration does
    word: str


def ecp5_site(index: int) -> Site:
    """A place for a bit of `bit_step`, in a corner that every ECP5 has."""
    column, lut = 2 + index // 8, f"SLICE{'ABCD'[index % 8 // 2]}.K{index % 2}"
    return Site(f"X{column}/Y2/{lut}", f"R2C{column}:PLC2", f"{lut}.INIT")


def ecp5(folder: Path, router: list[str], clock: Clock, step: int) -> None:
    """Edits the textual configuration: nextpnr-ecp5 cannot reload a routed design faithfully."""
    path = folder / "top.config"
    text = path.read_text()
    for name, value in clock.dividers.items():
        stored = value - 1 if name.endswith("_DIV") else value
        text = _set_word(text, r"\.tile_group .*:PLL.*", name, f"{stored:07b}")
    for index in range(PHASE_BITS):
        site = ecp5_site(index)
        text = _set_word(text, rf"\.tile {site.tile}", site.word, _contents(step, index))
    path.write_text(text, newline="\n")


def ice40(folder: Path, router: list[str], clock: Clock, step: int) -> None:
    _edit_netlist(folder, "pll_PLL", clock, LUT_NAME + "{}_LC", "LUT_INIT", step)
    (folder / "top.pnr.json").replace(folder / "top.json")
    run_tool(*router, "--no-pack", "--no-place", "--no-route", folder=folder, log="retuning.log")


def gowin(folder: Path, router: list[str], clock: Clock, step: int) -> None:
    _edit_netlist(folder, "pll", clock, LUT_NAME + "{}", "INIT", step)


def _set_word(text: str, section: str, word: str, bits: str) -> str:
    pattern = rf"^({section}\n(?:.+\n)*?word: {re.escape(word)} )[01]{{{len(bits)}}}$"
    text, count = re.subn(pattern, rf"\g<1>{bits}", text, flags=re.MULTILINE)
    assert count == 1, f"{word} is in the configuration {count} times"
    return text


def _edit_netlist(folder: Path, pll: str, clock: Clock, luts: str, table: str, step: int) -> None:
    path = folder / "top.pnr.json"
    netlist = json.loads(path.read_bytes())
    cells = netlist["modules"]["top"]["cells"]
    cells[pll]["parameters"] |= {name: f"{value:032b}" for name, value in clock.dividers.items()}
    for index in range(PHASE_BITS):
        cells[luts.format(index)]["parameters"][table] = _contents(step, index)
    path.write_text(json.dumps(netlist))


def _contents(step: int, index: int) -> str:
    return str(step >> index & 1) * 16
