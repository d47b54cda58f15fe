"""Each function's largest error, latency and size, as the table of docs/operations.md.

    python benchmarks/accuracy.py [NAME...] [--exhaustive]

Errors are measured through `Problem.evaluate` against float64 NumPy, on 2 million seeded operands.
`--exhaustive` adds every float32 of a wide interval for exp, log, sin, cos and arctan.
"""

from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any, NamedTuple, cast

import click
import numpy as np
from numpy.typing import NDArray
from rich import box
from rich.console import Console
from rich.table import Table
from scipy import special

from spso import Problem
from spso.golden.arithmetic import apply
from spso.hdl.arithmetic.catalog import operator
from spso.hdl.dataflow.datapath import Datapath
from spso.hdl.dataflow.lookup import FloatTable
from spso.hdl.primitives.size import Size
from spso.spec.binary32 import Floats, to_floats, to_word
from spso.spec.elementary import ANGLE_LIMIT
from spso.spec.graph import Apply, Graph, Input, Item, Lookup, Node
from spso.spec.machine import Depth
from spso.spec.operations import Kind, Op
from spso.support.progress import task

SAMPLES = 2_000_000
BLOCK = 1 << 14


class Range(NamedTuple):
    words: str
    holds: Callable[..., Any]


ALL = Range("all", lambda x, *_: np.ones(x.shape, bool))
ANGLES = Range(f"abs(x) < {ANGLE_LIMIT:,}", lambda x: abs(x) < ANGLE_LIMIT)
MODEST = Range("abs(x) < 4", lambda x: abs(x) < 4)
MODEST_POWERS = Range("1/16 < abs(result) < 16", lambda x, y: abs(np.log2(abs(x)) * y) < 4)
NORMAL_SQUARES = Range("2^-63 < abs(x) < 2^63", lambda x: abs(np.log2(abs(x))) < 63)
UNCANCELLED = Range("abs(result) > 1/2", lambda x, y: abs(np.logaddexp(x, y)) > 0.5)

# What is written, and where it is measured.
CASES: list[tuple[str, Callable[..., Any], Range]] = [
    ("x + y", lambda x, y: x + y, ALL),
    ("x - y", lambda x, y: x - y, ALL),
    ("x * y", lambda x, y: x * y, ALL),
    ("x / y", lambda x, y: x / y, ALL),
    *((f.__name__, f, ALL) for f in (np.sqrt, np.exp, np.log)),
    *((f.__name__, f, ANGLES) for f in (np.sin, np.cos)),
    ("arctan", np.arctan, ALL),
    *((f.__name__, f, ALL) for f in (np.negative, np.absolute, np.copysign, np.sign)),
    *((f.__name__, f, ALL) for f in (np.minimum, np.maximum, np.floor, np.ceil, np.trunc, np.rint)),
    ("tan", np.tan, ANGLES),
    *((f.__name__, f, ALL) for f in (np.arcsin, np.arccos, np.arctan2, np.hypot, np.cbrt)),
    *((f.__name__, f, ALL) for f in (np.sinh, np.cosh, np.tanh)),
    *((f.__name__, f, ALL) for f in (np.arcsinh, np.arccosh, np.arctanh)),
    *((f.__name__, f, ALL) for f in (np.expm1, np.log2, np.log10, np.log1p)),
    ("erf", special.erf, ALL),
    ("erfc", special.erfc, MODEST),
    ("erfc", special.erfc, ALL),
    ("exp2", np.exp2, MODEST),
    ("exp2", np.exp2, ALL),
    ("x ** 2", lambda x: x**2, ALL),
    ("x ** 3", lambda x: x**3, ALL),
    ("x ** 8", lambda x: x**8, ALL),
    ("x ** -2", lambda x: x**-2, NORMAL_SQUARES),
    ("x ** 1.5", lambda x: x**1.5, ALL),
    ("x ** y", lambda x, y: x**y, MODEST_POWERS),
    ("x ** y", lambda x, y: x**y, ALL),
    ("logaddexp", np.logaddexp, UNCANCELLED),
]
# These have truths for operands or results, and never round.
TRUTHS = [op for op in Op if Kind.TRUTH in (op.result, *op.operands)]

# Beyond these, and but for the logarithm, a result is constant, is x, or follows by symmetry.
SWEEPS = {
    "exp": [(2.0**-27, 128), (-(2.0**-27), -128)],
    "log": [(2.0**-4, 16)],
    "sin": [(2.0**-16, ANGLE_LIMIT)],
    "cos": [(2.0**-26, ANGLE_LIMIT)],
    "arctan": [(2.0**-14, 2.0**27)],
}


def ulps(result: Floats, exact: NDArray[np.float64]) -> NDArray[np.float64]:
    """The error in units of float32's last place at `exact`. An infinity counts as 2**128."""
    ours, exact = (np.clip(x, -(2.0**128), 2.0**128) for x in (result.astype(np.float64), exact))
    _, exponent = np.frexp(np.maximum(abs(exact), 2.0**-126))
    error = np.ldexp(abs(ours - exact), 24 - np.minimum(exponent, 128))
    return np.where(np.isnan(error), np.where(np.isnan(ours) & np.isnan(exact), 0, np.inf), error)


def operands(count: int) -> NDArray[np.float32]:
    """Two columns: any pattern, moderate sizes, and numbers near 1 and near multiples of pi/2."""
    rng = np.random.default_rng(0)
    shape = count // 5, 2
    groups = [
        to_floats(rng.integers(0, 1 << 32, shape)),
        rng.uniform(-3, 3, shape),
        rng.uniform(-1, 1, shape) * 2.0 ** rng.integers(-12, 8, shape),
        1 + rng.uniform(-1, 1, shape) * 2.0 ** rng.integers(-24, 0, shape),
        rng.integers(0, 83_500, shape) * np.pi / 2,
    ]
    return np.concatenate([group.astype(np.float32) for group in groups])


def sweep(name: str) -> Iterator[Floats]:
    for first, last in SWEEPS.get(name, []):
        for start in range(to_word(first), to_word(last), BLOCK):
            yield np.arange(start, start + BLOCK, dtype=np.uint32).view(np.float32)


def hardware(graph: Graph) -> tuple[int, Size]:
    """The latency and size of a function of the elements of x, at one result a clock."""

    def scalar(node: Node) -> Node:
        if isinstance(node, Lookup):  # a datapath plans it as an operation
            return Apply(cast(Op, FloatTable.of(graph, node.table)), (node.index,))
        return Input(f"x{node.index}") if isinstance(node, Item) else node

    datapath = Datapath(Graph(tuple(map(scalar, graph.nodes)), graph.outputs), Depth.DEEP)
    return datapath.ready["value"], datapath.size


def measure(
    name: str, function: Callable[..., Any], valid: Range, exhaustive: bool
) -> tuple[float, int, Size]:
    count = function.nin if isinstance(function, np.ufunc) else len(signature(function).parameters)
    problem = Problem(lambda x: function(*x), [(0.25, 0.75)] * count, check=False)
    points = operands(SAMPLES)[:, :count]
    points = points[valid.holds(*points.T) & ~np.isnan(points).any(axis=1)]
    worst = ulps(problem.evaluate(points), function(*points.T.astype(np.float64))).max()
    for x in sweep(name) if exhaustive else ():
        worst = max(worst, ulps(apply(Op(name), x), function(x.astype(np.float64))).max())
    assert problem.graph is not None
    return worst, *hardware(problem.graph)


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--exhaustive", is_flag=True, help="Adds a minute or two.")
def main(names: tuple[str, ...], exhaustive: bool) -> None:
    headings = "Operation", "Error, ulps", "Range", "Latency", "LUTs", "FFs", "DSPs", "RAMs"
    table = Table(*headings, box=box.MARKDOWN)

    def add(name: str, error: str, valid: Range, latency: int, size: Size) -> None:
        amounts = (f"{amount:,.0f}" for amount in (size.luts, size.ffs, size.dsps, size.brams))
        table.add_row(f"`{name}`", error, valid.words, str(latency), *amounts)

    cases = [case for case in CASES if not names or case[0] in names]
    with task("Measuring errors", len(cases)) as advance, np.errstate(all="ignore"):
        for name, function, valid in cases:
            error, latency, size = measure(name, function, valid, exhaustive)
            add(name, f"{error:.2f}" if error else "exact", valid, latency, size)
            advance()
    for op in TRUTHS:
        if not names or op in names:
            logic = operator(op, Depth.DEEP)
            add(op, "exact", ALL, logic.latency, logic.size)
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
