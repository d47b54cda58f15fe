"""What a `for` runs over, in a form that can give the item of any trip."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from spso.tracing import vectors
from spso.tracing.array import (
    Traced,
    array,
    cells_of,
    has_labels,
    is_python_scalar,
    kind_of,
    sources_of,
    wrapped,
)
from spso.tracing.control.state import is_number
from spso.tracing.tape import current_tape


@dataclass(frozen=True)
class Indexed:
    """`count` items. `item` takes a traced index; iterating gives the real ones."""

    real: Any
    count: int
    item: Callable[[Any], Any]
    follows: int = 0  # the tables whose rows the count may follow

    def __iter__(self) -> Iterator[Any]:
        return iter(self.real)


def indexed(items: Any) -> Indexed | None:
    if isinstance(items, Indexed):
        return items
    if isinstance(items, range):
        return Indexed(items, len(items), lambda trip: _scaled(trip, items.start, items.step))
    if type(items) in (list, tuple) and items and _is_numeric(items[0]):
        return Indexed(items, len(items), lambda trip: _of_list(items, trip), _follows(items[:2]))
    if (is_number(items) or (has_labels(items) and items.ndim == 1)) and np.ndim(items):
        count = len(items.cells if isinstance(items, Traced) else items)
        follows = _follows(items) if isinstance(items, Traced) else 0
        return Indexed(items, count, lambda trip: array(items)[trip], follows)
    return None


def _scaled(trip: Any, start: int, step: int) -> Any:
    trip = trip if step == 1 else trip * step
    return trip + start if start else trip


def _is_numeric(item: Any) -> bool:
    return all(map(is_number, item)) if type(item) in (list, tuple) else is_number(item)


def _follows(items: Any) -> int:
    try:
        return vectors.follows(current_tape(), cells_of(items), 0)
    except TypeError, ValueError:  # they are not all alike
        return 0


def _of_list(items: Any, trip: Any) -> Any:
    item = array(items)[trip]
    if type(items[0]) in (list, tuple):
        return type(items[0])(_of_list(column, trip) for column in zip(*items, strict=True))
    return wrapped(cells_of(item), kind_of(item), is_python_scalar(items[0]))


def _range(*ends: Any) -> Indexed:
    real = range(*ends)
    rows = sources_of(ends).rows
    return Indexed(real, len(real), lambda trip: _scaled(trip, real.start, real.step), rows)


def _zip(*sources: Any, strict: bool = False) -> Any:
    real, each = zip(*sources, strict=strict), [indexed(source) for source in sources]
    found = [one for one in each if one is not None]
    if not found or len(found) < len(each) or (strict and len({one.count for one in found}) > 1):
        return real
    follows = int(np.bitwise_or.reduce([one.follows for one in found], dtype=object))
    count = min(one.count for one in found)
    return Indexed(real, count, lambda trip: tuple(one.item(trip) for one in found), follows)


def _enumerate(iterable: Any, start: int = 0) -> Any:
    real, found = enumerate(iterable, start), indexed(iterable)
    if found is None:
        return real
    return Indexed(
        real, found.count, lambda n: (_scaled(n, start, 1), found.item(n)), found.follows
    )


def _reversed(sequence: Any) -> Any:
    real = sequence.real if isinstance(sequence, Indexed) else sequence
    if isinstance(real, range | list | tuple | Traced | np.ndarray):
        return real[::-1]
    return reversed(real)


BUILDERS: dict[Any, Callable[..., Any]] = {
    range: _range,
    zip: _zip,
    enumerate: _enumerate,
    reversed: _reversed,
}
