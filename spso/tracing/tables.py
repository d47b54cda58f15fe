"""Run-time data: from a user's arrays to the rows and columns of a graph's fields."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.bounds import numbers
from spso.spec import limits
from spso.spec.binary32 import Floats
from spso.spec.graph import Field, Rows
from spso.support.errors import Error

LOOSE_VALUES = 16  # up to so many, an array that is only indexed is held as scalars


@dataclass(frozen=True, eq=False)
class Table:
    """One named scalar or array, and how a run may change it."""

    name: str
    values: NDArray[np.float64]
    axis: int  # the one that counts the rows: the first, unless another was long and longer
    field: Field | None = None  # None if the graph does not read it
    fewest: int = 1  # rows
    reason: str = ""  # why its shape, or if `constant` its values, cannot change
    constant: bool = False

    @classmethod
    def of(cls, name: str, value: Any) -> "Table":
        values = _checked(name, value)
        is_long = max(values.shape, default=0) > LOOSE_VALUES
        table = cls(name, values, int(np.argmax(values.shape)) if is_long else 0)
        rows, columns = table.matrix(table.values).shape
        if rows > limits.ROWS or columns > limits.COLUMNS:
            limit = f"the limit is {limits.ROWS:,} rows of {limits.COLUMNS}; thin or average them"
            raise Error(f"{name!r} has {rows:,} rows of {columns:,} values, but {limit}")
        return table

    @property
    def rows(self) -> int:
        return self.values.shape[self.axis] if self.values.ndim else 1

    @property
    def columns(self) -> int:
        return self.values.size // self.rows

    def shape(self, rows: int) -> tuple[int, ...]:
        return tuple(rows if i == self.axis else n for i, n in enumerate(self.values.shape))

    def matrix(self, values: NDArray[Any]) -> NDArray[Any]:
        """`values` as rows and columns."""
        return np.moveaxis(np.atleast_1d(values), self.axis, 0).reshape(-1, self.columns)

    def replaced(self, value: Any) -> NDArray[np.float64]:
        """Checks new values for one run."""
        name, field, old = self.name, self.field, self.values
        new = _checked(name, value)
        new = new.reshape(old.shape) if new.size == old.size == 1 else new
        if self.constant and not np.array_equal(new, old, equal_nan=True):
            raise Error(f"{name!r} cannot change, since {self.reason}; make a new Problem with it")
        if new.shape == old.shape or field is None:
            return new
        shapes = f"{name!r} has shape {new.shape}, but was traced with {old.shape}"
        if new.ndim != old.ndim or new.shape != self.shape(rows := new.shape[self.axis]):
            raise Error(f"{shapes}; only its number of rows can change without a new Problem")
        if not isinstance(field.rows, Rows):
            raise Error(f"{shapes}, and {self.reason}; keep that shape, or make a new Problem")
        if rows > field.capacity:
            advice = f"make the Problem with capacity={rows} (at most {limits.ROWS})"
            raise Error(
                f"{name!r} has {rows} rows, but there is room for {field.capacity}; {advice}"
            )
        if rows < self.fewest:
            raise Error(f"{name!r} has {rows} rows, but the objective needs at least {self.fewest}")
        return new


def run_data(tables: Sequence[Table], changes: Any) -> dict[str, Floats]:
    """`Settings.data`, with `changes` in place of the values that they name."""
    if not isinstance(changes, Mapping):
        raise Error('data must map names to values, as in data={"y": y}')
    names = [table.name for table in tables]
    for name in changes:
        if name not in names:
            known = f"it has {', '.join(names)}" if names else "give it to Problem as data= first"
            raise Error(f"the problem has no data called {name!r}; {known}")
    data: dict[str, Floats] = {}
    for table in tables:
        values = table.replaced(changes[table.name]) if table.name in changes else table.values
        if table.field is not None:
            data[table.name] = (
                table.matrix(values).reshape(-1, table.field.columns).astype(np.float32)
            )
    for table in tables:
        rows = table.field and table.field.rows
        if isinstance(rows, Rows) and len(data[table.name]) != len(data[rows.name]):
            counts = (f"{name!r} has {len(data[name])} rows" for name in (rows.name, table.name))
            raise Error(f"{' and '.join(counts)}, but they are combined row by row; give both")
    return data


def default_capacity(rows: int) -> int:
    """Room for twice the rows, and no less than a block RAM holds anyway."""
    return min(max(256, 2 ** math.ceil(math.log2(2 * rows))), limits.ROWS)


def _checked(name: str, value: Any) -> NDArray[np.float64]:
    values = numbers(value, f"the data {name!r}")
    if not values.size:
        raise Error(f"the data {name!r} is empty; give at least one value")
    if np.ma.is_masked(value) or np.equal(np.array(value, object), np.array(None)).any():
        raise Error(f"the data {name!r} has missing values; remove those rows")
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    if largest > np.finfo(np.float32).max or 0 < largest < np.finfo(np.float32).smallest_normal:
        raise Error(
            f"the data {name!r} holds {largest:.3g}, outside float32's range; change its units"
        )
    return values
