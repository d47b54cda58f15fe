"""A method with its coefficients, and the table of the built-in ones.

Each has a file here for its traits, and one of the same name in `golden/methods/` and in
`hdl/methods/` for its two halves.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from spso.spec.binary32 import Floats
from spso.spec.methods.coefficients import Uniform, Values, levels
from spso.spec.methods.hybrid import HYBRID
from spso.spec.methods.pso import PSO
from spso.spec.methods.salp import SALP
from spso.spec.methods.sp_pso import SP1, SP2, SP3, SP4
from spso.spec.methods.traits import Traits
from spso.support.errors import Error

BUILT_IN: Mapping[str, Traits] = {
    traits.name: traits for traits in (HYBRID, PSO, SP1, SP2, SP3, SP4, SALP)
}


@dataclass(frozen=True, init=False)
class Method:
    """A method and its coefficients, which are fixed when hardware is built.

    A coefficient is a number, a list to draw from, or a `Uniform`. Powers of two need no
    multiplier. For example: `Method("sp1", a=0.25, phi1=[2, 1, 0.5], c=Uniform(0.01, 0.5))`.
    Another `Method` in place of the name is copied, with these coefficients changed.
    """

    traits: Traits
    coefficients: tuple[tuple[str, Values], ...]
    # The two halves of a user's own method. A build folder holds neither.
    model: type | None = field(repr=False)
    hardware: type | None = field(repr=False)

    def __init__(self, name: str | Method, **changes: float | Sequence[float] | Uniform) -> None:
        if isinstance(name, Method):
            vars(self).update(vars(name))
        elif isinstance(name, str) and name.lower() in BUILT_IN:
            self._set_defaults(BUILT_IN[name.lower()], None, None)
        else:
            raise Error(f"there is no method {name!r}; choose from {', '.join(BUILT_IN)}")
        chosen, known = dict(self.coefficients), self.traits.coefficients
        for key, value in changes.items():
            if key.lower() not in known:
                has = ", ".join(known) or "none"
                raise Error(f"{self.name} has no coefficient {key!r}; it has {has}")
            chosen[key.lower()] = known[key.lower()].checked(key.lower(), value)
        vars(self).update(coefficients=tuple(chosen.items()))

    @classmethod
    def define(cls, traits: Traits, model: type | None, hardware: type | None = None) -> Self:
        """A method of one's own: subclasses of `Swarms` and `MethodLogic` from `spso.methods`.

        Without `hardware` it runs on the golden model alone.
        """
        if not isinstance(traits, Traits):
            raise Error(f"define() takes the method's spso.methods.Traits first, not {traits!r}")
        if traits.name in BUILT_IN:
            raise Error(f"{traits.name} is a built-in method: give your own another name")
        method = cls.__new__(cls)
        method._set_defaults(traits, model, hardware)
        return method

    @classmethod
    def parse(cls, text: str, own: Method | None = None) -> Self:
        """Reads the command line's form: `sp1:a=0.25,phi1=2,1,0.5,c=0.01..0.5`.

        It may also name `own`, which stands for that method with its default coefficients.
        """
        name, _, rest = text.replace(" ", "").partition(":")
        named = name
        if own and not own.is_built_in and own.name == name.lower():
            named = cls.define(own.traits, own.model, own.hardware)
        lists: dict[str, list[str]] = {}
        key = ""
        for item in filter(None, rest.replace(":", ",").split(",")):
            if "=" in item:
                key, _, item = item.partition("=")
                lists[key] = []
            lists.setdefault(key, []).append(item.strip("[]"))
        try:
            return cls(named, **{key: _read(items) for key, items in lists.items()})
        except ValueError:
            example = "sp1:a=0.25,phi1=2,1,0.5,c=0.01..0.5"
            raise Error(f"cannot read the method {text!r}; write it like {example}") from None

    def __str__(self) -> str:
        changed = [
            f"{key}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
            for key, value in self.coefficients
            if value != self.traits.coefficients[key].default
        ]
        return f"{self.name}:{','.join(changed)}" if changed else self.name

    def __contains__(self, key: str) -> bool:
        return key in self.traits.coefficients

    @property
    def name(self) -> str:
        return self.traits.name

    @property
    def revision(self) -> int:
        return self.traits.revision

    @property
    def is_built_in(self) -> bool:
        return self.name in BUILT_IN

    def number(self, key: str) -> float:
        """The value of a coefficient that is not drawn."""
        value = dict(self.coefficients)[key]
        assert isinstance(value, int | float), f"{key} is drawn from {value}"
        return value

    def count(self, key: str) -> int:
        return int(self.number(key))

    def table(self, key: str) -> Floats:
        """A coefficient's values: a power of two of them, which low random bits choose from."""
        return levels(dict(self.coefficients)[key])

    def half(self, name: str, base: type, found: Any) -> Any:
        """`found`, if it is a subclass of `base` and so can be its "model" or its "hardware"."""
        if isinstance(found, type) and issubclass(found, base):
            return found
        if self.model is None and self.hardware is None:
            raise Error(
                f"this needs the {name} of your method {self.name}, and a build folder holds no "
                "code: name the Python file that defines it. The folder alone runs on a board"
            )
        raise Error(
            f"this needs the {name} of {self.name}: give Method.define a subclass of "
            f"spso.methods.{base.__name__} as `{name}`, not {found!r}"
        )

    def _set_defaults(self, traits: Traits, model: type | None, hardware: type | None) -> None:
        defaults = tuple((key, each.default) for key, each in traits.coefficients.items())
        vars(self).update(traits=traits, coefficients=defaults, model=model, hardware=hardware)


def _read(items: list[str]) -> float | list[float] | Uniform:
    if len(items) > 1:
        return [float(item) for item in items]
    low, dots, high = items[0].partition("..")
    return Uniform(float(low), float(high)) if dots else float(low)
