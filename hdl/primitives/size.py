"""Estimates of area, without synthesis."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    """ECP5 resources after place-and-route. LUTs include carry and RAM cells."""

    luts: float = 0
    ffs: float = 0
    dsps: float = 0
    brams: float = 0

    def __add__(self, other: Size) -> Size:
        return Size(
            self.luts + other.luts,
            self.ffs + other.ffs,
            self.dsps + other.dsps,
            self.brams + other.brams,
        )

    def __mul__(self, count: float) -> Size:
        return Size(self.luts * count, self.ffs * count, self.dsps * count, self.brams * count)
