"""What a caller can ask of a run. Each option is declared here, and nowhere else.

Callers may give them by position, so a new one is keyword-only.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import ArrayLike

from spso.support.files import StrPath

Data = Mapping[str, ArrayLike] | StrPath  # arrays by name, or a file of them


class AtMost(int):
    """A number of parts that shrinks to what the board has room for."""


@dataclass(frozen=True)
class SettingOptions:
    """Those that describe a run's inputs. `Problem.settings` gets each by its name.

    None stands for the design's field of that name, or else for the problem's own value.
    """

    seed: int | None = None
    iterations: int | None = None
    target: float | None = None
    data: Data | None = None  # some or all of the problem's
    x0: ArrayLike | None = None
    bounds: Any = None
    _: KW_ONLY
    tol: float | None = None  # 0 runs without the design's own
    check: bool | None = None  # False leaves out the host's check of the result in float64
    warm: bool | None = None  # True goes on from the swarm of the connection's last run, if any
    shift: int | None = None  # A warm start moves every point this many coordinates forward.


@dataclass(frozen=True)
class RunOptions(SettingOptions):
    """Of `run` on any back end, and of `minimize`."""

    # Gets the result after each iteration. Returning True or raising StopIteration stops the run.
    callback: Callable[[Any], object] | None = None
    trace: StrPath | bool | None = None  # a file for it, or True to keep it only in the result


@dataclass(frozen=True)
class _Instances:
    each_data: Iterable[Data]


@dataclass(frozen=True)
class ManyOptions(SettingOptions, _Instances):
    """Of `run_many`. They hold for every instance, and so does `data`, where one has none."""


@dataclass(frozen=True)
class StartOptions(SettingOptions):
    _: KW_ONLY
    stepping: bool = False


@dataclass(frozen=True)
class SimulationOptions(SettingOptions):
    _: KW_ONLY
    simulator: str | None = None  # "icarus" where it can be had, or else "verilator"
    trace: StrPath | bool | None = None
    waves: StrPath | None = None
