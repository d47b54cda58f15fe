"""What can change from run to run without a rebuild."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

import numpy as np

from spso.spec.binary32 import Floats, to_words
from spso.spec.graph import Graph


@dataclass(frozen=True, eq=False)
class Settings:
    """The checked, rounded values of one run, as the golden model and the registers take them."""

    seed: int  # below 2**32
    iterations: int  # from 1, below 2**32
    target: float | None  # a float32 in the user's sense: reached at or below, or above to maximise
    lower: Floats  # (variables,)
    upper: Floats
    starts: Floats  # (m, variables): row j starts particle j, counting on through the swarms
    data: Mapping[str, Floats]  # (rows, columns) for each field of the graph; one row for scalars
    _: KW_ONLY
    tol: float | None = None  # a normal float32 below 1
    # Unless 0, a run goes on from the last one's swarm. In a stream, from the one so many before.
    warm: int = 0
    shift: int = 0  # A warm start moves every point this many coordinates forward.

    def rows(self, graph: Graph) -> dict[str, int]:
        """The value of each run-time length."""
        return graph.rows(self.data)

    def data_words(self, graph: Graph) -> dict[int, list[int]]:
        """The runs of words in the data space, by their first address."""
        layout = graph.layout
        words = {layout.lengths[name]: [count] for name, count in self.rows(graph).items()}
        for (name, column), address in layout.columns.items():
            words[address] = to_words(np.asarray(self.data[name])[:, column]).tolist()
        return words
