"""Operators equal SMT-LIB's floating point, from any state and amid any other operands."""

import pytest
import z3

from spso.hdl.arithmetic.catalog import operator
from spso.hdl.arithmetic.scale import Scale
from spso.spec.binary32 import to_word
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.operators import Alone
from tests.support.proofs import Unrolled

pytestmark = pytest.mark.thorough

NAN = z3.fpNaN(z3.Float32())


def as_float(word):
    return z3.fpBVToFP(word, z3.Float32())


def _choice(a, b, second_wins):
    """A NaN wins. Of equal values the first does, whatever the signs of zeros."""
    return z3.If(z3.Or(z3.fpIsNaN(a), z3.fpIsNaN(b)), NAN, z3.If(second_wins, b, a))


MEANINGS = {
    Op.ADD: lambda a, b: z3.fpAdd(z3.RNE(), a, b),
    Op.SUBTRACT: lambda a, b: z3.fpSub(z3.RNE(), a, b),
    Op.MULTIPLY: lambda a, b: z3.fpMul(z3.RNE(), a, b),
    Op.DIVIDE: lambda a, b: z3.fpDiv(z3.RNE(), a, b),
    Op.LESS: z3.fpLT,
    Op.LESS_EQUAL: z3.fpLEQ,
    Op.EQUAL: z3.fpEQ,
    Op.MINIMUM: lambda a, b: _choice(a, b, b < a),
    Op.MAXIMUM: lambda a, b: _choice(a, b, a < b),
}


def counterexample(unit, folder, choices=(None,), late=0):
    """Operands, with the second among `choices`, whose result is wrong; or None."""
    latency = unit.latency + late
    circuit = Unrolled(Alone(unit), latency, folder)
    a, b, result = circuit["a", 0], circuit["b", 0], circuit["result", latency]
    found = as_float(result) if result.size() == 32 else result == 1
    for word in choices:
        second = b if word is None else z3.BitVecVal(word, 32)
        due = MEANINGS[unit.op](as_float(a), as_float(second))
        if (model := circuit.counterexample(found == due, b == second)) is not None:
            return model
    return None


def at_every_depth(*cases, quick):
    """Each case at each depth. Those in `quick` are not slow at `Depth.DEEP`."""
    return [
        pytest.param(
            case,
            depth,
            id=f"{case}-{depth.name}",
            marks=() if case in quick and depth == Depth.DEEP else pytest.mark.slow,
        )
        for case in cases
        for depth in Depth
    ]


COMPARISONS = Op.LESS, Op.LESS_EQUAL, Op.EQUAL, Op.MINIMUM, Op.MAXIMUM


@pytest.mark.parametrize(
    ("op", "depth"), at_every_depth(Op.ADD, Op.SUBTRACT, *COMPARISONS, quick=[Op.ADD, *COMPARISONS])
)
def test_sums_and_comparisons(op, depth, tmp_path):
    assert counterexample(operator(op, depth), tmp_path) is None


# A scaler is made for its powers: no shifter, one that only rounds, one that only normalises, both.
POWERS = {
    "signs": [1, -1, 0],
    "half": [0.5],
    "double": [2],
    "coefficients": [2, 1, 0.5, 0],
    "small": [2.0**-126, -(2.0**-30)],
    "large": [2.0**127, -(2.0**24)],
    "wide": [2.0**-126, 1, 2.0**127],
}


@pytest.mark.parametrize("op", [Op.MULTIPLY, Op.DIVIDE])
@pytest.mark.parametrize(("powers", "depth"), at_every_depth(*POWERS, quick=["coefficients"]))
def test_scalers(op, powers, depth, tmp_path):
    choices = frozenset(to_word(power) for power in POWERS[powers] if power or op is Op.MULTIPLY)
    unit = operator(op, depth, (None, choices))
    assert isinstance(unit.circuit, Scale)
    assert counterexample(unit, tmp_path, choices) is None


@pytest.mark.parametrize("op", [Op.ADD, Op.LESS])
def test_a_proof_fails_one_clock_late(op, tmp_path):
    assert counterexample(operator(op, Depth.SHALLOW), tmp_path, late=1) is not None
