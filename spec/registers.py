"""The one register map, for the hardware, the host's driver, the C header and the docs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Flag, IntFlag, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso.spec import schema
from spso.spec.binary32 import to_floats, to_word, to_words
from spso.spec.graph import Rows, fewest
from spso.spec.integers import ceiling, index_width
from spso.spec.machine import Machine
from spso.spec.packets import QueueShape
from spso.spec.settings import Settings
from spso.spec.solver import Best, Frame
from spso.spec.wide import SMALL, WIDE, is_wide
from spso.support.errors import Error

REVISION = 4  # raise it when a register, its address or the link's protocol changes
IDENTITY_ADDRESS = 0  # in every core, so that a host can tell which one it has met
FIXED_WORDS = 16

# The first address of some consecutive words, and those words.
Burst = tuple[int, list[int]]


class Access(Flag):
    READ = auto()
    WRITE = auto()
    IDLE = auto()  # a setting: a write is refused while the core is busy


class Command(IntFlag):
    START = auto()
    STEPPING = auto()
    STOP = auto()
    ACKNOWLEDGE = auto()
    ODD = auto()


class Status(IntFlag):
    BUSY = auto()
    PAUSED = auto()
    DONE = auto()
    REACHED = auto()
    INTERRUPT = auto()
    ASKING = auto()
    TURN = auto()
    CONVERGED = auto()


_COMMAND_BITS = (
    (Command.START, "Begin a run, busy or not"),
    (Command.STEPPING, "With START: pause after each iteration"),
    (Command.STOP, "Finish now, with the result of the last whole iteration"),
    (Command.ACKNOWLEDGE, "Lower the interrupt"),
)
_REPEAT_BITS = ((Command.ODD, "With START: a warm one is ignored unless this has changed"),)
_STATUS_BITS = (
    (Status.BUSY, "From the start of a run to its end, pauses included"),
    (Status.PAUSED, "A stepping run waits for `step`"),
    (Status.DONE, "The result is final; frozen by `hold`"),
    (Status.REACHED, "The target ended the run; frozen by `hold`"),
    (Status.INTERRUPT, "A run has ended and is not yet acknowledged"),
    (Status.CONVERGED, "`tol` ended the run; frozen by `hold`"),
)
_ASKING_BITS = (
    (Status.ASKING, "`point` waits for its value"),
    (Status.TURN, "Which word of `answer` takes it: 0 for a run's first point, then alternating"),
)


@dataclass(frozen=True)
class Register:
    """One 32-bit word, or a table of them that is aligned to the power of two that holds it."""

    name: str
    address: int  # in words
    access: Access
    description: str
    words: int = 1
    bits: tuple[tuple[IntFlag, str], ...] = ()

    @property
    def index_width(self) -> int:
        return index_width(self.words)


class Length(NamedTuple):
    """The word of `data` that holds a number of rows, and the values that it accepts."""

    offset: int
    least: int
    most: int


class RegisterMap:
    """The registers of a machine's core, by name.

    A `hosted` core is made for a host at the end of a link. The host answers an outside objective
    through registers, and cannot read settings back. Repeating its last access is harmless.
    """

    def __init__(self, machine: Machine, hosted: bool = False) -> None:
        self.machine, self.hosted = machine, hosted
        self.queue = QueueShape.of(machine, hosted)  # if it has one
        search = machine.search
        self.part_stride = 1 << index_width(search.variables * machine.slots)  # in `starts`
        self.field_stride = 1 << index_width(search.variables)  # in `trace`
        self.local_stride = 1 << index_width(machine.slots_per_round)  # in `trace_select`
        self.round_stride = 1 << index_width(machine.rounds)

        best_address = max(FIXED_WORDS, 1 << index_width(search.variables + 2))
        registers = [*self._controls(), *self._results(best_address)]
        end = best_address + search.variables + 2
        for table in sorted(self._tables(), key=lambda table: table.index_width):
            address = ceiling(end, 1 << table.index_width) << table.index_width
            registers.append(replace(table, address=address))
            end = address + table.words
        self.registers: Mapping[str, Register] = {entry.name: entry for entry in registers}
        self.address_width = index_width(end)

    def __getitem__(self, name: str) -> Register:
        return self.registers[name]

    def __contains__(self, name: str) -> bool:
        return name in self.registers

    @property
    def host_answers(self) -> bool:
        return self.hosted and self.machine.search.graph is None

    @property
    def has_stream_ports(self) -> bool:
        return self.machine.has_queue and not self.hosted

    @property
    def has_ring(self) -> bool:
        return self.machine.has_queue and self.hosted

    @property
    def contract(self) -> schema.Json:
        """All that a host must agree with, beside the search. Settings and clock are not in it.

        A manifest keeps it, so that a later release can tell whether it may drive the bitstream.
        """
        machine = self.machine
        return {
            "revisions": schema.revisions(machine.search) | {"registers": REVISION},
            "group_size": machine.group_size,
            "groups": machine.groups,
            "traceable": machine.traceable,
            "warm": machine.warm,
            "tol": machine.has_tol,
            "wide_bounds": machine.wide_bounds,
            "instances": machine.instances,
            "host_answers": self.host_answers,
        }

    @cached_property
    def identity(self) -> int:
        """The word by which a host knows the core: a hash of its search and its contract."""
        search = schema.encode_search(self.machine.search)
        return int(schema.digest([search, self.contract])[:8], 16)

    @cached_property
    def lengths(self) -> Mapping[str, Length]:
        """The run-time lengths in `data`, by the name of their `Rows`."""
        graph = self.machine.search.graph
        if graph is None:
            return {}
        return {
            name: Length(offset, fewest(graph, name), graph.capacity(Rows(name)))
            for name, offset in graph.layout.lengths.items()
        }

    def check(self, settings: Settings) -> None:
        """Refuses those that need logic which the core lacks."""
        if settings.warm and not self.machine.warm:
            raise Error("this core was built without warm starts; make its Design with warm=True")
        if settings.tol and not self.machine.has_tol:
            raise Error(
                "this core was built without the logic for tol; build it with --tol, or give its "
                "Design a tol. With 0 it has the logic, for the runs that ask for it"
            )
        if self.machine.refuses_wide_bounds and is_wide(settings.lower, settings.upper).any():
            raise Error(
                f"this core was built without the logic for bounds that reach from below {SMALL} "
                f"to {WIDE} in size; give its Problem the widest bounds that a run will have"
            )

    def scalars(self, settings: Settings) -> dict[str, int]:
        """The words of the settings that are not tables."""
        warm = {"warm": settings.warm, "shift": settings.shift} if self.machine.warm else {}
        tol = {"tol": to_word(settings.tol or 0)} if self.machine.has_tol else {}
        return {
            "seed": settings.seed,
            "iterations": settings.iterations,
            "target": to_word(np.nan if settings.target is None else settings.target),
            "start_count": len(settings.starts),
            **tol,
            **warm,
        }

    def words(self, settings: Settings) -> dict[int, int]:
        """The word at each address that `settings` fills."""
        machine = self.machine
        words = {self[name].address: word for name, word in self.scalars(settings).items()}
        words.update(enumerate(to_words(settings.lower).tolist(), self["lower"].address))
        words.update(enumerate(to_words(settings.upper).tolist(), self["upper"].address))
        for particle, start in enumerate(to_words(settings.starts).tolist()):
            first = self.start_address(particle)
            words.update({first + i * machine.slots: word for i, word in enumerate(start)})
        return words | self.data_words(settings)

    def data_words(self, settings: Settings) -> dict[int, int]:
        """Those of them that are in `data`."""
        graph, words = self.machine.search.graph, {}
        for offset, column in (settings.data_words(graph) if graph else {}).items():
            words.update(enumerate(column, self["data"].address + offset))
        return words

    def writes(self, settings: Settings) -> list[Burst]:
        """The same as bursts. The last one ends just before `command`, so a start can join it."""
        return bursts(self.words(settings))[::-1]

    def start_address(self, particle: int) -> int:
        """Where a start begins, counting on through the swarms. Coordinates lie `slots` apart."""
        part, slot = self.machine.locate(*divmod(particle, self.machine.search.particles))
        return self["starts"].address + part * self.part_stride + slot

    @property
    def result(self) -> range:
        """The addresses from `status` to the end of `best`."""
        return range(self["status"].address, self["best"].address + self["best"].words)

    def best(self, words: Sequence[int]) -> Best:
        """Decodes the words at `result`, read while held, paused or done."""
        count = self["best"].words
        status, iterations, *probes = map(int, words[:-count])
        floats = to_floats(words[-count:]) if iterations else np.full(count, np.nan, np.float32)
        by_coin = sum(word << 32 * place for place, word in enumerate(probes))
        return Best(
            x=floats[:-2].copy(),
            value=float(floats[-2]) + 0.0,
            violation=float(floats[-1]),
            iterations=iterations,
            evaluations=iterations * self.machine.search.fixed_evaluations + by_coin,
            reached=bool(status & Status.REACHED),
            done=bool(status & Status.DONE),
            converged=bool(status & Status.CONVERGED),
        )

    def trace_selects(self) -> list[int]:
        """The value of `trace_select` for each particle, counting on through the swarms."""
        machine, search = self.machine, self.machine.search
        locations = (
            machine.locate(*place) for place in np.ndindex(search.swarms, search.particles)
        )
        return [
            (part * self.round_stride + slot // machine.slots_per_round) * self.local_stride
            + slot % machine.slots_per_round
            for part, slot in locations
        ]

    def trace_wanted(self) -> NDArray[np.bool_]:
        """For each particle, the words of `trace` that `frame` uses: a swarm has only one `g`."""
        search = self.machine.search
        field, coordinate = np.divmod(np.arange(self["trace"].words), self.field_stride)
        leads = np.arange(search.swarms * search.particles)[:, np.newaxis] % search.particles == 0
        return (coordinate < search.variables) & (leads | (field != 3))

    def frame(self, windows: Iterable[Sequence[int]]) -> Frame:
        """Decodes the words of `trace`, read once for each of `trace_selects`."""
        search = self.machine.search
        floats = to_floats(list(windows)).reshape(search.swarms, search.particles, -1)
        x, v, p, g = (
            floats[..., i * self.field_stride :][..., : search.variables] for i in range(4)
        )
        return Frame(x=x, v=v, f=floats[..., -1], p=p, g=g[:, 0])

    @property
    def _scalar_setting(self) -> Access:
        return Access.WRITE | Access.IDLE | (Access(0) if self.hosted else Access.READ)

    def _controls(self) -> Iterable[Register]:
        read, write, setting = Access.READ, Access.WRITE, self._scalar_setting
        yield Register("identity", IDENTITY_ADDRESS, read, "A hash of the core's structure")
        yield Register("seed", 1, setting, "Decides every random draw")
        yield Register("iterations", 2, setting, "The most iterations of a run; 0 counts as 1")
        yield Register("target", 3, setting, "A value that ends the run when reached; NaN for none")
        yield Register("start_count", 4, setting, "How many particles begin at `starts`")
        bits = _COMMAND_BITS + (_REPEAT_BITS if self.hosted and self.machine.warm else ())
        yield Register("command", 5, write, "Starts and stops a run", bits=bits)
        yield Register("step", 6, write, "In a pause after n iterations, write n + 1 for one more")
        yield Register(
            "hold", 7, write, "1 freezes the result; 0 or a start lets it follow the run"
        )
        if self.machine.traceable:
            yield Register("trace_select", 8, write, "The particle that `trace` shows")
        if self.machine.has_tol:
            yield Register("tol", 9, setting, "The relative tolerance that ends a run; 0 for none")
        if self.host_answers:
            yield Register(
                "answer", 10, write, "The value at `point`, in the word of TURN", words=2
            )

    def _results(self, best_address: int) -> Iterable[Register]:
        """They lie in a row, so that one burst reads them."""
        search, read = self.machine.search, Access.READ
        probe_words = 2 if search.traits.probes.by_coin else 0
        first = best_address - probe_words - 2
        bits = _STATUS_BITS + (_ASKING_BITS if self.host_answers else ())
        yield Register("status", first, read, "The state of the run", bits=bits)
        yield Register("iteration", first + 1, read, "The result's iterations; at 0 there is none")
        if probe_words:
            yield Register(
                "probes", first + 2, read, "Its evaluations of probes, low word first", probe_words
            )
        description = "The best point, then its value, then its largest constraint violation"
        yield Register("best", best_address, read, description, search.variables + 2)

    def _tables(self) -> Iterable[Register]:
        """Their addresses are yet to be chosen."""
        machine, search = self.machine, self.machine.search
        setting = Access.WRITE | Access.IDLE
        if machine.warm:
            scalar = self._scalar_setting
            tracks = "; n: an instance goes on from the one n before" * self.has_stream_ports
            description = f"1: a run goes on from the last one's swarm, if any{tracks}"
            yield Register("warm", 0, scalar, description)
            yield Register("shift", 0, scalar, "The coordinates that a warm start moves forward by")
        if self.has_stream_ports:
            description = "1, as after a reset, takes packets; 0 lets them wait, and allows a start"
            yield Register("intake", 0, Access.READ | Access.WRITE, description)
        if self.has_ring:
            yield from self._ring()
        yield Register("lower", 0, setting, "The lower bounds", search.variables)
        yield Register("upper", 0, setting, "The upper bounds", search.variables)
        words = machine.built_parts * self.part_stride
        yield Register("starts", 0, setting, "Starting points; the bounds clip them", words)
        if search.graph and search.graph.layout.size:
            access = Access.WRITE if machine.buffers_data else setting
            description = "The objective's data, for the next start"
            yield Register("data", 0, access, description, search.graph.layout.size)
        if machine.traceable:
            description = f"In a pause: x, v, p, g and f, {self.field_stride} words apart"
            yield Register("trace", 0, Access.READ, description, 4 * self.field_stride + 1)
        if self.host_answers:
            yield Register("point", 0, Access.READ, "The point to evaluate", search.variables)

    def _ring(self) -> Iterable[Register]:
        """Every count is from the last STOP, so that a request can be repeated."""
        read, write, shape = Access.READ, Access.WRITE, self.queue
        yield Register("queued", 0, write, "The words that have been written to `ring`")
        yield Register("awaited", 0, write, "The results from which on `progress` shows DONE")
        yield Register("progress", 0, read, "DONE, the words consumed, and the results finished")
        yield Register("ring", 0, write, "Instances, as changes to the data", shape.ring_words)
        yield Register("results", 0, read, "Their results, in order", shape.all_result_words)


def bursts(words: Mapping[int, int]) -> list[Burst]:
    """Joins words at consecutive addresses, in rising order."""
    joined: list[Burst] = []
    for address in sorted(words):
        if address - 1 not in words:
            joined.append((address, []))
        joined[-1][1].append(words[address])
    return joined
