import ast
import graphlib
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = "spec", "golden", "hdl", "boards", "sim"  # at the top level, but installed within spso
MAY_IMPORT = {
    "support": set(),
    "spec": {"support"},
    "golden": {"support", "spec"},
    "hdl": {"support", "spec"},
    "boards": {"support", "spec", "hdl"},
    "sim": {"support", "spec", "golden", "hdl", "boards"},
}


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(("spso", *parts[parts[0] == "spso" :])).removesuffix(".__init__")


SOURCES = [path for folder in ("spso", *FOLDERS) for path in (ROOT / folder).rglob("*.py")]
MODULES = {module_name(path): path for path in SOURCES}


def imported(path):
    """The modules that a file imports anywhere: in a function or for the type checker too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level or path.suffix == ".pyi", f"{path} has a relative import"
            package = "spso." * node.level + node.module
            names = (f"{package}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else package for name in names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """The package itself imports what its stub lists, each name when it is first used."""
    files = MODULES | {"spso": ROOT / "spso/__init__.pyi"}
    return {name: set(imported(path)) for name, path in files.items()}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(imports, layer):
    allowed = {f"spso.{name}" for name in (layer, *MAY_IMPORT[layer])}
    members = [name for name in imports if f"{name}.".startswith(f"spso.{layer}.")]
    assert members
    for member in members:
        ours = [name.split(".") for name in imports[member]]
        used = {".".join(name[:2]) for name in ours if name[0] in ("spso", *FOLDERS)}
        assert used <= allowed, member


def test_no_modules_import_each_other(imports):
    graphlib.TopologicalSorter(imports).prepare()  # its CycleError lists the cycle


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    packages = {module_name(path.with_name("__init__.py")) for path in SOURCES}
    assert set(listed) == packages
