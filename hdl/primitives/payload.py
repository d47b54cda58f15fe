"""Structures whose widths depend on the machine, declared once for Amaranth and for Pyright."""

from abc import abstractmethod
from inspect import get_annotations
from typing import Any, Self, cast

from amaranth import Signal, Value, ValueCastable
from amaranth.lib import data

from spso.spec.machine import Machine


class Payload(ValueCastable):
    """Describes a `data.View`; it has no instances of its own.

    A field is `Annotated` with its shape, or with a function from the machine to its shape.
    """

    @abstractmethod
    def as_value(self) -> Value: ...

    @abstractmethod
    def shape(self) -> data.StructLayout: ...

    @abstractmethod
    def eq(self, other: Any) -> Any: ...

    @abstractmethod
    def __getitem__(self, name: str) -> Any: ...

    @classmethod
    def layout(cls, machine: Machine, **more: Any) -> data.StructLayout:
        """`more` has the shapes of the fields that are not `Annotated`."""
        shapes = {}
        for name, kind in get_annotations(cls).items():
            for shape in getattr(kind, "__metadata__", ()):
                shapes[name] = shape(machine) if callable(shape) else shape
        return data.StructLayout(shapes | more)

    @classmethod
    def signal(cls, machine: Machine, *, reset_less: bool = False, **more: Any) -> Self:
        layout = cls.layout(machine, **more)
        return cast(Self, Signal(layout, name=cls.__name__.lower(), reset_less=reset_less))
