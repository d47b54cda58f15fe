"""How many wrong LUT bits `spso check --on bitstream` catches.

    python -m benchmarks.flips paper

Bits of the LUTs in use are drawn at random and flipped in the bitstream's configuration, one at a
time. Many can change no result: their row never comes up, or only while nothing reads it. So a bit
counts as one that a run can reach if it spoils a run of the check, or of a second check that has
other seeds and is several times as long.

The design is packed for a slow clock, which leaves its logic alone and shortens the link's bytes.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import click
import numpy as np

import spso
from spso.boards.bitstream.chip import Chip, unpack
from spso.boards.bitstream.decoding import decode, pad
from spso.boards.bitstream.netlist import HIGH, LOW, Cell, FlipFlop, Input, Lut, LutWrite, Wire
from spso.boards.bitstream.pins import Pins
from spso.boards.bitstream.slices import LogicCell
from spso.boards.flow import Flow
from spso.checking import ON_A_BITSTREAM, Checker
from spso.hdl.top import Top
from spso.sim.bitstream import Bridge
from spso.spec.link import FEWEST_CLOCKS_PER_BIT

LEAST_SHARE = 0.9
DRAWS = 20  # for each bit that is wanted
XOR = 0b0110


class Flip(NamedTuple):
    row: int
    column: int
    lut: int
    bit: int


class Experiment:
    def __init__(self, design: spso.Design, longer: int) -> None:
        self.choice, self.longer = design.choice, longer
        self.board = board = design.choice.board
        flow = Flow(Top(design.machine, design.settings()), board)
        clock = next(c for c in flow.clocks if c.mhz * 1e6 > FEWEST_CLOCKS_PER_BIT * board.baud)
        self.chip = Chip(unpack(flow.pack(clock)))
        self.sound = decode(self.chip, board.new_platform())
        self._luts = {cell.output for cell in self.sound.cells if isinstance(cell, Lut)}
        rx = pad(platform := board.new_platform(), platform.request("uart", dir="-").rx, "JPADDI")
        self._pins = Pins(self.chip, rx)

    def drawn(self, count: int, rng: np.random.Generator) -> list[Flip]:
        rams = {cell.lut for cell in self.sound.cells if isinstance(cell, LutWrite)}
        luts = sorted({(row, column, int(name[1])) for row, column, name in self._luts - rams})
        picks = rng.permutation(16 * len(luts))[:count].tolist()
        return [Flip._make((*luts[pick // 16], pick % 16)) for pick in picks]

    def exercised(self, flips: list[Flip]) -> list[Flip]:
        """Those that would change their LUT's output on some clock of either check."""
        watchers = [cell for flip in flips for cell in self._watchers(flip)]
        seen: set[str] = set()
        for seed in range(1 + self.longer):
            bridge = Bridge(replace(self.sound, cells=self.sound.cells + watchers))
            self._check(bridge, seed)
            flags = (cell.output for cell in watchers if isinstance(cell, FlipFlop))
            seen |= {flag.name for flag in flags if bridge.gates.register(flag)}
        return [flip for flip in flips if {f"{flip} {kind} seen" for kind in "FK"} & seen]

    def outcome(self, flip: Flip) -> str:
        with self._flipped(flip):
            netlist = decode(self.chip, self.board.new_platform())
        for seed in range(1 + self.longer):
            try:
                self._check(Bridge(netlist), seed)
            except spso.Error:
                return "missed" if seed else "caught"
        return "harmless"

    def _check(self, bridge: Bridge, seed: int) -> None:
        Checker(self.choice, bridge.transport(self.board), ON_A_BITSTREAM).check_runs(seed)

    def _watchers(self, flip: Flip) -> Iterator[Cell]:
        """For the LUT and its carry: a flipped twin, and a flag that is set once they differ."""
        for kind in "FK":
            output = Wire(flip.row, flip.column, f"{kind}{flip.lut}")
            if output in self._luts:
                with self._flipped(flip):
                    [twin] = LogicCell(self._pins, output).decode()
                assert isinstance(twin, Lut)
                own, differs, seen = (
                    output._replace(name=f"{flip} {kind} {role}")
                    for role in ("twin", "differs", "seen")
                )
                yield twin._replace(output=own)
                yield Lut(differs, [Input(output), Input(own)], XOR)
                yield FlipFlop(seen, HIGH, Input(differs), LOW, reset_value=False)

    @contextmanager
    def _flipped(self, flip: Flip) -> Iterator[None]:
        tile = self.chip.logic_tile(flip.row, flip.column)
        assert tile
        name = f"SLICE{'ABCD'[flip.lut // 2]}.K{flip.lut % 2}.INIT"
        sound = tile[name]
        tile.settings[name] = f"{int(sound, 2) ^ 1 << flip.bit:016b}"
        yield
        tile.settings[name] = sound


@click.command(help=__doc__)
@click.argument("problem")
@click.option("--count", default=100, help="Bits that a run can reach.")
@click.option("--longer", default=3, help="The second check's length, in checks.")
@click.option("--seed", default=0)
def main(problem: str, count: int, longer: int, seed: int) -> None:
    experiment = Experiment(spso.load(problem, board="ulx3s-25f", parts=1), longer)
    drawn = experiment.drawn(DRAWS * count, np.random.default_rng(seed))
    outcomes: Counter[str] = Counter()
    exercised = experiment.exercised(drawn)
    for flip in exercised:
        outcomes[outcome := experiment.outcome(flip)] += 1
        click.echo(f"{flip}: {outcome}", err=True)
        if outcomes["caught"] + outcomes["missed"] == count:
            break
    caught, reached = outcomes["caught"], outcomes["caught"] + outcomes["missed"]
    tried = drawn.index(exercised[outcomes.total() - 1]) + 1
    click.echo(
        f"Of {tried} bits, {outcomes.total()} changed their LUT's output and "
        f"{reached} spoilt a run. The check caught {caught}."
    )
    if caught < LEAST_SHARE * reached:
        raise click.ClickException("missed the target")


if __name__ == "__main__":
    main()
