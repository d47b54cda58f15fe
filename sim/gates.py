"""Simulates a decoded bitstream, a clock at a time.

Each cell keeps its inputs as the bits of one word. An output that changes flips those bits in the
cells that it drives and marks them, and only marked cells are evaluated. On a typical clock that is
a quarter of them.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

from spso.boards.bitstream import netlist as decoded
from spso.boards.bitstream.netlist import LOCKED, NOISE, RX, Input, Netlist, Wire, WriteMode
from spso.support.errors import CheckError

Levels = NDArray[np.uint8]  # of a pin, one for each clock

trailing_zeros: Any = numbers.trailing_zeros

LOCK_CLOCKS = 20  # until the PLL says that it has locked


class _Kind(IntEnum):
    """Cells are stored in this order, but for the two combinational kinds, which are mixed."""

    PINS = 0  # one cell, whose outputs are rx, the PLL's lock and noise, and whose input is tx
    LUT = 1
    MULTIPLIER = 2
    FLIP_FLOP = 3
    LUT_WRITE = 4
    RAM_PORT = 5


_CELL = np.dtype(
    [
        ("inputs", np.int64),
        ("outputs", np.int64),
        ("table", np.int64),  # or a flip-flop's reset value, a written LUT, a port's mode
        ("first_net", np.uint32),  # its outputs have consecutive numbers
        ("kind", np.uint16),
        ("width", np.uint16),  # of a RAM's port
    ]
)
# The bits of a RAM port's inputs.
_ENABLE, _WRITE, _RESET, _ADDRESS, _DATA = 0, 1, 2, 3, 17


class _Entry(NamedTuple):
    kind: _Kind
    inputs: Sequence[Input]
    outputs: Sequence[Wire]
    table: Any = 0
    width: int = 0


class Gates:
    """`netlist` just after its chip was configured."""

    def __init__(self, netlist: Netlist) -> None:
        self.clocks = 0
        self._rx_inverted = netlist.rx_inverted
        entries = _ordered([entry for cell in netlist.cells for entry in _entries(cell)])
        entries.insert(0, _Entry(_Kind.PINS, [netlist.tx], [RX, LOCKED, NOISE]))
        self._places = {entry.outputs[0]: n for n, entry in enumerate(entries) if entry.outputs}
        self._cells = _cells(entries, self._places)
        self._fanouts = _fanouts(entries)
        self._marks = np.zeros(len(entries) // 64 + 1, np.int64)
        rams = [cell.contents for cell in netlist.cells if isinstance(cell, decoded.BlockRam)]
        self._rams = (np.array(rams, np.int64).reshape(-1, 512, 4) << [0, 9, 18, 27]).sum(axis=2)
        self._noise = np.random.default_rng(0)
        _power_up(self._cells, *self._fanouts, self._marks)

    def run(self, rx: Levels) -> Levels:
        """A clock for each level of the serial input. Returns those of the serial output."""
        locked = np.arange(self.clocks, self.clocks + len(rx)) >= LOCK_CLOCKS
        pins = rx ^ self._rx_inverted | locked << 1 | self._noise.integers(2, size=len(rx)) << 2
        self.clocks += len(rx)
        return _run(self._cells, *self._fanouts, self._marks, self._rams, pins)

    def register(self, output: Wire) -> bool:
        """What a flip-flop holds."""
        return bool(self._cells["outputs"][self._places[output]])


def _entries(cell: decoded.Cell) -> Iterator[_Entry]:
    match cell:
        case decoded.Lut(output, inputs, table):
            yield _Entry(_Kind.LUT, inputs, [output], table)
        case decoded.Multiplier(outputs, a, b, signed):
            yield _Entry(_Kind.MULTIPLIER, a + b + signed, outputs)
        case decoded.FlipFlop(output, data, enable, reset, value):
            yield _Entry(_Kind.FLIP_FLOP, [data, enable, reset], [output], value)
        case decoded.LutWrite(lut, address, data, enable):
            yield _Entry(_Kind.LUT_WRITE, [*address, data, enable], [], lut)
        case decoded.BlockRam(ports):
            for port in ports:
                inputs = [port.enable, port.write, port.reset, *port.address, *port.data]
                yield _Entry(_Kind.RAM_PORT, inputs, port.outputs, port.mode, port.width)


def _ordered(entries: list[_Entry]) -> list[_Entry]:
    """Logic comes after all the logic that feeds it, so that one pass settles it."""
    logic = [entry for entry in entries if entry.kind < _Kind.FLIP_FLOP]
    clocked = [entry for entry in entries if entry.kind >= _Kind.FLIP_FLOP]
    drivers = {wire: index for index, entry in enumerate(logic) for wire in entry.outputs}
    feeds = {
        index: [drivers[pin.wire] for pin in entry.inputs if pin.wire in drivers]
        for index, entry in enumerate(logic)
    }
    try:
        order = list(TopologicalSorter(feeds).static_order())
    except CycleError:
        raise CheckError("the bitstream has a loop of logic without a register") from None
    return [logic[index] for index in order] + sorted(clocked, key=lambda entry: entry.kind)


def _cells(entries: list[_Entry], places: dict[Wire, int]) -> NDArray[Any]:
    cells = np.zeros(len(entries), _CELL)
    cells["kind"], cells["width"] = [e.kind for e in entries], [e.width for e in entries]
    cells["table"] = [places[e.table] if e.kind == _Kind.LUT_WRITE else e.table for e in entries]
    cells["inputs"] = [sum(pin.inverted << n for n, pin in enumerate(e.inputs)) for e in entries]
    cells["first_net"][1:] = np.cumsum([len(entry.outputs) for entry in entries[:-1]])
    return cells


def _fanouts(entries: list[_Entry]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Where each net's pins begin, and those pins, each as 64 times its cell plus its bit."""
    nets: dict[Wire, list[int]] = {wire: [] for entry in entries for wire in entry.outputs}
    for index, entry in enumerate(entries):
        for bit, pin in enumerate(entry.inputs):
            if pin.wire != decoded.GROUND:  # an output that its RAM lacks has no defined value
                nets.get(pin.wire, nets[NOISE]).append(64 * index + bit)
    starts = np.cumsum([0, *map(len, nets.values())], dtype=np.uint32)
    return starts, np.array([pin for pins in nets.values() for pin in pins], np.uint32)


@njit(cache=True)
def _power_up(cells: Any, starts: Any, sinks: Any, marks: Any) -> None:
    for index in range(len(cells)):
        _mark(marks, index)
        if cells[index].kind == _Kind.FLIP_FLOP:
            _drive(cells, starts, sinks, marks, index, cells[index].table)


@njit(cache=True)
def _run(cells: Any, starts: Any, sinks: Any, marks: Any, rams: Any, pins: Any) -> Any:
    tx = np.empty(len(pins), np.uint8)
    first_port = len(cells) - 2 * len(rams)
    updates = np.empty((len(cells), 2), np.int64)  # cells, and what the clock's edge gives them
    for clock in range(len(pins)):
        _drive(cells, starts, sinks, marks, 0, pins[clock])
        count = 0
        for group in range(len(marks)):
            while marks[group]:
                index = np.uint32(64 * group + trailing_zeros(marks[group]))
                marks[group] &= marks[group] - 1
                cell = cells[index]
                if cell.kind == _Kind.LUT:
                    _drive(cells, starts, sinks, marks, index, cell.table >> cell.inputs & 1)
                elif cell.kind == _Kind.FLIP_FLOP:
                    if cell.inputs & 6:
                        value = cell.table if cell.inputs & 4 else cell.inputs & 1
                        updates[count, 0], updates[count, 1] = index, value
                        count += value != cell.outputs
                elif cell.kind == _Kind.MULTIPLIER:
                    _drive(cells, starts, sinks, marks, index, _product(cell.inputs))
                elif cell.kind == _Kind.LUT_WRITE and cell.inputs & 32:
                    lut, row = cells[cell.table], cell.inputs & 15
                    lut.table ^= ((lut.table >> row ^ cell.inputs >> 4) & 1) << row
                    _mark(marks, cell.table)  # which this pass has left behind
        tx[clock] = cells[0].inputs

        for ram in range(len(rams)):
            a, b = first_port + 2 * ram, first_port + 2 * ram + 1
            for own, other in (a, b), (b, a):
                updates[count, 0] = own
                updates[count, 1] = _read(rams[ram], cells[own], cells[other])
                count += 1
            _write(rams[ram], cells[a])
            _write(rams[ram], cells[b])
        for update in range(count):
            _drive(cells, starts, sinks, marks, np.uint32(updates[update, 0]), updates[update, 1])
    return tx


@njit(inline="always")
def _drive(cells: Any, starts: Any, sinks: Any, marks: Any, index: Any, outputs: Any) -> None:
    changed = cells[index].outputs ^ outputs
    cells[index].outputs = outputs
    while changed:
        net = np.uint32(cells[index].first_net + trailing_zeros(changed))
        changed &= changed - 1
        for place in range(starts[net], starts[np.uint32(net + 1)]):
            sink = np.uint32(sinks[place] >> 6)
            cells[sink].inputs ^= 1 << (sinks[place] & 63)
            _mark(marks, sink)


@njit(inline="always")
def _mark(marks: Any, index: Any) -> None:
    marks[np.uint32(index >> 6)] |= 1 << (index & 63)


@njit
def _product(inputs: int) -> int:
    a, b = inputs & 2**18 - 1, inputs >> 18 & 2**18 - 1
    a -= (a >> 17 & inputs >> 36 & 1) << 18
    b -= (b >> 17 & inputs >> 37 & 1) << 18
    return a * b & 2**36 - 1


@njit(inline="always")
def _read(rows: Any, port: Any, other: Any) -> int:
    """Bits that the other port is writing are undefined, and are read here as the old inverted."""
    if port.inputs >> _RESET & 1:
        return 0
    writes = port.inputs >> _WRITE & 1
    if not port.inputs >> _ENABLE & 1 or (writes and port.table == WriteMode.NORMAL):
        return port.outputs
    row, shift = _place(port)
    word = rows[row]
    if writes and port.table == WriteMode.WRITETHROUGH:
        word = _written(word, port)
    if _place(other)[0] == row:
        word ^= _write_mask(other)
    return word >> shift & (1 << port.width) - 1


@njit(inline="always")
def _write(rows: Any, port: Any) -> None:
    row = _place(port)[0]
    rows[row] = _written(rows[row], port)


@njit
def _written(word: int, port: Any) -> int:
    return word ^ (word ^ port.inputs >> _DATA << _place(port)[1]) & _write_mask(port)


@njit
def _write_mask(port: Any) -> int:
    if not port.inputs >> _ENABLE & port.inputs >> _WRITE & 1:
        return 0
    mask = (1 << port.width) - 1
    if port.width >= 18:
        for byte in range(4):
            if not port.inputs >> _ADDRESS + byte & 1:
                mask &= ~(511 << 9 * byte)
    return mask << _place(port)[1]


@njit
def _place(port: Any) -> tuple[int, int]:
    """A row of 36 bits, and the word's first bit in it. Addresses skip every ninth bit."""
    address = port.inputs >> _ADDRESS & 2**14 - 1
    bit = address & 31 & -(port.width - port.width // 9)
    return address >> 5, bit + bit // 8
