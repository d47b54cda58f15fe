"""A function of named arrays, recorded once, as lines that the machine code plays."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from operator import add, mul
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from spso.golden.replay import kernels
from spso.golden.replay.kernels import OPERANDS, Kernel
from spso.golden.replay.symbols import Array, Block, Recorder, Step

Named = Mapping[Any, Any]

_SPARE = 8 * kernels.LANES  # bytes after each array, for a kernel to run into
_ALIGNMENT = 64  # a cache line
_ADDRESSES = slice(3, 3 + OPERANDS)


def padded(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """Zeros that a tape may use."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _SPARE + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _ALIGNMENT)


def padded_copies(arrays: Named) -> dict[Any, Array]:
    copies = {name: padded(each.shape, each.dtype) for name, each in arrays.items()}
    for name, copy in copies.items():
        copy[...] = arrays[name]
    return copies


class Tape:
    """What `function` does to arrays like these. It returns the arrays that it changes or adds."""

    def __init__(self, function: Callable[[Named], Named], arrays: Named) -> None:
        recorder = Recorder()
        named = {name: recorder.empty(each.shape, each.dtype) for name, each in arrays.items()}
        given = len(named)
        results = {name: recorder.symbol(each) for name, each in function(dict(named)).items()}
        # One that is a view of an argument must be read before that is overwritten.
        results = {n: each.copy() if each.slot < given else each for n, each in results.items()}
        for name, result in results.items():
            if name not in named:
                named[name] = recorder.empty(result.shape, result.dtype)
            assert (named[name].shape, named[name].dtype) == (result.shape, result.dtype), name
            recorder.copy(named[name], result)
        self._named = {name: (each.slot, each.shape, each.dtype) for name, each in named.items()}

        blocks = _needed(recorder.blocks, {named[name].slot for name in results})
        outside = {each.slot for each in named.values()}
        self._places, self._size = _placed(blocks, recorder, outside)
        self._constants = [(self._places[s], np.ravel(c)) for s, c in recorder.constants.items()]
        lines = [line for block in blocks for line in _lines(block)]
        self._slots = np.array([slots for _, slots, _ in lines])
        addresses = kernels.addresses(kernel for kernel, _, _ in lines)
        self._lines = np.column_stack([addresses, [numbers for _, _, numbers in lines]])

    def bound(self, arrays: dict[Hashable, Array]) -> Callable[[], None]:
        """A function that plays it on these `padded` arrays. Those that it adds are put there."""
        memory = padded([self._size], np.uint8)
        for place, constant in self._constants:
            memory[place : place + constant.nbytes] = constant.view(np.uint8)
        starts = self._places + memory.ctypes.data
        for name, (slot, shape, dtype) in self._named.items():
            if name not in arrays:
                arrays[name] = padded(shape, dtype)
            assert (arrays[name].shape, arrays[name].dtype) == (shape, dtype), name
            starts[slot] = arrays[name].ctypes.data
        lines = self._lines.copy()
        lines[:, _ADDRESSES] += starts[self._slots]
        player = kernels.player()
        assert player
        play = partial(player, lines.ctypes.data, len(lines))
        vars(play)["keeps_alive"] = lines, memory, list(arrays.values())
        return play


def _needed(blocks: list[Block], slots: set[int]) -> list[Block]:
    """Only the steps that these slots depend on."""
    for block in reversed(blocks):
        before = None
        while before != len(slots):  # In a loop, a step may read what a later one has written.
            before = len(slots)
            for step in reversed(block.steps):
                if step.symbols[0].slot in slots:
                    slots.update([each.slot for each in step.symbols])
            before = before if block.trips else len(slots)
    kept = (Block([s for s in b.steps if s.symbols[0].slot in slots], b.trips) for b in blocks)
    return [block for block in kept if block.steps]


def _placed(blocks: list[Block], recorder: Recorder, outside: set[int]) -> tuple[Array, int]:
    """Where each slot lies in a memory, and its size. Reusing dead slots keeps it in the cache."""
    spans: dict[int, list[int]] = {}  # from a slot's first step to its last
    now = 0
    for steps, trips in blocks:
        top, end = now, now + len(steps) - 1
        for step in steps:
            for symbol in step.symbols:
                span = spans.setdefault(symbol.slot, [top if symbol.trip_stride else now, now])
                span[1] = end if trips and span[0] <= top else max(span[1], now)
            now += 1
    spans |= {slot: [-1, now] for slot in recorder.constants}

    events = [(span[0], False, slot) for slot, span in spans.items() if slot not in outside]
    events += [(spans[slot][1], True, slot) for _, _, slot in events]
    places, size = [0] * len(recorder.sizes), 0
    free: dict[int, list[int]] = defaultdict(list)
    for _, dies, slot in sorted(events):
        room = (recorder.sizes[slot] + _SPARE + _ALIGNMENT - 1) & -_ALIGNMENT
        if dies:
            free[room].append(places[slot])
        elif free[room]:
            places[slot] = free[room].pop()
        else:
            places[slot], size = size, size + room
    return np.array(places), size


def _lines(block: Block) -> Iterator[tuple[Kernel, list[int], list[int]]]:
    """For each, its kernel, the slots of its operands, and its other numbers."""
    for step in block.steps:
        kernel, count, shape, strides = _rows(step)
        symbols = step.symbols + step.symbols[:1] * (OPERANDS - len(step.symbols))
        slots, offsets = [each.slot for each in symbols], [each.offset for each in symbols]
        strides += strides[:1] * (OPERANDS - len(strides))
        if block.trips:
            assert not shape, "a loop's steps must be on single rows"
            trips = block.trips * (step is block.steps[-1])
            yield kernel, slots, [count, trips, *offsets, *[each.trip_stride for each in symbols]]
        elif not shape:
            yield kernel, slots, [count, 1, *offsets, *[0] * OPERANDS]
        else:
            for index in product(*map(range, shape[:-1])):
                shifts = (sum(map(mul, index, each, strict=False)) for each in strides)
                starts = map(add, offsets, shifts, strict=True)
                yield kernel, slots, [count, shape[-1], *starts, *[each[-1] for each in strides]]


def _rows(step: Step) -> tuple[Kernel, int, tuple[int, ...], list[tuple[int, ...]]]:
    """A step as calls of a kernel: the count of each, their shape, and each symbol's strides."""
    name, symbols = step
    layouts = [each.layout for each in symbols]
    count = 1
    if name == "argmin":
        count, layouts[1] = layouts[1].shape[-1], layouts[1][..., :1]
    views = np.nditer(layouts, order="C").itviews  # with as few axes as can be
    shape, strides = views[0].shape, [view.strides for view in views]
    moving = [False] * len(views)  # unless the last axis suits a kernel: a call for each element
    if views[0].size == 1:
        shape, strides = (), [view.strides[:0] for view in views]
    elif name != "argmin" and all(view.strides[-1] in (0, view.itemsize) for view in views):
        along = [view.strides[-1] != 0 for view in views]
        if name != "take" or along[1:3] == [False, True]:
            count, shape, moving = shape[-1], shape[:-1], along
            strides = [each[:-1] for each in strides]
    dtypes = tuple([each.dtype for each in symbols])
    return Kernel(name, dtypes, tuple(moving[1:])), count, shape, strides
