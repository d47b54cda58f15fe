"""One method on one problem, and its trials. This is all that a worker runs."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso import golden, spec
from spso.golden import scores
from spso.golden.search import Trials
from spso.problem import Inputs, Problem
from spso.spec import schema
from spso.spec.binary32 import Floats
from spso.spec.machine import Search
from spso.support.errors import Error

CURVE_POINTS = 200


class Runs(NamedTuple):
    """The first axis is the trial. Up to `success`, each is what `Design.run` gives."""

    seed: NDArray[np.int64]
    x: Floats
    fun: Floats
    maxcv: Floats
    nit: NDArray[np.int64]
    nfev: NDArray[np.int64]
    success: NDArray[np.bool_]
    rank: scores.Ranks  # lower is better, also when maximising or infeasible
    curve: Floats  # the best value at evenly spaced iterations; infinite until a success
    curve_nfev: NDArray[np.int64]

    @classmethod
    def joined(cls, batches: Sequence[Runs], seeds: Sequence[int]) -> Runs:
        """The trials of these seeds, which the batches may hold in any order and more than once."""
        whole = cls(*map(np.concatenate, zip(*batches, strict=True)))
        place = {seed: row for row, seed in enumerate(whole.seed.tolist())}
        rows = [place[seed] for seed in seeds]
        return cls._make(column[rows] for column in whole)


@dataclass(frozen=True, eq=False)
class Cell:
    """Trial `i` has the seed `settings.seed + i`. It holds a graph, and no user's code."""

    problem: str
    method: str
    search: Search
    settings: Inputs
    source: Problem  # which checks each result in float64; a worker gets it without its function
    noise: float = 0.0  # a uniform draw below this is added to the value of each particle

    @cached_property
    def fingerprint(self) -> str:
        """Changes with everything that decides a trial's bits, except its seed."""
        search, settings = self.search, self.settings
        arrays = settings.lower, settings.upper, settings.starts, *settings.data.values()
        facts = {
            "search": schema.encode_search(search),
            "revisions": schema.revisions(search),
            "iterations": settings.iterations,
            "target": settings.target,
            "tol": settings.tol,
            "noise": self.noise,
            "check": settings.check,
            "data": list(settings.data),
            "arrays": [[a.shape, hashlib.sha256(a.tobytes()).hexdigest()] for a in arrays],
        }
        return schema.digest(facts)[:24]

    def describe(self) -> dict[str, Any]:
        search, settings = self.search, self.settings
        return {
            "method": str(search.method),
            "variables": search.variables,
            "particles": search.particles,
            "swarms": search.swarms,
            "maximize": search.maximize,
            "iterations": settings.iterations,
            "target": settings.target,
            "tol": settings.tol,
            "noise": self.noise,
            "fingerprint": self.fingerprint,
        }

    def run(self, seeds: Sequence[int], version: str) -> Runs:
        """These trials, in step. `version` is the `model_version` of whoever asks."""
        if version != model_version():
            raise Error("a worker has another version of spso: install the same one everywhere")
        trials = Trials(self.search, self.settings, seeds, replay=True)
        noises = [np.random.default_rng(seed) for seed in seeds] if self.noise else []
        last = self.settings.iterations
        samples = np.linspace(1, last, min(last, CURVE_POINTS)).round().astype(int).tolist()
        kept = _standing(trials)
        live = np.ones(len(seeds), bool)
        can_end = self.settings.target is not None or self.settings.tol is not None
        curve, curve_nfev = [], []
        for sample in samples:
            while trials.swarms.iteration < sample and live.any():
                self._step(trials, noises)
                if can_end and (live & trials.ended).any():
                    _keep(kept, trials, live)
                    live &= ~trials.ended
            _keep(kept, trials, live)
            curve.append(np.where(kept["rank"] < scores.INFEASIBLE, kept["fun"], np.inf))
            curve_nfev.append(kept["nfev"].copy())

        kept["fun"] = self.search.minimised(kept["fun"]) + np.float32(0)
        return Runs(
            seed=np.array(seeds, np.int64),
            success=(kept["rank"] < scores.INFEASIBLE) & self._are_sound(kept["x"]),
            curve=self.search.minimised(np.stack(curve, axis=1)),
            curve_nfev=np.stack(curve_nfev, axis=1),
            **kept,
        )

    def _are_sound(self, points: Floats) -> NDArray[np.bool_]:
        return np.array(
            [not f for f in self.source.faults([*points], [self.settings] * len(points))]
        )

    def _step(self, trials: Trials, noises: Sequence[np.random.Generator]) -> None:
        values, violations = trials.score(trials.ask())
        if noises:
            count = self.search.swarms * self.search.particles
            draws = np.concatenate([noise.random(count, np.float32) for noise in noises])
            values[: len(draws)] += self.noise * draws
        trials.tell(values, violations)


def _standing(trials: Trials) -> dict[str, NDArray[Any]]:
    return {
        "x": trials.x.T.copy(),
        "fun": trials.value.copy(),
        "maxcv": trials.violation.copy(),
        "nit": np.full(len(trials.value), trials.swarms.iteration, np.int64),
        "nfev": trials.evaluations.copy(),
        "rank": trials.rank.copy(),
    }


def _keep(kept: dict[str, NDArray[Any]], trials: Trials, live: NDArray[np.bool_]) -> None:
    """A trial that has ended moves on with the others, but that never shows."""
    for name, column in _standing(trials).items():
        kept[name][live] = column[live]


@cache
def model_version() -> str:
    """A digest of the code that decides a trial's bits, and the form that they are kept in."""
    sources = [Path(__file__)]
    for package in (golden, spec):
        sources += sorted(Path(package.__path__[0]).rglob("*.py"))
    texts = [source.read_text("utf-8") for source in sources]
    return hashlib.sha256("".join(texts).encode()).hexdigest()
