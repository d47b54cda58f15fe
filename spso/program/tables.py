"""Run-time data as the user gives it, and the ways in which a run may change it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spso.spec import limits
from spso.support.errors import Error

LOOSE_VALUES = 16  # up to so many, an array that is only indexed is held as scalars
_MOST_DOUBLED, _RAM_ROWS = 8192, 1024

Arrays = dict[str, NDArray[Any]]  # of float64 or complex128, in the shapes that the user gave


@dataclass(frozen=True, eq=False)
class Table:
    """One named scalar or array."""

    name: str
    values: NDArray[Any]
    axis: int  # the one that counts the rows: the first, unless another was long and longer
    kind: str = "f"  # as it was traced, in NumPy's letters: b, i, f or c
    length: str | None = None  # the run-time length that its rows are, by its first table's name
    capacity: int = 0  # the most rows, if it has such a length
    fewest: int = 1  # rows
    reason: str = ""  # why its shape, or if `constant` its values, cannot change
    constant: bool = False

    @classmethod
    def of(cls, name: str, value: Any) -> Table:
        values = _numbers(name, value)
        is_long = max(values.shape, default=0) > LOOSE_VALUES
        kind = np.asarray(value).dtype.kind.replace("u", "i").replace("O", values.dtype.kind)
        table = cls(name, values, int(np.argmax(values.shape)) if is_long else 0, kind)
        if table.rows > limits.ROWS or table.columns > limits.COLUMNS:
            size = f"{table.rows:,} rows of {table.columns:,} values"
            limit = f"the limit is {limits.ROWS:,} rows of {limits.COLUMNS}; thin or average them"
            raise Error(f"{name!r} has {size}, but {limit}")
        return table

    @property
    def rows(self) -> int:
        return self.values.shape[self.axis] if self.values.ndim else 1

    @property
    def columns(self) -> int:
        return self.values.size // self.rows

    def shape(self, rows: int) -> tuple[int, ...]:
        return tuple(rows if i == self.axis else n for i, n in enumerate(self.values.shape))

    def matrix(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """`values` as rows and columns. A complex column is two: real, then imaginary."""
        matrix = (np.moveaxis(values, self.axis, 0) if self.axis else values).reshape(
            -1, self.columns
        )
        return np.ascontiguousarray(matrix).view(np.float64)

    def resized(self, rows: int) -> NDArray[Any]:
        """Its own values, cut short or repeated."""
        return self.values.take(range(rows), self.axis, mode="wrap")

    def replaced(self, value: Any) -> NDArray[Any]:
        """Checks new values for one run."""
        name, old = self.name, self.values
        new = _numbers(name, value)
        new = new.reshape(old.shape) if new.size == old.size == 1 else new
        if np.iscomplexobj(new) and self.kind != "c":
            raise Error(f"{name!r} is complex, but was traced as real; make a new Problem with it")
        if self.kind == "b" and not np.isin(new, (0, 1)).all():
            raise Error(f"{name!r} was traced as truths; give it only False and True, or 0 and 1")
        if self.constant and not np.array_equal(new, old, equal_nan=True):
            raise Error(f"{name!r} cannot change, since {self.reason}; make a new Problem with it")
        if new.shape != old.shape:
            self._check_shape(new.shape)
        return new.astype(old.dtype, copy=False)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        name = self.name
        shapes = f"{name!r} has shape {shape}, but was traced with {self.values.shape}"
        if len(shape) != self.values.ndim or shape != self.shape(rows := shape[self.axis]):
            raise Error(f"{shapes}; only its number of rows can change without a new Problem")
        if self.length is None:
            raise Error(f"{shapes}, and {self.reason}; keep that shape, or make a new Problem")
        if rows > self.capacity:
            advice = f"make the Problem with capacity={rows} (at most {limits.ROWS})"
            raise Error(
                f"{name!r} has {rows} rows, but there is room for {self.capacity}; {advice}"
            )
        if rows < self.fewest:
            raise Error(f"{name!r} has {rows} rows, but the objective needs at least {self.fewest}")


def run_arrays(tables: Sequence[Table], changes: Any) -> Arrays:
    """The checked values of every table, with `changes` in place of those that they name."""
    if not isinstance(changes, Mapping):
        raise Error('data must map names to values, as in data={"y": y}')
    names = [table.name for table in tables]
    for name in changes:
        if name not in names:
            known = f"it has {', '.join(names)}" if names else "give it to Problem as data= first"
            raise Error(f"the problem has no data called {name!r}; {known}")
    arrays = {
        t.name: t.replaced(changes[t.name]) if t.name in changes else t.values for t in tables
    }
    rows = {t.name: arrays[t.name].shape[t.axis] for t in tables if t.length}
    for table in tables:
        if table.length:
            pair = table.length, table.name
            if rows[table.name] != rows[table.length]:
                counts = " and ".join(f"{name!r} has {rows[name]} rows" for name in pair)
                raise Error(f"{counts}, but they are combined row by row; give both")
            _check_labels({name: changes.get(name) for name in pair})
    return arrays


def matrices(tables: Sequence[Table], arrays: Arrays) -> dict[str, NDArray[np.float64]]:
    return {table.name: table.matrix(arrays[table.name]) for table in tables}


def default_capacity(rows: int) -> int:
    """Room for twice the rows, unless so many take a large share of a chip's RAM."""
    if 2 * rows > _MOST_DOUBLED:
        return max(_MOST_DOUBLED, math.ceil(rows / _RAM_ROWS) * _RAM_ROWS)
    return max(256, 2 ** math.ceil(math.log2(2 * rows)))  # a block RAM holds 256 anyway


def _check_labels(given: Mapping[str, Any]) -> None:
    """pandas would pair the rows of two Series by their labels, and a chip pairs them by place."""
    labels = [value.index for value in given.values() if hasattr(value, "iloc")]
    if len(labels) == 2 and not labels[0].equals(labels[1]):
        names = " and ".join(map(repr, given))
        raise Error(f"{names} have different pandas indexes; align them, or give .to_numpy()")


def _numbers(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.array(value)
        if array.dtype.kind not in "biufcO":
            raise TypeError
        values = array.astype(complex if array.dtype.kind == "c" else float)
    except TypeError, ValueError, OverflowError:
        raise Error(f"the data {name!r} must be real numbers, in rows of equal length") from None
    if not values.size:
        raise Error(f"the data {name!r} is empty; give at least one value")
    if np.ma.is_masked(value) or (array.dtype == object and None in array.ravel().tolist()):
        raise Error(f"the data {name!r} has missing values; remove those rows")
    return values
