"""Checks any on-chip evaluator against the golden model, bit for bit and on every cycle.

The stimulus and the expected outputs follow from the evaluator's stated timing alone. Icarus runs
them: it is quicker here than Amaranth's simulator, and it shows an unknown bit.
"""

import tempfile
from pathlib import Path

import numpy as np
from amaranth import Cat, Module
from amaranth.lib import data as layouts
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spso.golden.evaluate import evaluate
from spso.hdl.evaluators.interface import Feed
from spso.hdl.export.verilog import to_verilog
from spso.sim.tools import environment
from spso.spec.binary32 import to_words
from spso.spec.machine import Depth
from spso.spec.settings import Settings
from spso.support.processes import run

INPUTS = layouts.StructLayout(
    {"reset": 1, "admit": 1, "valid": 1, "live": 1, "x": 32, "en": 1, "addr": 24, "data": 32}
)
SETTLING = 8  # clocks between the last write of data and the next batch

_BENCH = """
module bench;
  reg clk = 0;
  reg [{top}:0] script [0:{last}], inputs;
  wire [65:0] outputs;
  integer cycle;
  rig rig(.clk(clk), .rst(inputs[0]), .inputs(inputs), .outputs(outputs));
  initial begin
    $readmemh("script.hex", script);
    for (cycle = 0; cycle <= {last}; cycle = cycle + 1) begin
      inputs = script[cycle];
      #1 $display("%b %b %h %h", outputs[0], outputs[1], outputs[33:2], outputs[65:34]);
      clk = 1;
      #1 clk = 0;
    end
  end
endmodule
"""


def check_evaluator(
    cls,
    graph,
    points,
    datasets=({},),
    *,
    depth=Depth.MEDIUM,
    pace=1,
    lead=3,
    transit=0,
    lanes=None,
    extra_lanes=0,
    in_flight=None,
):
    """Evaluates `points`, in 3 batches or more, for each of `datasets`; returns the evaluator.

    The first data are the power-up contents, and the rest are written. Batches go back to back,
    but for a gap before the last. After the first data, a batch is cut short by a reset. The last
    data are written while a batch is in flight, as after a stop. No more than `in_flight` batches
    are in flight at once.
    """
    points = np.asarray(points, np.float32)
    lanes = lanes or cls.lanes(graph, depth, pace).start + extra_lanes
    feed = Feed(points.shape[1], lanes, pace, lead, depth, transit=transit)
    settings = [Settings(0, 1, None, points[0], points[0], points[:0], data) for data in datasets]
    evaluator = cls(graph, feed, settings[0].data_words(graph))
    count = max(3, -(-len(points) // lanes))
    batches = points[np.arange(count * lanes) % len(points)].reshape(count, lanes, -1)
    script = _Script(evaluator, graph, in_flight or count)
    for index, each in enumerate(settings):
        if 0 < index < len(settings) - 1:
            script.write(each.data_words(graph))
        elif index:
            script.write_after_a_stop(each.data_words(graph), batches[0], settings[index - 1])
        script.burst(batches, each)
        if not index:
            script.interrupt(batches[0], each)
    if len(settings) == 1:
        script.burst(batches[-1:], settings[0])
    script.compare(_icarus(_Rig(evaluator), script.words()))
    return evaluator


class _Script:
    def __init__(self, evaluator, graph, in_flight):
        self.in_flight = in_flight
        self.evaluator, self.feed, self.graph = evaluator, evaluator.feed, graph
        self.inputs, self.scores, self.busy = {}, {}, set()
        self.unchecked = range(0)
        self.now = 1  # the first cycle with nothing in flight

    def drive(self, cycle, **fields):
        self.inputs.setdefault(cycle, {}).update(fields)

    def write(self, runs):
        for first, words in runs.items():
            for address, word in enumerate(words, first):
                self.drive(self.now, en=1, addr=address, data=word)
                self.now += 1
        self.now += SETTLING

    def write_after_a_stop(self, runs, batch, settings):
        """The writes meet the batch's coordinates, and the next start resets the evaluator."""
        before = self.now
        self.burst([batch], settings)
        end, self.now = self.now, before + self.feed.lead
        self.write(runs)
        self.now = max(self.now, end) + 1
        self.drive(self.now - 1, reset=1)
        self.unchecked = range(before, self.now)

    def burst(self, batches, settings):
        pace, rows = self.feed.pace, settings.rows(self.graph)
        interval, latency = self.evaluator.timing(rows)
        assert interval >= batches[0].size * pace
        assert latency >= self.feed.lead + (self.feed.variables - 1) * self.feed.lanes * pace
        start = self.now + -self.now % pace
        ends = [0] * self.in_flight
        for index, batch in enumerate(batches):
            start = max(start, ends[index] + -ends[index] % pace)
            ends.append(start + latency + len(batch) * pace)
            start += 3 * pace * (0 < index == len(batches) - 1)
            self.drive(start, admit=1)
            self.busy.update(range(start + 1, start + interval))
            for place, word in enumerate(batch.T.ravel().view(np.uint32).tolist()):
                self.drive(start + self.feed.lead + place * pace, valid=1, live=1, x=word)
            scores = evaluate(self.graph, {"x": batch}, settings.data)
            violations = scores.get("violation", np.zeros(len(batch)))
            for lane, score in enumerate(to_words([scores["value"], violations]).T.tolist()):
                self.scores[start + latency + lane * pace] = (*score, batch[lane])
            self.now = start + max(interval, latency + len(batch) * pace)
            start += interval + -interval % pace

    def interrupt(self, batch, settings):
        before = self.now
        self.burst([batch], settings)
        cut = (before + self.now) // 2
        self.drive(cut, reset=1)
        self.inputs = {cycle: each for cycle, each in self.inputs.items() if cycle <= cut}
        self.scores = {cycle: each for cycle, each in self.scores.items() if cycle <= cut}
        self.busy = {cycle for cycle in self.busy if cycle <= cut}
        self.now = cut + 1

    def words(self):
        """The inputs on each cycle, with noise wherever a value means nothing."""
        noise = np.random.default_rng(0).integers(0, 1 << 32, self.now + 4).tolist()
        for cycle, word in enumerate(noise):
            fields = {"x": word, "data": word, "addr": word % 64} | self.inputs.get(cycle, {})
            yield sum(value << INPUTS[name].offset for name, value in fields.items())

    def compare(self, outputs):
        assert len(outputs) > self.now
        for cycle, (ready, valid, *score) in enumerate(outputs):
            if cycle in self.unchecked:
                continue
            assert ready == str(int(cycle not in self.busy)), f"ready is {ready} on cycle {cycle}"
            assert valid == str(int(cycle in self.scores)), f"valid is {valid} on cycle {cycle}"
            if cycle in self.scores:
                *words, point = self.scores[cycle]
                due = [f"{word:08x}" for word in words]
                assert score == due, f"cycle {cycle}: {score} for {point}, not {due}"


class _Rig(wiring.Component):
    """An evaluator with its ports gathered into two words."""

    def __init__(self, evaluator):
        self.evaluator = evaluator
        super().__init__({"inputs": In(INPUTS.size), "outputs": Out(66)})

    def elaborate(self, platform):
        m, given = Module(), INPUTS(self.inputs)
        m.submodules.evaluator = unit = self.evaluator
        m.d.comb += unit.admit.eq(given.admit)
        for port, names in (
            (unit.point, ["valid", "live", "x"]),
            (unit.data, ["en", "addr", "data"]),
        ):
            m.d.comb += [getattr(port, name).eq(given[name]) for name in names]
        score = unit.score
        m.d.comb += self.outputs.eq(Cat(unit.ready, score.valid, score.value, score.violation))
        return m


def _icarus(rig, words):
    lines = [f"{word:x}\n" for word in words]
    with tempfile.TemporaryDirectory() as folder:
        bench = _BENCH.format(top=INPUTS.size - 1, last=len(lines) - 1)
        Path(folder, "bench.v").write_text(bench + to_verilog(rig, "rig"))
        Path(folder, "script.hex").write_text("".join(lines))
        tools = {"cwd": Path(folder), "env": environment("icarus")}
        run(["iverilog", "-g2005", "-o", "bench", "bench.v"], **tools)
        return [line.split() for line in run(["vvp", "-n", "bench"], **tools).splitlines()]
