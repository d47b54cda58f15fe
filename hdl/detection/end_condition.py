# amaranth: UnusedElaboratable=no
"""Counts iterations, and decides after each whether the run ends, pauses or goes on."""

from amaranth import Cat, Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from spso.hdl.arithmetic.fields import Float
from spso.hdl.detection.convergence import Convergence
from spso.hdl.detection.rank import key_width, ordered
from spso.hdl.methods.interface import MethodLogic
from spso.hdl.primitives.dry_run import TimedComponent
from spso.hdl.primitives.logic import registered
from spso.hdl.primitives.ram import spare_stage
from spso.hdl.primitives.timeline import Timed


class EndCondition(TimedComponent[int]):
    """A clock after `publish`, it pulses `finish`, or `proceed` unless it pauses until `resume`.

    Its timing is the clocks from `publish` to `progress`, with which a finished engine is done.
    """

    publish: Signal
    key: Signal
    witness: Signal
    relaxing: Signal
    target: Signal
    tol: Signal
    iterations: Signal
    stepping: Signal
    resume: Signal
    iteration: Signal
    finish: Signal
    reached: Signal
    converged: Signal
    proceed: Signal
    paused: Signal
    progress: Signal
    iteration_state: data.View

    def __init__(self, logic: MethodLogic) -> None:
        self._logic, self._machine = logic, logic.machine
        super().__init__(
            {
                "publish": In(1),
                "key": In(key_width(logic.machine)),
                "witness": In(key_width(logic.machine) * logic.machine.has_tol),
                "relaxing": In(1),
                "target": In(32),
                "tol": In(32 * logic.machine.has_tol),
                "iterations": In(32),
                "stepping": In(1),
                "resume": In(1),
                "iteration": Out(32, init=1),  # the one under way
                "finish": Out(1),
                "reached": Out(1),
                "converged": Out(1),
                "proceed": Out(1),
                "paused": Out(1),
                "progress": Out(1),
                "iteration_state": Out(data.StructLayout(dict(logic.iteration_state))),
            }
        )

    def build(self, m: Module) -> int:
        target = Cat(self.target[:31], self.target[31] ^ self._machine.search.maximize)
        goal = registered(m, ordered(target), spare_stage(self._machine.depth))
        near_enough = registered(m, self.key <= goal) & registered(m, ~Float(target).nan)
        decided = Timed(self.publish, 0, pulse=True).registered(m)
        published, progress = decided.value, decided.registered(m)
        with m.If(self.publish):
            m.d.sync += self.iteration.eq(self.iteration + 1)

        if self._machine.has_tol:
            m.submodules.convergence = convergence = Convergence(self._machine)
            for name in ("tol", "key", "witness", "relaxing", "publish"):
                m.d.comb += getattr(convergence, name).eq(getattr(self, name))
            m.d.comb += self.converged.eq(published & convergence.met)

        last = registered(m, self.iteration >= self.iterations)  # still of the one just published
        m.d.comb += [
            self.progress.eq(progress.value),
            self.reached.eq(published & near_enough),
            self.finish.eq(published & (near_enough | last) | self.converged),
        ]
        goes_on = published & ~self.finish
        m.d.comb += self.proceed.eq((goes_on & ~self.stepping) | (self.paused & self.resume))
        m.d.sync += self.paused.eq((goes_on & self.stepping) | (self.paused & ~self.resume))

        fields = self._logic.per_iteration(m, self.iteration, self.iterations, self.publish)
        m.d.comb += [self.iteration_state[n].eq(fields[n]) for n in self._logic.iteration_state]
        return progress.cycle
