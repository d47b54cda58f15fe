"""A design's speed on its board, after place-and-route."""

from dataclasses import dataclass
from tempfile import TemporaryDirectory

import spso


@dataclass(frozen=True)
class Chip:
    design: spso.Design
    build: spso.Build
    period: int  # cycles of an iteration, as simulated

    @classmethod
    def measure(cls, design: spso.Design) -> Chip:
        """Checks it on every cycle under Verilator, and builds it."""
        two, three = (design.simulate(simulator="verilator", iterations=n) for n in (2, 3))
        with TemporaryDirectory() as folder:
            return cls(design, design.build(folder), three.cycles_checked - two.cycles_checked)

    @property
    def label(self) -> str:
        return f"spso {self.design.method}, {self.build.parts} parts"

    @property
    def microseconds(self) -> float:
        return self.period / self.build.clock_mhz

    @property
    def rate(self) -> float:
        return self.design.run(iterations=1).nfev / self.microseconds * 1e6
