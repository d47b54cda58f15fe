"""Our placer and router behind nextpnr's packer, on a design with every kind of cell."""

import re
import shutil
from collections import defaultdict

import numpy as np
import pytest

from spso.boards import timing
from spso.boards.catalog import board
from spso.boards.flow import DELAYS, ROUTING_LOG, Flow
from spso.boards.placer import place
from spso.boards.placer.blocks import FREE, Blocks
from spso.boards.placer.fabric import PAIR, ROW, TILE, Fabric, Kind
from spso.boards.placer.packed import Packed
from spso.boards.placer.seating import seat
from spso.boards.report import Report
from spso.boards.router.chipdb import ChipDb
from spso.boards.router.graph import graph_of
from spso.boards.router.nets import pin_columns
from spso.boards.timing import longest_path
from spso.boards.tools import run_tool
from tests.support.small_top import MixedTop

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable"),
]


@pytest.fixture(scope="module")
def flow():
    return Flow(MixedTop(multipliers=5), board("ulx3s-25f"))


def nextpnr(flow, netlist, folder, *options):
    flow.write_pins(folder)
    return run_tool(*flow.router(netlist), *options, folder=folder, log="log")


@pytest.fixture(scope="module")
def reference(flow, tmp_path_factory):
    """The folder where nextpnr has packed the design, and has placed it by itself."""
    folder = tmp_path_factory.mktemp("reference")
    shutil.copy(flow.synthesised / "top.json", folder)
    flow.pack_cells(folder / "top.json", folder / "packed.json")
    nextpnr(flow, "top.json", folder, "--no-route", "--write", "placed.json")
    return folder


def settings(config):
    """By tile. nextpnr writes each tile's lines in the order of its cells."""
    tiles = defaultdict(list)
    for section in config.read_text().split("\n."):
        title, *lines = section.splitlines()
        tiles[title] += filter(None, lines)
    return {title: sorted(lines) for title, lines in tiles.items()}


def test_a_placement_that_is_handed_over_configures_the_same_cells(flow, reference, tmp_path):
    placed, packed = (Packed.read(reference / name) for name in ("placed.json", "packed.json"))
    free = [name for name in packed.cells if not packed.fixed_bel(name)]
    packed.write(
        tmp_path / "top.json", {name: placed.fixed_bel(name) for name in free}, lambda cell: False
    )
    nextpnr(flow, "top.json", tmp_path, "--no-pack", "--no-route")

    ours = settings(tmp_path / "top.config")
    assert ours == settings(reference / "top.config")
    assert {"DPRAM", "CCU2", "MULT18X18D", "DP16KD"} <= set(re.findall(r"\w+", str(ours)))


def test_nextpnr_moves_nothing(flow):
    log, cells = (flow.routed / ROUTING_LOG).read_text(), Report(flow).size
    placed = re.findall(r"Placed (\d+) cells based", log)[-1]
    assert int(placed) > cells.luts + cells.ffs


def test_the_seed_decides_the_layout(reference):
    packed = Packed.read(reference / "packed.json")
    chip, fabric = ChipDb(packed.device, packed.grade), Fabric.of(packed.device)
    columns = pin_columns(chip, graph_of(chip), fabric)
    first, again, other = (place(packed, fabric, columns, seed).bels for seed in (1, 1, 2))
    assert first == again != other


def test_our_layout_has_shorter_wires_and_paths_than_nextpnrs_own(flow, reference, tmp_path):
    shutil.copy(reference / "top.json", tmp_path)
    nextpnr(flow, "top.json", tmp_path, "--sdf", "own.sdf")
    theirs = longest_path((tmp_path / "own.sdf").read_text(), [], ".*")
    assert Report(flow).longest_path[-1].arrival_ns < theirs[-1].arrival_ns
    short, long = ((each / "top.config").read_text() for each in (flow.routed, tmp_path))
    assert short.count("arc:") < long.count("arc:")


def test_the_carries_that_we_halve_are_those_that_nextpnr_halves_itself(flow, reference, tmp_path):
    def free_carries(folder):
        delays = (folder / DELAYS).read_text().replace("\\", "")
        graph = timing._Graph(delays)
        arcs = {cell: graph.delays[cell, "FCO"].get((cell, "FCI")) for cell in graph.types}
        seconds = {cell for cell in graph.second_carries() if arcs[cell] is not None}
        return seconds, {cell for cell, ns in arcs.items() if ns == 0}

    shutil.copy(reference / "top.json", tmp_path)
    nextpnr(flow, "top.json", tmp_path, "--no-route", "--sdf", DELAYS)
    seconds, free = free_carries(tmp_path)
    assert len(free) > 50 and seconds == free
    seconds, free = free_carries(flow.routed)
    assert len(seconds) > 50 and not free


def test_synthesis_drops_constant_registers_and_keeps_copies(reference):
    packed = Packed.read(reference / "packed.json")
    registers = {name: cell for name, cell in packed.cells.items() if cell["type"] == "TRELLIS_FF"}
    plain = [name for name in registers if not (packed.net(name, "LSR") or packed.net(name, "CE"))]
    feeds = [packed.driver(name, "DI") or packed.driver(name, "M") for name in plain]
    assert not any(feed.cell.startswith("$PACKER") for feed in feeds)
    assert len(feeds) > len(set(feeds))


@pytest.mark.parametrize(
    ("device", "name"),
    [("LFE5U-12F", "ulx3s-12f"), ("LFE5UM5G-45F", "ecpix5-45f"), ("LFE5U-85F", "ulx3s-85f")],
)
def test_the_fabric_has_the_capacity_of_the_chip(device, name):
    fabric, size = Fabric.of(device), board(name).capacity
    found = [len(fabric.slots(kind)) for kind in Kind if kind != Kind.OTHER]
    assert found == [size.luts, size.ffs, size.brams, size.dsps]


def test_flip_flops_with_rare_resets_huddle_when_room_is_short():
    """Each reset has a tile's worth of them, all scattered, and there are just enough tiles."""
    tiles = 6
    kinds = np.full(3 * ROW, Kind.OTHER, np.int32)
    kinds[: tiles * TILE] = np.tile([Kind.LUT, Kind.FLIP_FLOP], tiles * TILE // 2)
    cells = np.arange(8 * tiles, dtype=np.int32)
    columns = cells, 0, Kind.FLIP_FLOP, PAIR, FREE, 1 + cells // 8, 1
    blocks = Blocks(
        np.arange(len(cells) + 1, dtype=np.int32),
        *np.array(np.broadcast_arrays(*columns), np.int32),
    )
    places = np.stack([cells % tiles, 0 * cells], axis=-1).astype(np.float32)

    seating = seat(blocks, Fabric(kinds, {}), places, np.zeros(len(cells), np.float32), 0 * cells)
    assert len(set(seating.slot)) == len(cells)
    assert len(set(zip(seating.slot // TILE, blocks.reset, strict=True))) == tiles
