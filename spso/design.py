"""A problem, a method and the hardware for them, and all that can be done with those."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spso.boards import catalog
from spso.calls import check_options, checked, takes
from spso.configuration import Configuration
from spso.connection import Connection
from spso.golden.search import Model
from spso.options import Data, ManyOptions, RunOptions, SettingOptions, SimulationOptions
from spso.program.c_code import refuse_without_host
from spso.reports import Alternatives, Build, Check, Info, Simulation
from spso.running import Result
from spso.spec.machine import Machine
from spso.spec.methods import Method
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.support.outputs import as_path, check_folder

if TYPE_CHECKING:  # hardware is slow to import, and a run of the golden model needs none
    from spso.hdl.core import Core


@dataclass(frozen=True)
class Design(Configuration):
    """Problem, method, particles, swarms and seed decide every bit of a result. Parts, evaluator,
    board and clock decide only its cost and speed.
    """

    def replace(self, **changes: Any) -> Design:
        """A design that differs in these fields."""
        check_options("a Design", changes, [field.name for field in dataclasses.fields(self)])
        if isinstance(changes.get("method"), str):
            changes["method"] = Method.parse(changes["method"], own=self.method)
        return dataclasses.replace(self, **changes)

    def cycles(self, iterations: int | None = None, data: Data | None = None) -> int:
        """The exact clock cycles from start to done; only a target or `tol` can shorten them.

        Of `data`, only the lengths matter. An objective outside the core adds its own time.
        """
        settings = self.settings(iterations=iterations, data=data)
        return self.choice.schedule(settings).cycles(settings.iterations)

    def info(self) -> Info:
        """Cycles and estimated size, without synthesis."""
        return Info.of(self.choice, self.clock)

    def alternatives(self) -> Alternatives:
        """The smallest and the fastest design, and how much more work would cost no time."""
        from spso.alternatives import alternatives

        return alternatives(self)

    @takes(RunOptions, "a run")
    def run(self, options: RunOptions) -> Result:
        """Optimizes on the golden model. What is given holds for this call only.

        `data` is some or all of the problem's, as a mapping or a file.
        `callback(result)` is called after each iteration, and stops the run by returning True.
        `trace` is a file for the trace, or True to keep it only in the result.
        """
        _refuse_warm(options)
        return self.prepare(options, options.trace).by_steps(Model(self.search), options.callback)

    @takes(ManyOptions, "run_many")
    def run_many(self, options: ManyOptions) -> Iterator[Result]:
        """Yields a result for each mapping or file of `each_data`, in order, on the golden model.

        Each has the bits of `run(data=...)`. One whose data is bad fails, and its `message` says
        why. With `warm`, each instance goes on from the one before.
        """
        return Connection(self, "golden").run_many(**vars(options))

    @takes(SimulationOptions, "a simulation")
    def simulate(self, options: SimulationOptions) -> Simulation:
        """Runs the Verilog under cocotb, and compares every cycle with the golden model.

        Unless the design or the call gives `iterations`, it checks a few. A mismatch is raised as
        a `MismatchError`.
        """
        if not find_spec("cocotb"):
            raise Error(
                "checking every cycle needs cocotb, which has no build for Python 3.15 yet; use "
                "Python 3.14, or compare only the result, with `spso run --on verilator`"
            )
        from spso.simulating import simulate

        _refuse_warm(options)
        choice = self.ready_for(options.tol).choice
        if options.iterations is None and self.iterations is None:
            options = dataclasses.replace(options, iterations=choice.iterations_to_check)
        run = self.prepare(options, options.trace)
        return simulate(choice, run, options.simulator, options.waves)

    @checked("a core")
    def core(self, *, streams: bool = False) -> Core:
        """The optimizer as an Amaranth component. `streams` is as for `export`."""
        from spso.hdl.core import Core

        refuse_without_host(self.problem.program, "an Amaranth component")
        return Core(self._embedded(streams), self.settings())

    @checked("an export")
    def export(
        self, out: StrPath, *, bus: str = "axi-lite", name: str = "spso", streams: bool = False
    ) -> list[Path]:
        """Writes Verilog for one's own design, with a C driver and a test bench.

        A core of several instances has stream ports; `streams` gives them to one of a single.
        """
        from spso.exporting import export_design

        check_folder(out)
        machine = self._embedded(streams)
        return export_design(self.problem, machine, self.settings(), Path(out), bus, name)

    def _embedded(self, streams: bool) -> Machine:
        if streams:
            self.check_has_instances()
        return dataclasses.replace(self.machine, streams=bool(streams))

    @checked("a build")
    def build(self, out: StrPath = "build", *, flash: bool = False) -> Build:
        """Writes a bitstream that meets timing, or raises `CheckError`. `spso.load` reads `out`."""
        from spso.boards import build as tools

        board = catalog.board(self.board)
        if flash:
            tools.check_loader(board)
        built = self._built_in(as_path(out))
        if flash:
            tools.flash(built.bitstream, board)
        return built

    def _built_in(self, out: Path, *, is_source: bool = False) -> Build:
        from spso.building import build

        return build(self.choice, self.keywords(), out, is_source=is_source)

    def connect(self, port: StrPath, objective: Any = None) -> Connection:
        """The board on a serial port, or with "board" on whichever port it is found.

        "bitstream" simulates a build folder's own file, "sim" a board's Verilog, and "verilator"
        the core alone; "golden" is the model.
        With `fun=None`, `objective(x)` answers the core's points.
        """
        return Connection(self, port, objective)

    @checked("a check")
    def check(self, port: StrPath = "board", *, runs: int | None = None, seed: int = 0) -> Check:
        """Runs many seeds, bounds and data on a port, as `connect` names them.

        A result that is not the golden model's raises `CheckError`. `seed` decides the runs.
        """
        from spso.checking import check

        return check(self, port, runs, seed)


def _refuse_warm(options: SettingOptions) -> None:
    if options.warm:
        raise Error(
            "a Design keeps no swarm between calls; for warm starts, make the runs on a "
            'connection, as in `with design.connect("golden") as core: core.run(warm=True)`'
        )


Design.__init__ = checked("a Design")(Design.__init__)  # which `dataclass` has only now written
