"""The port `board`, among made-up ports: pseudo-terminals, and names that are never opened."""

import os
import time
from contextlib import ExitStack

import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

import spso
from spso import ports
from spso.boards import discovery, serial_transport
from spso.boards.catalog import FT231X, FT2232, FT4232, Bridge
from spso.hdl.top import Top
from spso.sim.port import SimulatedBoard
from tests.support import cores

MODEM = Bridge("modem", 0x1234, 0x5678)


@pytest.fixture(scope="module")
def design():
    return cores.line_fit().replace(board="ecpix5-85f")


@pytest.fixture(scope="module")
def loaded(design):
    """Its time-outs count its own silence, so that a busy computer fails no test."""

    def transport(path, rates):
        clock = board.clock if path == board.path else time.monotonic
        return serial_transport.SerialTransport(path, rates, clock)

    top = Top(design.machine, design.settings())
    with SimulatedBoard(top) as board, pytest.MonkeyPatch.context() as patch:
        for module in discovery, ports:
            patch.setattr(module, "SerialTransport", transport)
        yield board.path


@pytest.fixture
def silent():
    with ExitStack() as stack:
        ends = os.openpty()
        for end in ends:
            stack.callback(os.close, end)
        yield os.ttyname(ends[1])


@pytest.fixture
def plug_in(monkeypatch):
    """Lists these ports, each a path, a bridge and a location. Returns those that get opened."""
    opened, plain_open = [], serial_transport._open

    def plug_in(*given):
        listed = [ListPortInfo(path, skip_link_detection=True) for path, _, _ in given]
        for port, (_, bridge, location) in zip(listed, given, strict=True):
            port.vid, port.pid, port.location = bridge.vendor, bridge.product, location
        monkeypatch.setattr(list_ports, "comports", lambda: listed)
        return opened

    def recording_open(path, rate):
        opened.append(path)
        return plain_open(path, rate)

    monkeypatch.setattr(serial_transport, "_open", recording_open)
    return plug_in


@pytest.mark.parametrize(
    ("bridge", "location"),
    [(FT2232, "1-4.2:1.1"), (FT4232, "1-4:1.2"), (FT2232, "20-1"), (FT2232, None)],
    ids=["Linux", "four channels", "macOS", "Windows"],
)
@pytest.mark.thorough
def test_the_uart_channel_is_found(design, loaded, plug_in, tmp_path, bridge, location):
    others = (str(tmp_path / "jtag"), bridge, "1-4.2:1.0"), (str(tmp_path / "modem"), MODEM, "1-1")
    opened = plug_in(*others, (loaded, bridge, location))
    with design.connect("board") as board:
        assert board.run(iterations=3).fun == design.run(iterations=3).fun
    assert opened == [loaded]


def test_ports_that_fail_are_passed_over(design, loaded, plug_in, tmp_path):
    gone = str(tmp_path / "unplugged")
    opened = plug_in((loaded, FT2232, None), (gone, FT2232, None))
    design.connect("board").close()
    assert opened == [gone, loaded]


def test_the_error_says_what_became_of_each_port(design, loaded, silent, plug_in, tmp_path):
    jtag, other = str(tmp_path / "jtag"), str(tmp_path / "other")
    plug_in(
        (jtag, FT2232, "1-2:1.0"),
        (silent, FT2232, "1-2:1.1"),
        (loaded, FT2232, "1-3:1.1"),
        (other, FT231X, "1-5"),
    )
    with pytest.raises(spso.Error) as raised:
        design.replace(particles=design.particles + 1).connect("board")
    for expected in (
        "found no ecpix5-85f with this design behind an FT2232 or FT4232",
        f"{jtag} is a bridge's JTAG channel",
        f"no sound reply from {silent}",
        f"{loaded} has a core of another design",
        f"{other} is another kind of device",
    ):
        assert expected in str(raised.value)
    design.connect(loaded).close()  # it was left free


def test_with_no_port_at_all(design, plug_in):
    plug_in()
    with pytest.raises(spso.Error, match="this computer has no serial port"):
        design.connect("board")
