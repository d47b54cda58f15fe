"""The multi-swarm salp algorithm (Martinez-Rios and Murillo-Suarez). `g` is a swarm's food."""

from collections.abc import Mapping, Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data

from spso.hdl.detection.exchange import Exchange
from spso.hdl.detection.rank import key_width
from spso.hdl.methods.interface import MethodLogic
from spso.hdl.primitives.channels import Channel
from spso.hdl.primitives.logic import below, following, registered, select
from spso.hdl.primitives.ram import Ram
from spso.hdl.primitives.size import Size
from spso.hdl.primitives.timeline import Timed, Timeline
from spso.hdl.swarm.control import Control, Source
from spso.hdl.swarm.move import Move, Terms
from spso.spec import draws
from spso.spec.integers import ceiling, index_width
from spso.spec.machine import Machine
from spso.spec.methods.salp import C1_EXPONENTS, elite_size

_SHRINKS = [1 - exponent for exponent in C1_EXPONENTS]  # c1/2 is 2**-shrink


class Salp(MethodLogic):
    part_area = Size(luts=30, ffs=20)

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.iteration_state = {"shrink": range(max(_SHRINKS) + 1)}
        self._elite = elite_size(self.method.count("k"), self.search.swarms, self.search.variables)
        self.shared_area = Size(luts=100, ffs=70)
        if self._elite:
            self.shared_area += Size(luts=80, ffs=45) * self._elite + Size(luts=150, ffs=200)

    def move(self, t: Terms) -> Move:
        x, leads = t["x"], t.truth("leads")
        base = leads.choose(t["g"], x)
        return Move(base, t.difference(t["p_a"], x, 0.5, leads), scatters=True)

    def control(self, c: Control) -> Mapping[str, Source]:
        leaders = ceiling(self.search.particles, 2)
        return {
            "leads": c.stage(lambda scatter, i: scatter | (i < leaders), c.scatter, c.index),
            "fraction": c.fraction(shrink=c.state("shrink"), sign=c.bits(draws.SIGN)),
        }

    def per_iteration(
        self, m: Module, iteration: Value, iterations: Value, changes: Value
    ) -> Mapping[str, Value]:
        """A serial divider finds which 256th of the run this is, far sooner than any score."""
        digits = index_width(len(_SHRINKS))
        step = Signal(range(digits + 1))
        rest, quotient = Signal(32, reset_less=True), Signal(digits, reset_less=True)
        reduced = Cat(0, rest) - iterations
        fits = reduced >= 0
        m.d.sync += [
            step.eq(Mux(changes, 0, following(step, digits + 1))),
            rest.eq(Mux(step == 0, iteration, Mux(fits, reduced, rest << 1))),
            quotient.eq(Cat(fits, quotient)),
        ]
        shape = self.iteration_state["shrink"]
        table = Ram(m, "shrinks", shape, len(_SHRINKS), self.machine.depth, _SHRINKS)
        return {"shrink": table.read(quotient, en=step == 0)}

    def exchange(self) -> Exchange | None:
        return Crossover(self.machine, self._elite) if self._elite else None


class Crossover(Exchange):
    """Walks through the swarms twice: to find the elite, then to give the others a tail from it.

    It takes as long when no crossover is due.
    """

    _RANKING_CLOCKS = 2  # for each swarm

    def __init__(self, machine: Machine, elite: int) -> None:
        super().__init__(machine)
        self._elite = elite
        self._swarm = data.StructLayout(
            {"group": range(machine.groups), "round": range(machine.rounds)}
        )

    def build(self, m: Module) -> int:
        machine, search = self.machine, self.machine.search
        ranking, crossing = Signal(), Signal()
        swarm, step = Signal(self._swarm), Signal(range(search.variables))
        last_round, last_group = divmod(search.swarms - 1, machine.groups)
        ranked = ranking & (step == self._RANKING_CLOCKS - 1)
        swarm_ends = ranked | (crossing & (step == search.variables - 1))
        walk_ends = swarm_ends & (swarm.round == last_round) & (swarm.group == last_group)
        m.d.sync += step.eq(Mux(swarm_ends, 0, step + (ranking | crossing)))
        with m.If(walk_ends):
            m.d.sync += [swarm.eq(0), ranking.eq(0), crossing.eq(ranking)]
        with m.Elif(swarm_ends):
            m.d.sync += swarm.group.eq(following(swarm.group, machine.groups))
            m.d.sync += swarm.round.eq(swarm.round + (swarm.group == machine.groups - 1))

        period = search.method.count("cni")
        since = Signal(range(period))
        with m.If(self.start):
            m.d.sync += [ranking.eq(1), since.eq(following(since, period))]

        # Cycles on this line count from a step of the walk.
        line, visited = Timeline(m, 1, machine.depth), Timed(swarm, 0)
        elite = self._rank(line, Timed(ranked, 0, pulse=True), visited)
        due = Timed(crossing & (since == 0), 0, pulse=True)
        over = self._cross(line, due, visited, Timed(step, 0), elite) + 1
        m.d.comb += self.done.eq(line.at(Timed(walk_ends & crossing, 0, pulse=True), over))
        line.close()
        return search.swarms * (self._RANKING_CLOCKS + search.variables) + over

    def _read(
        self,
        line: Timeline,
        channels: Sequence[Channel[Any]],
        name: str,
        swarm: Timed,
        coordinate: Timed | None = None,
    ) -> Timed:
        """The field `name` of what was last sent for `swarm`, and for any `coordinate`."""
        within = line.at(coordinate, swarm.cycle) if coordinate else ()
        address, words = swarm.map(lambda swarm: Cat(within, swarm.round)), []
        for group, channel in enumerate(channels):
            new, size = channel.payload, 1 << len(address.value)
            table = Ram(line.m, f"{name}{group}", len(new[name]), size, line.depth)
            table.write(
                channel.valid, Cat(new.coordinate if coordinate else (), new.round), new[name]
            )
            words.append(line.read(table, address))
        return line.stage(lambda swarm, *words: select(swarm.group, words), swarm, *words)

    def _rank(self, line: Timeline, ranked: Timed, swarm: Timed) -> list[Any]:
        """Inserts a swarm into the sorted elite on its second clock, behind its equals."""
        m, key = line.m, self._read(line, self.keys, "key", swarm)
        entry = Signal(data.StructLayout({"swarm": self._swarm, "key": key_width(self.machine)}))
        m.d.comb += [entry.key.eq(key.value), entry.swarm.eq(line.at(swarm, key.cycle))]

        elite: list[Any] = [Signal(entry.shape(), reset_less=True) for _ in range(self._elite)]
        filled = Signal(len(elite))
        beaten = [registered(m, ~filled[i] | (entry.key < e.key)) for i, e in enumerate(elite)]
        with m.If(self.start):
            m.d.sync += filled.eq(0)
        with m.If(line.at(ranked, key.cycle)):
            m.d.sync += filled.eq(Cat(1, filled))
            for i, member in enumerate(elite):
                with m.If(beaten[i]):
                    m.d.sync += member.eq(Mux(beaten[i - 1], elite[i - 1], entry) if i else entry)
        return [member.swarm for member in elite]

    def _cross(
        self, line: Timeline, due: Timed, swarm: Timed, coordinate: Timed, elite: list[Any]
    ) -> int:
        """Writes a coordinate of a child on each clock, and returns the cycle of that."""
        variables = self.machine.search.variables
        word = self._read(line, self.words, "word", swarm)
        pick = line.stage(lambda word: below(word, draws.FIRST_PICK, self._elite), word)
        kept = line.stage(lambda word: below(word, draws.SECOND_PICK, variables - 1), word)
        donor = line.stage(lambda pick: select(pick, elite), pick).map(self._swarm)
        gene = self._read(line, self.group_bests, "g", donor, coordinate)

        outside = Cat(line.at(swarm, kept.cycle) != member for member in elite).all()
        in_tail = line.at(coordinate, kept.cycle) > kept.value
        writes = Timed(line.at(due, kept.cycle) & outside & in_tail, kept.cycle, pulse=True)
        child = line.at(swarm, gene.cycle)
        for group, replacement in enumerate(self.replacements):
            line.m.d.comb += [
                replacement.valid.eq(line.at(writes, gene.cycle) & (child.group == group)),
                replacement.payload.coordinate.eq(line.at(coordinate, gene.cycle)),
                replacement.payload.round.eq(child.round),
                replacement.payload.g.eq(gene.value),
            ]
        return gene.cycle
