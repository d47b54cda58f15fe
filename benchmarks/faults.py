"""Plants faults at random in hdl/ and golden/, and counts those that the quick tests catch.

    python -m benchmarks.faults WORK

WORK gets a copy of the source and the results so far, so the command can be stopped and repeated.
Each time it takes the tests as they are now, and tries new ones on the faults that are left.
A fault that changes no behaviour is listed, with the reason, in harmless_faults.toml.

Only tests that run a fault's line are tried on it, the likeliest for their time first, until one
fails or --seconds are spent. The whole suite catches at least as many.
"""

import hashlib
import json
import os
import re
import shutil
import sys
import tomllib
from collections import Counter
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.mutations import Fault, faults
from benchmarks.reach import cpu_seconds
from spso.support.files import replacing
from spso.support.processes import ToolError, run
from spso.support.progress import task

ROOT = Path(__file__).parents[1]
PLANTED = "hdl", "golden"
# The others are mostly of the tracer, the build flow and the command line.
TEST_FILES = (
    "tests/golden/test_*.py",
    "tests/hdl/**/test_*.py",
    "tests/sim/test_*.py",
    *(f"tests/spso/test_{name}.py" for name in ("design", "many", "optimizer", "planning", "warm")),
)
PYTEST = "-m", "pytest", "-m", "not slow", "-n0", "-x", "-q", "--tb=line", "-p", "benchmarks.reach"
NO_TESTS = "failed with status 5"  # as when all of a file's are slow
# Hardware with a fault is not in the cache, so a test that uses this file takes so much longer.
COMPILER, COMPILING_SECONDS = "sim/verilator.py", 15
FIRST_BATCH_SECONDS = 4  # Each later batch takes twice as long as the one before.
GRACE_SECONDS, SLOWDOWN = 120, 6  # A batch that takes longer than this is taken to hang.


class Workshop:
    """A copy of the project, and what is known of its tests and faults."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder = folder.resolve()
        self.root, self.sound = folder / "source", folder / "sound"  # The second has no fault.
        self.results = self._load("results.json", {})
        self._survey = self._load("survey.json", {"files": [], "tests": {}})
        self.tests: dict[str, Any] = self._survey["tests"]
        if not self.sound.exists():
            ignored = shutil.ignore_patterns(".*", "__pycache__", folder.name)
            shutil.copytree(ROOT, self.root, symlinks=True, ignore=ignored, dirs_exist_ok=True)
            for name in PLANTED:
                shutil.copytree(self.root / name, self.sound / name)
        for source, name in *((self.sound, name) for name in PLANTED), (ROOT, "tests"):
            shutil.rmtree(self.root / name)
            shutil.copytree(source / name, self.root / name, ignore=shutil.ignore_patterns("*.pyc"))

    def survey(self) -> None:
        """Finds how long each new test takes without a fault, and which lines it runs."""
        paths = sorted(path for pattern in TEST_FILES for path in self.root.glob(pattern))
        digests = {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
        new = [path for path in paths if digests[path] not in self._survey["files"]]
        with task("Running the tests without a fault", len(new)) as advance:
            for path in new:
                entries, error = self._pytest([str(path)], "--without", list(self.tests))
                if error:
                    raise click.ClickException(f"{path.name} fails without a fault: {error}")
                for name, entry in entries.items():
                    lines = entry["lines"]
                    entry["seconds"] += COMPILING_SECONDS * (COMPILER in lines)
                    entry["lines"] = {f: lines[f] for f in lines if f.startswith(PLANTED)}
                    self.tests[name] = entry | {"is new": bool(self.results)}
                self._survey["files"].append(digests[path])
                self._save("survey.json", self._survey)
                advance()

    def catcher(self, fault: Fault, seconds: float) -> str | None:
        """The first test that fails with this fault. Tests that are new have their own time."""
        record = {"path": fault.path, "passed": [], "seconds": 0, "catcher": None}
        record = self.results.setdefault(f"{fault.start} {fault}", record)
        source = (self.sound / fault.path).read_bytes()
        self._write(fault.path, fault.planted(source))
        allowance = FIRST_BATCH_SECONDS
        while not record["catcher"]:
            left = [test for test in self._reaching(fault) if test not in record["passed"]]
            new = [test for test in left if self.tests[test]["is new"]]
            if not (left := new or (left if record["seconds"] < seconds else [])):
                break
            self._try(self._batch(fault, left, record["passed"], allowance), allowance, record)
            allowance = max(min(2 * allowance, seconds - record["seconds"]), FIRST_BATCH_SECONDS)
        self._write(fault.path, source)
        return record["catcher"]

    def _reaching(self, fault: Fault) -> list[str]:
        """The tests that run its line, or its file if the line may run only on import.

        The other cases of such a test count too, since they may use what it has cached.
        """
        lines = {name: test["lines"].get(fault.path, []) for name, test in self.tests.items()}
        direct = [name for name in lines if not set(fault.statement).isdisjoint(lines[name])]
        functions = set(map(_function, direct or [name for name in lines if lines[name]] or lines))
        return [name for name in lines if _function(name) in functions]

    def _batch(self, fault: Fault, left: list[str], passed: list[str], seconds: float) -> list[str]:
        """Those with the least time for each chance of catching it, which their like reduce."""
        path = Path(fault.path)
        words, chances, tried = set(path.with_suffix("").parts), Counter[str](), Counter[str]()
        for other in self.results.values():
            if other["catcher"] and Path(other["path"]).parent == path.parent:
                chances[_file(other["catcher"])] += 8 if other["path"] == fault.path else 4
        for test in passed:
            tried.update([_file(test), _function(test)])

        def price(test: str) -> float:
            named = len(words & set(re.split(r"\W|_", test)))
            chance = (1 + chances[_file(test)] + 3 * named) * (1 + 3 * test.startswith("tests/sim"))
            return cost(test) * (1 + tried[_file(test)]) * (1 + tried[_function(test)]) / chance

        def cost(test: str) -> float:
            is_set_up = _file(test) in map(_file, batch)
            setup = 0 if is_set_up else 0.5 + self.tests[test]["fixture seconds"]
            return 0.1 + self.tests[test]["seconds"] + setup

        batch: list[str] = []
        while left and seconds > 0:
            left.remove(test := min(left, key=price))
            seconds -= cost(test)
            batch.append(test)
            tried.update([_file(test), _function(test)])
        return batch

    def _try(self, batch: list[str], seconds: float, record: dict[str, Any]) -> None:
        files, start = list(dict.fromkeys(map(_file, batch))), cpu_seconds()
        batch.sort(key=lambda test: files.index(_file(test)))  # so that fixtures are made once
        seconds = max(seconds, sum(self.tests[test]["seconds"] for test in batch))
        entries, error = self._pytest(files, "--only", batch, GRACE_SECONDS + SLOWDOWN * seconds)
        record["seconds"] += cpu_seconds() - start
        if error:  # If no test has begun, a file could not be imported.
            record["catcher"], record["error"] = [batch[0], *entries][-1], error
        else:
            record["passed"] += batch
        self._save("results.json", self.results)

    def _pytest(
        self, files: list[str], option: str, tests: list[str], seconds: float = 0
    ) -> tuple[dict[str, Any], str | None]:
        """The tests that began, and any failure, such as outlasting `seconds` if that is not 0."""
        journal, error = self._folder / "journal", None
        journal.write_text("")
        options = f"--journal={journal}", f"{option}={self._save('tests.json', tests)}"
        limit = "timeout", "--signal=INT", "--kill-after=10", str(seconds)
        env = os.environ | {"PYTHONPATH": str(self.root)}
        try:
            run([*limit, sys.executable, *PYTEST, *options, *files], cwd=self.root, env=env)
        except ToolError as failure:
            error = None if NO_TESTS in str(failure) else str(failure)
        entries = map(json.loads, journal.read_text().splitlines())
        return {entry.pop("test"): entry for entry in entries}, error

    def _write(self, name: str, source: bytes) -> None:
        """Python would take a file of the same length, within a second, for the one it knows."""
        (self.root / name).write_bytes(source)
        Path(cache_from_source(self.root / name)).unlink(missing_ok=True)

    def _load(self, name: str, default: dict[str, Any]) -> dict[str, Any]:
        path = self._folder / name
        return json.loads(path.read_text()) if path.exists() else default

    def _save(self, name: str, content: object) -> Path:
        with replacing(self._folder / name) as draft:
            draft.write_text(json.dumps(content))
        return self._folder / name


def _file(test: str) -> str:
    return test.partition("::")[0]


def _function(test: str) -> str:
    return test.partition("[")[0]


@click.command(help=__doc__)
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--count", default=100, help="Faults; a smaller number gives the first of them.")
@click.option("--seed", default=0)
@click.option("--seconds", default=600, help="The CPU time after which a fault has survived.")
def main(work: Path, count: int, seed: int, seconds: int) -> None:
    workshop = Workshop(work)
    workshop.survey()
    paths = sorted(workshop.sound.rglob("*.py"))
    possible = [fault for path in paths for fault in faults(workshop.sound, path)]
    harmless = tomllib.loads(Path(__file__).with_name("harmless_faults.toml").read_text("utf-8"))

    tally: Counter[str] = Counter()
    for index in np.random.default_rng(seed).permutation(len(possible))[:count].tolist():
        fault = possible[index]
        # A listed fault gets the briefest of trials, which can show that the list is wrong.
        catcher = workshop.catcher(fault, 1 if str(fault) in harmless else seconds)
        if catcher is None:
            outcome = "harmless" if str(fault) in harmless else "not caught"
        else:
            outcome = "caught later" if workshop.tests[catcher]["is new"] else "caught"
        tally[outcome] += 1
        click.echo(f"{outcome:13}line {fault.line} of {fault}{f'  [{catcher}]' * bool(catcher)}")
    click.echo(
        f"Of {count} faults, {tally['harmless']} are harmless. The first tests caught "
        f"{tally['caught']} of the other {count - tally['harmless']}, and tests added since "
        f"{tally['caught later']}."
    )
    if tally["not caught"]:
        raise click.ClickException(f"{tally['not caught']} not caught: add tests, or explain why")


if __name__ == "__main__":
    main()
