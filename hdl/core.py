"""The whole optimizer, as a component for any Amaranth design."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.register_file import RegisterFile
from spso.hdl.buses.word import WordBus, word_bus
from spso.hdl.engine import Engine
from spso.hdl.instances.buffer import DataBuffer
from spso.hdl.instances.intake import packet_stream
from spso.hdl.instances.queue import Queue
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import forward_writes, registered
from spso.hdl.primitives.ports import OutsidePort, outside_objective
from spso.hdl.primitives.size import Size
from spso.spec.machine import Machine
from spso.spec.packets import Ending
from spso.spec.registers import RegisterMap
from spso.spec.settings import Settings


def size_with_engines(machine: Machine, engine: Size) -> Size:
    """Of a core whose engines have this size each, less its registers."""
    size, graph = engine * machine.instances, machine.search.graph
    if graph and machine.buffers_data:
        size += DataBuffer.size(graph, machine.depth)
    return size + Queue.size(machine) if machine.has_queue else size


class Core(wiring.Component):
    """Engines behind the `registers` of their machine.

    Settings power up as `defaults`, keep their values through a reset, and cannot be written while
    `busy`; buffered data can. A pulse on `start` begins a run on the first engine, busy or not.
    `done` is high from its end to the next start, and `interrupt` from its end until it is
    acknowledged.

    Unless the core is `hosted`, an objective outside it is on the streams of `outside`, and a queue
    takes instances on `packets` and gives their `results`. It ignores `start` while it is open.
    """

    bus: WordBus
    start: Signal
    busy: Signal
    done: Signal
    interrupt: Signal
    outside: OutsidePort
    packets: stream.Interface
    results: stream.Interface

    def __init__(self, machine: Machine, defaults: Settings, *, hosted: bool = False) -> None:
        self.registers = RegisterMap(machine, hosted)
        self.engines = [Engine(machine, defaults) for _ in range(machine.instances)]
        self.engine = self.engines[0]
        self._register_file = RegisterFile(self.registers, defaults)
        self._buffer = DataBuffer(machine, defaults) if machine.buffers_data else None
        members = {
            "bus": In(word_bus(self.registers.address_width)),
            "start": In(1),
            "busy": Out(1),
            "done": Out(1),
            "interrupt": Out(1),
        }
        if machine.search.graph is None and not hosted:
            members["outside"] = Out(outside_objective())
        if self.registers.has_stream_ports:
            members |= {"packets": In(packet_stream()), "results": Out(packet_stream())}
        super().__init__(members)

    @property
    def size(self) -> Size:
        plan = self.engine.plan
        return size_with_engines(plan.machine, plan.size) + self._register_file.size

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.engine = engine = self.engine
        m.submodules.registers = file = self._register_file
        wiring.connect(m, wiring.flipped(self.bus), file.bus)
        wiring.connect(m, file.settings, engine.settings)
        wiring.connect(m, file.control, engine.control)
        wiring.connect(m, file.results, engine.results)
        if self.registers.host_answers:
            wiring.connect(m, engine.outside, file.outside)
        elif "outside" in self.signature.members:
            wiring.connect(m, engine.outside, wiring.flipped(self.outside))
        m.d.comb += [
            file.start.eq(self.start),
            self.busy.eq(file.control.busy),
            self.done.eq(file.control.done),
            self.interrupt.eq(file.interrupt),
        ]
        # Each of these cuts into the connections that were made before it.
        if self._buffer:
            self._add_buffer(m, self._buffer)
            if self.registers.machine.has_queue:
                self._add_queue(m, self._buffer)
        return m

    def _add_buffer(self, m: Module, buffer: DataBuffer) -> None:
        file, engine = self._register_file, self.engine
        m.submodules.buffer = buffer
        forward_writes(m, file.settings.data, buffer.written, 0)
        forward_writes(m, buffer.copy, engine.settings.data, 0)
        m.d.comb += [
            buffer.start.eq(file.control.start),
            buffer.stop.eq(file.control.stop),
            file.data_in_use.eq(buffer.reading),
            engine.control.loading.eq(registered(m, buffer.loading)),
        ]

    def _add_queue(self, m: Module, buffer: DataBuffer) -> None:
        file, first = self._register_file, self.engine
        m.submodules.queue = queue = Queue(self.registers, buffer.lengths)
        wiring.connect(m, file.queue, queue.host)
        if self.registers.has_stream_ports:
            wiring.connect(m, wiring.flipped(self.packets), queue.packets)
            wiring.connect(m, queue.results, wiring.flipped(self.results))
        with m.If(queue.write.en):
            forward_writes(m, queue.write, buffer.written, 0)

        # A stop reaches the engines after any start that the queue makes on the same clock.
        stop = delayed(m, file.control.stop, 1, reset=True)
        for index, engine in enumerate(self.engines):
            if index:
                m.submodules[f"engine{index}"] = engine
            self._join_engine(m, index, queue, buffer)
            m.d.comb += engine.control.stop.eq(stop)

        is_single = Signal()  # The first engine's last run is the registers', not the queue's.
        m.d.sync += is_single.eq(file.control.start | (is_single & ~queue.load))
        m.d.comb += [
            buffer.start.eq(file.control.start | queue.load),
            buffer.stop.eq(stop),
            queue.loading.eq(buffer.reading | buffer.loading | (is_single & first.control.busy)),
            queue.single_start.eq(file.control.start),
            queue.stop.eq(file.control.stop),
            first.control.start.eq(file.control.start | queue.starts[0]),
            first.control.stepping.eq(file.control.stepping & is_single),
            first.results.hold.eq(file.results.hold & is_single),
            file.control.busy.eq(first.control.busy | queue.host.busy),
            file.control.done.eq(first.control.done & is_single),
        ]
        with m.If(is_single):
            m.d.comb += first.results.best.addr.eq(file.results.best.addr)

    def _join_engine(self, m: Module, index: int, queue: Queue, buffer: DataBuffer) -> None:
        """The engines lie all over the chip, so each has its own registers for its inputs."""
        engine, settings = self.engines[index], self._register_file.settings
        chosen, finding = queue.chosen[index], queue.findings[index]
        sent = {path: value for path, _, value in settings.signature.flatten(settings)}
        sent |= {
            ("warm",): settings.warm & queue.kept[index],
            ("data", "en"): buffer.copy.en & chosen,
            ("data", "addr"): buffer.copy.addr,
            ("data", "data"): buffer.copy.data,
        }
        for path, _, port in engine.settings.signature.flatten(engine.settings):
            m.d.comb += port.eq(registered(m, sent[path], keep=True))
        m.d.comb += [
            engine.control.start.eq(queue.starts[index]),
            engine.control.loading.eq(registered(m, buffer.loading & chosen)),
            engine.results.best.addr.eq(registered(m, queue.coordinate, keep=True)),
            finding.done.eq(engine.control.done),
            finding.ending.eq(
                Mux(engine.control.reached, Ending.REACHED, 0)
                | Mux(engine.control.converged, Ending.CONVERGED, 0)
            ),
            finding.iteration.eq(engine.results.iteration),
            finding.probes.eq(engine.results.coin_probes),
            finding.best.eq(engine.results.best.data),
        ]
