"""What the type checker is told of each port is what Amaranth builds."""

import inspect
import typing

import pytest
from amaranth import Fragment, Signal, Value
from amaranth.lib import wiring

import spso
from spso.hdl.export.top import Top as Exported
from spso.hdl.primitives.payload import Payload
from spso.hdl.primitives.ports import Port
from spso.hdl.top import Top


def check(thing, kind, where):
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    assert kind is not typing.Any, where
    if origin is list:
        check(thing[0], arguments[0], where)
    elif origin is Signal:
        assert isinstance(thing, Value), where
    elif issubclass(origin, Payload):
        for name, field in typing.get_type_hints(origin).items():
            if field is not typing.Any:
                check(thing[name], field, f"{where}.{name}")
    elif Port in origin.__mro__:
        told = {n: hint for n, hint in typing.get_type_hints(origin).items() if n != "signature"}
        generic = [n for n, member in vars(origin).items() if isinstance(member, property)]
        told |= dict(zip(generic, arguments, strict=True))
        assert told.keys() | {"ready"} == {*thing.signature.members, "ready"}, where
        for name, member in told.items():
            check(getattr(thing, name), member, f"{where}.{name}")


@pytest.mark.parametrize(
    ("method", "fun", "bus"),
    [("hybrid", sum, "axi-lite"), ("salp", None, "wishbone"), ("sp4", sum, "none")],
)
def test_every_annotation_is_true(method, fun, bus, monkeypatch):
    made = []

    def note(self, *arguments, sound=wiring.Component.__init__, **options):
        sound(self, *arguments, **options)
        made.append(self)

    design = spso.Design(spso.Problem(fun, [(0, 1)] * 2), method=method, particles=2, swarms=2)
    machine = design.machine
    monkeypatch.setattr(wiring.Component, "__init__", note)
    for top in (Top(machine, design.settings()), Exported(design.core(), bus)):
        Fragment.get(top, None)

    ours = [each for each in made if inspect.getmodule(each).__name__.startswith("spso")]
    assert len({type(each) for each in ours}) > 15
    for component in ours:
        for name, kind in typing.get_type_hints(type(component)).items():
            if name in component.signature.members:
                check(getattr(component, name), kind, f"{type(component).__name__}.{name}")
