"""Cuts a study's trials into batches, has workers run them, and keeps each that is finished."""

import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import loky
import numpy as np

from spso.studies.cell import Cell, Runs, model_version
from spso.support.archives import opened_archive
from spso.support.errors import Error
from spso.support.files import replacing
from spso.support.progress import task

BATCH_COORDINATES = 1 << 15  # enough to hide NumPy's overhead, and still within the cache
CONNECT_SECONDS = 10
_IDLE_SECONDS = 10  # after which a worker leaves, as it must if its parent was killed


class _Batch(NamedTuple):
    cell: Cell
    seeds: list[int]


def run_cells(
    cells: Sequence[Cell], trials: int, folder: Path | None, jobs: int | None, scheduler: str | None
) -> list[Runs]:
    """The trials of each cell. Those that `folder` holds from an earlier call are not run again."""
    seeds = {cell: range(cell.settings.seed, cell.settings.seed + trials) for cell in cells}
    # A user's own method may have been edited since, so its trials are never kept.
    kept = {cell for cell in cells if cell.search.method.is_built_in}
    finished = {cell: _recall(folder, cell) if folder and cell in kept else [] for cell in cells}
    missing = {
        cell: sorted(set(seeds[cell]).difference(*(runs.seed.tolist() for runs in finished[cell])))
        for cell in cells
    }
    if left := sum(map(len, missing.values())):
        with _workers(jobs, scheduler) as (executor, count):
            with task("Running the trials", len(cells) * trials) as advance:
                advance(len(cells) * trials - left)
                for cell, runs in _run(_cut(missing, count), executor):
                    if folder and cell in kept:
                        _store(folder, cell, runs)
                    finished[cell].append(runs)
                    advance(len(runs.seed))
    return [Runs.joined(finished[cell], seeds[cell]) for cell in cells]


def _cut(missing: dict[Cell, list[int]], workers: int) -> list[_Batch]:
    batches: list[_Batch] = []
    fewest = -(-workers // sum(map(bool, missing.values())))
    for cell, seeds in missing.items():
        search = cell.search
        coordinates = len(seeds) * search.swarms * search.particles * search.variables
        count = min(len(seeds), max(fewest, -(-coordinates // BATCH_COORDINATES)))
        if count:
            batches += [_Batch(cell, part.tolist()) for part in np.array_split(seeds, count)]
    return batches


def _run(batches: list[_Batch], executor: Executor | None) -> Iterator[tuple[Cell, Runs]]:
    calls = [(cell, partial(cell.run, seeds, model_version())) for cell, seeds in batches]
    if executor is None:
        yield from ((cell, call()) for cell, call in calls)
    else:
        futures = {executor.submit(call): cell for cell, call in calls}
        yield from ((futures[future], future.result()) for future in as_completed(futures))


@contextmanager
def _workers(jobs: int | None, scheduler: str | None) -> Iterator[tuple[Executor | None, int]]:
    """An executor, or None for this process, and how many batches it runs at once."""
    count = jobs or loky.cpu_count()
    if scheduler is not None:
        with _cluster(scheduler) as workers:
            yield workers
    elif count == 1:
        yield None, 1
    else:  # unlike the standard pool, loky's does not run the user's script again in each worker
        deaf = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
        pool = loky.ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, initializer=deaf)
        try:
            yield pool, count
        except BrokenExecutor as error:
            raise Error("a worker was killed, perhaps for its memory: use fewer jobs") from error
        finally:
            pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise Error("a scheduler needs Dask: install spso[cluster]") from None
    try:
        client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise Error(f"there is no Dask scheduler at {address!r}: {error}") from error
    with client:
        yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))


def _store(folder: Path, cell: Cell, runs: Runs) -> None:
    path = folder / cell.fingerprint / f"{runs.seed[0]}-{runs.seed[-1]}.npz"
    with replacing(path) as draft:
        np.savez(draft, model=model_version(), **runs._asdict())


def _recall(folder: Path, cell: Cell) -> list[Runs]:
    found = []
    for path in (folder / cell.fingerprint).glob("*.npz"):
        # A damaged batch is run again, as is one that other code ran.
        with suppress(Error), opened_archive(path, "a batch") as arrays:
            if arrays["model"] == model_version():
                found.append(Runs(*(arrays[name] for name in Runs._fields)))
    return found
