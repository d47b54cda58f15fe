import pytest
from amaranth_boards.arty_a7 import ArtyA7_35Platform
from amaranth_boards.versa_ecp5 import VersaECP5Platform

from spso.boards.catalog import BOARDS, Board, board
from spso.boards.flow import Flow
from spso.hdl.primitives.size import Size
from spso.spec.link import bit_step
from spso.spec.machine import Depth
from spso.support.errors import Error


@pytest.mark.parametrize("name", BOARDS)
def test_a_listed_board_can_make_its_clock_and_speak_at_it(name):
    listed = board(name.upper())
    assert listed.clock_mhz in [clock.mhz for clock in Flow(None, listed).clocks]
    assert bit_step(listed.clock_mhz * 1e6, listed.baud) > 0


def test_a_platform_of_ones_own_gets_its_chips_capacity():
    own = board(VersaECP5Platform())
    assert own == board(VersaECP5Platform) == board(own)
    assert own.capacity == board("ulx3s-45f").capacity


@pytest.mark.parametrize(
    ("choice", "advice"),
    [
        ("ulx3s", "choose from ulx3s-12f"),
        (85, "must be a name"),
        (ArtyA7_35Platform, "spso export"),
    ],
)
def test_refusals(choice, advice):
    with pytest.raises(Error, match=advice):
        board(choice)


def test_a_platform_without_a_uart_is_refused():
    silent = Board("fomu", "amaranth_boards.fomu_pvt:FomuPVTPlatform", Size(), 12, Depth.SHALLOW)
    with pytest.raises(Error, match="UARTResource"):
        Flow(None, silent)
