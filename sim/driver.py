"""How a cocotb bench resets a core and reaches its registers."""

from collections.abc import Mapping
from typing import Any

from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

from spso.spec.registers import RegisterMap


class Driver:
    """It acts, and a bench samples, in the `middle` of each cycle."""

    def __init__(self, dut: Any, registers: RegisterMap) -> None:
        self._dut, self.registers = dut, registers
        self.middle = FallingEdge(dut.clk)
        self._written: dict[int, int] = {}

    async def power_up(self) -> None:
        dut = self._dut
        ports = ["start", "bus__en", "bus__write", "bus__addr", "bus__w_data"]
        if self.registers.has_stream_ports:
            ports += ["packets__valid", "packets__payload", "results__ready"]
        for port in ports:
            dut[f"core__{port}"].value = 0
        dut.rst.value = 1
        Clock(dut.clk, 10, "ns", impl="gpi").start(start_high=False)
        for _ in range(3):
            await self.middle
        dut.rst.value = 0
        if self.registers.has_stream_ports:
            await self.set_intake(False)

    async def set_intake(self, is_open: bool) -> None:
        await self.access(self.registers["intake"].address, int(is_open))

    async def write(self, words: Mapping[int, int]) -> None:
        """Only those that have changed."""
        for address, word in words.items():
            if self._written.get(address) != word:
                self._written[address] = await self.access(address, word)

    async def access(self, address: int, word: int | None = None) -> int:
        dut = self._dut
        dut.core__bus__addr.value, dut.core__bus__w_data.value = address, word or 0
        dut.core__bus__write.value, dut.core__bus__en.value = word is not None, 1
        for _ in range(100 + (2 << self.registers.address_width)):  # A write may wait for a copy.
            await self.middle
            dut.core__bus__en.value = 0
            if dut.core__bus__ack.value:
                break
        assert dut.core__bus__ack.value and not dut.core__bus__error.value, f"address {address}"
        await self.middle
        return int(dut.core__bus__r_data.value) if word is None else word
