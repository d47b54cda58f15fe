from amaranth import Const, Module
from amaranth.sim import Simulator

from spso.hdl.primitives.logic import times


def test_a_product_in_adders_equals_the_product():
    async def bench(context):
        for factor in [*range(70), 255, 683, 4095]:
            for value in (0, 1, 77, 255):
                assert context.get(times(Const(value, 8), factor)) == value * factor

    simulator = Simulator(Module())
    simulator.add_testbench(bench)
    simulator.run()
