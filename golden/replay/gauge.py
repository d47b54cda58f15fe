"""Decides when some work is worth a tape. Until then NumPy does it, so no short run waits."""

from spso.golden.replay import kernels

_RUNS, _SECONDS = 16, 0.01  # Recording costs about so many runs, or for a loop so long.
_LOADING, _COMPILING = 0.05, 0.25  # seconds: for LLVM, and for the first kernels of an empty cache


class Gauge:
    """The time that NumPy has spent on one piece of work, or is sure to."""

    seconds_of_all = 0.0  # in this process

    def __init__(self) -> None:
        self._runs, self._seconds = 0, 0.0

    def add(self, seconds: float, runs: int = 1) -> None:
        self._runs += runs
        self._seconds += runs * seconds
        Gauge.seconds_of_all += runs * seconds

    @property
    def is_due(self) -> bool:
        if self._runs < _RUNS and self._seconds < _SECONDS:
            return False
        spare = Gauge.seconds_of_all - _LOADING
        pays = spare > _COMPILING or (spare > 0 and kernels.is_cached())
        return pays and kernels.player() is not None
