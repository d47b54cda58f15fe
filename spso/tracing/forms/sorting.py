"""Orders of short vectors, as networks of comparisons."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spso.tracing.array import array, call, cells_of, is_in_trip, refuse, sources_of, wrapped
from spso.tracing.forms.basic import traces

_LONGEST = 64


def short_axis(name: str, a: Any, axis: int | None, longest: int = _LONGEST) -> list[Any]:
    """The slices along an axis that is to be unrolled. Data alone is better left to the host."""
    a = array(a).ravel() if axis is None else array(a)
    slices = np.moveaxis(a, axis or 0, 0)
    sources = sources_of(a)
    if len(slices.cells) > longest or (sources.values and not sources.point and not is_in_trip(a)):
        limit = f"at most {longest} elements along an axis, since each takes operators of its own"
        refuse(f"{name} of values that depend on x can have {limit}", a)
    return list(slices)


def _comparisons(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, as in Knuth's algorithm 5.2.2M."""
    top = 1 << (count - 1).bit_length() >> 1
    for p in (top >> shift for shift in range(top.bit_length())):
        q, r, d = top, 0, p
        while d:
            yield from ((i, i + d) for i in range(count - d) if i & p == r)
            q, r, d = q >> 1, p, q - p


def _sorted(items: list[Any]) -> list[Any]:
    for low, high in _comparisons(len(items)):
        a, b = items[low], items[high]
        swap = (b < a) | np.isnan(a)  # a NaN goes last
        items[low], items[high] = call(np.where, swap, b, a), call(np.where, swap, a, b)
    return items


@traces(np.sort)
def _sort(a: Any, axis: int | None = -1, kind: Any = None) -> Any:
    return np.moveaxis(array(_sorted(short_axis("np.sort", a, axis))), 0, axis or 0)


@traces(np.median)
def _median(a: Any, axis: int | None = None) -> Any:
    items = _sorted(short_axis("np.median", a, axis))
    middle = items[len(items) // 2]
    if len(items) % 2 == 0:
        middle = 0.5 * (items[len(items) // 2 - 1] + middle)
    return call(np.where, np.isnan(items[-1]), np.nan, middle)


def _place_of(compare: np.ufunc, name: str, a: Any, axis: int | None) -> Any:
    """The first among equals, or the first NaN."""
    best, *others = short_axis(name, a, axis)
    place = np.zeros(cells_of(best).shape)
    for index, item in enumerate(others, 1):
        wins = ~compare(item, best) & ~np.isnan(best)
        best, place = call(np.where, wins, item, best), call(np.where, wins, index, place)
    return wrapped(cells_of(place), "i")


traces(np.argmin)(lambda a, axis=None: _place_of(np.greater_equal, "np.argmin", a, axis))
traces(np.argmax)(lambda a, axis=None: _place_of(np.less_equal, "np.argmax", a, axis))
