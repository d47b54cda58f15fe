"""All that some code can change: its variables, and the lists, objects and arrays within reach."""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from sys import modules
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from spso.tracing.array import Traced
from spso.tracing.blame import is_traced_through

MISSING: Any = object()  # the value of a variable, key or attribute that is not there
WHOLE: Any = object()  # the key under which a variable, a list or an array has its one value
_DEEPEST = 12


class Slot(NamedTuple):
    holder: int  # its id
    key: Any


Changes = dict[Slot, Any]


class Unlike(Exception):
    """Two values differ in more than their numbers."""


class State:
    """A snapshot of what `roots` reach. A list's value is a tuple, and an array's is a copy."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.holders: dict[int, Any] = {}
        self.names: dict[int, str] = {}  # of the variables, by the ids of their cells
        self.functions: list[FunctionType] = []
        self._saved: dict[int, dict[Any, Any]] = {}
        pending, seen = list(roots), {}
        while pending:
            value = pending.pop()
            if id(value) not in seen:
                seen[id(value)] = value  # which keeps its id from being used again
                pending += self._explore(value)

    def original(self, slot: Slot) -> Any:
        return self._saved[slot.holder].get(slot.key, MISSING)

    def changes(self) -> Changes:
        """The slots that differ from the snapshot: arrays first, and then the innermost."""
        found: Changes = {}
        for identity, holder in reversed(self.holders.items()):
            saved = self._saved[identity]
            if isinstance(holder, np.ndarray):
                if holder.tobytes() != saved[WHOLE].tobytes():
                    found = {Slot(identity, WHOLE): holder.copy()} | found
                continue
            now = _read(holder)
            for key in now | saved:
                new, old = now.get(key, MISSING), saved.get(key, MISSING)
                is_list = isinstance(holder, list | deque)
                if not (are_identical(new, old) if is_list else new is old):
                    found[Slot(identity, key)] = new
        return found

    def restore(self) -> None:
        self.apply({slot: self.original(slot) for slot in self.changes()})

    def apply(self, changes: Mapping[Slot, Any]) -> None:
        for (identity, key), value in changes.items():
            _write(self.holders[identity], key, value)

    def _hold(self, holder: Any, identity: int | None = None) -> list[Any]:
        identity = id(holder) if identity is None else identity
        if identity not in self.holders:
            self.holders[identity], self._saved[identity] = holder, _read(holder)
        return list(self._saved[identity].values())

    def _explore(self, value: Any) -> Iterable[Any]:
        """Holds a value if it can change, and returns what it reaches."""
        match value:
            case Traced() if value.ndim:
                return [value.cells]
            case np.ndarray():
                root = owner(value)
                if root.flags.writeable and root.flags.forc and root.ndim:
                    has_cells = value.dtype.char in "dD" and root.dtype.char not in "dD"
                    self._hold(root.view(float) if has_cells else root, id(root))
                return []
            case list() | deque() | dict() | CellType():
                return self._hold(value)
            case tuple():
                return [item for item in value if not isinstance(item, float | int | str)]
            case MethodType():
                return value.__self__, value.__func__
            case partial():
                return value.func, value.args, value.keywords
            case property():
                return value.fget, value.fset
            case staticmethod() | classmethod():
                return [value.__func__]
            case FunctionType() if is_traced_through(value.__globals__):
                return self._explore_function(value)
            case type() if _is_users(value):
                return [*self._hold(value), *value.__bases__]
        return [vars(value), type(value)] if is_record(value) else []

    def _explore_function(self, function: FunctionType) -> Iterator[Any]:
        self.functions.append(function)
        cells = function.__closure__ or ()
        self.names.update(zip(map(id, cells), function.__code__.co_freevars, strict=True))
        yield from (*cells, function.__defaults__, function.__kwdefaults__, vars(function))
        names, namespaces = _names(function.__code__), [function.__globals__]
        for namespace in namespaces:
            self._hold(namespace)
            for value in map(namespace.get, names):
                is_module = isinstance(value, ModuleType) and is_traced_through(vars(value))
                if is_module and all(vars(value) is not other for other in namespaces):
                    namespaces.append(vars(value))
                yield value


@cache
def _names(code: CodeType) -> tuple[str, ...]:
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return tuple(dict.fromkeys(sum(inner, code.co_names)))


def _read(holder: Any) -> dict[Any, Any]:
    match holder:
        case CellType():
            with suppress(ValueError):
                return {WHOLE: holder.cell_contents}
            return {}
        case np.ndarray():
            return {WHOLE: holder.copy()}
        case list() | deque():
            return {WHOLE: tuple(holder)}
    items = vars(holder).items() if isinstance(holder, type) else holder.items()
    return {key: value for key, value in list(items) if key != "__warningregistry__"}


def _write(holder: Any, key: Any, value: Any) -> None:
    match holder, value is MISSING:
        case CellType(), True:
            with suppress(ValueError):
                del holder.cell_contents
        case CellType(), False:
            holder.cell_contents = value
        case np.ndarray(), _:
            holder[...] = value.cells if isinstance(value, Traced) else value
        case list() | deque(), _:
            holder.clear()
            holder.extend(value)
        case type(), _:
            delattr(holder, key) if value is MISSING else setattr(holder, key, value)
        case _, True:
            holder.pop(key, None)
        case _:
            holder[key] = value


def owner(array: np.ndarray) -> np.ndarray:
    """The array that a view's memory belongs to."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def are_identical(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all(one is other for one, other in zip(a, b, strict=True))


def _is_users(kind: type) -> bool:
    module = modules.get(kind.__module__)
    return is_traced_through(vars(module) if module else {"__name__": kind.__module__})


def is_record(value: Any) -> bool:
    """Whether it is an object of the user's, whose attributes are its state."""
    is_users = type(value) is SimpleNamespace or _is_users(type(value))
    return is_users and hasattr(value, "__dict__") and not isinstance(value, type)


def is_number(value: Any) -> bool:
    """Or an array of them."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufc"
    return isinstance(value, Traced) or type(value) in (bool, int, float, complex)


def combined(leaf: Callable[..., Any], *values: Any, depth: int = 0) -> Any:
    """Values of one structure, with `leaf` of each set of their numbers. It may raise `Unlike`."""
    first, *others = values
    if others and all(other is first for other in others):
        return first
    if all(map(is_number, values)):
        return leaf(*values)
    if any(type(other) is not type(first) for other in others) or depth > _DEEPEST:
        raise Unlike
    if isinstance(first, list | tuple | deque):
        contents = [dict(enumerate(value)) for value in values]
    elif isinstance(first, dict) or is_record(first):
        contents = [value if isinstance(value, dict) else vars(value) for value in values]
    elif not others or (isinstance(first, str) and len(set(values)) == 1):
        return first
    else:
        raise Unlike
    if any(content.keys() != contents[0].keys() for content in contents):
        raise Unlike
    new = {k: combined(leaf, *(each[k] for each in contents), depth=depth + 1) for k in contents[0]}
    return _rebuilt(first, new)


def _rebuilt(like: Any, contents: dict[Any, Any]) -> Any:
    if isinstance(like, tuple):
        return tuple.__new__(type(like), contents.values())
    new = copy.copy(like)
    if isinstance(new, list | deque):
        _write(new, WHOLE, contents.values())
    else:
        (new if isinstance(new, dict) else vars(new)).update(contents)
    return new
