"""A checker that cannot fail is worthless: faults are planted in each unit."""

from types import SimpleNamespace

import numpy as np
import pytest

import spso
from spso.golden.trace import show
from spso.hdl.detection import personal
from spso.hdl.detection.rank import RankedScore
from spso.hdl.perturbation.unit import PerturbationUnit
from spso.hdl.primitives.delay import delayed
from spso.hdl.swarm.particle_part import ParticlePart
from spso.sim.checker import Checker
from spso.sim.expectation import Due
from spso.sim.harness import Watch
from tests.support.designs import builtin_design

DESIGN = builtin_design("sphere", 2, method="sp1", particles=3, iterations=3)
SCHEDULE = DESIGN.choice.schedule(DESIGN.settings())
FIRST = next(SCHEDULE.rounds())


def mismatch(**options):
    with pytest.raises(spso.MismatchError) as caught:
        DESIGN.simulate(**options)
    return caught.value


def test_a_stuck_rounding_bit_in_the_swarm_unit(monkeypatch):
    def elaborate(self, platform, sound=ParticlePart.elaborate):
        m = sound(self, platform)
        m.d.comb += self.point.payload.x[0].eq(0)
        return m

    monkeypatch.setattr(ParticlePart, "elaborate", elaborate)
    odd = np.nextafter(np.float32(1), np.float32(2))
    error = mismatch(x0=[[1, 2], [3, 4], [5, odd]])
    lanes = SCHEDULE.plan.batching.lanes
    batch, lane = divmod(2, lanes)
    cycle = FIRST.launches[batch] + SCHEDULE.plan.part.point + (lanes + lane) * DESIGN.machine.beat
    assert str(error) == (
        f"mismatch at cycle {cycle}, swarm unit, x of iteration 1, swarm 0, particle 2, "
        "coordinate 1: expected 0x3f800001 (1.0000001), got 0x3f800000 (1.0)"
    )


def test_a_late_valid_in_the_perturbation_unit(monkeypatch):
    def label(self, m, score, labelled, sound=PerturbationUnit._label):
        late = SimpleNamespace(**vars(score) | {"valid": delayed(m, score.valid, 1, reset=True)})
        sound(self, m, late, labelled)

    monkeypatch.setattr(PerturbationUnit, "_label", label)
    error = mismatch()
    assert error.cycle == FIRST.launches[0] + SCHEDULE.score(0)
    assert "perturbation unit, f of iteration 1, swarm 0, particle 0" in str(error)
    assert str(error).endswith("got nothing")


def test_a_wrong_comparison_in_the_detection_unit(monkeypatch):
    def encode(m, *arguments, sound=personal.encode):
        """Compares only the exponents of scores."""
        score, blind = sound(m, *arguments), RankedScore.signal(DESIGN.machine)
        m.d.comb += [blind.eq(score), blind.key[:23].eq(0)]
        return blind

    monkeypatch.setattr(personal, "encode", encode)
    error = mismatch(x0=[[3, 2], [3, 1], [4, 4]])  # 13 and 10 have one exponent
    assert error.cycle == FIRST.outcome + SCHEDULE.plan.detection.group_best + 1
    assert "detection unit, g of iteration 1, swarm 0, particle 1, coordinate 1" in str(error)


WATCHES = [Watch("swarm", "x", 0, 0, 32), Watch("detection", "done", 0, 33, 0)]
ONE = f"{0x3F800000:032b}"


@pytest.mark.parametrize(
    ("bits", "due", "complaint"),
    [
        (f"0{ONE}1", True, None),
        (f"0{'X' * 32}0", False, None),
        (f"0{ONE[:-1]}X1", True, "got X or Z"),
        (f"0{ONE}Z", True, "got X or Z"),
        (f"0{ONE}X", False, "expected nothing, got X or Z"),
        (f"0{ONE}1", False, f"expected nothing, got {show(0x3F800000)}"),
        (f"1{ONE}1", True, "done of part 0: expected nothing, got a valid flag"),
    ],
)
def test_idle_cycles_and_unknown_bits(bits, due, complaint):
    dues = [Due("x", 0, 0x3F800000, 1, 0, 0, 0)] * due
    found = Checker(WATCHES, DESIGN.search).check(9, bits, dues)
    assert [complaint in str(each) for each in found] == [True] * bool(complaint)
