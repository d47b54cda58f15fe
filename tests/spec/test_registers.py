import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import spso
from spso.spec.machine import Depth, Machine
from spso.spec.registers import RegisterMap, Status, bursts
from tests.support import cores


def machine(design, parts=1):
    return Machine(design.search, parts, "compact", Depth.DEEP)


@pytest.mark.parametrize("variables", [1, 2, 14, 15, 100])
@pytest.mark.parametrize("method", ["pso", "sp3"])
def test_registers_are_aligned_and_apart(variables, method):
    problem = spso.Problem(None, [(0, 1)] * variables)
    design = spso.Design(problem, method=method, particles=5, swarms=2)
    registers = RegisterMap(machine(design, parts=3), hosted=True)
    entries = registers.registers.values()
    used = [entry.address + i for entry in entries for i in range(entry.words)]
    assert len(set(used)) == len(used) and max(used) < 2**registers.address_width
    assert all(entry.address % 2**entry.index_width == 0 for entry in entries)
    assert set(registers.result) <= set(used)
    address, words = registers.writes(design.settings())[-1]
    assert address + len(words) == registers["command"].address


def test_identity_follows_structure_alone():
    design = cores.line_fit()
    base = machine(design)
    other_data = spso.Problem(
        cores.misfit, [(0, 1)] * 2, data={"t": [3, 2, 5], "y": [0, 1, 9], "offset": 2.5}
    )
    same = [
        replace(base, depth=Depth.SHALLOW, fold=8, evaluator="pipeline"),
        machine(design.replace(problem=other_data, seed=3)),
    ]
    different = [
        machine(design, parts=3),
        machine(design.replace(particles=4)),
        machine(design.replace(swarms=2)),
        machine(design.replace(method="sp3:a=0.5")),
        machine(design.replace(problem=spso.Problem(lambda x: x[0] + x[1], [(0, 1)] * 2))),
        machine(design.replace(problem=spso.Problem(lambda x: x[0] - x[1], [(0, 1)] * 2))),
        replace(base, traceable=False),
    ]
    assert {RegisterMap(each).identity for each in same} == {RegisterMap(base).identity}
    assert len({RegisterMap(each).identity for each in [base, *different]}) == len(different) + 1


def test_identity_is_the_same_in_another_process():
    script = (
        "from tests.spec.test_registers import *;"
        "print(RegisterMap(machine(cores.line_fit())).identity)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script])
    assert int(printed) == RegisterMap(machine(cores.line_fit())).identity


def test_a_result_counts_its_probes_in_48_bits():
    registers = RegisterMap(machine(cores.line_fit()))
    floats = np.array([1, 2, 3, 0], np.float32).view(np.uint32).tolist()
    best = registers.best([Status.DONE, 2**32 - 1, 5, 1, *floats])
    assert best.evaluations == 3 * (2**32 - 1) + 2**32 + 5
    assert (best.x.tolist(), best.value, best.done, best.reached) == ([1, 2], 3, True, False)


def test_bursts_join_neighbours():
    assert bursts({7: 70, 1: 10, 2: 20}) == [(1, [10, 20]), (7, [70])]
