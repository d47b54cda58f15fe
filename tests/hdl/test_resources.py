"""What changes no result, but only the use of a chip or the time that a run takes."""

import re

import numpy as np
import pytest
from amaranth import Module
from amaranth.back import rtlil

import spso
from spso.hdl.arithmetic.catalog import operator
from spso.hdl.evaluators.compact.evaluator import CompactEvaluator
from spso.hdl.evaluators.external import ExternalEvaluator
from spso.hdl.primitives.ram import Ram
from spso.spec.binary32 import to_word
from spso.spec.machine import Depth
from spso.spec.operations import Op


@pytest.mark.parametrize(("depth", "block_bits"), [(Depth.SHALLOW, 16), (Depth.DEEP, 18)])
@pytest.mark.parametrize("op", [Op.MULTIPLY, Op.DIVIDE, Op.SQRT, Op.EXP, Op.LOG, Op.SIN])
def test_each_product_fits_one_dsp_block(op, depth, block_bits):
    cells = re.findall(r"cell \$mul .*?\bend\b", rtlil.convert(operator(op, depth)), re.DOTALL)
    widths = [int(bits) for cell in cells for bits in re.findall(r"[AB]_WIDTH (\d+)", cell)]
    assert 0 < max(widths) <= block_bits


@pytest.mark.parametrize(("depth", "built"), [(Depth.SHALLOW, 1500), (Depth.DEEP, 2048)])
def test_only_a_fast_clock_has_its_rams_padded(depth, built):
    """An iCE40 has no block to spare, and the time for a multiplexer."""
    m = Module()
    word = Ram(m, "table", 32, 1500, depth).read(0)
    assert re.search(rf"memory width 32 size {built} ", rtlil.convert(m, ports=[word]))


def test_a_batch_can_have_every_lane():
    graph = spso.Problem(np.sum, [(0, 1)] * 2).graph
    assert CompactEvaluator.lanes(graph, Depth.DEEP, 1) == range(1, 65)
    assert ExternalEvaluator.lanes(None, Depth.DEEP, 1) == range(1, 33)


def test_a_zero_among_powers_of_two_needs_no_multiplier():
    without, with_zero = (
        operator(Op.MULTIPLY, Depth.DEEP, (None, frozenset(map(to_word, factors))))
        for factors in ([2, 4], [2, 4, 0])
    )
    assert with_zero.latency == without.latency < operator(Op.MULTIPLY, Depth.DEEP).latency
