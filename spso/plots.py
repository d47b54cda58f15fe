"""Pictures of one run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spso.design import Design
from spso.golden.evaluate import evaluate
from spso.golden.trace import Trace
from spso.running import Result
from spso.spec.graph import Graph
from spso.spec.settings import Settings
from spso.support.errors import Error
from spso.support.files import StrPath, blaming
from spso.support.outputs import as_path, claim, was_written_here, writing
from spso.support.progress import task

FORMATS = ".png", ".svg", ".pdf", ".jpg", ".eps"
_MOST_POINTS = 2**21  # that a run keeps only to draw them
_MOST_STEPS = 60
_COLOURS = "C0", "C1", "C2", "C4", "C5", "C6"  # one for each path
_GRID, _LEVELS = 161, 18
_PANEL = 4.6, 4.4  # inches
_BEST = "C3"
_MARKER: dict[str, Any] = {"markeredgecolor": "white", "zorder": 3, "clip_on": False}


def check_path(path: StrPath) -> None:
    """Raises the `Error` that saving a figure there would, if it can be known beforehand."""
    path = as_path(path)
    if path.suffix.lower() not in FORMATS:
        raise Error(f"cannot draw {path}: give it one of the suffixes {', '.join(FORMATS)}")
    # A picture from a release that kept no records is known only by drawing the same again.
    with blaming(path):
        is_in_doubt = path.is_file() and b"Matplotlib" in path.read_bytes()
    if was_written_here(path) or not is_in_doubt:
        claim(path)


def shows_paths(design: Design, settings: Settings) -> bool:
    """Whether a run should keep a trace for its picture."""
    points = settings.iterations * design.swarms * design.particles
    return design.problem.variables == 2 and points <= _MOST_POINTS


def plot(design: Design, result: Result, path: StrPath | None = None) -> Figure:
    """Draws the convergence and, for two variables and a result with a trace, the particles' paths
    over the objective's contours. The figure is saved if there is a `path`.
    """
    if not (isinstance(design, Design) and isinstance(result, Result)):
        raise Error("plot takes a Design and the Result of its run: plot(design, design.run())")
    if path is not None:
        check_path(path)
    if not len(result.history):
        raise Error("hardware gives a history only step by step: run it with trace=True")
    trace = result.trace if len(result.x) == 2 else None
    with task("Drawing"):
        size = (2 * _PANEL[0], _PANEL[1]) if trace else (1.3 * _PANEL[0], _PANEL[1])
        figure = Figure(size, layout="constrained")
        if trace:
            _draw_paths(figure.add_subplot(1, 2, 1), design, result, trace)
        _draw_convergence(figure.add_subplot(1, 2, 2) if trace else figure.add_subplot(), result)
        if path is not None:
            with writing(path) as draft:
                figure.savefig(draft, dpi=100)
    return figure


def _draw_convergence(axes: Axes, result: Result) -> None:
    values = np.where(np.isfinite(result.history), result.history, np.nan).astype(float)
    iterations = np.arange(1, len(values) + 1)
    axes.plot(iterations, values, drawstyle="steps-post", color=_BEST)
    axes.plot(iterations[-1], values[-1], "o", color=_BEST, markersize=4, clip_on=False)
    positive = values[values > 0]
    if positive.size and not (values < 0).any() and positive.max() > 20 * positive.min():
        if (values == 0).any():  # a linear foot, which has a place for 0
            foot = 10 ** np.floor(np.log10(positive.min()))
            axes.set_yscale("symlog", linthresh=foot)
            axes.set_ylim(bottom=-foot / 2)
            axes.locator_params("y", numticks=8)
        else:
            axes.set_yscale("log")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.set(xlabel="iteration", ylabel="best value so far")
    outcome = f"{result.fun:.6g}" if result.success else "no usable point"
    axes.set_title(f"{outcome} after {result.nfev:,} evaluations", fontsize="medium")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_paths(axes: Axes, design: Design, result: Result, trace: Trace) -> None:
    lower, upper = (np.array(trace.settings[side]) for side in ("lower", "upper"))
    if design.search.graph and (lower < upper).all():
        _draw_contours(axes, design.search.graph, trace.settings["data"], lower, upper)
    points, bests = (each.reshape(len(each), -1, 2) for each in (trace.x, trace.p))
    count = points.shape[1]
    # Once the swarm has gathered, its steps are too small to see, or belong to restarts.
    is_far = np.abs(bests - result.x) > 0.005 * (upper - lower)
    gathered = np.flatnonzero(is_far.any(axis=2).mean(axis=1) < 0.1)
    steps = min(gathered[0] + 1 if gathered.size else len(points), _MOST_STEPS)
    shown = np.linspace(0, count - 1, min(count, len(_COLOURS))).astype(int)
    dots: dict[str, Any] = {"color": "0.2", "markersize": 2, "alpha": 0.4, "rasterized": True}
    axes.plot(*points[:steps].reshape(-1, 2).T, ".", label="evaluated", **dots)
    for particle, colour in zip(shown, _COLOURS, strict=False):
        if count <= len(_COLOURS):
            axes.plot(*points[:steps, particle].T, color=colour, linewidth=0.6, alpha=0.55)
        path = bests[:steps, particle].T
        axes.plot(*path, ".-", color=colour, linewidth=1.8, markersize=6, zorder=2.5)
        axes.plot(*path[:, 0], "o", color=colour, markersize=8, **_MARKER)
    label = "a particle's best" if design.search.traits.keeps_bests else "a particle's path"
    axes.plot([], [], "o-", color="0.3", markeredgecolor="white", label=label)
    axes.plot(*result.x, "*", color=_BEST, markersize=16, label="result", **_MARKER)
    axes.figure.legend(loc="outside lower left", ncols=4, frameon=False, handletextpad=0.3)
    if (lower < upper).all():
        axes.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]))
    share = f"{len(shown)} of " * (len(shown) < count)
    span = f"the first {steps}" if steps < len(points) else f"{steps}"
    axes.set_title(f"{share}{count} particles, {span} iterations", fontsize="medium")
    axes.set(xlabel="x[0]", ylabel="x[1]")


def _draw_contours(
    axes: Axes, graph: Graph, data: Mapping[str, Any], lower: np.ndarray, upper: np.ndarray
) -> None:
    """The levels are quantiles, which suit any scale. The better, the lighter."""
    grid = np.meshgrid(*np.linspace(lower, upper, _GRID).T)
    arrays = {name: np.array(values, np.float32) for name, values in data.items()}
    rows = [
        evaluate(graph, {"x": np.stack(row, axis=1).astype(np.float32)}, arrays)
        for row in zip(*grid, strict=True)
    ]
    values = np.array([row["value"] for row in rows], float)
    finite = values[np.isfinite(values)]
    if finite.size and finite.min() < finite.max():
        levels = np.unique(np.quantile(finite, np.linspace(0, 1, _LEVELS + 1) ** 1.5))
        shades = colormaps["bone_r"](np.linspace(0.0, 0.36, len(levels) - 1))
        axes.contourf(*grid, values, levels, colors=shades)
        axes.contour(*grid, values, levels, colors="0.5", linewidths=0.3, linestyles="solid")
    if "violation" in graph.outputs:
        infeasible = np.array([row["violation"] for row in rows]) != 0
        axes.contourf(*grid, infeasible, [0.5, 1.5], colors=_BEST, alpha=0.15)
        axes.fill([], [], color=_BEST, alpha=0.15, label="infeasible")
