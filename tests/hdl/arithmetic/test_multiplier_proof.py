"""The multiplier's Verilog gives the IEEE product, from any state and amid any other operands.

No SAT solver can compare two multipliers of 24 bits, so the circuit is cut at `s.exact`. Algebra
shows that what arrives there is the product of the significands. z3 shows that, whatever product
goes on from there, the result is SMT-LIB's rounding of it.
"""

import itertools
from math import prod

import pytest
import z3
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.arithmetic.catalog import operator
from spso.hdl.arithmetic.operator import Stages, _Pipeline
from spso.spec.binary32 import to_word
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.proofs import Algebra, Polynomial, Unrolled, counterexample, number

pytestmark = pytest.mark.thorough

# What may be known of the second operand, with a case for each way of building the product.
FACTORS = {
    "general": None,
    "square": None,
    "long constant": [0.1],
    "short constant": [-11 * 13],
    "two terms": [10],
    "three terms": [7],
    "tiny constant": [1e-30],
    "huge constant": [1e30],
    "choices": [0.7, -1.5, 0],
    "short choices": [3, 5],
    "subnormal": [1e-40],
}


class CutMultiplier(wiring.Component):
    """`unit`, but the product of its significands leaves by `exact`, and `assumed` goes on."""

    def __init__(self, unit):
        super().__init__(
            {"a": In(32), "b": In(32), "exact": Out(48), "assumed": In(48), "result": Out(32)}
        )
        self.unit, self.stages = unit, []  # where `s.exact` is set; the last is the whole product
        self._write(cut=None)._MustUse__silence = True
        self.stage, self._last = self.stages[-1], len(self.stages)
        self.shift = 24 - unit.circuit.factor.digits  # the product's zeros that are left out

    def elaborate(self, platform):
        return self._write(cut=self._last)

    def _write(self, cut):
        top, pipeline = self, _Pipeline(Module(), self.unit.depth)
        top.stages = []

        class Cutting(Stages):
            def __setattr__(self, name, value):
                top.stages += [pipeline.stage] * (name == "exact")
                if name == "exact" and len(top.stages) == cut:
                    self.m.d.comb += top.exact.eq(value)
                    value = top.assumed[: len(value)]
                super().__setattr__(name, value)

        s = Cutting(pipeline)
        s.a, s.b = self.a, self.b
        pipeline.m.d.comb += self.result.eq(self.unit.circuit(s))
        return pipeline.m


def is_the_product(top, word, square, folder):
    """Whether `exact` is the product of the significands, with `b` as `word` if that is given."""

    def bits(name):
        """The exponent's are complements, so that the test for zero is a single term."""
        return [
            Polynomial.of((name, n)) if n < 23 else 1 - Polynomial.of((name, n)) for n in range(32)
        ]

    def significand(bits):
        return number([*bits[:23], 1 if square else 1 - prod(1 - bit for bit in bits[23:31])])

    a = bits("a")
    b = a if square else bits("b") if word is None else [word >> n & 1 for n in range(32)]
    exact = Algebra(top, {"a": a, "b": b}, folder).output("exact", top.stage, 48 - top.shift)
    return not ((exact * 2**top.shift - significand(a) * significand(b)) % 2**48).terms


class Operand:
    def __init__(self, word, sort):
        self.value, digits = z3.fpBVToFP(word, sort), sort.sbits()
        field, self.sign = (
            z3.Extract(word.size() - 2, digits - 1, word),
            z3.fpIsNegative(self.value),
        )
        self.normal, self.zero = field != 0, z3.fpIsZero(self.value)
        # Of the significand's last bit.
        exponent = z3.ZeroExt(64 - field.size(), z3.If(self.normal, field, 1))
        self.exponent = exponent - (2 ** (sort.ebits() - 1) - 1) - (digits - 1)


def rounded(a, b, product):
    """The IEEE product, from that of the significands. A double holds any such value exactly."""
    sort, negative = a.value.sort(), z3.Xor(a.sign, b.sign)
    whole = z3.fpToFPUnsigned(z3.RNE(), product, z3.Float64())
    power = z3.fpBVToFP(a.exponent + b.exponent + 1023 << 52, z3.Float64())
    scaled = z3.fpMul(z3.RNE(), whole, power)
    infinite, zero = z3.Or(z3.fpIsInf(a.value), z3.fpIsInf(b.value)), z3.Or(a.zero, b.zero)
    size = z3.If(zero, z3.fpPlusZero(sort), z3.fpToFP(z3.RNE(), scaled, sort))
    size = z3.If(infinite, z3.fpPlusInfinity(sort), size)
    nan = z3.Or(z3.fpIsNaN(a.value), z3.fpIsNaN(b.value), z3.And(infinite, zero))
    return z3.If(nan, z3.fpNaN(sort), z3.If(negative, z3.fpNeg(size), size))


def could_be_the_product(a, b, product):
    """All that the second half of the proof takes for granted."""
    one = 2 ** (a.value.sbits() - 1)
    return z3.And(
        (product == 0) == z3.Or(a.zero, b.zero),
        z3.Implies(z3.Or(a.normal, b.normal), z3.Or(product == 0, z3.UGE(product, one))),
        z3.Implies(z3.And(a.normal, b.normal), z3.UGE(product, one * one)),
        z3.Implies(z3.Not(z3.And(a.normal, b.normal)), z3.ULT(product, 2 * one * one)),
    )


def wrongly_rounded(top, word, square, folder, late=0):
    latency = top.unit.latency + late
    circuit = Unrolled(top, latency, folder)
    second = circuit["a" if square else "b", 0] if word is None else z3.BitVecVal(word, 32)
    a, b = Operand(circuit["a", 0], z3.Float32()), Operand(second, z3.Float32())
    product = circuit["assumed", top.stage] << top.shift
    due, given = rounded(a, b, product), could_be_the_product(a, b, product)
    if square:  # its product is of another number if `a` is subnormal, whose square is zero
        due = z3.If(a.normal, due, z3.fpPlusZero(z3.Float32()))
        given = z3.Implies(a.normal, given)
    fits = z3.LShR(product, top.shift) == circuit["assumed", top.stage]
    found = z3.fpBVToFP(circuit["result", latency], z3.Float32())
    return circuit.counterexample(found == due, given, fits, circuit["b", 0] == second)


def multiplier(kind, depth, dsps_saved=0):
    choices = FACTORS[kind] and frozenset(map(to_word, FACTORS[kind]))
    return operator(Op.MULTIPLY, depth, (None, choices), kind == "square", dsps_saved), choices


def variants():
    """Each kind at each depth, with each number of DSP blocks that the catalog can give it."""
    for kind, depth in itertools.product(FACTORS, Depth):
        savings = {multiplier(kind, depth, n)[0].size.dsps: n for n in range(4, -1, -1)}
        for dsps, saved in savings.items():
            marks = () if (kind, depth, saved) == ("general", Depth.DEEP, 0) else pytest.mark.slow
            yield pytest.param(kind, depth, saved, id=f"{kind}-{depth.name}-{dsps}", marks=marks)


@pytest.mark.parametrize(("kind", "depth", "dsps_saved"), list(variants()))
def test_the_multiplier_gives_the_ieee_product(kind, depth, dsps_saved, tmp_path):
    unit, choices = multiplier(kind, depth, dsps_saved)
    top = CutMultiplier(unit)
    for word in choices or [None]:
        assert is_the_product(top, word, kind == "square", tmp_path)
        assert wrongly_rounded(top, word, kind == "square", tmp_path) is None


def test_in_a_small_format_the_two_halves_make_smt_libs_product():
    sort, words = z3.FPSort(4, 5), z3.BitVecs("a b", 9)
    a, b = (Operand(word, sort) for word in words)
    x, y = (
        z3.ZeroExt(6, z3.Extract(3, 0, word)) | z3.If(operand.normal, z3.BitVecVal(16, 10), 0)
        for word, operand in zip(words, (a, b), strict=True)
    )
    same = rounded(a, b, x * y) == z3.fpMul(z3.RNE(), a.value, b.value)
    assert counterexample(z3.And(same, could_be_the_product(a, b, x * y))) is None


def test_both_halves_can_fail(tmp_path):
    top = CutMultiplier(multiplier("long constant", Depth.SHALLOW)[0])
    assert not is_the_product(top, to_word(0.1) ^ 1, False, tmp_path)
    assert wrongly_rounded(top, to_word(0.1), False, tmp_path, late=1) is not None
