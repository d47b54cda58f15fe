"""The serial protocol between a host and a board. docs/link.md describes it."""

from enum import IntFlag

from spso.spec.registers import Status
from spso.support.errors import Error

# Between frames, every byte but these two is ignored.
FIRST_FRAME = 0xA5  # of a request
NEXT_FRAME = 0xC6
IDLE = 0xFF  # its only falling edge is its start bit, so a UART that is out of step recovers

FRAME_WORDS = 128  # the smallest block RAM
CRC_POLYNOMIAL = 0xEDB88320  # CRC-32 as zlib has it, least significant bit first

# An instruction is a word: an address, a count of words, then flags.
ADDRESS_BITS = 22
COUNT_BITS = 6


class Flag(IntFlag):
    WRITE = 1  # the words follow; otherwise they are read into the reply
    WAIT = 2  # read the first word over and over, until it shows ATTENTION or a byte arrives
    CLAIM = 4  # lower the fault that a reset or a refused access has raised
    LAST = 8  # of its frame; if it reads, the reply ends with it


ATTENTION = Status.DONE | Status.PAUSED | Status.ASKING

# An FT2232H does all three, and an FT231X the last two.
BAUD_RATES = (12_000_000, 3_000_000, 1_000_000)
FEWEST_CLOCKS_PER_BIT = 4
MOST_CLOCKS_PER_BIT = 2500
PHASE_BITS = 17  # keeps the rate within 1% at that many


def baud_rates(best: int) -> list[int]:
    """The rates that a board may speak at, fastest first, if its USB bridge can do `best`."""
    return [best, *(rate for rate in BAUD_RATES if rate < best)]


def bit_step(clock_hz: float, best_baud: int) -> int:
    """The part of a bit that a clock lasts, at the first of `baud_rates` that the clock allows."""
    for rate in baud_rates(best_baud):
        if FEWEST_CLOCKS_PER_BIT <= clock_hz / rate <= MOST_CLOCKS_PER_BIT:
            return round(rate / clock_hz * 2**PHASE_BITS)
    rate = baud_rates(best_baud)[-1]
    least, most = FEWEST_CLOCKS_PER_BIT * rate / 1e6, MOST_CLOCKS_PER_BIT * rate / 1e6
    raise Error(
        f"a {clock_hz / 1e6:g} MHz clock cannot make {rate} baud for the link to the host; "
        f"choose one from {least:g} to {most:g} MHz"
    )
