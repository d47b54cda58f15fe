"""Plants faults at random in hdl/ and golden/, and counts those that the quick tests catch.

    python -m benchmarks.faults WORK

WORK gets a copy of the source and the results so far, so the command can be stopped and repeated.
Each time it takes the tests as they are now, and tries new ones on the faults that are left.
A fault that changes no behaviour is listed, with the reason, in harmless_faults.toml.

Only the test files that run a fault's line are tried on it, the likeliest first, until one fails.
"""

import hashlib
import json
import os
import re
import shutil
import sys
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np
from coverage import CoverageData

from benchmarks.mutations import Fault, faults
from spso.support.files import replacing
from spso.support.processes import ToolError, run
from spso.support.progress import task

ROOT = Path(__file__).parents[1]
PYTEST = "-m", "pytest", "-n0", "-x", "-q", "-p", "no:cacheprovider"
NO_TESTS = "failed with status 5"  # as when all of a file's are slow
# Hardware with a fault is compiled afresh. A test that takes longer than this is taken to hang.
GRACE_SECONDS, SLOWDOWN = 300, 20


class Workshop:
    """A copy of the project, and what is known of its test files and faults."""

    def __init__(self, folder: Path, within: str) -> None:
        self.root, self._file = folder.resolve() / "source", folder / "results.json"
        self.sound = folder / "sound"  # hdl/ and golden/ without a fault
        if not self._file.exists():
            ignored = shutil.ignore_patterns(".*", "__pycache__", folder.name)
            shutil.copytree(ROOT, self.root, symlinks=True, ignore=ignored, dirs_exist_ok=True)
            for name in "hdl", "golden":
                shutil.copytree(self.root / name, self.sound / name, dirs_exist_ok=True)
        for sound, name in (self.sound, "hdl"), (self.sound, "golden"), (ROOT, "tests"):
            shutil.rmtree(self.root / name)
            shutil.copytree(sound / name, self.root / name, ignore=shutil.ignore_patterns("*.pyc"))

        # A test file is known by its name and its text, so that a changed one is tried again.
        every_test = {
            f"{path.relative_to(self.root)} {hashlib.sha256(path.read_bytes()).hexdigest()[:8]}"
            for path in self.root.glob("tests/**/test_*.py")
        }
        self.tests = {test for test in every_test if test.startswith(f"tests/{within}")}
        self.known: dict[str, Any] = {"first tests": sorted(every_test), "runs": {}, "faults": {}}
        if self._file.exists():
            self.known = json.loads(self._file.read_text())

    def survey(self) -> None:
        """Finds how long each test file takes without a fault, and which lines it runs."""
        new = sorted(self.tests - self.known["runs"].keys())
        with task("Running the tests without a fault", len(new)) as advance:
            for test in new:
                start, name = os.times().children_user, test.split()[0]
                if self._fails("-m", "coverage", "run", "--include=hdl/*,golden/*", *PYTEST, name):
                    raise click.ClickException(f"{name} fails without a fault")
                (data := CoverageData(self.root / ".coverage")).read()
                files = data.measured_files()
                self.known["runs"][test] = {
                    "seconds": os.times().children_user - start,
                    "lines": {os.path.relpath(f, self.root): data.lines(f) for f in files},
                }
                self._save()
                advance()

    def catcher(self, fault: Fault) -> str | None:
        """The first test file that fails with this fault."""
        record = {"path": fault.path, "passed": [], "catcher": None}
        record = self.known["faults"].setdefault(f"{fault.start} {fault}", record)
        path, source = self.root / fault.path, (self.sound / fault.path).read_bytes()
        path.write_bytes(fault.planted(source))
        for test in self._candidates(fault):
            if not record["catcher"] and test not in record["passed"]:
                limit = GRACE_SECONDS + SLOWDOWN * self.known["runs"][test]["seconds"]
                if self._fails(*PYTEST, test.split()[0], seconds=limit):
                    record["catcher"] = test
                else:
                    record["passed"].append(test)
                self._save()
        path.write_bytes(source)
        return record["catcher"]

    def _candidates(self, fault: Fault) -> list[str]:
        """The files that run its line, by their time for each chance of catching it."""
        runs, words = self.known["runs"], set(Path(fault.path).with_suffix("").parts)
        chances = Counter(self.tests)
        for other in self.known["faults"].values():
            if Path(other["path"]).parent == Path(fault.path).parent:
                chances[other["catcher"]] += 4 if other["path"] == fault.path else 2
        for test in self.tests:
            chances[test] += 2 * len(words & set(re.split(r"/test_|[/.]", test)))
        lines = set(fault.statement)
        reaching = [t for t in self.tests if lines & set(runs[t]["lines"].get(fault.path, []))]
        return sorted(reaching, key=lambda test: (runs[test]["seconds"] / chances[test], test))

    def _fails(self, *arguments: str, seconds: float = 0) -> bool:
        """Whether Python fails on these in the copy, or outlasts `seconds` if that is not 0."""
        limit = "timeout", "--signal=INT", "--kill-after=10", str(seconds)
        env = os.environ | {"PYTHONPATH": str(self.root), "PYTHONDONTWRITEBYTECODE": "1"}
        try:
            run([*limit, sys.executable, *arguments], cwd=self.root, env=env)
        except ToolError as error:
            return NO_TESTS not in str(error)
        return False

    def _save(self) -> None:
        with replacing(self._file) as draft:
            draft.write_text(json.dumps(self.known))


@click.command(help=__doc__)
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--count", default=100, help="Faults; a smaller number gives the first of them.")
@click.option("--seed", default=0)
@click.option("--within", default="", help="Only this folder, such as golden, and its own tests.")
def main(work: Path, count: int, seed: int, within: str) -> None:
    workshop = Workshop(work, within)
    workshop.survey()
    paths = sorted((workshop.sound / within).rglob("*.py"))
    possible = [fault for path in paths for fault in faults(workshop.sound, path)]
    harmless = tomllib.loads(Path(__file__).with_name("harmless_faults.toml").read_text("utf-8"))

    tally: Counter[str] = Counter()
    for index in np.random.default_rng(seed).permutation(len(possible))[:count].tolist():
        fault = possible[index]
        catcher = None if str(fault) in harmless else workshop.catcher(fault)
        if catcher is None:
            outcome = "harmless" if str(fault) in harmless else "not caught"
        else:
            outcome = "caught" if catcher in workshop.known["first tests"] else "caught later"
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
