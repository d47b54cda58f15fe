"""Decodes the hard blocks: multipliers, block RAMs and the PLL."""

from spso.boards.bitstream.chip import Block
from spso.boards.bitstream.netlist import (
    HIGH,
    LOW,
    BlockRam,
    Input,
    Multiplier,
    RamPort,
    Wire,
    WriteMode,
)
from spso.boards.bitstream.pins import Pins, require

VCO_HZ = 400e6, 800e6


def multiplier(pins: Pins, at: Wire) -> Multiplier:
    name = pins.chip.site_name(at.row, at.column, r"MULT18_\d")
    block = Block(pins.chip.at(at.row, at.column - int(name[-1]), 9), f"{name}.")

    def inputs(*ports: str) -> list[Input]:
        return [pins.input(at._replace(name=f"J{port}_MULT18")) for port in ports]

    registers = (block[f"REG_{r}_CLK"] for r in ("INPUTA", "INPUTB", "PIPELINE", "OUTPUT"))
    plain = block["MODE"] == "MULT18X18D" and inputs("SOURCEA", "SOURCEB") == [LOW, LOW]
    require(plain and set(registers) == {"NONE"}, at, "a multiplier that is not a plain one")
    a, b = (inputs(*(f"{side}{bit}" for bit in range(18))) for side in "AB")
    outputs = [at._replace(name=f"JP{bit}_MULT18") for bit in range(36)]
    return Multiplier(outputs, a, b, inputs("SIGNEDA", "SIGNEDB"))


class RamDecoder:
    def __init__(self, pins: Pins, at: Wire) -> None:
        name = pins.chip.site_name(at.row, at.column, r"EBR\d")
        self._pins, self._at = pins, at
        self._block = Block(pins.chip.at(at.row, at.column, 3), f"{name}.")
        # Port A then writes 36 bits, and port B reads.
        self._wide = self._block["MODE"] == "PDPW16KD"

    def decode(self) -> BlockRam:
        # A ROM's tied write enable sets one of the wide mode's bits, so that no mode is exact.
        require(self._block.includes("MODE", "DP16KD"), self._at, "a block RAM that is off")
        number = int(f"{self._block.word('WID'):09b}"[::-1], 2)
        contents = self._pins.chip.ram_contents.get(number, [])
        require(bool(contents), self._at, "a block RAM without contents")
        return BlockRam((self._port("A"), self._port("B")), contents)

    def _port(self, side: str) -> RamPort:
        block = self._block
        if self._wide:
            width = 36 if side == "A" else int(block["PDPW16KD.DATA_WIDTH_R"])
            mode, write = WriteMode.NORMAL, HIGH if side == "A" else LOW
        else:
            width = int(block[f"DP16KD.DATA_WIDTH_{side}"])
            mode, write = WriteMode[block[f"DP16KD.WRITEMODE_{side}"]], self._input(f"WE{side}")
        enable, reset = self._input(f"CE{side}"), self._input(f"RST{side}")

        selected = block.word(f"CSDECODE_{side}")
        selects = [
            self._input(f"CS{side}{n}").inverted_if(selected >> n & 1 == 1) for n in range(3)
        ]
        require(selects == [LOW] * 3, self._at, "a block RAM that is not always selected")
        plain = block[f"REGMODE_{side}"] == "NOREG" and block[f"CLK{side}MUX"] != "INV"
        plain &= reset == LOW or block["RESETMODE"] == "SYNC"
        require(plain or enable == LOW, self._at, "a block RAM that is not a plain one")
        if enable != LOW:
            self._pins.clock(self._wire(f"CLK{side}"))

        bits = [f"{half}{n}" for half in ("AB" if width == 36 else side) for n in range(18)][:width]
        outputs = [] if self._wide and side == "A" else [self._wire(f"DO{bit}") for bit in bits]
        address = [self._input(f"AD{side}{n}") for n in range(14)]
        data = [] if write == LOW else [self._input(f"DI{bit}") for bit in bits]
        return RamPort(outputs, width, mode, enable, write, reset, address, data)

    def _input(self, port: str) -> Input:
        return self._pins.input(self._wire(port)).inverted_if(self._block[f"{port}MUX"] == "INV")

    def _wire(self, port: str) -> Wire:
        return self._at._replace(name=f"J{port}_EBR")


def pll_output_hz(pins: Pins, output: Wire, reference_pad: Wire, reference_hz: float) -> float:
    """The frequency of `output`, which must be that of a PLL wired as `boards.pll` has it."""
    require(output.name == "JCLKOS_PLL", output, "a clock that is not the PLL's")
    block = Block(
        [
            tile
            for tile in pins.chip.tiles.values()
            if tile.kind.startswith(("PLL", "BANKREF4", "BANKREF8"))
            and abs(tile.row - output.row) + abs(tile.column - output.column) < 4
        ]
    )

    def wire(name: str) -> Wire:
        return output._replace(name=name)

    # nextpnr leaves the selector of the reference unrouted, which chooses the second.
    reference = "CLK0" if pins.input(wire("JSEL_PLLREFCS")) == LOW else "CLK1"
    running = (
        block["MODE"] == "EHXPLLL"
        and block["CLKOP_ENABLE"] == block["CLKOS_ENABLE"] == "ENABLED"
        and pins.input(wire("JRST_PLL")) == pins.input(wire("JSTDBY_PLL")) == LOW
        and pins.routing.driver(wire(f"{reference}_PLLREFCS")) == reference_pad
        and pins.routing.driver(wire("CLKFB_PLL")) == wire("JCLKOP_PLL")
    )
    require(running, output, "a PLL that does not run from the board's clock")
    before, feedback, loop, after = (
        block.word(f"{name}_DIV") + 1 for name in ("CLKI", "CLKFB", "CLKOP", "CLKOS")
    )
    vco_hz = reference_hz * feedback * loop / before
    require(VCO_HZ[0] <= vco_hz <= VCO_HZ[1], output, f"a PLL at {vco_hz / 1e6:g} MHz")
    return vco_hz / after
