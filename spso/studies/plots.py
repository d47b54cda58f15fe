"""Convergence plots of a study."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from spso.plots import check_path
from spso.studies.cell import Runs
from spso.support.files import StrPath
from spso.support.outputs import writing

_PANEL = 3.6, 2.7  # inches
_STYLES = "-", "--", ":", "-."
_COLOURS = 10


def plot_convergence(cells: Mapping[tuple[str, str], Runs], path: StrPath, mean: bool) -> None:
    """One panel for each problem. `cells` are by problem and method."""
    check_path(path)
    problems, methods = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    columns = min(len(problems), max(3, math.isqrt(len(problems))))
    rows = -(-len(problems) // columns)
    figure = Figure((_PANEL[0] * max(columns, 1.5), _PANEL[1] * rows + 0.5), layout="constrained")
    lines: dict[str, Line2D] = {}
    for number, problem in enumerate(problems, 1):
        axes = figure.add_subplot(rows, columns, number)
        for method in (method for other, method in cells if other == problem):
            runs = cells[problem, method]
            curves = runs.curve.astype(float)
            evaluations = runs.curve_nfev.max(axis=0)  # of the trials that are still running
            style, colour = divmod(methods.index(method), _COLOURS)
            low, middle, high = np.quantile(curves, (0.25, 0.5, 0.75), axis=0, method="nearest")
            [lines[method]] = axes.plot(
                evaluations,
                curves.mean(axis=0) if mean else middle,
                color=f"C{colour}",
                linestyle=_STYLES[style % len(_STYLES)],
            )
            if not mean:
                axes.fill_between(evaluations, low, high, color=f"C{colour}", alpha=0.15, lw=0)
        axes.set_title(problem, parse_math=False)
        axes.set(xlabel="evaluations", ylabel=f"{'mean' if mean else 'median'} best value")
        axes.locator_params("x", nbins=4)
        _scale(axes)
    legend = figure.legend(
        lines.values(), lines, loc="outside lower center", ncols=2 * columns, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    with writing(path) as draft:
        figure.savefig(draft, dpi=90)


def _scale(axes: Axes) -> None:
    """Logarithmic if the values span decades. A curve that reaches 0 then leaves at the bottom."""
    values = np.concatenate([line.get_ydata() for line in axes.lines])
    positive = values[np.isfinite(values) & (values > 0)]
    if positive.size and not (values < 0).any() and positive.max() > 10 * positive.min():
        axes.set_yscale("log")
