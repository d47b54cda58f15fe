"""The host's side of a core's queue. docs/link.md describes the exchange."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from spso.boards.transport import Access, Read, Write
from spso.spec import packets
from spso.spec.registers import RegisterMap, bursts
from spso.spec.settings import Settings
from spso.spec.solver import Best

_MODULUS = 1 << packets.COUNT_BITS
_LONGEST_BURST = (1 << packets.BURST_LENGTH_BITS) - 1
_REPLY_WORDS = 1000  # which a serial driver's buffer holds


class Feeder:
    """Each `request` sends half a queue of instances, and reads the results of those before.

    So the core always has work while bytes are on the wire. A request names places and counts, and
    never a change of them, so it can be repeated. `held` is what the core's `data` holds by the end
    of all that has been taken from `instances`.
    """

    def __init__(
        self, registers: RegisterMap, instances: Iterable[Settings], held: Mapping[int, int]
    ) -> None:
        self._registers, self._shape, self.held = registers, registers.queue, dict(held)
        self._instances, self._is_exhausted = iter(instances), False
        self._unsent: list[int] = []
        self._ends = deque[int]()  # The word counts at which the instances among those are whole.
        self._queued = self._consumed = 0  # words
        self._whole = self._received = self._asked = 0  # instances

    @property
    def is_over(self) -> bool:
        return self._is_exhausted and not self._ends and self._received == self._whole

    def request(self) -> list[Access]:
        registers, shape, before = self._registers, self._shape, self._whole
        words, first = self._next_words(), self._queued
        self._queued += len(words)
        while self._ends and self._ends[0] <= self._queued:
            self._ends.popleft()
            self._whole += 1

        # Waiting for more would leave an engine with nothing to go on to.
        has_more = not self._is_exhausted or bool(self._ends)
        awaited = (
            min(before, self._whole - registers.machine.instances) if has_more else self._whole
        )
        most = max(_REPLY_WORDS // shape.result_words, 1)
        self._asked = min(max(awaited - self._received, 0), most)

        accesses: list[Access] = []
        for start, count in _pieces(first, len(words), shape.ring_words):
            accesses.append(Write(registers["ring"].address + start, words[:count]))
            words = words[count:]
        counts = {"queued": self._queued, "awaited": self._received + self._asked}
        accesses += [Write(registers[name].address, [n % _MODULUS]) for name, n in counts.items()]
        accesses.append(Read(registers["progress"].address, wait=True))
        results, size = registers["results"].address, shape.result_words
        slots = _pieces(self._received, self._asked, shape.slots)
        return accesses + [Read(results + start * size, count * size) for start, count in slots]

    def results(self, reply: list[int]) -> list[Best]:
        """Those of the last request that were finished when its wait ended."""
        progress, *words = reply
        self._consumed += ((progress >> packets.CONSUMED_AT) - self._consumed) % _MODULUS
        count = min(((progress >> packets.FINISHED_AT) - self._received) % _MODULUS, self._asked)
        self._received += count
        search, size = self._registers.machine.search, self._shape.result_words
        return [packets.unpacked(search, words[n * size : (n + 1) * size])[0] for n in range(count)]

    def _next_words(self) -> list[int]:
        """As many as there is room for, in the ring and for their results."""
        ring, slots = self._shape.ring_words, self._shape.slots
        room = min(ring // 2, ring - (self._queued - self._consumed))
        most = min(slots // 2, slots - (self._whole - self._received))
        while len(self._unsent) < room and len(self._ends) < most and not self._is_exhausted:
            if (instance := next(self._instances, None)) is None:
                self._is_exhausted = True
            else:
                self._unsent += self._changes(instance)
                self._ends.append(self._queued + len(self._unsent))
        words, self._unsent = self._unsent[:room], self._unsent[room:]
        return words

    def _changes(self, instance: Settings) -> list[int]:
        base, held = self._registers["data"].address, self.held
        due = self._registers.data_words(instance)
        changed = {at: word for at, word in due.items() if held.get(at) != word}
        # A single word between two changes costs no more than the header that it saves.
        changed |= {at + 1: due[at + 1] for at in changed if at + 2 in changed and at + 1 in due}
        held |= changed
        pieces = [
            (address - base + start, words[start : start + _LONGEST_BURST])
            for address, words in bursts(changed)
            for start in range(0, len(words), _LONGEST_BURST)
        ] or [(0, [])]
        encoded = []
        for number, (offset, words) in enumerate(pieces, 1):
            length = len(words) | (number == len(pieces)) << packets.BURST_LENGTH_BITS
            encoded += [offset | length << packets.BURST_ADDRESS_BITS, *words]
        return encoded


def _pieces(first: int, count: int, size: int) -> Iterator[tuple[int, int]]:
    """The start and the length of a span in a ring, or of its two halves if it wraps."""
    start = first % size
    before_end = min(count, size - start)
    return (each for each in ((start, before_end), (0, count - before_end)) if each[1])
