"""Finds the serial port of a board that is loaded with a design."""

from collections.abc import Container
from contextlib import ExitStack

from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from spso.boards.catalog import Board
from spso.boards.serial_transport import SerialTransport
from spso.boards.transport import Read
from spso.spec.link import baud_rates
from spso.spec.registers import IDENTITY_ADDRESS
from spso.support.errors import Error
from spso.support.progress import task


def find_board(board: Board, identities: Container[int]) -> SerialTransport:
    """On the first port of the board's kind of USB bridge whose core has one of those identities.

    No other port is opened.
    """
    bridges = {(bridge.vendor, bridge.product) for bridge in board.bridges}
    outcomes = []
    # Where the system does not say which channel a port is, the UART's still comes after JTAG's.
    for port in sorted(list_ports.comports(), reverse=True):
        if (port.vid, port.pid) not in bridges:
            outcomes.append(f"{port.device} is another kind of device, and was left alone")
        elif _is_jtag(port):
            outcomes.append(f"{port.device} is a bridge's JTAG channel, and was left alone")
        else:
            try:
                return _attach(port.device, board, identities)
            except Error as error:
                outcomes.append(str(error))
    names = " or ".join(bridge.name for bridge in board.bridges)
    raise Error(
        f"found no {board.name} with this design behind an {names}; plug it in and load the "
        "bitstream (`spso build --flash`), or name its port:\n  "
        + "\n  ".join(outcomes or ["this computer has no serial port"])
    )


def _is_jtag(port: ListPortInfo) -> bool:
    """Only a bridge with several channels has an interface in its location, as in 1-4:1.0."""
    _, _, interface = (port.location or "").partition(":")
    return interface.endswith(".0")


def _attach(path: str, board: Board, identities: Container[int]) -> SerialTransport:
    with task(f"Looking for the board on {path}"), ExitStack() as unless_found:
        transport = SerialTransport(path, baud_rates(board.baud))
        unless_found.callback(transport.close)
        [found] = transport.exchange([Read(IDENTITY_ADDRESS)], claim=True)
        if found not in identities:
            raise Error(f"{path} has a core of another design, with the identity {found:08x}")
        unless_found.pop_all()
    return transport
