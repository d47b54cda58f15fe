"""The interfaces between the engine and the logic around it, each as its driver sees it."""

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from spso.spec.machine import Machine

TRACE_FIELDS = ("x", "v", "p", "g", "f")


def write_port(words: int, tables: int = 1) -> wiring.Signature:
    """Writes a word of the tables that `en` names, which hold it a few clocks later."""
    return wiring.Signature({"en": Out(tables), "addr": Out(range(words)), "data": Out(32)})


def read_port(address: data.Layout | range) -> wiring.Signature:
    """Pulse `en` and hold `addr`; some clocks later `valid` pulses with `data`."""
    return wiring.Signature({"en": Out(1), "addr": Out(address), "valid": In(1), "data": In(32)})


def outside_objective() -> wiring.Signature:
    """Points go out coordinate by coordinate; their values come back in the same order."""
    point = data.StructLayout({"data": 32, "last": 1})
    return wiring.Signature(
        {"points": Out(stream.Signature(point)), "values": In(stream.Signature(32))}
    )


def settings_port(machine: Machine) -> wiring.Signature:
    """The settings of a run. None may change while the engine is busy.

    Tables power up with the built-in settings and keep their contents through a reset.
    """
    search = machine.search
    return wiring.Signature(
        {
            "seed": Out(32),
            "iterations": Out(32),  # 0 runs one iteration
            "target": Out(32),  # in the user's sense; NaN for none
            "start_count": Out(range(search.swarms * search.particles + 1)),
            "lower": Out(write_port(search.variables)),
            "upper": Out(write_port(search.variables)),
            # A coordinate of a particle's start is word `coordinate * slots + slot` of its part.
            "starts": Out(write_port(search.variables * machine.slots, machine.built_parts)),
            "data": Out(write_port(search.graph.layout.size if search.graph else 0)),
        }
    )


def control_port() -> wiring.Signature:
    """Commands are one-clock pulses."""
    return wiring.Signature(
        {
            "start": Out(1),  # forget everything and begin, busy or not
            "stepping": Out(1),  # a level, set no later than `start`: pause after each iteration
            "resume": Out(1),  # leave a pause
            "stop": Out(1),  # finish now, with the last whole iteration's result
            "busy": In(1),  # from the clock after `start` until done, pauses included
            "paused": In(1),
            "done": In(1),  # until the next start
            "reached": In(1),  # the target ended the run
            "progress": In(1),  # pulses when an iteration's result can be read
        }
    )


def results_port(machine: Machine) -> wiring.Signature:
    """The best so far, and the particles themselves."""
    search = machine.search
    particle_word = data.StructLayout(
        {
            "coordinate": range(search.variables),
            "field": range(len(TRACE_FIELDS)),
            "local": range(machine.slots_per_round),  # a slot is `round * share + local`
            "round": range(machine.rounds),
            "part": range(machine.built_parts),
        }
    )
    return wiring.Signature(
        {
            # The snapshot follows the last whole iteration, except while `hold` is high.
            "hold": Out(1),
            "iteration": In(32),  # 0 until one is whole; `best` then means nothing
            "tossed_probes": In(48 if search.method.tosses else 0),  # beyond `fixed_evaluations`
            # `x`, then the value in the user's sense, then the violation.
            "best": Out(read_port(range(search.variables + 2))),
            # Answers only if the machine is traceable, and means something only between steps.
            "trace": Out(read_port(particle_word)),
        }
    )
