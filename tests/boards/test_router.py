"""What we write of our own routes, against what nextpnr writes when it is handed the same ones."""

import json
import re
import shutil
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from amaranth_boards.ulx3s import ULX3S_25F_Platform

from spso.boards import layout, router, timing
from spso.boards.bitstream.chip import Chip
from spso.boards.catalog import board
from spso.boards.families import ECP5
from spso.boards.flow import DELAYS, Flow
from spso.boards.router.config import Config
from spso.boards.router.negotiation import negotiate
from spso.boards.tools import run_tool
from tests.support.small_top import MixedTop

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::amaranth.hdl.UnusedElaboratable"),
]


def of_grade(speed):
    platform = type(f"Grade{speed}", (ULX3S_25F_Platform,), {"speed": speed})
    return pytest.param(platform, marks=pytest.mark.slow)


@pytest.fixture(scope="module", params=["ulx3s-25f", "ecpix5-45f", *map(of_grade, "78")])
def routed(request, tmp_path_factory):
    flow, found = Flow(MixedTop(multipliers=5), board(request.param)), SimpleNamespace()
    found.ours, found.theirs = map(tmp_path_factory.mktemp, ("ours", "theirs"))

    def noting(placement, chip, *others):
        found.placement, found.chip = placement, chip
        found.routes = router.route(placement, chip, *others)
        return found.routes

    def negotiating(graph, nets, paths, taken):
        trees = negotiate(graph, nets, paths, taken)
        found.negotiated_wires, found.negotiated_path = trees.ns, paths(trees.ns).max()
        return trees

    def reading(text, chip):
        found.unrouted = text
        return Config(text, chip)

    shutil.copy(flow.synthesised / "top.json", found.ours)
    with (
        patch.multiple(layout, route=noting, Config=reading),
        patch.object(router, "negotiate", negotiating),
    ):
        flow.route(found.ours / "top.json", found.ours)

    handed = found.theirs / "top.json"
    found.placement.packed.write(handed, found.placement.bels, lambda cell: False)
    netlist, texts = json.loads(handed.read_bytes()), routing_texts(found)
    for net in netlist["modules"]["top"]["netnames"].values():
        if text := texts.pop(net["bits"][0], None):
            net["attributes"]["ROUTING"] = text
    assert not texts
    handed.write_text(json.dumps(netlist))
    flow.write_pins(found.theirs)
    command = *flow.router("top.json"), "--no-pack", "--sdf", DELAYS
    run_tool(*command, folder=found.theirs, log="log")
    return found


def routing_texts(found):
    """Each net's wires and pips, in nextpnr's own words."""
    chip, routes, packed = found.chip, found.routes, found.placement.packed
    drivers, numbered = {}, {}
    for pip, record in zip(routes.pips.tolist(), chip.records(routes.pips), strict=True):
        y, x = divmod(int(np.searchsorted(chip.first_pip, pip, "right")) - 1, chip.width)
        wires, ends = [], []
        for (right, down), index in (
            (record[f"{end}_tile"].item(), record[end]) for end in ("source", "sink")
        ):
            name = chip.wire_names[chip.type_of[(y + down) * chip.width + x + right]][index]
            wires.append(f"X{x + right}/Y{y + down}/{name}")
            ends.append(f"{right}_{down}_{name}")
        drivers[wires[1]] = wires[0], f"X{x}/Y{y}/{'->'.join(ends)}"
        numbered[pip] = wires[1]
    entries = defaultdict(dict)
    for (source, _), pip in zip(routes.connections, routes.last_pips.tolist(), strict=True):
        if wire := numbered.get(pip):
            own = entries[packed.net(*source)]
            while wire in drivers:
                own[wire], wire = f";{drivers[wire][1]};1", drivers[wire][0]
            own[wire] = f"{wire};;1"
    return {net: ";".join(own.values()) for net, own in entries.items()}


def test_the_settings_and_the_switches_are_nextpnrs(routed):
    ours, theirs = (
        Chip((each / "top.config").read_text()) for each in (routed.ours, routed.theirs)
    )
    assert ours.ram_contents == theirs.ram_contents
    for one, other in zip(ours.tiles.values(), theirs.tiles.values(), strict=True):
        assert all(one[name] == other[name] for name in one.settings | other.settings)
    # The pads' and the PLL's few nets are routed last there, and first here.
    added = switches(ours) - switches(Chip(routed.unrouted))
    assert added <= switches(theirs)
    assert len(switches(theirs) - switches(ours)) < len(added) / 20


def switches(chip):
    return {(name, *arc) for name, tile in chip.tiles.items() for arc in tile.arcs.items()}


def test_the_delays_are_nextpnrs(routed):
    ours, theirs = (
        timing._Graph((each / DELAYS).read_text().replace("\\", ""))
        for each in (routed.ours, routed.theirs)
    )
    assert ours.drivers == theirs.drivers
    cells, connections = routed.placement.packed.cells, routed.routes.connections
    is_outer = {"TRELLIS_IO", "EHXPLLL"}.__contains__
    shared = {source for sink, source in ours.drivers.items() if is_outer(cells[sink[0]]["type"])}
    wires = [(source, sink) for source, sink in connections if source not in shared]
    assert len(wires) > 0.95 * len(connections)
    assert [ours.delays[b][a] for a, b in wires] == [theirs.delays[b][a] for a, b in wires]
    inside = ours.delays.keys() - ours.drivers.keys()
    assert all(ours.delays[pin] == theirs.delays[pin] for pin in inside)


def test_without_allowances_our_longest_path_is_nextpnrs(routed):
    path = timing.longest_path((routed.ours / DELAYS).read_text(), [], ".*")
    mhz = re.findall(r"Max frequency .*: ([\d.]+) MHz", (routed.theirs / "log").read_text())[-1]
    assert path[-1].arrival_ns == pytest.approx(1000 / float(mhz), abs=0.005)


def test_the_router_negotiates_with_the_delays_of_the_chips_own_speed_grade(routed):
    path = timing.longest_path((routed.theirs / DELAYS).read_text(), ECP5.allowances, ".*")
    assert routed.negotiated_path == pytest.approx(path[-1].arrival_ns, rel=0.03)
    assert routed.negotiated_wires == pytest.approx(routed.routes.ps / 1000, abs=0.005)


def test_no_hold_time_outlasts_the_quickest_register(routed):
    sdf = (routed.ours / DELAYS).read_text()
    holds = re.findall(r"\(SETUPHOLD .* \(-?\d+:-?\d+:(-?\d+)\)\)", sdf)
    outputs = re.findall(r"\(IOPATH CLK[AB]? \S+ \((\d+):", sdf)
    assert 0 < max(map(int, holds)) < min(map(int, outputs))


def test_the_router_exchanges_only_the_inputs_that_a_lut_allows(routed):
    cells, routes = routed.placement.packed.cells, routed.routes
    pins = routes.exchanged_inputs(routed.chip)
    exchanges = defaultdict(set)
    for (_, (cell, port)), pin in zip(routes.connections, pins, strict=True):
        if pin >= 0 and "ABCD"[pin] != port:
            exchanges[cells[cell]["parameters"].get("MODE")].add("ABCD"[pin] + port)
    assert exchanges.keys() == {None, "CCU2"}
    assert exchanges["CCU2"] <= {"AB", "BA", "CD", "DC"}
