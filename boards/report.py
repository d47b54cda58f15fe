"""What nextpnr says of a routed design."""

import re
from dataclasses import dataclass
from functools import cached_property

from spso.boards.families import ECP5
from spso.boards.flow import DELAYS, ROUTING_LOG, Flow
from spso.boards.timing import Step, hold_slack, longest_path, untimed_error
from spso.hdl.primitives.size import Size
from spso.support.garbage import uncollected
from spso.support.progress import task

_NAMES = {"luts": "LUTs", "ffs": "flip-flops", "dsps": "multipliers", "brams": "block RAMs"}


@dataclass(frozen=True)
class Report:
    flow: Flow

    @cached_property
    def log(self) -> str:
        return (self.flow.routed / ROUTING_LOG).read_text("utf-8", errors="replace")

    @property
    def size(self) -> Size:
        used = dict(re.findall(r"^Info:\s+(\w+): +(\d+)/ *\d+ +\d+%", self.log, re.M))
        used |= {use: count for count, use in re.findall(r"(\d+) LCs used as (.+)", self.log)}
        return Size(
            **{
                field: sum(int(used.get(cell, 0)) * weight for cell, weight in cells.items())
                for field, cells in self.flow.family.cells.items()
            }
        )

    def scarcest(self, capacity: Size) -> str:
        """The resource of which the design takes the largest share."""
        needs, has = vars(self.size), vars(capacity)
        field = max(_NAMES, key=lambda field: needs[field] / max(has[field], 0.5))
        return f"{needs[field]:,.0f} of its {has[field]:,.0f} {_NAMES[field]}"

    @property
    def fmax_mhz(self) -> float:
        """By the slower of nextpnr's path, which has the clock's skew, and ours.

        On ECP5 its clock has no skew, and it has not seen our routes.
        """
        family, ours = self.flow.family, self.longest_path[-1].arrival_ns
        return family.safe_mhz(ours if family is ECP5 else max(self.routers_period_ns, ours))

    @property
    def routers_period_ns(self) -> float:
        figures = re.findall(r"Max frequency for clock +'.*': ([\d.]+) MHz", self._after_routing)
        return 1000 / (min(map(float, figures)) - 0.005)  # the log may have rounded upwards

    @cached_property
    def longest_path(self) -> list[Step]:
        """With the family's allowances. It raises `CheckError` if some path cannot be timed."""
        family = self.flow.family
        allowances = list(family.allowances)
        for cell in self.flow.hidden_paths:
            if (inside := family.hidden_allowance) is None:
                raise untimed_error([f"the inside of {cell}"])
            allowances.append(inside._replace(cell=inside.cell.format(re.escape(cell))))
        with task("Timing every path"), uncollected():
            return longest_path(self._delays, allowances, family.untimed, reloaded=family is ECP5)

    @property
    def holds(self) -> bool:
        """Whether every hold time is met, which no choice of clock can help.

        On ECP5 the clock has no skew, and no hold time outlasts a register's own delay. nextpnr's
        own verdict will not do: on Gowin it counts a wide single-port RAM's hold time four times.
        """
        return self.flow.family is ECP5 or hold_slack(self._delays) >= 0

    @property
    def _delays(self) -> str:
        return (self.flow.routed / DELAYS).read_text("utf-8")

    @property
    def critical_path(self) -> str:
        pattern = r"^Info: Critical path report for clock.*?\n\n"
        routers = "".join(re.findall(pattern, self._after_routing, re.M | re.S))
        ours = "".join(f"{ns:6.2f}  {port:8}{cell}\n" for cell, port, ns in self.longest_path)
        return f"Critical path, in ns, with allowances for what nextpnr omits:\n{ours}\n{routers}"

    @property
    def _after_routing(self) -> str:
        return "".join(self.log.partition("Info: Critical path report")[1:])
