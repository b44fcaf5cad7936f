"""Imports run only in the order of docs/architecture.md. Late imports and those for types count too."""

import ast
import re

from helpers import ROOT

ORDER = re.findall(r"^\| `rt/(\w+)(?:/|\.py)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)


def imports_in(*patterns):
    """Yield each file with the parts of each dotted name that it imports."""
    paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path}: the code cache follows only absolute imports"
                for alias in node.names:
                    name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                    yield path.relative_to(ROOT), name.split(".")


def test_the_docs_list_every_entry_of_rt():
    entries = [path.stem for path in ROOT.glob("rt/[!_]*") if path.is_file() or any(path.glob("*.py"))]
    assert sorted(ORDER) == sorted(entries)


def test_only_a_graph_that_opens_its_stream_imports_against_the_order():
    backwards = {
        (path.as_posix(), ".".join(name[2:4]))
        for path, name in imports_in("rt/**/*.py")
        if name[:2] == ["sordino", "rt"] and ORDER.index(name[2]) > ORDER.index(path.with_suffix("").parts[1])
    }
    assert backwards == {("rt/graphs/graph.py", "engine.stream")}


def test_kernels_import_only_kernels_and_rt_only_those_and_itself():
    for folder, allowed in (("kernels", {"kernels"}), ("rt", {"kernels", "rt"})):
        names = [name for _, name in imports_in(f"{folder}/**/*.py")]
        assert {name[1] for name in names if name[0] == "sordino"} == allowed
        assert not {name[0] for name in names} & {"bench", "train"}


def test_no_test_imports_another():
    assert [(path, name) for path, name in imports_in("tests/**/*.py") if name[0].startswith("test_")] == []
