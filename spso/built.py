"""The design in a build folder."""

import dataclasses
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from spso import manifest
from spso.boards import catalog
from spso.design import Design
from spso.reports import Build
from spso.spec import schema
from spso.spec.machine import Machine
from spso.spec.registers import RegisterMap
from spso.support.errors import Error

if TYPE_CHECKING:  # hardware is slow to import
    from spso.planning import Choice

# These need no other machine, but for a `tol` on one without its logic.
_RUN_TIME = "problem", "seed", "iterations", "target", "tol", "shift"


@dataclasses.dataclass(frozen=True, kw_only=True)
class BuiltDesign(Design):
    """It keeps its machine, whatever planning would choose today."""

    folder: Path
    built: Machine = dataclasses.field(repr=False)
    bitstream: manifest.Bitstream = dataclasses.field(repr=False)
    asked: Design = dataclasses.field(repr=False)  # its clock may be open

    @classmethod
    def read(cls, folder: Path) -> BuiltDesign:
        bitstream, machine, keywords = manifest.read(folder)
        with manifest.blaming(folder):
            asked = Design(**keywords)
            built = schema.decode_machine(machine, asked.search)
            keywords["clock"] = bitstream.clock_mhz
            return cls(**keywords, folder=folder, built=built, bitstream=bitstream, asked=asked)

    @property
    def machine(self) -> Machine:
        return self.built

    @cached_property
    def choice(self) -> Choice:
        from spso.planning import Choice

        return Choice(self.machine, self.settings(), catalog.board(self.board))

    @property
    def is_as_built(self) -> bool:
        """Whether the folder's bitstream also powers up with this design's values."""
        return all(getattr(self, name) == getattr(self.asked, name) for name in _RUN_TIME)

    @property
    def is_outdated(self) -> bool:
        """Whether the folder's bitstream has other results or registers than this release's."""
        return self.bitstream.contract != RegisterMap(self.machine, hosted=True).contract

    def ready_for(self, tol: float | None) -> Self:
        """What is built stays, so a run that needs more is refused."""
        return self

    def keywords(self) -> dict[str, Any]:
        """The clock that an earlier build found does not bind a new one."""
        return self.asked.keywords() | {name: getattr(self, name) for name in _RUN_TIME}

    def replace(self, **changes: Any) -> Design:
        """A change to the hardware gives a plain `Design`, which is planned afresh."""
        plain = self.asked.replace(**self.keywords() | changes)
        hardware = changes.keys() & {
            "parts",
            "instances",
            "evaluator",
            "board",
            "clock",
            "luts",
            "warm",
        }
        if plain.search != self.search or any(changes[n] != getattr(self, n) for n in hardware):
            return plain
        if plain.tol is not None and not self.machine.has_tol:
            return plain
        return dataclasses.replace(self, **{name: getattr(plain, name) for name in _RUN_TIME})

    def info(self) -> Build:
        """The figures after place-and-route."""
        figures = msgspec.structs.asdict(self.bitstream)
        if self.problem != self.asked.problem:  # other data may have other lengths
            figures["cycles_per_iteration"] = None
        return Build.measured(self.choice, figures | {"bitstream": self.bitstream_file()})

    def bitstream_file(self) -> Path:
        return self.folder / self.bitstream.name

    def bitstream_identity(self) -> int:
        if self.is_outdated:
            raise Error(
                f"the bitstream in {self.folder} is outdated: this release of spso has other "
                f"results or registers. `spso build {self.folder}` rebuilds it from the folder "
                "alone"
            )
        return self.bitstream.identity

    def _built_in(self, out: Path, *, is_source: bool = False) -> Build:
        """A design that was loaded from `out` keeps the bitstream there, if that is still right."""
        is_source = self.folder.resolve() == out.resolve()
        is_current = is_source and self.is_as_built and not self.is_outdated
        if is_current and self.bitstream == manifest.read(out).bitstream:
            return self.info()
        return super()._built_in(out, is_source=is_source)
