"""The registers of a core: what each address of the register map does."""

from typing import Any

from amaranth import C, Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.buses.decoder import Decoder
from spso.hdl.buses.mailbox import Mailbox
from spso.hdl.buses.word import WordBus, word_bus
from spso.hdl.primitives.logic import at_most, registered
from spso.hdl.primitives.ports import (
    ControlPort,
    OutsidePort,
    QueuePort,
    ResultsPort,
    SettingsPort,
    WritePort,
    control_port,
    outside_objective,
    queue_port,
    results_port,
    settings_port,
)
from spso.hdl.primitives.size import Size
from spso.spec.integers import index_width
from spso.spec.packets import CONSUMED_AT, COUNT_BITS, FINISHED_AT
from spso.spec.registers import Command, RegisterMap, Status
from spso.spec.settings import Settings


class RegisterFile(wiring.Component):
    """Drives an engine's ports from the word bus. `start` reaches the engine on the same clock."""

    bus: WordBus
    start: Signal
    interrupt: Signal
    data_in_use: Signal  # A write to `data` has to wait.
    settings: SettingsPort
    control: ControlPort
    results: ResultsPort
    outside: OutsidePort
    queue: QueuePort

    def __init__(self, registers: RegisterMap, defaults: Settings) -> None:
        self._registers, self._defaults = registers, defaults
        members = {
            "bus": In(word_bus(registers.address_width)),
            "start": In(1),
            "interrupt": Out(1),
            "data_in_use": In(1),
            "settings": Out(settings_port(registers.machine)),
            "control": Out(control_port()),
            "results": Out(results_port(registers.machine)),
        }
        if registers.host_answers:
            members["outside"] = In(outside_objective())
        if registers.machine.has_queue:
            members["queue"] = Out(queue_port(registers))
        super().__init__(members)

    @property
    def size(self) -> Size:
        registers = self._registers
        readable = 0 if registers.hosted else 4
        readable += sum(name in registers for name in ("trace", "probes", "point"))
        size = Size(luts=130 + 28 * readable, ffs=170)
        return size + Mailbox.size(registers.machine) if registers.host_answers else size

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        decoder = Decoder(m, self.bus, self._registers)
        decoder.shows("identity", C(self._registers.identity, 32))
        self._add_settings(m, decoder)
        self._add_tables(m, decoder)
        flags = self._add_commands(m, decoder) | self._add_results(m, decoder)
        if "trace" in self._registers:
            self._add_trace(m, decoder)
        if self._registers.host_answers:
            flags |= self._add_mailbox(m, decoder)
        if self._registers.has_stream_ports:
            self._add_intake(m, decoder)
        if self._registers.has_ring:
            self._add_ring(m, decoder)
        decoder.shows("status", Cat(flags.get(flag, C(0)) for flag in Status))
        decoder.finish(locked=self.control.busy | self.control.start)
        return m

    def _add_settings(self, m: Module, decoder: Decoder) -> None:
        machine, search = self._registers.machine, self._registers.machine.search
        for name, init in self._registers.scalars(self._defaults).items():
            counts_tracks = name == "warm" and machine.has_queue
            port = self.queue.tracks if counts_tracks else getattr(self.settings, name)
            m.d.comb += port.eq(decoder.stored(name, len(port), init))
        decoder.refuses("start_count", ~at_most(self.bus.w_data, search.swarms * search.particles))
        if machine.warm and machine.has_queue:
            m.d.comb += self.settings.warm.eq(self.queue.tracks.any())
            m.d.sync += self.queue.rewind.eq(decoder.written("warm"))
        if machine.warm:
            decoder.refuses("warm", ~at_most(self.bus.w_data, machine.instances))
            decoder.refuses("shift", ~at_most(self.bus.w_data, search.variables - 1))

    def _add_tables(self, m: Module, decoder: Decoder) -> None:
        registers, word = self._registers, self.bus.w_data

        def connect(port: WritePort, name: str, chosen: Any = 1) -> None:
            m.d.comb += [
                port.en.eq(Mux(decoder.written(name), chosen, 0)),
                port.addr.eq(decoder.index(name)),
                port.data.eq(word),
            ]

        connect(self.settings.lower, "lower")
        connect(self.settings.upper, "upper")
        start_part = decoder.index("starts")[index_width(registers.part_stride) :]
        parts = range(len(self.settings.starts.en))
        connect(self.settings.starts, "starts", Cat(start_part == part for part in parts))
        if "data" in registers:
            connect(self.settings.data, "data")
        if registers.machine.buffers_data:
            decoder.postpones("data", self.data_in_use)
        for length in registers.lengths.values():
            outside = at_most(word, length.least - 1) | ~at_most(word, length.most)
            decoder.refuses("data", (decoder.index("data") == length.offset) & outside)

    def _add_commands(self, m: Module, decoder: Decoder) -> dict[Status, Value]:
        control, word = self.control, self.bus.w_data
        given = {flag: decoder.written("command") & word[i] for i, flag in enumerate(Command)}
        if self._registers.hosted and self._registers.machine.warm:
            # A link may carry out a request twice, and only a cold start can be repeated.
            last = registered(m, given[Command.ODD], en=given[Command.START])
            given[Command.START] &= ~self.settings.warm | (given[Command.ODD] != last)
        start, stepping, acknowledged = Signal(), Signal(), Signal()
        m.d.sync += [
            start.eq(given[Command.START]),
            control.stop.eq(given[Command.STOP] & ~given[Command.START]),
            acknowledged.eq(control.done & (acknowledged | given[Command.ACKNOWLEDGE])),
        ]
        with m.If(given[Command.START]):
            m.d.sync += stepping.eq(given[Command.STEPPING])
        with m.Elif(self.start):
            m.d.sync += stepping.eq(0)
        m.d.comb += [
            control.start.eq(start | self.start),
            control.stepping.eq(stepping & ~self.start),
            self.interrupt.eq(control.done & ~acknowledged),
        ]

        # The parity of the iterations allowed so far tells a new step from a repeated write.
        odd = Signal()
        is_new = word[0] != odd
        decoder.refuses("step", is_new & ~control.paused)
        m.d.sync += [
            control.resume.eq(decoder.written("step") & is_new),
            odd.eq(control.start | odd ^ control.resume),
        ]
        return {
            Status.BUSY: control.busy,
            Status.PAUSED: control.paused,
            Status.INTERRUPT: self.interrupt,
        }

    def _add_intake(self, m: Module, decoder: Decoder) -> None:
        """While packets may come, they alone write the data and start the first engine."""
        queue, is_open = self.queue, Signal(init=1)
        with m.If(decoder.written("intake")):
            m.d.sync += is_open.eq(self.bus.w_data[0])
        m.d.comb += queue.open.eq(is_open)
        decoder.shows("intake", is_open)
        decoder.refuses("data", is_open | queue.busy)
        decoder.refuses("command", (self.bus.w_data & Command.START).any() & (is_open | queue.busy))
        with m.If(is_open | queue.busy):
            m.d.comb += self.control.start.eq(0)

    def _add_ring(self, m: Module, decoder: Decoder) -> None:
        queue, word = self.queue, self.bus.w_data
        with m.If(self.control.stop):
            m.d.sync += queue.queued.eq(0)
        with m.Elif(decoder.written("queued")):
            m.d.sync += queue.queued.eq(word)
        m.d.comb += [
            queue.open.eq(1),
            queue.ring.en.eq(decoder.written("ring")),
            queue.ring.addr.eq(decoder.index("ring")),
            queue.ring.data.eq(word),
        ]
        ahead = queue.finished - decoder.stored("awaited", COUNT_BITS)
        done = Mux(registered(m, ahead[COUNT_BITS - 1]), 0, Status.DONE)
        counts = queue.consumed.shift_left(CONSUMED_AT) | queue.finished.shift_left(FINISHED_AT)
        decoder.shows("progress", done | counts)
        decoder.reads_through("results", queue.results)

    def _add_results(self, m: Module, decoder: Decoder) -> dict[Status, Value]:
        results, control = self.results, self.control
        with m.If(control.start):
            m.d.sync += results.hold.eq(0)
        with m.Elif(decoder.written("hold")):
            m.d.sync += results.hold.eq(self.bus.w_data[0])
        live = Cat(control.done, control.reached, control.converged)
        held = Signal(len(live), reset_less=True)
        done, reached, converged = ending = Mux(results.hold, held, live)
        m.d.sync += held.eq(ending)

        decoder.shows("iteration", results.iteration)
        if "probes" in self._registers:
            probes = results.coin_probes
            decoder.shows("probes", Mux(decoder.index("probes"), probes[32:], probes[:32]))
        decoder.reads_through("best", results.best)
        return {Status.DONE: done, Status.REACHED: reached, Status.CONVERGED: converged}

    def _add_trace(self, m: Module, decoder: Decoder) -> None:
        machine, trace, word = self._registers.machine, self.results.trace, self.bus.w_data
        particle = Cat(trace.addr.local, trace.addr.round, trace.addr.part)
        m.d.comb += particle.eq(decoder.stored("trace_select", len(particle)))
        round_at = len(trace.addr.local)
        part_at = round_at + len(trace.addr.round)
        exists = (
            at_most(word[:round_at], machine.slots_per_round - 1)
            & at_most(word[round_at:part_at], machine.rounds - 1)
            & at_most(word[part_at:], machine.built_parts - 1)
        )
        decoder.refuses("trace_select", ~exists)
        decoder.reads_through("trace", trace)

    def _add_mailbox(self, m: Module, decoder: Decoder) -> dict[Status, Value]:
        m.submodules.mailbox = mailbox = Mailbox(self._registers.machine)
        wiring.connect(m, wiring.flipped(self.outside), mailbox.outside)
        m.d.comb += [
            mailbox.restart.eq(self.control.start),
            mailbox.coordinate.eq(decoder.index("point")),
            mailbox.answer.en.eq(decoder.written("answer")),
            mailbox.answer.addr.eq(decoder.index("answer")),
            mailbox.answer.data.eq(self.bus.w_data),
        ]
        decoder.shows("point", mailbox.x)
        return {Status.ASKING: mailbox.asking & self.control.busy, Status.TURN: mailbox.turn}
