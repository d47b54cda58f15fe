"""From what a user calls a problem to its design."""

import difflib
import re
import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from spso import problems
from spso.design import Design
from spso.options import AtMost, Data
from spso.problem import Problem
from spso.support.errors import Error
from spso.support.files import StrPath
from spso.tracing.blame import blamed


def load(
    problem: StrPath,
    *,
    dim: int | None = None,
    data: Data | None = None,
    **overrides: Any,
) -> Design:
    """The design of a built-in problem in `dim` variables, of a Python file that defines `design`
    or `problem`, or of the folder that `Design.build` wrote.

    `overrides` are keywords of `Design`. `data`, arrays or a file of them, replaces the problem's.
    """
    if not isinstance(problem, str | PathLike):
        raise Error(f"load() takes a built-in problem's name, a file or a folder, not {problem!r}")
    if isinstance(problem, str) and problem.lower() in problems.NAMES:
        design = _builtin(problems.builtin(problem, dim))
    else:
        design = _stored(problem, dim)
    if isinstance(data, str | PathLike):
        from spso.datafiles import read_data

        data = read_data(data, design.problem)
    if data is not None:
        design = with_data(design, data)
    return design.replace(**overrides) if overrides else design


def with_data(design: Design, data: Mapping[str, ArrayLike]) -> Design:
    """The design whose hardware powers up with these values."""
    return design.replace(problem=design.problem.with_data(data))


def _builtin(entry: problems.Builtin) -> Design:
    keywords = {**entry.design, **entry.run}
    if "parts" in keywords:
        keywords["parts"] = AtMost(keywords["parts"])
    return Design(Problem(**entry.arguments), **keywords)


def _stored(name: StrPath, dim: int | None) -> Design:
    path = Path(name)
    try:
        is_folder, is_file = path.is_dir(), path.is_file()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    if not (is_folder or is_file) or not str(name):
        if path.suffix == ".py" or len(path.parts) > 1:
            raise Error(f"there is no file or folder {path}")
        files = [f"{path}.py"] if Path(f"{path}.py").is_file() else []
        near = files or difflib.get_close_matches(str(name).lower(), problems.BUILTINS, 1)
        hint = f"did you mean {near[0]}?" if near else "`spso list` shows the built-in ones"
        raise Error(f"{str(name)!r} is no built-in problem, file or folder; {hint}")
    if dim is not None:
        raise Error(f"dim is for built-in problems; {path} has one variable for each of its bounds")
    if is_folder:
        from spso.built import BuiltDesign

        return BuiltDesign.read(path)
    if path.suffix.lower() != ".py":
        raise Error(f"{path} is not a problem; name a .py file, or the folder that a build wrote")
    return _defined(path, _executed(path))


def _defined(path: Path, names: Mapping[str, Any]) -> Design:
    if isinstance(design := names.get("design"), Design):
        return design
    if isinstance(problem := names.get("problem"), Problem):
        return Design(problem)
    for name, value in names.items():
        if isinstance(value, Design | Problem):
            kind = "design" if isinstance(value, Design) else "problem"
            raise Error(f"{path} calls its {kind} `{name}`; add the line `{kind} = {name}`")
    raise Error(
        f"{path} defines no `problem` or `design`; add `problem = spso.Problem(fun, bounds)`, "
        "outside any function or `if __name__` block"
    )


def _executed(path: Path) -> dict[str, Any]:
    try:
        with _as_a_script(path):
            return runpy.run_path(str(path), run_name="__problem__")
    except SyntaxError as error:
        where = f"{error.filename or path}:{error.lineno or 1}"
        raise Error(f"{where}: {type(error).__name__}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        if not lines:
            cause = getattr(error, "strerror", error)
            raise Error(f"cannot read {path}: {cause}") from error
        if isinstance(error, SystemExit):
            advice = 'put that under `if __name__ == "__main__":`'
            raise Error(f"{path}:{lines[-1]}: the file exits as it is loaded; {advice}") from error
        if not isinstance(error, Error):
            raise blamed(error) from error
        if not re.match(r".+\.py:\d+: ", str(error)):
            error.args = (f"{path}:{lines[-1]}: {error}",)
        raise


@contextmanager
def _as_a_script(path: Path) -> Iterator[None]:
    """The file can import its neighbours, which are then forgotten: another's may share a name."""
    folder, known, arguments = path.resolve().parent, set(sys.modules), sys.argv
    search_path = sys.path
    sys.path, sys.argv = [str(folder), *search_path], [str(path)]
    try:
        yield
    finally:
        sys.path, sys.argv = search_path, arguments
        for name in sys.modules.keys() - known:
            top = name.partition(".")[0]
            if top not in known and any((folder / (top + end)).exists() for end in ("", ".py")):
                del sys.modules[name]
