"""Replays methods that assign new arrays to the attributes of some objects."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np

from spso.golden.replay.gauge import Gauge
from spso.golden.replay.symbols import Array, Symbol
from spso.golden.replay.tape import Named, Tape, padded, padded_copies


@np.errstate(all="ignore")
def quietly(method: Callable[..., object], *arguments: Array) -> None:
    """Without a warning of overflow or NaN, as in machine code."""
    method(*arguments)


@dataclass
class _Shared:
    """What all states of one form have in common."""

    gauge: Gauge = field(default_factory=Gauge)
    tapes: dict[Hashable, Tape] = field(default_factory=dict)


@lru_cache(maxsize=32)
def shared_by(form: Hashable) -> _Shared:
    return _Shared()


class State:
    """The arrays of `owners`. Once it replays, they change in place, and nobody may replace them.

    `form` must tell apart all else that the methods depend on. They are sure to be called `runs`
    times.
    """

    def __init__(self, owners: Sequence[object], form: Hashable, runs: int) -> None:
        # One of them holds this, and a cycle would keep their arrays alive.
        self._references, self._runs = [weakref.ref(owner) for owner in owners], runs
        self._shared = shared_by((form, *((k, a.shape, a.dtype) for k, a in self._now().items())))
        self._arrays: dict[Hashable, Array] = {}
        self._plays: dict[Hashable, tuple[Callable[[], None], list[Array]]] = {}

    def call(self, method: Callable[..., object], *arguments: Array) -> None:
        """A replay leaves alone any attribute that is no array."""
        key = method.__name__, len(arguments)
        if key not in self._plays:
            if not (self._arrays or self._shared.gauge.is_due):
                start = perf_counter()
                quietly(method, *arguments)
                self._shared.gauge.add(perf_counter() - start, max(self._runs, 1))
                self._runs = 0
                return
            self._bind(key, method, arguments)
        play, places = self._plays[key]
        for place, argument in zip(places, arguments, strict=True):
            place[...] = argument
        play()

    @property
    def _owners(self) -> list[dict[str, Any]]:
        return [vars(reference()) for reference in self._references]

    def _now(self, kind: type = np.ndarray) -> dict[tuple[int, str], Any]:
        owners = enumerate(self._owners)
        return {(n, k): v for n, owner in owners for k, v in owner.items() if type(v) is kind}

    def _assign(self, values: Named) -> None:
        owners = self._owners
        for (number, name), value in values.items():
            owners[number][name] = value

    def _bind(self, key: Hashable, method: Callable[..., object], given: Sequence[Array]) -> None:
        if not self._arrays:
            self._arrays = padded_copies(self._now())
            self._assign(self._arrays)
        places = [padded(each.shape, each.dtype) for each in given]
        arrays = self._arrays | dict(enumerate(places))

        def changes(symbols: Named) -> Named:
            saved = [owner.copy() for owner in self._owners]
            try:
                self._assign({name: symbols[name] for name in self._arrays})
                quietly(method, *(symbols[number] for number in range(len(given))))
                after = self._now(Symbol) | self._now()
            finally:
                for owner, attributes in zip(self._owners, saved, strict=True):
                    owner.update(attributes)
            return {name: each for name, each in after.items() if each is not symbols[name]}

        if key not in self._shared.tapes:
            self._shared.tapes[key] = Tape(changes, arrays)
        self._plays[key] = self._shared.tapes[key].bound(arrays), places
