"""Copies each result out of its engine, into the slot that puts it in order."""

from functools import reduce
from operator import or_
from typing import Annotated, Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.instances.dispatcher import ticket_layout
from spso.hdl.primitives.channels import Flag, Word
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import lowest, registered, select, times
from spso.hdl.primitives.payload import Payload
from spso.hdl.primitives.ports import RESULT_WORDS, WritePort, write_port
from spso.hdl.primitives.ram import read_latency
from spso.spec.operations import CANONICAL_NAN
from spso.spec.packets import FLAG_BITS, ITERATION_BITS
from spso.spec.registers import RegisterMap


class Finding(Payload):
    """What an engine shows of its run. `best` follows the collector's `coordinate`."""

    done: Flag
    ending: Annotated[Signal, FLAG_BITS]
    iteration: Word
    probes: Annotated[Signal, lambda machine: 64 * machine.search.traits.probes.by_coin]
    best: Word


class Collector(wiring.Component):
    """Serves one engine at a time. `coordinate` has a register's time to reach it."""

    occupied: Signal
    tickets: list[data.View]
    findings: list[Finding]
    coordinate: Signal
    write: WritePort
    released: Signal

    def __init__(self, registers: RegisterMap) -> None:
        self._machine, self._shape = machine, shape = registers.machine, registers.queue
        super().__init__(
            {
                "occupied": In(machine.instances),
                "tickets": In(ticket_layout(shape.slots)).array(machine.instances),
                "findings": In(Finding.layout(machine)).array(machine.instances),
                "coordinate": Out(range(machine.search.variables + RESULT_WORDS)),
                "write": Out(write_port(shape.all_result_words)),
                "released": Out(machine.instances),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, shape, write = Module(), self._shape, self.write
        over = Cat(f.done | t.flaws.any() for f, t in zip(self.findings, self.tickets, strict=True))
        waiting = registered(m, self.occupied & ~self.released & over)
        chosen, place = Signal.like(self.occupied), Signal(range(shape.result_words))

        def of_chosen(values: list[Value]) -> Value:
            masked = (Mux(*pair, 0) for pair in zip(chosen, values, strict=True))
            return registered(m, reduce(or_, masked))

        fetch = 1 + read_latency(self._machine.depth)
        arriving = delayed(m, place, fetch)
        words = [self._word(m, engine, arriving) for engine in range(len(chosen))]
        slot = of_chosen([ticket.slot for ticket in self.tickets])
        m.d.comb += [self.coordinate.eq(place - shape.head_words), write.data.eq(of_chosen(words))]

        with m.FSM() as fsm:
            with m.State("idle"):
                m.d.sync += [chosen.eq(lowest(waiting)), place.eq(0)]
                with m.If(waiting.any()):
                    m.next = "read"
            with m.State("read"):
                m.d.sync += place.eq(place + 1)
                with m.If(place == shape.result_words - 1):
                    m.next = "drain"
            writes = delayed(m, fsm.ongoing("read"), fetch + 1, reset=True)
            with m.State("drain"), m.If(write.en & ~writes):
                m.next = "release"
            with m.State("release"):
                m.d.comb += self.released.eq(chosen)
                m.next = "idle"
        m.d.sync += write.en.eq(writes)
        m.d.sync += write.addr.eq(Mux(write.en, write.addr + 1, times(slot, shape.result_words)))
        return m

    def _word(self, m: Module, engine: int, place: Value) -> Value:
        """One engine's word of the result. Without a whole iteration, all its floats are NaN."""
        finding, flaws = self.findings[engine], self.tickets[engine].flaws
        is_empty = registered(m, flaws.any() | (finding.iteration == 0))
        counts = Cat(finding.iteration[:ITERATION_BITS], finding.ending, finding.probes)
        head = Mux(is_empty, flaws.shift_left(ITERATION_BITS), counts)
        words = [head.word_select(i, 32) for i in range(self._shape.head_words)]
        best = Mux(is_empty, CANONICAL_NAN, finding.best)
        return registered(m, Mux(place < len(words), select(place, words), best))
