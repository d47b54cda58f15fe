"""The array that a function is traced with."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from spso.support.errors import Error
from spso.tracing import cells as cell_math
from spso.tracing.blame import mistake
from spso.tracing.cells import Cells, is_constant
from spso.tracing.tape import POINT, DataNeeded, Tape, active

# The traced form of each NumPy function; SciPy's go by name. Rearrangements apply to constant
# arrays too, so that a view of one stays a view.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
REARRANGEMENTS: dict[Any, Callable[..., Any]] = {}

_BRANCH = (
    "a Python `if`, `while`, `and`, `or` or `not` cannot depend on x; write "
    "np.where(condition, a, b), and join conditions with &, | and ~"
)
_NUMBER = (
    "this needs a plain number, but the value depends on x; call np.* functions on it, and "
    "store it only in a float array that the function makes, by np.zeros(n) or np.array(values)"
)
_INTEGER = (
    "an integer, a count or an index cannot depend on x; round with np.floor or np.round, "
    "choose with np.where(condition, a, b), and keep values in float arrays"
)
_MASK = (
    "an index or a mask cannot depend on x; keep every element and write np.where(mask, values, 0)"
)


class Traced(NDArrayOperatorsMixin):
    """Behaves as a float64 or boolean array or scalar, and records what is done with it.

    One that holds only constants acts as the real array, except that it can take traced values.
    """

    __slots__ = ("cells", "tape", "truth")

    def __init__(self, cells: Any, truth: bool = False) -> None:
        self.cells: Cells = np.asarray(cells, complex)
        self.truth = truth
        self.tape = active.get()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (target,) = options.pop("out", (None,))
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        if "where" in options:
            return call(function, *inputs, out=target, **options)
        result = call(function, *inputs, **options)
        if isinstance(target, Traced) and target.ndim:
            target[...] = result
            return target
        if isinstance(target, np.ndarray) and not varies(result):
            target[...] = concrete(result)
            return target
        return result  # `+=` binds the name to it

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return call(function, *args, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """For code that the tracer cannot enter: the constants, or an array of traced scalars."""
        if not varies(self):
            return np.array(concrete(self), dtype, copy=copy)
        if dtype not in (None, object):
            refuse(_NUMBER, self)
        scalars = np.empty(self.cells.shape, object)
        for index in np.ndindex(scalars.shape):
            scalars[index] = self._like(self.cells[index])
        return scalars

    def _like(self, cells: Any) -> Any:
        return wrapped(cells, self.truth)

    @property
    def ndim(self) -> int:
        return self.cells.ndim

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(bool if self.truth else float)

    @property
    def shape(self) -> tuple[int, ...]:
        if tape := active.get():
            tape.read_length(self.cells.shape)
        return self.cells.shape

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a scalar has no len()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self._like, self.cells)

    def __getitem__(self, index: Any) -> Any:
        return self._like(self.cells[concrete(index, _MASK)])

    def __setitem__(self, index: Any, value: Any) -> None:
        is_mask = isinstance(index, Traced) and index.truth and varies(index)
        if is_mask and index.cells.shape == self.cells.shape and not cells_of(value).ndim:
            index, value = ..., call(np.where, index, value, self)
        self.cells[concrete(index, _MASK)] = cells_of(value)

    def __bool__(self) -> bool:
        return bool(concrete(self, _BRANCH))

    def __float__(self) -> float:
        return float(concrete(self, _NUMBER))

    def __int__(self) -> int:
        return int(concrete(self, _INTEGER))

    def __index__(self) -> int:
        return concrete(self, _INTEGER).__index__()

    def __hash__(self) -> int:
        return hash(concrete(self, "a value that depends on x cannot be a key; remove the cache"))

    def __round__(self, digits: int | None = None) -> Any:
        return call(np.round, self, digits or 0)

    def __repr__(self) -> str:
        return f"<traced {self.cells.shape or 'scalar'}>"

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __copy__(self) -> Any:
        return self._like(self.cells.copy())

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    @property
    def T(self) -> Any:
        return self._like(self.cells.T)

    @property
    def real(self) -> Any:
        return self

    @property
    def flat(self) -> Any:
        return self._like(self.cells.ravel())

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return call(np.astype, self, dtype, copy=copy)

    def reshape(self, *shape: Any, order: Any = "C") -> Any:
        return self._like(self.cells.reshape(*concrete(shape, _INTEGER), order=order))

    def transpose(self, *axes: Any) -> Any:
        return self._like(self.cells.transpose(*axes))

    def flatten(self, order: Any = "C") -> Any:
        return self._like(self.cells.flatten(order))

    def fill(self, value: Any) -> None:
        self[...] = value

    def item(self, *index: Any) -> Any:
        return self._like(self.cells.item(*index))

    def tolist(self) -> Any:
        return [row.tolist() for row in self] if self.ndim else self

    def __getattr__(self, name: str) -> Any:
        """The other methods of an array are NumPy's functions of the same names."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        function = getattr(np, name, None)
        if function in FUNCTIONS or function in REARRANGEMENTS:
            return partial(call, function, self)
        return getattr(concrete(self, unsupported(f"the array method {name}")), name)


def current_tape() -> Tape:
    tape = active.get()
    if tape is None:
        raise Error("a traced value was used outside its trace; keep no results between calls")
    return tape


def wrapped(cells: Any, truth: bool = False) -> Any:
    """Cells as a user's value: a constant scalar is NumPy's own."""
    cells = np.asarray(cells)
    if cells.ndim or not is_constant(cells):
        return Traced(cells, truth)
    return np.bool_(cells.real) if truth else np.float64(cells.real)


def traced_in(value: Any) -> Iterator[Traced]:
    """The traced arrays in nested lists, tuples and object arrays."""
    if isinstance(value, Traced):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from traced_in(item)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield from traced_in(value.tolist())


def varies(value: Any) -> bool:
    return any(not is_constant(array.cells) for array in traced_in(value))


def cells_of(value: Any) -> Cells:
    if isinstance(value, Traced):
        if value.tape is not current_tape() and varies(value):
            refuse("this value is left from an earlier call; keep no results between calls")
        return value.cells
    if isinstance(value, list | tuple):
        return np.array([cells_of(item) for item in value], complex)
    array = np.asarray(value)
    if array.dtype == object and next(traced_in(array), None) is not None:
        return cells_of(array.tolist())
    if array.dtype.kind == "c":
        refuse("complex numbers are not supported; work with the real and imaginary parts")
    if array.dtype.kind not in "biuf":
        return np.array([float(item) for item in array.flat], complex).reshape(array.shape)
    return array.astype(complex)


def array(value: Any) -> Any:
    """`value` as a traced array, also if it is constant."""
    return Traced(cells_of(value), is_truth(value))


def is_truth(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(is_truth, value))
    return isinstance(value, bool) or getattr(value, "dtype", None) == np.bool_


def concrete(value: Any, message: str = _NUMBER) -> Any:
    """`value` with real arrays in place of traced ones, or a refusal with `message`."""
    if varies(value):
        refuse(message, value)
    if isinstance(value, Traced):
        return value.cells.real != 0 if value.truth else value.cells.real
    if type(value) in (list, tuple):
        return type(value)(concrete(item) for item in value)
    return value


def refuse(message: str, value: Any = None) -> NoReturn:
    """Ends the trace. If `value` depends on run-time data alone, the next holds those fixed."""
    tape, sources = current_tape(), 0
    for array in traced_in(value):
        sources |= cell_math.sources(tape, cells_of(array))
    tape.fail(DataNeeded(sources) if sources and not sources & POINT else mistake(message))


def unsupported(name: str) -> str:
    return (
        f"{name} is not supported on values that depend on x; write it with arithmetic, "
        "np.where and the functions in docs/objectives.md"
    )


def call(function: Any, /, *args: Any, **options: Any) -> Any:
    """A NumPy function of arguments that may be traced."""
    arguments = args, tuple(options.values())
    if varies(arguments):
        return _traced_call(function, *args, **options)
    if function in REARRANGEMENTS and args and isinstance(args[0], Traced):
        return REARRANGEMENTS[function](*args, **options)
    result = function(*concrete(args), **{key: concrete(item) for key, item in options.items()})
    if type(result) is np.ndarray and result.dtype.kind == "f" and result.ndim and active.get():
        return Traced(result)
    return result


def _traced_call(function: Any, /, *args: Any, out: Any = None, **options: Any) -> Any:
    name, arguments = _name(function), (args, tuple(options.values()))
    traced_form = FUNCTIONS.get(function) or REARRANGEMENTS.get(function) or FUNCTIONS.get(name)
    if traced_form is None:
        refuse(unsupported(name), arguments)
    mask = options.pop("where", True) if isinstance(function, np.ufunc) else True
    try:
        result = traced_form(*args, **options)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:  # not from the form's signature
            raise
        keywords = ", ".join(f"{keyword}=" for keyword in options)
        refuse(unsupported(f"{name} with {keywords or 'these arguments'}"), arguments)
    if mask is not True:
        result = call(np.where, mask, result, 0 if out is None else out)
    if isinstance(out, Traced):
        out[...] = result
        return out
    return result


def _name(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{_name(owner)}.{function.__name__}"
    module = str(getattr(function, "__module__", "")).replace("numpy", "np")
    return f"{module}.{function.__name__}".removeprefix(".")
