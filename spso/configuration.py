"""What a design is: its checked keywords, and the search and machine that follow from them."""

from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property, partial
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from spso.boards import catalog
from spso.calls import takes
from spso.options import AtMost, SettingOptions
from spso.problem import Inputs, Problem
from spso.running import Run
from spso.spec import limits
from spso.spec.machine import Machine, Search, default_particles
from spso.spec.methods import Method
from spso.spec.registers import RegisterMap
from spso.support.errors import Error
from spso.support.files import StrPath

if TYPE_CHECKING:  # hardware is slow to import, and a run of the golden model needs none
    from spso.planning import Choice

_FEWEST_STARTS = 5  # Fewer are more likely a few guesses than a swarm, and are refused.


@dataclass(frozen=True)
class Configuration:
    """All that running, simulating or building needs of a `Design`, which adds those actions."""

    problem: Problem
    _: KW_ONLY
    method: Any = "hybrid"  # a `Method`, or its name
    particles: Any = None  # in each swarm; None becomes a number that suits the problem
    swarms: int = 1
    parts: int | Literal["auto"] = 1
    instances: int | Literal["auto"] = 1  # on the chip at once, each with `parts` of its own
    evaluator: str = "auto"
    board: Any = catalog.DEFAULT_BOARD  # a name, a `Board` or an Amaranth platform
    clock: float | None = None  # in MHz; without one, a build finds the highest that it meets
    luts: int | None = None  # a budget: the design is the fastest that is estimated to keep it
    seed: int = 0
    iterations: int | None = None
    target: float | None = None
    tol: float | None = None  # None leaves out the logic for it, and 0 has it for runs that ask
    # True makes runs warm unless they say otherwise, and False leaves out the logic for that. By
    # default it is built where it fits and an optimum can move: with data, or an outside objective.
    warm: bool | None = None
    shift: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.problem, Problem):
            raise Error(f"a Design needs a spso.Problem(fun, bounds), not {self.problem!r}")
        if not isinstance(self.method, Method):
            object.__setattr__(self, "method", Method.parse(str(self.method)))
        self._check_count("swarms", limits.SWARMS)
        particles: Any = self.particles
        particles = _particles(self.problem, self.swarms) if particles is None else particles
        object.__setattr__(self, "particles", particles)
        self._check_count("particles", limits.PARTICLES)
        if self.parts != "auto":
            self._check_count("parts", limits.PARTS, " (or 'auto')")
        if self.instances != "auto":
            self._check_count("instances", limits.INSTANCES, " (or 'auto')")
        if self.instances not in (1, "auto"):
            self.check_has_instances()
        if self.swarms * self.particles * self.problem.variables > limits.COORDINATES:
            raise Error(f"swarms x particles x variables may be at most {limits.COORDINATES:,}")
        if self.problem.graph is None and self.parts not in (1, "auto"):
            raise Error("an objective outside the core takes its points from one part: use parts=1")
        if self.evaluator not in ("auto", "pipeline", "compact", "external"):
            raise Error(f"evaluator is auto, pipeline, compact or external, not {self.evaluator!r}")
        if self.clock is not None and not (isinstance(self.clock, Real) and 8 <= self.clock <= 200):
            raise Error(f"clock is in MHz, from 8 to 200, not {self.clock!r}")
        if self.luts is not None:
            self._check_count("luts", limits.LUTS)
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

    def check_has_instances(self) -> None:
        if not self.search.has_data:
            raise Error("instances differ in their data, and this objective reads none; give data=")

    def ready_for(self, tol: float | None) -> Self:
        """With the logic that a run's `tol` needs."""
        return replace(self, tol=0) if tol is not None and self.tol is None else self

    def keywords(self) -> dict[str, Any]:
        """Those that make this design."""
        return {field.name: getattr(self, field.name) for field in fields(Configuration)}

    def __getstate__(self) -> dict[str, Any]:
        """Without the planned hardware, which does not pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @takes(SettingOptions, "a run")
    def settings(self, options: SettingOptions) -> Inputs:
        """The checked values of a run: these, or else the design's and its problem's."""
        return self._settings(options)

    def prepare(self, options: SettingOptions, trace: StrPath | bool | None = None) -> Run:
        """A run with these options, checked before any back end is touched."""
        return Run(self.problem, self.search, self._settings(options), trace)

    def _settings(self, options: SettingOptions) -> Inputs:
        values, own = {}, self.keywords()
        for field in fields(SettingOptions):
            given = getattr(options, field.name)
            values[field.name] = own.get(field.name) if given is None else given
        if isinstance(values["data"], str | PathLike):
            from spso.datafiles import read_data

            values["data"] = read_data(values["data"], self.problem)
        return self.problem.settings(self.search, **values)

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
            problem.integrality,
            problem.constraint_tol,
        )

    @cached_property
    def choice(self) -> Choice:
        from spso.planning import choose

        most = limits.PARTS if self.parts == "auto" else self.parts
        if self.problem.graph is None:
            most = 1
        instances = self.instances if self.search.has_data else 1
        board = catalog.board(self.board)
        flexible = {"fastest": self.parts == "auto", "shrinks": isinstance(self.parts, AtMost)}
        plan = partial(
            choose,
            self.search,
            self.settings(),
            board,
            most,
            self.evaluator,
            self.clock,
            luts=self.luts,
            has_tol=self.tol is not None,
            instances=None if instances == "auto" else instances,
            **flexible,
        )
        can_move = self.search.graph is None or self.search.has_data
        if self.warm is not None or not can_move:
            return plan(warm=bool(self.warm))
        # Nobody asked for warm starts, so they must not cost a design its fit or its trace.
        warm = plan(warm=True)
        if warm.load <= 1 and warm.machine.traceable:
            return warm
        cold = plan(warm=False)
        keeps_trace = cold.machine.traceable and cold.load <= 1
        return cold if keeps_trace or (warm.load > 1 and not cold.excess) else warm

    @property
    def machine(self) -> Machine:
        """The hardware, with everything that was left open chosen."""
        return self.choice.machine

    def bitstream_identity(self) -> int:
        """What a board that is loaded with this design's bitstream reports."""
        return RegisterMap(self.machine, hosted=True).identity

    def bitstream_file(self) -> Path:
        raise Error("only a build folder has a bitstream; build the design, and load that folder")


def _particles(problem: Problem, swarms: int) -> int:
    """As many as have a start of their own, or else the usual number."""
    usual = default_particles(problem.variables)
    shape = np.shape(problem.x0)[:-1] if isinstance(problem.x0, np.ndarray) else ()
    if not shape or shape[-1] < _FEWEST_STARTS:
        return usual
    usual_totals = (swarms * usual,), (swarms * default_particles(1),)
    return shape[0] // swarms if shape in usual_totals else shape[-1]
