"""Runs of the golden model: many trials at once, or one as a `Solver`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso.golden import scores
from spso.golden.allowance import Allowance
from spso.golden.convergence import Convergence
from spso.golden.evaluate import evaluate
from spso.golden.methods.catalog import model_of
from spso.golden.swarm import ZERO, Flags, Kept
from spso.spec import warm
from spso.spec.binary32 import Floats
from spso.spec.convergence import witness
from spso.spec.machine import Search
from spso.spec.settings import Settings
from spso.spec.solver import Best, Frame
from spso.support.errors import Error

# Maps an (n, variables) array to n values in the user's sense.
Objective = Callable[[Floats], Floats]


class Entries(NamedTuple):
    """The points of an iteration that compete for the overall best, with the swarms' axes."""

    points: Floats
    values: Floats
    violations: Floats | None
    ranks: scores.Ranks


class Trials:
    """One search for each seed, in step. An iteration is `ask`, then `tell`; `step` does both.

    Each trial's overall best is `x` (coordinate, trial), `value` (as minimised) and `violation`.
    If the settings are warm, the swarms go on from what an earlier run has `kept`, if any.
    """

    def __init__(
        self, search: Search, settings: Settings, seeds: Sequence[int], kept: Kept | None = None
    ) -> None:
        self.search, self.settings, self._inherited = search, settings, kept
        kept = kept if settings.warm else None
        self._age = kept.age if kept else 0
        seeds = [seed ^ self._age << warm.AGE_IN_SEED for seed in seeds]
        self.swarms = model_of(search.method)(search, settings, seeds)
        self.swarms.kept = kept
        self.x = np.zeros((search.variables, len(seeds)), np.float32)
        self.value, self.violation = np.zeros((2, len(seeds)), np.float32)
        self.rank = np.full(len(seeds), scores.INVALID)
        self.evaluations = np.zeros(len(seeds), np.int64)
        self.convergence = Convergence(settings.tol, len(seeds))
        self.allowance: Allowance | None = None
        self.allow(search.constraint_tol)

    def allow(self, constraint_tol: float) -> None:
        """Gives the swarms the allowance that equalities need, before the first `tell`."""
        if replace(self.search, constraint_tol=constraint_tol).relaxes:
            self.allowance = Allowance(self.swarms, constraint_tol)

    @np.errstate(all="ignore")
    def ask(self) -> Floats:
        """The next iteration's (n, variables) points: every particle, then the probes."""
        swarms = self.swarms
        swarms.advance()
        points = swarms.x.reshape(self.search.variables, -1)
        if self.search.traits.probes:
            points = np.concatenate([points, swarms.probe[:, swarms.probing]], axis=1)
        return points.T

    @property
    def owners(self) -> NDArray[np.intp]:
        """The trial of each point that was asked."""
        trials, *shape = self.swarms.probing.shape
        particles = np.arange(trials).repeat(math.prod(shape))
        return np.concatenate([particles, particles[self.swarms.probing.ravel()]])

    @np.errstate(all="ignore")
    def tell(self, values: Floats, violations: Floats | None = None) -> None:
        """Takes the scores of those points, as minimised."""
        swarms = self.swarms
        shape, count = swarms.f.shape, swarms.f.size
        f = values[:count].reshape(shape)
        violations = None if violations is None else violations[:count].reshape(shape)
        self.evaluations += count // len(f)
        if self.search.traits.probes:
            swarms.f_probe = f.copy()
            swarms.f_probe[swarms.probing] = values[count:]
            self.evaluations += swarms.probing.sum(axis=(1, 2))

        allowance, witnessing = self.allowance, witness(shape[-1], swarms.iteration + 1)
        if allowance is None or violations is None:
            witnessed, settled = swarms.p_rank[:, -1, witnessing], True
            self.entries = Entries(swarms.x, f, violations, scores.rank(f, violations))
            swarms.update(f, self.entries.ranks)
        else:
            swarms.p_rank = allowance.rank(allowance.value, allowance.violation)
            witnessed, settled = swarms.p_rank[:, -1, witnessing], ~allowance.in_force[:, -1, 0]
            allowance.update(f, violations)
            ranks = scores.rank(allowance.value, allowance.violation)
            ranks = np.where(swarms.index == swarms.owner, ranks, scores.INVALID + 1)
            self.entries = Entries(swarms.p, allowance.value, allowance.violation, ranks)
        self._keep_best(*self.entries)
        self.convergence.update(self.rank, witnessed, settled)

    def _keep_best(
        self, points: Floats, f: Floats, violations: Floats | None, ranks: scores.Ranks
    ) -> None:
        by_trial = ranks.reshape(len(f), -1)
        trials = np.flatnonzero((by_trial.min(axis=1) < self.rank) | (self.swarms.iteration == 1))
        if trials.size:
            winners = trials * by_trial.shape[1] + by_trial[trials].argmin(axis=1)
            self.x[:, trials] = points.reshape(len(self.x), -1)[:, winners]
            self.value[trials], self.rank[trials] = f.take(winners) + ZERO, ranks.take(winners)
            if violations is not None:
                self.violation[trials] = violations.take(winners)

    def score(self, points: Floats) -> tuple[Floats, Floats | None]:
        """The graph's values and violations."""
        if self.search.graph is None:
            raise Error(
                "this problem has no objective of its own: use spso.Optimizer's ask and tell"
            )
        outputs = evaluate(self.search.graph, {"x": points}, self.settings.data)
        return outputs["value"], outputs.get("violation")

    def step(self) -> None:
        self.tell(*self.score(self.ask()))

    @property
    def reached(self) -> Flags:
        """Which trials have a feasible point that reaches the target."""
        target = np.nan if self.settings.target is None else self.settings.target
        return (self.rank < scores.INFEASIBLE) & (self.value <= self.search.minimised(target))

    @property
    def ended(self) -> Flags:
        """Which trials the target or `tol` ends."""
        return self.reached | self.convergence.met

    def best(self, trial: int = 0) -> Best:
        iterations, reached = self.swarms.iteration, bool(self.reached[trial])
        converged = bool(self.convergence.met[trial])
        return Best(
            x=self.x[:, trial].copy(),
            value=self.search.minimised(float(self.value[trial])) + 0.0,
            violation=float(self.violation[trial]),
            iterations=iterations,
            evaluations=int(self.evaluations[trial]),
            reached=reached,
            done=reached or converged or iterations >= self.settings.iterations,
            converged=converged,
        )

    @property
    def kept(self) -> Kept | None:
        """For the next run. One that has no whole iteration passes on what it was given."""
        if not self.swarms.iteration:
            return self._inherited
        g = self.swarms.g.copy()
        g[:, :, 0, 0] = self.x
        return Kept(self.swarms.p, g, (self._age + 1) % (1 << warm.AGE_BITS))

    def frame(self, trial: int = 0) -> Frame:
        swarms = self.swarms
        x, v, p, g = (
            np.moveaxis(a[:, trial], 0, -1) for a in (swarms.x, swarms.v, swarms.p, swarms.g)
        )
        return Frame(x=x, v=v, f=swarms.f[trial], p=p, g=g[:, 0])


class Model:
    """The golden model as a `Solver`. `objective` answers for an objective outside the core."""

    trials: Trials

    def __init__(self, search: Search, objective: Objective | None = None) -> None:
        self.search, self.objective = search, objective

    def begin(self, settings: Settings) -> None:
        kept = self.trials.kept if hasattr(self, "trials") else None
        self.trials = Trials(self.search, settings, [settings.seed], kept)

    def step(self) -> Best:
        trials = self.trials
        if self.objective is None:
            trials.step()
        else:
            trials.tell(self.search.minimised(np.asarray(self.objective(trials.ask()), np.float32)))
        return trials.best()

    def solve(self, settings: Settings) -> Best:
        self.begin(settings)
        while not (best := self.step()).done:
            pass
        return best

    def frame(self) -> Frame:
        return self.trials.frame()
