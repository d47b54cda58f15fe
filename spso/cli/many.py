"""`spso run` with many instances: several files, or one long table."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from spso.cli.options import design_and_run, reading_options
from spso.cli.output import RESULT_KEYS, Output, counted
from spso.datafiles import Arrays, read_data, read_instances
from spso.problem import Problem
from spso.running import Result
from spso.support.errors import CheckError, Error
from spso.support.files import blaming
from spso.support.outputs import claim, writing

_FORMULA = re.compile(r"\s*[=+\-@](?![\d.]+\Z)")  # A spreadsheet would evaluate such a cell.


def run_many(
    output: Output,
    flags: dict[str, Any],
    on: str,
    each: str | None,
    out: Path | None,
    more: dict[str, Any],
) -> None:
    """Whatever ends it early, the rows that are done are kept."""
    files, reading = flags["data"], reading_options(flags)
    if not files:
        raise Error("--each, --out and --warm are for instances; give their files with --data")
    if out:
        claim(out)
    design, options = design_and_run(output, flags | dict.fromkeys(["data", *reading]))
    design.check_has_instances()
    output.search(flags["problem"], design, design.settings(**options))
    if on != "golden":
        output.machine(design)
    output.line("on", "the golden model" if on == "golden" else on, on=on)

    names, told = deque[str](), set[str]()

    def each_data() -> Iterator[Any]:
        for name, data in _instances(files, design.problem, each, reading):
            names.append(name)
            if not isinstance(data, Error) and (taken := _taken(design.problem, data)) not in told:
                output.line("data", f"{name}: {taken}")
                told.add(taken)
            yield data

    listed: list[dict[str, Any]] = []
    output.facts = {k: v for k, v in output.facts.items() if k not in RESULT_KEYS}
    output.facts["results"] = listed
    with design.connect(on) as core, _Table(output, out) as table:
        for result in core.run_many(each_data(), **options, **more):
            fields = {key: result[key] for key in RESULT_KEYS} | {"x": result.x.tolist()}
            table.add(row := {"name": names.popleft(), **fields})
            if output.as_json:
                listed.append(row)
            if not (out and result.success):
                output.line("instance", _summary(row["name"], result))
    if failed := table.rows - table.solved:
        raise CheckError(f"no usable result for {failed:,} of {counted(table.rows, 'instance')}")


def _instances(
    files: Sequence[Path], problem: Problem, each: str | None, reading: dict[str, Any]
) -> Iterator[tuple[str, Arrays | Error]]:
    for file in files:
        try:
            if each is None:
                yield str(file), read_data(file, problem, **reading)
            else:
                for name, data in read_instances(file, problem, each, **reading).items():
                    yield f"{file}: {name}" if len(files) > 1 else name, data
        except Error as error:
            if len(files) == 1:  # There is nothing else to keep.
                raise
            yield str(file), error


def _taken(problem: Problem, data: Arrays) -> str:
    """What an instance lacks keeps the problem's values, which must not pass unseen."""
    return ", ".join(each.name + " unchanged" * (each.name not in data) for each in problem.tables)


def _summary(name: str, result: Result) -> str:
    if not result.success:
        return f"{name}: failed: {result.message.removeprefix(f'{name}: ')}"
    x = np.array2string(result.x, 10**6, separator=", ", formatter={"float_kind": str})
    return f"{name}: {np.float32(result.fun)!s} at {x}, {result.message}"


class _Table:
    """Counts the rows, and writes them as they come. Their file appears when the block ends."""

    def __init__(self, output: Output, out: Path | None) -> None:
        self._output, self._out, self._draft = output, out, ExitStack()
        self.rows = self.solved = 0

    def add(self, row: dict[str, Any]) -> None:
        if self._out:
            cells = _cells(row)
            if not self.rows:
                draft = self._draft.enter_context(writing(self._out))
                file = draft.open("w", encoding="utf-8-sig", errors="replace", newline="")
                self._writer = csv.DictWriter(self._draft.enter_context(file), list(cells))
                self._writer.writeheader()
            with blaming(self._out):
                self._writer.writerow(cells)
        self.rows += 1
        self.solved += row["success"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._draft.close()  # It is not told of an exception, which would discard the file.
        if self.rows:
            self._output.line("solved", f"{self.solved:,} of {self.rows:,}")
        if self.rows and self._out:
            self._output.line("results", self._out, out=self._out)


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    """Floats have the fewest digits that give back their float32, and text stays text."""
    cells = {"name": row["name"], **{f"x{i}": x for i, x in enumerate(row["x"])}, **row}
    del cells["x"]
    for key, value in cells.items():
        if isinstance(value, float):
            cells[key] = "" if np.isnan(value) else str(np.float32(value))
        elif isinstance(value, str) and _FORMULA.match(value):
            cells[key] = f"'{value}"
    return cells
