"""Runs the examples of the README and of docs/, page by page, in the order of the text.

Every `python` block is run, and every `spso ...` line of a shell block. A block whose first line
is `# name.py` is also saved under that name, as is a `csv` block below a line that ends in
"`name.csv`:". A comment on a block's first line, or at the end of a shell line, can mark it:
"needs ..." or "sketch" is only parsed, and "minutes" runs only with `-m slow`.
"""

import ast
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

from spso.cli import commands
from tests.support.commands import invoke

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(
    r"(?:`(?P<file>\S+)`:\n\n)?^```(?P<language>\w*)\n(?P<code>.*?)^```$", re.M | re.S
)
COMMAND = re.compile(r"(\$ )?(uv run )?spso (.*)")


def examples(page):
    """Each one's language, the comments that may mark it, its file name and its code."""
    for block in BLOCK.finditer(page.read_text()):
        code = block["code"]
        heading = code.splitlines()[0] if code.startswith("#") else ""
        if block["language"] == "python":
            name = re.match(r"# (\S+\.py)\b", heading)
            yield "python", heading, name and name[1], code
        elif block["language"] == "csv":
            yield "csv", "", block["file"], code
        elif block["language"] in ("sh", "bash", "shell", "console"):
            for line in code.replace("\\\n", " ").splitlines():
                if command := COMMAND.fullmatch(line):
                    yield "spso", heading + "".join(line.partition(" #")[1:]), None, command[3]


def parse(words):
    """Checks the command, its flags and their types, and runs nothing."""
    command, context = commands, click.Context(commands)
    while isinstance(command, click.Group) and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    command.make_context(command.name, words, context)


def follow(page, folder, slow):
    shutil.copytree(ROOT / "examples", folder / "examples")
    names = {"__name__": "__main__"}
    for number, (language, marks, file, code) in enumerate(examples(page)):
        runs = not re.search("needs|sketch", marks) and (slow or "minutes" not in marks)
        if file:
            (folder / file).write_text(code)
        if language == "python":
            tree = ast.parse(code, f"{page.name} example")
            if runs:
                path = folder / (file or f"example{number}.py")  # loops are traced from source
                path.write_text(code)
                exec(compile(tree, path, "exec"), names)
        elif language == "spso":
            words = shlex.split(code, comments=True)
            invoke(*words) if runs else parse(words)


def _cases():
    for page in PAGES:
        marks = [marks for _, marks, _, _ in examples(page)]
        if marks:
            yield pytest.param(page, False, id=page.name)
        if any("minutes" in each for each in marks):
            yield pytest.param(page, True, id=f"{page.name}-whole", marks=pytest.mark.slow)


@pytest.mark.parametrize(("page", "slow"), list(_cases()))
def test_the_examples_run(page, slow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(page, tmp_path, slow)


@pytest.mark.parametrize(
    "block",
    ["python\n1 / 0", "python\n# sketch\nif", "sh\nspso run nothing", "sh\nspso sim --no  # needs"],
)
def test_a_wrong_example_fails(block, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises((ZeroDivisionError, SyntaxError, AssertionError, click.UsageError)):
        follow(tmp_path / "page.md", tmp_path, slow=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_reference_has_every_command_flag_and_public_name():
    import spso

    text = (ROOT / "docs/reference.md").read_text()
    own = [
        command for name, command in commands.commands.items() if name not in ("study", "reproduce")
    ]
    flags = {
        flag for command in own for each in command.params for flag in each.opts if "--" in flag
    }
    names = [*flags, *(f"spso {name}" for name in commands.commands), *spso.__all__]
    assert [name for name in names if not re.search(rf"{name}\b", text)] == []
