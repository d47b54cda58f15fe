"""The circuit of `tol` against its model, on keys that lie around each threshold."""

import numpy as np
import pytest
from amaranth.sim import Simulator

from spso.golden.convergence import Convergence as Model
from spso.hdl.detection.convergence import Convergence
from spso.spec.binary32 import to_word
from spso.spec.convergence import SLACK_BITS, resolution_bits
from tests.support.designs import builtin_design

OFFSET = 1 << 31  # from a feasible rank to its key


def ends(tol, bests, witnesses):
    """The iterations on which the circuit ends a run, up to the first."""
    circuit, found = Convergence(builtin_design("sphere", 1).machine), []

    async def bench(context):
        context.set(circuit.tol, to_word(tol))
        await context.tick()
        for iteration, (best, witness) in enumerate(zip(bests, witnesses, strict=True), 1):
            context.set(circuit.key, int(best) + OFFSET)
            context.set(circuit.witness, int(witness) + OFFSET)
            for publish in (0, 1):
                context.set(circuit.publish, publish)
                await context.tick()
            if context.get(circuit.met):
                found.append(iteration)
                break

    simulator = Simulator(circuit)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return found


@pytest.mark.parametrize("power", range(26))
def test_each_resolution(power):
    random, tol, count = np.random.default_rng(power), 0.7 * 2.0**-power, 400
    span = 1 << resolution_bits(tol)
    gains = random.choice([0, 1, span // 2, span], count, p=[0.6, 0.1, 0.15, 0.15])
    bests = random.integers(-(2**29), 2**30) - gains.cumsum()
    limit = min(span << SLACK_BITS, 1 << 23)
    witnesses = bests + random.choice([0, limit - 1, limit, -1], count, p=[0.2, 0.7, 0.08, 0.02])
    model, due = Model(tol, 1), []
    for index in range(count):
        model.update(bests[index : index + 1], witnesses[index : index + 1])
        due += [index + 1] * int(model.met[0])
    assert ends(tol, bests, witnesses) == [due[0]]


@pytest.mark.parametrize(
    ("tol", "best", "due"),
    [(1e-4, 5, [257]), (1e-4, OFFSET - 1, []), (0, 5, []), (-0.5, 5, []), (np.nan, 5, [])],
)
def test_a_long_rest_ends_only_a_valid_run_that_has_a_tol(tol, best, due):
    assert ends(tol, [best] * 300, [OFFSET - 1] * 300) == due
