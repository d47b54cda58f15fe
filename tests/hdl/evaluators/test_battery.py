"""Every on-chip evaluator gives the golden model's bits for the whole battery."""

import numpy as np
import pytest

from spso.hdl.evaluators.compact.evaluator import CompactEvaluator
from spso.hdl.evaluators.pipeline.evaluator import PipelineEvaluator
from spso.spec.machine import Depth
from spso.spec.operations import Op
from tests.support.battery import (
    CONSTRUCTS,
    OPERATIONS,
    STRUCTURES,
    random_entry,
    special_points,
)
from tests.support.evaluators import check_evaluator
from tests.support.programs import random_program

EVALUATORS = {"pipeline": PipelineEvaluator, "compact": CompactEvaluator}
FEEDS = [
    {"depth": Depth.SHALLOW, "pace": 1, "lead": 1},
    {"depth": Depth.SHALLOW, "pace": 3, "lead": 4, "transit": 2, "extra_lanes": 1},
    {"depth": Depth.MEDIUM, "pace": 1, "lead": 30},
    {"depth": Depth.DEEP, "pace": 1, "lead": 7, "transit": 2},
    {"depth": Depth.MEDIUM, "pace": 2, "lead": 2},
]
LARGE = {"recurrence", "matrix", "strides"}

pytestmark = pytest.mark.parametrize("evaluator", EVALUATORS.values(), ids=list(EVALUATORS))


def slow_unless(quick, *values):
    return pytest.param(*values, marks=() if quick else pytest.mark.slow)


def check(evaluator, entry, points, feed):
    datasets = [settings.data for settings in entry.datasets]
    check_evaluator(evaluator, entry.graph, points, datasets, **feed)


@pytest.mark.parametrize("name", [slow_unless(name in set(Op), name) for name in OPERATIONS])
def test_operations(evaluator, name):
    entry = OPERATIONS[name]
    special = special_points(entry.variables)
    points = np.concatenate([special[:: 1 + len(special) // 200], entry.points(24)])
    check(evaluator, entry, points, {"depth": Depth.SHALLOW, "lanes": 8})


@pytest.mark.parametrize(
    ("name", "feed"),
    [
        slow_unless(feed == place % 2 and name not in LARGE, name, feed)
        for place, name in enumerate(STRUCTURES)
        for feed in range(len(FEEDS))
    ],
)
@pytest.mark.thorough
def test_structures(evaluator, name, feed):
    entry = STRUCTURES[name]
    check(evaluator, entry, entry.points(12), FEEDS[feed])


@pytest.mark.parametrize("seed", [slow_unless(seed == 0, seed) for seed in range(40)])
def test_random_expressions(evaluator, seed):
    entry = random_entry(seed, elementary=seed > 0)
    check(evaluator, entry, entry.points(12), FEEDS[seed % len(FEEDS)])


@pytest.mark.parametrize(
    "name",
    [slow_unless(name in ("over rows", "a table", "leaving early"), name) for name in CONSTRUCTS],
)
def test_constructs(evaluator, name):
    entry = CONSTRUCTS[name]
    check(evaluator, entry, entry.points(8), FEEDS[len(name) % 2])


@pytest.mark.parametrize("seed", [slow_unless(seed == 29, seed) for seed in range(30)])
def test_random_programs(evaluator, seed):
    entry = random_program(seed)
    check(evaluator, entry, entry.points(8), FEEDS[seed % len(FEEDS)])
