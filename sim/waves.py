"""The signals of the paper's figure 13, for the waveforms, and a GTKWave layout that shows them."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from vcd.gtkw import GTKWSave

from spso.spec.binary32 import to_word
from spso.spec.machine import Search
from spso.spec.solver import Frame
from spso.support.outputs import ForeignFileError, was_written_here, writing

_MOST = 4  # particles of the first swarm, and coordinates of each


def figure_values(frame: Frame, best: float, iteration: int) -> dict[str, int]:
    """By signal name. Particles and coordinates count from 1, as in the figure."""
    values = {}
    for name, table in (("x", frame.x[0]), ("p", frame.p[0])):
        for (particle, coordinate), value in np.ndenumerate(table[:_MOST, :_MOST]):
            values[f"{name}_{particle + 1}_{coordinate + 1}"] = to_word(value)
    values |= {f"g_{i + 1}": to_word(value) for i, value in enumerate(frame.g[0, :_MOST])}
    return values | {"f_g": to_word(best), "iteration": iteration}


def figure_names(search: Search) -> list[str]:
    x = np.zeros((1, search.particles, search.variables), np.float32)
    return list(figure_values(Frame(x, x, x[..., 0], x, x[:, 0]), 0, 0))


def is_our_waves(path: Path) -> bool:
    """Whether a file that is not on record is a VCD of our bench, by the figure's signals."""
    with path.open("rb") as file:
        start = file.read(1 << 20)
    return b" x_1_1 " in start and b" f_g " in start and not was_written_here(path)


def write_layout(waves: Path, scope: str, search: Search) -> None:
    """Saves the layout beside the waveforms, with the suffix `.gtkw`. The user's own is kept."""
    with (
        suppress(ForeignFileError),
        writing(waves.with_suffix(".gtkw")) as draft,
        draft.open("w", encoding="utf-8") as file,
    ):
        layout = GTKWSave(file)
        layout.dumpfile(str(waves))
        for name in figure_names(search):
            datafmt = "dec" if name == "iteration" else "real"
            layout.trace(f"{scope}.{name}[31:0]", alias=name, datafmt=datafmt)
        layout.trace(f"{scope}.core__done", alias="END")
