"""How a host reaches a core's registers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from spso.support.errors import Error

LONGEST_WAIT = 0.1  # seconds; between waits the host shows progress


class Write(NamedTuple):
    address: int
    words: Sequence[int]


class Read(NamedTuple):
    address: int
    length: int = 1
    wait: bool = False  # up to `LONGEST_WAIT`, for the first word to show `spec.link.ATTENTION`


Access = Write | Read


class FaultError(Error):
    """The core has been reset, or has refused an access. It takes no write until it is claimed."""

    def __init__(self) -> None:
        super().__init__(
            "the core was reset or refused an access, and its run is lost; start again"
        )


class ClosedError(Error):
    def __init__(self) -> None:
        super().__init__("this connection is closed; connect again")


class Transport(Protocol):
    def exchange(self, accesses: Sequence[Access], claim: bool = False) -> list[int]:
        """Makes the accesses in order, and returns the words read. The last one must read.

        It may make some, and then begin again from the first. `claim` lowers a fault beforehand.
        """
        ...

    def close(self) -> None: ...
