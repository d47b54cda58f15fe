"""The interfaces between the engine and the logic around it, each as its driver sees it.

Each has a function for its signature, and a class that names its members for the type checker.
"""

from typing import Annotated, Any, Protocol

from amaranth import Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from spso.hdl.primitives.payload import Payload
from spso.spec.machine import Machine
from spso.spec.packets import COUNT_BITS
from spso.spec.registers import RegisterMap

TRACE_FIELDS = ("x", "v", "p", "g", "f")
RESULT_WORDS = 2  # after `x`: the value in the user's sense, and the violation


class Port(Protocol):
    signature: Any


class WritePort(Port, Protocol):
    """Writes a word of the tables that `en` names, which hold it a few clocks later."""

    en: Signal
    addr: Signal
    data: Signal


def write_port(words: int, tables: int = 1) -> wiring.Signature:
    return wiring.Signature({"en": Out(tables), "addr": Out(range(words)), "data": Out(32)})


class ReadPort[Addressed](Port, Protocol):
    """Pulse `en` and hold `addr`; some clocks later `valid` pulses with `data`."""

    en: Signal
    valid: Signal
    data: Signal

    @property
    def addr(self) -> Addressed: ...


def read_port(address: data.Layout | range) -> wiring.Signature:
    return wiring.Signature({"en": Out(1), "addr": Out(address), "valid": In(1), "data": In(32)})


class OutsidePort(Port, Protocol):
    """Points go out coordinate by coordinate; their values come back in the same order."""

    points: stream.Interface
    values: stream.Interface


def outside_objective() -> wiring.Signature:
    point = data.StructLayout({"data": 32, "last": 1})
    return wiring.Signature(
        {"points": Out(stream.Signature(point)), "values": In(stream.Signature(32))}
    )


class SettingsPort(Port, Protocol):
    """The settings of a run. None may change while the engine is busy.

    Tables power up with the built-in settings and keep their contents through a reset.
    """

    seed: Signal
    iterations: Signal  # 0 runs one iteration
    target: Signal  # in the user's sense; NaN for none
    tol: Signal  # 0 for none
    start_count: Signal
    warm: Signal  # go on from the last run's swarm, if there has been one since a reset
    shift: Signal
    lower: WritePort
    upper: WritePort
    starts: WritePort  # a table for each part, with a coordinate at `coordinate * slots + slot`
    data: WritePort


def settings_port(machine: Machine) -> wiring.Signature:
    search = machine.search
    return wiring.Signature(
        {
            "seed": Out(32),
            "iterations": Out(32),
            "target": Out(32),
            "tol": Out(32 * machine.has_tol),
            "start_count": Out(range(search.swarms * search.particles + 1)),
            "warm": Out(int(machine.warm)),
            "shift": Out(range(search.variables * machine.warm)),
            "lower": Out(write_port(search.variables)),
            "upper": Out(write_port(search.variables)),
            "starts": Out(write_port(search.variables * machine.slots, machine.built_parts)),
            "data": Out(write_port(search.graph.layout.size if search.graph else 0)),
        }
    )


class ControlPort(Port, Protocol):
    """Commands are one-clock pulses."""

    start: Signal  # begin a run, busy or not
    loading: Signal  # a level: the data is not all there, so the first batch must wait
    stepping: Signal  # a level, set no later than `start`: pause after each iteration
    resume: Signal  # leave a pause
    stop: Signal  # finish now, with the last whole iteration's result
    busy: Signal  # from the clock after `start` until done, pauses included
    paused: Signal
    done: Signal  # until the next start
    reached: Signal  # the target ended the run
    converged: Signal  # `tol` did
    progress: Signal  # pulses when an iteration's result can be read


def control_port() -> wiring.Signature:
    commands = {name: Out(1) for name in ["start", "loading", "stepping", "resume", "stop"]}
    status = ["busy", "paused", "done", "reached", "converged", "progress"]
    return wiring.Signature(commands | {name: In(1) for name in status})


class QueuePort(Port, Protocol):
    """What the registers have to do with a queue. The last five serve only a host's ring."""

    open: Signal  # It may take instances.
    tracks: Signal  # Unless 0, an instance goes on from the swarm of the one so many before.
    rewind: Signal  # pulses when `tracks` is written
    busy: Signal  # An instance has begun to arrive, and its result is not yet in its slot.
    ring: WritePort
    queued: Signal
    consumed: Signal
    finished: Signal
    results: ReadPort[Signal]


def queue_port(registers: RegisterMap) -> wiring.Signature:
    return wiring.Signature(
        {
            "open": Out(1),
            "tracks": Out(range(registers.machine.instances + 1)),
            "rewind": Out(1),
            "busy": In(1),
            "ring": Out(write_port(registers.queue.ring_words)),
            "queued": Out(COUNT_BITS),
            "consumed": In(COUNT_BITS),
            "finished": In(COUNT_BITS),
            "results": Out(read_port(range(registers.queue.all_result_words))),
        }
    )


class TraceAddress(Payload):
    """One word of one particle."""

    coordinate: Annotated[Signal, lambda machine: range(machine.search.variables)]
    field: Annotated[Signal, range(len(TRACE_FIELDS))]
    local: Annotated[Signal, lambda machine: range(machine.slots_per_round)]
    round: Annotated[Signal, lambda machine: range(machine.rounds)]
    part: Annotated[Signal, lambda machine: range(machine.built_parts)]


class ResultsPort(Port, Protocol):
    """The best so far, and the particles themselves."""

    hold: Signal  # the snapshot follows the last whole iteration, except while this is high
    iteration: Signal  # 0 until one is whole; `best` then means nothing
    coin_probes: Signal  # evaluations beyond the method's `fixed_evaluations`
    best: ReadPort[Signal]
    trace: ReadPort[TraceAddress]  # only in a traceable machine, and only between steps


def best_port(machine: Machine) -> wiring.Signature:
    return read_port(range(machine.search.variables + RESULT_WORDS))


def results_port(machine: Machine) -> wiring.Signature:
    return wiring.Signature(
        {
            "hold": Out(1),
            "iteration": In(32),
            "coin_probes": In(48 if machine.search.traits.probes.by_coin else 0),
            "best": Out(best_port(machine)),
            "trace": Out(read_port(TraceAddress.layout(machine))),
        }
    )
