"""pandas' Series, with pandas' meaning wherever that is not NumPy's. pandas is never imported."""

from typing import Any

import numpy as np

from spso.tracing.array import Special, Traced, array, call, has_labels, refuse, varies

_OPERATORS = {"abs": np.abs, "add": np.add, "sub": np.subtract, "mul": np.multiply}
_OPERATORS |= {"div": np.divide, "pow": np.power, "dot": np.dot, "round": np.round}
# NumPy hands these to the Series' own methods, which skip NaN.
_METHODS: dict[Any, str] = {np.sum: "sum", np.prod: "prod", np.mean: "mean", np.cumsum: "cumsum"}
_METHODS |= {np.min: "min", np.max: "max", np.amin: "min", np.amax: "max"}
_METHODS |= {np.var: "var", np.std: "std"}
_KEEP_LABELS = np.clip, np.round, np.astype


class Series(Traced):
    """A traced vector with an `index`."""

    __slots__ = ("labels",)

    def __init__(self, values: Any, labels: Any) -> None:
        given = array(values)
        super().__init__(given.cells, given.kind)
        self.labels = labels

    @property
    def index(self) -> Any:
        self.tape.read_length(len(self.labels))  # type: ignore[union-attr]
        return self.labels

    @property
    def values(self) -> Any:
        return array(self)

    @property
    def iloc(self) -> _ByPosition:
        return _ByPosition(self)

    def to_numpy(self, dtype: Any = None, copy: bool = False) -> Any:
        return call(np.array, self.values, dtype, copy=copy)

    def copy(self) -> Series:
        return Series(self.values.copy(), self.labels)

    def __getitem__(self, key: Any) -> Any:
        self._check_positional(key)
        return self.iloc[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._check_positional(key)
        self.iloc[key] = value

    def _check_positional(self, key: Any) -> None:
        is_mask = not isinstance(key, slice) and array(key).kind == "b"
        counts = np.array_equal(self.labels, np.arange(len(self.labels)))
        if not (isinstance(key, slice) or is_mask or counts):
            refuse(_advice("a label of a pandas Series", "write .iloc[...] for a position"), self)

    def sum(self, axis: Any = None) -> Any:
        return np.sum(self._filled(0))

    def prod(self, axis: Any = None) -> Any:
        return np.prod(self._filled(1))

    def min(self, axis: Any = None) -> Any:
        return self._unless_empty(np.min(self._filled(np.inf)))

    def max(self, axis: Any = None) -> Any:
        return self._unless_empty(np.max(self._filled(-np.inf)))

    def count(self) -> Any:
        return np.sum(~np.isnan(self.values))

    def mean(self, axis: Any = None) -> Any:
        return self.sum() / self.count()

    def var(self, axis: Any = None, ddof: int = 1) -> Any:
        return ((self - self.mean()) ** 2).sum() / (self.count() - ddof)

    def std(self, axis: Any = None, ddof: int = 1) -> Any:
        return np.sqrt(self.var(ddof=ddof))

    def cumsum(self, axis: Any = None) -> Series:
        values = np.where(np.isnan(self.values), np.nan, np.cumsum(self._filled(0)))
        return Series(values, self.labels)

    def clip(self, lower: Any = None, upper: Any = None) -> Any:
        return call(np.clip, self, lower, upper)

    def shift(self, periods: int = 1) -> Series:
        values = np.roll(self.values, periods).astype(float)
        values[slice(periods) if periods >= 0 else slice(periods, None)] = np.nan
        return Series(values, self.labels)

    def diff(self, periods: int = 1) -> Any:
        return self - self.shift(periods)

    def __getattr__(self, name: str) -> Any:
        if name in _OPERATORS or name in ("any", "all"):
            return lambda *args: call(_OPERATORS.get(name) or getattr(np, name), self, *args)
        if name.startswith("_"):
            raise AttributeError(name)
        return refuse(_advice(f"pandas' Series.{name}", "work on its .to_numpy()"), self)

    def _filled(self, value: float) -> Any:
        values = self.values
        return values if self.kind == "b" else np.where(np.isnan(values), value, values)

    def _unless_empty(self, extreme: Any) -> Any:
        return call(np.where, np.all(np.isnan(self.values)), np.nan, extreme)


class _ByPosition:
    def __init__(self, series: Series) -> None:
        self._series = series

    def __getitem__(self, key: Any) -> Any:
        values = self._series.values[key]
        if not array(values).ndim:
            return values
        if varies(key) and not isinstance(key, slice):
            refuse(_advice("a pandas Series with a traced index", "index its .to_numpy()"), key)
        return Series(values, self._series.labels[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._series.values[key] = value


def _with_labels(function: Any, *args: Any, **options: Any) -> Any:
    given = [value for value in (*args, *options.values()) if has_labels(value)]
    if any(value.ndim > 1 for value in given):
        advice = "take its columns one by one, or its .to_numpy()"
        refuse(_advice("a whole pandas DataFrame", advice), args)
    labels = [value.labels if isinstance(value, Traced) else value.index for value in given]
    if function in _METHODS and isinstance(args[0], Series):
        options = {"ddof": 0} | options if function in (np.var, np.std) else options
        return getattr(args[0], _METHODS[function])(*args[1:], **options)
    aligns = isinstance(function, np.ufunc) or function in (*_KEEP_LABELS, np.dot)
    if aligns and not all(labels[0].equals(other) for other in labels[1:]):
        advice = "give them one index, or work on their .to_numpy()"
        refuse(_advice("pandas' alignment of Series with different indexes", advice), args)

    def plain(value: Any) -> Any:
        return array(value) if has_labels(value) else value

    result = call(function, *map(plain, args), **{k: plain(v) for k, v in options.items()})
    keeps_labels = aligns and isinstance(result, Traced) and result.ndim == 1
    return Series(result, labels[0]) if keeps_labels else result


def _advice(what: str, remedy: str) -> str:
    return f"{what} cannot be traced; {remedy}"


Special.with_labels = _with_labels
