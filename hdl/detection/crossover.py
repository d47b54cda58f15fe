"""What `salp` does between iterations: it crosses the swarms' food."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.detection.rank import score_layout
from spso.hdl.primitives import channels
from spso.hdl.primitives.delay import delayed
from spso.hdl.primitives.logic import below, following, registered, select
from spso.hdl.primitives.ram import Ram, read_latency
from spso.spec import draws
from spso.spec.machine import Machine


def crossover_latency(machine: Machine) -> int:
    search = machine.search
    walk = search.swarms * (2 + search.variables)
    return 1 + walk + 2 * read_latency(machine.depth) + 4 if search.elite else 0


class Crossover(wiring.Component):
    """Walks through the swarms twice: to find the elite, then to give the others a tail from it.

    It takes `crossover_latency` clocks from `start` to `done`, also when no crossover is due.
    It listens to `keys`, `words` and `foods`, and its `children` must come back through `foods`.
    """

    start: Signal
    done: Signal
    keys: Any
    words: Any
    foods: Any
    children: Any

    def __init__(self, machine: Machine) -> None:
        self._machine, groups = machine, machine.groups
        self._key = score_layout(machine)["key"].shape
        self._swarm = data.StructLayout({"group": range(groups), "round": range(machine.rounds)})
        keys = channels.channel(round=range(machine.rounds), key=self._key)
        super().__init__(
            {
                "start": In(1),
                "done": Out(1),
                "keys": In(keys).array(groups),
                "words": In(channels.swarm_words(machine)).array(groups),
                "foods": In(channels.group_bests(machine)).array(groups),
                "children": Out(channels.group_bests(machine)).array(groups),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        machine, search = self._machine, self._machine.search
        ranking, crossing = Signal(), Signal()
        swarm, step = Signal(self._swarm), Signal(range(search.variables))
        last_round, last_group = divmod(search.swarms - 1, machine.groups)
        swarm_ends = Mux(ranking, step == 1, crossing & (step == search.variables - 1))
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
        elite = self._rank(m, ranking & (step == 1), swarm)
        latency = self._cross(m, crossing & (since == 0), swarm, step, elite)
        m.d.comb += self.done.eq(delayed(m, walk_ends & crossing, latency + 1, reset=True))
        return m

    def _read(self, m: Module, name: str, swarm: Any, writes: Any, coordinate: Any = ()) -> Value:
        """The field `name` of what was last sent for `swarm`, a clock after a RAM would give it."""
        machine, words = self._machine, []
        for group, write in enumerate(writes):
            news, address = write.payload, Cat(coordinate, swarm.round)
            table = Ram(m, f"{name}{group}", len(news[name]), 1 << len(address), machine.depth)
            table.write(
                write.valid, Cat(news.coordinate if name == "g" else (), news.round), news[name]
            )
            words.append(table.read(address))
        return registered(m, select(delayed(m, swarm.group, read_latency(machine.depth)), words))

    def _rank(self, m: Module, second_clock: Value, swarm: Any) -> list[Any]:
        """Inserts a swarm into the sorted elite every two clocks, behind its equals."""
        wait = read_latency(self._machine.depth) + 1
        entry = Signal(data.StructLayout({"swarm": self._swarm, "key": self._key}))
        m.d.comb += entry.key.eq(self._read(m, "key", swarm, self.keys))
        m.d.comb += entry.swarm.eq(delayed(m, swarm, wait))
        inserts = delayed(m, second_clock, wait, reset=True)

        seats = range(self._machine.search.elite)
        elite: list[Any] = [Signal(entry.shape(), reset_less=True) for _ in seats]
        filled = Signal(len(elite))
        yields = [
            registered(m, ~filled[i] | (entry.key < seat.key)) for i, seat in enumerate(elite)
        ]
        with m.If(self.start):
            m.d.sync += filled.eq(0)
        with m.If(inserts):
            m.d.sync += filled.eq(Cat(1, filled))
            for i, seat in enumerate(elite):
                with m.If(yields[i]):
                    m.d.sync += seat.eq(Mux(yields[i - 1], elite[i - 1], entry) if i else entry)
        return [seat.swarm for seat in elite]

    def _cross(self, m: Module, due: Value, swarm: Any, coordinate: Value, elite: list[Any]) -> int:
        """Writes a coordinate of a child on each clock, and returns how many clocks later."""
        search, read = self._machine.search, read_latency(self._machine.depth)
        word = self._read(m, "word", swarm, self.words)
        pick = registered(m, below(word, draws.FIRST_PICK, search.elite))
        kept = registered(m, below(word, draws.SECOND_PICK, search.variables - 1))
        due = delayed(m, due, read + 2, reset=True)
        swarm, coordinate = delayed(m, swarm, read + 2), delayed(m, coordinate, read + 2)

        donor = self._swarm(registered(m, select(pick, elite)))
        outside = Cat(swarm != seat for seat in elite).all()
        writes = delayed(m, due & outside & (coordinate > kept), read + 2, reset=True)
        coordinate = registered(m, coordinate)
        gene = self._read(m, "g", donor, self.foods, coordinate)
        swarm, coordinate = delayed(m, swarm, read + 2), delayed(m, coordinate, read + 1)
        for group, child in enumerate(self.children):
            m.d.comb += [
                child.valid.eq(writes & (swarm.group == group)),
                child.payload.coordinate.eq(coordinate),
                child.payload.round.eq(swarm.round),
                child.payload.g.eq(gene),
            ]
        return 2 * read + 4
