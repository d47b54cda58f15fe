# amaranth: UnusedElaboratable=no
"""A particle part: moves one coordinate per beat, for any number of particles held in RAM."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.dataflow.datapath import Datapath
from spso.hdl.primitives import channels
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import registered, select
from spso.hdl.primitives.ports import TRACE_FIELDS, write_port
from spso.hdl.primitives.ram import Ram, read_latency, spare_stage
from spso.hdl.swarm.beat import Beat, beat_latency
from spso.hdl.swarm.generator import Draw, draw
from spso.hdl.swarm.move import keeps_velocity, move_graph
from spso.hdl.swarm.positions import LENDING_STAGES, Positions, rotation
from spso.hdl.swarm.roles import Roles, role_latencies
from spso.hdl.swarm.timeline import Timed, Timeline
from spso.spec.binary32 import to_words
from spso.spec.machine import Machine
from spso.spec.settings import Settings

BORROWED = {"hybrid": ("p_a", "p_b"), "salp": ("p_a",)}


def rotations(machine: Machine) -> data.ArrayLayout:
    """How far from each particle the ones are whose `p` it borrows."""
    return data.ArrayLayout(rotation(machine), len(BORROWED.get(machine.search.method.name, ())))


class PartTiming:
    """The cycles of a beat's way through a part, counted from its launch."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.datapath = self.new_datapath()
        beat, read = beat_latency(machine), read_latency(machine.depth)
        borrowed = beat + LENDING_STAGES + 2 * read + (machine.group_size > 1)
        earliest = role_latencies(machine) | dict.fromkeys(("x", "p"), beat + 2 * read)
        earliest |= dict.fromkeys(("p_a", "p_b"), borrowed)
        due, ready = self.datapath.due, self.datapath.ready
        self.start = max(beat, *(earliest.get(name, beat + read) - at for name, at in due.items()))
        self.due = {name: self.start + cycle for name, cycle in due.items()}
        self.ready = {name: self.start + cycle for name, cycle in ready.items()}
        self.point = max(self.ready["x"], self.ready.get("probe", 0) - machine.fold)
        self.tossed = role_latencies(machine)["flies"]

    def new_datapath(self) -> Datapath:
        return Datapath(move_graph(self._machine), self._machine.depth, self._machine.beat)

    @cached_property
    def peek(self) -> int:
        """From pointing the sequencer at a coordinate until `peeked` shows it."""
        return max(self.due.values()) + 2 * self._machine.beat + 2


class ParticlePart(wiring.Component):
    """Holds its particles and everything that their moves read, and hands on each new point.

    The parts of a group lend each other personal bests: `lent` goes to every part's `borrowed`.
    `recalled` is the word at `recall`, for the detection unit. `velocity` and `step` show what a
    move has computed.
    """

    beat: Any
    seed: Signal
    start_count: Signal
    lower: Any
    upper: Any
    starts: Any
    point: Any
    velocity: Any
    step: Any
    scores: Any
    marks: Any
    advice: Any
    group_best: Any
    recall: Any
    recalled: Signal
    swarm_word: Any
    rotations: Any
    lent: Any
    borrowed: Any
    tossed: Signal
    peek_field: Signal
    peeked: Signal

    def __init__(
        self, machine: Machine, defaults: Settings, timing: PartTiming, index: int
    ) -> None:
        self._machine, self._defaults, self._timing, self._index = machine, defaults, timing, index
        search = machine.search
        self._words = search.variables * machine.slots
        self._borrows = BORROWED.get(search.method.name, ())
        loans = data.ArrayLayout(32, len(self._borrows))
        turns = channels.channel(round=range(machine.rounds), parity=1, by=rotations(machine))
        super().__init__(
            {
                "beat": In(channels.beats(machine)),
                "seed": In(32),
                "start_count": In(range(search.swarms * search.particles + 1)),
                "lower": In(write_port(search.variables)),
                "upper": In(write_port(search.variables)),
                "starts": In(write_port(self._words)),
                "point": Out(channels.points(machine)),
                "velocity": Out(channels.channel(v=32)),
                "step": Out(channels.channel(step=32)),
                "scores": In(channels.scores(machine)),
                "marks": In(channels.marks(machine)),
                "advice": In(channels.advice(machine)),
                "group_best": In(channels.group_bests(machine)),
                "recall": In(channels.recall(machine)),
                "recalled": Out(32),
                "swarm_word": Out(channels.swarm_words(machine)),
                "rotations": In(turns),
                "lent": Out(loans),
                "borrowed": In(data.ArrayLayout(loans, machine.group_size)),
                "tossed": Out(1),  # pulses once for each probe
                "peek_field": In(range(len(TRACE_FIELDS))),
                "peeked": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        machine, timing = self._machine, self._timing
        line = Timeline(m, machine.beat, machine.depth)
        beat = Beat(m, self.beat, machine, self._index)
        random = draw(line, beat, self.seed, machine.slots)
        member = self._index % machine.group_size
        guidance = self._guidance(line, beat)
        positions = Positions(line, beat, machine, self.marks)
        roles = Roles(
            line, beat, random, guidance, positions.improved, machine, member, self.start_count
        )
        velocities = Ram(m, "velocities", 32, self._words, line.depth) if self._keeps_v else None

        sources = self._tables(line, beat) | {"x": positions.x, "p": positions.p}
        sources |= self._loans(line, beat, positions)
        if velocities:
            sources["v"] = partial(_read, line, velocities, beat.address)
        m.submodules.move = move = timing.new_datapath()
        m.d.comb += move.start.eq(line.at(beat.moving, timing.start))
        for name, due in timing.due.items():
            source = sources.get(name.partition("_for_")[0], partial(roles.supply, name))
            m.d.comb += move.inputs[name].eq(source(due))
        results = {name: Timed(move.outputs[name], cycle) for name, cycle in timing.ready.items()}

        positions.write(results["x"], roles.scatter)
        if velocities:
            line.write(velocities, beat.writing, beat.address, results["v"])
        recall = registered(m, self.recall, spare_stage(line.depth), keep=True)
        m.d.comb += self.recalled.eq(positions.ram.read(recall))
        self._report(line, beat, roles, random, results)
        if machine.traceable:
            self._show(line, move, sources)
        line.close()
        return m

    @property
    def _keeps_v(self) -> bool:
        return keeps_velocity(self._machine)

    def _guidance(self, line: Timeline, beat: Beat) -> Timed:
        told = self.advice.payload
        table = Ram(line.m, "guidance", told.guidance.shape(), self._machine.rounds, line.depth)
        table.write(self.advice.valid, told.round, told.guidance)
        return line.read(table, beat.round, latency=1)

    def _tables(self, line: Timeline, beat: Beat) -> dict[str, Callable[[int], Any]]:
        """The inputs that others write into this part's RAMs."""
        m, machine, defaults = line.m, self._machine, self._defaults
        sources: dict[str, Callable[[int], Any]] = {}

        def table(name: str, words: int, read: Timed, *write: Any, init: Any = ()) -> None:
            ram = Ram(m, name, 32, words, line.depth, init)
            ram.write(*write)
            sources[name] = partial(_read, line, ram, read)

        variables = machine.search.variables
        for name, port, words, read, init in (
            ("lower", self.lower, variables, beat.coordinate, defaults.lower),
            ("upper", self.upper, variables, beat.coordinate, defaults.upper),
            ("start", self.starts, self._words, beat.address, self._starts()),
        ):
            table(name, words, read, port.en, port.addr, port.data, init=to_words(init).tolist())

        news = self.group_best.payload
        food = Timed(Cat(beat.coordinate.value, beat.round.value), beat.cycle)
        place = Cat(news.coordinate, news.round)
        table(
            "g", machine.rounds << len(news.coordinate), food, self.group_best.valid, place, news.g
        )

        score, probes = self.scores.payload, machine.search.method.probes
        for name in ("f", "f_probe")[: 2 if probes else machine.traceable]:
            wanted = self.scores.valid & (score.of_probe == (name == "f_probe"))
            table(name, machine.slots, beat.slot, wanted, score.slot, score.value)
        return sources

    def _starts(self) -> list[float]:
        machine, starts = self._machine, self._defaults.starts
        table = [0.0] * self._words if len(starts) else []
        for number, start in enumerate(starts):
            part, slot = machine.locate(*divmod(number, machine.search.particles))
            if part == self._index:
                table[slot :: machine.slots] = start.tolist()
        return table

    def _loans(self, line: Timeline, beat: Beat, positions: Positions) -> dict[str, Any]:
        """Lends the group the bests that it wants from this part, and picks out those for it."""
        m, machine = line.m, self._machine
        spread, member = machine.group_size, self._index % machine.group_size
        if machine.search.method.name == "hybrid":
            news = self.rotations.payload
            table = Ram(m, "rotations", rotations(machine), 2 * machine.rounds, line.depth)
            table.write(self.rotations.valid, Cat(~news.parity, news.round), news.by)
            address = Timed(Cat(beat.parity.value, beat.round.value), beat.cycle)
            distances = line.read(table, address, latency=1).value
        else:  # a salp follows the one before it
            distances = [
                rotation(machine).const(
                    {"members": spread - 1, "locals": machine.slots_per_round - 1}
                )
            ]

        def borrow(i: int, due: int) -> Any:
            lent = due - (spread > 1)
            distance = Timed(distances[i], beat.cycle + 1)
            m.d.comb += self.lent[i].eq(positions.lend(distance, member, lent))
            lenders = [self.borrowed[(member + ahead) % spread][i] for ahead in range(spread)]
            ahead = line.at(Timed(Value.cast(distances[i].members), distance.cycle), lent)
            return registered(m, select(ahead, lenders), spread > 1)

        return {name: partial(borrow, i) for i, name in enumerate(self._borrows)}

    def _report(
        self, line: Timeline, beat: Beat, roles: Roles, random: Draw, results: dict[str, Timed]
    ) -> None:
        m, sent, point = line.m, self._timing.point, self.point.payload
        m.d.comb += [
            self.point.valid.eq(line.at(beat.moving, sent)),
            point.live.eq(line.at(beat.live, sent)),
            point.x.eq(line.at(results["x"], sent)),
        ]
        if "probe" in results:
            m.d.comb += point.probe.eq(line.at(results["probe"], sent + self._machine.fold))
            m.d.comb += point.probing.eq(line.at(roles.probing, sent))
            opening = line.at(beat.pulse(beat.writing, beat.first_row), self._timing.tossed)
            m.d.comb += self.tossed.eq(opening & line.at(roles.probing, self._timing.tossed))
        for name, channel in (("v", self.velocity), ("step", self.step)):
            if name in results:
                m.d.comb += channel.valid.eq(line.at(beat.writing, results[name].cycle))
                m.d.comb += channel.payload.eq(results[name].value)

        cycle, word = random.swarm.cycle, self.swarm_word.payload
        leads = Timed(beat.first_row.value & (beat.local.value == 0), beat.cycle)
        m.d.comb += [
            self.swarm_word.valid.eq(line.at(beat.pulse(beat.writing, leads), cycle)),
            word.round.eq(line.at(beat.round, cycle)),
            word.parity.eq(line.at(beat.parity, cycle)),
            word.word.eq(random.swarm.value),
        ]

    def _show(self, line: Timeline, move: Datapath, sources: dict[str, Any]) -> None:
        """Between steps the move's inputs settle on the coordinate that the sequencer points at."""
        due = self._timing.due
        shown: dict[str, Any] = {name: move.inputs[name] for name in TRACE_FIELDS if name in due}
        shown.setdefault("p", shown["x"])
        for name in ("v", "f"):
            if name not in shown:
                shown[name] = sources[name](due["x"]) if name in sources else Const(0, 32)
        word = select(self.peek_field, [shown[name] for name in TRACE_FIELDS])
        line.m.d.comb += self.peeked.eq(delayed(line.m, word, 1))


def _read(line: Timeline, ram: Ram, address: Timed, due: int) -> Any:
    return line.read(ram, address, due).value
