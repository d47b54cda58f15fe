import numpy as np
import pytest

from spso.boards.framing import Request
from spso.boards.host import Host
from spso.boards.transport import Write
from spso.spec.machine import Depth, Machine, Search
from spso.spec.methods import Method
from spso.spec.registers import RegisterMap


class PausedCore:
    """Shows a different word at each place of each particle's `trace`."""

    def __init__(self, registers):
        self.registers, self.words_read = registers, 0

    def window(self, select):
        return 1 + np.arange(self.registers["trace"].words) + (select << 12)

    def exchange(self, accesses, claim=False):
        Request(accesses)  # which asserts that they fit the link's frames
        if claim:
            return [self.registers.identity]
        words = []
        for access in accesses:
            if isinstance(access, Write):
                window = self.window(*access.words)
            else:
                words += window[access.address - self.registers["trace"].address :][
                    : access.length
                ].tolist()
        self.words_read += len(words)
        return words


@pytest.mark.parametrize("variables", [1, 2, 3, 5, 10, 31, 33, 64, 65, 100, 512])
@pytest.mark.parametrize(("swarms", "particles"), [(1, 40), (40, 1), (3, 7)])
def test_a_traced_iteration_reads_each_value_once(variables, swarms, particles):
    search = Search(None, variables, False, Method("pso"), particles, swarms)
    machine = Machine(search, 2, "external", Depth.DEEP)
    core = PausedCore(registers := RegisterMap(machine, hosted=True))
    frame = Host(core, machine).frame()

    whole = registers.frame(core.window(select) for select in registers.trace_selects())
    for found, due in zip(frame, whole, strict=True):
        assert found.tobytes() == due.tobytes()
    assert core.words_read == sum(field.size for field in whole)
