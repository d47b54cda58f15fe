"""The parameters of public calls. One that was written for SciPy or pyswarms gets a hint."""

import difflib
import functools
from collections.abc import Callable, Collection, Iterable
from typing import Concatenate

from spso.support.errors import Error
from spso.support.signatures import signature_of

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


def checked[**P, T](owner: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Makes a call that does not fit the signature an `Error`, which shows the signature."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        signature = signature_of(function)
        parameters = [each for each in signature.parameters.values() if each.name != "self"]
        names = [each.name for each in parameters]
        ordered = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)

        @functools.wraps(function, updated=())
        def call(*values: P.args, **keywords: P.kwargs) -> T:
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


def takes[**P, Options, S, T](
    options: Callable[P, Options], owner: str
) -> Callable[[Callable[[S, Options], T]], Callable[Concatenate[S, P], T]]:
    """Gives a method the parameters of the dataclass `options`, and hands it an instance."""
    collect = checked(owner)(options)

    def decorate(method: Callable[[S, Options], T]) -> Callable[Concatenate[S, P], T]:
        @functools.wraps(method)
        def call(self: S, /, *values: P.args, **keywords: P.kwargs) -> T:
            return method(self, collect(*values, **keywords))

        signature = signature_of(method)
        parameters = signature.parameters["self"], *signature_of(options).parameters.values()
        vars(call)["__signature__"] = signature.replace(parameters=parameters)  # for `help`
        return call

    return decorate
