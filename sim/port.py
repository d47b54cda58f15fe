"""The port `sim`: a board's top level under Verilator, behind a pseudo-terminal."""

import ctypes
import os
import select
import threading
import time
from contextlib import ExitStack, suppress
from importlib.resources import files
from typing import Self

from amaranth.lib import wiring

from spso.hdl.export.verilog import to_verilog
from spso.sim.verilator import library
from spso.spec.link import FEWEST_CLOCKS_PER_BIT, PHASE_BITS

BURST = 512  # clocks between looks at the terminal
SETTLED = 8192  # clocks without a byte, after which the link has nothing left to do
NAP = 0.01  # seconds
# A pseudo-terminal ignores its rate, but on macOS it refuses any but the standard ones.
BAUD_RATE = 230_400


class SimulatedBoard:
    """While entered, `top` runs in a thread and its serial pins are the device `path`.

    `top` has the ports of `hdl.top.Top`. Its clock stands still while it is done and unspoken to.
    """

    path: str

    def __init__(self, top: wiring.Component) -> None:
        harness = files("spso.sim").joinpath("port.cpp").read_text()
        self._model = library(to_verilog(top, "board"), "board", harness)
        self._model.power_up.restype = ctypes.c_void_p
        self._model.quiet.restype = ctypes.c_int64
        self._silence = 0.0
        self._resetting = threading.Event()

    def clock(self) -> float:
        """The seconds for which the line has been silent, in all.

        Time-outs that count these are sound however slowly the bytes are simulated.
        """
        return self._silence

    def reset(self) -> None:
        """Presses the board's reset button, before it hears anything more."""
        self._resetting.set()

    def __enter__(self) -> Self:
        import tty  # Windows has none, and by now has been told to use WSL

        with ExitStack() as stack:
            terminal, device = os.openpty()
            stack.callback(os.close, device)  # held open, so that hosts can come and go
            tty.setraw(device)
            os.set_blocking(terminal, False)
            self.path = os.ttyname(device)

            leaving = threading.Event()
            thread = threading.Thread(target=self._serve, args=(terminal, leaving), daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(leaving.set)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def _serve(self, terminal: int, leaving: threading.Event) -> None:
        model = self._model
        bit_step = 2**PHASE_BITS // FEWEST_CLOCKS_PER_BIT
        board = ctypes.c_void_p(model.power_up(FEWEST_CLOCKS_PER_BIT, bit_step))
        output = ctypes.create_string_buffer(BURST)
        try:
            while not leaving.is_set():
                began, silent = time.monotonic(), model.quiet(board) > SETTLED
                nap = NAP if silent and model.done(board) else 0
                spoken_to = select.select([terminal], [], [], nap)[0]
                if self._resetting.is_set():
                    self._resetting.clear()
                    model.reset(board)
                if spoken_to:
                    data = os.read(terminal, 1 << 16)
                    model.feed(board, data, len(data))
                if spoken_to or not nap:
                    count = model.run(board, BURST, output)
                    with suppress(BlockingIOError):  # as on a real line, unread bytes are lost
                        os.write(terminal, output.raw[:count])
                if model.quiet(board) > SETTLED:
                    self._silence += time.monotonic() - began
        finally:
            os.close(terminal)  # a host that is still there gets an error, not silence
            model.power_down(board)
