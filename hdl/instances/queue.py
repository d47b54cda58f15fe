# amaranth: UnusedElaboratable=no
"""Keeps several engines at work on a stream of instances.

intake --> data buffer --> dispatcher --> engines --> collector --> slots --> results, in order
"""

from collections.abc import Mapping
from typing import Any

from amaranth import Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.instances.collector import Collector, Finding
from spso.hdl.instances.dispatcher import Dispatcher
from spso.hdl.instances.intake import packet_stream
from spso.hdl.instances.ring import Ring
from spso.hdl.instances.stream_ports import Packer, Unpacker
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import forward_writes
from spso.hdl.primitives.ports import QueuePort, WritePort, queue_port, write_port
from spso.hdl.primitives.ram import Ram, ram_size
from spso.hdl.primitives.size import Size
from spso.spec.machine import Machine
from spso.spec.packets import QueueShape
from spso.spec.registers import RegisterMap

# Logic that hardly depends on the problem, as measured after synthesis for an ECP5.
_SHARED, _EACH_ENGINE = Size(luts=330, ffs=260), Size(luts=90, ffs=330)


class Queue(wiring.Component):
    """Each list has an entry, and each mask a bit, for every engine.

    `starts` pulses with `load`, and the buffer's copy then goes to the engine that is `chosen`.
    An engine begins warm only if its swarm is `kept`: if its last run was of the same track.
    """

    host: QueuePort
    packets: stream.Interface
    results: stream.Interface
    write: WritePort
    load: Signal
    loading: Signal  # The buffer is in use, or an engine has a run that is not the queue's.
    single_start: Signal  # Such a run begins on engine 0.
    stop: Signal
    starts: Signal
    chosen: Signal
    kept: Signal
    findings: list[Finding]
    coordinate: Signal

    def __init__(self, registers: RegisterMap, lengths: Mapping[str, Value]) -> None:
        self._registers, machine = registers, registers.machine
        self._intake = Ring(registers) if registers.hosted else Unpacker(registers, lengths)
        self._collector = Collector(registers)
        engines = machine.instances
        members = {
            "host": In(queue_port(registers)),
            "write": Out(write_port(registers["data"].words)),
            "load": Out(1),
            "loading": In(1),
            "single_start": In(1),
            "stop": In(1),
            "starts": Out(engines),
            "chosen": Out(engines),
            "kept": Out(engines),
            "findings": In(Finding.layout(machine)).array(engines),
            "coordinate": Out(len(self._collector.coordinate)),
        }
        ports = {"packets": In(packet_stream()), "results": Out(packet_stream())}
        super().__init__(members if registers.hosted else members | ports)

    @staticmethod
    def size(machine: Machine) -> Size:
        """With a host's ring. Stream ports are about as large."""
        shape = QueueShape.of(machine, hosted=True)
        rams = (
            ram_size(32, n, depth=machine.depth) for n in (shape.ring_words, shape.all_result_words)
        )
        return sum(rams, _SHARED + _EACH_ENGINE * machine.instances)

    def elaborate(self, platform: Any) -> Module:
        top, m, registers, host = Module(), Module(), self._registers, self.host
        # A host that stops a stream wants no more of it. On ports, every packet gets its answer.
        top.submodules.flow = ResetInserter(self.stop & registers.hosted)(m)
        machine, shape = registers.machine, registers.queue
        m.submodules.intake = intake = self._intake
        m.submodules.dispatcher = dispatcher = Dispatcher(machine.instances, shape.slots)
        m.submodules.collector = collector = self._collector
        slots = Ram(m, "slots", 32, shape.all_result_words, machine.depth)
        slots.write(collector.write.en, collector.write.addr, collector.write.data)
        forward_writes(m, intake.write, self.write, 0)
        for engine, finding in enumerate(self.findings):
            m.d.comb += collector.findings[engine].eq(finding)
            m.d.comb += collector.tickets[engine].eq(dispatcher.tickets[engine])
        m.d.comb += [
            intake.blocked.eq(self.loading | ~host.open),
            intake.taken.eq(dispatcher.taken),
            dispatcher.offered.eq(intake.whole),
            dispatcher.flaws.eq(intake.flaws),
            dispatcher.tracks.eq(host.tracks),
            dispatcher.rewind.eq(host.rewind | self.single_start),
            dispatcher.released.eq(collector.released),
            collector.occupied.eq(dispatcher.occupied),
            self.coordinate.eq(collector.coordinate),
            self.load.eq(dispatcher.taken & (intake.flaws == 0)),
            self.starts.eq(Mux(self.load, dispatcher.chosen, 0)),
            host.finished.eq(dispatcher.finished),
        ]
        m.d.sync += host.busy.eq(intake.busy | dispatcher.busy)
        with top.If(self.single_start):
            top.d.sync += [self.chosen.eq(1), self.kept.eq(1)]
        with top.Elif(self.load):
            top.d.sync += self.chosen.eq(self.starts)
            top.d.sync += self.kept.eq(Mux(host.tracks == 0, 0, self.kept | self.starts))

        if isinstance(intake, Ring):
            forward_writes(m, host.ring, intake.words, 0)
            m.d.comb += [
                intake.queued.eq(host.queued),
                host.consumed.eq(intake.consumed),
                dispatcher.delivered.eq(dispatcher.finished),  # The host keeps that count itself.
                host.results.data.eq(slots.read(host.results.addr)),
            ]
            top.d.comb += host.results.valid.eq(delayed(top, host.results.en, slots.latency))
        else:
            m.submodules.packer = packer = Packer(registers)
            wiring.connect(m, wiring.flipped(self.packets), intake.packets)
            wiring.connect(m, packer.packets, wiring.flipped(self.results))
            m.d.comb += [
                packer.finished.eq(dispatcher.finished),
                packer.word.eq(slots.read(packer.address)),
                dispatcher.delivered.eq(packer.sent),
            ]
        return top
