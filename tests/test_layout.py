import ast
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "spec": set(),
    "golden": {"spec"},
    "hdl": {"spec"},
    "boards": {"spec", "hdl"},
    "sim": {"spec", "golden", "hdl", "boards"},
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    for path in (ROOT / layer).rglob("*.py"):
        names = [[*name.split("."), ""] for name in imported(path)]
        assert {name[1] for name in names if name[0] == "spso"} <= {
            layer,
            "support",
            *MAY_IMPORT[layer],
        }, path
        assert not {name[0] for name in names} & MAY_IMPORT.keys(), path


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(("spso", *path.parent.relative_to(ROOT).parts[folder == "spso" :]))
        for folder in ("spso", *MAY_IMPORT)
        for path in (ROOT / folder).rglob("*.py")
    }
    assert set(listed) == found
