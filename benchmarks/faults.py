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
import shutil
import sys
import time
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

ROOT = Path(__file__).parents[1]
PYTEST = "-m", "pytest", "-n0", "-x", "-q", "-p", "no:cacheprovider"
NO_TESTS = "failed with status 5"  # as when all of a file's are slow
# Hardware with a fault is compiled afresh. A test that takes longer than this is taken to hang.
GRACE_SECONDS, SLOWDOWN = 300, 20


class Workshop:
    """A copy of the project, and what is known of its test files and faults."""

    def __init__(self, folder: Path) -> None:
        self.root, self._file = folder.resolve() / "source", folder / "results.json"
        if not self._file.exists():
            ignored = shutil.ignore_patterns(".*", "__pycache__", folder.name)
            shutil.copytree(ROOT, self.root, symlinks=True, ignore=ignored, dirs_exist_ok=True)
            for name in "hdl", "golden":
                shutil.copytree(self.root / name, folder / "sound" / name, dirs_exist_ok=True)
        self.sound = folder / "sound"
        for sound, name in (self.sound, "hdl"), (self.sound, "golden"), (ROOT, "tests"):
            shutil.rmtree(self.root / name)
            shutil.copytree(sound / name, self.root / name, ignore=shutil.ignore_patterns("*.pyc"))

        # A test file is known by its name and its text, so that a changed one is tried again.
        self.tests = {
            f"{path.relative_to(self.root)} {hashlib.sha256(path.read_bytes()).hexdigest()[:8]}"
            for path in self.root.glob("tests/**/test_*.py")
        }
        self.known: dict[str, Any] = {"first tests": sorted(self.tests), "runs": {}, "faults": {}}
        if self._file.exists():
            self.known = json.loads(self._file.read_text())

    def catcher(self, fault: Fault) -> str | None:
        """The first test file that fails with this fault."""
        record = {"path": fault.path, "passed": [], "catcher": None}
        record = self.known["faults"].setdefault(f"{fault.start} {fault}", record)
        for test in sorted(self.tests - set(record["passed"]), key=self._unlikeliness(fault)):
            if record["catcher"]:
                break
            sound_run = self._sound_run(test)
            reached = set(fault.statement) & set(sound_run["lines"].get(fault.path, []))
            if reached and self._fails(test, fault, sound_run["seconds"]):
                record["catcher"] = test
            else:
                record["passed"].append(test)
            with replacing(self._file) as draft:
                draft.write_text(json.dumps(self.known))
        return record["catcher"]

    def _unlikeliness(self, fault: Fault) -> Any:
        """First the files that caught faults nearby, then those named alike, then the quick."""
        words = set(Path(fault.path).with_suffix("").parts)
        catches = Counter[str]()
        for other in self.known["faults"].values():
            if Path(other["path"]).parent == Path(fault.path).parent:
                catches[other["catcher"]] += 1 + 2 * (other["path"] == fault.path)

        def rank(test: str) -> tuple[int, float, str]:
            likeness = len(words & set(test.partition(".")[0].replace("test_", "").split("/")))
            seconds = self.known["runs"].get(test, {}).get("seconds", 30)
            return -catches[test] - likeness, seconds, test

        return rank

    def _sound_run(self, test: str) -> dict[str, Any]:
        """How long a test file takes without a fault, and which lines it runs."""
        if test not in self.known["runs"]:
            start, name = time.monotonic(), test.split()[0]
            include = "--include=hdl/*,golden/*"
            try:
                self._python("-m", "coverage", "run", include, *PYTEST, name)
            except ToolError as error:
                if NO_TESTS not in str(error):
                    raise click.ClickException(f"{name} fails without a fault: {error}") from None
            (data := CoverageData(self.root / ".coverage")).read()
            lines = {os.path.relpath(f, self.root): data.lines(f) for f in data.measured_files()}
            self.known["runs"][test] = {"seconds": time.monotonic() - start, "lines": lines}
        return self.known["runs"][test]

    def _fails(self, test: str, fault: Fault, seconds: float) -> bool:
        path, source = self.root / fault.path, (self.sound / fault.path).read_bytes()
        path.write_bytes(fault.planted(source))
        try:
            self._python(*PYTEST, test.split()[0], seconds=GRACE_SECONDS + SLOWDOWN * seconds)
        except ToolError as error:
            return NO_TESTS not in str(error)
        finally:
            path.write_bytes(source)
        return False

    def _python(self, *arguments: str, seconds: float = 0) -> None:
        limit = "timeout", "--signal=INT", "--kill-after=10", str(seconds)
        env = os.environ | {"PYTHONPATH": str(self.root)}
        run([*limit, sys.executable, *arguments], cwd=self.root, env=env)


@click.command(help=__doc__)
@click.argument("work", type=click.Path(path_type=Path))
@click.option("--count", default=100, help="Faults; a smaller number gives the first of them.")
@click.option("--seed", default=0)
def main(work: Path, count: int, seed: int) -> None:
    workshop = Workshop(work)
    paths = sorted(workshop.sound.rglob("*.py"))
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
