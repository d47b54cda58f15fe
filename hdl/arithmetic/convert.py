"""Between floats and integers, for an outside objective that speaks to converters and sensors."""

from dataclasses import dataclass
from typing import Any

from amaranth import C, Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.arithmetic.fields import BIAS, Float
from spso.hdl.arithmetic.operator import Circuit, Operator, Stages
from spso.hdl.arithmetic.rounding import normalise, pack, rounds_up
from spso.hdl.primitives.ports import OutsidePort, outside_objective
from spso.hdl.primitives.size import Size
from spso.spec.machine import Depth
from spso.spec.operations import Op
from spso.support.errors import Error

_MOST_FRACTION_BITS = 64  # far from where a subnormal could matter


@dataclass(frozen=True)
class Fixed:
    """A number format: an integer of `width` bits, which counts in steps of 2**-`fraction_bits`."""

    width: int
    signed: bool = True
    fraction_bits: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.width <= 32:
            raise Error(f"an integer of {self.width} bits is not supported; use 1 to 32")
        if not 0 <= self.fraction_bits <= _MOST_FRACTION_BITS:
            raise Error(
                f"{self.fraction_bits} fraction bits are not supported; "
                f"use 0 to {_MOST_FRACTION_BITS}"
            )

    @property
    def shape(self) -> Shape:
        return Shape(self.width, self.signed)

    @property
    def top_exponent(self) -> int:
        """The biased exponent of the highest bit's weight."""
        return BIAS + self.width - 1 - self.fraction_bits


def integer_to_float(fixed: Fixed, depth: Depth) -> Operator:
    """Rounds the low bits of its operand to the nearest float, ties to even."""

    def circuit(s: Stages) -> Value:
        integer = s.a[: fixed.width]
        s.sign = integer[-1] & fixed.signed
        s.magnitude = ((integer ^ s.sign.replicate(fixed.width)) + s.sign)[: fixed.width]
        s.cut(Depth.MEDIUM)
        cuts = {8: (Depth.DEEP,), 2: (Depth.MEDIUM,)}
        unlimited = C(1 << fixed.width.bit_length())
        s.kept, shift = normalise(s, s.magnitude, unlimited, fixed.width - 1, cuts)
        s.room = (fixed.top_exponent - 1 - shift)[:9]
        s.cut(Depth.DEEP)
        return pack(s, sign=s.sign, room=s.room, kept=s.kept, special=C(0), nan=C(0))

    return _rounding(circuit, fixed, depth)


def float_to_integer(fixed: Fixed, depth: Depth) -> Operator:
    """Rounds to the nearest step, ties to even, and saturates. NaN gives 0."""
    width = fixed.width
    highest = 2 ** (width - fixed.signed) - 1
    lowest = ~highest if fixed.signed else 0

    def circuit(s: Stages) -> Value:
        a = Float(s.a)
        s.sign, s.significand = a.sign, Cat(a.fraction, 1)
        s.zero = a.nan | (a.field < fixed.top_exponent - width)
        s.huge = a.field > fixed.top_exponent
        s.distance = (fixed.top_exponent - a.field)[: width.bit_length()]
        s.cut(Depth.MEDIUM)
        shifted = Cat(C(0, width), s.significand) >> s.distance
        s.kept = Cat(shifted[:23].any(), shifted[23:])  # and the rounding bit, above a sticky bit
        s.cut(Depth.DEEP)
        magnitude = Cat(s.kept[2:], C(0, 2))
        # Negated as the complement plus one, which rounding up takes away again.
        total = (magnitude ^ s.sign.replicate(width + 2)) + (rounds_up(s.kept) ^ s.sign)
        s.total = total[: width + 2].as_signed()
        s.cut(Depth.MEDIUM)
        spare = s.total[width - fixed.signed :]
        fits = ~s.huge & (~spare.any() | spare.all() & fixed.signed)
        s.result = Mux(s.zero, 0, Mux(fits, s.total, Mux(s.sign, lowest, highest)))
        s.cut()
        return s.result

    return _rounding(circuit, fixed, depth)


class IntegerAdapter(wiring.Component):
    """Gives an external objective's streams integer payloads.

    Connect `core` to a core's `outside`; this `outside` is the same port in the two formats.
    Either format may be None to keep floats. Each stream carries a value on every clock, and
    stalls as a whole.
    """

    core: OutsidePort
    outside: OutsidePort

    def __init__(
        self, points: Fixed | None, values: Fixed | None, depth: Depth = Depth.DEEP
    ) -> None:
        self._outward = float_to_integer(points, depth) if points else None
        self._inward = integer_to_float(values, depth) if values else None
        point = data.StructLayout({"data": points.shape if points else 32, "last": 1})
        outside = {
            "points": Out(stream.Signature(point)),
            "values": In(stream.Signature(values.shape if values else 32)),
        }
        super().__init__(
            {"core": In(outside_objective()), "outside": Out(wiring.Signature(outside))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        source, sink = self.core.points, self.outside.points
        word, last = _convert(
            m, self._outward, source, sink, source.payload.data, source.payload.last
        )
        m.d.comb += [sink.payload.data.eq(word), sink.payload.last.eq(last)]
        source, sink = self.outside.values, self.core.values
        word, _ = _convert(m, self._inward, source, sink, source.payload, Cat())
        m.d.comb += sink.payload.eq(word)
        return m


def _convert(
    m: Module, operator: Operator | None, source: Any, sink: Any, word: Value, tag: Value
) -> tuple[Value, Value]:
    """Carries a stream's handshake across an operator; returns its result and the tag beside it."""
    beside = Cat(source.valid, tag)
    if operator is None:
        m.d.comb += source.ready.eq(sink.ready)
    else:
        m.submodules += operator.enabled_by(source.ready)
        m.d.comb += [source.ready.eq(sink.ready | ~sink.valid), operator.operands[0].eq(word)]
        word = operator.result
        for _ in range(operator.latency):
            stage = Signal(len(beside))
            with m.If(source.ready):
                m.d.sync += stage.eq(beside)
            beside = stage
    m.d.comb += sink.valid.eq(beside[0])
    return word, beside[1:]


def _rounding(circuit: Circuit, fixed: Fixed, depth: Depth) -> Operator:
    """A conversion has the ports of `RINT`: a word in and a word out."""
    registers = 1 + (depth >= Depth.MEDIUM) * 2 + (depth >= Depth.DEEP)
    return Operator(
        Op.RINT, depth, circuit, Size(80 + 6 * fixed.width, (fixed.width + 12) * registers)
    )
