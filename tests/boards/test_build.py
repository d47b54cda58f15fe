"""Small designs through the real tools."""

import json
import math
import os
import re
import shutil
from dataclasses import replace
from functools import cache

import pytest

from spso.boards import flow as flow_module
from spso.boards.build import flash, run_flow
from spso.boards.catalog import BOARDS, board
from spso.boards.flow import DELAYS, Flow
from spso.boards.retune import LUT_NAME
from spso.boards.timing import longest_path
from spso.boards.tools import run_tool
from spso.spec.link import PHASE_BITS, bit_step
from spso.support.errors import CheckError, Error
from tests.support.small_top import SmallTop

QUICK = "ulx3s-25f", "icebreaker"
pytestmark = [
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable"),
]


@cache
def flow(name):
    return Flow(SmallTop(), board(name))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in BOARDS]
)
def test_the_clock_found_is_just_under_fmax(name, tmp_path):
    out = tmp_path / "dépôt with spaces"
    built = run_flow(flow(name), None, out)
    assert 0.95 * built.fmax_mhz < built.clock_mhz <= built.fmax_mhz
    path = longest_path((flow(name).routed / DELAYS).read_text(), [], ".*")
    assert built.fmax_mhz <= 0.98 * 1000 / path[-1].arrival_ns
    assert built.bitstream.parent == out and built.bitstream.stat().st_size > 10_000
    assert built.brams == 1 and built.ffs >= 16 + PHASE_BITS and built.luts >= 2 * PHASE_BITS
    assert "Critical path" in (out / "critical-path.txt").read_text()


@pytest.mark.parametrize(("name", "mhz"), [("ulx3s-25f", 61.3), ("icebreaker", 20)])
def test_retuning_gives_the_bitstream_of_a_design_routed_for_that_clock(name, mhz, tmp_path):
    tuned = flow(name)
    built = run_flow(tuned, mhz, tmp_path / "out")
    clock = next(clock for clock in tuned.clocks if clock.mhz == built.clock_mhz)
    step = bit_step(clock.mhz * 1e6, tuned.board.baud)

    netlist = json.loads((tuned.synthesised / "top.json").read_text())
    cells = netlist["modules"]["top"]["cells"]
    cells["pll"]["parameters"] |= {key: f"{value:032b}" for key, value in clock.dividers.items()}
    table = "LUT_INIT" if name == "icebreaker" else "INIT"
    for bit in range(PHASE_BITS):
        cells[f"{LUT_NAME}{bit}"]["parameters"][table] = str(step >> bit & 1) * 16
    (tmp_path / "top.json").write_text(json.dumps(netlist))
    tuned.route(tmp_path / "top.json", tmp_path)
    run_tool(*tuned.packer, folder=tmp_path, log="log")

    assert (tmp_path / f"top{built.bitstream.suffix}").read_bytes() == built.bitstream.read_bytes()
    if name == "ulx3s-25f":  # nextpnr works out the frequency from the dividers by itself
        log = run_tool(*tuned.router("top.json"), "--no-route", folder=tmp_path, log="log")
        derived = float(re.findall(r"PASS at ([\d.]+) MHz", log)[-1])
        assert derived == pytest.approx(built.clock_mhz, abs=0.01)


def test_an_unchanged_build_runs_no_tool(tmp_path, monkeypatch):
    first = run_flow(flow("icebreaker"), 20, tmp_path)
    monkeypatch.setattr(flow_module, "run_tool", lambda *_, **__: pytest.fail("a tool ran"))
    assert run_flow(Flow(SmallTop(), board("icebreaker")), 20, tmp_path) == first


def test_missed_timing_leaves_no_bitstream(tmp_path):
    earlier = run_flow(flow("ulx3s-25f"), None, tmp_path)
    with pytest.raises(CheckError, match=f"reaches {earlier.fmax_mhz:.1f}.*leave the clock out"):
        run_flow(flow("ulx3s-25f"), earlier.fmax_mhz * 1.05, tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".log", ".txt"}


@pytest.mark.parametrize(("name", "room"), [("icebreaker", 8), ("ulx3s-25f", 28)])
def test_a_design_that_does_not_fit_leaves_no_bitstream(name, room, tmp_path):
    (tmp_path / "spso.bin").touch()
    with pytest.raises(CheckError, match=f"{room + 1} of its {room} multipliers; use fewer parts"):
        run_flow(Flow(SmallTop(multipliers=room + 1), board(name)), None, tmp_path)
    assert not (tmp_path / "spso.bin").exists()


@pytest.mark.parametrize("mhz", [0, -12, 5, 60, math.nan, math.inf])
def test_an_impossible_clock_is_refused_before_any_work(mhz, tmp_path):
    with pytest.raises(Error, match=r"cannot make a clock of .* from 9 to 48"):
        run_flow(Flow(None, board("icebreaker")), mhz, tmp_path)


def test_flash_calls_openfpgaloader(tmp_path, monkeypatch):
    bitstream, ulx3s = tmp_path / "my build" / "spso.bit", board("ulx3s-85f")
    shell = shutil.which("sh")
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    with pytest.raises(Error, match="needs openFPGALoader on PATH"):
        flash(bitstream, ulx3s)

    loader = tmp_path / "openFPGALoader"
    loader.write_text(f'#!{shell}\nprintf \'%s\\n\' "$@" > "$0.arguments"\n')
    loader.chmod(0o755)
    flash(bitstream, ulx3s)
    arguments = loader.with_suffix(".arguments").read_text().splitlines()
    assert arguments == ["--board", "ulx3s", str(bitstream)]
    with pytest.raises(Error, match="has no `loader`"):
        flash(bitstream, replace(ulx3s, loader=None))
