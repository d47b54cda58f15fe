import random

import numpy as np
import pytest
from amaranth.sim import Simulator

from spso.hdl.arithmetic.convert import Fixed, IntegerAdapter, float_to_integer, integer_to_float
from spso.spec.binary32 import to_floats, to_words
from spso.spec.machine import Depth
from spso.support.errors import Error
from tests.support.operators import EDGES, Bank, assert_same_bits, clocked, hard_fractions, patterns

FORMATS = [
    (Fixed(32), Depth.DEEP),
    (Fixed(32, signed=False), Depth.SHALLOW),
    (Fixed(32, fraction_bits=64), Depth.DEEPEST),
    (Fixed(26, signed=False, fraction_bits=5), Depth.MEDIUM),
    (Fixed(16, fraction_bits=15), Depth.DEEP),
    (Fixed(12, signed=False), Depth.SHALLOW),
    (Fixed(2), Depth.DEEP),
    (Fixed(1), Depth.DEEP),
    (Fixed(1, signed=False, fraction_bits=1), Depth.MEDIUM),
]
COUNT = 200_000


def limits(fixed):
    lowest = -(2 ** (fixed.width - 1)) if fixed.signed else 0
    return lowest, lowest + 2**fixed.width - 1


def expected_integers(floats, fixed):
    with np.errstate(invalid="ignore"):
        steps = np.rint(floats.astype(np.float64) * 2.0**fixed.fraction_bits)
    return np.nan_to_num(steps.clip(*limits(fixed))).astype(np.int64)


def expected_floats(words, fixed):
    lowest, _ = limits(fixed)
    integers = (words.astype(np.int64) - lowest) % 2**fixed.width + lowest
    return (integers * 2.0**-fixed.fraction_bits).astype(np.float32)


@pytest.fixture(scope="module")
def results():
    """Words that are hard as floats and as integers, and what each converter makes of them."""
    rng = np.random.default_rng(0)
    fields = rng.integers(55, 165, COUNT) | rng.integers(0, 2, COUNT) << 8
    floats = fields << 23 | hard_fractions(rng, COUNT)
    runs = hard_fractions(rng, COUNT) << 9 | hard_fractions(rng, COUNT) & 0x1FF
    integers = (runs >> rng.integers(0, 12, COUNT)) * rng.choice([1, -1], COUNT) % 2**32
    words = np.concatenate([EDGES, np.arange(2**16), floats, integers]).astype(np.uint32)
    kinds = (float_to_integer, integer_to_float)
    outputs = Bank(kind(*case) for case in FORMATS for kind in kinds).stream(to_floats(words))
    return words, dict(zip(FORMATS, zip(outputs[::2], outputs[1::2], strict=True), strict=True))


@pytest.mark.parametrize("case", FORMATS, ids=str)
def test_floats_round_and_saturate_as_in_numpy(results, case):
    words, outputs = results
    expected = expected_integers(to_floats(words), case[0])
    np.testing.assert_array_equal(patterns(outputs[case][0]), expected % 2**32)


@pytest.mark.parametrize("case", FORMATS, ids=str)
def test_integers_round_as_in_numpy(results, case):
    words, outputs = results
    assert_same_bits(outputs[case][1], expected_floats(words, case[0]), to_floats(words))


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize("fixed", [Fixed(12, fraction_bits=4), None])
def test_the_adapter_loses_nothing_under_stalls(fixed, stall):
    dut, rng = IntegerAdapter(fixed, fixed), random.Random(0)
    floats = np.random.default_rng(0).normal(0, 100, 60).astype(np.float32)
    integers = expected_integers(floats, fixed) if fixed else to_words(floats)
    returned = expected_floats(integers, fixed) if fixed else floats

    def beats(words):
        return [{"data": word, "last": i % 3 == 2} for i, word in enumerate(words.tolist())]

    def source(port, payloads):
        async def send(ctx):
            for payload in payloads:
                while rng.random() < stall:
                    await ctx.tick()
                ctx.set(port.payload, payload)
                ctx.set(port.valid, 1)
                await ctx.tick().until(port.ready)
                ctx.set(port.valid, 0)

        return send

    def sink(port, payloads):
        async def receive(ctx):
            got = []
            for _ in range(400 if stall else len(payloads) + 8):
                ctx.set(port.ready, ready := rng.random() >= stall)
                if ready and ctx.get(port.valid):
                    got.append(ctx.get(port.payload))
                await ctx.tick()
            assert got == payloads

        return receive

    simulator = Simulator(clocked(dut))
    simulator.add_clock(1e-6)
    simulator.add_testbench(source(dut.core.points, beats(to_words(floats))))
    simulator.add_testbench(sink(dut.outside.points, beats(integers)))
    simulator.add_testbench(source(dut.outside.values, integers.tolist()))
    simulator.add_testbench(sink(dut.core.values, to_words(returned).tolist()))
    simulator.run()


@pytest.mark.parametrize("arguments", [(0,), (33,), (8, True, -1), (8, True, 65)])
def test_a_format_out_of_range_is_refused(arguments):
    with pytest.raises(Error, match="not supported; use"):
        Fixed(*arguments)
