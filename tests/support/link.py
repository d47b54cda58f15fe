"""A link in front of a plain memory, and a line that damages bytes."""

from functools import partial
from unittest.mock import patch

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from spso.boards.serial_transport import SerialTransport
from spso.hdl.link.link import SLOWEST_BUS, Link
from spso.hdl.primitives.delay import delayed
from spso.spec.link import PHASE_BITS
from spso.spec.machine import Depth

WORDS = 1024
WRITE_COUNT = WORDS - 2  # reads as the number of writes so far
REFUSED = WORDS - 1


class MemoryBoard(wiring.Component):
    """Has the ports of `Top`, and as slow a bus as the link allows."""

    def __init__(self, depth=Depth.DEEP):
        self.depth = depth
        super().__init__(
            {"rx": In(1, init=1), "tx": Out(1, init=1), "done": Out(1), "bit_step": In(PHASE_BITS)}
        )

    def elaborate(self, platform):
        m = Module()
        m.submodules.link = link = Link(10, self.depth)
        m.submodules.memory = memory = Memory(shape=32, depth=WORDS, init=[])
        bus, write, read = link.bus, memory.write_port(), memory.read_port()
        writes = Signal(32)
        m.d.sync += writes.eq(writes + write.en)
        m.d.comb += [
            link.rx.eq(self.rx),
            link.bit_step.eq(self.bit_step),
            self.tx.eq(link.tx),
            self.done.eq(1),
            bus.ack.eq(delayed(m, bus.en, SLOWEST_BUS, reset=True)),
            bus.error.eq(bus.addr == REFUSED),
            bus.r_data.eq(read.data),
            read.addr.eq(bus.addr),
            write.addr.eq(bus.addr),
            write.data.eq(bus.w_data),
            write.en.eq(bus.ack & bus.write & ~bus.error),
        ]
        with m.If(bus.addr == WRITE_COUNT):
            m.d.comb += bus.r_data.eq(writes)
        return m


def connect(design, hardware):
    """To a `SimulatedBoard`, with time-outs that allow for its speed."""
    with patch("spso.ports.SerialTransport", partial(SerialTransport, clock=hardware.clock)):
        return design.connect(hardware.path)


def drop(data, at, rng):
    return data[:at] + data[at + 1 :]


def flip(data, at, rng):
    return data[:at] + bytes([data[at] ^ 1 << int(rng.integers(8))]) + data[at + 1 :]


def insert(data, at, rng):
    return data[:at] + rng.bytes(1) + data[at:]


def cut(data, at, rng):
    return data[:at]


FAULTS = [drop, flip, insert, cut]


class Line:
    """Stands between a transport and its port. `outward` and `inward` may change the bytes."""

    def __init__(self, transport):
        self._port, transport._port = transport._port, self
        self.outward = self.inward = bytes
        self.sent, self.received = [], []

    def __getattr__(self, name):
        return getattr(self._port, name)

    def write(self, data):
        self.sent.append(bytes(data))
        self._port.write(self.outward(bytes(data)))

    def read(self, size):
        self.received.append(self._port.read(size))
        return self.inward(self.received[-1])

    def make_noisy(self, rng, chance):
        """Damages that share of the writes, and of the reads."""

        def damage(data):
            if not data or rng.random() >= chance:
                return data
            self.faults += 1
            return FAULTS[rng.integers(len(FAULTS))](data, int(rng.integers(len(data))), rng)

        self.faults = 0
        self.outward = self.inward = damage


def damaging(transport, rng, chance=0.4, most=12):
    """A line on which that share of the exchanges has up to `most` faults, one way or the other.

    After four failures in a row it relents, so that the link never gives up.
    """
    line = Line(transport)
    line.faults, line.hits, exchange, attempt = 0, 0, {}, transport._attempt

    def damage(way, data):
        if data and exchange.get("way") == way:
            first = int(rng.integers(len(data)))  # It decides how much is carried out.
            sound, data = data[:first], data[first:]
            for number in range(1 + int(rng.integers(most))):
                if data:
                    at = int(rng.integers(len(data))) if number else 0
                    data = FAULTS[rng.integers(3)](data, at, rng)
                    line.faults += 1
            data, line.hits = sound + data, line.hits + 1
            exchange["way"] = None
        return data

    def next_attempt(request, waits):
        is_hit = exchange.get("failures", 0) < 4 and rng.random() < chance
        exchange["way"] = rng.choice(["out", "in"]) if is_hit else None
        words = attempt(request, waits)
        exchange["failures"] = 0 if words is not None else exchange.get("failures", 0) + 1
        return words

    transport._attempt = next_attempt
    line.outward, line.inward = (lambda data, way=way: damage(way, data) for way in ("out", "in"))
    return line
