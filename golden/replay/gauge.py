"""Decides when some work is worth a tape. Until then it runs in NumPy, so a short run never waits."""

from spso.golden.replay import kernels

_RUNS, _SECONDS = 16, 0.01  # Recording costs about so many runs, or for a loop so long.


class Gauge:
    """The time that NumPy has spent on one piece of work, or is sure to."""

    seconds_before_loading = (
        0.2  # about what LLVM and its first kernels cost; for all work together
    )

    def __init__(self) -> None:
        self._runs, self._seconds = 0, 0.0

    def add(self, seconds: float, runs: int = 1) -> None:
        self._runs += runs
        self._seconds += runs * seconds
        Gauge.seconds_before_loading -= runs * seconds

    @property
    def is_due(self) -> bool:
        pays = self._runs >= _RUNS or self._seconds >= _SECONDS
        return pays and Gauge.seconds_before_loading < 0 and kernels.player() is not None
