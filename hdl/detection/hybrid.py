"""What `hybrid` keeps for each swarm: the size and direction of its probe, and when it restarts."""

from typing import Any

from amaranth import Module, Mux, Value
from amaranth.lib import data

from spso.hdl.primitives.logic import following, registered
from spso.spec.methods import FINEST_PROBE, STALL_ITERATIONS, STALL_ULPS

LATENCY = 2  # from the winner's key to the new state


def state_layout(guidance: data.StructLayout, key: Any) -> data.StructLayout:
    return data.StructLayout(
        {"guidance": guidance, "milestone": key, "stalled": range(STALL_ITERATIONS + 1)}
    )


def steer(
    m: Module,
    new: Any,
    last: Any,
    fresh: Value,
    probe_won: Value,
    wins: Value,
    key: Value,
    owner: Any,
) -> None:
    """Drives `new` from the `last` state and the round's outcome. `wins` lags `key` by a clock."""
    gain = registered(m, (last.milestone - key)[: len(key)])
    gained = registered(m, fresh | (wins & (gain > STALL_ULPS)))
    shrink, reverse = last.guidance.shrink, last.guidance.reverse
    coarser = Mux(shrink == 0, 0, shrink - 1)
    failed = Mux(reverse, following(shrink, FINEST_PROBE), shrink)
    m.d.comb += [
        new.guidance.eq(Mux(wins, owner, last.guidance)),
        new.guidance.shrink.eq(Mux(fresh, 0, Mux(probe_won, coarser, failed))),
        new.guidance.reverse.eq(~fresh & ~probe_won & ~reverse),
        new.guidance.scatter.eq(~gained & (last.stalled == STALL_ITERATIONS - 1)),
        new.milestone.eq(Mux(gained, key, last.milestone)),
        new.stalled.eq(Mux(gained, 0, last.stalled + 1)),
    ]
