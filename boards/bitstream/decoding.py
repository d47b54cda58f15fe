"""Finds the cells that a board's serial output depends on, working back from its pad."""

from typing import Any

from spso.boards.bitstream.blocks import RamDecoder, multiplier, pll_output_hz
from spso.boards.bitstream.chip import Chip
from spso.boards.bitstream.database import device_table
from spso.boards.bitstream.netlist import Cell, Netlist, Wire
from spso.boards.bitstream.pins import Pins, require
from spso.boards.bitstream.slices import LogicCell
from spso.support.errors import CheckError


def decode(chip: Chip, platform: Any) -> Netlist:
    """`platform` is a fresh one of the board's. What is not modelled raises `CheckError`."""
    if chip.device != platform.device:
        raise CheckError(f"the bitstream is for {chip.device}, not {platform.device}")
    uart = platform.request("uart", dir="-")
    pins = Pins(chip, pad(platform, uart.rx, "JPADDI"))
    tx_pad = pad(platform, uart.tx, "PADDO")
    tx = pins.input(tx_pad).inverted_if(uart.tx.invert[0])
    cells = _cells(pins)
    require(len(pins.clocks) == 1, tx_pad, f"{len(pins.clocks)} clocks behind the serial output")
    [clock] = pins.clocks
    reference = pad(platform, platform.request(platform.default_clk, dir="-"), "JPADDI")
    clock_hz = pll_output_hz(pins, clock, reference, platform.default_clk_frequency)
    return Netlist(cells, tx, clock_hz, rx_inverted=uart.rx.invert[0])


def pad(platform: Any, port: Any, signal: str) -> Wire:
    """A wire of the pad of an Amaranth port. Of a differential pair, it is the positive one's."""
    ball = (port.p if hasattr(port, "p") else port.io).metadata[0].name
    packages = device_table(platform.device, "iodb")["packages"]
    place = packages[platform._nextpnr_package_options[platform.package].upper()][ball]
    return Wire(place["row"], place["col"], f"{signal}{place['pio']}_PIO")


def _cells(pins: Pins) -> list[Cell]:
    cells: list[Cell] = []
    blocks: set[tuple[int, int]] = set()  # those decoded; each has many outputs
    while pins.pending:
        output = pins.pending.pop()
        if "_" not in output.name:
            cells += LogicCell(pins, output).decode()
        elif (output.row, output.column) not in blocks:
            blocks.add((output.row, output.column))
            if output.name.endswith("_EBR"):
                cells.append(RamDecoder(pins, output).decode())
            else:
                require(output.name.endswith("_MULT18"), output, f"logic fed by {output.name}")
                cells.append(multiplier(pins, output))
    return cells
