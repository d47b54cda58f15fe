"""A core under Verilator with no link, for long runs."""

import ctypes
import time
from collections.abc import Sequence
from importlib.resources import files

from spso.boards.transport import LONGEST_WAIT, Access, ClosedError, FaultError, Write
from spso.hdl.core import Core
from spso.hdl.export.verilog import to_verilog
from spso.sim.verilator import library
from spso.spec.link import ATTENTION
from spso.spec.machine import Machine
from spso.spec.settings import Settings

LONGEST_BURST = 4096  # clocks between looks at the status, and at Ctrl-C


class DirectTransport:
    """A `Transport` on the word bus of a simulated core.

    The clock runs only within exchanges. Each first makes up for some of the time since the last,
    so that a host that polls sees a run advance.
    """

    def __init__(self, machine: Machine, defaults: Settings) -> None:
        core = Core(machine, defaults, hosted=True)
        self._status = core.registers["status"].address
        harness = files("spso.sim").joinpath("direct.cpp").read_text()
        self._model = library(to_verilog(core, "core"), "core", harness)
        self._model.power_up.restype = ctypes.c_void_p
        self._model.cycles.restype = ctypes.c_int64
        self._core: ctypes.c_void_p | None = ctypes.c_void_p(self._model.power_up())
        self._last_exchange = time.monotonic()

    @property
    def cycles(self) -> int:
        """The clocks from the latest start to its end, pauses included."""
        return self._model.cycles(self._open_core)

    def exchange(self, accesses: Sequence[Access], claim: bool = False) -> list[int]:
        self._run(min(time.monotonic() - self._last_exchange, LONGEST_WAIT))
        words: list[int] = []
        for access in accesses:
            if isinstance(access, Write):
                self._access(access.address, access.words, write=True)
                continue
            if access.wait:
                self._run(LONGEST_WAIT)
            words += self._access(access.address, [0] * access.length)
        self._last_exchange = time.monotonic()
        return words

    def close(self) -> None:
        core, self._core = self._core, None
        if core:
            self._model.power_down(core)

    @property
    def _open_core(self) -> ctypes.c_void_p:
        if self._core is None:
            raise ClosedError
        return self._core

    def _run(self, seconds: float) -> None:
        """Runs for that long, or until the core needs its host."""
        end, burst = time.monotonic() + seconds, 32
        while time.monotonic() < end:
            [status] = self._access(self._status, [0])
            if not status or status & ATTENTION:
                return
            self._model.run(self._open_core, burst)
            burst = min(2 * burst, LONGEST_BURST)

    def _access(self, address: int, words: Sequence[int], write: bool = False) -> list[int]:
        buffer = (ctypes.c_uint32 * len(words))(*words)
        if not self._model.access_words(self._open_core, write, address, len(words), buffer):
            raise FaultError
        return list(buffer)
