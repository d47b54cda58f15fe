"""Runs of the golden model: many trials at once, or one as a `Solver`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spso.golden import scores
from spso.golden.allowance import Allowance
from spso.golden.convergence import Convergence
from spso.golden.evaluate import Evaluator
from spso.golden.methods.catalog import REPLAYABLE, model_of
from spso.golden.replay.state import State, quietly
from spso.golden.replay.symbols import may_hold, take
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
    With `replay`, a long search goes on in machine code: its arrays then change in place, it has
    no `entries`, and it cannot be pickled.
    """

    def __init__(
        self,
        search: Search,
        settings: Settings,
        seeds: Sequence[int],
        kept: Kept | None = None,
        *,
        replay: bool = False,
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
        self._replays = replay and type(self.swarms) in REPLAYABLE
        self._state: State | None = None
        self._evaluator = search.graph and Evaluator(search.graph, settings.data)

    def allow(self, constraint_tol: float) -> None:
        """Gives the swarms the allowance that equalities need, before the first `tell`."""
        if replace(self.search, constraint_tol=constraint_tol).relaxes:
            self.allowance = Allowance(self.swarms, constraint_tol)

    def _call(self, method: Callable[..., object], *arguments: NDArray[Any]) -> None:
        if self._state:
            self._state.call(method, *arguments)
        else:
            quietly(method, *arguments)

    def _replayable_state(self) -> State:
        swarms, settings = self.swarms, self.settings
        owners = self, swarms, swarms.generators, self.convergence, self.allowance
        form = type(swarms), replace(self.search, graph=None), settings.tol
        can_end = settings.target is not None or settings.tol is not None
        return State([*filter(None, owners)], form, runs=0 if can_end else settings.iterations - 1)

    def ask(self) -> Floats:
        """The next iteration's (n, variables) points: every particle, then the probes."""
        swarms = self.swarms
        if self._replays and swarms.iteration == 1:
            self._state = self._replayable_state()
        self._call(swarms.advance)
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

    def tell(self, values: Floats, violations: Floats | None = None) -> None:
        """Takes the scores of those points, as minimised."""
        swarms = self.swarms
        shape, count, iteration = swarms.f.shape, swarms.f.size, swarms.iteration + 1
        f = f_probe = values[:count].reshape(shape)
        if self.search.traits.probes:
            f_probe = f.copy()
            f_probe[swarms.probing] = values[count:]
            self.evaluations += swarms.probing.sum(axis=(1, 2))
        given = [np.array(witness(shape[-1], iteration)), f, f_probe]
        given += [] if violations is None else [violations[:count].reshape(shape)]
        self._call(self._update, *given)
        swarms.iteration = iteration

    def _update(
        self, witness: NDArray[Any], f: Floats, f_probe: Floats, violations: Floats | None = None
    ) -> None:
        swarms, allowance = self.swarms, self.allowance
        swarms.f_probe, self.evaluations = f_probe, self.evaluations + f.size // len(f)
        if allowance is None or violations is None:
            witnessed, settled = take(swarms.p_rank[:, -1], witness), True
            self.entries = Entries(swarms.x, f, violations, scores.rank(f, violations))
            swarms.update(f, self.entries.ranks)
        else:
            swarms.p_rank = allowance.rank(allowance.value, allowance.violation)
            witnessed, settled = take(swarms.p_rank[:, -1], witness), ~allowance.in_force[:, -1, 0]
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
        winners = by_trial.argmin(-1) + np.arange(0, by_trial.size, by_trial.shape[1])
        wins = (take(ranks.ravel(), winners) < self.rank) | (self.swarms.iteration == 1)
        if may_hold(wins):
            self.x = np.where(wins, take(points.reshape(len(self.x), -1), winners), self.x)
            self.value = np.where(wins, take(f.ravel(), winners) + ZERO, self.value)
            self.rank = np.where(wins, take(ranks.ravel(), winners), self.rank)
            if violations is not None:
                self.violation = np.where(wins, take(violations.ravel(), winners), self.violation)

    def score(self, points: Floats) -> tuple[Floats, Floats | None]:
        """The graph's values and violations."""
        if self._evaluator is None:
            raise Error(
                "this problem has no objective of its own: use spso.Optimizer's ask and tell"
            )
        outputs = self._evaluator({"x": points})
        return outputs["value"], outputs.get("violation")

    def step(self) -> None:
        self.tell(*self.score(self.ask()))

    @property
    def reached(self) -> Flags:
        """Which trials have a feasible point that reaches the target."""
        if (target := self.settings.target) is None:
            return np.zeros(len(self.rank), bool)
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
        return Kept(self.swarms.p.copy(), g, (self._age + 1) % (1 << warm.AGE_BITS))

    def frame(self, trial: int = 0) -> Frame:
        swarms = self.swarms
        x, v, p, g = (
            np.moveaxis(a[:, trial].copy(), 0, -1) for a in (swarms.x, swarms.v, swarms.p, swarms.g)
        )
        return Frame(x=x, v=v, f=swarms.f[trial].copy(), p=p, g=g[:, 0])


class Model:
    """The golden model as a `Solver`. `objective` answers for an objective outside the core."""

    trials: Trials

    def __init__(self, search: Search, objective: Objective | None = None) -> None:
        self.search, self.objective = search, objective

    def begin(self, settings: Settings) -> None:
        kept = self.trials.kept if hasattr(self, "trials") else None
        self.trials = Trials(self.search, settings, [settings.seed], kept, replay=True)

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
