"""The parameters of public calls. One that was written for SciPy or pyswarms gets a hint."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Iterable
from typing import Concatenate, ParamSpec, TypeVar

from spso.support.errors import Error

_P = ParamSpec("_P")
_O = TypeVar("_O")
_S = TypeVar("_S")
_T = TypeVar("_T")

_FROM_OTHER_LIBRARIES = {
    "maxiter": "iterations",
    "iters": "iterations",
    "popsize": "particles",
    "n_particles": "particles",
    "rng": "seed",
    "random_state": "seed",
    "init_pos": "x0",
}


def check_options(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(_FROM_OTHER_LIBRARIES.get(name, name), known, 1, 0.75)
            hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(known)}"
            raise Error(f"{owner} has no option {name!r}; {hint}")


def checked(owner: str) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """Makes a call that does not fit the signature an `Error`, which shows the signature."""

    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        signature = inspect.signature(function)
        parameters = [each for each in signature.parameters.values() if each.name != "self"]
        names = [each.name for each in parameters]
        ordered = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)

        @functools.wraps(function, updated=())
        def call(*values: _P.args, **keywords: _P.kwargs) -> _T:
            if not takes_any:
                check_options(owner, keywords, names)
            try:
                signature.bind(*values, **keywords)
            except TypeError as error:
                form = f"{', '.join(ordered)}{', and then only keywords' * (ordered != names)}"
                raise Error(f"{error}: {owner} takes {form}") from None
            return function(*values, **keywords)

        return call

    return decorate


def takes(
    options: Callable[_P, _O], owner: str
) -> Callable[[Callable[[_S, _O], _T]], Callable[Concatenate[_S, _P], _T]]:
    """Gives a method the parameters of the dataclass `options`, and hands it an instance."""
    collect = checked(owner)(options)

    def decorate(method: Callable[[_S, _O], _T]) -> Callable[Concatenate[_S, _P], _T]:
        @functools.wraps(method)
        def call(self: _S, /, *values: _P.args, **keywords: _P.kwargs) -> _T:
            return method(self, collect(*values, **keywords))

        signature = inspect.signature(method)
        parameters = signature.parameters["self"], *inspect.signature(options).parameters.values()
        vars(call)["__signature__"] = signature.replace(parameters=parameters)  # for `help`
        return call

    return decorate
