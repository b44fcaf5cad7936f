"""Imports run only downwards through the layers of docs/architecture.md."""

import ast
import functools

import pytest
from helpers import ROOT

TOOLS = "sordino.bench.", "sordino.train.", "bench.", "train."
CORE = "rt/*.py", "rt/graphs/*.py", "rt/engine/*.py", "rt/controllers/*.py", "rt/compiled/*.py"
COMMAND_LINE = "sordino.host.", "sordino.rt.cli.", "sordino.rt.cli.demo_steps."


@functools.cache
def imports_of(path):
    """Late imports count too. Each name ends with a dot, so that a prefix matches only whole words."""
    package, names = ("sordino", *path.parent.relative_to(ROOT).parts), []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [f"{alias.name}." for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            names += [".".join(filter(None, (*start, node.module, alias.name))) + "." for alias in node.names]
    return names


def importers(patterns, prefixes, but=()):
    paths = {path.relative_to(ROOT).as_posix(): path for pattern in patterns for path in ROOT.glob(pattern)}
    assert paths
    return {
        (file, name)
        for file, path in paths.items()
        for name in imports_of(path)
        if name.startswith(prefixes) and not file.startswith(but)
    }


def test_kernels_import_nothing_from_the_host():
    imported = {name.split(".")[1] for _, name in importers(["kernels/**/*.py"], "sordino.")}
    assert imported == {"kernels"}


def test_the_core_names_no_plugin():
    assert {file for file, _ in importers(CORE, "sordino.rt.plugins.")} == {
        "rt/catalog.py",
    }


@pytest.mark.parametrize(
    ("layer", "its_users"),
    [
        ("sordino.rt.ui.", ("rt/ui/", "rt/cli/", "rt/cli/demo_steps.py", "host.py")),
        (COMMAND_LINE, ("rt/cli/", "rt/cli/demo_steps.py", "host.py")),
        (TOOLS, ()),
    ],
    ids=["display", "command line", "tools"],
)
def test_no_layer_imports_one_above_it(layer, its_users):
    assert importers(["*.py", "*.pyi", "kernels/**/*.py", "rt/**/*.py"], layer, but=its_users) == set()
