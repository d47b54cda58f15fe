"""Arrays that hold no values, and write down what NumPy is asked to do with them.

Whatever a tape could not repeat, such as an `if` on a value, raises `UnrecordableError`.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partialmethod
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from spso.golden.replay import kernels

Array = NDArray[Any]

_TRUTH, _INDEX = np.dtype(bool), np.dtype(np.int64)
_TESTS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_TESTS |= {"isnan", "isfinite"}
_LOGICAL = {"logical_and": "bitwise_and", "logical_or": "bitwise_or", "logical_not": "invert"}


class UnrecordableError(TypeError):
    pass


class Step(NamedTuple):
    name: str
    symbols: tuple[Symbol, ...]  # the result, and then the operands


class Block(NamedTuple):
    steps: list[Step]
    trips: int = 0  # unless 0, it is a loop


class Recorder:
    """Each result gets a *slot* of memory to itself, and never changes, so none is made twice."""

    def __init__(self) -> None:
        self.blocks = [Block([])]
        self.sizes: list[int] = []  # of each slot, in bytes
        self.constants: dict[int, Array] = {}  # by slot
        self._known: dict[object, Symbol] = {}
        self._unused = np.empty(8, np.uint8)  # the memory of all layouts

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Symbol:
        self.sizes.append(size := math.prod(shape) * np.dtype(dtype).itemsize)
        if size > len(self._unused):
            self._unused = np.empty(size, np.uint8)
        return Symbol(self, len(self.sizes) - 1, np.ndarray(shape, dtype, self._unused))

    def symbol(self, value: Any, dtype: np.dtype | None = None) -> Symbol:
        """Anything else is a constant."""
        if type(value) is Symbol:
            return value if dtype is None else value.astype(dtype, copy=False)
        array = np.asarray(value, dtype)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._known:
            self._known[key] = self.empty(array.shape, array.dtype)
            self.constants[self._known[key].slot] = array
        return self._known[key]

    def apply(self, name: str, dtype: np.dtype, *operands: Symbol) -> Symbol:
        key = name, dtype, *[each.identity for each in operands]
        if (result := self._known.get(key)) is None:
            shape = np.broadcast(*[each.layout for each in operands]).shape
            result = self._known[key] = self.empty(shape, dtype)
            self.write(name, result, *operands)
        return result

    def write(self, name: str, *symbols: Symbol) -> None:
        """A kernel spoils what follows its result, so a slot must be filled from its start on."""
        if symbols[0].size:
            self.blocks[-1].steps.append(Step(name, symbols))

    def copy(self, target: Symbol, value: Any) -> None:
        self.write("astype", target, self.symbol(value))

    @contextmanager
    def loop(self, trips: int) -> Iterator[Callable[[Any], Symbol]]:
        """Repeats what is recorded within. It yields a function for a vector's row on each trip."""

        def row(vector: Any) -> Symbol:
            vector = self.symbol(vector)
            return Symbol(self, vector.slot, vector[0].layout, vector.offset, vector.strides[0])

        known = self._known.copy()
        self.blocks.append(Block([], trips))
        yield row
        self.blocks.append(Block([]))
        self._known = known

    def elementwise(self, name: str, *values: Any, dtype: DTypeLike | None = None) -> Symbol:
        if name == "ldexp":
            return self._ldexp(*values)
        if name in _LOGICAL:
            name, dtype = _LOGICAL[name], _TRUTH
        common = _common(values) if dtype is None else np.dtype(dtype)
        is_shift = name.endswith("_shift")
        if not kernels.body(name, common) or (is_shift and not _is_within(values[1], common)):
            raise UnrecordableError(f"np.{name} of {common}")
        operands = [self.symbol(value, common) for value in values]
        return self.apply(name, _TRUTH if name in _TESTS else common, *operands)

    def _ldexp(self, fraction: Any, exponent: Any) -> Symbol:
        """The product is exact in float64, so it is rounded once."""
        if fraction.dtype != np.float32:
            raise UnrecordableError(f"np.ldexp of {fraction.dtype}")
        exponent = np.minimum(np.maximum(self.symbol(exponent), -300), 300)
        power = (exponent.astype(np.int64) + 1023 << 52).view(np.float64)
        return (fraction * power).astype(np.float32)

    def where(self, condition: Any, *choices: Any) -> Symbol:
        common = _common(choices)
        operands = [self.symbol(choice, common) for choice in choices]
        return self.apply("where", common, *operands, self.symbol(condition, _TRUTH))

    def take(self, table: Any, index: Any) -> Symbol:
        table, index = self.symbol(table).ravelled(), self.symbol(index, _INDEX)
        starts = table[(..., 0, *[None] * index.ndim)]
        return self.apply("take", table.dtype, starts, index, self.symbol(table.shape[-1] - 1))

    def concatenate(self, arrays: Sequence[Any]) -> Symbol:
        pieces = [self.symbol(each) for each in arrays]
        result = self.empty((sum(map(len, pieces)), *pieces[0].shape[1:]), _common(pieces))
        start = 0
        for piece in pieces:
            self.copy(result[start : (start := start + len(piece))], piece)
        return result

    def fold(self, name: str, vector: Symbol, keeps_all: bool) -> Symbol:
        """From left to right along the first axis: every partial result, or only the last."""
        result = self.empty(vector.shape if keeps_all else (1, *vector.shape[1:]), vector.dtype)
        self.copy(result[0], vector[0])
        if len(vector) > 1:
            with self.loop(len(vector) - 1) as row:
                last, new = (row(result), row(result[1:])) if keeps_all else (result[0],) * 2
                self.write(name, new, last, row(vector[1:]))
        return result if keeps_all else result[0]


class Symbol:
    """A view of a slot. `layout` has its shape and strides, and values that mean nothing."""

    __slots__ = "dtype", "identity", "layout", "offset", "recorder", "shape", "slot", "trip_stride"

    def __init__(
        self, recorder: Recorder, slot: int, layout: Array, offset: int = 0, trip_stride: int = 0
    ) -> None:
        self.recorder, self.slot, self.layout = recorder, slot, layout
        self.offset, self.trip_stride = offset, trip_stride
        self.shape, self.dtype = layout.shape, layout.dtype
        self.identity = slot, offset, trip_stride, self.dtype, self.shape, layout.strides

    ndim = property(lambda self: self.layout.ndim)
    size = property(lambda self: self.layout.size)
    strides = property(lambda self: self.layout.strides)

    def __len__(self) -> int:
        return len(self.layout)

    def _viewed(self, layout: Array, shift: int = 0) -> Symbol:
        return Symbol(self.recorder, self.slot, layout, self.offset + shift, self.trip_stride)

    def __getitem__(self, index: Any) -> Symbol:
        index = index if isinstance(index, tuple) else (index,)
        if not all(each is None or each is ... or type(each) in (int, slice) for each in index):
            raise UnrecordableError("an array as an index")
        layout = self.layout[index if ... in index else (*index, ...)]
        return self._viewed(layout, layout.ctypes.data - self.layout.ctypes.data)

    def view(self, dtype: DTypeLike) -> Symbol:
        return self._viewed(self.layout.view(dtype))

    def reshape(self, *shape: Any) -> Symbol:
        whole = self if self.layout.flags.c_contiguous else self.copy()
        return whole._viewed(whole.layout.reshape(*shape))

    def ravel(self) -> Symbol:
        return self.reshape(-1)

    def ravelled(self) -> Symbol:
        """With no gaps along its last axis."""
        return (
            self if self.shape[-1] == 1 or self.strides[-1] == self.dtype.itemsize else self.copy()
        )

    def astype(self, dtype: DTypeLike, order: str = "C", copy: bool = True) -> Symbol:
        dtype = np.dtype(dtype)
        return self if dtype == self.dtype else self.recorder.apply("astype", dtype, self)

    def copy(self) -> Symbol:
        return self.recorder.apply("astype", self.dtype, self)

    def argmin(self, axis: int, keepdims: bool = False) -> Symbol:
        if axis != -1 or self.dtype != _INDEX:
            raise UnrecordableError("argmin, but for integers along the last axis")
        result = self.recorder.empty((*self.shape[:-1], 1), _INDEX)
        self.recorder.write("argmin", result, self.ravelled())
        return result if keepdims else result[..., 0]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **options: Any) -> Symbol:
        if method == "__call__" and options.keys() <= {"dtype"}:
            return self.recorder.elementwise(ufunc.__name__, *values, **options)
        is_fold = method in ("reduce", "accumulate") and ufunc in (np.add, np.multiply)
        if not is_fold or self.ndim != 2 or self.dtype.kind != "f" or options.pop("axis") != 0:
            raise UnrecordableError(f"np.{ufunc.__name__}.{method} with {options}")
        return self.recorder.fold(ufunc.__name__, self, keeps_all=method == "accumulate")

    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Any:
        match function.__name__, values, len(options):
            case "where", [_, _, _], 0:
                return self.recorder.where(*values)
            case "concatenate", [arrays], 0:
                return self.recorder.concatenate(arrays)
            case "stack", [arrays], 0:
                return self.recorder.concatenate([each[None] for each in arrays])
            case "broadcast_to", [_, shape], 0:
                return self._viewed(np.broadcast_to(self.layout, shape))
            case "zeros_like" | "shape" | "ndim", _, _:
                return function(self.layout, *values[1:], **options)
        raise UnrecordableError(f"np.{function.__name__}")

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UnrecordableError("the values of an array")

    __array__ = __bool__ = __float__ = __index__ = __setitem__ = _refuse

    def _forward(self, name: str, *other: Any) -> Symbol:
        return self.recorder.elementwise(name, self, *other)

    def _reflected(self, name: str, other: Any) -> Symbol:
        return self.recorder.elementwise(name, other, self)

    def _in_place(self, name: str, other: Any) -> Symbol:
        """Only the name that is assigned to gets the result; other views keep the old values."""
        return self._forward(name, other).astype(self.dtype)


_ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
_ARITHMETIC |= {"lshift": "left_shift", "rshift": "right_shift"}
_ARITHMETIC |= {name: f"bitwise_{name}" for name in ("and", "or", "xor")}
_OTHERS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal"}
_OTHERS |= {"ne": "not_equal", "neg": "negative", "abs": "absolute", "invert": "invert"}
for _operator, _name in (_ARITHMETIC | _OTHERS).items():
    setattr(Symbol, f"__{_operator}__", partialmethod(Symbol._forward, _name))
for _operator, _name in _ARITHMETIC.items():
    setattr(Symbol, f"__r{_operator}__", partialmethod(Symbol._reflected, _name))
    setattr(Symbol, f"__i{_operator}__", partialmethod(Symbol._in_place, _name))


def take(table: Array, index: Array) -> Array:
    """`table[..., index]`, where an index beyond an end stands for that end."""
    if recorder := recorder_of(table, index):
        return recorder.take(table, index)  # type: ignore[return-value]
    return table.take(index, axis=-1, mode="clip")


def may_hold(flags: Array) -> bool:
    """False only if none is set. It lets NumPy skip work that would change nothing."""
    return type(flags) is Symbol or bool(flags.any())


def recorder_of(*values: Any) -> Recorder | None:
    for value in values:
        if type(value) is Symbol:
            return value.recorder
    return None


def _common(values: Sequence[Any]) -> np.dtype:
    return np.result_type(*[each.dtype if type(each) is Symbol else each for each in values])


def _is_within(shift: Any, dtype: np.dtype) -> bool:
    return isinstance(shift, int | np.integer) and 0 <= int(shift) < 8 * dtype.itemsize
