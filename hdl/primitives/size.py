"""Estimates of area, without synthesis."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Size:
    """ECP5 resources after place-and-route. LUTs include carry and RAM cells."""

    luts: float = 0
    ffs: float = 0
    dsps: float = 0
    brams: float = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, count: float) -> "Size":
        return Size(*(amount * count for amount in astuple(self)))
