"""A particle part: moves one coordinate per beat, for any number of particles held in RAM."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from spso.hdl.dataflow.datapath import Datapath
from spso.hdl.methods.interface import MethodLogic
from spso.hdl.primitives import channels
from spso.hdl.primitives.channels import Channel, channel
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.dry_run import TimedComponent
from spso.hdl.primitives.logic import select
from spso.hdl.primitives.ports import TRACE_FIELDS, WritePort, write_port
from spso.hdl.primitives.ram import Ram, spare_stage
from spso.hdl.primitives.timeline import Timed, Timeline
from spso.hdl.swarm.beat import PartBeat
from spso.hdl.swarm.control import Control, Readers, Source
from spso.hdl.swarm.factors import FactorTable
from spso.hdl.swarm.generator import Generators
from spso.hdl.swarm.peers import OFFER, NewDistances, PeerReader, distances_channel, peer_names
from spso.hdl.swarm.positions import Positions
from spso.spec.binary32 import to_words
from spso.spec.settings import Settings
from spso.support.errors import Error


class PartTiming(NamedTuple):
    """The cycles of a beat's way through a part, counted from its launch."""

    sent: int  # the sequencer puts it out
    beat: int  # the part begins to read its RAMs
    start: int  # of the move: the first on which all its inputs can be there when they are due
    ready: Mapping[str, int]  # each output of the move
    point: int  # the new coordinate leaves
    probe_counted: int
    peek: int  # from pointing the sequencer at a coordinate until `peeked` shows it
    readback: int  # from `readback` to `readback_word`
    generator_loop: int  # the least time between two coordinates of one particle


class ParticlePart(TimedComponent[PartTiming]):
    """Holds its particles and everything that their moves read, and hands on each new point.

    Its beat comes `sent` clocks after the launch, and its move begins at `start`. A dry run needs
    no `start` and no `defaults`, and finds the earliest start.
    """

    beat: Channel[channels.Beat]
    seed: Signal
    start_count: Signal
    warmth: channels.Warmth
    lower: WritePort
    upper: WritePort
    starts: WritePort
    point: Channel[channels.Point]
    v: Channel[Signal]  # this and the next only show the bench what a move has computed
    gradient_step: Channel[Signal]
    scores: Channel[channels.Score]
    marks: Channel[channels.NewMark]
    swarm_state: Channel[channels.NewState]
    group_best: Channel[channels.NewBest]
    readback: channels.Readback
    readback_word: Signal
    swarm_word: Channel[channels.SwarmWord]
    distances: Channel[NewDistances]
    offered: data.View  # see `PeerReader`
    offers: data.View
    probe_counted: Signal  # pulses once for each probe
    peek_field: Signal
    peeked: Signal

    def __init__(
        self,
        logic: MethodLogic,
        index: int,
        sent: int,
        start: int = 0,
        defaults: Settings | None = None,
    ) -> None:
        self._logic, self._index, self._defaults = logic, index, defaults
        self._sent, self._start = sent, start
        self._machine = machine = logic.machine
        search = machine.search
        self._words = search.variables * machine.slots
        self.move = Datapath(logic.graph, machine.depth, machine.beat)
        peers = data.ArrayLayout(OFFER, len(peer_names(machine)))
        super().__init__(
            {
                "beat": In(channel(channels.Beat, machine)),
                "seed": In(32),
                "start_count": In(range(search.swarms * search.particles + 1)),
                "warmth": In(channels.Warmth.layout(machine)),
                "lower": In(write_port(search.variables)),
                "upper": In(write_port(search.variables)),
                "starts": In(write_port(self._words)),
                "point": Out(channel(channels.Point, machine)),
                "v": Out(stream.Signature(32, always_ready=True)),
                "gradient_step": Out(stream.Signature(32, always_ready=True)),
                "scores": In(channel(channels.Score, machine)),
                "marks": In(channel(channels.NewMark, machine)),
                "swarm_state": In(logic.state_channel),
                "group_best": In(channel(channels.NewBest, machine)),
                "readback": In(channels.Readback.layout(machine)),
                "readback_word": Out(32),
                "swarm_word": Out(channel(channels.SwarmWord, machine)),
                "distances": In(distances_channel(machine)),
                "offered": Out(peers),
                "offers": In(data.ArrayLayout(peers, machine.group_size)),
                "probe_counted": Out(1),
                "peek_field": In(range(len(TRACE_FIELDS))),
                "peeked": Out(32),
            }
        )

    def build(self, m: Module) -> PartTiming:
        machine, move = self._machine, self.move
        line = Timeline(m, machine.beat, machine.depth)
        beat = PartBeat(m, self.beat, self._sent, machine, self._index)
        generators = Generators(line, beat, self.seed, machine.slots)
        flip, x_for_p = self.warmth.flip.any(), self._x_for_p(beat)
        positions = Positions(line, beat, machine, self.marks, flip, x_for_p)
        ports = self.distances, self.offered, self.offers
        peers = PeerReader(line, beat, machine, positions, *ports)
        readers = Readers(peers, partial(self._bound, line, beat))
        state = self.swarm_state, positions.improved, self.start_count, self.warmth.age
        control = Control(line, beat, machine, generators, readers, *state)
        sources = self._stored(line, beat, positions, peers) | self._decided(control)
        results = {n: Timed(move.outputs[n], self._start + at) for n, at in move.ready.items()}
        if "v" in results:
            velocities = Ram(m, "velocities", 32, self._words, line.depth)
            line.write(velocities, beat.writing, beat.address, results["v"])
            sources["v"] = partial(_read, line, velocities, beat.address)
        positions.write(results["x"])

        m.submodules.move = move
        m.d.comb += move.start.eq(line.at(beat.moving, self._start))
        for name, due in move.due.items():
            value = self._supplied(line, sources, name.partition("_for_")[0], self._start + due)
            m.d.comb += move.inputs[name].eq(value)

        readback = Timed(self.readback, 0).registered(m, spare_stage(line.depth), keep=True)
        m.d.comb += self.readback_word.eq(positions.ram.read(readback.value))
        point = self._send_point(line, beat, control, results)
        self._send_swarm_word(line, beat, generators.swarm)
        if machine.traceable:
            self._show(line, sources, x_as_p=x_for_p is not None)
        counted = self._count_probes(line, beat, control)
        line.close()

        start = self._start + line.shortfall
        return PartTiming(
            sent=self._sent,
            beat=beat.cycle,
            start=start,
            ready={name: start + cycle for name, cycle in move.ready.items()},
            point=point + line.shortfall,
            probe_counted=counted,
            peek=start + max(move.due.values()) + 2 * machine.beat + 2,
            readback=readback.cycle + positions.ram.latency,
            generator_loop=generators.loop,
        )

    def _supplied(self, line: Timeline, sources: Mapping[str, Source], name: str, due: int) -> Any:
        if name not in sources:
            raise Error(
                f"the move of {self._machine.search.method.name} reads {name!r}, which neither its "
                f"traits nor its control give it; it can read {', '.join(sources)}"
            )
        source = sources[name]
        return line.at(source, due) if isinstance(source, Timed) else source(due)

    def _decided(self, control: Control) -> dict[str, Source]:
        """The inputs from control logic. The method's own take the place of the usual ones."""
        method = self._machine.search.method
        given = self._logic.control(control)
        sources: dict[str, Source] = {
            key: control.look_up(key, FactorTable.of(method, key))
            for key in method.traits.coefficients
            if key in self.move.due and key not in given
        }
        sources |= {"scatter": control.scatter, "started": control.started}
        sources |= control.warm_truths if self._machine.warm else {}
        sources |= control.rounding() if self._machine.search.integrality else {}
        return {**sources, "fraction": control.fraction(), **given}

    def _stored(
        self, line: Timeline, beat: PartBeat, positions: Positions, peers: PeerReader
    ) -> dict[str, Source]:
        """The inputs that are read from RAM."""
        m, machine, defaults = line.m, self._machine, self._defaults
        sources: dict[str, Source] = {"x": positions.x, "p": positions.p}

        def table(name: str, words: int, read: Timed, *write: Any, init: Any = ()) -> None:
            ram = Ram(m, name, 32, words, line.depth, to_words(init).tolist())
            ram.write(*write)
            sources[name] = partial(_read, line, ram, read)

        variables = machine.search.variables
        for name, port, words, read, init in (
            ("lower", self.lower, variables, beat.coordinate, defaults.lower if defaults else ()),
            ("upper", self.upper, variables, beat.coordinate, defaults.upper if defaults else ()),
            ("start", self.starts, self._words, beat.address, self._default_starts()),
        ):
            table(name, words, read, port.en, port.addr, port.data, init=init)

        new, valid = self.group_best.payload, self.group_best.valid
        wanted = Timed(Cat(beat.source.value, beat.round.value), beat.cycle)
        words = machine.rounds << len(new.coordinate)
        table("g", words, wanted, valid, Cat(new.coordinate, new.round), new.g)

        score = self.scores.payload
        for name in ("f", "f_probe")[: machine.points_per_particle]:
            if name in self.move.due or (name in TRACE_FIELDS and machine.traceable):
                valid = self.scores.valid & (score.of_probe == (name == "f_probe"))
                table(name, machine.slots, beat.slot, valid, score.slot, score.value)

        return sources | {n: partial(peers.read, i) for i, n in enumerate(peer_names(machine))}

    def _bound(self, line: Timeline, beat: PartBeat, side: str, bits: int) -> Timed:
        """The top bits of a bound, from a narrow table of their own."""
        port, words = getattr(self, side), to_words(getattr(self._defaults, side, ())) >> 32 - bits
        variables = self._machine.search.variables
        ram = Ram(line.m, f"{side}_top", bits, variables, line.depth, words.tolist())
        ram.write(port.en, port.addr, port.data[-bits:])
        return line.read(ram, beat.coordinate)

    def _default_starts(self) -> Sequence[float]:
        machine, starts = self._machine, self._defaults.starts if self._defaults else ()
        table = [0.0] * self._words if len(starts) else []
        for number, start in enumerate(starts):
            part, slot = machine.locate(*divmod(number, machine.search.particles))
            if part == self._index:
                table[slot :: machine.slots] = start.tolist()
        return table

    def _send_point(
        self, line: Timeline, beat: PartBeat, control: Control, results: Mapping[str, Timed]
    ) -> int:
        """Returns the cycle on which it leaves."""
        m, machine, point = line.m, self._machine, self.point.payload
        if bool(machine.search.traits.probes) != ("probe" in results):
            name = machine.search.method.name
            raise Error(f"the move of {name} must have a perturbation if, and only if, it probes")
        cycle = results["x"].cycle
        if "probe" in results:
            cycle = max(cycle, results["probe"].cycle - machine.fold)
            m.d.comb += point.probe.eq(line.at(results["probe"], cycle + machine.fold))
            m.d.comb += point.probing.eq(line.at(control.probing, cycle))
        m.d.comb += [
            self.point.valid.eq(line.at(beat.moving, cycle)),
            point.live.eq(line.at(beat.live, cycle)),
            point.x.eq(line.at(results["x"], cycle)),
        ]
        for name, shown in (("v", self.v), ("gradient_step", self.gradient_step)):
            if name in results:
                m.d.comb += shown.valid.eq(line.at(beat.writing, results[name].cycle))
                m.d.comb += shown.payload.eq(results[name].value)
        return cycle

    def _count_probes(self, line: Timeline, beat: PartBeat, control: Control) -> int:
        """Returns the cycle of `probe_counted`."""
        if not self._machine.search.traits.probes.by_coin:
            return 0
        probing = control.probing
        begins = line.at(beat.pulse(beat.writing, beat.first_row), probing.cycle)
        line.m.d.comb += self.probe_counted.eq(begins & probing.value)
        return probing.cycle

    def _send_swarm_word(self, line: Timeline, beat: PartBeat, word: Timed) -> None:
        sent = self.swarm_word.payload
        leads = Timed(beat.first_row.value & (beat.local.value == 0), beat.cycle)
        line.m.d.comb += [
            self.swarm_word.valid.eq(line.at(beat.pulse(beat.writing, leads), word.cycle)),
            sent.round.eq(line.at(beat.round, word.cycle)),
            sent.parity.eq(line.at(beat.parity, word.cycle)),
            sent.word.eq(word.value),
        ]

    def _x_for_p(self, beat: PartBeat) -> Timed | None:
        """When the trace borrows the read port of `p` for `x`, or None if it never does.

        If the move does not read `x`, that saves a copy of the positions.
        """
        if not self._machine.traceable or "x" in self.move.due or "p" not in self.move.due:
            return None
        asked = self.peek_field == TRACE_FIELDS.index("x")
        return beat.peeking.map(lambda peeking: peeking & asked)

    def _show(self, line: Timeline, sources: Mapping[str, Source], *, x_as_p: bool) -> None:
        """Between steps the move's inputs settle on the coordinate that the sequencer points at.

        Anything else is read along with the position, whose address is delayed anyway.
        """
        move = self.move
        cycle = self._start + move.due.get("x", move.due.get("p", max(move.due.values())))

        def shown(name: str) -> Value:
            if name == "p" and not self._machine.search.traits.keeps_bests:
                name = "x"
            elif name == "x" and x_as_p:
                name = "p"
            if name in move.inputs:
                return move.inputs[name]
            return self._supplied(line, sources, name, cycle) if name in sources else Const(0, 32)

        word = select(self.peek_field, [shown(name) for name in TRACE_FIELDS])
        line.m.d.comb += self.peeked.eq(delayed(line.m, word, 1))


def _read(line: Timeline, ram: Ram, address: Timed, due: int) -> Value:
    return line.read(ram, address, due).value
