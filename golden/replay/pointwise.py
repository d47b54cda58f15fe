"""Replays a function that treats each of its points alike, however many there are."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from threading import Lock
from time import perf_counter

from spso.golden.replay.gauge import Gauge
from spso.golden.replay.kernels import LANES
from spso.golden.replay.symbols import Array
from spso.golden.replay.tape import Named, Tape, padded

Function = Callable[[Named, int], dict[str, Array]]

_MOST_FORMS = 16


class Pointwise:
    """`function(arrays, points)`, whose results have an element for each point."""

    def __init__(self, function: Function) -> None:
        self._function, self._lock = function, Lock()
        self._gauges: dict[Hashable, Gauge] = defaultdict(Gauge)
        self._players: dict[Hashable, _Player] = {}

    def __call__(self, inputs: Named, fixed: Named, points: int) -> dict[str, Array]:
        """The points are the last axis of each of `inputs`. `fixed` must never be changed."""
        # Nearly equal numbers of points share a tape.
        room = points + -points % max(LANES, 1 << points.bit_length() >> 4)
        form = room, len(inputs), *[each.shape for each in fixed.values()]
        if (player := self._players.get(form)) is None:
            if len(self._gauges) > _MOST_FORMS:
                self._gauges, self._players = defaultdict(Gauge), {}
            if not (gauge := self._gauges[form]).is_due:
                start = perf_counter()
                results = self._function({**inputs, **fixed}, points)
                gauge.add(perf_counter() - start)
                return results
            player = self._players[form] = _Player(self._function, inputs, fixed, room)
        with self._lock:
            return player(inputs, fixed, points)


class _Player:
    def __init__(self, function: Function, inputs: Named, fixed: Named, room: int) -> None:
        arrays = {name: padded((*a.shape[:-1], room), a.dtype) for name, a in inputs.items()}
        arrays |= {name: padded(each.shape, each.dtype) for name, each in fixed.items()}

        def results(symbols: Named) -> Named:
            return {(name,): values for name, values in function(symbols, room).items()}

        self._play, self._arrays, self._fixed = Tape(results, arrays).bound(arrays), arrays, None
        self._results = [(key[0], each) for key, each in arrays.items() if type(key) is tuple]

    def __call__(self, inputs: Named, fixed: Named, points: int) -> dict[str, Array]:
        if fixed is not self._fixed:
            self._fixed = None
            for name, values in fixed.items():
                self._arrays[name][...] = values
            self._fixed = fixed
        for name, values in inputs.items():
            self._arrays[name][..., :points] = values
        self._play()
        return {name: values[:points].copy() for name, values in self._results}
