"""A problem, a method and the hardware for them."""

import dataclasses
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike

from spso import running
from spso.boards import catalog
from spso.calls import check_options, checked
from spso.golden.search import Model
from spso.options import AtMost
from spso.paths import as_path, check_writable
from spso.problem import Problem
from spso.running import Callback, Data, Result
from spso.spec import limits
from spso.spec.machine import Machine, Search
from spso.spec.methods import Method
from spso.spec.registers import RegisterMap
from spso.spec.settings import Settings
from spso.support.errors import Error
from spso.support.files import StrPath

if TYPE_CHECKING:  # hardware is slow to import, and a run of the golden model needs none
    from spso.connection import Connection
    from spso.hdl.core import Core
    from spso.planning import Choice
    from spso.reports import Build, Info, Simulation


@dataclass(frozen=True)
class Design:
    """Problem, method, particles, swarms and seed decide every bit of a result. Parts, evaluator,
    board and clock decide only its cost and speed.
    """

    problem: Problem
    _: KW_ONLY
    method: Any = "hybrid"  # a `Method`, or its name
    particles: int = 48  # in each swarm
    swarms: int = 1
    parts: int | Literal["auto"] = 1
    evaluator: str = "auto"
    board: Any = catalog.DEFAULT_BOARD  # a name, a `Board` or an Amaranth platform
    clock: float | None = None  # in MHz; without one, a build finds the highest that it meets
    seed: int = 0
    iterations: int | None = None
    target: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.problem, Problem):
            raise Error(f"a Design needs a spso.Problem(fun, bounds), not {self.problem!r}")
        if not isinstance(self.method, Method):
            object.__setattr__(self, "method", Method.parse(str(self.method)))
        self._check_count("particles", limits.PARTICLES)
        self._check_count("swarms", limits.SWARMS)
        if self.parts != "auto":
            self._check_count("parts", limits.PARTS, " (or 'auto')")
        if self.swarms * self.particles * self.problem.variables > limits.COORDINATES:
            raise Error(f"swarms x particles x variables may be at most {limits.COORDINATES:,}")
        if self.problem.graph is None and self.parts not in (1, "auto"):
            raise Error("an objective outside the core takes its points from one part: use parts=1")
        if self.evaluator not in ("auto", "pipeline", "compact", "external"):
            raise Error(f"evaluator is auto, pipeline, compact or external, not {self.evaluator!r}")
        if self.clock is not None and not (isinstance(self.clock, Real) and 8 <= self.clock <= 200):
            raise Error(f"clock is in MHz, from 8 to 200, not {self.clock!r}")
        catalog.board(self.board)
        self.settings()

    def _check_count(self, name: str, most: int, note: str = "") -> None:
        value = getattr(self, name)
        if (
            not isinstance(value, Integral)
            or isinstance(value, bool)
            or not 1 <= int(value) <= most
        ):
            raise Error(f"{name} must be a whole number from 1 to {most}{note}, not {value!r}")
        if not isinstance(value, int):
            object.__setattr__(self, name, int(value))

    def __getstate__(self) -> dict[str, Any]:
        """Without the planned hardware, which does not pickle."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def keywords(self) -> dict[str, Any]:
        """Those that make this design."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(Design)}

    def replace(self, **changes: Any) -> "Design":
        """A design that differs in these fields."""
        check_options("a Design", changes, [field.name for field in dataclasses.fields(self)])
        return dataclasses.replace(self, **changes)

    def settings(
        self,
        seed: int | None = None,
        iterations: int | None = None,
        target: float | None = None,
        data: Data | None = None,
        x0: ArrayLike | None = None,
        bounds: Any = None,
    ) -> Settings:
        """The checked values of a run: these, or else the design's and its problem's."""
        if isinstance(data, str | PathLike):
            from spso.datafiles import read_data

            data = read_data(data, self.problem)
        return self.problem.settings(
            self.search,
            seed=self.seed if seed is None else seed,
            iterations=self.iterations if iterations is None else iterations,
            target=self.target if target is None else target,
            data=data,
            x0=x0,
            bounds=bounds,
        )

    @cached_property
    def search(self) -> Search:
        problem = self.problem
        return Search(
            problem.graph,
            problem.variables,
            problem.maximize,
            self.method,
            self.particles,
            self.swarms,
        )

    @cached_property
    def choice(self) -> "Choice":
        from spso.planning import choose

        most = limits.PARTS if self.parts == "auto" else self.parts
        if self.problem.graph is None:
            most = 1
        board = catalog.board(self.board)
        flexible = {"fastest": self.parts == "auto", "shrinks": isinstance(self.parts, AtMost)}
        return choose(
            self.search, self.settings(), board, most, self.evaluator, self.clock, **flexible
        )

    @property
    def machine(self) -> Machine:
        """The hardware, with everything that was left open chosen."""
        return self.choice.machine

    def cycles(self, iterations: int | None = None, data: Data | None = None) -> int:
        """The exact clock cycles from start to done; only a target can shorten them.

        Of `data`, only the lengths matter. An objective outside the core adds its own time.
        """
        settings = self.settings(iterations=iterations, data=data)
        return self.choice.schedule(settings).cycles(settings.iterations)

    def info(self) -> "Info":
        """Cycles and estimated size, without synthesis."""
        from spso.reports import Info

        return Info.of(self.choice, self.clock)

    @checked("a run")
    def run(
        self,
        seed: int | None = None,
        iterations: int | None = None,
        target: float | None = None,
        data: Data | None = None,
        x0: ArrayLike | None = None,
        bounds: Any = None,
        callback: Callback | None = None,
        trace: StrPath | bool | None = None,
    ) -> Result:
        """Optimizes on the golden model. What is given holds for this call only.

        `data` is some or all of the problem's, as a mapping or a file.
        `callback(result)` is called after each iteration, and stops the run by returning True.
        `trace` is a file for the trace, or True to keep it only in the result.
        """
        settings = self.settings(seed, iterations, target, data, x0, bounds)
        return running.run(Model(self.search), self.search, settings, callback, trace)

    @checked("a simulation")
    def simulate(
        self,
        seed: int | None = None,
        iterations: int | None = None,
        target: float | None = None,
        data: Data | None = None,
        x0: ArrayLike | None = None,
        bounds: Any = None,
        *,
        simulator: str = "icarus",
        trace: StrPath | bool | None = None,
        waves: StrPath | None = None,
    ) -> "Simulation":
        """Runs the Verilog under cocotb, and compares every cycle with the golden model.

        Unless the design or the call gives `iterations`, it checks a few. A mismatch is raised as
        a `MismatchError`.
        """
        from spso.simulating import simulate

        if iterations is None and self.iterations is None:
            iterations = self.choice.iterations_to_check
        settings = self.settings(seed, iterations, target, data, x0, bounds)
        return simulate(self.choice, settings, simulator, trace, waves)

    def core(self) -> "Core":
        """The optimizer as an Amaranth component."""
        from spso.hdl.core import Core

        return Core(self.machine, self.settings())

    @checked("an export")
    def export(self, out: StrPath, *, bus: str = "axi-lite", name: str = "spso") -> list[Path]:
        """Writes Verilog for one's own design, with a C driver and a test bench."""
        from spso.exporting import export_design

        check_writable(out, folder=True)
        return export_design(self.machine, self.settings(), Path(out), bus, name)

    @checked("a build")
    def build(self, out: StrPath = "build", *, flash: bool = False) -> "Build":
        """Writes a bitstream that meets timing, or raises `CheckError`. `spso.load` reads `out`."""
        from spso.boards import build as tools

        board = catalog.board(self.board)
        if flash:
            tools.check_loader(board)
        built = self._built_in(as_path(out))
        if flash:
            tools.flash(built.bitstream, board)
        return built

    def _built_in(self, out: Path) -> "Build":
        from spso.building import build

        return build(self.choice, self.keywords(), out)

    def bitstream_identity(self) -> int:
        """What a board that is loaded with this design's bitstream reports."""
        return RegisterMap(self.machine, hosted=True).identity

    def connect(self, port: StrPath, objective: Any = None) -> "Connection":
        """The board on a serial port; "sim" is a simulated one, "verilator" the core alone.

        With `fun=None`, `objective(x)` answers the core's points.
        """
        from spso.connection import Connection

        return Connection(self, port, objective)


Design.__init__ = checked("a Design")(Design.__init__)  # which `dataclass` has only now written
