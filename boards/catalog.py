"""The boards that designs are built for."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, NamedTuple

from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth
from spso.support.errors import Error

DEFAULT_BOARD = "ulx3s-85f"


class Bridge(NamedTuple):
    """A USB serial chip. One with several channels has JTAG on its first."""

    name: str
    vendor: int
    product: int


FT231X = Bridge("FT231X", 0x0403, 0x6015)
FT2232 = Bridge("FT2232", 0x0403, 0x6010)  # which the Tang Primer's dock imitates
FT4232 = Bridge("FT4232", 0x0403, 0x6011)


@dataclass(frozen=True)
class Board:
    """An Amaranth platform that has a `default_clk` and a `uart`, and what planning needs of it."""

    name: str
    platform: type | str  # the class, or "module:Class" to import it only for a build
    capacity: Size  # in the chip's own cells
    clock_mhz: float  # what estimates assume until a build has found the clock
    depth: Depth  # the deepest pipelines that are worth their flip-flops here
    usable: float = 0.9  # of its LUTs, and at most of its flip-flops; beyond, builds fail
    baud: int = 1_000_000  # the most that its USB bridge can do
    loader: str | None = None  # openFPGALoader's name for the board
    bridges: tuple[Bridge, ...] = (FT231X, FT2232, FT4232)  # behind which the port "board" looks

    def new_platform(self) -> Any:
        """A platform can be used for one design only."""
        return (resolve_name(self.platform) if isinstance(self.platform, str) else self.platform)()


# The figures of a `Board` for each chip. The 12F is the 25F's die, and nextpnr uses all of it.
_CHIPS: dict[str, tuple[Size, float, Depth, float]] = {
    "-12F": (Size(24_288, 24_288, 28, 56), 100, Depth.DEEP, 0.96),
    "-25F": (Size(24_288, 24_288, 28, 56), 100, Depth.DEEP, 0.96),
    "-45F": (Size(43_848, 43_848, 72, 108), 100, Depth.DEEP, 0.96),
    "-85F": (Size(83_640, 83_640, 156, 208), 100, Depth.DEEP, 0.96),
    "iCE40UP5K": (Size(5_280, 5_280, 8, 30), 12, Depth.SHALLOW, 0.96),
    "GW2A-LV18": (Size(20_736, 15_552, 48, 46), 54, Depth.MEDIUM, 0.6),
}

_ULX3S = {"baud": 3_000_000, "loader": "ulx3s", "bridges": (FT231X,)}
_ECPIX5 = {"baud": 12_000_000, "loader": "ecpix5", "bridges": (FT2232, FT4232)}


def _listed(name: str, platform: str, chip: str, link: dict[str, Any]) -> tuple[str, Board]:
    return name, Board(name, f"amaranth_boards.{platform}", *_CHIPS[chip], **link)


BOARDS = dict(
    [
        _listed("ulx3s-12f", "ulx3s:ULX3S_12F_Platform", "-12F", _ULX3S),
        _listed("ulx3s-25f", "ulx3s:ULX3S_25F_Platform", "-25F", _ULX3S),
        _listed("ulx3s-45f", "ulx3s:ULX3S_45F_Platform", "-45F", _ULX3S),
        _listed("ulx3s-85f", "ulx3s:ULX3S_85F_Platform", "-85F", _ULX3S),
        _listed("ecpix5-45f", "ecpix5:ECPIX545Platform", "-45F", _ECPIX5),
        _listed("ecpix5-85f", "ecpix5:ECPIX585Platform", "-85F", _ECPIX5),
        _listed(
            "icebreaker",
            "icebreaker:ICEBreakerPlatform",
            "iCE40UP5K",
            {"baud": 12_000_000, "loader": "ice40_generic", "bridges": (FT2232,)},
        ),
        _listed(
            "tang-primer-20k",
            "tang_primer_20k:TangPrimer20kDockPlatform",
            "GW2A-LV18",
            {"baud": 1_000_000, "loader": "tangprimer20k", "bridges": (FT2232,)},
        ),
    ]
)


def board(choice: Any = DEFAULT_BOARD) -> Board:
    """The board of a name, of an Amaranth platform or its class, or a `Board` as it is."""
    if isinstance(choice, Board):
        return choice
    if isinstance(choice, str):
        if choice.lower() not in BOARDS:
            raise Error(f"unknown board {choice!r}; choose from {', '.join(BOARDS)}")
        return BOARDS[choice.lower()]
    platform = choice if isinstance(choice, type) else type(choice)
    chip = getattr(platform, "device", None) or getattr(platform, "part", None)
    if not isinstance(chip, str):
        raise Error(f"board must be a name, a Board or an Amaranth platform, not {choice!r}")
    for mark, figures in _CHIPS.items():
        if mark in chip:
            return Board(platform.__name__, platform, *figures)
    raise Error(
        f"the capacity of {chip} is not known; describe an ECP5, iCE40 or Gowin board with "
        "spso.boards.catalog.Board, or use `spso export` with the vendor's tools"
    )
