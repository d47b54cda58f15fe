"""The ways to a design's core: a serial port, or a name that stands for one."""

import os
from contextlib import ExitStack, closing

from spso.boards import catalog
from spso.boards.discovery import find_board
from spso.boards.serial_transport import SerialTransport
from spso.boards.transport import Transport
from spso.configuration import Configuration
from spso.spec.link import baud_rates
from spso.spec.registers import RegisterMap
from spso.support.files import StrPath


def identity_on(design: Configuration, port: StrPath) -> int | None:
    """What the core there reports, if that may be a bitstream of an earlier release."""
    return None if port in ("sim", "verilator") else design.bitstream_identity()


def open_port(design: Configuration, port: StrPath, stack: ExitStack) -> Transport:
    """`stack` closes it."""
    return stack.enter_context(closing(_open(design, port, stack)))


def _open(design: Configuration, port: StrPath, stack: ExitStack) -> Transport:
    # The hardware is imported only to simulate it, so that a real board connects at once.
    board = catalog.board(design.board)
    if port == "verilator":
        from spso.sim.direct import DirectTransport

        return DirectTransport(design.machine, design.settings())
    if port == "sim":
        from spso.hdl.top import Top
        from spso.sim.port import BAUD_RATE, SimulatedBoard

        simulated = stack.enter_context(SimulatedBoard(Top(design.machine, design.settings())))
        return SerialTransport(simulated.path, [BAUD_RATE], simulated.clock)
    if port == "bitstream":
        from spso.sim import bitstream

        return bitstream.Bridge(bitstream.load(design.bitstream_file(), board)).transport(board)
    if port == "board":
        todays = RegisterMap(design.machine, hosted=True).identity
        return find_board(board, (design.bitstream_identity(), todays))
    return SerialTransport(os.fspath(port), baud_rates(board.baud))
