"""Where Python caches no bytecode, every module of ours that a verb imports is compiled at each start."""

import subprocess
import sys

import pytest

from sordino.rt.cli.parser import VERBS

IMPORTS = """
import sys
from sordino.rt.cli.parser import build_parser
from sordino.rt.presets.naming import open_chain
build_parser(sys.argv[1:])
open_chain("gain")
print(*sys.modules)
"""


@pytest.mark.parametrize(
    ("verbs", "unwanted"),
    [
        (list(VERBS), ("sordino.rt.live", "llvmlite", "numba", "scipy", "matplotlib", "rich")),
        (["run"], ("sordino.kernels.network", "sordino.kernels.noise", "sordino.kernels.pitch")),
    ],
)
def test_a_verb_imports_only_what_it_needs(verbs, unwanted):
    modules = subprocess.check_output([sys.executable, "-c", IMPORTS, *verbs], text=True).split()
    assert "sordino.rt.plugins.gain" in modules
    assert [module for module in modules if module.startswith(unwanted)] == []
