"""The array that a function is traced with, and the one way by which it calls NumPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np

from spso.support.signatures import signature_of
from spso.tracing import cells as cell_math
from spso.tracing import vectors
from spso.tracing.blame import calling_library, here, mistake, untraceable
from spso.tracing.cells import Cells, is_constant
from spso.tracing.tape import DataNeeded, Sources, Unroll, active, current_tape

Form = Callable[..., Any]

# The traced form of each function; SciPy's go by name. Rearrangements apply to constant arrays too,
# so that a view of one stays a view.
FUNCTIONS: dict[Any, Form] = {}
REARRANGEMENTS: dict[Any, Form] = {}


class Special:
    """The forms of what is no one function. Like the others, they are registered from forms/."""

    python_operator: Form  # a ufunc, as the operator of Python's own scalars
    get_item: Form  # with a traced index
    set_item: Form
    with_labels: Form  # a function of pandas' objects
    on_host: Form  # a function of run-time data that has no form


_BRANCH = (
    "this `if`, `while`, `and`, `or` or `not` cannot depend on x: it is a `while` or a filter, or "
    "its function's source is not at hand. Write np.where(condition, a, b), and join conditions "
    "with &, | and ~; for a `while`, write a `for` with a `break`"
)
_NUMBER = (
    "this needs a plain number, but the value depends on x; call np.* functions on it, and "
    "store it only in a float array, as from np.zeros(n) or np.array(values)"
)
INTEGER = (
    "a count, a shape or the end of a slice cannot depend on x; keep every element, and choose "
    "with np.where(condition, a, b)"
)
_PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex}


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Any], ...]:
    """The methods for `a + b`, for `b + a` and for `a += b`."""

    def operate(a: Any, b: Any) -> Any:
        is_python = [is_python_scalar(value) for value in (a, b)]
        if any(is_python) and any(isinstance(value, list | tuple | str) for value in (a, b)):
            return NotImplemented  # as in `[0] * len(y)`
        if not all(is_python):
            return call(ufunc, a, b)
        return Special.python_operator(ufunc, a, b)

    def in_place(a: Traced, b: Any) -> Any:
        if not a.ndim:
            return operate(a, b)
        a[...] = operate(a, b)
        return a

    return operate, lambda a, b: operate(b, a), in_place


class Traced:
    """Behaves as an array or a scalar of NumPy's `kind`, and records what is done with it.

    A `python` one is a scalar of Python's own, whose truths add up as numbers. One that holds only
    constants acts as the real array, except that it can take traced values.
    """

    __slots__ = ("cells", "kind", "python", "tape")
    __pandas_priority__ = 5000  # so that a Series on the left of an operator leaves it to us
    labels: Any = None  # the index of a pandas Series

    def __init__(self, cells: Any, kind: str = "f", python: bool = False) -> None:
        self.cells: Cells = np.asarray(cells)
        self.kind = "c" if self.cells.dtype.kind == "c" else kind.replace("c", "f")
        self.python, self.tape = python, active.get()

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __divmod__, __rdivmod__, _ = _operators(np.divmod)
    __lt__, __gt__, _ = _operators(np.less)
    __le__, __ge__, _ = _operators(np.less_equal)
    __eq__, _, _ = _operators(np.equal)  # type: ignore[assignment]
    __ne__, _, _ = _operators(np.not_equal)  # type: ignore[assignment]

    def _unary(self, ufunc: np.ufunc) -> Any:
        return Special.python_operator(ufunc, self) if self.python else call(ufunc, self)

    def __neg__(self) -> Any:
        return self._unary(np.negative)

    def __pos__(self) -> Any:
        return self._unary(np.positive)

    def __abs__(self) -> Any:
        return self._unary(np.absolute)

    def __invert__(self) -> Any:
        return self._unary(np.invert)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            (options["out"],) = options["out"]
        return call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return call(function, *args, **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """For code that the tracer cannot enter: the constants, or an array of traced scalars."""
        if not varies(self) or dtype not in (None, object) or sources_of(self).is_known:
            return np.array(concrete(self), dtype, copy=copy)
        scalars = np.empty(self.cells.shape, object)
        for index in np.ndindex(scalars.shape):
            scalars[index] = self._like(self.cells[index])
        return scalars

    def _like(self, cells: Any) -> Any:
        return wrapped(cells, self.kind)

    @property
    def ndim(self) -> int:
        return self.cells.ndim

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(_PYTHON_TYPES[self.kind])

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(length(self, axis) for axis in range(self.ndim))

    @property
    def size(self) -> Any:
        first, *others = self.shape or (1,)
        for other in others:
            first = first * other
        return first

    def __len__(self) -> int:
        if tape := active.get():
            tape.read_length(len(self.cells))
        return len(self.cells)

    def __iter__(self) -> Iterator[Any]:
        return map(self._like, self.cells)

    def __getitem__(self, index: Any) -> Any:
        if varies(index):
            return Special.get_item(self, index)
        return self._like(self.cells[concrete(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        if self.kind == "b" and kind_of(value) != "b":
            value = array(value) != 0
        if kind_of(value) == "c" != self.kind:
            value = array(value).real
        if varies(index):
            Special.set_item(self, index, value)
        else:
            self.cells[concrete(index)] = cells_of(value)

    def __bool__(self) -> bool:
        return bool(concrete(self, _BRANCH))

    def __float__(self) -> float:
        return float(concrete(self))

    def __complex__(self) -> complex:
        return complex(concrete(self))

    def __int__(self) -> int:
        return int(concrete(self, INTEGER))

    def __index__(self) -> int:
        return concrete(self, INTEGER).__index__()

    def __hash__(self) -> int:
        advice = "index a list or an array in place of a dict, and cache nothing"
        return hash(concrete(self, f"a value that depends on x cannot be a key; {advice}"))

    def __round__(self, digits: int | None = None) -> Any:
        rounded = call(np.round, self, digits or 0)
        return rounded if digits is not None else wrapped(cells_of(rounded), "i", python=True)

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
        return wrapped(self.cells.real, self.kind, self.python)

    @property
    def imag(self) -> Any:
        return wrapped(self.cells.imag, self.kind, self.python)

    @property
    def flat(self) -> Any:
        return self._like(self.cells.reshape(-1))

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return call(np.astype, self, dtype, copy=copy)

    def reshape(self, *shape: Any, order: Any = "C") -> Any:
        return self._like(self.cells.reshape(*concrete(shape, INTEGER), order=order))

    def transpose(self, *axes: Any) -> Any:
        return self._like(self.cells.transpose(*axes))

    def flatten(self, order: Any = "C") -> Any:
        return self._like(self.cells.flatten(order))

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: int = -1) -> None:
        self[...] = call(np.sort, self, axis)

    def item(self, *index: Any) -> Any:
        return wrapped(self.cells.item(*index), self.kind, python=True)

    def tolist(self) -> Any:
        return [Traced(row, self.kind).tolist() for row in self.cells] if self.ndim else self.item()

    def __getattr__(self, name: str) -> Any:
        """The other methods of an array are NumPy's functions of the same names."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        function = getattr(np, name, None)
        if function in FUNCTIONS or function in REARRANGEMENTS:
            return partial(call, function, self)
        if varies(self) and name in ("argsort", "nonzero", "searchsorted"):
            return partial(call, function, self)
        return getattr(concrete(self, unsupported(f"the array method {name}")), name)


def length(value: Traced, axis: int) -> Any:
    """The length of an axis. If it may follow the data's rows, it is traced."""
    tape, number = active.get(), value.cells.shape[axis]
    if tape is None:
        return number
    if tables := vectors.follows(tape, value.cells, axis):
        return Traced(cell_math.of_step(tape, tape.count(number, tables)), "i", python=True)
    tape.read_length(number)
    return number


def items_of(values: Any) -> list[Any]:
    """As `list`, which would ask for the length and so pin it."""
    return list(iter(values))


def wrapped(cells: Any, kind: str = "f", python: bool = False) -> Any:
    """Cells as a user's value: a constant scalar is NumPy's or Python's own."""
    value = Traced(cells, kind, python and not np.ndim(cells))
    return value if value.ndim or not is_constant(value.cells) else _real(value, value.cells)


def lifted(value: Any) -> Any:
    """A real array as a traced one with the same memory, so that it can take traced values."""
    if type(value) is np.ndarray and value.dtype.char in "dD" and value.ndim and active.get():
        return Traced(value)
    return value


def traced_in(value: Any) -> Iterator[Traced]:
    """The traced arrays in nested lists, tuples, slices and object arrays."""
    if isinstance(value, Traced):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from traced_in(item)
    elif isinstance(value, slice):
        yield from traced_in((value.start, value.stop, value.step))
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield from traced_in(value.tolist())


def varies(value: Any) -> bool:
    return any(not is_constant(array.cells) for array in traced_in(value))


def is_in_trip(value: Any) -> bool:
    """Whether it differs between the trips of the open loop."""
    parts = (part for each in traced_in(value) for part in cell_math.parts(each.cells))
    return current_tape().loop is not None and any(cell_math.are_in_trip(p).any() for p in parts)


def sources_of(value: Any) -> Sources:
    found = [cells_of(each).ravel() for each in traced_in(value)]
    return cell_math.sources(current_tape(), np.concatenate(found)) if found else Sources()


def cells_of(value: Any) -> Cells:
    if isinstance(value, Traced):
        if value.tape is not active.get() and varies(value):
            refuse("this value is left from an earlier call; keep no results between calls")
        return value.cells
    if isinstance(value, list | tuple):
        return np.array([cells_of(item) for item in value]) if value else np.empty(0)
    array = np.asarray(value)
    if array.dtype == object and next(traced_in(array), None) is not None:
        return cells_of(array.tolist())
    if array.dtype.kind not in "biufc":
        return np.array([float(item) for item in array.flat]).reshape(array.shape)
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)


def kind_of(value: Any) -> str:
    """NumPy's letter for the type of its elements: b, i, f or c."""
    if isinstance(value, Traced):
        return value.kind
    if isinstance(value, list | tuple):
        return widest(*map(kind_of, value)) if value else "f"
    array = np.asarray(value)
    if array.dtype == object and array.ndim:
        return kind_of(array.tolist())
    return {"b": "b", "i": "i", "u": "i", "c": "c"}.get(array.dtype.kind, "f")


def widest(*kinds: str) -> str:
    return max(kinds, key="bifc".index)


def is_python_scalar(value: Any) -> bool:
    return value.python if isinstance(value, Traced) else type(value) in _PYTHON_TYPES.values()


def array(value: Any) -> Any:
    """`value` as a plain traced array, also if it is constant."""
    return Traced(cells_of(value), kind_of(value))


def concrete(value: Any, message: str = _NUMBER) -> Any:
    """`value` with real arrays in place of traced ones, or a refusal with `message`.

    What depends only on numbers of rows has a value. Unless it is just a length, they are pinned.
    """
    if type(value) in (list, tuple):
        return type(value)(concrete(item, message) for item in value)
    if isinstance(value, slice):
        return slice(*concrete((value.start, value.stop, value.step), message))
    if not varies(value):
        return _real(value, value.cells) if isinstance(value, Traced) else value
    tape, sources = current_tape(), sources_of(value)
    if not sources.is_known or is_in_trip(value) or kind_of(value) == "c":
        refuse(message, value)
    if any(tape.steps[place].name != "count" for place in cell_math.steps_in(cells_of(value))):
        tape.pinned.setdefault(sources.rows, here())
    like = value if isinstance(value, Traced) else array(value)
    return _real(like, cell_math.values(tape, like.cells))


def _real(like: Traced, numbers: Cells) -> Any:
    if like.kind == "b" or (like.kind == "i" and (numbers == np.rint(numbers)).all()):
        numbers = numbers.astype(_PYTHON_TYPES[like.kind])
    return numbers.item() if like.python else numbers if numbers.ndim else numbers[()]


def refuse(message: str, value: Any = None) -> NoReturn:
    """Ends the trace. If `value` depends on run-time data alone, the tracer is told on which."""
    tape, sources = current_tape(), sources_of(value)
    if is_in_trip(value):
        tape.fail(Unroll())
    if library := calling_library():
        message = untraceable(library)
    if sources.values and not sources.point:
        tape.fail(DataNeeded(sources.values, message))
    tape.fail(mistake(message))


def unsupported(name: str) -> str:
    return (
        f"{name} is not supported on values that depend on x; write it with arithmetic, "
        "np.where and the functions in docs/objectives.md"
    )


def call(function: Any, /, *args: Any, out: Any = None, **options: Any) -> Any:
    """A function of NumPy's or SciPy's, of arguments that may be traced."""
    if isinstance(function, np.ufunc) and len(args) == function.nin + 1:
        *args, out = args  # type: ignore[assignment]
    if out is not None:
        return _into(out[0] if isinstance(out, tuple) else out, function, args, options)
    if varies((args, tuple(options.values()))):
        if any(map(has_labels, (*args, *options.values()))):
            return Special.with_labels(function, *args, **options)
        return _traced_call(function, args, options)
    if function in REARRANGEMENTS and args and type(args[0]) is Traced:
        return REARRANGEMENTS[function](*args, **options)
    result = function(*concrete(args), **{key: concrete(item) for key, item in options.items()})
    is_narrow = type(result) is np.ndarray and result.dtype.char in "efF" and result.ndim
    return array(result) if is_narrow and active.get() else lifted(result)


def has_labels(value: Any) -> bool:
    """Whether it is one of pandas' objects, or stands for one."""
    return value.labels is not None if isinstance(value, Traced) else hasattr(type(value), "iloc")


def _into(out: Any, function: Any, args: Any, options: dict[str, Any]) -> Any:
    """A call with `out=`, as `+=` on a real array makes too."""
    mask = options.pop("where", True) if isinstance(function, np.ufunc) else True
    result = call(function, *args, **options)
    result = result if mask is True else call(np.where, mask, result, out)
    target = lifted(out)
    if isinstance(target, Traced) or not varies(result):
        target[...] = result if isinstance(target, Traced) else concrete(result)
        return target
    if out.dtype.kind in "fc":  # it is too narrow for cells, so whatever still reads it must fail
        out[...] = np.nan
    return array(call(np.broadcast_to, result, out.shape)).copy()


def _traced_call(function: Any, args: Any, options: dict[str, Any]) -> Any:
    tape = current_tape()
    failure = tape.failure
    try:
        return _by_form(function, args, options)
    except DataNeeded:
        if (result := Special.on_host(function, args, options)) is None:
            raise
        tape.failure = failure
        return result


def _by_form(function: Any, args: Any, options: dict[str, Any]) -> Any:
    name, arguments = name_of(function), (args, tuple(options.values()))
    form = FUNCTIONS.get(function) or REARRANGEMENTS.get(function) or FUNCTIONS.get(name)
    if form is None:
        sources = sources_of(arguments)
        if sources.is_known and not is_in_trip(arguments):
            if (result := Special.on_host(function, args, options)) is not None:
                return result
            return call(function, *concrete(args), **{k: concrete(v) for k, v in options.items()})
        if name.startswith("scipy") and sources.point and not isinstance(function, np.ufunc):
            return function(*args, **options)  # some of SciPy is plain NumPy
        refuse(unsupported(name), arguments)
    if isinstance(function, np.ufunc) and "where" in options:
        others = {key: value for key, value in options.items() if key != "where"}
        return call(np.where, options["where"], form(*args, **others), 0)
    try:
        return form(*args, **options)
    except TypeError:
        try:
            signature_of(form).bind(*args, **options)
        except TypeError:
            keywords = ", ".join(f"{keyword}=" for keyword in options)
            refuse(unsupported(f"{name} with {keywords or 'these arguments'}"), arguments)
        raise


def name_of(function: Any) -> str:
    """As a user would write it. A ufunc that is not NumPy's is taken for SciPy's."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, np.ufunc):
        return f"{name_of(owner)}.{function.__name__}"
    if isinstance(function, np.ufunc):
        return f"{'np' if hasattr(np, function.__name__) else 'scipy.special'}.{function.__name__}"
    module = str(getattr(function, "__module__", "")).replace("numpy", "np").partition("._")[0]
    return f"{module}.{function.__name__}".removeprefix(".")
