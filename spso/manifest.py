"""The manifest of a build folder: JSON from which the design returns without the user's file."""

import dataclasses
import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import msgspec
import numpy as np
from msgspec import Struct

from spso.boards import catalog
from spso.bounds import SuggestedStarts
from spso.design import AtMost, Design
from spso.hdl.primitives.size import Size
from spso.problem import Problem
from spso.reports import Build, Info
from spso.spec.graph import Field, Graph, Node
from spso.spec.machine import Depth, EvaluatorName, Machine
from spso.spec.methods import Method, Uniform
from spso.spec.registers import RegisterMap
from spso.support.errors import Error
from spso.support.files import writing
from spso.tracing.tables import Table

if TYPE_CHECKING:
    from spso.planning import Choice

MANIFEST = "spso.json"
FORMAT, FORMAT_VERSION = "spso build", 1

_NODES = {node.__name__: node for node in get_args(Node)}
_RUN_TIME = {"seed", "iterations", "target"}


class _Graph(Struct):
    nodes: list[tuple[str, dict[str, Any]]]
    outputs: dict[str, int]
    fields: tuple[Field, ...]


class _Table(Struct):
    name: str
    shape: tuple[int, ...]
    axis: int
    values: list[float | str]  # JSON has no NaN or infinity, so those are text
    field: Field | None
    fewest: int
    reason: str
    constant: bool


class _Problem(Struct):
    bounds: list[tuple[float, float]]
    maximize: bool
    x0: list[Any] | None
    x0_is_suggested: bool
    tables: list[_Table]
    graph: _Graph | None


class _Board(Struct):
    """A board that is not in the catalog, less its platform, which is code."""

    name: str
    capacity: Size
    clock_mhz: float
    depth: Depth
    usable: float
    baud: int
    loader: str | None


class _Design(Struct):
    """As it was asked for."""

    method: str
    coefficients: dict[str, int | float | tuple[float, ...] | Uniform]
    particles: int
    swarms: int
    parts: int | Literal["auto"]
    parts_may_shrink: bool
    evaluator: str
    board: str | _Board
    clock: float | None
    seed: int
    iterations: int | None
    target: float | str | None
    problem: _Problem


class _Machine(Struct):
    parts: int
    evaluator: EvaluatorName
    depth: Depth
    fold: int
    traceable: bool
    least_spread: int = 1


class _Bitstream(Struct):
    name: str
    sha256: str
    identity: int  # what the core reports to a host
    clock_mhz: float
    fmax_mhz: float
    luts: int
    ffs: int
    dsps: int
    brams: int


class _Header(Struct):
    """What every version has. Alone, it marks the folder of a build that has not succeeded."""

    format: str
    version: int


class _Manifest(_Header):
    bitstream: _Bitstream | None = None
    machine: _Machine | None = None
    design: _Design | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class BuiltDesign(Design):
    """A build folder's design. It keeps its machine, whatever planning would choose today."""

    folder: Path
    built: _Machine = dataclasses.field(repr=False)
    bitstream: _Bitstream = dataclasses.field(repr=False)
    asked: Design = dataclasses.field(repr=False)  # its clock may be open

    @property
    def machine(self) -> Machine:
        return Machine(self.search, **msgspec.structs.asdict(self.built))

    @cached_property
    def choice(self) -> "Choice":
        from spso.planning import Choice

        return Choice(self.machine, self.settings(), catalog.board(self.board))

    @property
    def is_as_built(self) -> bool:
        """Whether the folder's bitstream also powers up with this design's values."""
        return all(getattr(self, n) == getattr(self.asked, n) for n in ("problem", *_RUN_TIME))

    def replace(self, **changes: Any) -> Design:
        """A change to the hardware gives a plain `Design`, which is planned afresh."""
        current = {name: getattr(self, name) for name in ("problem", *_RUN_TIME)}
        plain = self.asked.replace(**current | changes)
        hardware = changes.keys() & {"parts", "evaluator", "board", "clock"}
        if plain.search != self.search or any(changes[n] != getattr(self, n) for n in hardware):
            return plain
        return dataclasses.replace(self, **{name: getattr(plain, name) for name in current})

    def info(self) -> Build:
        """The figures after place-and-route."""
        figures = msgspec.structs.asdict(self.bitstream)
        path = self.folder / self.bitstream.name
        return Build.measured(Info.of(self.choice, self.clock), figures | {"bitstream": path})


class _AbsentPlatform:
    def __init__(self) -> None:
        raise Error("a build folder does not hold your own platform; build from your Python file")


def asked_clock(design: Design) -> float | None:
    """What a new build must meet. The clock that an earlier one found does not bind it."""
    return design.asked.clock if isinstance(design, BuiltDesign) else design.clock


def is_ours(folder: Path) -> bool:
    """Whether a build, finished or not, has used this folder."""
    try:
        return _decoded(folder / MANIFEST, _Header).format == FORMAT
    except Error:
        return False


def write_unfinished(folder: Path) -> None:
    _write(folder, _Header(FORMAT, FORMAT_VERSION))


def write(design: Design, build: Build) -> None:
    """Describes `build`, beside its bitstream."""
    machine, path = design.machine, build.bitstream
    bitstream = _like(
        _Bitstream, build, name=path.name, sha256=_digest(path), identity=_identity(machine)
    )
    parts = bitstream, _like(_Machine, machine), _describe_design(design)
    _write(path.parent, _Manifest(FORMAT, FORMAT_VERSION, *parts))


def read(folder: Path) -> BuiltDesign:
    path = folder / MANIFEST
    header = _decoded(path, _Header)
    if header.format == FORMAT and header.version > FORMAT_VERSION:
        raise Error(f"{path} is a build of format {header.version}: upgrade spso to read it")
    manifest = _decoded(path, _Manifest)
    bitstream, machine = manifest.bitstream, manifest.machine
    if header.format != FORMAT:
        raise _damaged(path, f"its format is {header.format!r}")
    if not (bitstream and machine and manifest.design):
        raise Error(f"the build in {folder} failed or has not finished; run `spso build` again")
    file = folder / Path(bitstream.name).name
    if not file.is_file() or _digest(file) != bitstream.sha256:
        raise Error(f"{file} is missing, or is not the bitstream that was built; build again")
    try:
        asked = _restore_design(manifest.design)
        given = {field.name: getattr(asked, field.name) for field in dataclasses.fields(asked)}
        given["clock"] = bitstream.clock_mhz
        design = BuiltDesign(
            **given, folder=folder, built=machine, bitstream=bitstream, asked=asked
        )
        identity = _identity(design.machine)
    except (Error, ValueError, TypeError, LookupError, ArithmeticError, StopIteration) as error:
        raise _damaged(path, error) from error
    if identity != bitstream.identity:
        raise Error(f"{path} was edited, or is from another version of spso; build again")
    return design


def _describe_design(design: Design) -> _Design:
    board = catalog.board(design.board)
    return _like(
        _Design,
        design,
        method=design.method.name,
        coefficients=dict(design.method.coefficients),
        parts_may_shrink=isinstance(design.parts, AtMost),
        board=board.name if catalog.BOARDS.get(board.name) == board else _like(_Board, board),
        clock=asked_clock(design),
        target=None if design.target is None else _number(float(design.target)),
        seed=int(design.seed),
        iterations=design.iterations and int(design.iterations),
        problem=_describe_problem(design.problem),
    )


def _restore_design(saved: _Design) -> Design:
    board = saved.board
    if isinstance(board, _Board):
        board = _like(catalog.Board, board, platform=_AbsentPlatform)
    return _like(
        Design,
        saved,
        problem=_restore_problem(saved.problem),
        method=Method(saved.method, **saved.coefficients),
        parts=AtMost(saved.parts) if saved.parts_may_shrink else saved.parts,
        board=board,
        target=None if saved.target is None else float(saved.target),
    )


def _describe_problem(problem: Problem) -> _Problem:
    graph = problem.graph
    return _Problem(
        bounds=list(zip(problem.lower.tolist(), problem.upper.tolist(), strict=True)),
        maximize=problem.maximize,
        x0=None if problem.x0 is None else np.asarray(problem.x0).tolist(),
        x0_is_suggested=isinstance(problem.x0, SuggestedStarts),
        tables=[
            _like(
                _Table, table, shape=table.values.shape, values=[*map(_number, table.values.flat)]
            )
            for table in problem.tables
        ],
        graph=graph
        and _like(_Graph, graph, nodes=[(type(node).__name__, vars(node)) for node in graph.nodes]),
    )


def _restore_problem(saved: _Problem) -> Problem:
    x0 = SuggestedStarts(map(tuple, saved.x0 or ())) if saved.x0_is_suggested else saved.x0
    problem = Problem(None, saved.bounds, x0=x0, maximize=saved.maximize)
    if graph := saved.graph:
        nodes = tuple(msgspec.convert(fields, _NODES[name]) for name, fields in graph.nodes)
        problem.graph = _like(Graph, graph, nodes=nodes)
    problem.tables = [
        _like(Table, table, values=np.reshape([*map(float, table.values)], table.shape))
        for table in saved.tables
    ]
    return problem


def _like(kind: Any, source: Any, **changes: Any) -> Any:
    """A Struct or dataclass whose fields, but for `changes`, are `source`'s of the same names."""
    names = getattr(kind, "__struct_fields__", None) or [f.name for f in dataclasses.fields(kind)]
    return kind(**{name: getattr(source, name) for name in names if name not in changes} | changes)


def _number(value: float) -> float | str:
    return float(value) if np.isfinite(value) else str(value)


def _identity(machine: Machine) -> int:
    return RegisterMap(machine, hosted=True).identity


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _write(folder: Path, manifest: _Header) -> None:
    text = msgspec.json.encode(manifest, enc_hook=lambda number: np.asarray(number).item())
    with writing(folder / MANIFEST) as draft:
        draft.write_bytes(msgspec.json.format(text, indent=1) + b"\n")


def _decoded(path: Path, kind: Any) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        raise Error(
            f"{path.parent} has no {MANIFEST}; name a folder that `spso build` wrote, or a .py file"
        ) from None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, cause: object) -> Error:
    return Error(f"{path} is damaged, or is not a manifest that spso wrote ({cause}); build again")
