"""Small pieces of integer logic that the units share."""

from collections.abc import Sequence
from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, ResetInserter, Signal, Value

from spso.spec.draws import Bits
from spso.spec.integers import index_width


def registered(m: Module, value: Any, clocks: int = 1, *, en: Any = 1, keep: bool = False) -> Any:
    """`value` after 0 or 1 clocks, without a reset.

    Synthesis merges equal registers; `keep` leaves each distant user of a signal its own copy.
    """
    shape = value.shape()
    if not clocks or not len(Value.cast(value)):
        return value
    copy = Signal(shape, name="registered", reset_less=True, attrs={"keep": 1} if keep else {})
    with m.If(en):
        m.d.sync += copy.eq(value)
    return copy


def narrowed(value: Any, limit: int) -> Value:
    """A number that is known to be below `limit`, in just enough bits."""
    return Value.cast(value)[: index_width(limit)]


def at_most(value: Value, limit: int) -> Value:
    """`value <= limit`, without a carry chain."""
    within: Value = Const(1)
    for place in range(min(limit.bit_length(), len(value))):
        within = ~value[place] | within if limit >> place & 1 else ~value[place] & within
    return Const(1) if limit >> len(value) else within & ~value[limit.bit_length() :].any()


def times(value: Value, factor: int) -> Value:
    """A product with a constant, in adders: `*` would spend a whole multiplier on it."""
    product, width = Const(0), len(value) + factor.bit_length()
    for shift in range(factor.bit_length() + 1):
        if factor >> shift & 1:  # signed digits turn a run of ones into two terms
            digit = -1 if factor >> shift & 2 else 1
            factor -= digit << shift
            term = value.shift_left(shift)
            product = product + term if digit > 0 else product - term
    return product.as_unsigned()[:width]


def bits(word: Value, field: Bits) -> Value:
    return word[field.start : field.start + field.width]


def below(word: Value, field: Bits, limit: int) -> Value:
    """The draw of `Bits.below`."""
    return narrowed(times(bits(word, field), limit)[field.width :], max(limit, 1))


def select(index: Value, options: Sequence[Any]) -> Value:
    values = [Value.cast(option) for option in options]
    return values[0] if len(values) == 1 else Value.cast(Array(values)[index])


def lowest(mask: Value) -> Value:
    """Only the lowest of the bits that are set."""
    return Cat(bit & ~mask[:place].any() for place, bit in enumerate(mask))


def following(count: Value, limit: int) -> Value:
    """The next value of a counter that wraps at `limit`."""
    return Mux(count == limit - 1, 0, count + 1)


def forward(m: Module, source: Any, sink: Any) -> None:
    """Joins two ends of a channel. Unlike `wiring.connect`, one source may feed several sinks."""
    m.d.comb += [sink.valid.eq(source.valid), sink.payload.eq(source.payload)]


def forward_writes(m: Module, source: Any, sink: Any, clocks: int, table: int = 0) -> None:
    """Passes on the writes to one table of a `write_port`."""
    m.d.comb += [
        sink.en.eq(registered(m, source.en[table], clocks)),
        sink.addr.eq(registered(m, source.addr, clocks)),
        sink.data.eq(registered(m, source.data, clocks)),
    ]


def cleared(m: Module, component: Any, clear: Value) -> Any:
    """`component`, reset on the clock after `clear` by a register of its own."""
    return ResetInserter(registered(m, clear, keep=True))(component)
