"""What nextpnr's log says of a design."""

import re
from dataclasses import dataclass

from spso.boards.families import Family
from spso.hdl.primitives.size import Size

_NAMES = {"luts": "LUTs", "ffs": "flip-flops", "dsps": "multipliers", "brams": "block RAMs"}


@dataclass(frozen=True)
class Report:
    log: str
    family: Family

    @property
    def size(self) -> Size:
        used = dict(re.findall(r"^Info:\s+(\w+): +(\d+)/ *\d+ +\d+%", self.log, re.M))
        used |= {use: count for count, use in re.findall(r"(\d+) LCs used as (.+)", self.log)}
        return Size(
            **{
                field: sum(int(used.get(cell, 0)) * weight for cell, weight in cells.items())
                for field, cells in self.family.cells.items()
            }
        )

    def scarcest(self, capacity: Size) -> str:
        """The resource of which the design takes the largest share."""
        needs, has = vars(self.size), vars(capacity)
        field = max(_NAMES, key=lambda field: needs[field] / max(has[field], 0.5))
        return f"{needs[field]:,.0f} of its {has[field]:,.0f} {_NAMES[field]}"

    @property
    def fmax_mhz(self) -> float:
        """After routing, with an allowance for what nextpnr does not time."""
        figures = re.findall(r"Max frequency for clock +'.*': ([\d.]+) MHz", self._after_routing)
        return self.family.safe_mhz(min(map(float, figures)))

    @property
    def holds(self) -> bool:
        """Whether every hold time is met, which no choice of clock can help."""
        return "Hold/min time violation" not in self._after_routing

    @property
    def critical_path(self) -> str:
        pattern = r"^Info: Critical path report for clock.*?\n\n"
        return "".join(re.findall(pattern, self._after_routing, re.M | re.S))

    @property
    def _after_routing(self) -> str:
        return self.log[self.log.index("Critical path report") - len("Info: ") :]
