"""The keywords of a `Design` as JSON data."""

from collections.abc import Mapping
from typing import Any

import msgspec

from spso.boards import catalog
from spso.hdl.primitives.size import Size
from spso.manifest.problem import decode_problem, encode_number, encode_problem
from spso.options import AtMost
from spso.spec import schema
from spso.spec.machine import Depth
from spso.spec.schema import Json
from spso.support.errors import Error

# These are stored as they are.
_PLAIN = "particles", "swarms", "parts", "evaluator", "clock", "seed", "iterations"


class _Board(msgspec.Struct):
    """A board that is not in the catalog, less its platform, which is code."""

    name: str
    capacity: Size
    clock_mhz: float
    depth: Depth
    usable: float
    baud: int
    loader: str | None

    def __post_init__(self) -> None:
        if min(*vars(self.capacity).values(), self.clock_mhz, self.usable, self.baud) <= 0:
            raise ValueError("a figure of its board is not above 0")


class AbsentPlatform:
    def __init__(self) -> None:
        raise Error("a build folder does not hold your own platform; build from your Python file")


def encode_design(keywords: Mapping[str, Any]) -> Json:
    board, target = catalog.board(keywords["board"]), keywords["target"]
    is_listed = catalog.BOARDS.get(board.name) == board
    return {
        **{name: keywords[name] for name in _PLAIN},
        "luts": keywords["luts"],
        "tol": None if keywords["tol"] is None else float(keywords["tol"]),
        "instances": keywords["instances"],
        "warm": keywords["warm"],
        "shift": keywords["shift"],
        "parts_may_shrink": isinstance(keywords["parts"], AtMost),
        "method": schema.encode_method(keywords["method"]),
        "board": board.name if is_listed else msgspec.convert(board, _Board, from_attributes=True),
        "target": None if target is None else encode_number(float(target)),
        "problem": encode_problem(keywords["problem"]),
    }


def decode_design(saved: Json) -> dict[str, Any]:
    board, parts, target = saved["board"], saved["parts"], saved["target"]
    if not isinstance(board, str):
        figures = msgspec.structs.asdict(msgspec.convert(board, _Board))
        board = catalog.Board(platform=AbsentPlatform, **figures)
    return {
        **{name: saved[name] for name in _PLAIN},
        "parts": AtMost(parts) if saved["parts_may_shrink"] else parts,
        "luts": saved.get("luts"),
        "tol": saved.get("tol"),
        "instances": saved.get("instances", 1),
        "warm": saved.get("warm"),
        "shift": saved.get("shift", 0),
        "method": schema.decode_method(saved["method"]),
        "board": board,
        "target": None if target is None else float(target),
        "problem": decode_problem(saved["problem"]),
    }
