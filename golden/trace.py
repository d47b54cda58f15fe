"""Traces: every particle at every iteration, in one form for all back ends."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spso.spec.binary32 import Floats, to_floats, to_words
from spso.spec.machine import Search
from spso.spec.settings import Settings
from spso.spec.solver import Frame
from spso.support.archives import opened_archive
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.support.outputs import claim, was_written_here, writing

FORMAT_VERSION = 1
_AXES = {
    "x": ("swarm", "particle", "coordinate"),
    "v": ("swarm", "particle", "coordinate"),
    "f": ("swarm", "particle"),
    "p": ("swarm", "particle", "coordinate"),
    "g": ("swarm", "coordinate"),
}


@dataclass(frozen=True, eq=False)
class Trace:
    """The arrays of a `Frame`, each with a leading axis of iterations, and the run's settings."""

    x: Floats
    v: Floats
    f: Floats
    p: Floats
    g: Floats
    settings: dict[str, Any]

    @classmethod
    def of(cls, frames: Sequence[Frame], search: Search, settings: Settings) -> Trace:
        described = {
            "method": search.method.name,
            "coefficients": {key: str(value) for key, value in search.method.coefficients},
            "particles": search.particles,
            "swarms": search.swarms,
            "maximize": search.maximize,
            "seed": settings.seed,
            "iterations": settings.iterations,
            "target": settings.target,
            "tol": settings.tol,
            **({"warm": True, "shift": settings.shift} if settings.warm else {}),
            "lower": settings.lower.tolist(),
            "upper": settings.upper.tolist(),
            "starts": settings.starts.tolist(),
            "data": {name: values.tolist() for name, values in settings.data.items()},
        }
        arrays = (to_floats(to_words(np.stack(series))) for series in zip(*frames, strict=True))
        return cls(*arrays, settings=described)

    def save(self, path: StrPath) -> None:
        claim_trace(path)
        arrays = {name: getattr(self, name) for name in _AXES}
        with writing(path) as draft, draft.open("wb") as file:
            np.savez(file, version=FORMAT_VERSION, settings=json.dumps(self.settings), **arrays)

    @classmethod
    def load(cls, path: StrPath) -> Trace:
        with opened_archive(path, "a trace that spso wrote") as archive:
            if (version := int(archive["version"])) > FORMAT_VERSION:
                raise Error(f"{path} is a trace of format {version}: upgrade spso to read it")
            arrays = {name: archive[name].astype(np.float32, casting="equiv") for name in _AXES}
            settings = dict(json.loads(str(archive["settings"])))
        for name, array in arrays.items():
            if array.ndim != 1 + len(_AXES[name]) or array.shape[:1] != arrays["x"].shape[:1]:
                raise Error(f"{path} is damaged: its array {name} has the shape {array.shape}")
        return cls(**arrays, settings=settings)


def claim_trace(path: StrPath) -> None:
    """Raises `Error` unless a trace can be saved there."""

    def is_ours(path: Path) -> bool:
        with suppress(Error), opened_archive(path, "a trace") as archive:
            return set(archive) == {"version", "settings", *_AXES} and not was_written_here(path)
        return False

    claim(path, is_ours)


class _Spot(NamedTuple):
    iteration: int
    order: int
    text: str


def first_difference(a: Trace, b: Trace) -> str | None:
    """Where two traces first differ in any bit, in the order of computation; None if nowhere."""
    shared = min(len(a.x), len(b.x))
    spots: list[_Spot] = []
    for order, (name, axes) in enumerate(_AXES.items()):
        ours, theirs = getattr(a, name)[:shared], getattr(b, name)[:shared]
        if ours.shape != theirs.shape:
            return f"the {' x '.join(axes)} shapes differ: {ours.shape[1:]} and {theirs.shape[1:]}"
        unequal = to_words(ours) != to_words(theirs)
        if unequal.any():
            where = np.unravel_index(unequal.argmax(), unequal.shape)
            place = ", ".join(f"{axis} {i}" for axis, i in zip(axes, where[1:], strict=True))
            values = f"{show(int(to_words(ours[where])))} and {show(int(to_words(theirs[where])))}"
            iteration = int(where[0]) + 1
            spots.append(
                _Spot(iteration, order, f"iteration {iteration}, {place}: {name} is {values}")
            )
    if spots:
        return min(spots).text
    if len(a.x) != len(b.x):
        return f"equal for {shared} iterations, but they have {len(a.x)} and {len(b.x)}"
    return None


def show(word: int) -> str:
    """A float32 pattern in hex and decimal."""
    return f"0x{word:08x} ({to_floats(word)[()]!s})"
