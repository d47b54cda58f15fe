"""The manifest of a build folder: JSON from which the design returns without the user's file."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from spso.manifest import format1
from spso.manifest.design import decode_design, encode_design
from spso.reports import Build
from spso.spec import schema
from spso.spec.machine import Machine
from spso.spec.registers import RegisterMap
from spso.spec.schema import Json
from spso.support.errors import Error
from spso.support.outputs import writing

MANIFEST = "spso.json"
FORMAT, FORMAT_VERSION = "spso build", 2

_HEADER = {"format": FORMAT, "version": FORMAT_VERSION}
_CONTENT = "bitstream", "machine", "design"  # what the checksum covers


class Bitstream(msgspec.Struct):
    name: str
    sha256: str
    identity: int  # what its core reports to a host
    contract: Json  # see `RegisterMap.contract`
    clock_mhz: Annotated[float, msgspec.Meta(gt=0)]
    fmax_mhz: float
    luts: int
    ffs: int
    dsps: int
    brams: int
    cycles_per_iteration: int | None = None  # which format 1 lacks


class Manifest(NamedTuple):
    bitstream: Bitstream
    machine: Json  # as built, for `schema.decode_machine`
    keywords: dict[str, Any]  # of the `Design`, as it was asked for


def is_ours(path: Path) -> bool:
    """Whether a file is an unedited manifest, or the bitstream that the one beside it describes."""
    try:
        content = _content(path.parent)
        with blaming(path.parent):
            return path.name == MANIFEST or content["bitstream"]["sha256"] == _digest(path)
    except Error:
        return False


def write_unfinished(folder: Path) -> None:
    """The header alone marks the folder of a build that has not succeeded."""
    _write(folder, _HEADER)


def write(keywords: Mapping[str, Any], machine: Machine, build: Build) -> None:
    """Describes `build`, beside its bitstream."""
    path, registers = build.bitstream, RegisterMap(machine, hosted=True)
    facts = {
        "name": path.name,
        "sha256": _digest(path),
        "identity": registers.identity,
        "contract": registers.contract,
    }
    content = {
        "bitstream": msgspec.convert(vars(build) | facts, Bitstream),
        "machine": schema.encode_machine(machine),
        "design": encode_design(keywords),
    }
    content = msgspec.to_builtins(content, enc_hook=lambda number: np.asarray(number).item())
    _write(path.parent, _HEADER | {"checksum": schema.digest(content)} | content)


def read(folder: Path) -> Manifest:
    if not (saved := _content(folder)):
        raise Error(f"the build in {folder} failed or has not finished; run `spso build` again")
    with blaming(folder):
        bitstream = msgspec.convert(saved["bitstream"], Bitstream)
        manifest = Manifest(bitstream, saved["machine"], decode_design(saved["design"]))
        bitstream.name = Path(bitstream.name).name
        file = folder / bitstream.name
        is_whole = file.is_file() and _digest(file) == bitstream.sha256
    if not is_whole:
        raise Error(f"{file} is missing, or is not the bitstream that was built; build again")
    return manifest


@contextmanager
def blaming(folder: Path) -> Iterator[None]:
    """A manifest can be edited into anything, so any failure to make sense of it is its fault."""
    try:
        yield
    except Exception as error:
        raise Error(
            f"{folder / MANIFEST} is damaged, or is not a manifest that spso wrote ({error}); "
            "restore it, or build from your Python file into an empty folder"
        ) from error


def _content(folder: Path) -> Json:
    """In today's format, and known to be unedited. Empty if the build has not succeeded."""
    path = folder / MANIFEST
    try:
        text = path.read_bytes()
    except FileNotFoundError:
        raise Error(
            f"{folder} has no {MANIFEST}; name a folder that `spso build` wrote, or a .py file"
        ) from None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    with blaming(folder):
        saved = msgspec.json.decode(text, type=Json)
        if saved.get("format") != FORMAT or not isinstance(version := saved.get("version"), int):
            raise ValueError(f"it does not begin with the format {FORMAT!r} and a version")
    if version > FORMAT_VERSION:
        raise Error(f"{path} is a build of format {version}: upgrade spso to read it")
    if saved.keys() == _HEADER.keys():
        return {}
    with blaming(folder):
        if version == 1:
            return format1.migrated(saved)
        if saved["checksum"] != schema.digest({name: saved[name] for name in _CONTENT}):
            raise ValueError("it was edited")
    return saved


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _write(folder: Path, manifest: Json) -> None:
    with writing(folder / MANIFEST) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n")
