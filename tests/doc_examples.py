"""The fenced blocks of the docs, and what a page's examples need besides the files that all pages get."""

import re
from pathlib import Path

from helpers import ROOT, build_library

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = [
    (page, kind, block)
    for page, text in PAGES.items()
    for kind, block in re.findall(r"^ *```(\w*)\n(.*?)^ *```$", text, re.S | re.M)
]


def examples(wanted):
    """Return the blocks of one kind, as a list for each page that has any."""
    found = {}
    for page, kind, block in BLOCKS:
        if kind == wanted:
            found.setdefault(page, []).append(block)
    return found


def _with_the_clap_probe(request):
    build_library("clap_probe.c", Path("probe.clap"))
    request.getfixturevalue("monkeypatch").setenv("CLAP_PATH", str(Path.cwd()))


# Each is called in the examples' folder, with pytest's `request`, before any example of its page runs.
SCENES = {"clap.md": _with_the_clap_probe}
