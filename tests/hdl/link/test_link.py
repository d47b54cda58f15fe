"""The link and the host's end of it, in front of a plain memory."""

import time

import numpy as np
import pytest

from spso.boards import serial_transport
from spso.boards.framing import FLUSH, Request
from spso.boards.serial_transport import SerialTransport
from spso.boards.transport import FaultError, Read, Write
from spso.sim import port
from spso.sim.port import SimulatedBoard
from spso.spec.link import FIRST_FRAME, FRAME_WORDS, IDLE, NEXT_FRAME, baud_rates
from spso.spec.machine import Depth
from spso.spec.registers import Status
from spso.support.errors import Error
from tests.support.link import FAULTS, REFUSED, WRITE_COUNT, Line, MemoryBoard, cut

FULL_FRAME = 4 * FRAME_WORDS + 6


@pytest.fixture(scope="module")
def board():
    with SimulatedBoard(MemoryBoard()) as board:
        yield board


def connect(board):
    transport = SerialTransport(board.path, [3_000_000], board.clock)
    transport.exchange([Read(0)], claim=True)
    return transport


@pytest.fixture
def link(board, monkeypatch):
    monkeypatch.setattr(serial_transport, "GRACE", 0.02)
    transport = connect(board)
    yield transport
    transport.close()


def words(rng, count):
    return rng.integers(2**32, size=count).tolist()


def writes_made(link):
    return link.exchange([Read(WRITE_COUNT)])[0]


@pytest.mark.parametrize("count", [1, 62, 63, 64, 124, 125, 126, 127, 253, 900])
def test_any_number_of_words_is_one_request(link, count):
    line, data = Line(link), words(np.random.default_rng(count), count)
    assert link.exchange([Write(3, data), Read(3, count)]) == data
    assert len(line.sent) == 1


@pytest.mark.parametrize(("depth", "clocks_per_bit"), [(Depth.SHALLOW, 4), (Depth.DEEP, 37)])
def test_other_depths_and_rates(depth, clocks_per_bit, monkeypatch):
    monkeypatch.setattr(port, "FEWEST_CLOCKS_PER_BIT", clocks_per_bit)
    data = words(np.random.default_rng(0), 200)
    with SimulatedBoard(MemoryBoard(depth)) as board:
        link = connect(board)
        assert link.exchange([Write(0, data), Read(0, 200)]) == data
        link.close()


def test_bytes_that_mark_frames_are_plain_data(link):
    data = [0x01010101 * byte for byte in (FIRST_FRAME, NEXT_FRAME, IDLE, 0)] * 50
    assert link.exchange([Write(0, data), Read(0, 200)]) == data


def test_writes_may_lie_between_reads(link):
    accesses = [Write(7, [1]), Read(7), Write(7, [2, 3]), Read(8), Read(7)]
    assert link.exchange(accesses) == [1, 3, 2]


@pytest.mark.parametrize("fault", FAULTS)
def test_no_damaged_frame_writes_anything(link, fault):
    rng, line = np.random.default_rng(1), Line(link)
    before = writes_made(link)
    data = bytes(Request([Write(5, [0x12345678, 0x9ABCDEF0]), Read(5)]).data)
    for at in range(1, len(data)):
        damaged = fault(data, at, rng) + FLUSH
        if not damaged.startswith(data):  # the fault may fall on bytes that it leaves alike
            line.write(damaged)
    assert writes_made(link) == before
    line.write(data + FLUSH)
    assert writes_made(link) == before + 2


def test_a_lost_frame_voids_the_rest_of_its_request(link):
    line, before = Line(link), writes_made(link)
    data = bytes(Request([Write(0, [1] * 300), Read(0)]).data)
    line.write(data[:FULL_FRAME] + data[2 * FULL_FRAME :] + FLUSH)
    assert writes_made(link) == before + 126  # those of the first frame


@pytest.mark.parametrize("more", [[], [Write(0, [2] * 123), Read(0)]], ids=["last", "middle"])
def test_a_frame_that_comes_too_soon_is_not_vouched_for(link, more):
    line, before = Line(link), writes_made(link)
    request = Request([Write(0, [1] * 127), Read(0), *more])
    line.write(request.data[:FULL_FRAME] + request.data[FULL_FRAME:].lstrip(bytes([IDLE])) + FLUSH)
    assert writes_made(link) == before + 126
    assert len(b"".join(line.received)) == 16  # the two counts, and no reply between them


def test_a_noisy_line_gives_the_right_words(link):
    rng, line = np.random.default_rng(2), Line(link)
    line.make_noisy(rng, 0.1)
    for _ in range(60):
        data = words(rng, rng.integers(1, 200))
        assert link.exchange([Write(0, data), Read(0)]) == data[:1]
        assert link.exchange([Read(len(data) - 1)]) == data[-1:]
    assert line.faults > 10


@pytest.mark.parametrize("direction", ["outward", "inward"])
def test_a_dead_line_is_an_error_and_can_come_back(link, direction):
    line = Line(link)
    setattr(line, direction, lambda data: data[1::2])
    with pytest.raises(Error, match="no sound reply"):
        link.exchange([Write(1, [4]), Read(1, wait=True)])
    setattr(line, direction, bytes)
    assert link.exchange([Write(1, [5]), Read(1)]) == [5]


def test_the_host_finds_the_rate_that_the_board_speaks_at(board, monkeypatch):
    monkeypatch.setattr(serial_transport, "GRACE", 0.02)
    link = SerialTransport(board.path, baud_rates(12_000_000), board.clock)
    line = Line(link)
    line.outward = lambda data: data if line.baudrate == 1_000_000 else data[::3]
    assert link.exchange([Write(1, [4]), Read(1)], claim=True) == [4]
    line.sent.clear()
    assert link.exchange([Read(1)]) == [4]
    assert len(line.sent) == 1
    link.close()


def test_an_earlier_reply_does_not_pass_for_this_one(link):
    line = Line(link)
    link.exchange([Read(1)])
    earlier = b"".join(line.received)
    line.inward = lambda data: earlier
    with pytest.raises(Error, match="no sound reply"):
        link.exchange([Read(1)])


@pytest.mark.parametrize(
    "left_behind",
    [
        *(cut(Request([Write(0, [9] * 200), Read(0)]).data, at, None) for at in (1, 2, 300, 516)),
        Request([Read(0, 1000)]).data,  # a long reply that nobody reads
        Request([Write(0, [0]), Read(0, wait=True)]).data,
    ],
    ids=["mark", "length", "body", "check", "reply", "wait"],
)
def test_the_next_host_finds_the_link_working(board, left_behind):
    killed = connect(board)
    Line(killed).write(left_behind)
    killed.close()
    link = SerialTransport(board.path, [3_000_000], board.clock)
    line = Line(link)
    assert link.exchange([Write(0, [6, 7]), Read(0, 2)]) == [6, 7]
    assert len(line.sent) == 1
    link.close()


def test_a_wait_ends_by_itself_only_on_attention(link):
    line = Line(link)
    assert link.exchange([Write(0, [Status.DONE, 0]), Read(0, 2, wait=True)]) == [Status.DONE, 0]

    request = Request([Write(0, [Status.BUSY, 8]), Read(0, 2, wait=True)])
    line.write(request.data)
    time.sleep(0.05)
    assert line.in_waiting == 0
    assert link.exchange([Read(0, 2, wait=True)]) == [Status.BUSY, 8]


def test_nothing_is_written_between_a_refusal_and_a_claim(link):
    link.exchange([Write(1, [1]), Read(1)])
    with pytest.raises(FaultError):
        link.exchange([Write(REFUSED, [0]), Write(2, [0] * 200), Write(1, [2]), Read(1)])
    with pytest.raises(FaultError):
        link.exchange([Write(1, [3]), Read(1)])
    assert link.exchange([Read(1)], claim=True) == [1]


def test_a_reset_cannot_go_unnoticed(board, link):
    board.reset()
    with pytest.raises(FaultError):
        link.exchange([Read(1)])
